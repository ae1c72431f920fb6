package limiter_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"sluice/domain"
	"sluice/limiter"
)

// price is $3 and $15 for a million tokens.
var price = &domain.Price{Tariff: domain.Tariff{Rates: domain.Rates{Input: 3 * domain.Dollar, CachedInput: 3 * domain.Dollar / 10, Output: 15 * domain.Dollar}}}

// rig is one node with one tenant, whose first account is "main" and whose keys are "a" to "d".
type rig struct {
	*testing.T
	*limiter.Limiter
	config limiter.Config
	ledger *ledger
	setup  atomic.Pointer[domain.Tenant]
}

var lastID atomic.Int64

func tenantWith(limits ...domain.Limit) domain.Tenant {
	return domain.Tenant{
		ID: 1, Name: "acme",
		Accounts: []domain.Account{{Name: "main", Provider: domain.Anthropic, Credentials: []domain.Secret{"one"}, Limits: limits}},
		Keys:     []domain.Key{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}},
	}
}

func perMinute(kind domain.Kind, value, burst int64) domain.Limit {
	return domain.Limit{ID: string(kind), Kind: kind, Value: value, Per: domain.PerMinute, Burst: burst}
}

func slots(n int64) domain.Limit {
	return domain.Limit{ID: "slots", Kind: domain.KindConcurrent, Value: n}
}

func dailyCap(value domain.Nanos) domain.Limit {
	return domain.Limit{ID: "cap", Kind: domain.KindSpend, Value: int64(value), Per: domain.PerDay}
}

func dailyQuota(requests int64) domain.Limit {
	return domain.Limit{ID: "quota", Kind: domain.KindRequests, Value: requests, Per: domain.PerDay, Refill: domain.RefillCalendar}
}

// run runs a test on virtual time, which starts at midnight UTC.
func run(t *testing.T, setup domain.Tenant, test func(r *rig)) {
	t.Helper()
	runWith(t, limiter.Config{}, setup, test)
}

func runWith(t *testing.T, config limiter.Config, setup domain.Tenant, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newRig(t, config, &ledger{}, setup)) })
}

func newRig(t *testing.T, config limiter.Config, l *ledger, setup domain.Tenant) *rig {
	config.History, config.Memory = l, l
	r := &rig{T: t, config: config, ledger: l}
	r.setup.Store(&setup)
	r.boot()
	t.Cleanup(func() { r.Close() })
	return r
}

// runNodes runs a test on several nodes that share a store and a ledger.
func runNodes(t *testing.T, n int, setup domain.Tenant, test func(nodes []*rig, store *faultyStore)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		store, shared := &faultyStore{Store: limiter.NewMemoryStore(nil)}, &ledger{}
		var nodes []*rig
		for range n {
			nodes = append(nodes, newRig(t, limiter.Config{Store: store}, shared, setup))
		}
		test(nodes, store)
	})
}

// faultyStore can be made to fail.
type faultyStore struct {
	limiter.Store
	down atomic.Bool
}

func (s *faultyStore) Take(t *limiter.Ticket) error {
	if s.down.Load() {
		return errors.New("connection refused")
	}
	return s.Store.Take(t)
}

func (r *rig) boot() {
	r.Limiter = limiter.New(r.config)
	r.edit(func(*domain.Tenant) {})
}

func (r *rig) restart() {
	r.Close()
	r.boot()
}

// edit changes a copy of the set-up and puts it in force.
func (r *rig) edit(change func(*domain.Tenant)) {
	next := *r.setup.Load()
	next.Accounts, next.Keys, next.Limits = slices.Clone(next.Accounts), slices.Clone(next.Keys), slices.Clone(next.Limits)
	for i := range next.Accounts {
		next.Accounts[i].Limits = slices.Clone(next.Accounts[i].Limits)
	}
	change(&next)
	if err := r.Configure(r.Context(), domain.NewSnapshot([]*domain.Tenant{&next})); err != nil {
		r.Error(err)
	}
	r.setup.Store(&next)
}

// ask is a call in short. Its input is counted exactly.
type ask struct {
	account, model, key, user string
	priority                  domain.Priority
	input, cap                int64
	cacheable, unpriced       bool
	within                    time.Duration // 0 never waits
	lease                     time.Duration
}

const forever = -1

func (r *rig) call(a ask) *limiter.Call {
	setup := r.setup.Load()
	c := &limiter.Call{
		ID:     strconv.FormatInt(lastID.Add(1), 10),
		Tenant: setup, Account: setup.Account(cmp.Or(a.account, "main")), Key: setup.Key(cmp.Or(a.key, "a")),
		Model: cmp.Or(a.model, "m"), User: a.user, Priority: a.priority, Arrived: time.Now(), Lease: a.lease, Price: price,
		Size: domain.Size{Input: a.input, MinInput: a.input, MaxInput: a.input, OutputCap: cmp.Or(a.cap, 1), Choices: 1, Cacheable: a.cacheable},
	}
	if a.within != forever {
		c.Deadline = c.Arrived.Add(a.within)
	}
	if a.unpriced {
		c.Price = nil
	}
	return c
}

// sent is an admitted call, which the ledger knows.
type sent struct {
	*limiter.Admission
	rig     *rig
	call    *limiter.Call
	attempt *domain.Attempt
}

func (r *rig) send(ctx context.Context, c *limiter.Call) (*sent, error) {
	a, err := r.Admit(ctx, c)
	if err != nil {
		return nil, err
	}
	s := &sent{a, r, c, &domain.Attempt{Started: time.Now(), Usage: a.Estimate, OutputCap: c.Size.OutputCap, Spend: a.WorstCase}}
	r.ledger.record(c, s.attempt)
	return s, nil
}

func (s *sent) end(tokens domain.Tokens, v domain.Verdict) {
	s.attempt.Usage = domain.Usage{Tokens: tokens}
	s.attempt.Spend, s.attempt.ProviderRequestID = price.Cost(s.attempt.Usage), "req_"+s.call.ID
	s.Settle(s.attempt, v)
	s.rig.ledger.record(s.call, s.attempt)
}

func (s *sent) ok(output int64) {
	s.end(domain.Tokens{Input: s.call.Size.Input, Output: output}, domain.Verdict{Cause: domain.CauseOK})
}

func (s *sent) fail(v domain.Verdict) { s.end(domain.Tokens{}, v) }

func (r *rig) admitted(a ask) *sent {
	r.Helper()
	s, err := r.send(r.Context(), r.call(a))
	if err != nil {
		r.Fatalf("%+v was refused: %v", a, err)
	}
	return s
}

// refused checks that the call is refused with the code, and at once.
func (r *rig) refused(a ask, code domain.Code) domain.Error {
	r.Helper()
	began := time.Now()
	_, err := r.send(r.Context(), r.call(a))
	if !domain.HasCode(err, code) || time.Since(began) > 0 {
		r.Fatalf("%+v: got %v after %s, want %s at once", a, err, time.Since(began), code)
	}
	return *domain.AsError(err)
}

// passes makes calls that end at once, until one is refused, and counts them.
func (r *rig) passes(a ask) (n int) {
	for ; n < 100_000; n++ {
		s, err := r.send(r.Context(), r.call(a))
		if err != nil {
			break
		}
		s.ok(s.call.Size.OutputCap)
	}
	return n
}

type answer struct {
	*sent
	err error
}

// queue starts a call, and returns once it has its answer or waits.
func (r *rig) queue(a ask) <-chan answer {
	done, c := make(chan answer, 1), r.call(a)
	go func() {
		s, err := r.send(r.Context(), c)
		done <- answer{s, err}
	}()
	synctest.Wait()
	return done
}

func (r *rig) status() limiter.Status { return r.Status(r.Context(), 1) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func between[T cmp.Ordered](t testing.TB, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

// ledger is a History and a Memory.
type ledger struct {
	mu     sync.Mutex
	rows   map[string]domain.UseRow
	learnt map[string][]byte
	down   atomic.Bool
}

func (l *ledger) record(c *limiter.Call, a *domain.Attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rows == nil {
		l.rows = map[string]domain.UseRow{}
	}
	row := domain.UseRow{At: a.Started, Account: c.Account.Name, Model: c.Model, Key: c.Key.Name, User: c.User, Use: a.Use()}
	if open := a.ProviderRequestID == ""; open && c.Lease > 0 {
		row.Admission, row.Expires = c.ID, a.Started.Add(c.Lease)
	}
	l.rows[c.ID] = row
}

// cancel gives an admission back, and takes it out of the ledger.
func (s *sent) cancel() {
	s.Cancel()
	l := s.rig.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.rows, s.call.ID)
}

func (l *ledger) Uses(_ context.Context, _ domain.TenantID, q domain.UseQuery) ([]domain.UseRow, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down.Load() {
		return nil, errors.New("the database is down")
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(l.rows)), func(r domain.UseRow) bool { return r.At.Before(q.Since) }), nil
}

func (l *ledger) SaveLearnt(_ context.Context, all []domain.Learnt) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down.Load() {
		return errors.New("the database is down")
	}
	if l.learnt == nil {
		l.learnt = map[string][]byte{}
	}
	for _, learnt := range all {
		l.learnt[learnt.Account] = learnt.State
	}
	return nil
}

func (l *ledger) LoadLearnt(context.Context, domain.TenantID) (map[string][]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.learnt), nil
}
