package provider

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"sluice/domain"
)

// meter gathers an Answer from one JSON document, or from each of a stream's.
type meter struct {
	scanner
	request *Request
	account *domain.Account
	Answer
	usage       []byte // the newest; OpenAI's and Gemini's replace the one before, so only the last is parsed
	compactions domain.Usage
	produced    weight
	finished    int64 // choices that have ended
	ended       bool  // the usage is the final one
	document          // the one being read
}

// document is what stands in one event or plain body.
type document struct {
	kind     []byte
	error    []byte
	choices  int
	hasUsage bool
	acts     bool // it has a tool call or media, which weigh nothing in themselves

	hasBilled      bool
	billedSearches int64 // of Responses, whose output also lists searches that are free
}

// An answer may echo a request's schemas within several levels of its own.
const maxAnswerDepth = 4 * MaxDepth

// maxRefs bounds the references kept from one request or answer.
const maxRefs = 256

// read takes in one document and reports whether it was sound.
func (m *meter) read(text []byte) bool {
	m.scanner, m.document = scanner{text: text, room: maxAnswerDepth}, document{}
	m.envelope(true)
	if string(m.kind) == "error" && m.error == nil { // the flat form of a Responses stream
		m.error = text
	}
	if m.error != nil && m.Failure == nil {
		m.Failure = m.request.newFailure(m.account, m.error)
	}
	return !m.faulty
}

func (m *meter) plain(body []byte) { m.ended = m.read(body) }

// envelope reads the members that describe an answer. In a stream they may be one level down.
func (m *meter) envelope(top bool) {
	for more := m.enter('{'); more; more = m.more('}') {
		key := m.key()
		if m.null() {
			continue
		}
		switch string(key) {
		case "id", "responseId":
			m.keep(&m.ID)
		case "model", "modelVersion":
			m.keep(&m.Model)
		case "type":
			if kind := m.maybeQuoted(); top {
				m.kind = kind
			}
		case "choices", "candidates":
			for more := m.enter('['); more; more = m.more(']') {
				m.choices++
				m.output()
			}
		case "delta", "content", "content_block":
			m.prose()
		case "output", "item":
			m.items(top && string(key) == "output", string(key) == "output")
		case "message", "response", "x_groq", "file":
			m.envelope(false)
		case "usage", "usageMetadata":
			m.readUsage(m.value())
		case "tool_usage":
			m.hasBilled = counts{gjson.ParseBytes(m.value())}.read(&m.billedSearches, "web_search.num_requests")
		case "service_tier":
			m.Usage.Tier = tier(string(m.maybeQuoted()))
		case "error":
			m.readError()
		case "promptFeedback":
			if bytes.Contains(m.value(), []byte(`"blockReason"`)) {
				m.finished = maxCount
			}
		case "container", "conversation":
			m.referToObject()
		case "name": // of a file or a cache that Gemini made
			if name := m.word(); m.request.Op == Unmetered && m.request.API == domain.GeminiAPI {
				m.refer(string(name))
			}
		default:
			m.skip()
		}
	}
}

func (m *meter) keep(field *string) {
	if text := m.maybeQuoted(); *field == "" {
		*field = label(unescape(text))
	}
}

func (m *meter) refer(ref string) {
	if ref = domain.Clean(ref, domain.MaxLabel); ref != "" && len(m.Refs) < maxRefs && !slices.Contains(m.Refs, ref) {
		m.Refs = append(m.Refs, ref)
	}
}

func (m *meter) referToObject() { m.refer(gjson.GetBytes(m.value(), "id").Str) }

func (m *meter) readError() {
	if text := m.value(); !m.faulty && len(text) > len(`""`) && (text[0] == '{' || text[0] == '"') {
		m.error = text
	}
}

func (m *meter) readUsage(text []byte) {
	if m.faulty || !hasPrefix(text, "{") { // a count that was cut short would read as a smaller one
		return
	}
	m.hasUsage = true
	if m.request.API == domain.AnthropicAPI {
		if extra := m.anthropicUsage(counts{gjson.ParseBytes(text)}); extra.Total() > 0 {
			m.compactions = extra
		}
	} else if bytes.Contains(text, []byte("oken")) { // Gemini sends some with no counts
		m.usage = append(m.usage[:0], text...)
	}
}

// items reads the output of Responses. A stream has shown its text before, and shows each search again in the whole list.
func (m *meter) items(fresh, whole bool) {
	produced := m.produced
	if whole {
		m.Usage.Searches = 0
	}
	searches := m.Usage.Searches
	if m.output(); !fresh {
		m.produced = produced
	}
	if string(m.kind) == "response.output_item.added" {
		m.Usage.Searches = searches
	}
}

// prose weighs a text, or looks into the parts that stand in its place.
func (m *meter) prose() {
	if m.peek() == '"' {
		m.produced += weigh(m.quoted())
	} else {
		m.output()
	}
}

// output reads what the model produced.
func (m *meter) output() {
	if m.peek() == '[' {
		for more := m.enter('['); more; more = m.more(']') {
			m.output()
		}
		return
	}
	for more := m.enter('{'); more; more = m.more('}') {
		key := m.key()
		if m.null() {
			continue
		}
		switch string(key) {
		case "content", "text", "arguments", "partial_json", "thinking", "reasoning", "reasoning_content", "refusal":
			m.prose()
		case "delta", "message", "parts", "function", "summary", "groundingMetadata", "environment":
			m.output()
		case "tool_calls", "function_call", "functionCall", "inlineData", "audio":
			m.acts = true
			m.output()
		case "input", "args":
			m.produced += weigh(m.value())
		case "finish_reason", "finishReason":
			if reason := m.maybeQuoted(); len(reason) > 0 && string(reason) != "FINISH_REASON_UNSPECIFIED" { // Gemini's "not yet"
				m.finished++
			}
		case "error":
			if m.choices == 0 { // a hosted tool's, which the model goes on from
				m.skip()
			} else {
				m.readError()
			}
		case "type":
			if string(m.maybeQuoted()) == "web_search_call" {
				m.Usage.Searches++
			}
		case "id", "container_id":
			if id := m.maybeQuoted(); m.request.Op == Responses { // a later call can name the item in place of sending it
				m.refer(label(unescape(id)))
			}
		case "container": // in Anthropic's message_delta
			m.referToObject()
		case "webSearchQueries":
			m.Usage.Searches = max(m.Usage.Searches, gjson.GetBytes(m.value(), "#").Int())
		case "encrypted_content":
			if blob := m.maybeQuoted(); len(blob) > 0 && m.request.API == domain.OpenAIAPI {
				m.refer(digest(blob))
			}
		default:
			m.skip()
		}
	}
}

func (m *meter) answer() Answer {
	a, r := m.Answer, m.request
	a.Refs = slices.Clip(a.Refs)
	if a.ID != "" && (r.Op == Responses || r.Op == Unmetered || r.keepsTurn) {
		a.Refs = append(a.Refs, a.ID)
	}
	if r.Op == Unmetered || r.Op.Free() { // a stored response shows what another call used, or how it failed
		return Answer{ID: a.ID, Model: a.Model, Refs: a.Refs}
	}
	switch r.API {
	case domain.AnthropicAPI:
		a.Usage.Tokens = a.Usage.Add(m.compactions.Tokens)
		a.Usage.LongCacheWrite += m.compactions.LongCacheWrite
	case domain.GeminiAPI:
		a.geminiUsage(counts{gjson.ParseBytes(m.usage)}, r.Size.Tier)
		if strings.HasPrefix(cmp.Or(a.Model, r.Model), "gemini-2") { // billed by the prompt, where later ones are by the query
			a.Usage.Searches = min(a.Usage.Searches, 1)
		}
	default:
		a.openAIUsage(counts{gjson.ParseBytes(m.usage)})
		if m.ended && m.hasBilled {
			a.Usage.Searches = m.billedSearches
		}
	}
	if a.HasOutput = a.HasOutput && m.ended || r.Op.embeds(); !a.HasOutput {
		a.Usage.Output = max(a.Usage.Output, m.produced.tokens())
	}
	a.Usage.Estimated = !a.HasInput || !a.HasOutput
	return a
}
