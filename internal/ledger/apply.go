package ledger

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"sluice/domain"
	"sluice/internal/store"
)

// A version is a revision, then a stage, which decides between records of the same revision,
// then the number of times that the request has been repriced.
const (
	stageOpen    = iota << 12
	stageAssumed // the ledger ended it, not having heard of its end
	stageEnded
	revisionShift = 16
)

// change is a version of a request on its way to the database.
type change struct {
	store.LogEntry
	fresh  bool // its first revision is in this batch, so it should have no row yet
	amends bool // it changes a row, and is void if that has been pruned meanwhile
}

func recorded(r *domain.Request, record []byte) change {
	version := int64(r.Revision)<<revisionShift + stageOpen
	if r.Outcome != "" {
		version += stageEnded
	}
	return change{LogEntry: store.LogEntry{Request: r, Version: version, Record: record}}
}

// amended is a change of the ledger's own. It keeps the revision, so the request's next one still wins.
func amended(r *domain.Request, version int64) change {
	return change{LogEntry: store.LogEntry{Request: r, Version: version, Record: encode(nil, r)}, amends: true}
}

// apply stores the changes that are newer than their rows, in one transaction. When trusting,
// it does not look for the row of a fresh request that has ended, and fails if there is one.
func (l *Ledger) apply(ctx context.Context, changes []change, trusting bool) error {
	if len(changes) == 0 {
		return nil
	}
	slices.SortFunc(changes, func(a, b change) int {
		return cmp.Or(cmp.Compare(a.Request.Tenant, b.Request.Tenant), strings.Compare(a.Request.ID, b.Request.ID))
	})
	counts := map[domain.TenantID]int{}
	for _, c := range changes {
		counts[c.Request.Tenant]++
	}
	return l.store.WriteBatch(ctx, func(w *store.Batch) error {
		logs, err := w.Lock(counts)
		if err != nil {
			return err
		}
		var keys []store.RequestKey
		for _, c := range changes {
			if !trusting || !c.fresh || c.Request.Outcome == "" {
				keys = append(keys, c.key())
			}
		}
		found, err := w.Find(keys)
		if err != nil {
			return err
		}
		entries, outdated := supersede(changes, found, logs)
		if err := w.Delete(outdated); err != nil {
			return err
		}
		if err := w.Insert(logs, l.node, entries); err != nil {
			return err
		}
		return l.rollUp(w, logs, entries, outdated)
	})
}

func (c *change) key() store.RequestKey {
	return store.RequestKey{Tenant: c.Request.Tenant, ID: c.Request.ID}
}

// supersede picks the changes to store and the rows to delete. A deleted tenant has no log, and its changes are void.
func supersede(changes []change, found []store.StoredRequest, logs store.TenantLogs) (entries []store.LogEntry, outdated []store.StoredRequest) {
	byKey := make(map[store.RequestKey][]store.StoredRequest, len(found))
	for _, row := range found {
		byKey[row.RequestKey] = append(byKey[row.RequestKey], row)
	}
	entries = make([]store.LogEntry, 0, len(changes))
	for _, c := range changes {
		if logs[c.Request.Tenant] == nil {
			continue
		}
		rows := byKey[c.key()]
		newer := !c.amends || len(rows) > 0
		for _, row := range rows {
			newer = newer && c.Version > row.Version
		}
		for _, row := range rows {
			// An open row beside an ended one is left when two nodes both took a request to be fresh.
			if newer || row.Open && row.Version < c.Version {
				outdated = append(outdated, row)
			}
		}
		if newer {
			entries = append(entries, c.LogEntry)
		}
	}
	return entries, outdated
}

// each turns a function of requests into one of their records.
func each(fn func(*domain.Request)) func([]byte) error {
	return func(record []byte) error {
		r, err := decode(record)
		if err == nil {
			fn(r)
		}
		return err
	}
}
