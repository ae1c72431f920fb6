package limiter

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/domain"
)

// Limiter admits the calls of every tenant. It is safe for concurrent use.
type Limiter struct {
	config Config
	store  Store
	shared bool   // other nodes use the store too
	node   string // tells this node's claims from theirs

	ctx     context.Context // of background work
	stop    context.CancelFunc
	work    sync.WaitGroup
	saver   saver
	tenants atomic.Pointer[map[domain.TenantID]*tenant]

	mu sync.Mutex // orders Configure and Close
}

// New returns a limiter that knows no tenant until it is configured.
func New(config Config) *Limiter {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.MaxWaiters = cmp.Or(config.MaxWaiters, DefaultMaxWaiters)
	config.MaxWaitingBytes = cmp.Or(config.MaxWaitingBytes, DefaultMaxWaitingBytes)
	l := &Limiter{config: config, store: config.Store, shared: config.Store != nil, node: rand.Text()[:12]}
	if !l.shared {
		l.store = NewMemoryStore(nil)
	}
	l.saver = saver{due: map[*tenant]time.Time{}, alarm: alarm{ring: l.saveLater}, turn: make(chan struct{}, 1)}
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.tenants.Store(&map[domain.TenantID]*tenant{})
	return l
}

var errNoTenant = domain.Errorf(domain.CodeUnauthorized, "This tenant has been removed.")

func (l *Limiter) tenant(id domain.TenantID) *tenant { return (*l.tenants.Load())[id] }

// Configure puts a set-up in force. What has been used stays used, and waiting calls are judged anew.
// A cap that cannot be seeded now admits nothing until it can be, which is not an error here.
func (l *Limiter) Configure(ctx context.Context, snapshot *domain.Snapshot) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return nil
	}
	gone := maps.Clone(*l.tenants.Load())
	tenants := make(map[domain.TenantID]*tenant, len(snapshot.Tenants()))
	var seedings []seeding
	for _, setup := range snapshot.Tenants() {
		t := gone[setup.ID]
		delete(gone, setup.ID)
		var learnt map[string][]byte
		restart := t == nil
		if restart {
			t = newTenant(l, setup.ID)
			learnt = t.load(ctx)
		}
		tenants[setup.ID] = t
		if limits := t.configure(setup, learnt); len(limits) > 0 {
			seedings = append(seedings, seeding{t, limits})
		}
		if restart {
			l.warn("restore the slots of open admissions", t.id, t.restoreSlots(ctx, setup))
		}
	}
	l.tenants.Store(&tenants)
	for id, t := range gone {
		t.close(errNoTenant)
		l.warn("drop a tenant's buckets", id, l.store.Forget(id))
	}
	l.seedFirst(ctx, seedings)
	return ctx.Err()
}

// Close refuses all waiting and later calls with domain.ErrShuttingDown, and saves what was learnt.
// Admissions that are open can still be settled.
func (l *Limiter) Close() {
	l.stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	tenants := *l.tenants.Load()
	for _, t := range tenants {
		t.close(domain.ErrShuttingDown)
	}
	l.saver.stop()
	l.work.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	l.save(ctx, slices.Collect(maps.Values(tenants)))
}

func (l *Limiter) warn(action string, tenant domain.TenantID, err error) {
	if err != nil && !l.store.Degraded() { // a store that is out of reach reports that itself, once
		l.config.Log.Warn("the limiter could not "+action, "tenant", tenant, "error", err)
	}
}
