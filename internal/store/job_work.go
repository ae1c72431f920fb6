package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"sluice/domain"
)

// JobWork is what one node does to the jobs that it holds.
type JobWork struct{ *Leases }

const inFeedBelow = "feed_id = ? AND weight < ?"

// Claim leases the first of a feed's jobs that weigh less than below, and returns them in order.
func (w JobWork) Claim(ctx context.Context, feed string, below int64, limit int) (jobs []Job, err error) {
	err = w.Leases.Claim(ctx, &jobs, limit, inFeedBelow, feed, below)
	slices.SortFunc(jobs, func(a, b Job) int { return strings.Compare(a.ID, b.ID) })
	return jobs, err
}

// NextDue is when Claim will next find a job. It is zero for never.
func (w JobWork) NextDue(ctx context.Context, feed string, below int64) (time.Time, error) {
	return w.Leases.NextDue(ctx, inFeedBelow, feed, below)
}

// Record marks jobs as in flight and stores how others' runs ended, in one transaction. It returns the IDs
// of those that may be sent: still held, not cancelled, and not of an import that has been stopped.
// One that starts while InFlight is a repeat. A job that has not ended goes back into the queue, at its old place.
func (w JobWork) Record(ctx context.Context, starting, ran []*Job) (started []string, err error) {
	err = w.store.WriteBatch(ctx, func(writer *Batch) error {
		if err := w.finish(writer, ran); err != nil || len(starting) == 0 {
			return err
		}
		tx := writer.tx
		var ids, wanted []string
		for _, job := range starting {
			ids = append(ids, job.ID)
		}
		err := tx.Raw(`SELECT j.id FROM jobs j LEFT JOIN imports i ON i.id = j.import_id
			WHERE j.id IN ? AND NOT j.halted AND COALESCE(i.state, 'running') = 'running'`, ids).Scan(&wanted).Error
		if err == nil && len(wanted) > 0 {
			started, err = w.Renew(tx, wanted, map[string]any{"state": domain.JobRunning, "in_flight": true})
		}
		for _, job := range starting {
			if err == nil && job.InFlight && slices.Contains(started, job.ID) {
				_, err = w.Renew(tx, []string{job.ID}, map[string]any{"repeats": job.Repeats + 1})
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("record jobs: %w", err)
	}
	return started, nil
}

// A job that has succeeded will not be sent again, so its request goes.
const finishJobs = `WITH r (id, state, in_flight, attempts, cost, request_id, ended_at, status, code, message, result) AS (%s)
	UPDATE jobs SET holder = '', lease_until = 0, state = r.state, in_flight = r.in_flight, attempts = r.attempts, cost = r.cost,
		request_id = r.request_id, ended_at = r.ended_at, status = r.status, code = r.code, message = r.message, sealed_result = r.result,
		due_at = CASE WHEN r.ended_at = 0 THEN due_at END, sealed_request = CASE WHEN r.state <> 'succeeded' THEN sealed_request END
	FROM r WHERE jobs.id = r.id AND holder = %s`

var intoFinished = insertion{
	sqlite: fmt.Sprintf(finishJobs, "SELECT ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12", "?1"),
	postgres: fmt.Sprintf(finishJobs, `SELECT * FROM unnest($2::text[], $3::text[], $4::boolean[], $5::bigint[], $6::bigint[], $7::text[],
		$8::bigint[], $9::bigint[], $10::text[], $11::text[], $12::bytea[])`, "$1"),
}

// finish is Finish with other changes for each row.
func (w JobWork) finish(writer *Batch, ran []*Job) error {
	in := writer.inserter(intoFinished, w.holder)
	var single []string
	for _, j := range ran {
		in.add(j.ID, string(j.State), j.InFlight, j.Attempts, (*int64)(j.Cost), j.RequestID, j.EndedAt, j.Status, j.Code, j.Message, j.SealedResult)
		if j.ImportID == "" {
			single = append(single, j.ID)
		}
	}
	if err := in.finish(); err != nil {
		return err
	}
	return callbacksFallDue(writer.tx, single)
}

// ExpireJobs ends some of a feed's queued jobs whose time is up, and returns their IDs.
func (s *Store) ExpireJobs(ctx context.Context, feed string) (ids []string, err error) {
	err = s.Write(ctx, func(tx *gorm.DB) error {
		ids, err = endJobs(tx, domain.JobExpired, "feed_id = ? AND state = 'queued' AND expires_at > 0 AND expires_at <= ?", feed, time.Now().UnixMicro())
		return err
	})
	return ids, err
}

// notRunning also holds for a job whose holder has died.
const notRunning = "due_at IS NOT NULL AND (state = 'queued' OR lease_until <= ?)"

// CancelFeed ends all of a feed's jobs that are not running.
func (s *Store) CancelFeed(ctx context.Context, feed string) error {
	for more := true; more; {
		err := s.Write(ctx, func(tx *gorm.DB) error {
			ids, err := endJobs(tx, domain.JobCancelled, "feed_id = ? AND "+notRunning, feed, time.Now().UnixMicro())
			more = len(ids) >= jobBatch
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// CancelJob ends a job that is not running. One that is gets no further attempt.
func (s *Store) CancelJob(ctx context.Context, job *Job) error {
	return s.Write(ctx, func(tx *gorm.DB) error {
		if err := tx.Exec("UPDATE jobs SET halted = TRUE WHERE id = ? AND due_at IS NOT NULL", job.ID).Error; err != nil {
			return err
		}
		_, err := endJobs(tx, domain.JobCancelled, "id = ? AND "+notRunning, job.ID, time.Now().UnixMicro())
		return err
	})
}

// endJobs ends a batch of jobs unsent, and takes them from their holders. It passes over rows that a
// holder is writing, since waiting for them could deadlock.
func endJobs(tx *gorm.DB, state domain.JobState, where string, args ...any) (ids []string, err error) {
	query := fmt.Sprintf(`UPDATE jobs SET state = ?, ended_at = ?, due_at = NULL, holder = '', lease_until = 0
		WHERE id IN (SELECT id FROM jobs WHERE %s LIMIT %d%s) RETURNING id`, where, jobBatch, skipLocked(tx))
	if err := tx.Raw(query, append([]any{state, time.Now().UnixMicro()}, args...)...).Scan(&ids).Error; err != nil {
		return nil, fmt.Errorf("end jobs as %s: %w", state, err)
	}
	return ids, callbacksFallDue(tx, ids)
}

// Callback is a row of job_callbacks. Its ID is its job's.
type Callback struct {
	ID           string
	TenantID     domain.TenantID
	Tries        int
	SealedURL    []byte
	SealedSecret []byte
}

// TableName is for gorm.
func (Callback) TableName() string { return "job_callbacks" }

func addCallback(tx *gorm.DB, job *Job, c *Callback) error {
	c.ID, c.TenantID = job.ID, job.TenantID
	return tx.Create(c).Error
}

// callbacksFallDue is for those of the jobs that have just ended.
func callbacksFallDue(tx *gorm.DB, jobs []string) error {
	if len(jobs) == 0 {
		return nil
	}
	return tx.Exec(`UPDATE job_callbacks SET due_at = ? WHERE id IN ? AND due_at IS NULL AND tries = 0
		AND (SELECT ended_at FROM jobs WHERE jobs.id = job_callbacks.id) > 0`, time.Now().UnixMicro(), jobs).Error
}

// CallbackTenants lists the tenants that have callbacks to deliver, now or later.
func (s *Store) CallbackTenants(ctx context.Context) (tenants []domain.TenantID, err error) {
	// It hops along the index from tenant to tenant, where DISTINCT would read every backlog.
	const first = "SELECT MIN(tenant_id) FROM job_callbacks WHERE due_at IS NOT NULL"
	err = s.Read(ctx).Raw(`WITH RECURSIVE hop (tenant) AS (` + first + `
		UNION ALL SELECT (` + first + ` AND tenant_id > hop.tenant) FROM hop WHERE tenant IS NOT NULL)
		SELECT tenant FROM hop WHERE tenant IS NOT NULL`).Scan(&tenants).Error
	if err != nil {
		return nil, fmt.Errorf("look for callbacks: %w", err)
	}
	return tenants, nil
}
