package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"

	"sluice/domain"
	"sluice/internal/ledger"
	"sluice/internal/ledger/ledgertest"
	"sluice/internal/node"
	"sluice/internal/store"
)

// seed ships the last day's requests through the ledger, then copies that day's rows to each earlier
// one, so a provider request ID or a job ID occurs once a day.
// The roll-ups go back twice as far, as they do once rows have been pruned.
func (l *bigLog) seed(ctx context.Context, requests int) (err error) {
	db, err := node.OpenStore(ctx, filepath.Join(l.dir, "data"), l.databaseURL, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	l.Period.End = time.Now().Truncate(time.Hour)
	l.Period.Start = l.Period.End.Add(-logDays * day)
	tenant := &domain.Tenant{RetentionDays: logRetention}
	if err := db.Read(ctx).Raw("SELECT id FROM tenants").Scan(&tenant.ID).Error; err != nil {
		return err
	}
	log, err := ledger.Open(ctx, ledger.Config{Store: db, Dir: filepath.Join(l.dir, "journal"), Node: "seed"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close(ctx)) }()
	lastDay := slices.Collect(l.lastDay(tenant.ID, (requests+logDays-1)/logDays))
	if err := log.Load(ctx, slices.Values(lastDay)); err != nil {
		return err
	}
	var shelves int64 // of provider request IDs, in a day
	if err := db.Read(ctx).Raw("SELECT (MAX(ref) >> 32) + 1 FROM requests").Scan(&shelves).Error; err != nil {
		return err
	}
	err = withoutIndexes(ctx, db, func() error {
		return errors.Join(
			l.copyDay(ctx, db, shelves, "requests", "id", "ref", "record", "tenant_id", "version", "account", "model", "key_name", "user_name", "job_id", "outcome", "attempts"),
			l.copyDay(ctx, db, shelves, "request_refs", "id", "ref", "tenant_id"))
	})
	if err != nil {
		return err
	}
	// Neighbouring days share a tile, so they take different levels. Tiles finer than a quarter hour are kept for two days.
	err = execAll(ctx, db, fmt.Sprint("DELETE FROM rollups WHERE step > ", day.Microseconds()), fmt.Sprintf(`WITH RECURSIVE days (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM days WHERE n < %d)
		INSERT INTO rollups SELECT tenant_id, series, step, at - n * 86400000000, part, level + 100 * (n %% 2), cells
		FROM days CROSS JOIN rollups WHERE step > 60000000 OR step = 60000000 AND n = 1`, 2*logDays-1),
		fmt.Sprintf("UPDATE logs SET written = %d, pruned_before = %d", logDays*shelves*store.ShelfSize, l.Period.Start.UnixMicro()))
	if err == nil {
		err = l.insertLongTiles(ctx, db, lastDay)
	}
	if err == nil {
		err = log.Prune(ctx, domain.NewSnapshot([]*domain.Tenant{tenant})) // the hourly upkeep
	}
	if err == nil && db.Postgres() {
		err = db.Read(ctx).Exec("VACUUM ANALYZE").Error // or autovacuum would, during the run
	}
	return err
}

// lastDay makes up the requests, and notes what they add up to.
func (l *bigLog) lastDay(tenant domain.TenantID, requests int) iter.Seq[*domain.Request] {
	return func(yield func(*domain.Request) bool) {
		for r := range ledgertest.Traffic(1, requests, logUsers, domain.Period{Start: l.Period.End.Add(-day), End: l.Period.End}) {
			r.Tenant = tenant
			if l.Retried == nil && r.JobID != "" && len(r.Attempts) > 1 {
				r.Key = "rare"
				l.Retried = new(*r)
			}
			tokens, _ := r.Tokens()
			if l.Totals.add(len(r.Attempts), tokens, logDays); !yield(r) {
				return
			}
		}
	}
}

// copyDay copies a table's rows to each earlier day. Its columns start with id and ref, and then record if it has one.
func (l *bigLog) copyDay(ctx context.Context, db *store.Store, shelves int64, table string, columns ...string) error {
	var sample []map[string]any
	if err := db.Read(ctx).Table(table).Select(columns).Order("id").Find(&sample).Error; err != nil {
		return err
	}
	rows := make([][]any, len(sample))
	for i, row := range sample {
		for _, column := range columns {
			rows[i] = append(rows[i], row[column])
		}
	}
	return l.insert(ctx, db, table, columns, pgx.CopyFromSlice((logDays-1)*len(rows), func(i int) ([]any, error) {
		row, days := slices.Clone(rows[i%len(rows)]), logDays-1-i/len(rows)
		id := row[0].(string)
		arrived, _ := domain.RequestTime(id)
		earlier := arrived.Add(-time.Duration(days) * day)
		const randomDigits = 12
		moved := domain.FirstRequestID(earlier)[:len(id)-randomDigits] + id[len(id)-randomDigits:]
		row[0] = moved
		if ref, ok := row[1].(int64); ok {
			row[1] = ref + int64(days)*shelves<<32
		}
		if record, ok := row[2].([]byte); ok { // its other times count from its arrival
			stamp := func(t time.Time) []byte { return binary.AppendVarint(nil, t.UnixMicro()<<1|1) }
			record = bytes.Replace(record, []byte(id), []byte(moved), 1)
			at := bytes.Index(record, stamp(arrived))
			if at < 0 {
				return nil, errors.New("the ledger's records have changed their form")
			}
			copy(record[at:], stamp(earlier))
			row[2] = record
		}
		return row, nil
	}))
}

// insert adds rows in the database's quickest way.
func (l *bigLog) insert(ctx context.Context, db *store.Store, table string, columns []string, rows pgx.CopyFromSource) error {
	if db.Postgres() {
		conn, err := pgx.Connect(ctx, l.databaseURL)
		if err != nil {
			return err
		}
		_, err = conn.CopyFrom(ctx, pgx.Identifier{table}, columns, rows)
		return errors.Join(err, conn.Close(ctx))
	}
	return db.Write(ctx, func(tx *gorm.DB) error {
		stmt, err := tx.Statement.ConnPool.PrepareContext(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s)", table, strings.Join(columns, ", "), strings.Repeat(", ?", len(columns)-1)))
		for err == nil && rows.Next() {
			var row []any
			if row, err = rows.Values(); err == nil {
				_, err = stmt.ExecContext(context.WithoutCancel(ctx), row...)
			}
		}
		return err
	})
}

// withoutIndexes drops the requests' secondary indexes while fn runs, since building one is quicker than keeping it.
func withoutIndexes(ctx context.Context, db *store.Store, fn func() error) error {
	list, build := "SELECT name, sql FROM sqlite_schema WHERE name LIKE 'request%_by_%'", []string{}
	if db.Postgres() {
		list, build = "SELECT indexname AS name, indexdef AS sql FROM pg_indexes WHERE indexname LIKE 'request%_by_%'", []string{"SET LOCAL maintenance_work_mem = '1GB'"}
	}
	var indexes []struct{ Name, SQL string }
	if err := db.Read(ctx).Raw(list).Scan(&indexes).Error; err != nil {
		return err
	}
	var drop []string
	for _, index := range indexes {
		drop, build = append(drop, "DROP INDEX "+index.Name), append(build, index.SQL)
	}
	if err := execAll(ctx, db, drop...); err != nil {
		return err
	}
	if err := fn(); err != nil {
		return err
	}
	return execAll(ctx, db, build...)
}

func execAll(ctx context.Context, db *store.Store, statements ...string) error {
	return db.Write(ctx, func(tx *gorm.DB) error {
		for _, statement := range statements {
			if err := tx.Exec(statement).Error; err != nil {
				return err
			}
		}
		return nil
	})
}
