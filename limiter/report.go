package limiter

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"sluice/domain"
)

// bindingFor is how long a limit is said to bind after it last made a call wait.
const bindingFor = 5 * time.Second

// Status reads a tenant's limits and queue. It is empty for a tenant that the limiter does not know.
func (l *Limiter) Status(_ context.Context, id domain.TenantID) Status {
	t, now := l.tenant(id), time.Now()
	if t == nil {
		return Status{At: now}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.shared && now.Sub(t.syncedAt) >= syncEvery && t.sync(now) == nil {
		t.dispatch(now)
	}
	s := Status{At: now, Limits: t.limitStatuses(now), Degraded: t.store.Degraded()}
	for i := range t.setup.Accounts {
		a := t.accountStatus(t.accounts[t.setup.Accounts[i].Name], now)
		s.Accounts = append(s.Accounts, a)
		for rank, waiters := range a.Queue {
			s.Queue[rank].merge(waiters)
		}
	}
	return s
}

func (w *Waiters) merge(o Waiters) {
	if w.Depth += o.Depth; o.Oldest >= w.Oldest && o.Depth > 0 {
		w.Oldest, w.Urgency = o.Oldest, o.Urgency
	}
}

func (t *tenant) limitStatuses(now time.Time) []LimitStatus {
	limits, about := slices.Clone(t.recorded), map[*limit][]seenOn{}
	for i := range t.setup.Accounts {
		a := t.accounts[t.setup.Accounts[i].Name]
		for _, name := range slices.Sorted(maps.Keys(a.models)) {
			for _, s := range a.models[name].sightings {
				if l := cmp.Or(s.recorded, s.own); s.live(a, now) || s.Weak && now.Sub(s.At) < domain.StaleAfter {
					if about[l] = append(about[l], seenOn{s, name}); s.recorded == nil {
						limits = append(limits, l)
					}
				}
			}
		}
	}
	levels := t.levels(limits, about, now)
	statuses := make([]LimitStatus, len(limits))
	for i, l := range limits {
		s := &statuses[i]
		s.Rule = l.rule
		if l.observed {
			s.Rule.Limit = new(*l.rule.Limit) // it changes with every header
		}
		if l.calendar() {
			s.Period = l.periodOf(now)
		}
		s.summarize(levels[l])
		for _, seen := range about[l] {
			s.observe(seen, levels[seen.own], now)
		}
	}
	return statuses
}

type seenOn struct {
	*sighting
	model string
}

// levels reads the most used allowances of each limit, in one round trip.
func (t *tenant) levels(limits []*limit, about map[*limit][]seenOn, now time.Time) map[*limit][]InstanceLevel {
	var meters []*meter
	for _, l := range limits {
		inView := l.mostUsed()
		if len(inView) == 0 {
			inView = []*meter{l.newMeter(instance{})}
		}
		meters = append(meters, inView[:min(len(inView), MaxInstances)]...)
		for _, s := range about[l] {
			if s.recorded != nil && s.own != nil {
				meters = append(meters, t.meter(s.own, instance{}))
			}
		}
	}
	ticket := Ticket{Tenant: t.id, Charges: make([]Charge, len(meters))}
	for i, m := range meters {
		ticket.Charges[i].Bucket = m.bucket(now)
	}
	read := len(meters) > 0 && t.store.Read(&ticket) == nil
	levels := map[*limit][]InstanceLevel{}
	for i, m := range meters {
		c := &ticket.Charges[i]
		if read && c.Gauge.Unseeded {
			t.seedLater(m.limit)
		}
		if read && !c.Gauge.Unseeded {
			m.note(&c.Gauge)
		} else {
			c.Gauge = Gauge{Used: m.used}
		}
		levels[m.limit] = append(levels[m.limit], InstanceLevel{m.model, m.user, t.level(m, c, now)})
	}
	return levels
}

func (t *tenant) level(m *meter, c *Charge, now time.Time) Level {
	whole := func(x float64) int64 { return int64(math.Round(x)) }
	r, g := &m.limit.rule, &c.Gauge
	level := Level{
		Value:     r.Value(now),
		Size:      whole(c.Size) + r.Outside(now),
		Used:      whole(g.Used) + r.Outside(now),
		Held:      whole(g.Held),
		Remaining: max(0, whole(c.Size-max(g.Used, g.Seen)-g.Held)),
		LastMin:   whole(m.lately.sum(now)),
		Waiting:   int(t.waitingFor(m, len(m.blocked)-1)),
		Refused:   m.refused,
	}
	level.Binding = level.Waiting > 0 || now.Sub(m.bound) < bindingFor
	switch {
	case m.limit.calendar():
		period := m.limit.periodOf(now)
		if level.Resets = period.End; !period.Contains(m.refused) {
			level.Refused = time.Time{}
		}
	case level.Used > 0:
		level.Resets = now.Add(g.Empty)
	}
	return level
}

// summarize lets the allowance with the least left stand for the limit.
func (s *LimitStatus) summarize(levels []InstanceLevel) {
	slices.SortStableFunc(levels, func(a, b InstanceLevel) int {
		return cmp.Or(cmp.Compare(a.Remaining, b.Remaining), cmp.Compare(b.Used, a.Used))
	})
	s.Level = levels[0].Level
	for _, l := range levels[1:] {
		s.Waiting += l.Waiting
		s.Binding, s.Refused = s.Binding || l.Binding, domain.Later(s.Refused, l.Refused)
	}
	if s.Rule.Limit.EachModel || s.Rule.Limit.EachUser {
		// Calls that name no user share one allowance, which is left out until it is used.
		s.Instances = slices.DeleteFunc(levels, func(l InstanceLevel) bool { return l.Model+l.User == "" && l.Used+l.Held == 0 })
	}
}

// observe sets the provider's word beside the limit. Of several models, one that drifts is shown first, then the newest.
func (s *LimitStatus) observe(seen seenOn, own []InstanceLevel, now time.Time) {
	drift := seen.recorded != nil && seen.Value != s.Rule.Limit.Value
	if s.Observed == nil || drift && !s.Drift || drift == s.Drift && seen.At.After(s.Observed.At) {
		s.Observed, s.Drift = &Observation{seen.model, seen.Value, seen.Remaining, seen.At, seen.RequestID}, drift
	}
	if now.Before(seen.until) && seen.share > 0.15 && (seen.seconds > 3 || s.Rule.Refill != domain.RefillContinuous) {
		s.Outsiders = max(s.Outsiders, seen.share)
	}
	if seen.recorded != nil && len(own) > 0 && own[0].Value <= s.Value { // the lower is the one obeyed
		recorded := s.Level
		s.Level = own[0].Level
		s.Remaining, s.LastMin = min(s.Remaining, recorded.Remaining), max(s.LastMin, recorded.LastMin)
		s.Waiting += recorded.Waiting
		s.Binding, s.Refused = s.Binding || recorded.Binding, domain.Later(s.Refused, recorded.Refused)
	}
}

func (t *tenant) accountStatus(a *account, now time.Time) AccountStatus {
	s := AccountStatus{Name: a.Name, InFlight: a.inFlight, Minutes: a.lastHour(now)}
	waiting := map[string]int{}
	for _, l := range t.lanes {
		if l.account != a.Name {
			continue
		}
		s.Waiting = append(s.Waiting, l.key)
		for _, f := range l.flows {
			w := f.waiters[0]
			oldest := Waiters{Depth: len(f.waiters), Oldest: now.Sub(w.call.Arrived)}
			if patience := w.call.Deadline.Sub(w.call.Arrived); patience > 0 {
				oldest.Urgency = min(1, oldest.Oldest.Seconds()/patience.Seconds())
			}
			s.Queue[l.rank].merge(oldest)
			name := w.blocker().limit.name
			if waiting[name] += len(f.waiters); waiting[name] > waiting[s.Binding] {
				s.Binding = name
			}
		}
	}
	slices.Sort(s.Waiting)
	s.Waiting = slices.Compact(s.Waiting)
	for _, m := range a.models {
		s.Slowed = s.Slowed || m.slow.at(now) > 0 || !m.answered && m.gate.awaited(len(m.gate.blocked)-1)
	}
	for _, p := range t.pauses {
		if p.Account == a.Name && p.Until.After(now) && !slices.Contains(s.Pauses, p.Pause) {
			s.Pauses = append(s.Pauses, p.Pause)
		}
	}
	for key := range t.parks {
		if p := t.parked(key, now); p != nil && p.Account == a.Name {
			s.Parks = append(s.Parks, p.Park)
		}
	}
	slices.SortFunc(s.Pauses, func(a, b Pause) int { return cmp.Or(cmp.Compare(a.Model, b.Model), a.Until.Compare(b.Until)) })
	slices.SortFunc(s.Parks, func(a, b Park) int {
		return cmp.Or(cmp.Compare(a.Model, b.Model), cmp.Compare(a.Credential, b.Credential))
	})
	for i := range t.setup.Accounts {
		if other := t.accounts[t.setup.Accounts[i].Name]; other != a && t.oneScope(a, other) {
			s.SameScopeAs = append(s.SameScopeAs, other.Name)
		}
	}
	return s
}

// oneScope reports whether two accounts draw on the same allowance, and the set-up does not say so.
func (t *tenant) oneScope(a, b *account) bool {
	if a.URL() != b.URL() || a.Project != b.Project {
		return false
	}
	root := func(a *account) *domain.Account {
		lineage := t.setup.Lineage(a.Account)
		return lineage[len(lineage)-1]
	}
	organization := cmp.Or(a.organization, a.Organization)
	sameOrganization := organization != "" && organization == cmp.Or(b.organization, b.Organization)
	sameCredential := a.Organization == b.Organization && slices.ContainsFunc(a.prints, func(p string) bool { return slices.Contains(b.prints, p) })
	return (sameOrganization || sameCredential) && root(a) != root(b)
}

func (a *account) lastHour(now time.Time) []Minute {
	return slices.DeleteFunc(slices.Clone(a.minutes), func(m Minute) bool { return now.Sub(m.Start) >= minutesKept*time.Minute })
}
