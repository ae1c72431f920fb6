package domain

import (
	"cmp"
	"math"
	"strings"
	"time"
)

// ScopeKind is what a limit attaches to.
type ScopeKind string

// The kinds of scope.
const (
	ScopeAccount ScopeKind = "account"
	ScopeKey     ScopeKind = "key"
	ScopeTenant  ScopeKind = "tenant"
)

// Scope is the account, key or tenant that a limit attaches to.
type Scope struct {
	Kind ScopeKind
	Name string
}

func (s Scope) String() string { return string(s.Kind) + " " + s.Name }

// defaultReserve is the share of an account's or tenant's limit that background calls leave alone.
const defaultReserve = 0.2

// Rule is a limit as it is enforced: in its scope, with every default filled in.
type Rule struct {
	Limit            *Limit
	Scope            Scope
	Formerly         FormerNames // of the scope
	Refill           Refill      // empty for a limit with no period
	Burst            int64
	Zone             *time.Location
	Reserve          float64
	CachedInput      bool
	OutputCap        bool
	OutputMultiplier float64
}

// Rules lists all of the tenant's limits: its accounts', its keys' and its own.
func (t *Tenant) Rules() []Rule {
	var rules []Rule
	add := func(scope Scope, formerly FormerNames, provider Provider, limits []Limit) {
		for i := range limits {
			rule := NewRule(&limits[i], scope, provider, t.Location())
			rule.Formerly = formerly
			rules = append(rules, rule)
		}
	}
	for _, a := range t.Accounts {
		add(Scope{ScopeAccount, a.Name}, a.Formerly, a.Provider, a.Limits)
	}
	for _, k := range t.Keys {
		add(Scope{ScopeKey, k.Name}, k.Formerly, "", k.Limits)
	}
	add(Scope{ScopeTenant, t.Name}, nil, "", t.Limits)
	return rules
}

// Lineage lists the accounts whose limits apply to a call on a: itself, then its parents.
func (t *Tenant) Lineage(a *Account) []*Account {
	var accounts []*Account
	for ; a != nil; a = t.Account(a.Parent) {
		accounts = append(accounts, a)
	}
	return accounts
}

// NewRule fills in a limit's defaults. The provider is empty unless the scope is an account.
func NewRule(l *Limit, scope Scope, provider Provider, tenantZone *time.Location) Rule {
	r := Rule{
		Limit:            l,
		Scope:            scope,
		Refill:           cmp.Or(l.Refill, defaultRefill(l, provider)),
		Burst:            cmp.Or(l.Burst, l.Value),
		Zone:             tenantZone,
		Reserve:          valueOr(l.Reserve, defaultReserve),
		CachedInput:      valueOr(l.Counts.CachedInput, provider != Anthropic || l.Kind == KindRequestTokens),
		OutputCap:        valueOr(l.Counts.OutputCap, provider == AzureOpenAI),
		OutputMultiplier: valueOr(l.Counts.OutputMultiplier, 1),
	}
	if scope.Kind == ScopeKey {
		r.Reserve = valueOr(l.Reserve, 0)
	}
	if zone := cmp.Or(l.Timezone, providerZone(l, provider)); zone != "" {
		r.Zone = location(zone)
	}
	return r
}

func valueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}

func defaultRefill(l *Limit, provider Provider) Refill {
	switch {
	case l.Per == 0:
		return ""
	case l.Kind == KindSpend && (l.Per == PerDay || l.Per == PerMonth):
		return RefillCalendar
	case l.Burst > 0: // only a bucket has a burst
		return RefillContinuous
	case l.Kind == KindSpend:
		return RefillWindow
	case provider == OpenAI, provider == Anthropic:
		return RefillContinuous
	case provider == Gemini && l.Per == PerDay:
		return RefillCalendar
	case provider == AzureOpenAI && l.Kind == KindRequests && l.Per == PerMinute: // checked every 1 or 10 s
		return RefillPaced
	default:
		return RefillWindow
	}
}

// providerZone is the zone in which the provider resets a limit that it sets, if it has one.
func providerZone(l *Limit, provider Provider) string {
	switch {
	case l.Source.Kind == SourceOwnPolicy, l.Kind == KindSpend && l.Source.Kind == "":
		return ""
	case provider == Gemini:
		return "America/Los_Angeles"
	case provider == OpenAI, provider == Anthropic:
		return "UTC"
	default:
		return ""
	}
}

// Name is how refusals, alerts and pages call the limit: "account claude: output tokens per minute".
func (r *Rule) Name() string { return r.Scope.String() + ": " + r.Limit.Name() }

// Name describes the limit within its scope: "output tokens per minute (claude-sonnet-4-*)".
func (l *Limit) Name() string {
	name := l.Kind.Noun()
	if l.Per != 0 {
		name += " per " + l.Per.String()
	}
	if l.EachModel {
		name += ", each model"
	}
	if l.EachUser {
		name += ", each user"
	}
	if len(l.Models) > 0 {
		name += " (" + strings.Join(l.Models, ", ") + ")"
	}
	return name
}

// Period is the calendar period that holds now.
func (r *Rule) Period(now time.Time) Period { return r.Limit.Per.Calendar(now, r.Zone) }

// Value is what the limit allows at now: its own value, or a raise for this period.
func (r *Rule) Value(now time.Time) int64 {
	return max(r.Limit.Value, r.adjustment(r.Limit.Raise, now))
}

// Outside is what was used in the period that holds now without going through Sluice.
func (r *Rule) Outside(now time.Time) int64 { return r.adjustment(r.Limit.Outside, now) }

func (r *Rule) adjustment(a Adjustment, now time.Time) int64 {
	if a.Amount == 0 || r.Refill != RefillCalendar || !r.Period(now).Contains(a.At) {
		return 0
	}
	return a.Amount
}

// Use is what some attempts used, in the terms that any limit can count.
type Use struct {
	Attempts int64
	Tokens
	OutputCap int64 // the output caps, or the output where a call stated none
	Spend     Nanos // the cost, or the worst case where usage was never learnt
}

// Count is how much of the limit the use takes.
func (r *Rule) Count(u Use) int64 {
	input := u.Input + u.CacheWrite
	if r.CachedInput {
		input += u.CachedInput
	}
	output := u.Output
	if r.OutputCap {
		output = max(output, u.OutputCap)
	}
	output = int64(math.Ceil(float64(output) * r.OutputMultiplier))
	switch r.Limit.Kind {
	case KindInputTokens:
		return input
	case KindOutputTokens:
		return output
	case KindTokens, KindRequestTokens:
		return input + output
	case KindSpend:
		return int64(u.Spend)
	default:
		return u.Attempts
	}
}
