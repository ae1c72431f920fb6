package provider

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"sluice/domain"
)

// parser reads one request.
type parser struct {
	scanner
	prompt
	r          *Request
	err        error
	outputCap  int64
	extraCap   int64 // llama.cpp's own cap, which other hosts ignore
	uncapped   bool  // some cap says "no limit"
	choices    int64
	prompts    int64 // of a legacy completion
	tier       string
	regional   bool
	usageAsked bool
	trimmed    bool   // the provider may leave out part of the prompt
	unmetered  string // why, if so
}

// field is a member that bears on a limit or a price. Gemini takes each name in two spellings.
type field struct{ name, snake string }

func fields(names string) (list []field) {
	for name := range strings.FieldsSeq(names) {
		var snake strings.Builder
		for _, c := range name {
			if 'A' <= c && c <= 'Z' {
				snake.WriteByte('_')
			}
			snake.WriteRune(c)
		}
		list = append(list, field{name, strings.ToLower(snake.String())})
	}
	return list
}

var (
	openAIFields = fields(`model messages stream max_tokens max_completion_tokens input max_output_tokens instructions prompt suffix
		n best_of n_predict stream_options service_tier tools functions response_format text prediction web_search_options cache_control
		background models previous_response_id conversation truncation context_management prompt_cache_options questions multi_agent`)
	anthropicFields = fields(`model messages max_tokens stream system tools cache_control speed inference_geo output_config output_format
		context_management compaction container thread mcp_servers fallbacks`)
	geminiFields = fields(`contents generationConfig systemInstruction tools cachedContent serviceTier model content requests
		generateContentRequest continuationToken`)
	generationFields = fields("maxOutputTokens candidateCount")
	modelField       = fields("model")
	streamFields     = fields("include_usage")
)

func fieldsOf(api domain.API) []field {
	switch api {
	case domain.AnthropicAPI:
		return anthropicFields
	case domain.GeminiAPI:
		return geminiFields
	default:
		return openAIFields
	}
}

func (p *parser) refuse(field, format string, args ...any) {
	if !p.faulty {
		p.err = domain.Invalid(field, format, args...)
	}
	p.fail()
}

// name reads a member's name and returns the field that it is, or "". Parsers differ on which of two members
// wins and on whether case matters, so either is refused.
func (p *parser) name(known []field, seen *uint64) string {
	key := p.key()
	for i, f := range known {
		if string(key) == f.name || string(key) == f.snake {
			if *seen&(1<<i) != 0 {
				p.refuse(f.name, "The request has %q twice.", f.name)
			}
			*seen |= 1 << i
			return f.name
		}
	}
	for _, f := range known {
		if bytes.EqualFold(key, []byte(f.name)) || bytes.EqualFold(key, []byte(f.snake)) {
			p.refuse(f.name, "The request has %q, which providers read in different ways. Write %q.", key, f.name)
		}
	}
	return ""
}

// settings reads an object whose members may be the known fields.
func (p *parser) settings(known []field) {
	var seen uint64
	for more := p.enter('{'); more; more = p.more('}') {
		name := p.name(known, &seen)
		if name == "stream_options" || name == "model" && p.r.Op != Unmetered || !p.null() {
			p.setting(name)
		}
	}
}

func (p *parser) setting(name string) {
	r := p.r
	switch name {
	case "model":
		p.model()
	case "stream":
		r.Stream = p.boolean(name)
	case "stream_options":
		p.streamOptions()
	case "max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens":
		p.cap(name)
	case "n_predict":
		p.extraCap = p.number(name)
		p.uncapped = p.uncapped || p.extraCap <= 0
	case "n", "best_of", "candidateCount":
		p.choices = max(p.choices, p.number(name))
	case "service_tier", "serviceTier", "speed":
		p.tier = p.tierName(name)
	case "inference_geo":
		p.regional = regional(string(p.word()))
	case "generationConfig":
		start := p.at
		p.settings(generationFields)
		p.extra += weight(max(p.at-start-200, 0)) // what is more than settings is a response schema
	case "generateContentRequest":
		p.settings(geminiFields)
	case "requests":
		p.each(func() { p.settings(geminiFields) })
	case "background":
		if p.boolean(name) {
			p.unmetered = "a response that runs in the background"
		}
	case "models", "fallbacks":
		if p.filled() {
			r.OtherModels, p.unmetered = true, "a call that lets the provider choose another model ("+name+")"
		}
	default:
		p.promptSetting(name)
	}
}

func (p *parser) model() {
	r := p.r
	if p.peek() != '"' {
		p.refuse("model", "The model must be a string.")
	}
	start := p.at
	name := string(p.word())
	r.models = append(r.models, span{start, p.at})
	switch {
	case r.API == domain.GeminiAPI && r.at.model == "":
		r.Model = strings.TrimPrefix(name, "models/")
	case r.API == domain.GeminiAPI && strings.TrimPrefix(name, "models/") != r.Model:
		p.refuse("model", "The body names another model than the path, which has %s.", r.Model)
	case r.at.model == "":
		r.Model = name
	}
}

// cap keeps the largest output cap, since hosts differ on which one wins. One that the endpoint does not have may be ignored.
func (p *parser) cap(name string) {
	n, op := p.number(name), p.r.Op
	switch {
	case (op == Responses) != (name == "max_output_tokens"), op == Completions && name != "max_tokens", op == Decisions:
		p.extraCap = max(p.extraCap, n)
	case n == 0 && op == Messages: // only warms the cache
		p.outputCap = 1
	case n <= 0:
		p.uncapped = true
	default:
		p.outputCap = max(p.outputCap, n)
	}
}

// number also reads 1e3 and "1000", as Gemini and hosts written in Python do.
func (p *parser) number(name string) int64 {
	text := unescape(bytes.Trim(p.value(), `"`))
	n, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(n) || n > maxCount {
		p.refuse(name, "%s must be a number up to %s.", name, domain.Count(maxCount))
		return 0
	}
	return int64(math.Ceil(max(n, -1)))
}

func (p *parser) boolean(name string) bool {
	p.peek()
	if p.literal("true") {
		return true
	}
	if !p.literal("false") && !p.null() {
		p.refuse(name, "%s must be true or false.", name)
	}
	return false
}

func (p *parser) tierName(name string) string {
	if p.peek() != '"' {
		p.refuse(name, "%s must be a string.", name)
	}
	return tier(string(p.word()))
}

// streamOptions notes whether the caller asks for usage, and else how to ask for it.
func (p *parser) streamOptions() {
	const ask = `"include_usage":true`
	if c := p.peek(); c != '{' && c != 'n' {
		p.refuse("stream_options", "stream_options must be an object.")
	}
	start := p.at
	var seen uint64
	var change splice
	for more := p.enter('{'); more; more = p.more('}') {
		name := p.name(streamFields, &seen)
		if p.peek(); name != "" {
			at := p.at
			p.usageAsked = p.boolean(name)
			change = splice{span{at, p.at}, "true"}
			continue
		}
		p.skip()
		if seen == 0 {
			change = splice{span{start + 1, start + 1}, ask + ","}
		}
	}
	if change.text == "" {
		change = splice{span{start, p.at}, "{" + ask + "}"}
	}
	p.r.askUsage = change
}

// filled passes a value and reports whether it is more than an empty list.
func (p *parser) filled() bool { return len(bytes.Trim(p.value(), "[] \t\r\n")) > 0 }

// each reads every element of an array. Gemini also takes a single value for a list.
func (p *parser) each(read func()) {
	if p.peek() != '[' {
		read()
		return
	}
	for more := p.enter('['); more; more = p.more(']') {
		read()
	}
}
