package control_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/domain"
	"sluice/internal/control"
	"sluice/internal/store"
	"sluice/internal/store/storetest"
	"sluice/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// world is a Control with the tenant acme, made by its owner in the dashboard.
type world struct {
	*control.Control
	t     *testing.T
	ctx   context.Context
	store *store.Store
	owner control.Actor
}

func run(t *testing.T, test func(*testing.T, *world)) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		synctest.Test(t, func(t *testing.T) {
			w := &world{t: t, ctx: t.Context(), store: storetest.Open(t, cfg)}
			w.Control = w.node()
			tenant, err := w.CreateTenant(w.ctx, control.SettingsSpec{Name: "acme"}, "Ops@Example.com", 1)
			w.ok(err)
			w.owner = control.Actor{Tenant: tenant.ID, Name: "ops@example.com", Role: domain.RoleOwner}
			test(t, w)
		})
	})
}

func (w *world) node() *control.Control {
	c, err := control.New(w.ctx, control.Config{Store: w.store})
	w.ok(err)
	return c
}

func (w *world) tenant() *domain.Tenant { return w.Snapshot().Tenant(w.owner.Tenant) }

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) refused(err error, code domain.Code, says string) {
	w.t.Helper()
	if !domain.HasCode(err, code) || !strings.Contains(err.Error(), says) {
		w.t.Fatalf("want %s saying %q, got %v", code, says, err)
	}
}

func env(name string) (string, bool) {
	return "CANARY-" + name, name != "UNSET"
}

func (w *world) apply(text string) error {
	f, err := control.ParseFile("sluice.yaml", []byte(text), env)
	if err != nil {
		return err
	}
	return w.ApplyFile(w.ctx, f)
}

func (w *world) works(secret domain.Secret) bool {
	_, err := w.Snapshot().Authenticate(secret.Reveal(), domain.RoleApp, time.Now())
	return err == nil
}

func (w *world) log() []domain.AuditEntry {
	entries, err := w.AuditLog(w.ctx, w.owner, domain.AuditQuery{})
	w.ok(err)
	return entries
}

func TestChangesOnSeveralNodesAreAllKept(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		var nodes errgroup.Group
		for n := range 3 {
			node := w.node()
			nodes.Go(func() (err error) {
				for i := range 4 {
					_, failed := node.CreateKey(w.ctx, w.owner, control.KeySpec{Name: fmt.Sprint("key", n, i)})
					err = errors.Join(err, failed, node.Audit(w.ctx, w.owner, domain.AuditEntry{Action: "resumed"}))
				}
				return err
			})
		}
		w.ok(nodes.Wait())
		w.ok(w.Refresh(w.ctx))
		if keys, entries := len(w.tenant().Keys), len(w.log()); keys != 12 || entries != 2+24 {
			t.Fatalf("%d keys and %d audit entries", keys, entries)
		}
	})
}

func TestOtherTenantsKeepTheirPointers(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		other, err := w.AddOwner(w.ctx, "other", "them@example.com")
		w.ok(err)
		w.ok(w.UpdateSettings(w.ctx, w.owner, control.SettingsSpec{Timezone: " europe/berlin ", RetentionDays: "90 days"}))
		if w.Snapshot().Tenant(other.ID) != other || w.tenant().Timezone != "Europe/Berlin" || w.tenant().RetentionDays != 90 {
			t.Fatalf("%+v", w.tenant())
		}
	})
}

func TestSnapshotIsPublishedOnlyOncePrepared(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		var fault error
		c, err := control.New(w.ctx, control.Config{Store: w.store, Prepare: func(context.Context, *domain.Snapshot) error { return fault }})
		w.ok(err)
		_, err = w.AddOwner(w.ctx, "other", "them@example.com")
		w.ok(err)
		fault = errors.New("no history")
		if err := c.Refresh(w.ctx); !errors.Is(err, fault) || c.Snapshot().TenantNamed("other") != nil {
			t.Fatalf("published despite %v", err)
		}
		fault = nil
		if w.ok(c.Refresh(w.ctx)); c.Snapshot().TenantNamed("other") == nil {
			t.Fatal("not published on the next refresh")
		}
	})
}

func TestDeletingATenantEmptiesEveryTable(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		other, err := w.AddOwner(w.ctx, "other", "them@example.com")
		w.ok(err)
		secret, err := w.CreateKey(w.ctx, w.owner, control.KeySpec{Name: "web"})
		w.ok(errors.Join(err, w.store.SaveLearnt(w.ctx, []domain.Learnt{{Tenant: w.owner.Tenant, Account: "a", State: []byte("x")}, {Tenant: other.ID, Account: "a", State: []byte("x")}})))
		admin := w.owner
		admin.Role = domain.RoleAdmin
		w.refused(w.DeleteTenant(w.ctx, admin, "acme"), domain.CodeForbidden, "owner")
		w.ok(w.DeleteTenant(w.ctx, w.owner, "acme"))
		if w.works(secret) || w.tenant() != nil {
			t.Fatal("the tenant lives on")
		}
		for _, table := range []string{"records", "audit_entries", "learnt"} {
			var owners []domain.TenantID
			w.ok(w.store.Read(w.ctx).Table(table).Distinct().Pluck("tenant_id", &owners).Error)
			if len(owners) != 1 || owners[0] != other.ID {
				t.Errorf("%s has rows of %v", table, owners)
			}
		}
	})
}

func TestOwnersAreGuarded(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		admin := control.Actor{Tenant: w.owner.Tenant, Name: "dev@example.com", Role: domain.RoleAdmin}
		second := control.MemberSpec{Email: "two@example.com", Role: "Owner"}
		w.refused(w.AddMember(w.ctx, admin, second), domain.CodeForbidden, "Only an owner")
		w.refused(w.RemoveMember(w.ctx, admin, "ops@example.com"), domain.CodeForbidden, "Only an owner")
		w.refused(w.ApplyConfig(w.ctx, admin, []byte("members: []\nname: acme")), domain.CodeForbidden, "Only an owner")
		w.ok(w.AddMember(w.ctx, w.owner, second))
		if w.tenant().Member("two@example.com").Person != 0 {
			t.Fatal("an address alone gave access")
		}
		w.refused(w.RemoveMember(w.ctx, w.owner, "ops@example.com"), domain.CodeConflict, "last owner")
		w.ok(w.AcceptInvitation(w.ctx, w.owner.Tenant, "two@example.com", 2))
		w.ok(w.RemoveMember(w.ctx, w.owner, "ops@example.com"))
	})
}
