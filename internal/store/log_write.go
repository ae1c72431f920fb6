package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"sluice/domain"
)

// LogEntry is one version of a request. Record holds all of it, in the ledger's encoding.
type LogEntry struct {
	Request *domain.Request
	Version int64
	Record  []byte
}

// TenantLog is a tenant's log that a Batch has locked.
type TenantLog struct {
	*Batch
	tenant  domain.TenantID
	written int64 // requests, with those that are being added
	adding  int
}

// TenantLogs lack the tenants that have been deleted.
type TenantLogs map[domain.TenantID]*TenantLog

// Lock keeps other nodes out of some tenants' logs, to write about that many requests to each.
func (w *Batch) Lock(requests map[domain.TenantID]int) (TenantLogs, error) {
	const upsert = `INSERT INTO logs (tenant_id, written, pruned_before) %s
		ON CONFLICT (tenant_id) DO UPDATE SET written = logs.written + excluded.written RETURNING tenant_id, written`
	var rows *sql.Rows
	var err error
	if w.postgres {
		var tenants, counts []int64
		for _, tenant := range slices.Sorted(maps.Keys(requests)) { // every node locks in this order
			tenants, counts = append(tenants, int64(tenant)), append(counts, int64(requests[tenant]))
		}
		rows, err = w.query(fmt.Sprintf(upsert, `SELECT t.id, b.count, 0 FROM unnest($1::int8[], $2::int8[]) AS b (id, count),
			LATERAL (SELECT id FROM tenants WHERE id = b.id FOR KEY SHARE) AS t`), tenants, counts)
	} else {
		text, _ := json.Marshal(requests) // numbers never fail
		rows, err = w.query(fmt.Sprintf(upsert, "SELECT t.id, b.value, 0 FROM json_each($1) AS b CROSS JOIN tenants AS t WHERE t.id = CAST(b.key AS INTEGER)"), string(text))
	}
	if err != nil {
		return nil, err
	}
	logs, row := make(TenantLogs, len(requests)), TenantLog{Batch: w}
	return logs, scanRows(rows, func() error {
		row.adding = requests[row.tenant]
		logs[row.tenant] = new(row)
		return nil
	}, &row.tenant, &row.written)
}

// ChangeLog runs fn in a transaction on one tenant's log, unless the tenant has been deleted.
func (s *Store) ChangeLog(ctx context.Context, tenant domain.TenantID, fn func(*TenantLog) error) error {
	return s.WriteBatch(ctx, func(w *Batch) error {
		logs, err := w.Lock(map[domain.TenantID]int{tenant: 0})
		if err != nil || logs[tenant] == nil {
			return err
		}
		return fn(logs[tenant])
	})
}

// Find returns the rows of these requests.
func (w *Batch) Find(keys []RequestKey) ([]StoredRequest, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	query, args := findQuery(w.postgres, keys)
	rows, err := w.query(query, args...)
	if err != nil {
		return nil, err
	}
	return scanRequests(rows)
}

// Delete removes rows that Find returned.
func (w *Batch) Delete(rows []StoredRequest) error {
	keys := map[string][]RequestKey{}
	for _, row := range rows {
		table := "requests"
		if row.Open {
			table = "open_requests"
		}
		keys[table] = append(keys[table], row.RequestKey)
	}
	for table, keys := range keys {
		list, args := listKeys(w.postgres, keys)
		among := "(tenant_id, id) IN (SELECT tenant_id, id FROM " + list + ")"
		if w.postgres {
			among = "ctid = ANY (ARRAY(SELECT (SELECT ctid FROM " + table + " WHERE (tenant_id, id) = (k.tenant_id, k.id)) FROM " + list + "))"
		}
		if err := w.exec("DELETE FROM "+table+" WHERE "+among, args...); err != nil {
			return err
		}
	}
	return nil
}

var (
	intoRequests = newInsertion("requests", "", "id text", "version int8", "account text", "model text", "key_name text",
		"user_name text", "job_id text", "outcome text", "attempts int4", "ref int8", "record bytea")
	intoOpen = newInsertion("open_requests", "", "id text", "version int8", "node text", "expires int8", "record bytea")
	intoRefs = newInsertion("request_refs", "ON CONFLICT DO NOTHING", "id text", "ref int8")
)

// Insert adds requests that have no row to the logs. Open ones belong to the node.
func (w *Batch) Insert(logs TenantLogs, node string, entries []LogEntry) error {
	ended, open, refs := w.inserter(intoRequests), w.inserter(intoOpen), w.inserter(intoRefs)
	for _, e := range entries {
		r, tenant := e.Request, int64(e.Request.Tenant)
		if r.Outcome == "" {
			var expires any
			if !r.Expires.IsZero() {
				expires = r.Expires.UnixMicro()
			}
			open.add(tenant, r.ID, e.Version, node, expires, e.Record)
			continue
		}
		var last any
		for i := range r.Attempts {
			if id := r.Attempts[i].ProviderRequestID; id != "" {
				if last != nil {
					refs.add(tenant, r.ID, last)
				}
				last = ref(logs[r.Tenant].written/ShelfSize, id)
			}
		}
		ended.add(tenant, r.ID, e.Version, r.Account, r.Model, r.Key, r.User, r.JobID, string(r.Outcome), int64(len(r.Attempts)), last, e.Record)
	}
	if err := errors.Join(ended.finish(), open.finish(), refs.finish()); err != nil {
		return fmt.Errorf("insert requests: %w", err)
	}
	return nil
}

// ShelfSize is how many requests share a shelf. Provider request IDs are random, so in a plain index each would dirty
// a page of its own. They are indexed on shelves instead: writes go to the few pages of the newest, and a search looks
// on each. Stored shelves allow it to be lowered, and not raised.
const ShelfSize = 1 << 13

const hashBits = 32

func ref(shelf int64, providerRequestID string) int64 {
	return shelf<<hashBits | int64(crc32.ChecksumIEEE([]byte(providerRequestID)))
}

// PruneRequests deletes at most limit of the ended requests that arrived before a time, oldest first.
func (w *TenantLog) PruneRequests(before time.Time, limit int) (more bool, err error) {
	tenant, end := int64(w.tenant), domain.FirstRequestID(before)
	more, err = w.scan(&end, "SELECT id FROM requests WHERE tenant_id = $1 AND id < $2 ORDER BY id LIMIT 1 OFFSET $3", tenant, end, limit)
	if err != nil {
		return false, err
	}
	return more, errors.Join(
		w.exec("DELETE FROM requests WHERE tenant_id = $1 AND id < $2", tenant, end),
		w.exec("DELETE FROM request_refs WHERE tenant_id = $1 AND id < $2", tenant, end),
		w.exec("UPDATE logs SET pruned_before = $2 WHERE tenant_id = $1 AND pruned_before < $2", tenant, before.UnixMicro()))
}
