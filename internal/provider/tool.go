package provider

import (
	"slices"

	"sluice/domain"
)

// Kinds of tool, by how their type (for Gemini, their key) begins. One that is not known is taken to run at the provider.
var (
	callerTools  = []string{"function", "custom", "namespace", "local_shell", "apply_patch", "computer", "bash", "text_editor", "memory"}
	readingTools = []string{"web_", "file_search", "fileSearch", "google", "url", "tool_search", "image_generation"}
)

func (p *parser) tool() {
	p.hasTools = true
	start := p.at
	for more := p.enter('{'); more; more = p.more('}') {
		key := p.key()
		switch {
		case p.null():
		case p.r.API == domain.GeminiAPI:
			p.toolKind(key)
			p.skip()
		case string(key) == "type":
			p.toolKind(p.word())
		case string(key) == "cache_control":
			p.cacheControl()
		case string(key) == "vector_store_ids" || string(key) == "container":
			p.each(func() { p.reference("id") })
		default:
			p.skip()
		}
	}
	p.extra += weigh(p.text[start:p.at])
}

func (p *parser) toolKind(kind []byte) {
	begins := func(prefix string) bool { return hasPrefix(kind, prefix) }
	if begins("advisor") || begins("openrouter:advisor") { // it has a model of its own, with another price and other limits
		p.r.OtherModels, p.unmetered = true, "a call that consults another model (the advisor tool)"
	}
	if !slices.ContainsFunc(callerTools, begins) {
		p.hostedTools = true
		p.r.SideEffects = p.r.SideEffects || !slices.ContainsFunc(readingTools, begins)
	}
}
