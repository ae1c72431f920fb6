package alert

import (
	"context"
	"slices"
	"strings"
	"time"

	"sluice/domain"
	"sluice/limiter"
)

const (
	// restlessGap is the time between looks at a tenant whose calls could be waiting, which the log does not show yet.
	restlessGap = 5 * time.Second
	// lately is how long traffic or a refusal counts as going on.
	lately = 5 * time.Minute
)

// How long a condition must stay away before its alert resolves.
const (
	parkCalm     = 2 * time.Second // lets word of a park reach every node
	degradedCalm = 15 * time.Second
	usualCalm    = 5 * time.Minute
	unpricedCalm = 7 * 24 * time.Hour
)

// survey is the conditions that hold for a tenant at one moment. It touches no database.
type survey struct {
	news
	status limiter.Status
	now    time.Time

	found []domain.Alert
	next  time.Time // when a condition could arise with no traffic
}

func (a *Alerts) survey(ctx context.Context, told news) *survey {
	s := &survey{news: told, status: a.cfg.Limiter.Risks(ctx, told.tenant.ID, forecastBelow)}
	s.now = s.status.At.UTC()
	for i := range s.status.Limits {
		s.findOnLimit(&s.status.Limits[i])
	}
	for i := range s.status.Accounts {
		s.findOnAccount(&s.status.Accounts[i])
	}
	s.findInSetup()
	s.findReported()
	if s.status.Degraded && s.active() {
		s.add(domain.Alert{
			Kind: domain.AlertDegraded, Title: "The shared limit store is out of reach",
			Message: "Sluice cannot reach Redis. Each node keeps to its share of the rates, and calls under a spend cap or quota are refused.",
			Action:  "Ask whoever runs Sluice to check Redis. Sluice recovers by itself once it answers.",
			Stops:   slices.ContainsFunc(s.status.Limits, func(l limiter.LimitStatus) bool { return isCap(l.Rule.Limit) }),
		})
	}
	return s
}

// add notes a condition. Its kind and these parts identify it, unless it has a subject already.
func (s *survey) add(a domain.Alert, parts ...string) {
	if a.Subject == "" {
		a.Subject = subject(a.Kind, parts...)
		a.Topic = a.Subject
	}
	s.found = append(s.found, a)
}

// subject joins with a character that no name can hold.
func subject(kind domain.AlertKind, parts ...string) string {
	return string(kind) + "\t" + strings.Join(parts, "\t")
}

func (s *survey) lookBy(t time.Time) { s.next = domain.Sooner(s.next, t) }

func (s *survey) active() bool { return s.now.Sub(s.traffic) < lately }

// when spells a moment in the tenant's zone.
func (s *survey) when(t time.Time) string {
	return t.In(s.tenant.Location()).Format("Mon 2 Jan 2006 at 15:04 MST")
}

// judgement is where an open alert stands.
type judgement struct {
	holds bool
	calm  time.Duration // 0 when the end is certain, as after a raise or a reset
	fades bool          // it can end with no traffic and no change
}

func (s *survey) judge(a *domain.Alert) judgement {
	found := slices.ContainsFunc(s.found, func(f domain.Alert) bool { return f.Subject == a.Subject })
	account := s.tenant.Account(a.Account)
	if a.Account != "" && account == nil {
		return judgement{}
	}
	switch a.Kind {
	case domain.AlertSpendCap, domain.AlertQuota, domain.AlertForecast:
		return s.judgeUse(a, found)
	case domain.AlertDrift:
		l := s.limit(a)
		// A node that has seen no header yet knows nothing either way.
		return judgement{holds: found || l != nil && l.Observed == nil && l.Rule.Limit.Value == a.Room, calm: parkCalm}
	case domain.AlertStale:
		return judgement{holds: found}
	case domain.AlertUnpriced:
		if s.tenant.Price(account, a.Model) != nil {
			return judgement{}
		}
		return judgement{holds: found, calm: unpricedCalm, fades: true}
	case domain.AlertDegraded:
		return judgement{holds: s.status.Degraded, calm: degradedCalm, fades: true}
	case domain.AlertThrottling, domain.AlertFailures, domain.AlertBacklog:
		return judgement{holds: found, calm: usualCalm, fades: true}
	default: // a park, which a node that is cut off may not know of
		if a.Reported {
			return s.judgeReported(a, found)
		}
		return judgement{holds: found || s.status.Degraded || s.stillPaused(a), calm: parkCalm, fades: true}
	}
}

// limit returns the one that an alert is about, or nil. The ID of an observed limit is unique only within its account.
func (s *survey) limit(a *domain.Alert) *limiter.LimitStatus {
	for i := range s.status.Limits {
		if l := &s.status.Limits[i]; l.Rule.Limit.ID == a.LimitID && (a.Account == "" || l.Rule.Scope.Name == a.Account) {
			return l
		}
	}
	return nil
}

// scoped starts an alert about an account's, a key's or the tenant's limits.
func scoped(kind domain.AlertKind, scope domain.Scope) domain.Alert {
	a := domain.Alert{Kind: kind}
	switch scope.Kind {
	case domain.ScopeAccount:
		a.Account = scope.Name
	case domain.ScopeKey:
		a.Key = scope.Name
	}
	return a
}

// who starts a sentence with a scope.
func who(scope domain.Scope) string {
	text := scope.String()
	return strings.ToUpper(text[:1]) + text[1:]
}
