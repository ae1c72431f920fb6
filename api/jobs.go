package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"sluice/domain"
	"sluice/internal/jobs"
)

// maxJobWait stays under the five minutes after which Node's fetch gives up.
const maxJobWait = 4 * time.Minute

func jobOperation(method, path, id, summary string) huma.Operation {
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary, Tags: []string{"Jobs"}}
}

func (s *Server) jobRoutes() {
	submit := jobOperation(http.MethodPost, "/jobs", "submit-job", "Store a request, to be run when there is room")
	submit.DefaultStatus, submit.MaxBodyBytes = http.StatusAccepted, jobs.MaxBodyBytes
	route(s, domain.RoleApp, submit, s.submitJob)
	route(s, domain.RoleApp, jobOperation(http.MethodGet, "/jobs", "list-jobs", "List jobs"), s.listJobs)
	route(s, domain.RoleApp, jobOperation(http.MethodGet, "/jobs/{id}", "get-job", "Get a job and its result"), s.getJob)
	route(s, domain.RoleApp, jobOperation(http.MethodDelete, "/jobs/{id}", "cancel-job", "Cancel a job"), s.cancelJob)
	s.importRoutes()
}

// JobPath names a job or an import.
type JobPath struct {
	ID string `path:"id"`
}

// JobFilter selects jobs by their state.
type JobFilter struct {
	State domain.JobState `query:"state" enum:"queued,running,deferred,succeeded,failed,expired,cancelled"`
}

func (s *Server) submitJob(ctx context.Context, caller domain.Caller, in *struct{ Body jobs.Submission }) (*jobs.Job, error) {
	return s.Jobs.Submit(ctx, caller, in.Body)
}

func (s *Server) listJobs(ctx context.Context, caller domain.Caller, in *struct {
	Import string `query:"import" doc:"List this import's jobs, in the order of its file. Otherwise: single jobs, newest first."`
	JobFilter
	Page
}) (List[*jobs.Job], error) {
	items, next, err := s.Jobs.Jobs(ctx, caller, jobs.Query{Import: in.Import, State: in.State, Cursor: in.Cursor, Limit: in.Limit})
	return newList(items, next), err
}

func (s *Server) getJob(ctx context.Context, caller domain.Caller, in *struct {
	JobPath
	Wait string `query:"wait" default:"0s" example:"30s" doc:"How long to wait for the job to end. At most 4m."`
}) (*jobs.Job, error) {
	wait, err := time.ParseDuration(in.Wait)
	if err != nil || wait < 0 {
		return nil, domain.Invalid("wait", "The wait must be a duration with its unit, such as 30s.")
	}
	return s.Jobs.Job(ctx, caller, in.ID, min(wait, maxJobWait))
}

func (s *Server) cancelJob(ctx context.Context, caller domain.Caller, in *JobPath) (*jobs.Job, error) {
	return s.Jobs.Cancel(ctx, caller, in.ID)
}
