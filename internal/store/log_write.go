package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"gorm.io/gorm"

	"sluice/domain"
	"sluice/internal/pause"
)

// LogEntry is one version of a request. Record holds all of it, in the ledger's encoding.
type LogEntry struct {
	Request *domain.Request
	Version int64
	Record  []byte
}

// StoredRequest is a row of the log, ended or open.
type StoredRequest struct {
	TenantID domain.TenantID
	ID       string
	Version  int64
	Open     bool
	Record   []byte
}

// LogWriter changes tenants' logs in one transaction.
type LogWriter struct {
	pause.Pauses

	tx       *gorm.DB
	ctx      context.Context
	postgres bool
	prepared map[string]*sql.Stmt

	tenant  domain.TenantID
	written int64
}

// WriteLog runs fn in a transaction.
func (s *Store) WriteLog(ctx context.Context, fn func(*LogWriter) error) error {
	return s.writeWith(ctx, followIndexes, func(tx *gorm.DB) error {
		w := &LogWriter{tx: tx, ctx: ctx, postgres: s.Postgres(), prepared: map[string]*sql.Stmt{}}
		if !w.postgres {
			// SQLite's driver would start a goroutine for each row to watch ctx. The transaction does already.
			w.ctx = context.WithoutCancel(ctx)
			w.Pauses = pause.Begin()
		}
		defer w.PauseIfDue()
		return fn(w)
	})
}

// statement prepares a query once in the transaction, which also closes it.
func (w *LogWriter) statement(query string) (stmt *sql.Stmt, err error) {
	w.PauseIfDue()
	if stmt = w.prepared[query]; stmt == nil {
		stmt, err = w.tx.Statement.ConnPool.PrepareContext(w.ctx, query)
		w.prepared[query] = stmt
	}
	return stmt, err
}

func (w *LogWriter) exec(query string, args ...any) error {
	stmt, err := w.statement(query)
	if err == nil {
		_, err = stmt.ExecContext(w.ctx, args...)
	}
	return err
}

func (w *LogWriter) query(query string, args ...any) (*sql.Rows, error) {
	stmt, err := w.statement(query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(w.ctx, args...)
}

// scan reads one value from a query that gives one row or none.
func (w *LogWriter) scan(value any, query string, args ...any) (found bool, err error) {
	stmt, err := w.statement(query)
	if err == nil {
		err = stmt.QueryRowContext(w.ctx, args...).Scan(value)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// Lock turns to a tenant's log, to write about that many requests, and keeps other nodes out of it.
// It reports false if the tenant has been deleted. Lock tenants in ascending order.
func (w *LogWriter) Lock(tenant domain.TenantID, requests int) (bool, error) {
	keep := ""
	if w.postgres {
		keep = "FOR KEY SHARE"
	}
	w.tenant = tenant
	return w.scan(&w.written, `INSERT INTO logs (tenant_id, written, pruned_before)
		SELECT id, $2, 0 FROM tenants WHERE id = $1 `+keep+`
		ON CONFLICT (tenant_id) DO UPDATE SET written = logs.written + excluded.written RETURNING written`, int64(tenant), requests)
}

// Find returns the rows of these requests.
func (w *LogWriter) Find(ids []string) ([]StoredRequest, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	among, list := amongIDs(w.postgres, ids)
	rows, err := w.query(findQuery(among), int64(w.tenant), list)
	if err != nil {
		return nil, err
	}
	return scanRequests(rows)
}

// Delete removes rows that Find returned.
func (w *LogWriter) Delete(rows []StoredRequest) error {
	ids := map[string][]string{}
	for _, row := range rows {
		table := "requests"
		if row.Open {
			table = "open_requests"
		}
		ids[table] = append(ids[table], row.ID)
	}
	for table, ids := range ids {
		among, list := amongIDs(w.postgres, ids)
		if err := w.exec("DELETE FROM "+table+" WHERE "+among, int64(w.tenant), list); err != nil {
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

// Insert adds requests that have no row. Open ones belong to the node.
func (w *LogWriter) Insert(node string, entries []LogEntry) error {
	ended, open, refs := w.inserter(intoRequests), w.inserter(intoOpen), w.inserter(intoRefs)
	for _, e := range entries {
		r := e.Request
		if r.Outcome == "" {
			var expires any
			if !r.Expires.IsZero() {
				expires = r.Expires.UnixMicro()
			}
			open.add(r.ID, e.Version, node, expires, e.Record)
			continue
		}
		var last any
		for i := range r.Attempts {
			if id := r.Attempts[i].ProviderRequestID; id != "" {
				if last != nil {
					refs.add(r.ID, last)
				}
				last = ref(w.written/shelfSize, id)
			}
		}
		ended.add(r.ID, e.Version, r.Account, r.Model, r.Key, r.User, r.JobID, string(r.Outcome), int64(len(r.Attempts)), last, e.Record)
	}
	if err := errors.Join(ended.finish(), open.finish(), refs.finish()); err != nil {
		return fmt.Errorf("insert requests: %w", err)
	}
	return nil
}

// Provider request IDs are random, so in a plain index each would dirty a page of its own. They are
// indexed on shelves instead: writes go to the few pages of the newest, and a search looks on each.
const (
	shelfSize = 1 << 14
	hashBits  = 32
)

func ref(shelf int64, providerRequestID string) int64 {
	return shelf<<hashBits | int64(crc32.ChecksumIEEE([]byte(providerRequestID)))
}

// PruneRequests deletes at most limit of the ended requests that arrived before a time, oldest first.
func (w *LogWriter) PruneRequests(before time.Time, limit int) (more bool, err error) {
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
