package ledger

import (
	"context"
	"fmt"
	"time"

	"sluice/domain"
	"sluice/internal/store"
)

const abandonedPerBatch = 2000

// EndNode ends as unknown the open requests of a node that is dead, but for those of the admit API,
// whose expiry this node takes over. If the node comes back, what its journal says wins.
func (l *Ledger) EndNode(ctx context.Context, node string) error {
	err := l.endAll(ctx, "The Sluice node stopped before this request ended. Its tokens and cost are estimates.",
		func(ctx context.Context) ([]store.StoredRequest, error) {
			return l.store.OpenOfNode(ctx, node, abandonedPerBatch)
		})
	if err != nil {
		return err
	}
	defer l.signal() // the shipper sets its timer anew
	return l.endExpired(ctx)
}

func (l *Ledger) endExpired(ctx context.Context) error {
	err := l.endAll(ctx, "The admission expired before it was settled. Its tokens and cost are estimates.",
		func(ctx context.Context) ([]store.StoredRequest, error) {
			return l.store.OpenExpired(ctx, time.Now(), abandonedPerBatch)
		})
	if err != nil {
		return err
	}
	return l.inTurn(ctx, func(ctx context.Context) error {
		next, err := l.store.NextExpiry(ctx)
		if err == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.expiry = next
		}
		return err
	})
}

// endAll ends the open requests that find returns, until it returns less than a batch.
func (l *Ledger) endAll(ctx context.Context, why string, find func(context.Context) ([]store.StoredRequest, error)) error {
	err := l.Flush(ctx)
	for more := true; more && err == nil; {
		err = l.inTurn(ctx, func(ctx context.Context) error {
			rows, err := find(ctx)
			if err != nil {
				return fmt.Errorf("find abandoned requests: %w", err)
			}
			more = len(rows) == abandonedPerBatch
			changes := make([]change, len(rows))
			for i, row := range rows {
				r, err := decode(row.Record)
				if err != nil {
					l.log.Error("ended a request that could not be read", "request", row.ID, "error", err)
					r = &domain.Request{ID: row.ID, Tenant: row.Tenant}
				}
				assumeEnd(r, why, time.Now())
				changes[i] = amended(r, row.Version+stageAssumed)
			}
			return l.apply(ctx, changes, false)
		})
	}
	return err
}

func assumeEnd(r *domain.Request, why string, now time.Time) {
	r.Outcome, r.Message, r.Ended = domain.OutcomeUnknown, why, now
	if !r.Expires.IsZero() {
		r.Ended = r.Expires
	}
	for i := range r.Attempts {
		if a := &r.Attempts[i]; a.Cause == "" {
			a.Cause, a.Ended, a.Usage.Estimated = domain.CauseUnknown, r.Ended, true
		}
	}
}

func (l *Ledger) nextExpiry() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.expiry
}

func (l *Ledger) expireBy(expires time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !expires.IsZero() && (l.expiry.IsZero() || expires.Before(l.expiry)) {
		l.expiry = expires
		l.signal()
	}
}
