package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"sluice/internal/ledger"
	"sluice/internal/store"
)

const (
	keyFile     = "secret.key"
	nextKeyFile = "secret.key.next" // the new key, from before the database changes until it replaces keyFile
	movedSuffix = ".moved"
)

// Records says where a node's records are, for the commands that maintain them.
type Records struct {
	Dir         string
	DatabaseURL string
	SecretKey   string // empty is the one generated in Dir
}

// config never generates a key: these commands work on data that has one.
func (r Records) config() (config store.Config, err error) {
	config.URL, config.Dir = r.DatabaseURL, r.Dir
	text := []byte(r.SecretKey)
	if len(text) == 0 {
		if text, err = os.ReadFile(filepath.Join(r.Dir, keyFile)); err != nil {
			return config, fmt.Errorf("no secret key; give --secret-key, or put %s in --data: %w", keyFile, err)
		}
	}
	config.SecretKey, err = parseSecretKey(string(text))
	return config, err
}

// checkEmbedded keeps a mistyped --data from passing for an empty installation.
func (r Records) checkEmbedded() error {
	if _, err := os.Stat(filepath.Join(r.Dir, store.SQLiteFile)); err != nil {
		return fmt.Errorf("there is no embedded database in --data: %w", err)
	}
	return nil
}

// alone runs work while no node can use the directory.
func (r Records) alone(work func(config store.Config, nodeID string) error) error {
	config, err := r.config()
	if err != nil {
		return err
	}
	data, err := openData(r.Dir)
	if errors.Is(err, errDataInUse) {
		return fmt.Errorf("a Sluice is running on %s; stop it first", r.Dir)
	}
	if err != nil {
		return err
	}
	defer data.lock.Close()
	return work(config, data.nodeID)
}

// Backup copies the embedded database to a new file. The node may be running.
func (r Records) Backup(ctx context.Context, file string) error {
	if r.DatabaseURL != "" {
		return errors.New("back up PostgreSQL with its own tool: pg_dump --format custom --file FILE DATABASE_URL")
	}
	if err := r.checkEmbedded(); err != nil {
		return err
	}
	return store.Backup(ctx, r.Dir, file)
}

// Restore makes a backup the embedded database.
func (r Records) Restore(ctx context.Context, file string) error {
	if r.DatabaseURL != "" {
		return errors.New("restore PostgreSQL with its own tool: pg_restore --single-transaction --no-owner --dbname DATABASE_URL FILE")
	}
	return r.alone(func(config store.Config, nodeID string) error {
		if err := store.Restore(ctx, config, file); err != nil {
			return err
		}
		db, err := store.Open(ctx, config)
		if err != nil {
			return err
		}
		return errors.Join(r.closeLog(ctx, db, nodeID), db.Close())
	})
}

// Move copies the embedded database and the journal's tail to the PostgreSQL at DatabaseURL, and counts the rows.
// It then renames the embedded database, so that no node can go on with a spend that is out of date.
func (r Records) Move(ctx context.Context) (rows int64, kept string, err error) {
	if err := r.checkEmbedded(); err != nil {
		return 0, "", err
	}
	path := filepath.Join(r.Dir, store.SQLiteFile)
	err = r.alone(func(config store.Config, nodeID string) error {
		config.URL = ""
		db, err := store.Open(ctx, config)
		if err != nil {
			return err
		}
		if err = r.closeLog(ctx, db, nodeID); err == nil {
			rows, err = db.CopyToPostgres(ctx, r.DatabaseURL)
		}
		if err := errors.Join(err, db.Close()); err != nil {
			return err
		}
		if err := notePostgres(r.Dir); err != nil {
			return err
		}
		return os.Rename(path, path+movedSuffix)
	})
	return rows, path + movedSuffix, err
}

// closeLog ships the journal, and ends the requests that were in flight when the database was last used.
func (r Records) closeLog(ctx context.Context, db *store.Store, nodeID string) (err error) {
	log, err := ledger.Open(ctx, ledger.Config{Store: db, Dir: filepath.Join(r.Dir, journalDir), Node: nodeID, Log: slog.Default()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close(ctx)) }()
	nodes, err := db.NodesWithOpenRequests(ctx)
	for _, node := range nodes {
		err = errors.Join(err, log.EndNode(ctx, node))
	}
	return err
}

// RotateKey encrypts all sealed values with the next key, and counts them.
func (r Records) RotateKey(ctx context.Context, next string) (changed int, err error) {
	err = r.rotating(func(config store.Config) error {
		changed, err = rotate(ctx, config, next)
		return err
	})
	return changed, err
}

// RotateGeneratedKey is RotateKey for the key in Dir. The old one is kept there too, since earlier backups need it.
func (r Records) RotateGeneratedKey(ctx context.Context) (changed int, kept string, err error) {
	path := filepath.Join(r.Dir, keyFile)
	kept = path + time.Now().UTC().Format(".until-20060102T150405.000Z")
	err = r.rotating(func(config store.Config) error {
		next, err := generated(r.Dir, nextKeyFile, len(config.SecretKey))
		if err != nil {
			return err
		}
		if err := syncDir(r.Dir); err != nil { // a loss of power must not keep the new data and lose its key
			return err
		}
		if changed, err = rotate(ctx, config, next); err != nil {
			return err
		}
		if err := os.Link(path, kept); err != nil {
			return err
		}
		return os.Rename(filepath.Join(r.Dir, nextKeyFile), path)
	})
	return changed, kept, err
}

func (r Records) rotating(work func(store.Config) error) error {
	if err := r.checkEmbedded(); err != nil && r.DatabaseURL == "" {
		return err
	}
	return r.alone(func(config store.Config, _ string) error { return work(config) })
}

func rotate(ctx context.Context, config store.Config, next string) (int, error) {
	key, err := parseSecretKey(next)
	if err != nil {
		return 0, fmt.Errorf("the new key: %w", err)
	}
	if key == config.SecretKey {
		return 0, errors.New("the new secret key is the same as the old one")
	}
	return store.RotateKey(ctx, config, key)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// explainKey adds the way out when a wrong key is the work of an interrupted rotation.
func explainKey(dir string, err error) error {
	if _, missing := os.Stat(filepath.Join(dir, nextKeyFile)); missing == nil && errors.Is(err, store.ErrWrongSecretKey) {
		return fmt.Errorf("a rotation of the secret key was interrupted; run `sluice rotate-key` again to finish it (%w)", err)
	}
	return err
}
