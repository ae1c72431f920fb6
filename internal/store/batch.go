package store

import (
	"context"
	"database/sql"
	"errors"

	"gorm.io/gorm"

	"sluice/internal/pause"
)

// Batch is a transaction for many rows: it prepares each statement once.
type Batch struct {
	pause.Pauses

	tx       *gorm.DB
	ctx      context.Context
	postgres bool
	prepared map[string]*sql.Stmt
}

// WriteBatch runs fn in a transaction.
func (s *Store) WriteBatch(ctx context.Context, fn func(*Batch) error) error {
	return s.writeWith(ctx, followIndexes, func(tx *gorm.DB) error {
		w := &Batch{tx: tx, ctx: ctx, postgres: s.Postgres(), prepared: map[string]*sql.Stmt{}}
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
func (w *Batch) statement(query string) (stmt *sql.Stmt, err error) {
	w.PauseIfDue()
	if stmt = w.prepared[query]; stmt == nil {
		stmt, err = w.tx.Statement.ConnPool.PrepareContext(w.ctx, query)
		w.prepared[query] = stmt
	}
	return stmt, err
}

func (w *Batch) exec(query string, args ...any) error {
	stmt, err := w.statement(query)
	if err == nil {
		_, err = stmt.ExecContext(w.ctx, args...)
	}
	return err
}

func (w *Batch) query(query string, args ...any) (*sql.Rows, error) {
	stmt, err := w.statement(query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(w.ctx, args...)
}

// scan reads one value from a query that gives one row or none.
func (w *Batch) scan(value any, query string, args ...any) (found bool, err error) {
	stmt, err := w.statement(query)
	if err == nil {
		err = stmt.QueryRowContext(w.ctx, args...).Scan(value)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// take passes to fn the one value of each row that a statement returns.
func (w *Batch) take(fn func([]byte) error, query string, args ...any) error {
	rows, err := w.query(query, args...)
	if err != nil {
		return err
	}
	var value sql.RawBytes
	return scanRows(rows, func() error { return fn(value) }, &value)
}
