// Package store keeps Sluice's records in SQLite or PostgreSQL. Every tenant-owned query takes the tenant.
package store

import (
	"context"
	"crypto/cipher"
	"database/sql"
	"errors"
	"fmt"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// Config says where the data is.
type Config struct {
	URL       string // of PostgreSQL; empty is SQLite in Dir
	Dir       string
	SecretKey [32]byte
}

// Store is an open database. It is safe for concurrent use.
type Store struct {
	read, write *gorm.DB // one pool on PostgreSQL; on SQLite many readers and one writer
	pools       []*sql.DB
	aead        cipher.AEAD
}

// Open connects and migrates. Nodes may do so at the same moment.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	aead, err := newAEAD(cfg.SecretKey)
	if err != nil {
		return nil, err
	}
	s := &Store{aead: aead}
	if cfg.URL != "" {
		err = s.openPostgres(ctx, cfg.URL)
	} else {
		err = s.openSQLite(ctx, cfg.Dir)
	}
	if err == nil {
		err = s.checkSecretKey(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func openGorm(dialect gorm.Dialector) (*gorm.DB, error) {
	db, err := gorm.Open(dialect, &gorm.Config{
		Logger:                 logger.Discard, // it would print values; errors reach the caller anyway
		SkipDefaultTransaction: true,
		DisableAutomaticPing:   true,
		TranslateError:         true,
	})
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	return db, nil
}

// Read returns a handle for queries. On SQLite it cannot write.
func (s *Store) Read(ctx context.Context) *gorm.DB { return s.read.WithContext(ctx) }

// Write runs fn in a transaction, which commits unless fn fails.
// SQLite has one writer, so fn must use tx and never call Write itself.
func (s *Store) Write(ctx context.Context, fn func(tx *gorm.DB) error) error {
	return s.writeWith(ctx, "", fn)
}

// writeWith is Write with further settings for PostgreSQL.
func (s *Store) writeWith(ctx context.Context, settings string, fn func(tx *gorm.DB) error) error {
	return s.write.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if s.Postgres() {
			// The timeout takes the locks away from a node that has frozen, or whose machine has gone.
			if err := tx.Exec("SET LOCAL idle_in_transaction_session_timeout = '20s'; " + settings).Error; err != nil {
				return err
			}
		}
		return fn(tx)
	})
}

// Postgres reports whether the database is PostgreSQL rather than SQLite.
func (s *Store) Postgres() bool { return isPostgres(s.read) }

func isPostgres(db *gorm.DB) bool { return db.Name() == "postgres" }

// Close closes every connection.
func (s *Store) Close() error {
	var errs []error
	for _, pool := range s.pools {
		errs = append(errs, pool.Close())
	}
	return errors.Join(errs...)
}
