package limiter

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"sluice/domain"
)

const (
	// sharedPoll is how often a first waiter looks for room that another node may have given back.
	sharedPoll = 40 * time.Millisecond
	// flowPoll keeps a waiter from chasing a level that calls in flight, by their output or their lag, move as fast as it refills.
	flowPoll = 10 * time.Millisecond
	// troublePoll is how often a store that could not answer is asked again.
	troublePoll = 100 * time.Millisecond
	// inflatedFor is how long calls wait for those in flight to correct a new seed, before they are refused by it.
	inflatedFor = 30 * time.Second
	// A waiter that has been short of one limit after another this often has room kept for it in all.
	manyBounces = 3
)

var errUnseeded = errors.New("the limit's use so far has not been read from the ledger yet")

func (t *tenant) wake() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waker.stop()
	now := time.Now()
	t.syncIfDue(now)
	t.sweepIfDue(now) // so that it does not matter which of two alarms for one moment rings first
	t.dispatch(now)
}

// changed tells those who wait for an admission's meters that there may be room.
func (t *tenant) changed(a *Admission) {
	for i, m := range a.meters {
		m.note(&a.ticket.Charges[i].Gauge)
		t.stir(m)
	}
	if a.model != nil {
		a.model.gate.changes++
	}
}

func (t *tenant) stir(m *meter) {
	m.changes++
	for f := range m.sleepers {
		t.rouse(f)
	}
}

// review judges every waiter anew, after a change of the set-up, a pause or a park.
func (t *tenant) review(now time.Time) {
	t.recheck(now)
	t.dispatch(now)
}

func (t *tenant) recheck(now time.Time) {
	t.epoch++
	for len(t.dozing) > 0 {
		t.rouse(t.dozing[0].flow)
	}
	for _, w := range t.all() {
		if err := t.refusal(w.Admission, now); err != nil {
			t.answer(w, err)
		} else if wait := t.pausedUntil(w.Admission).Sub(now); w.call.misses(now, wait) {
			t.answer(w, late(w.model.gate.limit, wait))
		}
	}
}

// dispatch admits every waiter whose turn it is and who has room, and sets the alarm for the rest.
func (t *tenant) dispatch(now time.Time) {
	for t.waiters > 0 && t.walk(now) {
		if t.shared { // round trips take time
			now = time.Now()
		}
	}
	if len(t.dozing) > 0 {
		t.waker.set(now, t.dozing[0].until)
	}
}

// walk tries the lanes in their order. It stops, and returns true, as soon as that order may have changed.
func (t *tenant) walk(now time.Time) (again bool) {
	t.pass++
	for len(t.dozing) > 0 && !t.dozing[0].until.After(now) {
		t.rouse(t.dozing[0].flow)
	}
	slices.SortFunc(t.lanes, func(a, b *lane) int {
		x, y := a.first(), b.first()
		if x == nil || y == nil {
			return len(b.awake) - len(a.awake)
		}
		return cmp.Or(a.rank-b.rank, cmp.Compare(x.cost-a.credit, y.cost-b.credit), cmp.Compare(x.number, y.number))
	})
	for _, l := range t.lanes {
		w := l.first()
		if w == nil {
			l.waitFor(nil)
			continue
		}
		if w.epoch != t.epoch {
			if err := t.refusal(w.Admission, now); err != nil {
				t.answer(w, err)
				return true
			}
		}
		if m := t.closedTo(w); m != nil {
			l.waitFor(m)
			continue
		}
		stale := l.tried.waiter != w || l.tried.epoch != t.epoch || l.tried.changes != l.on.changes || !now.Before(l.tried.retry)
		if stale && t.try(w, now) {
			return true
		}
		l.on.closedIn, l.on.bound = t.pass, now
		if w.bounces >= manyBounces {
			t.keepRoom(w)
		}
		t.waker.set(now, l.tried.retry)
	}
	return false
}

// closedTo returns a meter of the waiter's that an earlier one is waiting for.
func (t *tenant) closedTo(w *waiter) *meter {
	if w.model.gate.closedIn == t.pass {
		return w.model.gate
	}
	for _, m := range w.meters {
		if m.closedIn == t.pass && w.uses(m.limit) {
			return m
		}
	}
	return nil
}

// keepRoom makes the later waiters of this walk leave what the waiter needs.
func (t *tenant) keepRoom(w *waiter) {
	for i, m := range w.meters[:min(len(w.meters), len(w.ticket.Charges))] {
		if m.owedIn != t.pass {
			m.owedIn, m.owed = t.pass, w.ticket.Charges[i].Need
		}
	}
}

// try asks for a lane's first waiter. It reports whether the waiter has left that place.
func (t *tenant) try(w *waiter, now time.Time) (moved bool) {
	a := w.Admission
	if err := t.refusal(a, now); err != nil {
		t.answer(w, err)
		return true
	}
	if until := t.heldUntil(a, now); until.After(now) {
		return t.block(w, a.model.gate, until.Sub(now), now)
	}
	t.prepare(a, now)
	if w.reweigh(); w.first.IsZero() {
		w.first = now
	}
	a.ticket.Turn.Since, a.ticket.Turn.Claim = w.first.UnixMicro(), t.shared && a.call.waits(now)
	for i, m := range a.meters {
		if m.owedIn == t.pass {
			a.ticket.Charges[i].Floor += m.owed
		}
	}
	w.trouble = t.take(a)
	if refusal, ok := errors.AsType[*domain.Error](w.trouble); ok {
		t.answer(w, refusal)
		return true
	}
	switch {
	case w.trouble == nil && a.ticket.OK:
		t.admit(w, now)
		return true
	case w.trouble == nil && a.ticket.Version != t.version:
		known := t.version
		if w.trouble = t.sync(now); t.version != known {
			return true
		}
	case w.trouble == nil:
		return t.short(w, now)
	}
	on := a.model.gate
	if i := slices.IndexFunc(a.meters, func(m *meter) bool { return m.limit.hard }); i >= 0 {
		on = a.meters[i]
	}
	return t.block(w, on, troublePoll, now)
}

// heldUntil is when a pause, a slowdown or the gentle start lets the call go.
func (t *tenant) heldUntil(a *Admission, now time.Time) time.Time {
	until := t.pausedUntil(a)
	if a.model.slow.at(now) > 0 {
		until = domain.Later(until, a.model.slow.next)
	}
	if gentle := a.model.gentleUntil(); a.gentle() && !a.call.misses(now, gentle.Sub(now)) { // caution costs no call
		until = domain.Later(until, gentle)
	}
	return until
}

// short makes a waiter wait for the least widely shared limit that lacks room, so that it holds up the fewest others.
func (t *tenant) short(w *waiter, now time.Time) (moved bool) {
	var on *meter
	var wait time.Duration
	doubtful := false
	w.fits = now
	for i, m := range w.meters {
		c := &w.ticket.Charges[i]
		if c.Gauge.Unseeded {
			if t.seedLater(m.limit); m.inFlight > 0 {
				m.inflated = now.Add(inflatedFor)
			}
			w.trouble = errUnseeded
			return t.block(w, m, longestPoll, now)
		}
		if m.note(&c.Gauge); !c.Gauge.Short {
			continue
		}
		if fits := now.Add(c.Gauge.Wait); fits.After(w.fits) {
			w.fits, w.fitsIn = fits, m.limit
		}
		doubtful = doubtful || m.limit.calendar() || w.call.misses(now, c.Gauge.Wait) || c.Gauge.Wait > longWait
		if retry := t.retry(m, c, now); on == nil || m.limit.breadth() == on.limit.breadth() && retry > wait {
			on, wait = m, retry
		}
	}
	if on == nil { // a store that took nothing and names no cause is asked again
		return t.block(w, w.model.gate, troublePoll, now)
	}
	if doubtful {
		if err := t.hopeless(w, now); err != nil {
			t.answer(w, err)
			return true
		}
	}
	if w.short != nil && w.short.limit.breadth() != on.limit.breadth() {
		w.bounces++
	}
	w.short = on
	return t.block(w, on, wait, now)
}

// retry is how long to leave a short bucket alone, unless this node changes it.
func (t *tenant) retry(m *meter, c *Charge, now time.Time) time.Duration {
	g := &c.Gauge
	wait := g.Retry
	if m.limit.calendar() {
		wait = min(m.limit.opensIn(c, max(g.Used, g.Seen)+g.Held+c.Need, now), longWait)
	}
	if wait <= 0 { // only the end of a hold or a claim can help, and a lease ends unannounced
		wait = longestPoll
	}
	if g.Flow > 0 || m.lag.unheard > 0 && (c.Margin == margin || c.Shape == ShapeWindow) {
		wait = max(wait, flowPoll)
	}
	switch {
	case !t.shared:
		return wait
	case g.Held > 0 || g.Wait == 0 && !m.limit.calendar():
		return min(wait, sharedPoll)
	default:
		return min(wait, longestPoll)
	}
}

// block leaves a waiter waiting for a meter. One that waits for its user's own limit steps aside.
func (t *tenant) block(w *waiter, on *meter, wait time.Duration, now time.Time) (moved bool) {
	on.bound, w.Limit = now, on.limit.name
	if on.limit.rule.Limit.EachUser {
		t.doze(w.flow, on, now.Add(wait))
		return true
	}
	l := w.flow.lane
	l.waitFor(on)
	l.tried = trial{w, t.epoch, on.changes, now.Add(wait)}
	return false
}

// admit starts a waiter whose ticket was taken, and credits the lanes that waited beside it.
func (t *tenant) admit(w *waiter, now time.Time) {
	served := w.flow.lane
	if m := served.on; m != nil {
		w.Limit = cmp.Or(w.Limit, m.limit.name)
		turn := max(0, w.cost-served.credit) * float64(m.rivals[rival{served.rank, served.key}])
		for _, l := range t.lanes {
			if l.on == m && l.rank == served.rank { // a key's lanes share its share
				l.credit += turn / float64(m.rivals[rival{l.rank, l.key}])
			}
		}
	}
	served.credit = max(0, served.credit-w.cost)
	if w.Queued = now.Sub(w.joined); w.Queued == 0 {
		w.Limit = ""
	}
	t.start(w.Admission, now)
	t.answer(w, nil)
	if w.probing {
		t.recheck(now)
	}
}
