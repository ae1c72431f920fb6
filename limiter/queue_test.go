package limiter_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sluice/domain"
	"sluice/limiter"
)

// client keeps some callers waiting, and should get a share of the tokens.
type client struct {
	ask
	callers int
	node    int
	share   float64
}

func compete(nodes []*rig, margin float64, clients ...client) {
	ctx, stop := context.WithTimeout(nodes[0].Context(), 10*time.Minute)
	defer stop()
	var mu sync.Mutex
	var wg sync.WaitGroup
	got, total := make([]float64, len(clients)), 0.0
	for i, c := range clients {
		c.within = forever
		for range c.callers {
			wg.Go(func() {
				for r := nodes[c.node]; ; {
					s, err := r.send(ctx, r.call(c.ask))
					if err != nil {
						return
					}
					s.ok(0)
					mu.Lock()
					got[i], total = got[i]+float64(c.input), total+float64(c.input)
					mu.Unlock()
				}
			})
		}
	}
	wg.Wait()
	for i, c := range clients {
		between(nodes[0], fmt.Sprint("share of client ", i), got[i]/total, c.share-margin, c.share+margin)
	}
	between(nodes[0], "tokens in all", total, 590_000, 610_000)
}

func TestSharesAreFairByTokens(t *testing.T) {
	for name, clients := range map[string][]client{
		"many callers win nothing": {{ask: ask{key: "a", input: 500}, callers: 50, share: 0.5}, {ask: ask{key: "b", input: 500}, callers: 1, share: 0.5}},
		"large calls win nothing":  {{ask: ask{key: "a", input: 4000}, callers: 3, share: 0.5}, {ask: ask{key: "b", input: 200}, callers: 3, share: 0.5}},
		"many models win nothing": {
			{ask: ask{key: "a", input: 500}, callers: 3, share: 0.25}, {ask: ask{key: "a", model: "n", input: 500}, callers: 3, share: 0.25},
			{ask: ask{key: "b", input: 500}, callers: 3, share: 0.5},
		},
		"users share their key's": {
			{ask: ask{key: "a", user: "ann", input: 300}, callers: 30, share: 0.25}, {ask: ask{key: "a", user: "bob", input: 2000}, callers: 2, share: 0.25},
			{ask: ask{key: "b", input: 500}, callers: 3, share: 0.5},
		},
		"priority comes first": {
			{ask: ask{key: "a", input: 500, priority: domain.Interactive}, callers: 2, share: 1}, {ask: ask{key: "b", input: 500}, callers: 20},
		},
		"a key's own limit leaves the rest to others": {{ask: ask{key: "d", input: 500}, callers: 20, share: 0.1}, {ask: ask{key: "b", input: 500}, callers: 2, share: 0.9}},
		"a user's own limit leaves the rest to others": {
			{ask: ask{key: "c", user: "ann", input: 500}, callers: 20, share: 0.1}, {ask: ask{key: "c", user: "bob", input: 500}, callers: 2, share: 0.1},
			{ask: ask{key: "b", input: 500}, callers: 2, share: 0.8},
		},
	} {
		t.Run(name, func(t *testing.T) {
			setup := tenantWith(perMinute(domain.KindInputTokens, 60_000, 5000))
			own := perMinute(domain.KindInputTokens, 6000, 2000)
			setup.Keys[3].Limits = []domain.Limit{own}
			own.EachUser = true
			setup.Keys[2].Limits = []domain.Limit{own}
			run(t, setup, func(r *rig) { compete([]*rig{r}, 0.015, clients...) })
		})
	}
}

func TestLargeCallIsNotStarvedBySmallOnes(t *testing.T) {
	setup := tenantWith(perMinute(domain.KindInputTokens, 60_000, 10_000))
	setup.Keys[0].Limits = []domain.Limit{perMinute(domain.KindInputTokens, 60_000, 10_000)}
	setup.Accounts = append(setup.Accounts, domain.Account{Name: "other"})
	for name, small := range map[string][]client{
		"of another key":            {{ask: ask{key: "b"}}},
		"of its own key":            {{ask: ask{user: "ann"}}},
		"on another node":           {{ask: ask{key: "b"}, node: 1}},
		"on each of its two limits": {{ask: ask{key: "b"}}, {ask: ask{account: "other"}}},
	} {
		t.Run(name, func(t *testing.T) {
			runNodes(t, 2, setup, func(nodes []*rig, _ *faultyStore) {
				var wg sync.WaitGroup
				ctx, stop := context.WithCancel(nodes[0].Context())
				for _, c := range small {
					c.input, c.within = 200, forever
					for r := nodes[c.node]; c.callers < 5; c.callers++ {
						call := c.ask
						wg.Go(func() {
							for s, err := r.send(ctx, r.call(call)); err == nil; s, err = r.send(ctx, r.call(call)) {
								s.ok(0)
							}
						})
					}
				}
				time.Sleep(time.Second)
				between(t, "wait", nodes[0].admitted(ask{input: 9000, within: 5 * time.Minute}).Queued, 8*time.Second, time.Minute)
				stop()
				wg.Wait()
			})
		})
	}
}

func TestCallThatCannotMakeItsDeadlineIsToldOnArrival(t *testing.T) {
	for refill, fit := range map[domain.Refill]int{domain.RefillContinuous: 25, domain.RefillWindow: 20} {
		run(t, tenantWith(domain.Limit{Kind: domain.KindRequests, Value: 10, Per: domain.PerMinute, Refill: refill}), func(r *rig) {
			call := ask{within: 91 * time.Second}
			var answers []<-chan answer
			for range fit {
				answers = append(answers, r.queue(call))
			}
			e := r.refused(call, domain.CodeDeadline)
			equal(r, "limit", e.Limit, "account main: requests per minute")
			between(r, "Retry-After", e.RetryAfter, 95*time.Second, 121*time.Second)
			status := r.status()
			equal(r, "waiting", status.Queue[1].Depth, fit-10)
			equal(r, "binding", status.Accounts[0].Binding, e.Limit)
			equal(r, "this minute", status.Accounts[0].Minutes[0], limiter.Minute{Start: time.Now().Truncate(time.Minute), Admitted: 10})
			answers = append(answers, r.queue(ask{key: "b", priority: domain.Interactive, within: time.Second}))
			for _, done := range answers[:fit] {
				equal(r, "a call that was let wait", (<-done).err, nil)
			}
		})
	}
}

func TestRetryKeepsItsPlaceAndACallerWhoLeftLosesIt(t *testing.T) {
	run(t, tenantWith(slots(1)), func(r *rig) {
		retry := r.call(ask{within: time.Hour})
		running := r.admitted(ask{})
		time.Sleep(time.Second)
		ctx, leave := context.WithCancel(r.Context())
		time.AfterFunc(time.Second, leave)
		if _, err := r.send(ctx, r.call(ask{priority: domain.Interactive, within: time.Hour})); !errors.Is(err, context.Canceled) {
			r.Fatal(err)
		}
		later := r.queue(ask{within: time.Hour})
		time.AfterFunc(time.Second, func() { running.ok(1) })
		s, err := r.send(r.Context(), retry)
		if err != nil || s.Queued != time.Second || s.Limit != "account main: concurrent calls" {
			r.Fatalf("the retry got %+v, %v", s, err)
		}
		s.ok(1)
		equal(r, "the later call", (<-later).err, nil)
	})
}

func TestFullQueueKeepsPlacesForUrgentCalls(t *testing.T) {
	runWith(t, limiter.Config{MaxWaiters: 10, MaxWaitingBytes: 1000}, tenantWith(slots(1)), func(r *rig) {
		r.admitted(ask{})
		for _, row := range []struct {
			priority domain.Priority
			places   int
		}{{domain.Background, 8}, {domain.Standard, 1}, {domain.Interactive, 1}} {
			call := ask{priority: row.priority, within: time.Minute}
			for range row.places {
				r.queue(call)
			}
			r.refused(call, domain.CodeQueueFull)
		}
		equal(r, "waiting", r.status().Queue.Depth(), 10)
		time.Sleep(2 * time.Minute)
		r.queue(ask{within: time.Minute})
		heavy := r.call(ask{within: time.Minute})
		heavy.Bytes = 1000
		_, err := r.Admit(r.Context(), heavy)
		equal(r, "too many bytes", domain.AsError(err).Code, domain.CodeQueueFull)
	})
}

func TestWaitersAreJudgedAnewWhenTheSetUpChanges(t *testing.T) {
	for want, change := range map[domain.Code]func(*domain.Tenant){
		"":                       func(s *domain.Tenant) { s.Accounts[0].Limits[0].Value = 2 },
		domain.CodeUnauthorized:  func(s *domain.Tenant) { s.Keys[0].Revoked = time.Now() },
		domain.CodeForbidden:     func(s *domain.Tenant) { s.Keys[0].Accounts = []string{"other"} },
		domain.CodeInvalid:       func(s *domain.Tenant) { s.Accounts = nil },
		domain.CodeUnavailable:   func(s *domain.Tenant) { s.Accounts[0].BaseURL = "http://127.0.0.1:1" },
		domain.CodeUnpricedModel: func(s *domain.Tenant) { s.Limits = []domain.Limit{dailyCap(domain.Dollar)} },
	} {
		run(t, tenantWith(slots(1)), func(r *rig) {
			running := r.admitted(ask{})
			waiting := r.queue(ask{within: time.Hour, unpriced: true})
			r.edit(change)
			synctest.Wait()
			if len(waiting) == 0 {
				r.Fatalf("no answer, want %q", want)
			}
			if err := (<-waiting).err; (err != nil || want != "") && !domain.HasCode(err, want) {
				r.Errorf("got %v, want %q", err, want)
			}
			running.ok(1)
		})
	}
}

func TestCloseSendsWaitersElsewhere(t *testing.T) {
	run(t, tenantWith(slots(1)), func(r *rig) {
		running, waiting := r.admitted(ask{}), r.queue(ask{within: forever})
		r.Close()
		equal[error](r, "the waiter", (<-waiting).err, domain.ErrShuttingDown)
		running.ok(1)
		r.refused(ask{}, domain.CodeUnavailable)
	})
}

func TestForecastTakesNothingAndCountsTheQueue(t *testing.T) {
	run(t, tenantWith(perMinute(domain.KindRequests, 60, 4)), func(r *rig) {
		forecast := func() limiter.Forecast {
			f, err := r.Forecast(r.call(ask{}))
			equal(r, "error", err, nil)
			return f
		}
		r.admitted(ask{})
		equal(r, "with room", forecast(), limiter.Forecast{Headroom: 0.75})
		for range 8 {
			r.queue(ask{within: time.Minute})
		}
		equal(r, "behind five", forecast(), limiter.Forecast{Wait: 6 * time.Second, Limit: "account main: requests per minute"})
	})
}

func TestCallIsAdmittedAtItsRetryAfter(t *testing.T) {
	for _, refill := range []domain.Refill{domain.RefillContinuous, domain.RefillWindow, domain.RefillPaced} {
		for _, kind := range []domain.Kind{domain.KindRequests, domain.KindInputTokens, domain.KindOutputTokens, domain.KindTokens} {
			run(t, tenantWith(domain.Limit{Kind: kind, Value: 600, Per: domain.Per(10 * time.Hour), Refill: refill}), func(r *rig) {
				call := ask{input: 100, cap: 200}
				r.passes(call)
				time.Sleep(time.Second)
				call.within = 3 * time.Second
				wait := r.refused(call, domain.CodeDeadline).RetryAfter
				time.Sleep(wait - time.Second)
				call.within = 0
				r.refused(call, domain.CodeDeadline)
				time.Sleep(time.Second)
				r.admitted(call)
			})
		}
	}
}
