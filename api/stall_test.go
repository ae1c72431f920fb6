package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/domain"
	"sluice/internal/ledger/ledgertest"
	"sluice/internal/node"
	"sluice/internal/testkit"
)

// dial sends the start of a request, as a caller who has no HTTP client to look after them.
func dial(t *testing.T, w *testkit.World, text string) net.Conn {
	t.Helper()
	conn, err := w.Settings.Dial(t.Context(), "tcp", strings.TrimPrefix(w.URL, "http://"))
	ledgertest.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, text)
	ledgertest.Check(t, err)
	return conn
}

func TestCallerWhoStopsSendingIsDropped(t *testing.T) {
	testkit.RunSQLite(t, func(t *testing.T, w *testkit.World) {
		w.Start(logTenants, logViewer, logAdmin, logStranger)
		for _, c := range []struct{ path, key string }{
			{"/anthropic/v1/messages", logAdmin}, {"/anthropic/v1/messages", "wrong"},
			{"/api/v1/admit", logAdmin}, {"/api/v1/admit", "wrong"}, {"/sign-in", ""}, {"/nowhere", ""},
		} {
			began := time.Now()
			conn := dial(t, w, fmt.Sprintf("POST %s HTTP/1.1\r\nHost: sluice\r\nAuthorization: Bearer %s\r\n"+
				"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 1000\r\n\r\n{", c.path, c.key))
			ledgertest.Check(t, conn.SetReadDeadline(began.Add(time.Hour)))
			_, _ = io.Copy(io.Discard, conn)
			if held := time.Since(began); held.Round(time.Minute) != 2*time.Minute {
				t.Errorf("%s with key %q was held for %s", c.path, c.key, held)
			}
		}
	})
}

func TestCallerWhoStopsReadingADownloadIsDropped(t *testing.T) {
	testkit.RunSQLite(t, func(t *testing.T, w *testkit.World) {
		retried, _ := startWithLog(t, w)
		for r := range ledgertest.Traffic(1, 1000, 10, domain.Period{Start: time.Now().Add(-time.Hour), End: time.Now()}) {
			r.Tenant, r.Message = retried.Tenant, strings.Repeat("long ", 200)
			ledgertest.Check(t, w.Ledger.Record(r))
		}
		for wait, whole := range map[time.Duration]bool{50 * time.Second: true, 70 * time.Second: false} {
			resp, err := w.Open(t.Context(), http.MethodGet, "/api/v1/requests?limit=1000", logViewer, "")
			ledgertest.Check(t, err)
			time.Sleep(wait)
			if n, err := io.Copy(io.Discard, resp.Body); (err == nil) != whole {
				t.Errorf("after %s: %d bytes, %v", wait, n, err)
			}
			resp.Body.Close()
		}
	})
}

func TestASilentProviderIsNoStalledCallerOverHTTP2(t *testing.T) {
	testkit.RunSQLite(t, func(t *testing.T, w *testkit.World) {
		dir := t.TempDir()
		w.Settings.TLS = node.TLS{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
		w.Client.Transport.(*http.Transport).TLSClientConfig = testkit.WriteCertificate(t, w.Settings.TLS.CertFile, w.Settings.TLS.KeyFile)
		w.Start(`tenants: [{name: acme, keys: [{name: app, secret: %s}], accounts: [{name: a, provider: openai, base_url: "%s", allow_unmetered: true}]}]`,
			logAdmin, w.Serve(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(rw, "before")
				rw.(http.Flusher).Flush()
				time.Sleep(5 * time.Minute)
				fmt.Fprint(rw, " and after")
			})))
		resp, err := w.Open(t.Context(), http.MethodPost, "/openai/v1/audio/speech", logAdmin, `{"model":"m"}`)
		ledgertest.Check(t, err)
		defer resp.Body.Close()
		if body, err := io.ReadAll(resp.Body); resp.ProtoMajor != 2 || string(body) != "before and after" {
			t.Errorf("%s gave %q, %v", resp.Proto, body, err)
		}
	})
}

func TestHugeHeadersAreRefused(t *testing.T) {
	testkit.RunSQLite(t, func(t *testing.T, w *testkit.World) {
		w.Start("")
		for size, want := range map[int]int{60 << 10: http.StatusOK, 72 << 10: http.StatusRequestHeaderFieldsTooLarge} {
			conn := dial(t, w, "GET /healthz HTTP/1.1\r\nHost: sluice\r\nX-Large: "+strings.Repeat("a", size)+"\r\n\r\n")
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			ledgertest.Check(t, err)
			if resp.Body.Close(); resp.StatusCode != want {
				t.Errorf("%d bytes of headers: status %d", size, resp.StatusCode)
			}
		}
	})
}
