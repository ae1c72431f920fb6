package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	streamEvents = 200
	// slowAnswer outlasts a batch of the ledger, as a real provider does, so the call is stored twice: open, then ended.
	slowAnswer = 500 * time.Millisecond
)

// instant is a provider that answers OpenAI's chat at once, from fixed text, so that it is never what is measured.
// A call with the header Bench-Stream gets a stream, flushed event by event, and one with Bench-Slow is answered late.
func instant(w http.ResponseWriter, r *http.Request) {
	const (
		head  = `{"id":"chatcmpl-C7kq2XbN4m8Zt1Lw9Rv3Hs6Yd0Pf","created":1798900000,"model":"m","service_tier":"default","system_fingerprint":"fp_50906f2aac",`
		chunk = "data: " + head + `"object":"chat.completion.chunk",`
		usage = `"usage":{"prompt_tokens":250,"completion_tokens":200,"total_tokens":450,"prompt_tokens_details":{"cached_tokens":0}}}`
	)
	_, _ = io.Copy(io.Discard, r.Body)
	if r.Header.Get("Bench-Slow") != "" {
		sleep(r.Context(), slowAnswer)
	}
	h := w.Header()
	h.Set("X-Request-Id", "req_"+rand.Text())
	if r.Header.Get("Bench-Stream") == "" {
		h.Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, head+`"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"`+instantText+`"},"finish_reason":"stop"}],`+usage)
		return
	}
	h.Set("Content-Type", "text/event-stream")
	for range streamEvents - 3 {
		_, _ = io.WriteString(w, chunk+`"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}],"usage":null}`+"\n\n")
		w.(http.Flusher).Flush()
	}
	_, _ = io.WriteString(w, chunk+`"choices":[{"index":0,"delta":{},"finish_reason":"stop"}],"usage":null}`+"\n\n"+chunk+`"choices":[],`+usage+"\n\ndata: [DONE]\n\n")
}

var instantText = strings.Repeat("word ", 120)

// conversation is a chat of about that many bytes: turns of up to 1,000, with the newlines and quotes of real text.
func conversation(size int, stream bool) string {
	const line = `The \"queue\" drains at the pace that the limit allows, and no faster than that.\n`
	turn := `{"role":"user","content":"` + strings.Repeat(line, 11) + `"}`
	turns := strings.Repeat(turn+",", max(size/len(turn), 1)-1) + turn
	return fmt.Sprintf(`{"model":"m","max_tokens":1000,"stream":%t,"messages":[%s]}`, stream, turns)
}
