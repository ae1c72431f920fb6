package provider

import (
	"strings"
	"testing"

	"sluice/domain"
)

func tokens(input, cached, write, output int64) domain.Tokens {
	return domain.Tokens{Input: input, CachedInput: cached, CacheWrite: write, Output: output}
}

func TestUsageIsReadInDisjointCounts(t *testing.T) {
	type usage = domain.Usage
	for _, c := range []struct {
		target, body string
		want         usage
	}{
		{chat, `{"service_tier":"priority","usage":{"prompt_tokens":100,"completion_tokens":50,"total_tokens":150,
			"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30},"completion_tokens_details":{"reasoning_tokens":40}}}`,
			usage{Tokens: tokens(10, 60, 30, 50), Tier: "priority"}},
		{chat, `{"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":45}}`, usage{Tokens: tokens(10, 0, 0, 35)}},
		{chat, `{"usage":{"prompt_tokens":0,"completion_tokens":0}}`, usage{}},
		{chat, `{"usage":{"prompt_tokens":10,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":99}}}`, usage{Tokens: tokens(0, 10, 0, 5)}},
		{chat, `{"choices":[{"message":{"content":"twelve bytes"}}],"usage":{"prompt_tokens":-5,"completion_tokens":1e18}}`, usage{Tokens: tokens(0, 0, 0, 3), Estimated: true}},
		{chat, `{"choices":[{"message":{"content":"\"usage\":{}  "}}]}`, usage{Tokens: tokens(0, 0, 0, 4), Estimated: true}},
		{chat, `<html>`, usage{Estimated: true}},
		{"/openai/v1/embeddings", `{"data":[{"embedding":[-0.1,2e-3]}],"usage":{"prompt_tokens":8,"total_tokens":8}}`, usage{Tokens: tokens(8, 0, 0, 0)}},
		{responses, `{"object":"response","error":null,"service_tier":"default","output":[{"type":"web_search_call"},{"type":"mcp_call","error":"down"}],
			"usage":{"input_tokens":100,"output_tokens":7,"input_tokens_details":{"cache_write_tokens":90,"cache_write_tokens_details":{"ttl_12h_tokens":20}}}}`,
			usage{Tokens: tokens(10, 0, 90, 7), LongCacheWrite: 20, Searches: 1}},
		{responses, `{"object":"response","tool_usage":{"web_search":{"num_requests":1}},"usage":{"input_tokens":9,"output_tokens":7},
			"output":[{"type":"web_search_call"},{"type":"web_search_call","action":{"type":"open_page"}}]}`, usage{Tokens: tokens(9, 0, 0, 7), Searches: 1}},
		{responses, sse(`{"type":"response.created","response":{"tool_usage":{"web_search":{"num_requests":0}}}}`,
			`{"type":"response.output_item.done","item":{"type":"web_search_call"}}`), usage{Searches: 1, Estimated: true}},
		{decisions, `{"answers":[{"type":"predicate","probability":0.9}],"usage":{"input_tokens":40,"output_tokens":2,"input_tokens_details":{"cached_tokens":30}}}`,
			usage{Tokens: tokens(10, 30, 0, 2)}},
		{messages, `{"usage":{"input_tokens":6,"cache_read_input_tokens":4,"cache_creation_input_tokens":30,"output_tokens":9,"speed":"fast",
			"inference_geo":"us","cache_creation":{"ephemeral_1h_input_tokens":20},"server_tool_use":{"web_search_requests":2}}}`,
			usage{Tokens: tokens(6, 4, 30, 9), LongCacheWrite: 20, Searches: 2, Tier: "fast", Regional: true}},
		{messages, `{"usage":{"input_tokens":6,"output_tokens":9,"iterations":[{"type":"compaction","input_tokens":100,"output_tokens":10},
			{"type":"message","input_tokens":6,"output_tokens":9}]}}`, usage{Tokens: tokens(106, 0, 0, 19)}},
		{messages, `{"usage":{"input_tokens":6,"output_tokens":9,"cache_creation_input_tokens":5,"cache_creation":{"ephemeral_1h_input_tokens":5},"iterations":[
			{"type":"compaction","cache_creation_input_tokens":100,"cache_creation":{"ephemeral_1h_input_tokens":70}},
			{"type":"compaction","cache_creation_input_tokens":10,"cache_creation":{"ephemeral_1h_input_tokens":99}}]}}`,
			usage{Tokens: tokens(6, 0, 115, 9), LongCacheWrite: 85}},
		{generate, `{"usageMetadata":{"promptTokenCount":7477,"candidatesTokenCount":2060,"thoughtsTokenCount":1939,"totalTokenCount":11476}}`,
			usage{Tokens: tokens(7477, 0, 0, 3999)}},
		{generate, `{"candidates":[{"groundingMetadata":{"webSearchQueries":["a","b"]}}],"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":60,
			"toolUsePromptTokenCount":5,"promptTokensDetails":[{"modality":"AUDIO","tokenCount":32}]}}`,
			usage{Tokens: tokens(45, 60, 0, 0), AudioInput: 32, Searches: 2}},
		{"/gemini/v1beta/models/m:embedContent", `{"embedding":{"values":[1]}}`, usage{Estimated: true}},
	} {
		r := parse(t, c.target, `{"model":"m"}`)
		a := r.ReadAnswer(accountFor(r), []byte(c.body))
		equal(t, c.body, a.Usage, c.want)
		equal(t, c.body, a.Failure, nil)
		equal(t, "as an app reports "+c.body, ReadReported(accountFor(r), []byte(c.body)).Usage, c.want)
	}
}

func TestCacheWritesAreCountedOnceStreamedOrPlain(t *testing.T) {
	r := parse(t, messages, `{"model":"claude-opus-4-6"}`)
	price := new(domain.Tenant).Price(anthropic, r.Model)
	const input = `"input_tokens":6,"cache_creation_input_tokens":159217`
	for _, body := range []string{
		`{"usage":{` + input + `,"output_tokens":2745}}`,
		sse(`{"type":"message_start","message":{"usage":{`+input+`,"output_tokens":1}}}`, `{"type":"message_delta","usage":{`+input+`,"output_tokens":2745}}`, messageStop),
	} {
		equal(t, "cost", price.Cost(r.ReadAnswer(anthropic, []byte(body)).Usage).Decimal(), "1.06376125")
	}
}

func TestGeminiCostsTheTierAskedForUnlessItNamesAnother(t *testing.T) {
	r := parse(t, generate, `{"serviceTier":"priority"}`)
	for members, want := range map[string]string{"": "priority", `,"serviceTier":"standard"`: ""} {
		equal(t, members, r.ReadAnswer(gemini, []byte(`{"usageMetadata":{"promptTokenCount":1`+members+`}}`)).Usage.Tier, want)
	}
}

func TestAnErrorInAPlain200IsAFailure(t *testing.T) {
	a := parse(t, chat, `{"model":"m"}`).ReadAnswer(compatible, []byte(`{"error":{"code":429,"message":"Slow"}}`))
	equal(t, "status", a.Failure.Status, 429)
	equal(t, "verdict", summary(a.Failure.Verdict), "throttle")
}

func TestAStoredResponseIsNotChargedAgain(t *testing.T) {
	a := parse(t, "GET /openai/v1/responses/resp_1", "").ReadAnswer(openAI, []byte(`{"id":"resp_1","error":{"code":"server_error"},"usage":{"input_tokens":5}}`))
	equal(t, "usage", a.Usage, domain.Usage{})
	equal(t, "failure", a.Failure, nil)
}

func TestOwnErrorsHaveEachAPIsShape(t *testing.T) {
	refusal := domain.Errorf(domain.CodeDeadline, `No "room".`)
	for api, want := range map[domain.API]string{
		domain.OpenAIAPI:    `{"error":{"message":"No \"room\".","type":"rate_limit_error","param":null,"code":"deadline"}}`,
		domain.AnthropicAPI: `{"type":"error","error":{"type":"rate_limit_error","message":"No \"room\"."}}`,
		domain.GeminiAPI:    `{"error":{"code":429,"message":"No \"room\".","status":"RESOURCE_EXHAUSTED"}}`,
	} {
		equal(t, string(api), string(ErrorBody(api, refusal)), want)
	}
	for target, start := range map[string]string{chat: "", responses: "", messages: "", generateSSE: "", generateAll: "[{}"} {
		r := parse(t, target, `{"model":"m","stream":true}`)
		got := relay(r, accountFor(r), strings.NewReader(start+string(r.KeepAlive())+string(r.ErrorEvent(refusal))))
		if got.Failure == nil || got.Failure.Verdict.Message != refusal.Message {
			t.Errorf("%s: the error event reads as %+v", target, got)
		}
	}
}
