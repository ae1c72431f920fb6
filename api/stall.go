package api

import (
	"net/http"
	"time"
)

const (
	bodyTimeout = 2 * time.Minute
	// A caller must take each piece of an answer within stallTimeout. There is no limit on the whole.
	stallTimeout = time.Minute
	pieceBytes   = 1 << 20
)

// DropStalled hangs up on a caller who stops sending or reading, and would otherwise hold memory and a slot for ever.
// A handler may give a body more time. Setting a deadline fails only on a closed connection, where reads and writes do too.
func DropStalled(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 { // net/http lifts this deadline at the body's end
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		}
		caller := &callerWriter{ResponseWriter: w}
		next.ServeHTTP(caller, r)
		caller.renew() // for what is still in a buffer
	})
}

type callerWriter struct {
	http.ResponseWriter
	renewed time.Time
}

func (w *callerWriter) renew() {
	if time.Since(w.renewed) > time.Second {
		now := time.Now()
		_ = w.SetWriteDeadline(now.Add(stallTimeout))
		w.renewed = now
	}
}

func (w *callerWriter) Write(p []byte) (written int, err error) {
	for {
		w.renew()
		n, err := w.ResponseWriter.Write(p[written:min(written+pieceBytes, len(p))])
		if written += n; err != nil || written == len(p) {
			return written, err
		}
	}
}

// SetWriteDeadline holds until the next write.
func (w *callerWriter) SetWriteDeadline(t time.Time) error {
	w.renewed = time.Time{}
	return http.NewResponseController(w.ResponseWriter).SetWriteDeadline(t)
}

// Flush is for gin, which does not look through Unwrap.
func (w *callerWriter) Flush() { _ = w.FlushError() }

func (w *callerWriter) FlushError() error {
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *callerWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
