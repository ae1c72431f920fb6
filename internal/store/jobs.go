package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"sluice/domain"
)

// Job is a row of jobs. Times are Unix microseconds, and 0 for none.
type Job struct {
	ID        string
	TenantID  domain.TenantID
	ImportID  string
	Name      string
	KeyName   string // empty in an import
	FeedID    string
	Digest    string
	Model     string
	Weight    int64
	CreatedAt int64
	ExpiresAt int64
	EndedAt   int64
	State     domain.JobState
	InFlight  bool
	Halted    bool
	Attempts  int
	Repeats   int
	Cost      *domain.Nanos
	RequestID string
	Status    int
	Code      string
	Message   string

	SealedRequest []byte
	SealedResult  []byte

	// Reading a job, as opposed to claiming it, fills in these from its feed and its callback.
	DeferredUntil   int64
	Reason          string
	CallbackTries   *int
	CallbackDue     *int64
	CallbackFailure string
}

// jobBatch is how many rows one transaction changes, so that other writers get their turn.
const jobBatch = 500

var lastTick atomic.Int64

// tick is the time in Unix microseconds, but never the same twice.
func tick() int64 {
	for {
		last := lastTick.Load()
		if now := max(time.Now().UnixMicro(), last+1); lastTick.CompareAndSwap(last, now) {
			return now
		}
	}
}

// stamp sorts by time. It has digits only, which every collation sorts alike.
func stamp() string { return fmt.Sprintf("%016d%06d", tick(), rand.N(1_000_000)) }

// JobSet is the jobs of one import, or with no import those that the tenant submitted one by one.
type JobSet struct {
	Tenant domain.TenantID
	Import string // the ID of its row
}

// bounds enclose the IDs of the set.
func (s JobSet) bounds() (prefix, end string) {
	if prefix = s.Import; prefix == "" {
		prefix = fmt.Sprintf("j%019d", s.Tenant)
	}
	return prefix, prefix + "z"
}

// LineID is the ID of the job on a line of the import.
func (s JobSet) LineID(line int) string { return fmt.Sprintf("%s%010d", s.Import, line) }

// Line is the job's line in its import, or 0.
func (j *Job) Line() int {
	line, _ := strconv.Atoi(j.ID[len(j.ImportID):]) // outside an import it starts with a letter
	return line
}

// AddJob stores a job, its feed and its callback, if it has one. It reports false if the name is taken.
func (s *Store) AddJob(ctx context.Context, job *Job, feed Feed, callback *Callback) (added bool, err error) {
	prefix, _ := JobSet{Tenant: job.TenantID}.bounds()
	job.ID = prefix + stamp()
	err = s.WriteBatch(ctx, func(w *Batch) error {
		stored, err := insertJobs(w, []Job{*job})
		if added = len(stored) > 0; !added {
			return err
		}
		if callback != nil {
			if err := addCallback(w.tx, job, callback); err != nil {
				return err
			}
		}
		return saveFeeds(w.tx, []Feed{feed})
	})
	if err != nil {
		return false, fmt.Errorf("store a job: %w", err)
	}
	return added, nil
}

var intoJobs = newInsertion("jobs", "ON CONFLICT (tenant_id, import_id, name) DO NOTHING", "id text", "import_id text", "name text", "key_name text",
	"feed_id text", "digest text", "model text", "weight bigint", "created_at bigint", "due_at bigint", "expires_at bigint", "sealed_request bytea")

// insertJobs adds jobs of one set, in the order of their IDs, and returns the IDs of those whose name was free.
func insertJobs(w *Batch, jobs []Job) (stored []string, err error) {
	in := w.inserter(intoJobs)
	for i := range jobs {
		j := &jobs[i]
		in.add(int64(j.TenantID), j.ID, j.ImportID, j.Name, j.KeyName, j.FeedID, j.Digest, j.Model, j.Weight, j.CreatedAt, j.CreatedAt, j.ExpiresAt, j.SealedRequest)
	}
	if err := in.finish(); err != nil {
		return nil, err
	}
	err = w.tx.Raw("SELECT id FROM jobs WHERE id BETWEEN ? AND ?", jobs[0].ID, jobs[len(jobs)-1].ID).Scan(&stored).Error
	return stored, err
}

// JobQuery picks jobs of a set.
type JobQuery struct {
	JobSet
	ID, Name    string
	KeyName     string // empty is any
	State       domain.JobState
	OldestFirst bool
	After       string // the ID of the last job of the page before
	Limit       int
	Results     bool // also read SealedResult
}

const isDeferred = "j.state = 'queued' AND COALESCE(f.deferred_until, 0) > ? AND j.weight >= f.deferred_from"

// Jobs reads jobs without their requests.
func (s *Store) Jobs(ctx context.Context, q JobQuery) ([]Job, error) {
	columns := `j.id, j.tenant_id, j.import_id, j.name, j.key_name, j.feed_id, j.digest, j.model, j.created_at, j.expires_at, j.ended_at,
		j.attempts, j.repeats, j.cost, j.request_id, j.status, j.code, j.message, f.deferred_until, f.reason,
		c.tries AS callback_tries, c.due_at AS callback_due, c.failure AS callback_failure,
		CASE WHEN ` + isDeferred + ` THEN 'deferred' ELSE j.state END AS state`
	if q.Results {
		columns += ", j.sealed_result"
	}
	now := time.Now().UnixMicro()
	db := s.Read(ctx).Table("jobs j").Select(columns, now).Limit(max(q.Limit, 1)).
		Joins("LEFT JOIN job_feeds f ON f.id = j.feed_id LEFT JOIN job_callbacks c ON c.id = j.id")
	const inSet = "j.tenant_id = ? AND j.import_id = ? AND "
	switch {
	case q.ID != "":
		db = db.Where("j.id = ?", q.ID)
	case q.State == domain.JobDeferred:
		db = db.Where(inSet+isDeferred, q.Tenant, q.Import, now)
	case q.State != "":
		db = db.Where(inSet+"j.state = ? AND NOT ("+isDeferred+")", q.Tenant, q.Import, q.State, now)
	}
	if q.KeyName != "" {
		db = db.Where("j.key_name = ?", q.KeyName)
	}
	if q.Name != "" {
		db = db.Where(inSet+"j.name = ?", q.Tenant, q.Import, q.Name)
	} else {
		db = q.page(db)
	}
	var jobs []Job
	if err := db.Scan(&jobs).Error; err != nil {
		return nil, fmt.Errorf("read jobs: %w", err)
	}
	return jobs, nil
}

// page keeps the query within the set's range of IDs, whatever After says.
func (q *JobQuery) page(db *gorm.DB) *gorm.DB {
	from, to := q.bounds()
	inRange := len(q.After) > len(from) && q.After[:len(from)] == from
	order := "j.id DESC"
	if q.OldestFirst {
		if order = "j.id"; inRange {
			from = q.After
		}
	} else if inRange {
		to = q.After
	}
	return db.Where("j.id > ? AND j.id < ?", from, to).Order(order)
}

// Tally sums a set's jobs.
type Tally struct {
	Jobs   map[domain.JobState]int64
	Cost   *domain.Nanos // nil if some job's is not known
	Recent int64         // how many ended since the time given
}

// TallyJobs counts a set's jobs by state.
func (s *Store) TallyJobs(ctx context.Context, set JobSet, since time.Time) (Tally, error) {
	return tallyJobs(s.Read(ctx), set, since)
}

func tallyJobs(db *gorm.DB, set JobSet, since time.Time) (Tally, error) {
	var rows []struct {
		State                domain.JobState
		Jobs, Priced, Recent int64
		Cost                 domain.Nanos
	}
	err := db.Raw(`SELECT state, COUNT(*) AS jobs, COUNT(cost) AS priced, CAST(SUM(cost) AS BIGINT) AS cost,
		COUNT(CASE WHEN ended_at > ? THEN 1 END) AS recent FROM jobs WHERE tenant_id = ? AND import_id = ? GROUP BY state`,
		since.UnixMicro(), set.Tenant, set.Import).Scan(&rows).Error
	var deferred int64
	if err == nil {
		err = db.Raw(`SELECT COUNT(*) FROM job_feeds f CROSS JOIN jobs j WHERE f.tenant_id = ? AND f.import_id = ?
			AND j.feed_id = f.id AND j.due_at IS NOT NULL AND `+isDeferred, set.Tenant, set.Import, time.Now().UnixMicro()).Scan(&deferred).Error
	}
	if err != nil {
		return Tally{}, fmt.Errorf("count jobs: %w", err)
	}
	t, cost, priced := Tally{Jobs: map[domain.JobState]int64{}}, domain.Nanos(0), true
	for _, row := range rows {
		t.Jobs[row.State], t.Recent, cost, priced = row.Jobs, t.Recent+row.Recent, cost+row.Cost, priced && row.Priced == row.Jobs
	}
	t.Jobs[domain.JobDeferred] = min(deferred, t.Jobs[domain.JobQueued])
	t.Jobs[domain.JobQueued] -= t.Jobs[domain.JobDeferred]
	if priced {
		t.Cost = &cost
	}
	return t, nil
}

// JobsAhead counts the jobs of its feed that will start before this one.
func (s *Store) JobsAhead(ctx context.Context, job *Job) (ahead int64, err error) {
	err = s.Read(ctx).Raw("SELECT COUNT(*) FROM jobs WHERE feed_id = ? AND due_at <= ? AND id < ? AND state = 'queued'",
		job.FeedID, job.CreatedAt, job.ID).Scan(&ahead).Error
	return ahead, err
}

// LinesAhead counts the jobs that wait on earlier lines of this one's import.
func (s *Store) LinesAhead(ctx context.Context, job *Job) (ahead int64, err error) {
	err = s.Read(ctx).Raw("SELECT COUNT(*) FROM jobs WHERE tenant_id = ? AND import_id = ? AND state = 'queued' AND id < ?",
		job.TenantID, job.ImportID, job.ID).Scan(&ahead).Error
	return ahead, err
}

// PruneJobs deletes the jobs outside imports that ended before the given time.
func (s *Store) PruneJobs(ctx context.Context, before time.Time) error {
	return s.deleteInBatches(ctx, "jobs", "import_id = '' AND ended_at > 0 AND ended_at < ?", before.UnixMicro())
}

// deleteInBatches writes only if there is something to delete.
func (s *Store) deleteInBatches(ctx context.Context, table, where string, args ...any) error {
	for {
		var ids []string
		err := s.Read(ctx).Table(table).Where(where, args...).Limit(jobBatch).Pluck("id", &ids).Error
		if err == nil && len(ids) > 0 {
			err = s.Write(ctx, func(tx *gorm.DB) error {
				return tx.Exec("DELETE FROM "+table+" WHERE id IN ? AND ("+where+") IS TRUE", append([]any{ids}, args...)...).Error
			})
		}
		if err != nil {
			return fmt.Errorf("delete from %s: %w", table, err)
		}
		if len(ids) < jobBatch {
			return nil
		}
	}
}
