package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"

	"sluice/domain"
	"sluice/internal/control"
	"sluice/internal/jobs"
	"sluice/internal/relay"
	"sluice/internal/store"
)

func (s *Server) importRoutes() {
	jsonLines := map[string]*huma.MediaType{jobs.ResultsType: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
	upload := jobOperation(http.MethodPost, "/imports", "upload-import", "Store a file of jobs")
	upload.DefaultStatus = http.StatusAccepted
	upload.RequestBody = &huma.RequestBody{Description: "JSON Lines, each with custom_id, url and body.", Content: jsonLines}
	s.secure(&upload, domain.RoleApp)
	huma.Register(s.rest, upload, s.uploadImport)

	route(s, domain.RoleApp, jobOperation(http.MethodGet, "/imports", "list-imports", "List imports, newest first"), s.listImports)
	route(s, domain.RoleApp, jobOperation(http.MethodGet, "/imports/{id}", "get-import", "Get an import's progress"), s.getImport)
	route(s, domain.RoleApp, jobOperation(http.MethodPost, "/imports/{id}/pause", "pause-import", "Send no more of its jobs for now"), s.steerImport(domain.ImportPaused, "paused"))
	route(s, domain.RoleApp, jobOperation(http.MethodPost, "/imports/{id}/resume", "resume-import", "Start a paused import"), s.steerImport(domain.ImportRunning, "resumed"))
	route(s, domain.RoleApp, jobOperation(http.MethodPost, "/imports/{id}/cancel", "cancel-import", "Cancel the jobs that have not been sent"), s.steerImport(domain.ImportCancelled, "cancelled"))
	route(s, domain.RoleApp, jobOperation(http.MethodPost, "/imports/{id}/retry", "retry-import", "Run the failed jobs again"), s.retryImport)
	results := jobOperation(http.MethodGet, "/imports/{id}/results", "get-import-results", "Download the results so far")
	results.Responses = map[string]*huma.Response{"200": {Description: "A line for each job that has ended, in the order of the file.", Content: jsonLines}}
	routeRaw(s, domain.RoleApp, results, s.importResults)
}

type uploadInput struct {
	ID           string `query:"id" doc:"Yours, unique in the tenant. Sending it again is safe. Without one, Sluice makes one up."`
	Account      string `query:"account" doc:"Not needed if the models are routes, or one account speaks each API."`
	Priority     string `query:"priority" doc:"Default background. Never above the key's."`
	SkipBadLines bool   `query:"skip_bad_lines" doc:"Run the good lines of a file that has bad ones."`
	Paused       bool   `query:"paused" doc:"Store and estimate it, but run nothing until it is resumed."`

	request *http.Request
}

// Resolve keeps the request, whose body is read as a stream.
func (in *uploadInput) Resolve(ctx huma.Context) []error {
	in.request = humagin.Unwrap(ctx).Request
	_ = ctx.SetReadDeadline(time.Now().Add(jobs.UploadTimeout)) // on a closed connection the read fails too
	return nil
}

// badLinesProblem is the refusal of a file for its lines.
type badLinesProblem struct {
	*Problem
	Count    int             `json:"bad_line_count"`
	BadLines []store.BadLine `json:"bad_lines"`
}

func (s *Server) uploadImport(ctx context.Context, in *uploadInput) (*reply[*jobs.Import], error) {
	file, err := relay.Decode(cmp.Or(in.request.Header.Get("Content-Encoding"), "identity"), in.request.Body)
	if err != nil {
		return nil, newProblem(domain.Errorf(domain.CodeInvalid, "The file cannot be decompressed: %v", err))
	}
	caller := ctx.Value(callerKey{}).(domain.Caller)
	view, err := s.Jobs.Upload(ctx, caller, jobs.Upload{
		ID: in.ID, Account: in.Account, Priority: in.Priority, SkipBadLines: in.SkipBadLines, Paused: in.Paused, File: file,
	})
	if err == nil {
		s.auditImport(ctx, caller, view.ID, "uploaded")
	}
	if in.request.Header.Get("Expect") == "" { // most other clients read no answer until they have sent all of the file
		_, _ = io.CopyN(io.Discard, in.request.Body, jobs.MaxImportBytes)
	}
	if bad, ok := errors.AsType[*jobs.BadLines](err); ok {
		return nil, &badLinesProblem{newProblem(domain.AsError(err)), bad.Count, bad.Lines}
	}
	return &reply[*jobs.Import]{view}, s.problem(err)
}

func (s *Server) listImports(ctx context.Context, caller domain.Caller, in *Page) (List[*jobs.Import], error) {
	items, next, err := s.Jobs.Imports(ctx, caller, in.Cursor, in.Limit)
	return newList(items, next), err
}

func (s *Server) getImport(ctx context.Context, caller domain.Caller, in *JobPath) (*jobs.Import, error) {
	return s.Jobs.Import(ctx, caller, in.ID)
}

func (s *Server) steerImport(state domain.ImportState, action string) func(context.Context, domain.Caller, *JobPath) (*jobs.Import, error) {
	return func(ctx context.Context, caller domain.Caller, in *JobPath) (*jobs.Import, error) {
		view, err := s.Jobs.Steer(ctx, caller, in.ID, state)
		if err == nil {
			s.auditImport(ctx, caller, view.ID, action)
		}
		return view, err
	}
}

func (s *Server) retryImport(ctx context.Context, caller domain.Caller, in *JobPath) (*jobs.Import, error) {
	view, err := s.Jobs.Retry(ctx, caller, in.ID)
	if err == nil {
		s.auditImport(ctx, caller, view.ID, "retried")
	}
	return view, err
}

// auditImport does not fail the call: a client would send the file again, and pay for it twice.
func (s *Server) auditImport(ctx context.Context, caller domain.Caller, id, action string) {
	if err := s.Control.AuditImport(ctx, control.ActorOf(caller), id, action); err != nil {
		s.Log.Error("cannot audit an import", "tenant", caller.Tenant.Name, "import", id, "action", action, "error", err)
	}
}

func (s *Server) importResults(ctx context.Context, caller domain.Caller, in *struct {
	JobPath
	JobFilter
}) (*huma.StreamResponse, error) {
	write, err := s.Jobs.Results(ctx, caller, in.ID, in.State)
	return &huma.StreamResponse{Body: func(out huma.Context) {
		out.SetHeader("Content-Type", jobs.ResultsType)
		out.SetHeader("X-Content-Type-Options", "nosniff")
		if err := write(out.BodyWriter()); err != nil {
			s.Log.Warn("a download of results was cut", "tenant", caller.Tenant.Name, "error", err)
			panic(http.ErrAbortHandler) // it must not look complete
		}
	}}, err
}
