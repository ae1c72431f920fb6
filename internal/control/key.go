package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"sluice/domain"
)

// KeySpec is what an app or script presents to Sluice.
type KeySpec struct {
	Name         string        `json:"name,omitempty"`
	Secret       domain.Secret `json:"secret,omitempty" writeOnly:"true" doc:"Left out, the stored one is kept, or one is generated for a new key."`
	Role         string        `json:"role,omitempty" doc:"app (the default), viewer, admin or owner. Only an owner makes an owner key."`
	Priority     string        `json:"priority,omitempty" doc:"interactive, standard (the default) or background."`
	Deadline     string        `json:"deadline,omitempty" doc:"How long its calls may wait, such as 4m."`
	Expires      string        `json:"expires,omitempty" doc:"An RFC 3339 time, or a date in the tenant's time zone."`
	Accounts     []string      `json:"accounts,omitempty" doc:"The accounts it may use. Default all."`
	Models       []string      `json:"models,omitempty" doc:"The models it may use; * stands for any text. Default all."`
	Limits       []LimitSpec   `json:"limits,omitempty"`
	Hint         string        `json:"hint,omitempty" readOnly:"true" doc:"The end of its secret."`
	Created      string        `json:"created,omitempty" readOnly:"true"`
	Rotated      string        `json:"rotated,omitempty" readOnly:"true"`
	OverlapUntil string        `json:"overlap_until,omitempty" readOnly:"true" doc:"When the secret before the last rotation stops working."`
	Revoked      string        `json:"revoked,omitempty" readOnly:"true"`
	FromFile     bool          `json:"from_file,omitempty" readOnly:"true"`
}

// KeySpecOf describes a key, without its secret.
func KeySpecOf(k *domain.Key) KeySpec {
	const layout = time.RFC3339Nano
	return KeySpec{
		Name: k.Name, Role: string(k.Role), Priority: string(k.Priority), Deadline: spanText(k.Deadline), Expires: timeText(k.Expires, layout),
		Accounts: k.Accounts, Models: k.Models, Limits: Specs(k.Limits, LimitSpecOf), Hint: k.Hint,
		Created: timeText(k.Created, layout), Rotated: timeText(k.Rotated, layout), OverlapUntil: timeText(k.PreviousUntil, layout),
		Revoked: timeText(k.Revoked, layout), FromFile: k.FromFile,
	}
}

// maxOverlap is the longest that a rotated key's old secret can go on working.
const maxOverlap = 90 * 24 * time.Hour

var keys = collection[domain.Key, KeySpec]{
	kind:     domain.RecordKey,
	of:       func(t *domain.Tenant) *[]domain.Key { return &t.Keys },
	name:     func(k *domain.Key) string { return k.Name },
	specName: func(s KeySpec) string { return trim(s.Name) },
	fromFile: func(k *domain.Key) *bool { return &k.FromFile },
	spec: func(k domain.Key) KeySpec {
		k.Limits = nil
		return KeySpecOf(&k)
	},
	build: (*draft).key,
	// A key that is dropped from a configuration gives up its secret, so it can be renamed or put back.
	// One that somebody revoked keeps its secret, so that no key can ever be given it again by mistake.
	retire: func(d *draft, k domain.Key) domain.Key {
		if k.Revoked.IsZero() {
			k.Revoked, k.Limits = d.now, nil
			k.Hash, k.Previous = domain.KeyHash{}, domain.KeyHash{}
		}
		k.FromFile = false
		return k
	},
	unowned: dropped,
}

// dropped reports whether a key has no secret: it is new, or a configuration stopped listing it.
func dropped(k *domain.Key) bool { return k.Hash == domain.KeyHash{} }

func (d *draft) key(field string, s KeySpec, old domain.Key) domain.Key {
	if dropped(&old) {
		old = domain.Key{Created: d.now}
	}
	if !old.Revoked.IsZero() {
		return old
	}
	k := old
	k.Name = trim(s.Name)
	k.Role = cmp.Or(choice(s.Role, domain.KeyRoles), domain.RoleApp)
	k.Priority = cmp.Or(choice(s.Priority, domain.Priorities[:]), domain.Standard)
	k.Deadline = read(d, field+".deadline", s.Deadline, domain.ParseSpan)
	k.Expires = read(d, field+".expires", s.Expires, timeParser(d.Location()))
	k.Accounts, k.Models = trimAll(s.Accounts), trimAll(s.Models)
	k.Limits = d.limits(field+".limits", s.Limits, old.Limits)
	if !d.whole && !k.Expires.IsZero() && !k.Expires.Equal(old.Expires) && !k.Expires.After(d.now) {
		d.mistakes.Addf(field+".expires", "That time has passed. To stop a key now, revoke it.")
	}
	switch {
	case s.Secret != "":
		domain.ValidateSecret(&d.mistakes, field+".secret", trim(s.Secret))
		d.setSecret(&k, trim(s.Secret))
	case dropped(&k) && !d.dryRun:
		d.mistakes.Addf(field+".secret", "Key %s is new, so it needs a secret.", k.Name)
	}
	return k
}

func (d *draft) setSecret(k *domain.Key, secret domain.Secret) {
	text := secret.Reveal()
	hash := domain.HashKey(text)
	if hash == k.Hash {
		return
	}
	if !dropped(k) {
		k.Rotated = d.now
	}
	k.Hash, k.Previous, k.PreviousUntil, k.Hint = hash, domain.KeyHash{}, time.Time{}, ""
	if len(text) >= 20 { // four characters would give away too much of a short one
		k.Hint = "…" + text[len(text)-4:]
	}
}

func newSecret() domain.Secret { return domain.Secret("sk-sluice-" + rand.Text()) }

// checkSecrets notes a mistake wherever two keys would share a secret, in the drafts or in any other tenant.
func checkSecrets(s *domain.Snapshot, drafts []*draft) {
	type holder struct {
		d *draft
		i int
	}
	drafted := map[domain.TenantID]bool{}
	for _, d := range drafts {
		drafted[d.ID] = true
	}
	held := map[domain.KeyHash]holder{}
	for _, d := range drafts {
		for i := range d.Keys {
			for _, hash := range d.Keys[i].Hashes() {
				stored, isStored := s.Holder(hash)
				fault := holder{d, i}
				other, shared := held[hash]
				if shared && isStored && stored.Tenant.ID == d.ID && stored.Key.Name == d.Keys[i].Name {
					fault, other = other, fault // the newcomer is at fault
				}
				field := keys.field(fault.i) + ".secret"
				switch {
				case shared && other.d == fault.d:
					fault.d.mistakes.Addf(field, "Key %s has this secret. Each key needs its own, and a revoked one is not used again.", d.Keys[other.i].Name)
				case shared, isStored && !drafted[stored.Tenant.ID]:
					fault.d.mistakes.Addf(field, "This secret cannot be used. Choose another, long and random.")
				}
				held[hash] = holder{d, i}
			}
		}
	}
}

// gainsOwnerKey reports whether the draft makes an owner key, or gives one a new secret or more time.
func (d *draft) gainsOwnerKey() bool {
	isOwner := func(k *domain.Key) bool { return k != nil && k.Role == domain.RoleOwner && k.Revoked.IsZero() }
	return slices.ContainsFunc(d.Keys, func(k domain.Key) bool {
		if !isOwner(&k) {
			return false
		}
		old := d.old.Key(k.Name)
		return !isOwner(old) || k.Hash != old.Hash || !k.Expires.Equal(old.Expires)
	})
}

// CreateKey adds a key and returns its secret, which cannot be had again.
func (c *Control) CreateKey(ctx context.Context, actor Actor, spec KeySpec) (domain.Secret, error) {
	spec.Secret = cmp.Or(trim(spec.Secret), newSecret())
	err := c.change(ctx, actor, func(d *draft) error {
		if k := d.Key(trim(spec.Name)); k != nil && !k.Revoked.IsZero() {
			return &domain.Error{Code: domain.CodeConflict, Field: "name", Message: "A revoked key has that name. Delete it first, or choose another."}
		}
		return keys.create(d, spec)
	})
	if err != nil {
		return "", err
	}
	return spec.Secret, nil
}

// UpdateKey replaces the key of the spec's name. A secret or limits that are left out are kept.
func (c *Control) UpdateKey(ctx context.Context, actor Actor, spec KeySpec) error {
	return c.change(ctx, actor, func(d *draft) error {
		if _, err := d.liveKey(trim(spec.Name)); err != nil {
			return err
		}
		return keys.update(d, spec)
	})
}

// RotateKey gives a key a new secret. The old one works for the overlap, a duration; blank is none.
func (c *Control) RotateKey(ctx context.Context, actor Actor, name, overlap string) (domain.Secret, error) {
	secret := newSecret()
	err := c.change(ctx, actor, func(d *draft) error {
		k, err := d.liveKey(name)
		if err != nil {
			return err
		}
		span := read(d, d.focus+".overlap", overlap, domain.ParseSpan)
		if span > maxOverlap {
			d.mistakes.Addf(d.focus+".overlap", "The overlap is at most %s.", domain.Span(maxOverlap))
		}
		previous := k.Hash
		d.setSecret(k, secret)
		if d.action = "rotated"; span > 0 {
			k.Previous, k.PreviousUntil = previous, d.now.Add(span)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// RevokeKey stops a key at once and for good, even one from the configuration file.
func (c *Control) RevokeKey(ctx context.Context, actor Actor, name string) error {
	return c.change(ctx, actor, func(d *draft) error {
		k, err := keys.get(d, name)
		if err == nil && k.Revoked.IsZero() {
			k.Revoked, k.Limits = d.now, nil
			d.action, d.operational = "revoked", true
		}
		return err
	})
}

// DeleteKey forgets a revoked key, which frees its name.
func (c *Control) DeleteKey(ctx context.Context, actor Actor, name string) error {
	return c.change(ctx, actor, func(d *draft) error {
		if k := d.Key(name); k != nil && k.Revoked.IsZero() {
			return domain.Errorf(domain.CodeConflict, "Key %s is in use. Revoke it first.", name)
		}
		return keys.delete(d, name)
	})
}

func (d *draft) liveKey(name string) (*domain.Key, error) {
	k, err := keys.get(d, name)
	if err == nil && !k.Revoked.IsZero() {
		return nil, domain.Errorf(domain.CodeConflict, "Key %s has been revoked. Create a new one.", name)
	}
	return k, err
}
