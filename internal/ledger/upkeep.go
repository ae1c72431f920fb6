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
