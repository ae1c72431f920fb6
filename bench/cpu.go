package main

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"sluice/internal/testkit/program"
)

func init() {
	suites = append(suites, suite{name: "cpu", about: "CPU, latency and memory beside a bare Go proxy, on one core", run: runCPU})
}

// threeLimits are too high to bind, but are all checked and settled.
const threeLimits = `{kind: requests, value: 1000000000, per: minute}, {kind: tokens, value: 1000000000000, per: minute}, {kind: spend_usd, value: 1000000, per: month}`

const (
	cpuCallers = 32
	cpuRounds  = 15
)

// meter measures a process's CPU over a number of calls.
type meter struct {
	name   string
	pid    int
	calls  int
	call   func() reply
	settle func() // waits for the work that the calls left behind
	micros []float64
}

func (m *meter) round() error {
	before := cpuTime(m.pid)
	if _, err := repeat(m.calls, cpuCallers, m.call); err != nil {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	if m.settle != nil {
		m.settle()
	}
	m.micros = append(m.micros, (cpuTime(m.pid)-before).Seconds()*1e6/float64(m.calls))
	return nil
}

// median is the cost of a call in µs. The first round only warms up.
func (m *meter) median() float64 { return median(m.micros[1:]) }

// times is how much more a call costs than the other's.
func (m *meter) times(other *meter) float64 { return medianRatio(m.micros[1:], other.micros[1:]) }

// medianRatio compares round by round, since the machine's speed drifts.
func medianRatio(rounds, others []float64) float64 {
	var ratios []float64
	for i := range rounds {
		ratios = append(ratios, rounds[i]/others[i])
	}
	return median(ratios)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// inTurns runs the meters round by round, so that a slow spell of the machine falls on all of them.
func (r *rig) inTurns(rounds int, meters ...*meter) error {
	for range 1 + sized(r, rounds, 3) {
		for _, m := range meters {
			if err := m.round(); err != nil {
				return err
			}
		}
	}
	return nil
}

// shipped waits until the database has every request: a read of the log ships the journal first.
func (r *rig) shipped(server *program.Server) func() {
	return func() { get(r.ctx, server.URL+"/api/v1/requests?limit=1", adminKey) }
}

func (r *rig) proxyMeter(p proxy, calls, size int, stream bool) *meter {
	body, headers := conversation(size, stream), p.headers
	if stream {
		headers = append(slices.Clip(headers), "Bench-Stream", "1")
	}
	if p.slow {
		calls /= 20
	}
	return &meter{name: p.name, pid: p.pid, calls: sized(r, calls, calls/4), call: func() reply { return post(r.ctx, p.url, adminKey, body, headers...) }}
}

func runCPU(r *rig) error {
	upstream := r.serve(http.HandlerFunc(instant))
	server, err := r.sluice(tenant(openAI.account("a", upstream, threeLimits)))
	if err != nil {
		return err
	}
	ours := proxy{name: "Sluice", pid: server.PID(), url: openAI.proxied(server.URL)}
	baseline, err := r.baseline(upstream)
	if err != nil {
		return err
	}
	rivals, err := r.rivals(upstream)
	if err != nil {
		return err
	}
	proxies := append([]proxy{ours, baseline}, rivals...)
	var pids []int
	for _, p := range proxies {
		pids = append(pids, p.pid)
	}
	if err := r.apart(pids...); err != nil {
		return err
	}

	for _, c := range []struct {
		name        string
		calls, size int
		stream      bool
		target      float64
	}{{"1 KB", 10_000, 1000, false, 1.75}, {"100 KB", 4000, 100_000, false, 1.5}, {"stream of 200 events", 600, 1000, true, 1.15}} {
		if !r.wants(c.name) {
			continue
		}
		var meters []*meter
		for _, p := range proxies {
			meters = append(meters, r.proxyMeter(p, c.calls, c.size, c.stream))
		}
		meters[0].settle = r.shipped(server)
		if err := r.inTurns(cpuRounds, meters...); err != nil {
			return err
		}
		figures := []figure{atMost("%.2f× the baseline", meters[0].times(meters[1]), c.target)}
		for _, m := range meters {
			figures = append(figures, plain(m.name+" %.0f µs", m.median()))
		}
		if c.name == "1 KB" {
			figures = append(figures, atMost("peak memory %.0f MiB", memoryMiB(ours.pid, "VmHWM"), 100))
		}
		r.report(c.name, figures...)
	}
	r.compareSteady(server, ours, baseline)
	if r.wants("admit") {
		return r.compareAdmit(server, baseline)
	}
	return nil
}

// compareAdmit settles in a round of its own what the round before it admitted.
func (r *rig) compareAdmit(server *program.Server, baseline proxy) error {
	bare := r.proxyMeter(baseline, 10_000, 1000, false)
	open := make(chan string, bare.calls)
	admit := func() reply {
		return post(r.ctx, server.URL+"/api/v1/admit", adminKey, `{"account":"a","model":"m","input_tokens":250,"max_output_tokens":1000}`)
	}
	settle := func(id string) reply {
		return post(r.ctx, server.URL+"/api/v1/admissions/"+id+"/settle", adminKey,
			`{"status":200,"headers":{"x-request-id":"req_`+id+`"},"usage":{"input_tokens":250,"output_tokens":200}}`)
	}
	ours := func(name string, call func() reply) *meter {
		return &meter{name: name, pid: server.PID(), calls: bare.calls, call: call, settle: r.shipped(server)}
	}
	alone := ours("admit", func() reply {
		admitted := admit()
		open <- gjson.GetBytes(admitted.body, "id").Str
		return admitted
	})
	later := ours("settle", func() reply { return settle(<-open) })
	pair := ours("pair", func() reply { return settle(gjson.GetBytes(admit().body, "id").Str) })
	if err := r.inTurns(cpuRounds, bare, alone, later, pair); err != nil {
		return err
	}
	r.report("admit", atMost("%.2f× the baseline", alone.times(bare), 0.9), plain("%.0f µs", alone.median()), plain("a later settle %.0f µs", later.median()))
	r.report("admit and settle", atMost("%.2f× the baseline", pair.times(bare), 1.75), plain("%.0f µs", pair.median()), plain("baseline %.0f µs", bare.median()))
	return nil
}
