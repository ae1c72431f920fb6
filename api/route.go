package api

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"

	"sluice/domain"
)

type callerKey struct{}

// route adds a REST call for keys that have the role. The key is checked before the body is read.
func route[In, Out any](s *Server, role domain.Role, op huma.Operation, handle func(context.Context, domain.Caller, *In) (Out, error)) {
	s.secure(&op, role)
	huma.Register(s.rest, op, func(ctx context.Context, in *In) (*reply[Out], error) {
		out, err := handle(ctx, ctx.Value(callerKey{}).(domain.Caller), in)
		return &reply[Out]{out}, s.problem(err)
	})
}

// routeRaw is route for an answer with headers of its own, a stream, or no body: Out is huma's output struct.
func routeRaw[In, Out any](s *Server, role domain.Role, op huma.Operation, handle func(context.Context, domain.Caller, *In) (*Out, error)) {
	s.secure(&op, role)
	huma.Register(s.rest, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, ctx.Value(callerKey{}).(domain.Caller), in)
		return out, s.problem(err)
	})
}

type reply[T any] struct{ Body T }

// secure makes the operation ask for a key, and says so in the OpenAPI document.
func (s *Server) secure(op *huma.Operation, role domain.Role) {
	op.BodyReadTimeout = bodyTimeout // in place of huma's 5 s
	op.Security = []map[string][]string{{"key": {string(role)}}}
	op.Middlewares = append(huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		c := humagin.Unwrap(ctx)
		caller, err := s.Control.Snapshot().Authenticate(bearer(c.Request.Header), role, time.Now())
		if err != nil {
			writeProblem(c.Writer, domain.AsError(err))
			return
		}
		// curl -d labels JSON as a form, and few people correct it.
		if c.ContentType() == "application/x-www-form-urlencoded" {
			c.Request.Header.Del("Content-Type")
		}
		next(huma.WithValue(ctx, callerKey{}, caller))
	}}, op.Middlewares...)
}

func bearer(h http.Header) string {
	scheme, secret, _ := strings.Cut(h.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// List is one page of a list.
type List[T any] struct {
	Items      []T     `json:"items" nullable:"false"`
	NextCursor *string `json:"next_cursor" doc:"The cursor of the next page; null on the last."`
}

// Page is the query of every list.
type Page struct {
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	Cursor string `query:"cursor"`
}

// newList makes a page. An empty next means that it is the last.
func newList[T any](items []T, next string) List[T] {
	list := List[T]{Items: append([]T{}, items...)}
	if next != "" {
		list.NextCursor = &next
	}
	return list
}
