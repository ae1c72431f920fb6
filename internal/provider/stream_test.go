package provider

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"sluice/domain"
)

const (
	chatRole   = `{"id":"c1","model":"m","choices":[{"delta":{"role":"assistant","content":""},"finish_reason":null}],"usage":null}`
	chatText   = `{"id":"c1","choices":[{"delta":{"content":"8 bytes."},"finish_reason":null}],"usage":null}`
	chatStop   = `{"id":"c1","choices":[{"delta":{},"finish_reason":"stop"}],"usage":null}`
	chatUsage  = `{"id":"c1","choices":[],"usage":{"prompt_tokens":25,"completion_tokens":15}}`
	chatStream = `{"model":"m","stream":true,"stream_options":{"include_usage":true}}`

	messageStart = `{"type":"message_start","message":{"id":"msg_1","type":"message","content":[],"usage":{"input_tokens":25,"output_tokens":1}}}`
	messageText  = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"8 bytes."}}`
	messageStop  = `{"type":"message_stop"}`
	overloaded   = `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`

	responseCreated = `{"type":"response.created","response":{"id":"resp_1","error":null,"output":[],"usage":null}}`
	responseText    = `{"type":"response.output_text.delta","delta":"8 bytes."}`
	responseDone    = `{"type":"response.completed","response":{"output":[{"content":[{"text":"8 bytes."}]}],"usage":{"input_tokens":25,"output_tokens":15}}}`

	geminiText = `{"candidates":[{"content":{"parts":[{"text":"}]\\\"xyz"}]}}],"usageMetadata":{"promptTokenCount":25},"responseId":"g1"}`
	geminiStop = `{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":25,"candidatesTokenCount":15}}`
)

func TestEveryEndingOfAStream(t *testing.T) {
	exact := domain.Usage{Tokens: tokens(25, 0, 0, 15)}
	partial := func(input, output int64) domain.Usage {
		return domain.Usage{Tokens: tokens(input, 0, 0, output), Estimated: true}
	}
	for name, c := range map[string]struct {
		target, body, kinds string
		err                 error
		usage               domain.Usage
		failure             string
	}{
		"chat":                  {chat, sse(chatRole, chatText, chatStop, chatUsage, "[DONE]"), "pcccF", io.EOF, exact, ""},
		"chat, comments":        {chat, "id: 1\n" + sse(chatText) + ": ping\n\n: ping\n" + sse(chatStop, chatUsage, "[DONE]"), "cccF", io.EOF, exact, ""},
		"chat, no blank line":   {chat, sse(chatText, chatUsage) + "data:[DONE]", "ccF", io.EOF, exact, ""},
		"chat, no usage":        {chat, sse(chatText, chatStop, "[DONE]"), "ccF", io.EOF, partial(0, 2), ""},
		"chat, cut":             {chat, sse(chatText, chatText), "cc", ErrTruncated, partial(0, 4), ""},
		"chat, a tool first":    {chat, sse(`{"choices":[{"delta":{"tool_calls":[{"id":"t"}]}}]}`), "c", ErrTruncated, partial(0, 0), ""},
		"chat, empty":           {chat, "", "", ErrTruncated, partial(0, 0), ""},
		"chat, error then done": {chat, sse(chatRole, `{"error":{"type":"server_error"}}`, "[DONE]"), "pXp", ErrTruncated, partial(0, 0), "server_error"},
		"chat, not streamed":    {chat, chatUsage + "\n", "F", io.EOF, exact, ""},

		"messages":            {messages, sse(messageStart, `{"type":"ping"}`, messageText, `{"type":"message_delta","usage":{"output_tokens":15}}`, messageStop), "ppccF", io.EOF, exact, ""},
		"messages, repeated":  {messages, sse(messageStart, `{"type":"message_delta","usage":{"input_tokens":25,"output_tokens":15}}`, messageStop), "pcF", io.EOF, exact, ""},
		"messages, null":      {messages, sse(messageStart, `{"type":"message_delta","usage":{"input_tokens":null,"output_tokens":15}}`), "pc", ErrTruncated, exact, ""},
		"messages, cut":       {messages, sse(messageStart) + strings.Repeat(sse(messageText), 100), "p" + strings.Repeat("c", 100), ErrTruncated, partial(25, 200), ""},
		"messages, overload":  {messages, "event: error\n" + sse(overloaded), "X", ErrTruncated, partial(0, 0), "overload"},
		"messages, late":      {messages, sse(messageStart, messageText, messageText, messageText, overloaded), "pcccX", ErrTruncated, partial(25, 6), "overload"},
		"messages, wrong end": {messages, sse(messageStart, "[DONE]"), "pp", ErrTruncated, partial(25, 1), ""},

		"responses":         {responses, sse(responseCreated, responseText, responseDone), "pcF", io.EOF, exact, ""},
		"responses, cut":    {responses, sse(responseCreated, responseText, `{"type":"response.output_item.done","item":{"content":[{"text":"8 bytes."}]}}`), "pcc", ErrTruncated, partial(0, 2), ""},
		"responses, flat":   {responses, sse(responseCreated, `{"type":"error","code":"rate_limit_exceeded","message":"Please try again in 2s."}`), "pX", ErrTruncated, partial(0, 0), "throttle wait 2s"},
		"responses, nested": {responses, sse(`{"type":"error","error":{"code":"insufficient_quota"}}`), "X", ErrTruncated, partial(0, 0), "no_credit"},
		"responses, failed": {responses, sse(`{"type":"response.failed","response":{"error":{"code":"invalid_prompt"},"usage":{"input_tokens":25,"output_tokens":15}}}`), "X", ErrTruncated, exact, "bad_request personal"},

		"gemini":              {generateSSE, sse(geminiText, geminiStop), "cc", io.EOF, exact, ""},
		"gemini, cut":         {generateSSE, sse(geminiText), "c", ErrTruncated, partial(25, 3), ""},
		"gemini, checkpoint":  {generateSSE, sse(geminiText, `{"candidates":[{"finishReason":"FINISH_REASON_UNSPECIFIED"}]}`), "cc", ErrTruncated, partial(25, 3), ""},
		"gemini, blocked":     {generateSSE, sse(`{"promptFeedback":{"blockReason":"SAFETY"},"usageMetadata":{"promptTokenCount":25}}`), "c", io.EOF, domain.Usage{Tokens: tokens(25, 0, 0, 0)}, ""},
		"gemini, bare error":  {generateSSE, sse(geminiText) + "{\n  \"error\": {\n\n \"code\": 503\n  }\n}\n", "cX", ErrTruncated, partial(25, 3), "overload"},
		"gemini, array":       {generateAll, "[" + geminiText + "\n,\r\n" + geminiStop + "\n]", "ccF", io.EOF, exact, ""},
		"gemini, open array":  {generateAll, "[" + geminiText + "," + geminiStop, "cc", ErrTruncated, partial(25, 15), ""},
		"gemini, array error": {generateAll, "[" + geminiText + `,{"error":{"code":429}}]`, "cX", ErrTruncated, partial(25, 3), "throttle"},
	} {
		t.Run(name, func(t *testing.T) {
			r := parse(t, c.target, chatStream)
			for _, body := range []io.Reader{strings.NewReader(c.body), iotest.OneByteReader(strings.NewReader(c.body)), iotest.DataErrReader(strings.NewReader(c.body))} {
				got, failure := relay(r, accountFor(r), body), ""
				if got.Failure != nil {
					failure = summary(got.Failure.Verdict)
				}
				equal(t, "bytes", strings.TrimSpace(got.raw), strings.TrimSpace(c.body))
				equal(t, "kinds", got.kinds, c.kinds)
				equal(t, "end", got.err, c.err)
				equal(t, "usage", got.Usage, c.usage)
				equal(t, "failure", failure, c.failure)
			}
			if name != "chat, not streamed" {
				equal(t, "as an app reports it", ReadReported(accountFor(r), []byte(c.body)).Usage, c.usage)
			}
		})
	}
}

func TestAnErrorEventStandsForAPlainError(t *testing.T) {
	got := relay(parse(t, messages, chatStream), anthropic, strings.NewReader(sse(overloaded)))
	equal(t, "status", got.Failure.Status, 529)
	equal(t, "body", string(got.Failure.Body), overloaded)
}

func TestUsageThatOnlyWeAskedForIsNotRelayed(t *testing.T) {
	got := relay(parse(t, chat, `{"model":"m","stream":true}`), openAI, strings.NewReader(sse(chatText, chatStop, chatUsage, "[DONE]")))
	equal(t, "bytes", got.raw, sse(chatText, chatStop, "[DONE]"))
	equal(t, "usage", got.Usage.Tokens, tokens(25, 0, 0, 15))
}

func TestOnlyCompatibleHostsMayLeaveOutDone(t *testing.T) {
	for account, want := range map[*domain.Account]error{compatible: io.EOF, openAI: ErrTruncated} {
		equal(t, account.Name, relay(parse(t, chat, chatStream), account, strings.NewReader(sse(chatText, chatStop))).err, want)
	}
}

func TestHalfAnEventIsNeverRelayedOrBelieved(t *testing.T) {
	r, broken := parse(t, chat, chatStream), errors.New("connection reset")
	for end, want := range map[error]error{io.EOF: ErrTruncated, broken: broken} {
		for _, last := range []string{chatStop, chatUsage, overloaded} {
			for cut := range len(last) {
				got := relay(r, compatible, io.MultiReader(strings.NewReader(sse(chatText)+"data: "+last[:cut]), iotest.ErrReader(end)))
				if got.raw != sse(chatText) || !errors.Is(got.err, want) || got.HasInput || got.Failure != nil {
					t.Fatalf("after %s: %+v", last[:cut], got)
				}
			}
		}
	}
	equal(t, "a cut plain body", r.ReadAnswer(openAI, []byte(`{"usage":{"prompt_tokens":2`)).HasInput, false)
}

func TestALastErrorGetsItsBlankLine(t *testing.T) {
	equal(t, "bytes", relay(parse(t, messages, chatStream), anthropic, strings.NewReader("data: "+overloaded)).raw, sse(overloaded))
}

func TestNetworkChunksAreNeverTakenForEvents(t *testing.T) {
	r := parse(t, generateSSE, `{}`)
	for _, ending := range []string{"\r\n", "\n", "\r"} {
		body := strings.ReplaceAll(sse(geminiText, geminiText, geminiStop), "\n", ending)
		for cut := range len(body) {
			got := relay(r, gemini, io.MultiReader(strings.NewReader(body[:cut]), strings.NewReader(body[cut:])))
			if got.raw != body || got.kinds != "ccc" || !errors.Is(got.err, io.EOF) || got.Usage.Total() != 40 || got.ID != "g1" {
				t.Fatalf("%q cut at %d: %+v", ending, cut, got)
			}
		}
	}
}

// stalled fails the test if it is read: the provider has nothing more to send yet.
type stalled struct{ t *testing.T }

func (s stalled) Read([]byte) (int, error) {
	s.t.Error("an event was held back for the next")
	return 0, io.EOF
}

func TestEachEventIsDeliveredWithoutWaitingForTheNext(t *testing.T) {
	for _, ending := range []string{"\r\n", "\n", "\r"} {
		body := strings.ReplaceAll(sse(geminiText, geminiText), "\n", ending)
		s := parse(t, generateSSE, `{}`).ReadStream(gemini, io.MultiReader(strings.NewReader(body), stalled{t}))
		for _, more := range []bool{true, false} {
			e, _ := s.Next()
			equal(t, "ready", s.Ready(), more)
			equal(t, "data", string(e.Data), geminiText)
		}
		s.Close()
	}
}

// endless is a line that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestLongLinesPassUpToTheCap(t *testing.T) {
	long := func(size int) string { return strings.Replace(chatText, "8 bytes.", strings.Repeat("x", size), 1) }
	r, body := parse(t, chat, chatStream), sse(long(70<<10), long(5<<20), long(9000), long(9000), chatStop, chatUsage, "[DONE]")
	got := relay(r, openAI, iotest.HalfReader(strings.NewReader(body)))
	equal(t, "the same bytes", got.raw == body, true)
	equal(t, "usage", got.Usage, domain.Usage{Tokens: tokens(25, 0, 0, 15)})
	equal(t, "endless line", relay(r, openAI, endless{}).err, ErrEventTooLarge)
}
