package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/domain"
	"sluice/internal/ledger/rollup"
	"sluice/internal/store"
)

// upkeepBatch keeps each transaction short, so that shipping goes on meanwhile.
const upkeepBatch = 2000

// Prune is the hourly upkeep. It prices what can now be priced, tidies the roll-ups, and deletes the
// requests that are past their tenant's retention. Their totals stay.
func (l *Ledger) Prune(ctx context.Context, snapshot *domain.Snapshot) error {
	if err := l.endExpired(ctx); err != nil { // those of nodes that went away unnoticed
		return err
	}
	_ = l.catchUp(ctx) // once: doing so for each tenant would ship the traffic meanwhile in tiny batches
	logged, err := l.store.LoggedTenants(ctx)
	errs := []error{err}
	for _, id := range logged {
		tenant := snapshot.Tenant(id)
		if tenant == nil {
			continue
		}
		_, err := l.reprice(ctx, tenant)
		if err = errors.Join(err, l.prune(ctx, tenant, time.Now()), l.flatten(ctx, tenant.ID)); err != nil {
			errs = append(errs, fmt.Errorf("prune the log of %s: %w", tenant.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (l *Ledger) prune(ctx context.Context, tenant *domain.Tenant, now time.Time) (err error) {
	days := cmp.Or(tenant.RetentionDays, domain.DefaultRetentionDays)
	before := now.UTC().AddDate(0, 0, -days).Truncate(rollup.Quarter)
	for more := true; more && err == nil; {
		more = false
		err = l.store.ChangeLog(ctx, tenant.ID, func(w *store.TenantLog) (err error) {
			if more, err = w.PruneRequests(before, upkeepBatch); more || err != nil {
				return err
			}
			for _, series := range rollup.AllSeries {
				for step, lifetime := range rollup.Lifetimes {
					if err := w.PruneTiles(string(series), step, now.Add(-lifetime-clockSlack)); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	return err
}

// Reprice gives a cost to the attempts that had none and whose model now has a price, and returns
// how many requests it changed. A cost that was known stays as it was.
func (l *Ledger) Reprice(ctx context.Context, tenant *domain.Tenant) (int, error) {
	_ = l.catchUp(ctx) // the shipper reports the fault
	return l.reprice(ctx, tenant)
}

func (l *Ledger) reprice(ctx context.Context, tenant *domain.Tenant) (repriced int, err error) {
	price := func(account, model string) *domain.Price {
		if a := tenant.Account(account); a != nil {
			return tenant.Price(a, model)
		}
		return nil
	}
	var stretches []domain.Period
	err = l.read(ctx, tenant.ID, func(v *View) error {
		return v.stretches(allTime, sought{
			series: rollup.Usage,
			wanted: func(l rollup.Labels) bool { return price(l.Account, l.Model) != nil },
			weigh:  func(c rollup.Counts) int64 { return c.Get(rollup.UnpricedAttempts) - c.Get(rollup.UnmeteredAttempts) },
		}, func(p domain.Period, _ int64) (bool, error) {
			stretches = append(stretches, p)
			return true, nil
		})
	})
	for _, p := range stretches {
		for q := within(store.RequestQuery{Limit: upkeepBatch}, p); q.Before != "" && err == nil; {
			var changes []change
			err = l.read(ctx, tenant.ID, func(v *View) (err error) {
				changes, q.Before, err = v.reprice(q, price)
				return err
			})
			if err == nil {
				err = l.apply(ctx, changes, false)
				repriced += len(changes)
			}
		}
	}
	return repriced, err
}

// reprice works out the changes to a page of requests, and where the next page starts, if there is one.
func (v *View) reprice(q store.RequestQuery, price func(account, model string) *domain.Price) (changes []change, next string, err error) {
	seen := 0
	err = v.log.Versions(q, func(version int64, record []byte) error {
		return each(func(r *domain.Request) {
			if seen++; seen == q.Limit {
				next = r.ID
			}
			changed := false
			for i := range r.Attempts {
				a := &r.Attempts[i]
				if a.Priced || r.Unmetered {
					continue
				}
				if p := price(a.Account, a.Model); p != nil {
					a.Cost, a.Priced, changed = p.Cost(a.Usage), true, true
					a.Spend = max(a.Spend, a.Cost)
				}
			}
			if changed {
				changes = append(changes, amended(r, version+1))
			}
		})(record)
	})
	return changes, next, err
}
