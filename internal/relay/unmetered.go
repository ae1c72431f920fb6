package relay

import (
	"context"
	"io"
	"net/http"
	"time"

	"sluice/internal/provider"
)

// relayUnmetered passes on an answer that we cannot read, as it comes: it may be a large file.
func (a *attempt) relayUnmetered(ctx context.Context, resp *http.Response, w Writer) error {
	a.keepOrigins(provider.Answer{Refs: provider.StartedUpload(resp.Header)}) // before its bytes can follow
	a.call.setHeader(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	out := flusher{Writer: w}
	_, err := io.Copy(&out, resp.Body)
	switch {
	case err == nil:
		a.identify(a.call.Request.ReadAnswer(a.target.account, out.head))
		a.succeed(resp.StatusCode)
		return nil
	case out.err != nil || callerLeft(ctx):
		a.interrupt(resp.StatusCode, leftVerdict)
	default:
		a.interrupt(resp.StatusCode, a.cutVerdict(ctx, err))
	}
	return ErrCut
}

// maxHead is enough for an answer that describes what a call created, such as an uploaded file.
const maxHead = 64 << 10

type flusher struct {
	Writer
	head []byte
	err  error
}

func (f *flusher) Write(p []byte) (n int, _ error) {
	f.head = append(f.head, p[:min(len(p), maxHead-len(f.head))]...)
	if n, f.err = f.Writer.Write(p); f.err == nil {
		f.err = f.FlushError()
	}
	// There are no keep-alives here, and over HTTP/2 a write's deadline would end the silence that follows it.
	_ = http.NewResponseController(f.Writer).SetWriteDeadline(time.Time{})
	return n, f.err
}
