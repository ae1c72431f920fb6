package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"sluice/domain"
	"sluice/internal/relay"
)

const maxTokens = 1_000_000_000_000

func (s *Server) admitRoutes() {
	tags := []string{"Admission"}
	route(s, domain.RoleApp, huma.Operation{
		OperationID: "admit", Method: http.MethodPost, Path: "/admit", Tags: tags,
		Summary: "Wait for permission to call a provider", SkipValidateBody: true,
	}, s.admit)
	route(s, domain.RoleApp, huma.Operation{
		OperationID: "settle", Method: http.MethodPost, Path: "/admissions/{id}/settle", Tags: tags,
		Summary: "Report how the call went", MaxBodyBytes: maxBodyBytes, SkipValidateBody: true,
	}, s.settle)
	route(s, domain.RoleApp, huma.Operation{
		OperationID: "extend", Method: http.MethodPost, Path: "/admissions/{id}/extend", Tags: tags,
		Summary: "Say that the call is still running",
	}, s.extend)
	routeRaw(s, domain.RoleApp, huma.Operation{
		OperationID: "cancel-admission", Method: http.MethodDelete, Path: "/admissions/{id}", Tags: tags,
		Summary: "Give back an admission whose call was never sent",
	}, s.cancelAdmission)
}

type admitBody struct {
	Account         string `json:"account,omitempty" doc:"Not needed if the model is a route, or the key has one account."`
	Model           string `json:"model,omitempty"`
	InputTokens     int64  `json:"input_tokens,omitempty" minimum:"0" maximum:"1000000000000" doc:"The whole prompt. A spend cap takes it as an upper bound."`
	MaxOutputTokens *int64 `json:"max_output_tokens,omitempty" minimum:"0" maximum:"1000000000000" doc:"0 for a call that produces none, such as an embedding."`
	Cached          bool   `json:"cached,omitempty" doc:"The provider may read the prompt from its cache, or write it there."`
	ServiceTier     string `json:"service_tier,omitempty" example:"priority" doc:"The service tier or speed that the call asks for, if not the standard one."`
	Priority        string `json:"priority,omitempty" example:"interactive"`
	Deadline        string `json:"deadline,omitempty" example:"30s" doc:"A duration or an RFC 3339 time. 0s never waits."`
	JobID           string `json:"job_id,omitempty"`
	User            string `json:"user,omitempty"`
	RetryOf         string `json:"retry_of,omitempty" doc:"An earlier admission. This one becomes the next attempt of the same request."`
}

func (b *admitBody) check() error {
	return cmp.Or(inRange("input_tokens", &b.InputTokens, maxTokens), inRange("max_output_tokens", b.MaxOutputTokens, maxTokens))
}

type admission struct {
	ID        string    `json:"id"`
	RequestID string    `json:"request_id"`
	Account   string    `json:"account"`
	Model     string    `json:"model" doc:"What to call, which matters when a route chose it."`
	QueueMs   int64     `json:"queue_ms"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (s *Server) admit(ctx context.Context, caller domain.Caller, in *struct{ Body admitBody }) (admission, error) {
	b := &in.Body
	size := domain.Size{Input: b.InputTokens, MinInput: b.InputTokens, MaxInput: b.InputTokens, Choices: 1, Cacheable: b.Cached, Tier: domain.Word(b.ServiceTier)}
	if b.MaxOutputTokens != nil {
		size.OutputCap, size.Choices = *b.MaxOutputTokens, min(*b.MaxOutputTokens, 1)
	}
	grant, err := s.Relay.Admit(ctx, caller, relay.Ask{
		Terms:   relay.Terms{Priority: b.Priority, Deadline: b.Deadline, JobID: b.JobID, User: b.User},
		Account: b.Account, Model: b.Model, Size: size, RetryOf: b.RetryOf,
	})
	return admission{grant.ID, grant.RequestID, grant.Account, grant.Model, grant.Queued.Milliseconds(), grant.Expires.UTC()}, err
}

type admissionPath struct {
	ID string `path:"id"`
}

type settleBody struct {
	Status  int               `json:"status,omitempty" minimum:"0" maximum:"599" doc:"The provider's. Send none of these fields if no answer came."`
	Headers map[string]string `json:"headers,omitempty"`
	Usage   *reportedUsage    `json:"usage,omitempty"`
	Body    json.RawMessage   `json:"body,omitempty" doc:"The provider's answer, in place of usage: its JSON, or its text as a string, a whole stream's too."`
}

func (b *settleBody) check() error {
	status, u := int64(b.Status), cmp.Or(b.Usage, &reportedUsage{})
	return cmp.Or(inRange("status", &status, 599),
		inRange("usage.input_tokens", &u.Input, maxTokens), inRange("usage.cached_input_tokens", &u.CachedInput, maxTokens),
		inRange("usage.cache_write_tokens", &u.CacheWrite, maxTokens), inRange("usage.output_tokens", &u.Output, maxTokens))
}

type reportedUsage struct {
	Input       int64 `json:"input_tokens,omitempty" minimum:"0" maximum:"1000000000000"`
	CachedInput int64 `json:"cached_input_tokens,omitempty" minimum:"0" maximum:"1000000000000"`
	CacheWrite  int64 `json:"cache_write_tokens,omitempty" minimum:"0" maximum:"1000000000000"`
	Output      int64 `json:"output_tokens,omitempty" minimum:"0" maximum:"1000000000000"`
}

type settlement struct {
	Outcome      domain.Outcome `json:"outcome"`
	Cause        domain.Cause   `json:"cause"`
	Retry        bool           `json:"retry"`
	RetryAfterMs int64          `json:"retry_after_ms"`
	Cost         *domain.Nanos  `json:"cost_usd" doc:"null when the model has no price."`
}

func (s *Server) settle(ctx context.Context, caller domain.Caller, in *struct {
	ID   string `path:"id"`
	Body settleBody
}) (settlement, error) {
	b := &in.Body
	report := relay.Report{Status: b.Status, Header: make(http.Header, len(b.Headers)), Body: b.Body, Usage: (*domain.Tokens)(b.Usage)}
	for name, value := range b.Headers {
		report.Header.Set(name, value)
	}
	if len(b.Body) > 0 && b.Body[0] != '{' {
		if text := ""; json.Unmarshal(b.Body, &text) == nil {
			report.Body = []byte(text)
		}
	}
	result, err := s.Relay.Settle(ctx, caller, in.ID, report)
	out := settlement{Outcome: result.Attempt.Cause.Outcome(), Cause: result.Attempt.Cause, Retry: result.Retry, RetryAfterMs: milliseconds(result.RetryAfter)}
	if result.Attempt.Priced {
		out.Cost = &result.Attempt.Cost
	}
	return out, err
}

type extension struct {
	ID        string    `json:"id"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (s *Server) extend(ctx context.Context, caller domain.Caller, in *admissionPath) (extension, error) {
	expires, err := s.Relay.Extend(ctx, caller, in.ID)
	return extension{in.ID, expires.UTC()}, err
}

func (s *Server) cancelAdmission(ctx context.Context, caller domain.Caller, in *admissionPath) (*struct{}, error) {
	return nil, s.Relay.Cancel(ctx, caller, in.ID)
}
