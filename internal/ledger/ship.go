package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/internal/pause"
)

const (
	gatherTime  = 200 * time.Millisecond // lets records gather, so that a transaction's cost is shared
	longestRest = 2 * time.Second        // between tries while the database is away
	shipTimeout = time.Minute
)

// run is the shipper. It sleeps until there is a record or an expiry.
func (l *Ledger) run(ctx context.Context) {
	defer close(l.stopped)
	for rest := gatherTime; ; {
		var expired <-chan time.Time
		if expiry := l.nextExpiry(); !expiry.IsZero() {
			expired = time.After(time.Until(expiry))
		}
		select {
		case <-ctx.Done():
			return
		case <-expired:
		case <-l.wake:
		}
		l.woken.CompareAndSwap(nil, new(time.Now()))
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		err := l.catchUp(ctx)
		if err == nil {
			l.woken.Store(nil)
		}
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			if rest == gatherTime {
				l.log.Error("the log cannot be written; the journal keeps the requests meanwhile", "error", err)
			}
			_ = l.journal.Sync() // the wait may be long; if this fails too, Record says so
			rest = min(2*rest, longestRest)
			l.signal()
		case rest > gatherTime:
			l.log.Info("the log has caught up with the journal")
			rest = gatherTime
		}
	}
}

// catchUp brings the database up to now.
func (l *Ledger) catchUp(ctx context.Context) error {
	if err := l.Flush(ctx); err != nil {
		return err
	}
	if expiry := l.nextExpiry(); expiry.IsZero() || expiry.After(time.Now()) {
		return nil
	}
	return l.endExpired(ctx)
}

// Flush ships all that was recorded before the call.
func (l *Ledger) Flush(ctx context.Context) error {
	goal, _ := l.journal.Progress()
	for l.behind(goal) {
		if err := l.inTurn(ctx, func(ctx context.Context) error {
			if !l.behind(goal) {
				return nil
			}
			return l.shipBatch(ctx)
		}); err != nil {
			return fmt.Errorf("ship the journal: %w", err)
		}
	}
	return nil
}

func (l *Ledger) behind(goal int64) bool {
	_, released := l.journal.Progress()
	return released < goal || len(l.heldRecords()) > 0
}

func (l *Ledger) heldRecords() [][]byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.held)
}

func (l *Ledger) inTurn(ctx context.Context, fn func(context.Context) error) error {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-l.turn }()
	ctx, cancel := context.WithTimeout(ctx, shipTimeout)
	defer cancel()
	return fn(ctx)
}

func (l *Ledger) shipBatch(ctx context.Context) error {
	batch, err := l.journal.Read()
	if err != nil {
		return err
	}
	held := l.heldRecords()
	if err := l.ship(ctx, append(batch.Records, held...)); err != nil {
		return err
	}
	l.doubtful = false
	if batch.Damaged > 0 {
		l.log.Warn("skipped a torn or damaged part of the journal", "bytes", batch.Damaged)
	}
	if err := l.journal.Release(batch); err != nil {
		l.log.Warn("the journal could not drop a shipped batch", "error", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, record := range held {
		l.heldBytes -= len(record)
	}
	l.held = l.held[len(held):]
	return nil
}

// ship stores the highest revision of each request among the records.
func (l *Ledger) ship(ctx context.Context, records [][]byte) error {
	pauses := pause.Begin()
	changes := l.newest(records, &pauses)
	err := l.apply(ctx, changes, !l.doubtful)
	if err != nil && !l.doubtful && ctx.Err() == nil {
		err = l.apply(ctx, changes, false) // another node may have stored a request that seemed fresh
	}
	if err != nil {
		l.doubtful = true // it may have committed all the same
		return err
	}
	for _, c := range changes {
		pauses.PauseIfDue()
		if c.Request.Outcome == "" {
			l.expireBy(c.Request.Expires)
		}
		if l.shipped != nil {
			l.shipped(c.Request)
		}
	}
	return nil
}

// newest goes backwards, so that it seldom decodes a revision that a later one replaces.
func (l *Ledger) newest(records [][]byte, pauses *pause.Pauses) []change {
	changes := make([]change, 0, len(records)/2)
	places := make(map[string]int, len(records)/2)
	for _, record := range slices.Backward(records) {
		pauses.PauseIfDue()
		id, revision := identify(record)
		i, seen := places[string(id)]
		if !seen || revision >= changes[i].Request.Revision {
			r, err := decode(record)
			if err != nil {
				l.log.Error("skipped a record of the journal", "error", err)
				continue
			}
			if c := recorded(r, record); !seen {
				i, places[r.ID] = len(changes), len(changes)
				changes = append(changes, c)
			} else if c.Version > changes[i].Version {
				changes[i].LogEntry = c.LogEntry
			}
		}
		changes[i].fresh = changes[i].fresh || revision == 1
	}
	slices.Reverse(changes) // nearly sorted now
	return changes
}
