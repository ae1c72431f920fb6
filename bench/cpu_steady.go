package main

import (
	"sync"
	"time"

	"sluice/internal/testkit/program"
)

// steady is what one proxy took for calls that came at 1,000 a second.
type steady struct {
	took   timings
	micros []float64
}

// round starts a call every millisecond, whether or not the last has been answered.
func (s *steady) round(r *rig, p proxy, settle func(), headers ...string) {
	const calls = 2500
	var wg sync.WaitGroup
	body, began, before := conversation(1000, false), time.Now(), cpuTime(p.pid)
	for n := range calls {
		time.Sleep(time.Until(began.Add(time.Duration(n) * time.Millisecond)))
		wg.Go(func() {
			sent := time.Now()
			if !post(r.ctx, p.url, adminKey, body, headers...).ok() {
				sent = sent.Add(-time.Hour)
			}
			s.took.add(time.Since(sent))
		})
	}
	wg.Wait()
	settle()
	s.micros = append(s.micros, (cpuTime(p.pid)-before).Seconds()*1e6/calls)
}

// compareSteady leaves the core idle between calls, so each finds cold caches and shares no write with another.
func (r *rig) compareSteady(server *program.Server, ours, baseline proxy) {
	inTurns := func(rounds int, headers ...string) (sluice, bare *steady, cpu []figure) {
		sluice, bare = &steady{}, &steady{}
		for range sized(r, rounds, 1) {
			sluice.round(r, ours, r.shipped(server), headers...)
			bare.round(r, baseline, func() {}, headers...)
		}
		return sluice, bare, []figure{
			plain("%.2f× the baseline", medianRatio(sluice.micros, bare.micros)), plain("Sluice %.0f µs", median(sluice.micros)), plain("baseline %.0f µs", median(bare.micros)),
		}
	}
	if r.wants("latency") {
		sluice, bare, cpu := inTurns(9)
		r.report("latency at 1,000 calls a second", atMost("p99 %.2f ms over the baseline's", sluice.took.ms(99)-bare.took.ms(99), 1),
			plain("Sluice p50 %.2f ms", sluice.took.ms(50)), plain("p99 %.2f ms", sluice.took.ms(99)), plain("baseline p50 %.2f ms", bare.took.ms(50)), plain("p99 %.2f ms", bare.took.ms(99)))
		r.report("CPU at that rate", cpu...)
	}
	if r.wants("slow answers") {
		_, _, cpu := inTurns(5, "Bench-Slow", "1")
		r.report("slow answers at 1,000 calls a second", cpu...)
	}
}
