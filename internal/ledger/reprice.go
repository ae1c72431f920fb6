package ledger

import (
	"context"

	"sluice/domain"
	"sluice/internal/ledger/rollup"
	"sluice/internal/store"
)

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
