package provider

import (
	"strings"
	"testing"

	"sluice/domain"
)

// summary is the verdict in the words of the tables below.
func summary(v domain.Verdict) string {
	text := string(v.Cause)
	if v.Personal {
		text += " personal"
	}
	if v.Final {
		text += " final"
	}
	if v.HasDelay {
		text += " wait " + v.Delay.String()
	}
	if !v.Resets.IsZero() {
		text += " until " + v.Resets.UTC().Format("01-02 15:04")
	}
	return strings.TrimSpace(text + " " + describe(v.Readings))
}

type errorCase struct {
	status             int
	header, body, want string
}

func classifies(t *testing.T, account *domain.Account, cases []errorCase) {
	t.Helper()
	for _, c := range cases {
		equal(t, c.body, summary(Classify(account, c.status, header(c.header), []byte(c.body), now)), c.want)
	}
}

func openAIError(kind, code, message string) string {
	return `{"error":{"message":` + quote(message) + `,"type":"` + kind + `","param":null,"code":"` + code + `"}}`
}

func TestOpenAIErrors(t *testing.T) {
	e := openAIError
	classifies(t, openAI, []errorCase{
		{429, "Retry-After: 1", e("tokens", "rate_limit_exceeded", "Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000, Used 29900, Requested 385. Please try again in 570ms. Visit"), "throttle wait 570ms 100/30000 tokens per minute in 0s"},
		{429, "", e("requests", "rate_limit_exceeded", "on requests per day (RPD): Limit 10000, Used 10000, Requested 1. Please try again in 8.64s."), "throttle wait 8.64s 0/10000 requests per day in 0s"},
		{429, "", e("tokens", "rate_limit_exceeded", "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000."), "too_large personal final -1/30000 tokens per minute in 0s"},
		{429, "", e("tokens", "rate_limit_exceeded", "Rate limit reached for gpt-4.1-long-context on tokens per min (TPM): Limit 9, Used 9, Requested 1."), "throttle personal"},
		{429, "", e("rate_limit_error", "slow_down", ""), "ramp"},
		{503, "", e("", "slow_down", ""), "ramp"},
		{429, "", e("insufficient_quota", "credit_balance_exhausted", ""), "no_credit"},
		{429, "", e("", "insufficient_quota", "You exceeded your current quota"), "no_credit"},
		{429, "", e("insufficient_quota", "organization_spend_limit_exceeded", ""), "spend_cap"},
		{429, "", e("", "project_spend_limit_exceeded", ""), "spend_cap"},
		{429, "", e("", "organization_usage_limit_exceeded", ""), "spend_cap"},
		{429, "", e("", "resource_unavailable", ""), "overload personal"},
		{503, "", e("service_unavailable_error", "server_is_overloaded", ""), "overload"},
		{401, "", e("invalid_request_error", "invalid_api_key", "Incorrect API key provided"), "bad_credential"},
		{401, "", e("invalid_request_error", "", "Missing scopes: api.responses.write."), "bad_credential personal"},
		{403, "", e("invalid_request_error", "model_not_found", "Project does not have access to model x"), "bad_credential personal"},
		{400, "", e("invalid_request_error", "context_length_exceeded", ""), "context_too_long personal"},
		{400, "", e("invalid_request_error", "unknown_parameter", "Unknown parameter: 'insufficient_quota spend limit'"), "bad_request personal"},
		{502, "", "<html>Bad gateway</html>", "server_error"},
		{302, "", "", "server_error final"},
	})
}

func TestOtherHostsErrors(t *testing.T) {
	classifies(t, azure, []errorCase{
		{429, "", `{"error":{"code":"RateLimitReached","message":"Please retry after 6 seconds."}}`, "throttle wait 6s"},
	})
	classifies(t, compatible, []errorCase{
		{413, "", openAIError("tokens", "rate_limit_exceeded", "Request too large for model on tokens per minute (TPM): Limit 6000, Requested 9000"), "too_large personal final -1/6000 tokens per minute in 0s"},
		{429, "", openAIError("tokens", "rate_limit_exceeded", "Please try again in 2m59.56s."), "throttle wait 2m59.56s"},
		{402, "", `{"error":{"code":402,"message":"Insufficient credits"}}`, "no_credit"},
		{402, "", `{"error":{"code":402,"message":"This request requires more credits, or fewer max_tokens."}}`, "no_credit personal"},
		{402, "Retry-After: 2", `{"error":{"code":402,"metadata":{"reason":"in_flight_budget_exhausted"}}}`, "throttle wait 2s"},
		{403, "", `{"error":{"code":403,"message":"Key limit exceeded (monthly limit)"}}`, "spend_cap"},
		{403, "", `{"error":{"code":403,"message":"Flagged","metadata":{"flagged_input":"Key limit exceeded"}}}`, "bad_request personal"},
		{401, "", `{"error":{"code":401,"metadata":{"provider_name":"Other"}}}`, "bad_credential personal"},
		{429, "X-RateLimit-Reset: 1798891205000", `{"error":{"code":429}}`, "throttle wait 5s"},
		{429, "X-RateLimit-Reset: 1798934400000", `{"error":{"message":"Rate limit exceeded: free-models-per-day"}}`, "daily_quota personal until 01-03 00:00"},
		{429, "X-RateLimit-Reset: 3", openAIError("dynamic_token_limited", "", ""), "throttle wait 3s"},
		{429, "X-RateLimit-Limit-Req-Minute: 0", `{"message":"Rate limit exceeded"}`, "daily_quota personal final"},
		{401, "", `{"detail":"Unauthorized"}`, "bad_credential"},
		{503, "", `{"error":"server busy, please try again"}`, "overload"},
		{400, "", `{"error":{"code":400,"type":"exceed_context_size_error"}}`, "context_too_long personal"},
	})
}

func anthropicError(kind, code, message string) string {
	return `{"type":"error","error":{"type":"` + kind + `","message":` + quote(message) + `,"details":{"error_code":"` + code + `"}}}`
}

func TestAnthropicErrors(t *testing.T) {
	const rate, bad = "rate_limit_error", "invalid_request_error"
	e := anthropicError
	classifies(t, anthropic, []errorCase{
		{429, "Retry-After: 3", e(rate, "", "This request would exceed your rate limit of 30,000 input tokens per minute."), "throttle wait 3s -1/30000 input_tokens per minute in 0s"},
		{429, "", e(rate, "", "Error"), "throttle"},
		{429, "Retry-After: 9", e(rate, "ramp_limit_exceeded", "The step is 50,000 input tokens per minute."), "ramp wait 9s"},
		{429, "Retry-After: 9", e(rate, "schema_compilation_rate_limit_exceeded", ""), "throttle personal wait 9s"},
		{429, "Anthropic-Fast-Output-Tokens-Remaining: 0", e(rate, "", "limit of 10 output tokens per minute"), "throttle personal"},
		{429, "", e(rate, "enforced_spend_limit_reached", "You will regain access on 2027-02-01 at 00:00 UTC."), "spend_cap until 02-01 00:00"},
		{429, "", e(rate, "contract_spend_limit_reached", "Until 2999-01-01."), "spend_cap"},
		{429, "", e(rate, "", "You have reached your monthly spend limit."), "spend_cap"},
		{429, "Retry-After: 60", e(rate, "", "You have reached your monthly spend limit."), "spend_cap wait 1m0s"},
		{400, "", e(bad, "", "You have reached your specified workspace API usage limits. You will regain access on 2027-02-01."), "spend_cap until 02-01 00:00"},
		{400, "", e(bad, "", "Your credit balance is too low to access the Anthropic API."), "no_credit"},
		{400, "", e(bad, "", "Your credit balance is too low to access the Anthropic API.: Extra inputs are not permitted"), "bad_request personal"},
		{400, "", e(bad, "", "Unexpected role 'You have reached your specified API usage limits, credit balance is too low'"), "bad_request personal"},
		{400, "", e(bad, "", "Sorry, your organization's credit balance is too low."), "no_credit"},
		{400, "", e(bad, "", "This workspace has reached its API usage limits."), "spend_cap"},
		{400, "", e(bad, "", "Unexpected value(s) `credit balance` for the header"), "bad_request personal"},
		{400, "", e(bad, "", "This organization has been disabled."), "bad_credential"},
		{400, "", e(bad, "organization_on_hold", ""), "bad_credential"},
		{400, "", e(bad, "cmek_key_disabled", ""), "bad_credential"},
		{400, "", e(bad, "cmek_key_network_blocked", ""), "bad_credential"},
		{400, "", e(bad, "claude_code_key_creator_not_member", ""), "bad_credential"},
		{400, "", e(bad, "organization_url_fetch_disabled", ""), "bad_request personal"},
		{400, "", e(bad, "tool_name_conflict", "organization_on_hold"), "bad_request personal"},
		{402, "", e("billing_error", "", ""), "no_credit"},
		{529, "", e("overloaded_error", "", ""), "overload"},
		{500, "", e("api_error", "", ""), "server_error"},
		{500, "X-Should-Retry: false", e("api_error", "", ""), "server_error final"},
		{500, "", e("timeout_error", "", ""), "timeout"},
		{504, "", e("timeout_error", "", ""), "timeout"},
		{401, "", e("authentication_error", "", "invalid x-api-key"), "bad_credential"},
		{403, "", e("permission_error", "", ""), "bad_credential personal"},
		{413, "", e("request_too_large", "", ""), "too_large personal"},
		{400, "", e(bad, "", "prompt is too long: 250000 tokens > 200000 maximum"), "context_too_long personal"},
	})
}

func TestAnAccountsCodeStandsThoughThePromptHasTheSameWords(t *testing.T) {
	const words = "This organization has been disabled."
	r := parse(t, messages, `{"model":"m","system":"`+words+`"}`)
	for code, want := range map[string]string{"organization_on_hold": "bad_credential", "": "bad_credential personal"} {
		equal(t, code, summary(r.Classify(anthropic, 400, nil, []byte(anthropicError("invalid_request_error", code, words)), now)), want)
	}
}

func geminiError(message string, details ...string) string {
	return `{"error":{"message":` + quote(message) + `,"details":[` + strings.Join(details, ",") + `]}}`
}

func violation(id, value string) string {
	return `{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"` + id + `","quotaValue":"` + value + `"}]}`
}

func TestGeminiErrors(t *testing.T) {
	const retry, perMinute = `{"retryDelay":"48s"}`, "GenerateRequestsPerMinutePerProjectPerModel-FreeTier"
	e := geminiError
	classifies(t, gemini, []errorCase{
		{400, "", `{"error":{"message":"API key not valid. Please pass a valid API key."}}`, "bad_credential"},
		{402, "", e("Your prepayment credits are depleted."), "no_credit"},
		{429, "", e("Your prepayment credits are depleted."), "no_credit"},
		{429, "", e("Your project has exceeded its monthly spending cap."), "spend_cap"},
		{429, "", e("limit: 0, model: m", violation("GenerateRequestsPerDayPerProjectPerModel", ""), retry), "daily_quota personal final"},
		{429, "", e("limit: 0.5"), "throttle"},
		{429, "", e("", retry, violation("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "20")), "daily_quota until 01-03 08:00 -1/20 requests per day in 0s"},
		{429, "", e("", `{"reason":"RATE_LIMIT_EXCEEDED","metadata":{"quota_limit":"RequestsPerDayPerProject"}}`), "daily_quota until 01-03 08:00"},
		{429, "", e("", violation("SearchGroundingRequestsPerDay", "500")), "daily_quota personal until 01-03 08:00"},
		{429, "", e("You hit the spend-based rate limit."), "throttle wait 1m0s"},
		{429, "", e("You exceeded your current quota. Please retry in 48.94s.", violation(perMinute, "20"), retry), "throttle wait 48.94s -1/20 requests per minute in 0s"},
		{429, "", "[" + e("", retry) + "]", "throttle wait 49s"},
		{503, "", e("The model is overloaded."), "overload"},
		{400, "", e("API key not valid.", `{"reason":"API_KEY_INVALID"}`), "bad_credential"},
		{400, "", e(`Unknown name "API_KEY_INVALID spending cap prepayment credits are depleted"`), "bad_request personal"},
		{403, "", e("You do not have permission to access the File x."), "bad_credential personal"},
		{400, "", e("The input token count exceeds the maximum number of tokens allowed"), "context_too_long personal"},
	})
}

func TestTheRequestTellsTooLargeFromAThrottle(t *testing.T) {
	body := []byte(geminiError("", violation("GenerateContentPaidTierInputTokensPerModelPerMinute", "1000")))
	for tokens, want := range map[int]domain.Cause{900: domain.CauseThrottle, 1100: domain.CauseTooLarge} {
		r := parse(t, generate, `{"contents":"`+strings.Repeat("text", tokens)+`"}`)
		equal(t, "cause", r.Classify(gemini, 429, nil, body, now).Cause, want)
	}
	count := parse(t, "/gemini/v1beta/models/m:countTokens", `{}`)
	equal(t, "a free call", summary(count.Classify(gemini, 429, nil, body, now)), "throttle personal")
}

func TestMessageHasNoCredential(t *testing.T) {
	account := *openAI
	account.Credentials = []domain.Secret{"CANARY1"}
	body := openAIError("", "", "Incorrect API key provided: CAN***RY1. Was it\nCANARY1?")
	equal(t, "message", Classify(&account, 401, nil, []byte(body), now).Message, "Incorrect API key provided: [secret]. Was it [secret]?")
}
