package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"gorm.io/gorm"

	"sluice/domain"
)

// LogReader reads one tenant's log as it was at one moment.
type LogReader struct {
	PrunedBefore time.Time // requests that arrived earlier may be left in the roll-ups only

	tx      *gorm.DB
	tenant  domain.TenantID
	written int64
}

// Every query of the log follows an index in its order. Lacking statistics, as after a burst,
// PostgreSQL would rather fetch and sort a whole range to return one page of it.
const followIndexes = "SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_custom_plan"

// ReadLog runs fn in a read-only transaction.
func (s *Store) ReadLog(ctx context.Context, tenant domain.TenantID, fn func(*LogReader) error) error {
	options := &sql.TxOptions{ReadOnly: true}
	if s.Postgres() {
		options.Isolation = sql.LevelRepeatableRead
	}
	return s.Read(ctx).Transaction(func(tx *gorm.DB) error {
		var log struct{ Written, PrunedBefore int64 }
		if err := tx.Raw("SELECT written, pruned_before FROM logs WHERE tenant_id = ?", tenant).Scan(&log).Error; err != nil {
			return err
		}
		if s.Postgres() {
			if err := tx.Exec(followIndexes).Error; err != nil {
				return err
			}
		}
		return fn(&LogReader{time.UnixMicro(log.PrunedBefore), tx, tenant, log.Written})
	}, options)
}

// Find returns the rows of a request, ended or open.
func (r *LogReader) Find(id string) ([]StoredRequest, error) {
	query, args := findQuery(isPostgres(r.tx), []RequestKey{{r.tenant, id}})
	rows, err := r.tx.Statement.ConnPool.QueryContext(r.tx.Statement.Context, query, args...)
	if err != nil {
		return nil, err
	}
	return scanRequests(rows)
}

// RequestQuery selects ended requests. An empty field selects all.
type RequestQuery struct {
	From, Before string   // IDs
	IDs          []string // these come in no order
	Account      string
	Model        string
	Key          string
	User         string
	JobID        string
	Outcome      domain.Outcome
	NotOutcomes  []domain.Outcome
	MinAttempts  int
	Limit        int
}

// Requests passes the records of the selected requests to fn, newest first. A record is valid during the call.
func (r *LogReader) Requests(q RequestQuery, fn func(record []byte) error) error {
	return r.Versions(q, func(_ int64, record []byte) error { return fn(record) })
}

// Versions is Requests with each row's version.
func (r *LogReader) Versions(q RequestQuery, fn func(version int64, record []byte) error) error {
	var version int64
	var record sql.RawBytes
	return eachRow(r.selected(q).Select("version, record"), func() error { return fn(version, record) }, &version, &record)
}

// Count counts the selected requests, up to the query's limit.
func (r *LogReader) Count(q RequestQuery) (n int, err error) {
	err = r.tx.Raw("SELECT COUNT(*) FROM (?) AS selected", r.selected(q).Select("id")).Scan(&n).Error
	return n, err
}

func (r *LogReader) selected(q RequestQuery) *gorm.DB {
	query := r.tx.Table("requests").Where("tenant_id = ?", r.tenant)
	if q.IDs == nil {
		query = query.Order("id DESC")
	} else { // given an order or a range too, either database would walk the whole log
		from, before := q.From, q.Before
		query = query.Where("id IN ?", slices.DeleteFunc(slices.Clone(q.IDs), func(id string) bool { return id < from || before != "" && id >= before }))
		q.From, q.Before = "", ""
	}
	for _, c := range [...][2]string{
		{"id >= ?", q.From}, {"id < ?", q.Before},
		{"account = ?", q.Account}, {"model = ?", q.Model}, {"key_name = ?", q.Key}, {"outcome = ?", string(q.Outcome)},
		// A partial index is used only by a query that repeats its condition.
		{"user_name = ? AND user_name <> ''", q.User}, {"job_id = ? AND job_id <> ''", q.JobID},
	} {
		if c[1] != "" {
			query = query.Where(c[0], c[1])
		}
	}
	if q.NotOutcomes != nil {
		query = query.Where("outcome NOT IN ?", q.NotOutcomes)
	}
	if q.MinAttempts > 0 {
		query = query.Where("attempts >= ?", q.MinAttempts)
	}
	if q.Limit > 0 {
		query = query.Limit(q.Limit)
	}
	return query
}

// idsPerQuery stays well under both databases' limits on parameters.
const idsPerQuery = 500

// WithProviderID lists, newest first, the ended requests that may have an attempt with this provider request ID.
func (r *LogReader) WithProviderID(id string) ([]string, error) {
	var ids []string
	for _, table := range [...]string{"requests", "request_refs"} {
		if !isPostgres(r.tx) { // lacking statistics, SQLite may prefer to scan the primary key
			table += " INDEXED BY " + table + "_by_ref"
		}
		var oldest sql.NullInt64
		if err := r.tx.Raw("SELECT MIN(ref) FROM "+table+" WHERE tenant_id = ? AND ref IS NOT NULL", r.tenant).Row().Scan(&oldest); err != nil {
			return nil, err
		}
		var refs []int64
		for shelf := oldest.Int64 >> hashBits; oldest.Valid && shelf <= r.written/ShelfSize; shelf++ {
			refs = append(refs, ref(shelf, id))
		}
		for chunk := range slices.Chunk(refs, idsPerQuery) {
			var found []string
			if err := r.tx.Raw("SELECT id FROM "+table+" WHERE tenant_id = ? AND ref IN ? AND ref IS NOT NULL", r.tenant, chunk).Scan(&found).Error; err != nil {
				return nil, err
			}
			ids = append(ids, found...)
		}
	}
	slices.Sort(ids)
	slices.Reverse(ids)
	return slices.Compact(ids), nil
}

// Oldest is when the oldest ended request arrived; zero if there is none.
func (r *LogReader) Oldest() (time.Time, error) {
	var id sql.NullString
	err := r.tx.Raw("SELECT MIN(id) FROM requests WHERE tenant_id = ?", r.tenant).Row().Scan(&id)
	arrived, _ := domain.RequestTime(id.String)
	return arrived, err
}

// OpenRequests passes each open request's record to fn.
func (r *LogReader) OpenRequests(fn func(record []byte) error) error {
	var record sql.RawBytes
	return eachRow(r.tx.Raw("SELECT record FROM open_requests WHERE tenant_id = ?", r.tenant), func() error { return fn(record) }, &record)
}

// LoggedTenants lists the tenants that have made a request.
func (s *Store) LoggedTenants(ctx context.Context) (tenants []domain.TenantID, err error) {
	err = s.Read(ctx).Raw("SELECT tenant_id FROM logs").Scan(&tenants).Error
	return tenants, err
}

// OpenOfNode returns some of the open requests, of any tenant, that last as long as the node.
func (s *Store) OpenOfNode(ctx context.Context, node string, limit int) ([]StoredRequest, error) {
	return s.openRequests(ctx, limit, "node = ? AND expires IS NULL", node)
}

// OpenExpired returns some of the open requests, of any tenant, that have expired.
func (s *Store) OpenExpired(ctx context.Context, now time.Time, limit int) ([]StoredRequest, error) {
	return s.openRequests(ctx, limit, "expires <= ?", now.UnixMicro())
}

func (s *Store) openRequests(ctx context.Context, limit int, condition string, arg any) ([]StoredRequest, error) {
	rows, err := s.Read(ctx).Table("open_requests").Select("tenant_id, id, version, TRUE, record").
		Where(condition, arg).Where("tenant_id IN (SELECT id FROM tenants)").Limit(limit).Rows()
	if err != nil {
		return nil, err
	}
	return scanRequests(rows)
}

// NextExpiry is when the first open request expires; zero if none will.
func (s *Store) NextExpiry(ctx context.Context) (time.Time, error) {
	var micros []int64
	err := s.Read(ctx).Raw("SELECT expires FROM open_requests WHERE expires IS NOT NULL AND tenant_id IN (SELECT id FROM tenants) ORDER BY expires LIMIT 1").Scan(&micros).Error
	if len(micros) == 0 {
		return time.Time{}, err
	}
	return time.UnixMicro(micros[0]), err
}
