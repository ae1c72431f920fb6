package node

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"sluice/internal/store"
)

const (
	journalDir   = "journal"
	idFile       = "node.id"
	postgresFile = "uses-postgresql" // empty: it says that the journal belongs to a PostgreSQL
)

var errDataInUse = errors.New("give each node a --data of its own")

// data is a data directory that this process has to itself.
type data struct {
	lock   *os.File
	nodeID string
}

func openData(dir string) (data, error) {
	id, err := generated(dir, idFile, 8)
	if err != nil {
		return data{}, err
	}
	lock, err := os.Open(filepath.Join(dir, idFile))
	if err != nil {
		return data{}, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		return data{}, fmt.Errorf("another Sluice is using %s (%w); %w", dir, err, errDataInUse)
	}
	return data{lock, id}, nil
}

// OpenStore opens the database alone, for commands that run beside a server.
func OpenStore(ctx context.Context, dir, databaseURL, secretKey string) (_ *store.Store, err error) {
	config := store.Config{URL: databaseURL, Dir: dir}
	if err := checkNotPostgres(dir); err != nil && databaseURL == "" {
		return nil, err
	}
	if secretKey == "" {
		if secretKey, err = generated(dir, keyFile, len(config.SecretKey)); err != nil {
			return nil, err
		}
	}
	if config.SecretKey, err = parseSecretKey(secretKey); err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, config)
	return db, explainKey(dir, err)
}

func notePostgres(dir string) error {
	return os.WriteFile(filepath.Join(dir, postgresFile), nil, 0o600)
}

// checkNotPostgres keeps a node that has lost its --database-url from starting on a new, empty database,
// where every cap is unspent and its journal's requests have no tenant.
func checkNotPostgres(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, store.SQLiteFile)); errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(dir, postgresFile)); err == nil {
			return fmt.Errorf("the data of %s is in PostgreSQL; give --database-url, or a new --data to start afresh", dir)
		}
	}
	return nil
}

// parseSecretKey reads 64 hex digits.
func parseSecretKey(text string) ([32]byte, error) {
	key, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != 32 {
		return [32]byte{}, errors.New("the secret key must be 64 hex digits; `openssl rand -hex 32` makes one")
	}
	return [32]byte(key), nil
}

// generated returns the hex digits in a file, which it first fills with random bytes if it is new.
func generated(dir, name string, size int) (string, error) {
	path := filepath.Join(dir, name)
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(text)), err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("create the data directory: %w", err)
	}
	// Written aside and linked, so that neither a crash nor a second process can leave half a key.
	draft, err := os.CreateTemp(dir, name+".*")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	random := make([]byte, size)
	rand.Read(random)
	_, err = fmt.Fprintf(draft, "%x\n", random)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return generated(dir, name, size)
}
