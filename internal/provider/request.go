package provider

import (
	"bytes"
	"net/http"
	"strings"
	"unicode/utf8"

	"sluice/domain"
)

// Request is a caller's request, read once. It does not change, so attempts share it.
type Request struct {
	Endpoint
	Query        string // without the caller's key
	Body         []byte
	Model        string
	Stream       bool
	Size         domain.Size
	SideEffects  bool     // sending it twice may do something twice at the provider
	Refs         []string // state at the provider that it refers to: ids, or digests of opaque blobs
	OtherModels  bool     // it lets the provider answer with other models than Model
	WhyUnmetered string   // for Op Unmetered: what Sluice cannot meter, such as "POST /v1/files"

	at        location
	models    []span // where the body names the model
	askUsage  splice // makes a chat stream report its usage; zero if the caller asked for that
	keepsTurn bool   // the provider stores the conversation under the answer's id
}

type span struct{ start, end int }

// Parse reads what admission needs from a request, in one pass over its body.
// It refuses a request that the provider might read differently.
func Parse(e Endpoint, rawQuery string, body []byte) (*Request, error) {
	r := &Request{Endpoint: e, Body: body}
	r.at, _ = e.locate()
	var err error
	if r.Query, err = cleanQuery(e, rawQuery); err != nil {
		return nil, err
	}
	switch e.Op {
	case Models:
		r.Body = nil
		return r, nil
	case Unmetered:
		if err := r.readUnmetered(); err != nil {
			return nil, err
		}
		r.Refs = append(r.Refs, r.at.refs(e.API)...)
		if e.uploads() {
			r.Refs = append(r.Refs, uploadRefs(r.Query)...)
		}
		r.markUnmetered(e.Method + " " + e.Path)
		return r, nil
	}
	r.Body = bytes.TrimPrefix(body, byteOrderMark)
	if err := r.read(fieldsOf(r.API)); err != nil {
		return nil, err
	}
	if r.Model == "" {
		return nil, domain.Invalid("model", "The request names no model.")
	}
	return r, nil
}

// Editors add one to the files that curl sends.
var byteOrderMark = []byte("\uFEFF")

// readUnmetered takes any body. One that is JSON may name a model, which limits and the key's list go by.
func (r *Request) readUnmetered() error {
	r.Model = r.at.model
	text := bytes.TrimPrefix(r.Body, byteOrderMark)
	if r.uploads() || !hasPrefix(bytes.TrimSpace(text), "{") {
		return nil
	}
	r.Body = text
	read := *r
	if read.read(fieldsOf(r.API)) != nil { // other members may mean something else here, such as an image's background
		read = *r
		if err := read.read(modelField); err != nil {
			return err
		}
	}
	r.Model, r.OtherModels, r.Stream, r.Refs, r.models = read.Model, read.OtherModels, read.Stream, read.Refs, read.models
	return nil
}

func (r *Request) markUnmetered(why string) {
	r.Op, r.WhyUnmetered, r.Size, r.askUsage = Unmetered, why, domain.Size{Unmetered: true}, splice{}
	r.SideEffects = r.Method != http.MethodGet
}

func (r *Request) read(known []field) error {
	p := parser{scanner: scanner{text: r.Body, room: MaxDepth}, r: r}
	r.Model = r.at.model
	if p.peek() != '{' {
		return domain.Invalid("", "The request's body must be a JSON object.")
	}
	p.settings(known)
	end := p.at
	if p.peek(); p.at < len(p.text) {
		p.fail()
	}
	switch {
	case p.err != nil:
		return p.err
	case p.room < 0:
		return domain.Invalid("", "The request's JSON nests deeper than %d levels.", MaxDepth)
	case p.faulty:
		return domain.Invalid("", "The request's body is not valid JSON at byte %d.", p.faultAt)
	case !utf8.ValidString(r.Model) || domain.Clean(r.Model, domain.MaxLabel) != r.Model:
		return domain.Invalid("model", "A model's name is at most %d bytes of text, with no control characters and no space around it.", domain.MaxLabel)
	}
	r.Stream = r.at.resource == ":streamGenerateContent" || r.Stream && !r.Op.embeds() && r.Op != Count
	switch {
	case !r.Stream || p.usageAsked || r.Op != Chat && r.Op != Completions:
		r.askUsage = splice{}
	case r.askUsage.text == "":
		r.askUsage = splice{span{end - 1, end - 1}, `,"stream_options":{"include_usage":true}`}
	}
	r.Size = p.size()
	if p.unmetered != "" && r.Op != Count {
		r.markUnmetered(p.unmetered)
	}
	return nil
}

// refs are the ids in an unmetered path, such as the file in files/file-abc/content.
func (at location) refs(api domain.API) []string {
	resource, _, _ := strings.Cut(at.resource, ":")
	for _, parent := range unmetered[api] {
		if rest, ok := strings.CutPrefix(resource, parent+"/"); ok {
			id, _, _ := strings.Cut(rest, "/")
			if api == domain.GeminiAPI {
				return []string{parent + "/" + id}
			}
			if strings.ContainsAny(id, "-_") { // else it is a verb, as in audio/speech
				return []string{id}
			}
		}
	}
	return nil
}
