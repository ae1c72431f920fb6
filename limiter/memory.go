package limiter

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"sluice/domain"
)

// How long after learning something the limiter saves it.
const (
	saveAfter      = 30 * time.Second
	saveParksAfter = 50 * time.Millisecond // the calls that were in flight fail together
)

// learnt is what Memory keeps of one account.
type learnt struct {
	URL          string
	Organization string
	Below        map[string]time.Time
	Models       map[string]learntModel
	Parks        []*park
}

type learntModel struct {
	All       habits
	Keys      map[string]*habits
	Sightings []*sighting
}

// touch has an account saved soon.
func (t *tenant) touch(a *account, now time.Time) { t.saveBy(a, now, now.Add(saveAfter)) }

func (t *tenant) saveBy(a *account, now, due time.Time) {
	if a == nil || t.config.Memory == nil {
		return
	}
	if a.unsaved = true; t.closed == nil && (t.saveDue.IsZero() || due.Before(t.saveDue)) {
		t.saveDue = due
		t.saver.add(t, now, due)
	}
}

// recallShared takes the lock, but not while it reads what other nodes have learnt.
func (t *tenant) recallShared(ctx context.Context) {
	states := t.load(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recall(states, time.Now())
}

// saveAgain takes the lock. It is for an account whose save failed.
func (t *tenant) saveAgain(account string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.touch(t.accounts[account], time.Now())
}

// unsaved takes the lock, and returns the accounts that have changed, by name.
func (t *tenant) unsaved() (all []domain.Learnt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.saveDue = time.Time{}
	for _, name := range slices.Sorted(maps.Keys(t.accounts)) {
		a := t.accounts[name]
		if !a.unsaved {
			continue
		}
		state := learnt{URL: a.URL(), Organization: a.organization, Below: a.below, Models: map[string]learntModel{}}
		for _, m := range a.models {
			if len(m.habits)+len(m.sightings) > 0 {
				state.Models[m.name] = learntModel{m.all, m.habits, m.sightings}
			}
		}
		for _, p := range t.parks {
			if p.Account == name && !t.shared { // nodes have the store's notes
				state.Parks = append(state.Parks, p)
			}
		}
		text, err := json.Marshal(state)
		if t.warn("save what it learnt", t.id, err); err == nil {
			all, a.unsaved = append(all, domain.Learnt{Tenant: t.id, Account: name, State: text}), false
		}
	}
	return all
}

// load needs no lock. What cannot be read is learnt again.
func (t *tenant) load(ctx context.Context) map[string][]byte {
	if t.config.Memory == nil {
		return nil
	}
	states, err := t.config.Memory.LoadLearnt(ctx, t.id)
	t.warn("load what it had learnt", t.id, err)
	return states
}

// recall takes from Memory whatever is newer than this node's own knowledge.
func (t *tenant) recall(states map[string][]byte, now time.Time) {
	for name, text := range states {
		var state learnt
		a, until := t.accounts[name], now
		if a == nil {
			a, until = t.successor(name)
		}
		if a == nil || json.Unmarshal(text, &state) != nil {
			continue
		}
		if a.inherit(state.Below, until); a.Name != name || state.URL != a.URL() {
			continue
		}
		if a.organization == "" {
			a.organization = state.Organization
		}
		for name, saved := range state.Models {
			m := t.model(a, name, now)
			m.all.adopt(&saved.All)
			for key, h := range saved.Keys {
				if t.keys[key] != nil {
					m.habitsOf(key).adopt(h)
				}
			}
			t.adopt(m, saved.Sightings)
		}
		for _, p := range state.Parks {
			if !t.shared {
				t.parks[p.key()] = p
			}
		}
	}
}
