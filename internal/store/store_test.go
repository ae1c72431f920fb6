package store_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
	"gorm.io/gorm"

	"sluice/domain"
	"sluice/internal/store"
	"sluice/internal/store/storetest"
	"sluice/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestNodesCanMigrateAtTheSameMoment(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		cfg.Dir = filepath.Join(cfg.Dir, "my data?#%")
		var nodes errgroup.Group
		for range 4 {
			nodes.Go(func() error {
				s, err := store.Open(t.Context(), cfg)
				if err != nil {
					return err
				}
				return s.Close()
			})
		}
		if err := nodes.Wait(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAnotherSecretKeyIsRefused(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		storetest.Open(t, cfg)
		cfg.SecretKey[5]++
		if _, err := store.Open(t.Context(), cfg); !errors.Is(err, store.ErrWrongSecretKey) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestNewerDatabaseIsRefused(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		err := storetest.Open(t, cfg).Write(t.Context(), func(tx *gorm.DB) error {
			return tx.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)").Error
		})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := store.Open(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "newer than this binary") {
			t.Fatalf("got %v", err)
		}
	})
}

func TestBadDatabaseURLDoesNotShowItsPassword(t *testing.T) {
	for _, url := range []string{"postgres://me:hunter2@127.0.0.1:port/db", "postgres://127.0.0.1:/hunter2@127.0.0.1/db?port=1"} {
		_, err := store.Open(t.Context(), store.Config{URL: url})
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "percent-encoded") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestLearntStateIsKeptPerTenant(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		synctest.Test(t, func(t *testing.T) {
			s, ctx := storetest.Open(t, cfg), t.Context()
			err := errors.Join(
				s.Write(ctx, func(tx *gorm.DB) error {
					return tx.Exec("INSERT INTO tenants (id, name, version) VALUES (1, 'acme', 1), (2, 'other', 1)").Error
				}),
				s.SaveLearnt(ctx, []domain.Learnt{{Tenant: 3, Account: "sizes", State: []byte("deleted")}}),
				s.SaveLearnt(ctx, []domain.Learnt{{Tenant: 1, Account: "sizes", State: []byte("old")}}),
				s.SaveLearnt(ctx, []domain.Learnt{{Tenant: 1, Account: "sizes", State: []byte("12\x00\xff")}, {Tenant: 2, Account: "sizes", State: []byte("theirs")}}))
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Hour)
			learnt, err := s.LoadLearnt(ctx, 1)
			if err != nil || len(learnt) != 1 || string(learnt["sizes"]) != "12\x00\xff" {
				t.Fatalf("got %q, %v", learnt, err)
			}
			if learnt, err := s.LoadLearnt(ctx, 3); err != nil || len(learnt) > 0 {
				t.Fatalf("a deleted tenant has %q, %v", learnt, err)
			}
		})
	})
}
