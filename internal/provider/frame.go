package provider

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

// maxEvent is the most bytes that one event of a stream may have.
const maxEvent = 64 << 20

// ErrEventTooLarge ends a stream with an event longer than maxEvent.
var ErrEventTooLarge = errors.New("the provider sent an event of more than 64 MiB")

const bufferSize = 16 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// framer cuts a body into frames, whatever the network's chunks: server-sent events with any line ending,
// the elements of a JSON array, or bare JSON objects. It looks at each byte once.
type framer struct {
	body   io.Reader
	pooled *[bufferSize]byte
	buffer []byte // has what was read
	rest   []byte // the end of buffer that has not been handed out
	err    error  // the body's
	array  bool   // the body is a JSON array
	begun  bool
	frame  // the one at the start of rest
}

type frame struct {
	whole   bool
	scanned int
	json    bool // an element or a bare object, not an event

	line   int  // where the current line starts
	crlf   bool // the line before ended so
	start  int  // where the JSON starts
	depth  int
	quoted bool
}

func (f *framer) open(body io.Reader) {
	f.body, f.pooled = body, buffers.Get().(*[bufferSize]byte)
	f.buffer = f.pooled[:0]
}

func (f *framer) close() {
	if f.pooled != nil {
		buffers.Put(f.pooled)
	}
	*f = framer{err: io.ErrClosedPipe}
}

// wait reads until a frame is whole, and reports false if the body ends first.
func (f *framer) wait() bool {
	for !f.scan() {
		if f.err != nil {
			return false
		}
		f.fill()
	}
	return true
}

// take hands out the frame, or all that is left if it is not whole.
func (f *framer) take() (raw []byte, taken frame) {
	if taken = f.frame; !taken.whole {
		taken.scanned = len(f.rest)
	}
	raw, f.rest, f.frame = f.rest[:taken.scanned], f.rest[taken.scanned:], frame{}
	f.begun = f.begun || len(bytes.TrimSpace(raw)) > 0
	return raw, taken
}

func (f *framer) fill() {
	held := len(f.rest)
	switch {
	case held >= maxEvent:
		f.err = ErrEventTooLarge
		return
	case held == cap(f.buffer):
		f.buffer = append(make([]byte, 0, min(2*held, maxEvent)), f.rest...)
	case held < bufferSize/2 && held < len(f.buffer): // also lets go of a buffer that one large event needed
		f.buffer = append(f.pooled[:0], f.rest...)
	case len(f.buffer) == cap(f.buffer):
		f.buffer = append(f.buffer[:0], f.rest...)
	}
	n, err := f.body.Read(f.buffer[len(f.buffer):cap(f.buffer)])
	f.buffer, f.err = f.buffer[:len(f.buffer)+n], err
	f.rest = f.buffer[len(f.buffer)-held-n:]
}

// scan goes on through what has been read, and reports whether the frame is whole.
func (f *framer) scan() bool {
	if f.whole || len(f.rest) == 0 {
		return f.whole
	}
	if f.scanned == 0 {
		f.array = f.array || !f.begun && f.rest[0] == '['
		f.json = f.array || f.rest[0] == '{'
	}
	if f.json {
		f.whole = f.scanJSON()
	} else {
		f.whole = f.scanEvent()
	}
	return f.whole
}

func (f *framer) scanEvent() bool {
	for f.scanned < len(f.rest) {
		if f.scanned += lineEnd(f.rest[f.scanned:]); f.scanned == len(f.rest) {
			return false
		}
		blank, cr := f.scanned == f.line, f.rest[f.scanned] == '\r'
		if cr && f.scanned+1 == len(f.rest) && (!blank || f.crlf) && f.err == nil {
			return false // an LF may follow
		}
		if f.crlf = cr && hasPrefix(f.rest[f.scanned:], "\r\n"); f.crlf {
			f.scanned++
		}
		f.scanned++
		// A comment between events is a keep-alive, and need not have a blank line after it.
		if blank || f.line == 0 && f.rest[0] == ':' {
			return true
		}
		f.line = f.scanned
	}
	return false
}

// lineEnd is the index of the first CR or LF, or else the length.
func lineEnd(text []byte) int {
	const step = 1024 // keeps the search for one kind of ending short in a stream that has only the other
	for at := 0; at < len(text); at += step {
		window := text[at:min(at+step, len(text))]
		end := bytes.IndexByte(window, '\n')
		if end >= 0 {
			window = window[:end]
		}
		if cr := bytes.IndexByte(window, '\r'); cr >= 0 {
			return at + cr
		}
		if end >= 0 {
			return at + end
		}
	}
	return len(text)
}

// scanJSON ends a frame after an object, or after the bracket that closes the array.
func (f *framer) scanJSON() bool {
	for f.scanned < len(f.rest) {
		c := f.rest[f.scanned]
		f.scanned++
		switch {
		case f.quoted && c == '\\':
			f.scanned++
		case c == '"':
			f.quoted = !f.quoted
		case f.quoted:
		case c == '{':
			if f.depth++; f.depth == 1 {
				f.start = f.scanned - 1
			}
		case c == '}' && f.depth > 0:
			if f.depth--; f.depth == 0 {
				return true
			}
		case c == ']' && f.depth == 0:
			f.start, f.array = f.scanned, false
			return true
		}
	}
	return false
}

// eventName returns the name on an event's first line, where the providers put it, or nil.
func eventName(raw []byte) []byte {
	if name, ok := bytes.CutPrefix(raw[:lineEnd(raw)], []byte("event:")); ok {
		return bytes.TrimSpace(name)
	}
	return nil
}

// eventData returns an event's data: nil if it has none, and its lines joined if it has several.
func eventData(raw []byte) (data []byte) {
	for joined := false; len(raw) > 0; {
		end := lineEnd(raw)
		line := raw[:end]
		if raw = raw[min(end+1, len(raw)):]; !hasPrefix(line, "data:") {
			continue
		}
		if line = line[len("data:"):]; hasPrefix(line, " ") {
			line = line[1:]
		}
		switch {
		case data == nil:
			data = line
		case !joined:
			data, joined = bytes.Clone(data), true
			fallthrough
		default:
			data = append(append(data, '\n'), line...)
		}
	}
	return data
}
