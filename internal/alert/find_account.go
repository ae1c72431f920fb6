package alert

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sluice/domain"
	"sluice/limiter"
)

// Trouble stays high when highMinutes of the last troubleMinutes each had minTrouble attempts or more, and their share.
const (
	troubleMinutes = 5
	highMinutes    = 3
	minTrouble     = 3
	throttledShare = 0.1
	failedShare    = 0.2
)

// A backlog is a call that has waited for this share of the time until its deadline, and for more than a moment.
const (
	backlogUrgency = 0.75
	backlogAge     = 3 * time.Second
)

// spentBelow is the share of a quota that may be left when a provider refuses a call for lack of it.
const spentBelow = 0.02

// parkAlerts tells apart the ways in which a provider stops an account, since each needs its own action.
var parkAlerts = map[domain.Cause]struct {
	kind          domain.AlertKind
	title, action string
}{
	domain.CauseSpendCap: {domain.AlertProviderSpendCap, "has reached a spend cap at the provider",
		"Raise the spend cap in the provider's console, then resume the account on the overview; or wait for its next period. Raising a limit in Sluice does not help."},
	domain.CauseNoCredit: {domain.AlertNoCredit, "has no credit left at the provider",
		"Buy credit or mend the payment method in the provider's console, then resume the account on the overview. Waiting does not help."},
	domain.CauseDailyQuota: {domain.AlertDailyQuota, "has spent its daily quota at the provider",
		"Wait for the reset, route calls to another account or model, or ask the provider for a higher quota."},
	domain.CauseBadCredential: {domain.AlertBadCredential, "has a credential that the provider refuses",
		"Make a new credential in the provider's console, and replace this one on the account's page."},
}

func (s *survey) findOnAccount(a *limiter.AccountStatus) {
	for _, park := range a.Parks {
		s.addPark(a, park, "")
	}
	for _, pause := range a.Pauses {
		if l := s.spentQuota(a.Name, pause.Model); l != nil && len(a.Parks) == 0 {
			s.addPark(a, limiter.Park{Model: l.Observed.Model, Cause: domain.CauseDailyQuota, Resets: pause.Until}, l.Rule.Name())
			break
		}
	}
	s.findBacklog(a)
	if a.InFlight > 0 || slices.ContainsFunc(a.Pauses, func(p limiter.Pause) bool { return p.Until.Sub(s.now) < lately }) {
		s.lookBy(s.now.Add(restlessGap))
	}
	recent := a.Minutes
	for len(recent) > 0 && s.now.Sub(recent[0].Start) >= troubleMinutes*time.Minute {
		recent = recent[1:]
	}
	if bad, of, high := staysHigh(recent, throttledShare, func(m limiter.Minute) int { return m.Throttled }); high {
		s.add(domain.Alert{
			Kind: domain.AlertThrottling, Account: a.Name, Title: "Account " + a.Name + " keeps being throttled",
			Message: fmt.Sprintf("The provider throttled %s of %s attempts in the last %d minutes.", bad, of, troubleMinutes),
			Action:  "Compare the recorded limits with the provider's console, and look for anything that uses the account without going through Sluice.",
		}, a.Name)
	}
	if bad, of, high := staysHigh(recent, failedShare, func(m limiter.Minute) int { return m.Failed }); high && len(a.Parks) == 0 {
		s.add(domain.Alert{
			Kind: domain.AlertFailures, Account: a.Name, Title: "Account " + a.Name + " keeps failing",
			Message: fmt.Sprintf("%s of %s attempts failed at the provider in the last %d minutes.", bad, of, troubleMinutes),
			Action:  "See the causes in the failures report, and the provider's status page. A route with a second target keeps calls going meanwhile.",
		}, a.Name)
	}
}

// spentQuota returns the quota that a pause is down to, or nil. A provider whose daily quota refills all day
// reports a spent one as a throttle, which pauses the account and does not park it.
func (s *survey) spentQuota(account, model string) *limiter.LimitStatus {
	for i := range s.status.Limits {
		l := &s.status.Limits[i]
		if reportedSpent(l) && l.Rule.Scope.Name == account && (model == "" || model == l.Observed.Model) {
			return l
		}
	}
	return nil
}

// stillPaused holds the alert about such a quota over a restart, which forgets the pause, unless calls get through again.
func (s *survey) stillPaused(a *domain.Alert) bool {
	return a.Limit != "" && s.now.Before(a.ResetsAt) && !slices.ContainsFunc(s.status.Accounts, func(account limiter.AccountStatus) bool {
		return account.Name == a.Account && slices.ContainsFunc(account.Minutes, func(m limiter.Minute) bool {
			return m.Start.After(a.OpenedAt) && m.Admitted > m.Throttled+m.Failed
		})
	})
}

func reportedSpent(l *limiter.LimitStatus) bool {
	o := l.Observed
	return o != nil && l.Rule.Limit.IsQuota() && o.Remaining >= 0 && float64(o.Remaining) <= spentBelow*float64(o.Value)
}

func staysHigh(minutes []limiter.Minute, share float64, count func(limiter.Minute) int) (bad, of string, high bool) {
	var trouble, attempts, highs int
	for _, m := range minutes {
		n := count(m)
		trouble, attempts = trouble+n, attempts+m.Admitted
		if n >= minTrouble && float64(n) >= share*float64(m.Admitted) {
			highs++
		}
	}
	return domain.Count(int64(trouble)), domain.Count(int64(max(attempts, trouble))), highs >= highMinutes
}

func (s *survey) addPark(account *limiter.AccountStatus, park limiter.Park, limit string) {
	words := parkAlerts[park.Cause]
	a := domain.Alert{
		Kind: words.kind, Account: account.Name, Model: park.Model, Limit: limit, ResetsAt: park.Resets.UTC(), Stops: true, Reported: park.Reported,
		Title: "Account " + account.Name + " " + words.title, Action: words.action,
		Message: "Calls" + ifAny(" for ", park.Model, "") + " cannot go to it until that changes.",
	}
	if park.Credential != "" {
		refused := 0
		for _, p := range account.Parks {
			if p.Credential != "" {
				refused++
			}
		}
		a.Message = "The provider refuses the credential with the fingerprint " + park.Credential + "."
		if setup := s.tenant.Account(account.Name); setup != nil && refused < len(setup.Credentials) {
			a.Message, a.Stops = a.Message+" Calls go on with the others.", false
		}
	}
	if !park.Resets.IsZero() {
		a.Message += " It resets on " + s.when(park.Resets) + "."
	}
	if park.Cause != domain.CauseBadCredential { // that refusal may quote part of the credential
		a.Message += ifAny(" The provider says: “", domain.Clean(park.Message, 2*domain.MaxLabel), "”")
	}
	s.add(a, account.Name, park.Model, park.Credential)
}

func (s *survey) findBacklog(a *limiter.AccountStatus) {
	if a.Queue.Depth() == 0 {
		return
	}
	s.lookBy(s.now.Add(lookGap))
	for rank, w := range a.Queue {
		if w.Urgency < backlogUrgency || w.Oldest < backlogAge {
			continue
		}
		s.add(domain.Alert{
			Kind: domain.AlertBacklog, Account: a.Name, Limit: a.Binding, Title: "Account " + a.Name + " has a queue that nears its callers' deadlines",
			Message: fmt.Sprintf("The oldest %s call has waited %s, which is %.0f%% of its time. The queue holds %s, waiting for %s.",
				domain.Priorities[rank], domain.Span(w.Oldest), w.Urgency*full, domain.Count(int64(a.Queue.Depth())), cmp.Or(a.Binding, "their turn")),
			Action: "Send bulk work as jobs or at background priority, add a target to the route, or ask the provider for more. The planner says how much.",
		}, a.Name)
		return
	}
}

// ifAny frames a text, unless it is empty.
func ifAny(before, text, after string) string {
	if text == "" {
		return ""
	}
	return before + text + after
}
