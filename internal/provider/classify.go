package provider

import (
	"bytes"
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"sluice/domain"
)

// fault is a provider's error, in whichever envelope it came.
type fault struct {
	status              int
	header              http.Header
	now                 time.Time
	error               gjson.Result
	kind, code, message string
}

// No provider's error is longer. One that quotes a whole request is read as far as this.
const maxErrorBody = 64 << 10

func readFault(status int, h http.Header, body []byte, now time.Time) *fault {
	f := &fault{status: status, header: h, now: now}
	body = bytes.TrimLeft(body[:min(len(body), maxErrorBody)], "[ \t\r\n") // Gemini's may be a stream's one element
	if !hasPrefix(body, "{") {
		return f
	}
	f.error = gjson.ParseBytes(body)
	if inner := f.error.Get("error"); inner.IsObject() {
		f.error = inner
	}
	f.kind, f.code = f.error.Get("type").Str, f.error.Get("code").String()
	f.message = cmp.Or(f.error.Get("message").String(), f.error.Get("error").Str, f.error.Get("detail").String())
	return f
}

func (f *fault) says(phrases ...string) bool { return mentions(f.message, phrases...) }

// mentions looks for lower-case phrases in text of any case.
func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// Classify tells what an answer with a status of 300 or more means.
// Nothing that a caller can get a provider to say gives a verdict on the account: such a verdict is Personal.
func Classify(account *domain.Account, status int, h http.Header, body []byte, now time.Time) domain.Verdict {
	f := readFault(status, h, body, now)
	v := f.byStatus()
	v.Delay, v.HasDelay = retryAfter(h, now)
	switch account.Provider.API() {
	case domain.AnthropicAPI:
		f.anthropic(&v)
	case domain.GeminiAPI:
		f.gemini(&v)
	default:
		f.openAI(&v, account)
	}
	switch first(h, "X-Should-Retry") {
	case "false":
		v.Final = true
	case "true":
		if v.Cause == domain.CauseBadRequest {
			v.Cause = domain.CauseServerError
		}
	}
	v.Message = domain.Clean(cmp.Or(withoutCredentials(f.message, account), http.StatusText(status)), domain.MaxMessage)
	return v
}

// Classify is the package's Classify, with what only the request can tell.
func (r *Request) Classify(account *domain.Account, status int, h http.Header, body []byte, now time.Time) domain.Verdict {
	v := Classify(account, status, h, body, now)
	billing := status == http.StatusBadRequest && v.Cause.Parks() && mentions(v.Message, billingWords...) &&
		accountCodes[readFault(status, h, body, now).anthropicCode()] == ""
	if v.Message = r.withoutPrompt(v.Message); billing && !mentions(v.Message, billingWords...) {
		v.Personal = true // the words may be the caller's own
	}
	if r.Op == Unmetered || r.Op.Free() { // these have limits and permissions of their own
		v.Personal, v.Readings = true, nil
	}
	// Gemini and Anthropic refuse a prompt that is larger than the limit as they would any other.
	if v.Cause != domain.CauseThrottle || r.API == domain.OpenAIAPI || r.API == domain.AnthropicAPI && r.Size.Cacheable {
		return v
	}
	for _, limit := range v.Readings {
		if limit.Kind == domain.KindInputTokens && r.Size.Input > limit.Value {
			v.Cause, v.Personal, v.Final = domain.CauseTooLarge, true, true
		}
	}
	return v
}

func (f *fault) byStatus() domain.Verdict {
	switch status := f.status; {
	case status == http.StatusTooManyRequests:
		return domain.Verdict{Cause: domain.CauseThrottle}
	case status == http.StatusUnauthorized:
		// A key may be good for some endpoints only.
		return domain.Verdict{Cause: domain.CauseBadCredential, Personal: f.says("scope", "permission", "data action", "not supported")}
	case status == http.StatusPaymentRequired:
		return domain.Verdict{Cause: domain.CauseNoCredit}
	case status == http.StatusForbidden: // may be for one model, file or feature
		return domain.Verdict{Cause: domain.CauseBadCredential, Personal: true}
	case status == http.StatusRequestEntityTooLarge:
		return domain.Verdict{Cause: domain.CauseTooLarge, Personal: true}
	case status == http.StatusRequestTimeout, status == http.StatusGatewayTimeout, status == 524:
		return domain.Verdict{Cause: domain.CauseTimeout}
	case status == http.StatusServiceUnavailable, status == 529:
		return domain.Verdict{Cause: domain.CauseOverload}
	case status == http.StatusConflict:
		return domain.Verdict{Cause: domain.CauseServerError, Personal: true}
	case status == http.StatusNotImplemented:
		return domain.Verdict{Cause: domain.CauseServerError, Personal: true, Final: true}
	case status >= 500 || status < 400: // redirects are never followed
		return domain.Verdict{Cause: domain.CauseServerError, Final: status < 400}
	case f.code == "context_length_exceeded", f.kind == "exceed_context_size_error",
		f.says("prompt is too long", "maximum context length", "exceeds the maximum number of tokens allowed", "exceed context limit"):
		return domain.Verdict{Cause: domain.CauseContextTooLong, Personal: true}
	default:
		return domain.Verdict{Cause: domain.CauseBadRequest, Personal: true}
	}
}

var (
	statedDelay = regexp.MustCompile(`(?i)(?:try again|retry) (?:in|after) (?:((?:[\d.]+(?:ms|h|m|s))+)\b|(\d+) seconds?)`)
	echoedKey   = regexp.MustCompile(`(?i)(key provided: )\S+`)
)

// delayInMessage prefers the wait that the message names, which is finer than a header's whole seconds.
func (f *fault) delayInMessage(v *domain.Verdict) bool {
	m := statedDelay.FindStringSubmatch(f.message)
	if m == nil {
		return false
	}
	d := goDuration(cmp.Or(m[1], m[2]+"s"))
	if !v.HasDelay || first(f.header, "Retry-After-Ms") == "" && (v.Delay-d).Abs() <= time.Second {
		v.Delay, v.HasDelay = d, true
	}
	return true
}

// MinCredential is the shortest credential that is kept out of errors.
// A shorter one is a stand-in for a host that needs none, and would match ordinary words.
const MinCredential = 6

func withoutCredentials(message string, account *domain.Account) string {
	for _, credential := range account.Credentials {
		if len(credential) >= MinCredential {
			message = strings.ReplaceAll(message, credential.Reveal(), credential.String())
		}
	}
	return echoedKey.ReplaceAllString(message, "${1}[secret].")
}

// reading is a limit that an error names. It is nil if the value is none.
func reading(kind domain.Kind, per domain.Per, value string) []domain.Reading {
	n := amount(strings.ReplaceAll(value, ",", ""))
	if n <= 0 {
		return nil
	}
	return []domain.Reading{{Kind: kind, Per: per, Value: n, Remaining: -1}}
}
