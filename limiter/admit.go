package limiter

import (
	"context"
	"time"

	"sluice/domain"
)

// Admit waits until the call may start. The error is a *domain.Error, or the context's.
func (l *Limiter) Admit(ctx context.Context, call *Call) (*Admission, error) {
	t := l.tenant(call.Tenant.ID)
	if t == nil {
		return nil, errNoTenant
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	now := time.Now()
	a := t.newAdmission(call, now)
	w, err := t.arrive(a, now)
	if w != nil {
		err = t.await(ctx, w)
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// arrive takes the lock, and admits the call, refuses it, or returns its place in the queue.
func (t *tenant) arrive(a *Admission, now time.Time) (*waiter, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.syncIfDue(now)
	if err := t.refusal(a, now); err != nil {
		return nil, err
	}
	t.prepare(a, now)
	if t.clear(a, now) {
		// Nobody is ahead, so the round trip need not hold up the tenant's other calls.
		t.mu.Unlock()
		err := t.take(a)
		t.mu.Lock()
		if err == nil && a.ticket.OK {
			t.start(a, now)
			return nil, nil
		}
		now = time.Now()
	}
	w := t.enqueue(a, now)
	t.dispatch(now)
	if w.flow != nil {
		t.welcome(w, now)
	}
	return w, nil
}

// clear reports whether the call can go to the store without passing the queue.
func (t *tenant) clear(a *Admission, now time.Time) bool {
	if len(t.parks) > 0 || a.gentle() || a.model.slow.at(now) > 0 || t.pausedUntil(a).After(now) {
		return false
	}
	if t.waiters == 0 {
		return true
	}
	for _, m := range a.meters {
		if m.awaited(a.rank) || m.owedIn == t.pass {
			return false
		}
	}
	return !a.model.gate.awaited(a.rank) && t.laneOf(a) == nil
}

// take needs no lock.
func (t *tenant) take(a *Admission) error {
	if len(a.meters) == 0 && !t.shared {
		a.ticket.OK = true
		return nil
	}
	return t.store.Take(&a.ticket)
}

// welcome refuses a new waiter for whom the queue has no place, or who cannot make its deadline.
func (t *tenant) welcome(w *waiter, now time.Time) {
	tenths := 10 - w.rank
	switch {
	case t.waiters > max(1, t.config.MaxWaiters*tenths/10), t.waiters > 1 && t.bytes > t.config.MaxWaitingBytes/10*tenths:
		e := domain.Errorf(domain.CodeQueueFull, "The queue is full: %s calls of this tenant are waiting, with %s MiB between them.",
			domain.Count(int64(t.waiters-1)), domain.Count(int64(t.bytes-w.call.Bytes)>>20))
		e.Limit, e.RetryAfter = w.blocker().limit.name, time.Second
		t.answer(w, e)
	case !w.call.waits(now):
		t.answer(w, t.overdue(w, now))
	default:
		err := t.hopeless(w, now)
		if err == nil {
			return
		}
		t.answer(w, err)
	}
	t.dispatch(now)
}

// await blocks, without the lock, until the waiter has its answer.
func (t *tenant) await(ctx context.Context, w *waiter) error {
	var deadline <-chan time.Time
	if !w.call.Deadline.IsZero() {
		timer := time.NewTimer(time.Until(w.call.Deadline))
		defer timer.Stop()
		deadline = timer.C
	}
	select {
	case <-w.answered:
	case <-deadline:
		t.giveUp(w, nil)
	case <-ctx.Done():
		t.giveUp(w, ctx.Err())
	}
	if w.err == nil && ctx.Err() != nil {
		w.Cancel()
		return ctx.Err()
	}
	return w.err
}

// giveUp takes the lock and ends a wait: the caller has left, or else its deadline has come.
func (t *tenant) giveUp(w *waiter, left error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if left == nil {
		t.dispatch(now) // room that comes at the very deadline is in time
	}
	switch {
	case w.flow == nil:
		return
	case left != nil:
		t.answer(w, left)
	default:
		t.answer(w, t.overdue(w, now))
	}
	t.dispatch(now)
}

// start opens an admission whose ticket was taken.
func (t *tenant) start(a *Admission, now time.Time) {
	a.started, a.renewed, a.revised, a.takenAt = now, now, now, a.ticket.At
	a.era = a.ticket.Era
	a.Estimate = domain.Usage{Tokens: a.guess.use.Tokens, Estimated: true}
	if a.call.leased() {
		a.expires = now.Add(a.call.Lease)
	} else {
		a.account.nextSecret = a.secret + 1
	}
	for i, m := range a.meters {
		a.marks = append(a.marks, m.start(a, &a.ticket.Charges[i], now))
	}
	if a.model.all.inFlight == 0 {
		a.model.probedAt = now
	}
	a.model.slow.start(now)
	a.model.fly(&a.call, 1)
	a.account.minute(now).Admitted++
	if old := t.open[a.call.ID]; old != nil {
		t.leave(old)
	}
	t.open[a.call.ID], a.open = a, true
	t.sweepSoon(now)
	t.probe(a, now)
}

// start takes note of a charge that was taken.
func (m *meter) start(a *Admission, c *Charge, now time.Time) mark {
	m.note(&c.Gauge)
	if c.Shape == ShapeRate {
		m.rush.add(now, c.Debit, c.Rate, c.Gauge.Taken)
		if a.call.Priority == domain.Interactive && m.limit.kind() != domain.KindRequests {
			m.urgent, m.urgentAt = c.Debit, now
		}
	}
	if c.Gauge.Used <= c.Debit+slack {
		m.lag.full = now
	}
	m.lag.start(now)
	doubt := max(0, c.Debit-a.least(m.limit))
	m.inFlight++
	m.doubt += doubt
	return mark{used: c.Gauge.Used, taken: c.Gauge.Taken, doubt: doubt}
}

// leave takes an admission out of those in flight, and tells its meters' waiters.
func (t *tenant) leave(a *Admission) {
	if !a.open {
		return
	}
	a.hear(time.Now())
	a.open = false
	delete(t.open, a.call.ID)
	a.model.fly(&a.call, -1)
	if len(t.open)+t.waiters == 0 {
		t.sweeper.stop()
	}
	for i, m := range a.meters {
		m.doubt -= a.marks[i].doubt
		if m.inFlight--; m.inFlight == 0 {
			m.doubt = 0
		}
	}
}

// Credential picks one for a call that uses no allowance.
func (l *Limiter) Credential(setup *domain.Tenant, account *domain.Account) (domain.Secret, error) {
	t := l.tenant(setup.ID)
	if t == nil {
		return "", errNoTenant
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var refusal error
	for _, secret := range account.Credentials {
		p := t.parks[parkKey{account: account.Name, credential: secret.Fingerprint()}]
		if p == nil || !p.refuses(time.Now()) {
			return secret, nil
		}
		refusal = p.refusal(time.Now())
	}
	return "", refusal
}
