package provider

import (
	"net/http"
	"slices"
	"strings"

	"sluice/domain"
)

// Op is what an endpoint does.
type Op uint8

// The operations.
const (
	Unmetered   Op = iota // its usage cannot be read
	Chat                  // OpenAI
	Completions           // OpenAI's legacy text completions
	Responses             // OpenAI
	Embeddings            // OpenAI
	Decisions             // OpenAI's classification
	Messages              // Anthropic
	Generate              // Gemini
	Embed                 // Gemini
	Count                 // counts a prompt's tokens
	Models                // lists or describes models
)

// Free reports whether the operation uses none of the inference allowance.
func (op Op) Free() bool { return op == Count || op == Models }

func (op Op) embeds() bool { return op == Embeddings || op == Embed }

// Endpoint is a call that may pass.
type Endpoint struct {
	API    domain.API
	Op     Op
	Method string
	Path   string // as the caller wrote it, such as /v1/messages
}

// posts are the calls that have an operation of their own, by resource.
var posts = map[domain.API]map[string]Op{
	domain.OpenAIAPI: {
		"chat/completions": Chat, "completions": Completions, "responses": Responses, "responses/compact": Responses,
		"embeddings": Embeddings, "decisions": Decisions, "responses/input_tokens": Count,
	},
	domain.AnthropicAPI: {"messages": Messages, "messages/count_tokens": Count},
	domain.GeminiAPI: {
		":generateContent": Generate, ":streamGenerateContent": Generate,
		":embedContent": Embed, ":batchEmbedContents": Embed, ":countTokens": Count,
	},
}

// unmetered are the other resources that may pass, with all below them.
// Naming these, and not the admin resources, keeps out whatever a provider adds later.
var unmetered = map[domain.API][]string{
	domain.OpenAIAPI: {
		"assistants", "audio", "batches", "chat/completions", "containers", "conversations", "evals", "files", "fim",
		"fine_tuning/jobs", "images", "moderations", "ocr", "rerank", "responses", "skills", "threads", "uploads",
		"vector_stores", "videos",
	},
	domain.AnthropicAPI: {"files", "messages/batches", "skills"},
	domain.GeminiAPI: {
		"batches", "cachedContents", "files", "fileSearchStores", "interactions",
		":asyncBatchEmbedContent", ":batchGenerateContent", ":predict", ":predictLongRunning",
	},
}

var adminResources = []string{"organization", "organizations", "projects", "admin", "keys"}

// Match finds the endpoint for a path as the caller escaped it, after the API's name.
// It refuses admin endpoints, and any spelling that a server might take for another path.
func Match(api domain.API, method, path string) (Endpoint, error) {
	e := Endpoint{API: api, Method: method, Path: path}
	at, known := e.locate()
	describes := method == http.MethodGet && within(at.resource, "models")
	plain := path
	if describes && api == domain.OpenAIAPI { // SDKs escape a name such as meta-llama/llama-4:free
		plain = modelEscapes.Replace(path)
	}
	if !plainPath(plain) {
		return Endpoint{}, domain.Errorf(domain.CodeInvalid, "The path %q has an escape, a dot segment, an empty segment or a character that no endpoint has.", domain.Clean(path, domain.MaxLabel))
	}
	under := func(resource string) bool { return within(at.resource, resource) }
	op, metered := posts[api][at.resource]
	switch {
	case slices.ContainsFunc(adminResources, under):
		return Endpoint{}, domain.Errorf(domain.CodeForbidden, "A provider's admin endpoints never pass through Sluice.")
	case known && metered && method == http.MethodPost:
		e.Op = op
	case known && describes:
		e.Op = Models
	case !known || !slices.ContainsFunc(unmetered[api], under) || !slices.Contains(methods, method):
		return Endpoint{}, domain.Errorf(domain.CodeNotFound, "Sluice has no endpoint %s /%s%s. Check the base URL: it ends in /openai/v1, /anthropic or /gemini.",
			domain.Clean(method, 10), api, domain.Clean(path, domain.MaxLabel))
	}
	return e, nil
}

var (
	methods      = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	modelEscapes = strings.NewReplacer("%2F", "/", "%2f", "/", "%3A", ":", "%3a", ":")
	inSegment    = byteSet("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:@")
)

var geminiVersions = []string{"/v1beta/", "/v1/", "/v1alpha/"}

// location is a path taken apart.
type location struct {
	version  string // Gemini's, such as /v1beta/
	model    string // Gemini's model or Azure's deployment, where the path names one
	resource string // such as chat/completions; for a Gemini model its method, such as :countTokens
}

func (e Endpoint) locate() (at location, known bool) {
	switch e.API {
	case domain.AnthropicAPI:
		at.resource, known = strings.CutPrefix(e.Path, "/v1/")
	case domain.GeminiAPI:
		path, upload := strings.CutPrefix(e.Path, UploadPath)
		for _, at.version = range geminiVersions {
			if at.resource, known = strings.CutPrefix(path, at.version); known {
				break
			}
		}
		name, isModel := strings.CutPrefix(at.resource, "models/")
		if colon := strings.IndexByte(name, ':'); isModel && colon >= 0 {
			at.model, at.resource = name[:colon], name[colon:]
			return at, known && plainSegment(at.model) && !strings.Contains(at.resource, "/") && !upload
		}
		known = known && !strings.HasPrefix(at.resource, ":")
	case domain.OpenAIAPI: // Azure's SDKs add /openai to the base URL, with or without a /v1 on either side
		at.resource, known = strings.CutPrefix(e.Path, "/")
		at.resource = strings.TrimPrefix(at.resource, "v1/")
		if rest, ok := strings.CutPrefix(at.resource, "openai/"); ok {
			at.resource = strings.TrimPrefix(rest, "v1/")
		}
		if rest, ok := strings.CutPrefix(at.resource, "deployments/"); ok {
			at.model, at.resource, _ = strings.Cut(rest, "/")
		}
	}
	return at, known
}

func within(resource, parent string) bool {
	rest, ok := strings.CutPrefix(resource, parent)
	return ok && (rest == "" || rest[0] == '/')
}

func plainPath(path string) bool {
	rest, ok := strings.CutPrefix(path, "/")
	for segment := range strings.SplitSeq(rest, "/") {
		ok = ok && plainSegment(segment)
	}
	return ok && len(path) <= 1024
}

// plainSegment holds for a segment that every server reads as it stands. Some ignore a final dot.
func plainSegment(segment string) bool {
	for i := range len(segment) {
		if !inSegment[segment[i]] {
			return false
		}
	}
	return segment != "" && !strings.HasSuffix(segment, ".")
}
