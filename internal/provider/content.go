package provider

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"sluice/domain"
)

// What media is taken to weigh. The length of its encoding says next to nothing.
const (
	imageWeight    = 1500 * token
	documentWeight = 3000 * token // also sound and video
)

// itemRoom is the nesting that is left within the body and its list of messages.
const itemRoom = MaxDepth - 2

// part is what one object of a prompt says of the media in it. Its members come in any order.
type part struct {
	kind, sourceKind, mime []byte
	data, url, fileID, id  []byte
	audio, encrypted, role bool
	item                   bool // it is a message or an input item itself, and not something within one
}

// content weighs messages and all within them. Free content is the caller's own JSON, such as a tool's
// arguments: the model reads all of it as text, and its keys mean nothing to the provider.
func (p *parser) content(free bool) {
	switch p.peek() {
	case '"':
		p.certain += weigh(p.quoted())
	case '[':
		for more := p.enter('['); more; more = p.more(']') {
			p.content(free)
		}
	case '{':
		if free {
			p.freeObject()
			return
		}
		it := part{item: p.room >= itemRoom}
		p.object(&it, false)
		p.settle(&it)
	case 'n', 't', 'f':
		p.skip()
	default: // a token's number, or a tool's argument
		p.certain += token
		p.skip()
	}
}

func (p *parser) freeObject() {
	for more := p.enter('{'); more; more = p.more('}') {
		key := p.key()
		p.extra += weigh(key) + token
		if string(key) == "inlineData" || string(key) == "inline_data" { // agents put a tool's screenshots here
			p.extra += imageWeight
			p.skip()
		} else {
			p.content(true)
		}
	}
}

// object reads a part, or the source within it that holds its media.
func (p *parser) object(it *part, source bool) {
	for more := p.enter('{'); more; more = p.more('}') {
		switch key := p.key(); string(key) {
		case "role":
			it.role = true
			p.certain += token
			p.skip()
		case "type":
			if source {
				p.once(&it.sourceKind)
			} else {
				p.once(&it.kind)
			}
		case "media_type", "mimeType", "mime_type":
			p.once(&it.mime)
		case "source", "image_url", "inlineData", "inline_data", "fileData", "file_data", "file", "file_url",
			"input_audio", "audio", "audio_url", "video_url", "document_url":
			it.audio = it.audio || bytes.Contains(key, []byte("audio"))
			if p.peek() == '{' {
				p.object(it, true)
			} else if string(key) == "source" { // a search result's address
				p.content(false)
			} else {
				p.once(&it.url)
			}
		case "url", "fileUri", "file_uri":
			p.ofSource(&it.url, source)
		case "data":
			p.ofSource(&it.data, source)
		case "file_id":
			p.once(&it.fileID)
		case "container_id":
			p.refer(p.word())
		case "id":
			if it.id = p.word(); source { // of an earlier spoken answer
				it.fileID = it.id
			}
		case "cache_control", "prompt_cache_breakpoint":
			p.cacheControl()
		case "tools": // told by its place: an item's type may come later, or twice
			if it.item && !source {
				p.each(p.tool)
			} else {
				p.content(true)
			}
		case "definition": // of a tool that is added on the way
			if p.r.API == domain.AnthropicAPI {
				p.tool()
			} else {
				p.content(false)
			}
		case "input", "args", "arguments", "response", "partMetadata", "part_metadata":
			p.content(true)
		case "encrypted_content":
			blob := p.maybeQuoted()
			p.extra += weight(len(blob) / 2)
			if p.r.API == domain.OpenAIAPI && len(blob) > 0 {
				p.keepRef(digest(blob))
				it.encrypted = true
			}
		case "signature", "thoughtSignature", "thought_signature", "encrypted_index":
			p.skip()
		case "result": // an image that the model made earlier
			if len(p.value()) > len("null") {
				p.images, p.extra = p.images+1, p.extra+imageWeight
			}
		case "thinking", "reasoning", "reasoning_content", "summary": // providers drop that of earlier turns
			p.extra += weigh(p.value())
		default:
			p.content(false)
		}
	}
}

// once reads a member that tells what a part is. If it comes twice there is no telling which one counts.
func (p *parser) once(member *[]byte) {
	p.remote = p.remote || *member != nil
	if *member = p.maybeQuoted(); len(*member) < 1024 {
		*member = unescape(*member)
	}
}

func (p *parser) ofSource(member *[]byte, source bool) {
	if source {
		p.once(member)
	} else {
		p.extra += weigh(p.value())
	}
}

// settle counts the part's media, now that all of its members are known.
func (p *parser) settle(it *part) {
	bare := it.item && it.kind == nil && !it.role && p.r.Op == Responses // only a message or a reference may lack a type
	// Reasoning that is not carried along is looked up by its id, as any item can be.
	if bare || string(it.kind) == "item_reference" || string(it.kind) == "reasoning" && !it.encrypted {
		p.remote = p.refer(it.id) || p.remote
	}
	if len(it.data)+len(it.url)+len(it.fileID) == 0 {
		return
	}
	p.refer(it.fileID)
	if hasPrefix(it.url, "data:") {
		it.mime, it.data = it.url[len("data:"):], it.url
	} else if at := bytes.Index(it.url, []byte("files/")); at >= 0 && p.r.API == domain.GeminiAPI &&
		(at == 0 || endsInVersion(it.url[:at])) {
		p.refer(it.url[at:])
	}
	switch kind := string(it.kind); {
	case string(it.sourceKind) == "text":
		p.certain += weigh(it.data)
	case hasPrefix(it.mime, "text") && len(it.data) > 0:
		p.extra += weight(len(it.data) * 3 / 4)
	case kind == "image" || kind == "image_url" || kind == "input_image" || kind == "computer_screenshot",
		kind == "" && hasPrefix(it.mime, "image"):
		p.images, p.extra, p.imageBytes = p.images+1, p.extra+imageWeight, p.imageBytes+len(it.data)
	default: // pages or seconds, which could be any number
		p.remote, p.extra = true, p.extra+documentWeight
		p.audio = p.audio || it.audio || hasPrefix(it.mime, "audio") || hasPrefix(it.mime, "video")
	}
}

func endsInVersion(url []byte) bool {
	return slices.ContainsFunc(geminiVersions, func(version string) bool { return bytes.HasSuffix(url, []byte(version)) })
}

// digest names an opaque value by its end, where an encrypted one has its authentication tag.
func digest(quoted []byte) string {
	blob := unescape(quoted)
	sum := sha256.Sum256(blob[max(len(blob)-128, 0):])
	return "blob:" + hex.EncodeToString(sum[:16])
}

// label makes an id from a caller or a provider fit to keep.
func label(id []byte) string {
	return domain.Clean(string(id[:min(len(id), 2*domain.MaxLabel)]), domain.MaxLabel)
}
