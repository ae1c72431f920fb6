package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"
)

// Leases shares out a table's rows as work, so that each has one holder at a time and those of
// a holder that died come free by themselves. The table has these columns:
//
//	id          TEXT PRIMARY KEY
//	due_at      BIGINT                    -- NULL when there is nothing to do
//	holder      TEXT NOT NULL DEFAULT ''
//	lease_until BIGINT NOT NULL DEFAULT 0
type Leases struct {
	store  *Store
	table  string
	holder string
	term   time.Duration
}

// Leases returns a new holder of the table's rows. Each lease lasts for term unless it is renewed.
func (s *Store) Leases(table string, term time.Duration) *Leases {
	return &Leases{store: s, table: table, holder: rand.Text()[:16], term: term}
}

// RenewedLeases is Leases for work of any length, whose holder calls Keep at every Interval.
// The rows of a node that has crashed come free within ten seconds. An embedded database has one node,
// so there its last run's rows come free now, and leases need seldom be renewed.
func (s *Store) RenewedLeases(ctx context.Context, table string) (*Leases, error) {
	if s.Postgres() {
		return s.Leases(table, 10*time.Second), nil
	}
	return s.Leases(table, time.Hour), s.Write(ctx, func(tx *gorm.DB) error {
		return tx.Exec("UPDATE " + table + " SET holder = '', lease_until = 0 WHERE due_at IS NOT NULL AND holder <> ''").Error
	})
}

// Interval is how often to renew a lease so that it outlasts two renewals that fail.
func (l *Leases) Interval() time.Duration { return l.term / 4 }

// write keeps PostgreSQL to the indexes: its statistics know nothing of a backlog that has just arrived.
func (l *Leases) write(ctx context.Context, fn func(tx *gorm.DB) error) error {
	return l.store.WriteBatch(ctx, func(w *Batch) error { return fn(w.tx) })
}

// Keep renews leases in transactions of its own, and returns the IDs of the rows that are still this holder's.
func (l *Leases) Keep(ctx context.Context, ids []string) (held []string, err error) {
	for batch := range slices.Chunk(ids, 1000) {
		err := l.write(ctx, func(tx *gorm.DB) error {
			renewed, err := l.Renew(tx, batch, nil)
			held = append(held, renewed...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return held, nil
}

// Release is Finish for one row, in a transaction of its own.
func (l *Leases) Release(ctx context.Context, id string, changes map[string]any) error {
	return l.write(ctx, func(tx *gorm.DB) error {
		_, err := l.Finish(tx, []string{id}, changes)
		return err
	})
}

// Claim leases up to limit free rows that match where, those due longest first.
// It scans them whole, in no order, into rows: a pointer to a slice of structs.
func (l *Leases) Claim(ctx context.Context, rows any, limit int, where string, args ...any) error {
	// Unless it is materialized, PostgreSQL may run the choice again for each row, and pass the limit.
	query := fmt.Sprintf(`WITH chosen AS MATERIALIZED
		(SELECT id FROM %[1]s WHERE (%[2]s) AND due_at <= ? AND lease_until <= ? ORDER BY due_at, id LIMIT ?%[3]s)
		UPDATE %[1]s SET holder = ?, lease_until = ? WHERE id IN (SELECT id FROM chosen) RETURNING *`, l.table, where, skipLocked(l.store.read))
	err := l.write(ctx, func(tx *gorm.DB) error {
		now := time.Now()
		return tx.Raw(query, append(args, now.UnixMicro(), now.UnixMicro(), limit, l.holder, now.Add(l.term).UnixMicro())...).Scan(rows).Error
	})
	if err != nil {
		return fmt.Errorf("claim %s: %w", l.table, err)
	}
	return nil
}

// skipLocked ends a SELECT so that it locks its rows, and waits for none. SQLite's one writer needs no locks.
func skipLocked(db *gorm.DB) string {
	if isPostgres(db) {
		return " FOR UPDATE SKIP LOCKED"
	}
	return ""
}

// Renew starts a new term for those of the rows that are still this holder's, and returns their IDs.
// It makes the changes to them too, by column, if there are any.
func (l *Leases) Renew(tx *gorm.DB, ids []string, changes map[string]any) (held []string, err error) {
	return l.update(tx, ids, changes, map[string]any{"lease_until": time.Now().Add(l.term).UnixMicro()})
}

// Finish makes the changes to those of the rows that are still this holder's, gives them up, and returns their IDs.
// A row is due again at once unless the changes set due_at.
func (l *Leases) Finish(tx *gorm.DB, ids []string, changes map[string]any) (held []string, err error) {
	return l.update(tx, ids, changes, map[string]any{"holder": "", "lease_until": 0})
}

func (l *Leases) update(tx *gorm.DB, ids []string, changes, lease map[string]any) (held []string, err error) {
	maps.Copy(lease, changes)
	var set []string
	var args []any
	for _, column := range slices.Sorted(maps.Keys(lease)) {
		set, args = append(set, column+" = ?"), append(args, lease[column])
	}
	query := fmt.Sprintf("UPDATE %s SET %s WHERE id IN ? AND holder = ? RETURNING id", l.table, strings.Join(set, ", "))
	if err := tx.Raw(query, append(args, ids, l.holder)...).Scan(&held).Error; err != nil {
		return nil, fmt.Errorf("update %s: %w", l.table, err)
	}
	return held, nil
}

// NextDue is when Claim will next find a row that matches where, as things stand. It is zero for never.
func (l *Leases) NextDue(ctx context.Context, where string, args ...any) (time.Time, error) {
	// The first free row and the held ones are asked for apart, so that a long backlog is not sorted.
	query := fmt.Sprintf(`SELECT MIN(at) FROM (
		SELECT * FROM (SELECT due_at AS at FROM %[1]s WHERE (%[2]s) AND due_at IS NOT NULL AND holder = '' ORDER BY due_at LIMIT 1) free
		UNION ALL SELECT lease_until FROM %[1]s WHERE (%[2]s) AND due_at IS NOT NULL AND holder <> '') due`, l.table, where)
	var at sql.NullInt64
	if err := l.store.Read(ctx).Raw(query, append(args, args...)...).Row().Scan(&at); err != nil {
		return time.Time{}, fmt.Errorf("look for due %s: %w", l.table, err)
	}
	if !at.Valid {
		return time.Time{}, nil
	}
	return time.UnixMicro(at.Int64), nil
}
