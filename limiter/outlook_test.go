package limiter_test

import (
	"testing"
	"time"

	"sluice/domain"
)

func TestAModelAtRiskIsNotHiddenByAnothersHolds(t *testing.T) {
	limit := dailyCap(100 * domain.Dollar)
	limit.EachModel = true
	run(t, tenantWith(limit), func(r *rig) {
		time.Sleep(3 * time.Hour)
		r.admitted(ask{model: "idle", cap: 10_000}).ok(10_000)
		r.admitted(ask{model: "busy", cap: 1_400_000}).ok(1_400_000) // $21 in three hours
		held := r.admitted(ask{model: "idle", cap: 3_000_000, lease: time.Hour})
		levels := r.Risks(r.Context(), 1, 0.8).Limits[0].Instances
		equal(r, "the model with the least left", levels[0].Model, "idle")
		equal(r, "it runs out", !levels[0].Pace.RunsOut.IsZero(), false)
		equal(r, "the other's course", domain.Nanos(levels[1].Pace.Projected), 168*domain.Dollar)
		held.cancel()
	})
}

func TestAQuotaThatCannotBeAtRiskNeedsNoLedger(t *testing.T) {
	run(t, tenantWith(dailyCap(100*domain.Dollar)), func(r *rig) {
		time.Sleep(12 * time.Hour)
		r.admitted(ask{cap: 200_000}).ok(200_000)
		r.ledger.down.Store(true)
		fastest := r.Risks(r.Context(), 1, 0.8).Limits[0].Pace
		between(r, "the course if its $3 went in the last three hours", domain.Nanos(fastest.Projected), 15*domain.Dollar-1, 15*domain.Dollar)
		equal(r, "the real course", r.Outlook(r.Context(), 1).Limits[0].Pace, domain.Pace{})
	})
}

func TestAFailedReadOfTheLedgerHidesNoPaceForLong(t *testing.T) {
	run(t, tenantWith(dailyCap(100*domain.Dollar)), func(r *rig) {
		knownAfter := func(wait time.Duration, down bool) bool {
			time.Sleep(wait)
			r.ledger.down.Store(down)
			return r.Outlook(r.Context(), 1).Limits[0].Pace.Known
		}
		r.admitted(ask{cap: 200_000}).ok(200_000)
		equal(r, "never read", knownAfter(2*time.Hour, true), false)
		equal(r, "read soon after", knownAfter(10*time.Second, false), true)
		equal(r, "read before", knownAfter(time.Hour, true), true)
	})
}
