package alert

import (
	"maps"
	"slices"
	"time"

	"sluice/domain"
)

const (
	maxLooks  = 8                      // at once
	lookDelay = 100 * time.Millisecond // lets a burst of calls or changes end first
	lookGap   = 2 * time.Second        // between looks at a busy tenant
	stagger   = 2 * time.Millisecond   // between tenants that come due together, so that the busy ones get their turn
	retryGap  = 3 * time.Second        // after the database failed
)

// watch is what this node keeps about one tenant. Alerts.mu guards all but memory.
type watch struct {
	news
	timer   *time.Timer
	due     time.Time // of the next look; zero if none is needed
	looked  time.Time
	running bool
	known   int // open alerts, as of the last look

	memory memory // the running look's own
}

// news is what a look is told.
type news struct {
	tenant   *domain.Tenant
	traffic  time.Time // when it last had any
	unpriced map[domain.Target]bool
	answers  map[string]answers // by account
	outdated bool               // the open alerts may have changed elsewhere
}

// Configure takes note of a new set-up.
func (a *Alerts) Configure(snapshot *domain.Snapshot) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.watches != nil {
		a.configureLocked(snapshot)
	}
}

func (a *Alerts) configureLocked(snapshot *domain.Snapshot) {
	at := time.Now().Add(lookDelay)
	for _, t := range snapshot.Tenants() {
		w := a.watches[t.ID]
		if w == nil {
			w = &watch{news: news{answers: map[string]answers{}}}
			a.watches[t.ID] = w
		}
		if w.tenant != t {
			w.outdated = w.tenant != nil
			w.tenant, at = t, at.Add(stagger)
			a.lookByLocked(w, at)
		}
	}
	maps.DeleteFunc(a.watches, func(id domain.TenantID, w *watch) bool {
		gone := snapshot.Tenant(id) == nil
		if gone {
			w.cancel()
		}
		return gone
	})
}

// Note takes note of a request that has reached the log. It is quick, and the request path never calls it.
func (a *Alerts) Note(r *domain.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.watches[r.Tenant]
	if w == nil {
		return
	}
	if lacksPrice(r) && len(w.unpriced) < maxUnpriced {
		if w.unpriced == nil {
			w.unpriced = map[domain.Target]bool{}
		}
		w.unpriced[domain.Target{Account: r.Account, Model: r.Model}] = true
	}
	w.noteAnswer(r)
	w.traffic = time.Now()
	a.lookSoonLocked(w, w.traffic)
}

func lacksPrice(r *domain.Request) bool {
	_, priced := r.Cost()
	return !r.Unmetered && (r.Outcome == domain.Outcome(domain.CodeUnpricedModel) || r.Outcome == domain.OutcomeOK && !priced)
}

func (a *Alerts) lookSoonLocked(w *watch, now time.Time) {
	a.lookByLocked(w, now.Add(max(lookDelay, w.looked.Add(lookGap).Sub(now))))
}

// lookByLocked makes sure of a look at that time or before.
func (a *Alerts) lookByLocked(w *watch, at time.Time) {
	if at = domain.Sooner(w.due, at); at.Equal(w.due) {
		return
	}
	if w.due = at; !w.running {
		w.cancel()
		w.timer = time.AfterFunc(time.Until(at), func() {
			select {
			case a.looks <- w:
			case <-a.ctx.Done():
			}
		})
	}
}

func (w *watch) cancel() {
	if w.timer != nil {
		w.timer.Stop()
	}
}

// keepLooking is one of the goroutines that look. A new one for each look would spend as long on growing its stack.
func (a *Alerts) keepLooking() {
	for {
		select {
		case w := <-a.looks:
			a.run(w)
		case <-a.ctx.Done():
			return
		}
	}
}

// run makes one look, and arranges the next.
func (a *Alerts) run(w *watch) {
	a.mu.Lock()
	if w.running || a.watches[w.tenant.ID] != w {
		a.mu.Unlock()
		return
	}
	told := w.news
	told.answers = maps.Clone(w.answers)
	w.running, w.due, w.looked, w.unpriced, w.outdated = true, time.Time{}, time.Now(), nil, false
	a.mu.Unlock()

	next, err := a.look(&w.memory, told)

	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		next, w.unpriced, w.outdated = time.Now().Add(retryGap), told.unpriced, true
	}
	next = domain.Sooner(next, w.due)
	w.running, w.due, w.known = false, time.Time{}, len(openOf(w.memory.recent))
	if a.watches[w.tenant.ID] == w {
		a.lookByLocked(w, next)
	}
}

func openOf(alerts []domain.Alert) []domain.Alert {
	return slices.DeleteFunc(slices.Clone(alerts), func(a domain.Alert) bool { return a.State != domain.AlertOpen })
}
