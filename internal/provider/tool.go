package provider

import (
	"cmp"
	"slices"

	"sluice/domain"
)

// Kinds of tool, by how their type (for Gemini, their key) begins. One that is not known is taken to run at the provider.
var (
	callerTools  = []string{"function", "custom", "namespace", "local_shell", "apply_patch", "computer", "browser_toolset", "bash", "text_editor", "memory"}
	readingTools = []string{"web_", "file_search", "fileSearch", "google", "url", "tool_search", "image_generation"}
)

// site is where a tool says that it runs. If it says so twice, the provider wins.
type site uint8

const (
	atCaller site = 1 << iota
	atProvider
)

func siteOf(word []byte, callers string) site {
	if string(word) == callers {
		return atCaller
	}
	return atProvider
}

func (p *parser) tool() {
	p.hasTools = true
	start := p.at
	var shell, search []byte // OpenAI's kinds that can run on either side
	var environment, execution site
	for more := p.enter('{'); more; more = p.more('}') {
		key := p.key()
		switch {
		case p.null():
		case p.r.API == domain.GeminiAPI:
			p.toolKind(key)
			p.state()
		case string(key) == "type":
			switch kind := p.word(); string(kind) {
			case "shell":
				shell = kind
			case "tool_search":
				search = kind
			default:
				p.toolKind(kind)
			}
		case string(key) == "cache_control":
			p.cacheControl()
		case string(key) == "vector_store_ids", string(key) == "container", string(key) == "input_image_mask":
			p.ids()
		case string(key) == "environment":
			environment |= cmp.Or(p.state(), atProvider)
		case string(key) == "execution":
			execution |= siteOf(p.word(), "client")
		default:
			p.skip()
		}
	}
	if shell != nil && environment != atCaller {
		p.toolKind(shell)
	}
	if search != nil && execution != atCaller {
		p.toolKind(search)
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
