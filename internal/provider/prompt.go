package provider

import (
	"bytes"

	"sluice/domain"
)

// prompt is the tally of a request's input.
type prompt struct {
	certain     weight // text that the model certainly reads
	extra       weight // a guess at the rest: media, schemas, earlier reasoning
	imageBytes  int    // of the body, which stand for no text
	images      int64
	hasTools    bool
	hostedTools bool
	remote      bool // its size cannot be told from the body
	audio       bool
	cacheable   bool
	longCache   bool
}

// Bounds, in tokens, on what providers add to the text that they are sent.
const (
	maxFraming      = 64
	maxToolsFraming = 3000
	maxImage        = 5000
	maxOpenAIImage  = 50_000 // the small models count a tile many times over
	minCachedPrompt = 1024   // for caches that need no asking
)

func (p *parser) size() domain.Size {
	r := p.r
	s := domain.Size{
		Input: (p.certain + p.extra).tokens(), Tier: p.tier, Regional: p.regional, Remote: p.remote, Audio: p.audio,
		Cacheable: p.cacheable, LongCache: p.longCache, HostedTools: p.hostedTools,
	}
	if !p.trimmed {
		s.MinInput = p.certain.tokens() / 2
	}
	image := int64(maxImage)
	if r.API == domain.OpenAIAPI {
		image = maxOpenAIImage
	}
	// No token is shorter than a byte.
	s.MaxInput = int64(len(r.Body)-p.imageBytes) + p.images*image + maxFraming
	if p.hasTools {
		s.MaxInput += maxToolsFraming
	}
	s.MaxInput = max(s.MaxInput, s.Input)
	if r.Op.embeds() {
		return s
	}
	s.Cacheable = s.Cacheable || r.API != domain.AnthropicAPI && (s.MaxInput >= minCachedPrompt || s.Remote)
	s.Choices = min(max(p.choices, 1)*max(p.prompts, 1), maxCount)
	if !p.uncapped && p.outputCap > 0 {
		s.OutputCap = max(p.outputCap, p.extraCap)
	}
	return s
}

// promptSetting reads a top-level member that adds to the prompt. Any other is skipped.
func (p *parser) promptSetting(name string) {
	r := p.r
	switch name {
	case "prompt":
		if r.Op == Responses {
			p.remote = true
			p.reference("id")
		} else {
			p.legacyPrompts()
		}
	case "messages", "input", "instructions", "suffix", "system", "contents", "content", "systemInstruction", "questions":
		p.content(false)
	case "tools":
		p.each(p.tool)
	case "functions", "response_format", "text", "output_config", "output_format", "prediction":
		p.hasTools = p.hasTools || name != "text" && name != "prediction"
		p.extra += weigh(p.value())
	case "cache_control", "prompt_cache_options":
		p.cacheControl()
	case "previous_response_id", "cachedContent":
		p.remote = p.reference("") || p.remote
	case "continuationToken": // stands for what the model has written so far
		p.remote = len(p.maybeQuoted()) > 0 || p.remote
	case "conversation":
		p.remote, r.SideEffects = true, true
		p.reference("id")
	case "thread":
		r.keepsTurn = true
		p.remote = p.reference("previous_message_id") || p.remote
	case "container":
		p.ids()
	case "mcp_servers":
		if p.filled() {
			p.hasTools, p.hostedTools, r.SideEffects = true, true, true
		}
	case "web_search_options", "multi_agent":
		p.hostedTools = true
		p.skip()
	case "truncation":
		p.trimmed = p.trimmed || string(p.word()) != "disabled"
	case "context_management", "compaction":
		// Compaction is a call of the provider's own, on top of the caller's.
		value := p.value()
		p.trimmed = true
		p.hostedTools = p.hostedTools || name == "compaction" || bytes.Contains(value, []byte("compact")) || bytes.Contains(value, []byte(`\u`))
	default:
		p.skip()
	}
}

// legacyPrompts reads a text, a list of tokens, or a list of either, each of which gets answers of its own.
func (p *parser) legacyPrompts() {
	p.each(func() {
		if c := p.peek(); c == '"' || c == '[' {
			p.prompts++
		}
		p.content(false)
	})
}

func (p *parser) cacheControl() {
	p.cacheable = p.cacheable || p.peek() == '{'
	for more := p.enter('{'); more; more = p.more('}') {
		if key, value := p.key(), p.word(); string(key) == "ttl" && value != nil {
			p.longCache = p.longCache || string(value) != "5m" && string(value) != "30m"
		}
	}
}
