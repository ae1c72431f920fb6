package limiter

import (
	"cmp"
	"context"
	"time"

	"sluice/domain"
)

// LongestLease is how long extensions may keep a leased admission going.
const LongestLease = 24 * time.Hour

// restoreSlots takes the lock, and gives the leased admissions that outlived a restart their slots back.
// It comes before the seeds, which have all else that those took. A shared store has kept the slots.
func (t *tenant) restoreSlots(ctx context.Context, setup *domain.Tenant) error {
	query := domain.UseQuery{Since: time.Now().Add(-LongestLease - time.Hour)}
	for _, r := range setup.Rules() {
		if r.Limit.Kind == domain.KindConcurrent {
			query.Open, query.ByUser = true, query.ByUser || r.Limit.EachUser
		}
	}
	if !query.Open || t.shared || t.config.History == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, seedTimeout)
	defer cancel()
	rows, err := t.config.History.Uses(ctx, t.id, query)
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, row := range rows {
		if !row.Expires.After(now) {
			continue
		}
		a := t.newAdmission(&Call{Account: &domain.Account{Name: row.Account}, Key: &domain.Key{Name: row.Key}, Model: row.Model, User: row.User}, now)
		if t.resolve(a, now) != nil {
			continue
		}
		ticket := Ticket{Tenant: t.id, ID: row.Admission, Lease: row.Expires.Sub(now)}
		for _, m := range a.meters {
			if m.limit.kind() == domain.KindConcurrent {
				ticket.Charges = append(ticket.Charges, Charge{Bucket: m.bucket(now), Hold: 1})
			}
		}
		err = cmp.Or(err, t.store.Take(&ticket))
	}
	return err
}
