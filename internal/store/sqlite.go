package store

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/libtnb/sqlite"
	"github.com/pressly/goose/v3"
	"golang.org/x/sys/unix"
	"gorm.io/gorm"
)

// SQLiteFile is the embedded database's name in the data directory.
const SQLiteFile = "sluice.db"

const sqliteReaders = 8

func (s *Store) openSQLite(ctx context.Context, dir string) error {
	path, err := filepath.Abs(filepath.Join(dir, SQLiteFile))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("create the data directory: %w", err)
	}
	// Another process, such as `sluice invite`, may be migrating too. Closing the file unlocks it.
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return fmt.Errorf("open the data directory: %w", err)
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Name(), err)
	}

	// Commits are synced: the journal drops what the database has acknowledged.
	const writer = "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)"
	if s.write, err = s.sqlitePool(path, writer, 1); err != nil {
		return err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return err
	}
	if err := migrate(ctx, goose.DialectSQLite3, s.pools[0]); err != nil {
		return err
	}
	s.read, err = s.sqlitePool(path, "_pragma=query_only(1)", sqliteReaders)
	return err
}

func (s *Store) sqlitePool(path, options string, size int) (*gorm.DB, error) {
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(10000)&" + options}
	pool, err := sql.Open(sqlite.DriverName, dsn.String())
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	s.pools = append(s.pools, pool)
	return openGorm(sqlite.New(sqlite.Config{Conn: pool}))
}
