package provider

import (
	"encoding/json"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"sluice/domain"
)

var fuzzTargets = []string{chat, responses, messages, generateSSE, generateAll, "/openai/deployments/d/completions", images}

// What we read from a body is what another parser reads from the bytes that we send.
func FuzzParse(f *testing.F) {
	for _, body := range []string{
		chatStream, `{"model":"m","stream":true,"max_tokens":5,"stream_options":{"a":[1,"\\"]},"messages":[{"content":"\u6f22\""}]}`,
		`{"mod\u0065l":"m","max_tokens":1e2,"system":[{"cache_control":{"ttl":"1h"}}],"tools":[{"type":"mcp"}]}`,
		`{"contents":[{"parts":[{"inlineData":{"data":"AA","mimeType":"image/png"}}]}],"generationConfig":{"candidateCount":"2"}}`,
		`{"model":"m","input":[{"type":"item_reference","id":"a"},{"encrypted_content":"b"}]}`, `{ }`,
		`{"model":"m","previous_response_id":"r","input":[{"id":"a"},{"type":"additional_tools","tools":[{"type":"tool_search","execution":"client"}]}]}`,
		`{"model":"m","container":{"skills":[{"skill_id":"skill_1"}]},"tools":[{"type":"shell","environment":{"type":"local","file_ids":["f"]}}]}`,
		`{"model":"m","tools":[{"fileSearch":{"fileSearchStoreNames":["s"]}}],"background":"opaque"}`,
	} {
		for target := range fuzzTargets {
			f.Add(uint8(target), body)
		}
	}
	f.Fuzz(func(t *testing.T, target uint8, body string) {
		r, err := tryParse(fuzzTargets[int(target)%len(fuzzTargets)], body)
		if err != nil {
			if json.Valid([]byte(body)) && strings.Contains(err.Error(), "not valid JSON") {
				t.Fatal(err)
			}
			return
		}
		if s := r.Size; s.MinInput < 0 || s.MinInput > s.Input || s.Input > s.MaxInput || s.OutputCap < 0 || s.Choices < 0 {
			t.Fatalf("%+v", s)
		}
		_, sent := outbound(t, r, accountFor(r), "other", nil)
		if r.API == domain.GeminiAPI || r.Op == Unmetered || !json.Valid(r.Body) {
			return
		}
		var read struct {
			Model   string
			Stream  bool
			Cap     json.RawMessage `json:"max_tokens"`
			Options json.RawMessage `json:"stream_options"`
		}
		equal(t, "decoding "+sent, json.Unmarshal([]byte(sent), &read), nil)
		equal(t, "model", read.Model, "other")
		equal(t, "stream", read.Stream, r.Stream)
		if limit := 0.0; json.Unmarshal(read.Cap, &limit) == nil && r.Size.OutputCap > 0 && float64(r.Size.OutputCap) < limit {
			t.Errorf("we hold %d of a cap of %v", r.Size.OutputCap, limit)
		}
		if r.Op == Chat && r.Stream {
			var options struct {
				Usage bool `json:"include_usage"`
			}
			equal(t, "usage is asked for", json.Unmarshal(read.Options, &options) == nil && options.Usage, true)
		}
	})
}

// A stream gives the same events however it is chunked, and never bytes or counts that were not in it.
func FuzzStream(f *testing.F) {
	for i, body := range []string{
		sse(chatRole, chatText, chatStop, chatUsage, "[DONE]"), sse(responseCreated, responseText, responseDone),
		sse(messageStart, messageText, overloaded), "data: {\r\ndata: }\r\n\r\n: a\r" + geminiStop, "[" + geminiText + "," + geminiStop + "]",
	} {
		f.Add(uint8(i), body)
	}
	f.Fuzz(func(t *testing.T, target uint8, body string) {
		r := parse(t, fuzzTargets[int(target)%len(fuzzTargets)], chatStream)
		got := relay(r, accountFor(r), strings.NewReader(body))
		if u := got.Usage; !strings.HasPrefix(body, strings.TrimSuffix(got.raw, "\n\n")) || min(u.Input, u.CachedInput, u.CacheWrite, u.Output, u.Searches) < 0 || got.Failure != nil && got.err == io.EOF { //nolint:errorlint // Next returns it bare
			t.Fatalf("%+v", got)
		}
		chunked := relay(r, accountFor(r), iotest.OneByteReader(strings.NewReader(body)))
		equal(t, "kinds", chunked.kinds, got.kinds)
		equal(t, "usage", chunked.Usage, got.Usage)
		equal(t, "end", chunked.err, got.err)
	})
}

// An app can put anything into the headers and the body that it settles with.
func FuzzReported(f *testing.F) {
	f.Add("100", "-1", "6m0s", chatUsage)
	f.Add("1e30", "5", "2027-01-02T00:00:00Z", `{"usage":{"input_tokens":-5,"output_tokens":1e99,"iterations":[{"type":"compaction","input_tokens":7}]}}`)
	f.Add("7", "9", "999999h", `{"usageMetadata":{"promptTokenCount":1,"cachedContentTokenCount":9}}`)
	f.Add("1", "0", "-1s", sse(responseCreated, responseText, responseDone))
	f.Fuzz(func(t *testing.T, limit, remaining, reset, body string) {
		h := http.Header{}
		for _, g := range slices.Concat(openAIGauges, anthropicGauges) {
			h[g.limit], h[g.remaining], h[g.reset] = []string{limit}, []string{remaining}, []string{reset}
		}
		for _, account := range []*domain.Account{openAI, anthropic, gemini} {
			for _, r := range ReadHeaders(account, h, now).Readings {
				if r.Value <= 0 || r.Value > maxLimit || r.Remaining < -1 || r.Remaining > r.Value || r.Full < 0 || r.Full > maxDelay {
					t.Fatalf("%+v", r)
				}
			}
			if u := ReadReported(account, []byte(body)).Usage; min(u.Input, u.CachedInput, u.CacheWrite, u.LongCacheWrite, u.Output, u.Searches) < 0 {
				t.Fatalf("%+v", u)
			}
		}
	})
}

func FuzzClassify(f *testing.F) {
	f.Add(429, "1e9", geminiError("limit: 0. Please retry in 99999999999h.", violation("PerDay", "-1")))
	f.Add(429, "", openAIError("", "", "(TPM): Limit 1, Used 2, Requested 3"))
	f.Add(400, "", anthropicError("", "", "You have reached your specified 2027-13-45 at 99:99"))
	f.Add(429, "", geminiError("", `{"retryDelay":"9999h"}`))
	f.Fuzz(func(t *testing.T, status int, retry, body string) {
		for _, account := range []*domain.Account{openAI, anthropic, gemini} {
			v := Classify(account, status, http.Header{"Retry-After": {retry}, "X-Ratelimit-Reset": {retry}}, []byte(body), now)
			if v.Cause == "" || v.Delay < 0 || v.Delay > maxDelay || len(v.Message) > domain.MaxMessage {
				t.Fatalf("%+v", v)
			}
		}
	})
}

// Whatever passes stays below the base URL, as a server would resolve it.
func FuzzMatch(f *testing.F) {
	for _, target := range []string{
		"/v1/models/a%2Fb", "/v1/files/../x", "/openai/deployments/d/audio/speech", "/v1/responses/r?key=1&a",
		"/upload/v1beta/files?upload_id=1&key=2", "/v1beta/models/m:predict", "/v1/messages/batches/b",
	} {
		f.Add(target)
	}
	v1, gemini := regexp.MustCompile(`^/v1/`), regexp.MustCompile(`^(/upload)?/v1(beta|alpha)?/`)
	f.Fuzz(func(t *testing.T, target string) {
		for start, below := range map[string]*regexp.Regexp{"GET /openai/": v1, "POST /openai/": v1, "GET /anthropic/": v1, "GET /gemini/": gemini, "POST /gemini/": gemini} {
			r, err := tryParse(start+strings.TrimPrefix(target, "/"), "")
			if err != nil {
				continue
			}
			out, _ := outbound(t, r, accountFor(r), "", nil)
			if u := out.URL; u.Host != "127.0.0.1:1" || path.Clean(u.Path) != u.Path || !below.MatchString(u.Path) || strings.HasPrefix(u.Path, "/v1/organization") {
				t.Fatal(u)
			}
		}
	})
}
