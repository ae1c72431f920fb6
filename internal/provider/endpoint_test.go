package provider

import (
	"testing"

	"sluice/domain"
)

func TestEndpointsThatPass(t *testing.T) {
	for target, want := range map[string]Op{
		chat: Chat, responses: Responses, decisions: Decisions, messages: Messages, generate: Generate, generateSSE: Generate,
		"/openai/v1/completions":                        Completions,
		"/openai/v1/embeddings":                         Embeddings,
		"/openai/deployments/m/chat/completions":        Chat,
		"/openai/openai/deployments/m/embeddings":       Embeddings,
		"/openai/responses":                             Responses,
		"/openai/v1/responses/input_tokens":             Count,
		"/anthropic/v1/messages/count_tokens?beta=true": Count,
		"/gemini/v1/models/m:countTokens":               Count,
		"/gemini/v1beta/models/m:batchEmbedContents":    Embed,
		"GET /openai/v1/models/org%2Fllama%3Afree":      Models,
		"GET /anthropic/v1/models":                      Models,
		"GET /gemini/v1beta/models/m":                   Models,
		"GET /openai/v1/responses/resp_1":               Unmetered,
		"GET /openai/v1/chat/completions":               Unmetered,
		"/openai/v1/audio/speech":                       Unmetered,
		"/anthropic/v1/messages/batches":                Unmetered,
		"/gemini/upload/v1beta/files":                   Unmetered,
		"/gemini/upload/v1/files":                       Unmetered,
		"/gemini/v1beta/models/m:predict":               Unmetered,
	} {
		r := parse(t, target, `{"model":"m"}`)
		equal(t, target, r.Op, want)
		equal(t, target+" is unmetered", r.Size.Unmetered, want == Unmetered)
	}
}

func TestNoSpellingReachesAnotherEndpoint(t *testing.T) {
	for code, targets := range map[domain.Code][]string{
		domain.CodeForbidden: {
			"/openai/v1/organization/admin_api_keys", "GET /anthropic/v1/organizations/api_keys",
			"/openai/deployments/m/organization/users", "GET /openai/v1/keys",
		},
		domain.CodeInvalid: {
			"/openai/v1/files/../organization/users", "/openai/v1/files/%2e%2e/organization", "/openai/v1/files/..;/organization",
			"/openai//v1/chat/completions", "/openai/v1/chat/completions/", "/openai/v1/chat/completions.", `/openai/v1/files/..\admin`,
			"GET /openai/v1/models/..%2F..%2Forganization", "GET /openai/v1/models/%252e%252e", "/openai/v1/chat/%63ompletions",
			"/gemini/v1beta/models/m%3AgenerateContent", "/openai/v1/files/a#b", "/openai/v1/files/é", "/openai/deployments/../chat/completions",
			generate + "?fields=candidates", generate + "?%24httpMethod=DELETE", generate + "?alt=proto", chat + "?a=1;key=2",
		},
		domain.CodeNotFound: {
			"/openai/v1/Organization/users", "/openai/v1/Chat/Completions", "DELETE /openai/v1/models/ft:gpt-4o:acme",
			"/openai/v1/realtime/client_secrets", "/openai/v1/fine_tuning/checkpoints/c/permissions", "CONNECT /openai/v1/files",
			"/anthropic/messages", "/gemini/v1beta/models/a/b:generateContent", "/gemini/v1beta/:generateContent",
			"/gemini/v1beta/models/m:predict/x", "/gemini/v1beta/auth_tokens", "/other/v1/messages", "/openai/@example.com/v1/files",
			"/gemini/upload/v1/models/m:generateContent", "/gemini/upload/files", "/gemini/upload/v1/auth_tokens",
		},
	} {
		for _, target := range targets {
			if _, err := tryParse(target, `{"model":"m"}`); !domain.HasCode(err, code) {
				t.Errorf("%s: got %v, want %s", target, err, code)
			}
		}
	}
}

func TestNoModelNameLeavesItsPlaceInThePath(t *testing.T) {
	for _, model := range []string{"..", "../../admin", "m?x=1", "m#", "m:countTokens", "a/b", "%2e%2e", "m."} {
		for account, r := range map[*domain.Account]*Request{
			gemini: parse(t, generate, `{}`),
			azure:  parse(t, chat+"?api-version=2024-10-21", `{"model":"m"}`),
		} {
			if out, err := r.Outbound(t.Context(), account, "made-up", model, nil); err == nil {
				t.Errorf("%q would go to %s", model, out.URL)
			}
		}
	}
}
