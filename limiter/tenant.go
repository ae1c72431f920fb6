package limiter

import (
	"maps"
	"slices"
	"sync"
	"time"

	"sluice/domain"
)

// tenant is one tenant's limits, queue and knowledge.
// Unless a method of tenant takes the lock itself, its caller holds it.
type tenant struct {
	*Limiter
	id domain.TenantID

	mu       sync.Mutex
	setup    *domain.Tenant
	closed   error
	epoch    uint64 // changes whenever a call might meet other limits than it did
	recorded []*limit
	accounts map[string]*account
	keys     map[string]*key
	models   int              // in all accounts
	trends   map[string]trend // replaced whole

	newModels newModels

	queue
	board
	open    map[string]*Admission // by ID
	sweeper alarm
	saveDue time.Time // zero unless the saver has it
}

// account is what the limiter knows of one account.
type account struct {
	*domain.Account
	limits       []*limit             // its own, its parents' and the tenant's
	below        map[string]time.Time // the accounts under it; for one that no longer is, when it left
	prints       []string             // of its credentials
	setup        string               // changes with its address and credentials
	nextSecret   int
	organization string // as the provider's headers name it
	models       map[string]*model
	minutes      []Minute
	inFlight     int
	unsaved      bool
}

type key struct {
	*domain.Key
	limits []*limit
}

func newTenant(l *Limiter, id domain.TenantID) *tenant {
	t := &tenant{Limiter: l, id: id, board: newBoard(), open: map[string]*Admission{}}
	t.waker.ring = t.wake
	t.sweeper.ring = t.sweep
	return t
}

// configure takes the lock, puts a set-up in force, and returns the limits that may need a seed.
func (t *tenant) configure(setup *domain.Tenant, learnt map[string][]byte) (unseeded []*limit) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if setup == t.setup {
		return nil
	}
	now, restart := time.Now(), t.setup == nil
	old, oldIDs := map[string]*limit{}, map[string]bool{}
	for _, l := range t.recorded {
		old[l.family], oldIDs[identity(&l.rule)] = l, true
	}
	t.setup, t.recorded = setup, nil
	byScope := map[domain.Scope][]*limit{}
	for _, rule := range setup.Rules() {
		family := familyOf(&rule)
		for slices.ContainsFunc(byScope[rule.Scope], func(l *limit) bool { return l.family == family }) {
			family += "'" // twins that have no ID to tell them apart
		}
		l := old[family]
		delete(old, family)
		if l == nil {
			l = newLimit(rule, family)
			l.fresh = !restart && !oldIDs[identity(&rule)] && !l.hard && rule.Refill != domain.RefillCalendar && len(rule.Formerly) == 0
			unseeded = append(unseeded, l)
		}
		l.update(rule, now)
		t.recorded = append(t.recorded, l)
		byScope[rule.Scope] = append(byScope[rule.Scope], l)
	}
	if len(old) > 0 {
		t.warn("forget removed limits", t.id, t.store.Forget(t.id, slices.Collect(maps.Keys(old))...))
	}
	t.index(byScope, now)
	t.recall(learnt, now)
	t.trackChildren(now)
	for _, a := range t.accounts {
		for _, m := range a.models {
			for _, s := range m.sightings {
				if t.bind(m, s); restart && s.own != nil {
					s.own.fresh = false
					unseeded = append(unseeded, s.own)
				}
			}
		}
	}
	t.review(now)
	return unseeded
}

// index finds the limits of each account and key.
func (t *tenant) index(byScope map[domain.Scope][]*limit, now time.Time) {
	old := t.accounts
	t.accounts, t.models = make(map[string]*account, len(t.setup.Accounts)), 0
	for i := range t.setup.Accounts {
		setup := &t.setup.Accounts[i]
		a := old[setup.Name]
		if a == nil {
			a = &account{below: map[string]time.Time{}}
			for name := range setup.Formerly {
				if was := old[name]; was != nil {
					a.inherit(was.below, now)
					t.saveBy(a, now, now)
				}
			}
		}
		if a.Account == nil || a.URL() != setup.URL() || a.Provider != setup.Provider {
			a.models, a.organization = map[string]*model{}, "" // what was learnt was of somewhere else
		}
		a.Account, a.limits, a.prints = setup, nil, nil
		for depth, ancestor := range t.setup.Lineage(setup) {
			for _, l := range byScope[domain.Scope{Kind: domain.ScopeAccount, Name: ancestor.Name}] {
				l.children = max(l.children, depth)
				a.limits = append(a.limits, l)
			}
		}
		a.limits = append(a.limits, byScope[domain.Scope{Kind: domain.ScopeTenant, Name: t.setup.Name}]...)
		a.setup = setup.URL()
		for _, secret := range setup.Credentials {
			a.prints = append(a.prints, secret.Fingerprint())
			a.setup += " " + secret.Fingerprint()
		}
		a.setup = domain.Secret(a.setup).Fingerprint()
		t.accounts[a.Name] = a
		t.models += len(a.models)
	}
	t.keys = make(map[string]*key, len(t.setup.Keys))
	for i := range t.setup.Keys {
		k := &t.setup.Keys[i]
		t.keys[k.Name] = &key{k, byScope[domain.Scope{Kind: domain.ScopeKey, Name: k.Name}]}
	}
}

// close takes the lock and refuses every waiting and later call.
func (t *tenant) close(why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = why
	t.review(time.Now())
	t.waker.stop()
}

// minute returns the account's counts for the minute that is running.
func (a *account) minute(now time.Time) *Minute {
	if last := len(a.minutes) - 1; last >= 0 && now.Sub(a.minutes[last].Start) < time.Minute {
		return &a.minutes[last]
	}
	a.minutes = append(a.minutes[max(0, len(a.minutes)-minutesKept+1):], Minute{Start: now.Truncate(time.Minute)})
	return &a.minutes[len(a.minutes)-1]
}

const minutesKept = 60
