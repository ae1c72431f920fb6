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
			p.state()
		case string(key) == "type":
			p.toolKind(p.word())
		case string(key) == "cache_control":
			p.cacheControl()
		case string(key) == "vector_store_ids", string(key) == "container":
			p.ids()
		case string(key) == "environment", string(key) == "input_image_mask":
			p.state()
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

// ids reads one id or a list of them. An object that names state may stand for each.
func (p *parser) ids() {
	p.each(func() {
		if p.peek() == '"' {
			p.refer(p.word())
		} else {
			p.state()
		}
	})
}

// state reads a tool's settings for what they name at the provider.
func (p *parser) state() {
	for more := p.enter('{'); more; more = p.more('}') {
		switch string(p.key()) {
		case "id", "container_id", "file_id", "file_ids", "skills", "fileSearchStoreNames", "file_search_store_names":
			p.ids()
		case "skill_id":
			if id := p.word(); hasPrefix(id, "skill") { // the provider's own, such as pptx, are on every account
				p.refer(id)
			}
		default:
			p.skip()
		}
	}
}
