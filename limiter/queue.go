package limiter

import (
	"slices"
	"time"

	"sluice/domain"
)

// queue is a tenant's waiting calls: lanes, each of users' flows, each of waiters.
type queue struct {
	lanes   []*lane
	byKey   map[laneKey]*lane
	waiters int
	bytes   int
	arrival uint64 // numbers waiters, to break ties
	pass    uint64 // numbers the walks over the lanes
	dozing  pile[*nap]
	waker   alarm
}

// laneKey is what calls have in common if they meet the same limits, those for single users aside.
type laneKey struct {
	rank                int
	account, model, key string
}

// rival is a key that competes for a meter.
type rival struct {
	rank int
	key  string
}

// lane serves its users in the order of the tokens that each will have had.
type lane struct {
	laneKey
	flows   map[string]*flow // by user
	awake   pile[*flow]
	clock   float64 // the tag of the flow that was last served
	backlog backlog

	credit float64 // tokens that its rivals have been served since its own last turn
	on     *meter  // what it waits for
	tried  trial
}

// trial is a first waiter's last vain try. Until something in it changes, another would fail too.
type trial struct {
	waiter  *waiter
	epoch   uint64
	changes uint64
	retry   time.Time
}

// flow is one user's waiters in a lane, by arrival.
type flow struct {
	lane    *lane
	user    string
	waiters pile[*waiter]
	backlog backlog
	newest  time.Time // arrival
	tag     float64
	index   int
	nap     *nap // while it waits for a limit of the user's own, out of the lane's way
}

type nap struct {
	flow  *flow
	on    *meter
	until time.Time
	index int
}

type waiter struct {
	*Admission
	flow     *flow // nil once it has its answer
	index    int
	number   uint64
	joined   time.Time
	cost     float64
	hoped    domain.Use // its part of the backlog
	first    time.Time  // when it first asked the store
	short    *meter     // what it last found short
	bounces  int        // how often that has changed
	fits     time.Time  // when refill will have made room for its whole estimate, which is when to try again
	fitsIn   *limit     // the limit that takes until then
	trouble  error      // why the store could not tell
	err      error
	answered chan struct{}
}

// backlog sums the optimistic estimates of some waiters.
type backlog struct {
	use  domain.Use
	cost float64
}

func (b *backlog) add(w *waiter, sign int64) {
	u := &w.hoped
	b.use.Attempts += sign
	b.use.Input += sign * u.Input
	b.use.CachedInput += sign * u.CachedInput
	b.use.Output += sign * u.Output
	b.use.OutputCap += sign * u.OutputCap
	b.cost += float64(sign) * w.cost
}

// reweigh takes the waiter's newest estimate, since much may have been learnt while it waited.
func (w *waiter) reweigh() {
	f, cost := w.flow, w.guess.cost()
	f.backlog.cost += cost - w.cost
	f.lane.backlog.cost += cost - w.cost
	w.cost = cost
}

func (w *waiter) before(o *waiter) bool {
	if order := w.call.Arrived.Compare(o.call.Arrived); order != 0 {
		return order < 0
	}
	return w.number < o.number
}

func (f *flow) before(o *flow) bool {
	return f.tag < o.tag || f.tag == o.tag && f.waiters[0].before(o.waiters[0])
}

func (n *nap) before(o *nap) bool { return n.until.Before(o.until) }
func (w *waiter) place() *int     { return &w.index }
func (f *flow) place() *int       { return &f.index }
func (n *nap) place() *int        { return &n.index }

// first is the lane's next waiter, or nil if all of its users sleep.
func (l *lane) first() *waiter {
	if len(l.awake) == 0 {
		return nil
	}
	return l.awake[0].waiters[0]
}

// blocker is the meter that the waiter is waiting for.
func (w *waiter) blocker() *meter {
	switch f := w.flow; {
	case f.nap != nil:
		return f.nap.on
	case f.lane.on != nil:
		return f.lane.on
	default:
		return w.model.gate
	}
}

func (a *Admission) laneKey() laneKey {
	return laneKey{a.rank, a.call.Account.Name, a.call.Model, a.call.Key.Name}
}

func (q *queue) laneOf(a *Admission) *lane { return q.byKey[a.laneKey()] }

func (q *queue) enqueue(a *Admission, now time.Time) *waiter {
	q.arrival++
	w := &waiter{Admission: a, number: q.arrival, joined: now, cost: a.guess.cost(), hoped: a.guess.least, answered: make(chan struct{})}
	l := q.laneOf(a)
	if l == nil {
		l = &lane{laneKey: a.laneKey(), flows: map[string]*flow{}}
		if q.byKey == nil {
			q.byKey = map[laneKey]*lane{}
		}
		q.byKey[l.laneKey], q.lanes = l, append(q.lanes, l)
	}
	f := l.flows[a.call.User]
	if f == nil {
		f = &flow{lane: l, user: a.call.User, tag: l.clock + w.cost}
		l.flows[f.user] = f
	}
	w.flow, f.newest = f, domain.Later(f.newest, a.call.Arrived)
	if f.waiters.add(w); len(f.waiters) == 1 {
		l.awake.add(f)
	}
	f.backlog.add(w, 1)
	l.backlog.add(w, 1)
	q.waiters++
	q.bytes += a.call.Bytes
	return w
}

// answer takes a waiter out of the queue and wakes it. A nil error means that it was admitted.
func (q *queue) answer(w *waiter, err error) {
	f, l := w.flow, w.flow.lane
	q.waiters--
	q.bytes -= w.call.Bytes
	f.backlog.add(w, -1)
	l.backlog.add(w, -1)
	if f.waiters[0] == w {
		q.rouse(f)
		l.awake.remove(f)
		f.waiters.remove(w)
		if err == nil {
			l.clock = max(l.clock, f.tag)
		} else {
			f.tag -= w.cost
		}
		if len(f.waiters) > 0 {
			f.tag = max(f.tag+f.waiters[0].cost, l.clock)
			l.awake.add(f)
		} else {
			delete(l.flows, f.user)
		}
	} else {
		f.waiters.remove(w)
	}
	if len(l.flows) == 0 {
		l.waitFor(nil)
		delete(q.byKey, l.laneKey)
		q.lanes = slices.DeleteFunc(q.lanes, func(other *lane) bool { return other == l })
	}
	w.flow, w.err = nil, err
	close(w.answered)
}

// waitFor moves the lane to a meter's rivals, or to none.
func (l *lane) waitFor(m *meter) {
	if l.on == m {
		return
	}
	me := rival{l.rank, l.key}
	l.tried = trial{}
	if old := l.on; old != nil {
		old.blocked[l.rank]--
		if old.rivals[me]--; old.rivals[me] == 0 {
			delete(old.rivals, me)
		}
	}
	if l.on = m; m != nil {
		if m.rivals == nil {
			m.rivals = map[rival]int{}
		}
		m.blocked[l.rank]++
		m.rivals[me]++
	}
}

// doze sets a flow aside until a time, or until its meter changes.
func (q *queue) doze(f *flow, on *meter, until time.Time) {
	f.lane.awake.remove(f)
	f.nap = &nap{flow: f, on: on, until: until}
	q.dozing.add(f.nap)
	if on.sleepers == nil {
		on.sleepers = map[*flow]struct{}{}
	}
	on.sleepers[f] = struct{}{}
	on.blocked[f.lane.rank]++
}

// rouse puts a flow back in its lane, with no claim for the turns that it missed.
func (q *queue) rouse(f *flow) {
	n := f.nap
	if n == nil {
		return
	}
	q.dozing.remove(n)
	delete(n.on.sleepers, f)
	n.on.blocked[f.lane.rank]--
	f.nap, f.tag = nil, max(f.tag, f.lane.clock)
	f.lane.awake.add(f)
}

// all lists the waiters.
func (q *queue) all() []*waiter {
	waiters := make([]*waiter, 0, q.waiters)
	for _, l := range q.lanes {
		for _, f := range l.flows {
			waiters = append(waiters, f.waiters...)
		}
	}
	return waiters
}
