package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// linear is how much more ten times the size may cost. It leaves room for caches that a large case outgrows.
const linear = 15

// growth is one thing that can be large. Its usual size is already a big one, so that fixed costs hide little.
type growth struct {
	name  string
	usual int
	shape func(n int) load
}

// load is a set-up and a call at one size.
type load struct {
	calls    int
	limits   string // more of the account's
	provider http.HandlerFunc
	body     func() string // of a chat, or with a path, of a PUT
	path     string
	headers  []string
	status   int // 0 is any success
}

func fixed(body string) func() string { return func() string { return body } }

var growths = []growth{
	{"body bytes", 1 << 20, func(n int) load { return load{calls: 20, body: fixed(conversation(n, false))} }},
	{"compressed body bytes", 1 << 20, func(n int) load {
		var body strings.Builder
		w := gzip.NewWriter(&body)
		_, _ = io.WriteString(w, conversation(n, false)) // a Builder takes all
		_ = w.Close()
		return load{calls: 20, body: fixed(body.String()), headers: []string{"Content-Encoding", "gzip"}}
	}},
	{"headers", 100, func(n int) load {
		l := load{calls: 200, body: fixed(conversation(1000, false))}
		for i := range n {
			l.headers = append(l.headers, fmt.Sprint("X-Trace-", i), "a value of some thirty letters")
		}
		return l
	}},
	{"JSON depth", 25, func(n int) load {
		nested := strings.Repeat(`{"a":`, n) + "1" + strings.Repeat("}", n)
		return load{calls: 50, body: fixed(strings.Replace(conversation(1000, false), "{", `{"tools":[`+strings.Repeat(nested+",", 500)+"1],", 1))}
	}},
	{"event bytes", 1 << 20, func(n int) load {
		stream := `data: {"choices":[{"index":0,"delta":{"content":"` + strings.Repeat("word ", n/5) + `"},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"
		return load{calls: 10, body: fixed(conversation(1000, true)), provider: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, stream)
		}}
	}},
	{"limits on a call", 99, func(n int) load {
		return load{calls: 200, body: fixed(conversation(1000, false)), limits: joined(n, "", func(i int) string { return fmt.Sprintf(", {kind: requests, value: 1000000000, per: %ds}", 61+i) })}
	}},
	{"distinct models", 99, func(n int) load {
		var next atomic.Int64
		body := conversation(1000, false)
		return load{calls: n, limits: ", {kind: requests, value: 1000000, per: minute, each_model: true}", body: func() string {
			return strings.Replace(body, `"m"`, fmt.Sprintf(`"m-%d"`, next.Add(1)), 1)
		}}
	}},
	{"keys in a set-up", 999, func(n int) load {
		var next atomic.Int64
		return load{calls: 2, path: "/config", body: func() string {
			deadline := next.Add(1)
			return "name: bench\nkeys:\n" + joined(n, "\n", func(i int) string {
				return fmt.Sprintf("- {name: k%d, secret: a-made-up-secret-for-key-number-%[1]d, deadline: %ds}", i, deadline)
			})
		}}
	}},
	{"empty values in a set-up", 50_000, func(n int) load {
		return load{calls: 1, path: "/config", status: http.StatusBadRequest, body: fixed("name: bench\nkeys:\n" + strings.Repeat("- name:\n", n))}
	}},
}

func growthParts() (parts []part) {
	for _, g := range growths {
		parts = append(parts, part{g.name, g.compare})
	}
	return parts
}

// compare takes the two sizes in turns, each time on a new server.
func (g growth) compare(r *rig) error {
	var millis, grown [2][]float64
	for turn := range 2 * sized(r, 3, 1) {
		size := turn % 2
		n := g.usual * (1 + 9*size)
		l := g.shape(n)
		if l.provider == nil {
			l.provider = instant
		}
		config := strings.Replace(tenant(openAI.account("a", r.serve(l.provider), threeLimits+l.limits)), "model: m,", `model: "m*",`, 1)
		server, err := r.sluice(config)
		if err != nil {
			return err
		}
		method, url := http.MethodPost, openAI.proxied(server.URL)
		if l.path != "" {
			method, url = http.MethodPut, server.URL+restRoot+l.path
		}
		memory, cpu := memoryMiB(server.PID(), "VmRSS"), cpuTime(server.PID())
		if _, err := repeat(l.calls, 1, func() reply {
			reply := send(r.ctx, method, url, adminKey, l.body(), l.headers...)
			if l.status != 0 && reply.status == l.status {
				reply.status = http.StatusOK
			}
			return reply
		}); err != nil {
			return err
		}
		r.shipped(server)()
		millis[size] = append(millis[size], (cpuTime(server.PID())-cpu).Seconds()*1000)
		grown[size] = append(grown[size], max(memoryMiB(server.PID(), "VmHWM")-memory, 1))
		server.Kill()
	}
	r.report(fmt.Sprintf("%s, %d against %d", g.name, 10*g.usual, g.usual), atMost("%.1f× the CPU", medianRatio(millis[1], millis[0]), linear), atMost("%.1f× the memory", medianRatio(grown[1], grown[0]), linear),
		plain("%.0f ms", median(millis[1])), plain("%.0f MiB", median(grown[1])))
	return nil
}
