package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"sluice/domain"
	"sluice/internal/idempotency"
	"sluice/internal/provider"
	"sluice/internal/relay"
)

// maxBodyBytes is the most that Anthropic takes. It holds before and after decompression.
const maxBodyBytes = 128 << 20

// proxyWriter goes round gin's writer to flush, since that hides the error.
type proxyWriter struct{ gin.ResponseWriter }

func (w proxyWriter) Unwrap() http.ResponseWriter {
	return w.ResponseWriter.(interface{ Unwrap() http.ResponseWriter }).Unwrap()
}

func (w proxyWriter) FlushError() error { return http.NewResponseController(w.Unwrap()).Flush() }

// proxy serves one provider API.
func (s *Server) proxy(api domain.API) gin.HandlerFunc {
	return func(c *gin.Context) {
		r, w := c.Request, proxyWriter{c.Writer}
		caller, err := s.Control.Snapshot().Authenticate(provider.CallerKey(r), domain.RoleApp, time.Now())
		if err != nil {
			relay.WriteError(w, api, domain.AsError(err))
			return
		}
		if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
			relay.WriteUpgradeRefusal(w, api)
			return
		}
		call := relay.NewCall(caller, domain.ViaProxy)
		if err := readCall(call, api, r); err != nil {
			_ = s.Relay.Refuse(call, api, w, err) // it has been written and logged
			return
		}
		defer call.Release()
		if key := r.Header[idempotency.Header]; key != nil && key[0] != "" && !call.Request.Op.Free() {
			err = s.Keeper.Serve(r.Context(), key[0], call, w)
		} else {
			err = s.Relay.Serve(r.Context(), call, w)
		}
		if errors.Is(err, relay.ErrCut) {
			panic(http.ErrAbortHandler)
		}
	}
}

// readCall fills in the call from the request's path, headers and body.
func readCall(call *relay.Call, api domain.API, r *http.Request) error {
	path := strings.TrimPrefix(r.URL.EscapedPath(), "/"+string(api))
	call.Log.Endpoint = domain.Clean(path, domain.MaxLabel)
	h := r.Header
	call.Header, call.Account = h, h.Get("Sluice-Account")
	terms := relay.Terms{Priority: h.Get("Sluice-Priority"), Deadline: h.Get("Sluice-Deadline"), JobID: h.Get("Sluice-Job-Id"), User: h.Get("Sluice-User")}
	call.Log.SDKRetries, terms.SDKTimeout = provider.CallerHints(h)
	if err := call.SetTerms(terms); err != nil {
		return err
	}
	if text := h.Get("Sluice-Max-Attempts"); text != "" {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > relay.MaxAttempts {
			return domain.Errorf(domain.CodeInvalid, "Sluice-Max-Attempts must be a whole number from 1 to %d.", relay.MaxAttempts)
		}
		call.MaxAttempts = n
	}
	endpoint, err := provider.Match(api, r.Method, path)
	if err != nil {
		return err
	}
	body, err := readBody(r)
	if err != nil {
		return err
	}
	call.Request, err = provider.Parse(endpoint, r.URL.RawQuery, body)
	return err
}

// readBody reads the whole body, decompressed, within its caps of size and time.
func readBody(r *http.Request) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	body, err := relay.ReadAll(r.Body, r.ContentLength, maxBodyBytes)
	if encoding := r.Header.Get("Content-Encoding"); err == nil && encoding != "" {
		var decoded io.Reader
		if decoded, err = relay.Decode(encoding, io.NopCloser(bytes.NewReader(body))); err == nil {
			body, err = relay.ReadAll(decoded, -1, maxBodyBytes)
		}
	}
	switch {
	case err == nil, domain.HasCode(err, domain.CodeInvalid):
		return body, err
	case errors.Is(err, relay.ErrTooLarge):
		return nil, domain.Errorf(domain.CodeTooLarge, "The body is larger than %d MiB.", maxBodyBytes>>20)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, domain.Errorf(domain.CodeInvalid, "The body did not arrive within %s.", domain.Span(bodyTimeout))
	default:
		return nil, domain.Errorf(domain.CodeInvalid, "The body cannot be read: %v.", err)
	}
}
