package provider

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"sluice/domain"
)

var (
	anthropicLimit = regexp.MustCompile(`([\d,]+) (requests|input tokens|output tokens|tokens) per (minute|day)`)
	resumeDate     = regexp.MustCompile(`(\d{4}-\d\d-\d\d)(?:(?: at |T)(\d\d:\d\d))?`)
)

// accountCodes say that no call will pass with this credential.
var accountCodes = map[string]domain.Cause{
	"enforced_spend_limit_reached":       domain.CauseSpendCap,
	"contract_spend_limit_reached":       domain.CauseSpendCap,
	"organization_on_hold":               domain.CauseBadCredential,
	"cmek_key_disabled":                  domain.CauseBadCredential,
	"cmek_key_network_blocked":           domain.CauseBadCredential,
	"claude_code_key_creator_not_member": domain.CauseBadCredential,
}

func (f *fault) anthropicCode() string { return f.error.Get("details.error_code").Str }

func (f *fault) anthropic(v *domain.Verdict) {
	code := f.anthropicCode()
	switch {
	case accountCodes[code] == domain.CauseBadCredential:
		v.Cause, v.Personal = domain.CauseBadCredential, false
	case accountCodes[code] == domain.CauseSpendCap,
		f.states("you have reached your specified", "api usage limit"),
		f.status == http.StatusTooManyRequests && f.says("spend limit", "spend cap", "spending limit", "api usage limit"):
		v.Cause, v.Personal, v.Resets = domain.CauseSpendCap, false, f.resumes()
	case f.states("credit balance"):
		v.Cause, v.Personal = domain.CauseNoCredit, false
	case f.states("organization has been disabled"):
		v.Cause, v.Personal = domain.CauseBadCredential, false
	case f.kind == "timeout_error":
		v.Cause = domain.CauseTimeout
	case f.kind == "overloaded_error":
		v.Cause = domain.CauseOverload
	case f.status == http.StatusTooManyRequests:
		f.anthropicThrottle(v, code)
	}
}

// One of billingWords is in each 400 that is about the account and not the call, unless it has a code.
var billingWords = []string{"specified", "limit", "balance", "disabled"}

// quoting is how a complaint sets off what the caller wrote: in quotes, or before or after a colon.
var quoting = regexp.MustCompile("[\"`]|: |(^|\\W)'")

// states reports whether a 400 has one of the phrases in a sentence of the provider's own.
func (f *fault) states(phrases ...string) bool {
	return f.status == http.StatusBadRequest && len(f.message) < 400 && f.says(phrases...) && !quoting.MatchString(f.message)
}

func (f *fault) anthropicThrottle(v *domain.Verdict, code string) {
	if code == "ramp_limit_exceeded" || f.says("increase rate", "ramp limit") {
		v.Cause = domain.CauseRamp
	}
	feature := code != "" && code != "ramp_limit_exceeded" && code != "rate_limit_exceeded"
	v.Personal = feature || f.says("fast mode", "long context", "web search", "compilation") ||
		first(f.header, "Anthropic-Fast-Input-Tokens-Remaining") == "0" || first(f.header, "Anthropic-Fast-Output-Tokens-Remaining") == "0"
	m := anthropicLimit.FindStringSubmatch(f.message)
	if m == nil || v.Personal || v.Cause == domain.CauseRamp { // a ramp's figure is its step
		return
	}
	per := domain.PerMinute
	if m[3] == "day" {
		per = domain.PerDay
	}
	if v.Readings = reading(domain.Kind(strings.ReplaceAll(m[2], " ", "_")), per, m[1]); v.Readings != nil {
		v.Readings[0].Project = f.says("workspace")
	}
}

func (f *fault) resumes() time.Time {
	m := resumeDate.FindStringSubmatch(f.message)
	if m == nil {
		return time.Time{}
	}
	t, _ := time.Parse("2006-01-0215:04", (m[1] + m[2] + "00:00")[:len("2006-01-0215:04")])
	return f.ahead(t)
}
