package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/testkit/program"
)

func init() {
	suites = append(suites, suite{name: "scale", about: "many streams, waiters and tenants, and ten times the usual sizes", run: runScale})
}

// aboutTheSame is how much dearer a call may be in a crowd.
const aboutTheSame = 1.5

// part is a case with servers of its own.
type part struct {
	name string
	run  func(*rig) error
}

func (r *rig) runParts(parts ...part) error {
	for _, p := range parts {
		if r.wants(p.name) {
			if err := cmp.Or(p.run(r), r.close()); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
		}
	}
	return nil
}

func runScale(r *rig) error {
	return r.runParts(append([]part{
		{"open streams", (*rig).openStreams}, {"held once", (*rig).heldOnce}, {"waiters", (*rig).waiters}, {"tenants", (*rig).tenants},
	}, growthParts()...)...)
}

// serveHTTP2 runs a provider as the real ones are reached: over TLS, with many calls on a connection.
// Processes that start afterwards trust it.
func (r *rig) serveHTTP2(handler http.Handler) (string, error) {
	dir, err := r.dir()
	if err != nil {
		return "", err
	}
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	const variable = "SSL_CERT_FILE"
	file, before := filepath.Join(dir, "provider.pem"), os.Getenv(variable)
	r.cleanup(func() error {
		server.CloseClientConnections()
		server.Close()
		return os.Setenv(variable, before)
	})
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return server.URL, cmp.Or(os.WriteFile(file, certificate, 0o600), os.Setenv(variable, file))
}

// openStreams holds every stream open after its first event, and then has each send some more.
func (r *rig) openStreams() error {
	const event, later = `data: {"choices":[{"index":0,"delta":{"content":" word"}}]}` + "\n\n", 5
	streams, allOpen := sized(r, 10_000, 1000), make(chan struct{})
	upstream, err := r.serveHTTP2(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for range 1 + later {
			_, _ = io.WriteString(w, event)
			w.(http.Flusher).Flush()
			select {
			case <-allOpen:
				sleep(req.Context(), 400*time.Millisecond)
			case <-req.Context().Done():
			}
		}
		_, _ = io.WriteString(w, `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	if err != nil {
		return err
	}
	server, err := r.sluice(tenant(openAI.account("a", upstream, threeLimits)))
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	var wg sync.WaitGroup
	var whole atomic.Int64
	body := conversation(1000, true)
	_, err = repeat(streams, cpuCallers, func() reply {
		req, _ := http.NewRequestWithContext(r.ctx, http.MethodPost, openAI.proxied(server.URL), strings.NewReader(body)) // the URL is valid
		req.Header.Set("Authorization", "Bearer "+adminKey)
		resp, err := client.Do(req)
		if err != nil {
			return reply{body: []byte(err.Error())}
		}
		wg.Go(func() {
			defer resp.Body.Close()
			for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
				if lines.Text() == "data: [DONE]" {
					whole.Add(1)
				}
			}
		})
		return reply{status: resp.StatusCode}
	})
	close(allOpen)
	wg.Wait()
	r.report(fmt.Sprint(streams, " open streams"), atMost("peak memory %.0f MiB", memoryMiB(server.PID(), "VmHWM"), 1024), atLeast("%.0f ended whole", float64(whole.Load()), float64(streams)))
	return err
}

// heldOnce sends a large body that takes four attempts. On a route, its model's name is replaced too.
func (r *rig) heldOnce() error {
	var attempts atomic.Int64
	upstream := r.serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if attempts.Add(1)%4 == 0 {
			instant(w, req)
			return
		}
		_, _ = io.Copy(io.Discard, req.Body)
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(http.StatusInternalServerError)
	}))
	for _, model := range []string{"m", "routed"} {
		server, err := r.sluice(tenant(openAI.account("a", upstream, threeLimits), "routes: [{name: routed, targets: [{account: a, model: m}]}]"))
		if err != nil {
			return err
		}
		body := strings.Replace(conversation(64<<20, false), `"m"`, `"`+model+`"`, 1)
		before := memoryMiB(server.PID(), "VmRSS")
		if err := post(r.ctx, openAI.proxied(server.URL), adminKey, body).err(); err != nil {
			return err
		}
		r.report("64 MiB, four attempts, model "+model, atMost("memory grew by %.2f× the body", (memoryMiB(server.PID(), "VmHWM")-before)/64, 1.25))
	}
	return nil
}

// waiters keeps a queue at one length behind four slots, and measures the calls that pass.
func (r *rig) waiters() error {
	const slots = 4
	upstream, body := r.serve(http.HandlerFunc(instant)), conversation(1000, false)
	micros := map[int][]float64{}
	many := sized(r, 10_000, 1000)
	for _, waiting := range slices.Repeat([]int{10, many}, sized(r, 3, 1)) {
		server, err := r.sluice(tenant(openAI.account("a", upstream, fmt.Sprintf("%s, {kind: concurrent, value: %d}", threeLimits, slots))))
		if err != nil {
			return err
		}
		ctx, stop := context.WithTimeout(r.ctx, time.Minute)
		var wg sync.WaitGroup
		var passed, refused atomic.Int64
		flood(ctx, &wg, waiting+slots, func() reply {
			reply := post(ctx, openAI.proxied(server.URL), adminKey, body, "Sluice-Deadline", "10m")
			if reply.ok() {
				passed.Add(1)
			} else {
				refused.Add(1)
			}
			return reply
		})
		until := func(calls int) (time.Duration, int64) {
			for passed.Load() < int64(calls) && ctx.Err() == nil {
				sleep(ctx, 20*time.Millisecond)
			}
			return cpuTime(server.PID()), passed.Load()
		}
		before, first := until(many) // by now all have connected
		after, last := until(3 * many)
		late, lost := ctx.Err(), refused.Load()
		stop()
		wg.Wait()
		server.Kill()
		if late != nil || lost > 0 {
			return fmt.Errorf("with %d waiting, %d calls passed in a minute and %d were refused", waiting, last, lost)
		}
		micros[waiting] = append(micros[waiting], (after-before).Seconds()*1e6/float64(last-first))
	}
	r.report(fmt.Sprint(many, " waiters against 10"), atMost("%.2f× the CPU", medianRatio(micros[many], micros[10]), aboutTheSame),
		plain("%.0f µs", median(micros[many])), plain("against %.0f µs", median(micros[10])))
	return nil
}

// tenants compares one tenant alone with one among many, and with calls that are spread over all of them.
func (r *rig) tenants() error {
	upstream, body := r.serve(http.HandlerFunc(instant)), conversation(1000, false)
	many := sized(r, 10_000, 1000)
	config := func(tenants int) string {
		return tenant(openAI.account("a", upstream, threeLimits)) + joined(tenants-1, "", func(i int) string {
			return fmt.Sprintf("\n  - {name: t%d, accounts: [%s], keys: [{name: k, secret: bench-key-%[1]d}], prices: [{model: m, input: 3, output: 15}]}", i, openAI.account("a", upstream, threeLimits))
		})
	}
	alone, err := r.sluice(config(1))
	if err != nil {
		return err
	}
	began := time.Now()
	crowded, err := r.sluice(config(many))
	if err != nil {
		return err
	}
	r.report(fmt.Sprint(many, " tenants, new"), plain("start-up %.1f s", time.Since(began).Seconds()), plain("%.0f MiB", memoryMiB(crowded.PID(), "VmRSS")))
	calling := func(name string, server *program.Server, key func() string) *meter {
		return &meter{name: name, pid: server.PID(), calls: many, settle: r.shipped(server), call: func() reply { return post(r.ctx, openAI.proxied(server.URL), key(), body) }}
	}
	first := func() string { return adminKey }
	var turn atomic.Int64
	const stride = 7919 // a prime, so that a round calls each tenant once, and not in their order
	meters := []*meter{
		calling("alone", alone, first), calling("one calls", crowded, first),
		calling("all call", crowded, func() string { return fmt.Sprint("bench-key-", turn.Add(stride)%int64(many-1)) }),
	}
	if err := r.inTurns(9, meters...); err != nil {
		return err
	}
	for _, m := range meters[1:] {
		r.report(fmt.Sprint(many, " tenants against 1, ", m.name), atMost("%.2f× the CPU", m.times(meters[0]), aboutTheSame),
			plain("%.0f µs", m.median()), plain("against %.0f µs", meters[0].median()))
	}
	r.report("a tenant's first call", plain("%.0f µs", meters[2].micros[0]))
	return nil
}

// joined makes n pieces of text, with a separator between them.
func joined(n int, separator string, piece func(i int) string) string {
	pieces := make([]string, n)
	for i := range pieces {
		pieces[i] = piece(i)
	}
	return strings.Join(pieces, separator)
}
