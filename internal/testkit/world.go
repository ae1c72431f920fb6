// Package testkit boots the real program for a test, with real databases. Only providers are simulated.
// The test's package needs a TestMain that calls pgtest.Main.
package testkit

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"

	"sluice/internal/egress"
	"sluice/internal/node"
	"sluice/internal/store"
	"sluice/internal/store/storetest"
	"sluice/internal/testkit/memnet"
)

// World is a Sluice, its providers and the network between them.
type World struct {
	*node.Node                   // nil until Start
	Settings   node.Config       // may be changed before Start
	Env        map[string]string // for ${NAME} in the configuration file
	URL        string
	Client     *http.Client

	t      *testing.T
	listen func(addr string) net.Listener
	logs   logs
}

// Run runs the test on SQLite and on PostgreSQL, on virtual time that starts at 2000-01-01 00:00 UTC.
func Run(t *testing.T, test func(*testing.T, *World)) {
	t.Helper()
	storetest.Each(t, func(t *testing.T, db store.Config) { Virtual(t, db, test) })
}

// RunSQLite is Run for a test in which the database plays no part.
func RunSQLite(t *testing.T, test func(*testing.T, *World)) {
	t.Helper()
	Virtual(t, store.Config{Dir: t.TempDir()}, test)
}

// Virtual runs the test on one database, on virtual time and an in-memory network.
func Virtual(t *testing.T, db store.Config, test func(*testing.T, *World)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		network, port := memnet.New(), 9000
		test(t, newWorld(t, db, network.Dial, func(addr string) net.Listener {
			if addr == "" {
				port++
				addr = fmt.Sprint("127.0.0.1:", port)
			}
			return network.Listen(addr)
		}))
	})
}

// Real returns a world on loopback sockets and real time, for browsers and Redis. An empty db is SQLite.
func Real(t *testing.T, db store.Config) *World {
	t.Helper()
	if db.Dir == "" {
		db.Dir = t.TempDir()
	}
	return newWorld(t, db, egress.Guard{netip.MustParsePrefix("127.0.0.0/8")}.Dial, func(addr string) net.Listener {
		listener, err := net.Listen("tcp", cmp.Or(addr, "127.0.0.1:0"))
		if err != nil {
			t.Fatal(err)
		}
		return listener
	})
}

func newWorld(t *testing.T, db store.Config, dial egress.Dial, listen func(string) net.Listener) *World {
	w := &World{t: t, listen: listen, Env: map[string]string{}, Client: egress.NewClient(dial)}
	w.Client.Transport.(*http.Transport).ResponseHeaderTimeout = 0 // a test's caller outwaits Sluice
	w.Settings = node.Config{
		DataDir:     db.Dir,
		DatabaseURL: db.URL,
		SecretKey:   fmt.Sprintf("%x", db.SecretKey),
		ConfigFile:  filepath.Join(t.TempDir(), "sluice.yaml"),
		Env:         func(name string) (string, bool) { value, ok := w.Env[name]; return value, ok },
		Dial:        dial,
		Log:         slog.New(slog.NewTextHandler(&w.logs, nil)),
	}
	t.Cleanup(func() {
		w.Client.CloseIdleConnections()
		if t.Failed() {
			t.Logf("the server's log:\n%s", w.Logs())
		}
	})
	return w
}

// Serve runs a provider, or any other server, until the test ends. It returns its URL.
func (w *World) Serve(handler http.Handler) string {
	listener := w.listen("")
	calls, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		BaseContext: func(net.Listener) context.Context { return calls },
		Handler:     handler,
	}
	go server.Serve(listener) //nolint:errcheck // it ends with ErrServerClosed
	w.t.Cleanup(func() {
		cancel()
		server.Close()
	})
	return "http://" + listener.Addr().String()
}

// Start boots Sluice on a configuration file, given as a format and its arguments. Empty is no file.
func (w *World) Start(format string, args ...any) {
	w.t.Helper()
	if format == "" {
		w.Settings.ConfigFile = ""
	} else {
		w.write(format, args)
	}
	w.boot("")
	w.t.Cleanup(w.Stop)
}

func (w *World) boot(addr string) {
	w.t.Helper()
	w.Settings.Listener = w.listen(addr)
	n, err := node.Start(w.t.Context(), w.Settings)
	if err != nil {
		w.t.Fatal(err)
	}
	w.Node = n
	if addr == "" { // a restart keeps the URL, which other goroutines may be reading
		w.URL = node.DefaultURL(n.Listener.Addr().String(), n.TLS)
	}
}

// Apply replaces the configuration file and reloads it, as SIGHUP does.
func (w *World) Apply(format string, args ...any) {
	w.t.Helper()
	w.write(format, args)
	if err := w.Reload(w.t.Context()); err != nil {
		w.t.Fatal(err)
	}
}

func (w *World) write(format string, args []any) {
	w.t.Helper()
	if err := os.WriteFile(w.Settings.ConfigFile, fmt.Appendf(nil, format, args...), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

// Stop shuts Sluice down.
func (w *World) Stop() {
	w.t.Helper()
	w.Client.CloseIdleConnections()
	if err := w.Close(); err != nil {
		w.t.Error(err)
	}
}

// Restart stops Sluice, and starts it again on the same data and address.
func (w *World) Restart() {
	w.t.Helper()
	w.Stop()
	w.boot(w.Listener.Addr().String())
}

// Logs is what the server has logged.
func (w *World) Logs() string {
	w.logs.mu.Lock()
	defer w.logs.mu.Unlock()
	return string(w.logs.text)
}

type logs struct {
	mu   sync.Mutex
	text []byte
}

func (l *logs) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}
