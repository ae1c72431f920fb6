package limiter_test

import (
	"testing"
	"time"

	"sluice/domain"
)

func TestOpenAdmissionsKeepTheirSlotsOverARestart(t *testing.T) {
	setup := tenantWith(slots(2), dailyCap(domain.Dollar))
	setup.Keys[0].Limits = []domain.Limit{{Kind: domain.KindConcurrent, Value: 1, EachUser: true}}
	run(t, setup, func(r *rig) {
		ann := r.admitted(ask{user: "ann", input: 1000, cap: 1000, lease: time.Hour})
		r.admitted(ask{user: "bob", lease: time.Minute})
		r.restart()
		r.refused(ask{key: "b"}, domain.CodeDeadline)
		next := r.admitted(ask{key: "b", within: time.Hour})
		between(r, "wait for the lease that ends first", next.Queued, time.Minute, 61*time.Second)
		next.cancel()
		r.refused(ask{user: "ann"}, domain.CodeDeadline)
		ann.Admission = r.Reopen(ann.call, ann.attempt)
		ann.ok(100)
		equal(r, "slots held", r.status().Limits[0].Held, 0)
		equal(r, "spent", r.status().Limits[1].Used, 4_500_000+15_000)
	})
}

func TestParentsCapRemembersAChildThatIsGone(t *testing.T) {
	setup := tenantWith(dailyCap(domain.Dollar))
	setup.Accounts = append(setup.Accounts, domain.Account{Name: "old", Parent: "main", Provider: domain.Anthropic})
	run(t, setup, func(r *rig) {
		equal(r, "calls of $0.30", r.passes(ask{account: "old", cap: 20_000}), 3)
		r.edit(func(s *domain.Tenant) { s.Accounts[1].Name = "new" })
		r.restart()
		r.restart()
		r.refused(ask{account: "new", cap: 20_000}, domain.CodeSpendCap)

		rename := func(s *domain.Tenant) {
			parent := &s.Accounts[0]
			parent.Name, parent.Formerly = parent.Name+"'", parent.Formerly.With(parent.Name, nil, time.Now())
			s.Accounts[1].Parent = parent.Name
		}
		r.edit(rename)
		r.refused(ask{account: "new", cap: 20_000}, domain.CodeSpendCap)
		r.Close()
		r.edit(rename)
		r.boot()
		r.refused(ask{account: "new", cap: 20_000}, domain.CodeSpendCap)

		r.edit(func(s *domain.Tenant) { s.Accounts[1].Parent = "" })
		time.Sleep(25 * time.Hour)
		r.admitted(ask{account: "new", cap: 20_000}).ok(20_000)
		r.restart()
		equal(r, "used by one that left the day before", r.status().Limits[0].Used, 0)
	})
}

func TestRestartForgetsNoCallOfASmallOrADeepBucket(t *testing.T) {
	paced := perMinute(domain.KindInputTokens, 600, 0)
	paced.Refill = domain.RefillPaced
	run(t, tenantWith(paced), func(r *rig) {
		r.admitted(ask{input: 300}).ok(1)
		time.Sleep(10 * time.Second)
		r.restart()
		between(r, "wait", r.admitted(ask{input: 300, within: time.Minute}).Queued, 20*time.Second, 21*time.Second)
	})
	run(t, tenantWith(perMinute(domain.KindRequests, 10, 100)), func(r *rig) {
		equal(r, "at first", r.passes(ask{}), 100)
		time.Sleep(2*time.Minute + time.Second)
		r.restart()
		equal(r, "two minutes later", r.passes(ask{}), 20)
	})
}

func TestAFailedSaveIsTriedAgainWithoutFurtherCalls(t *testing.T) {
	run(t, tenantWith(), func(r *rig) {
		saved := func() int {
			states, _ := r.ledger.LoadLearnt(r.Context(), 1)
			return len(states)
		}
		r.admitted(ask{cap: 100}).ok(50)
		r.ledger.down.Store(true)
		time.Sleep(100 * time.Second)
		equal(r, "accounts saved in the outage", saved(), 0)
		r.ledger.down.Store(false)
		time.Sleep(time.Minute)
		equal(r, "accounts saved after it", saved(), 1)
	})
}
