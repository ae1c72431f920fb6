// Package alert tells people of what stops a tenant's work, or soon will.
//
// A tenant is looked at after it had traffic or a change, and when something of its own comes due;
// an idle one costs nothing. A look is a survey of the limiter's status, compared with the alerts
// that are open. Only a difference goes to the database, where a unique index lets one node open
// each alert, and the messages about it are stored in the same transaction. A courier sends them.
package alert

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"sluice/domain"
	"sluice/internal/control"
	"sluice/internal/ledger"
	"sluice/internal/mail"
	"sluice/internal/store"
	"sluice/internal/webhook"
	"sluice/limiter"
)

// Retention is how long resolved alerts and finished deliveries are kept.
const Retention = 90 * 24 * time.Hour

// Config is what alerts work with.
type Config struct {
	Store     *store.Store
	Control   *control.Control
	Limiter   *limiter.Limiter
	Ledger    *ledger.Ledger
	Client    *http.Client // guarded: it goes to tenants' URLs
	Mail      *mail.Mailer // nil without an SMTP server
	PublicURL string
	Log       *slog.Logger
}

// Alerts raises and delivers the alerts of every tenant. It is safe for concurrent use.
// Until Start, the zero value ignores what it is told, so the parts that tell it can be built first.
type Alerts struct {
	cfg     Config
	ctx     context.Context // of background work
	stop    context.CancelFunc
	work    sync.WaitGroup
	looks   chan *watch // those that are due
	courier *webhook.Courier
	failing atomic.Bool // the last use of the database failed, and that has been logged

	mu      sync.Mutex
	watches map[domain.TenantID]*watch // nil unless running
}

// Start begins to watch every tenant, and to send what an earlier run left unsent.
func (a *Alerts) Start(ctx context.Context, cfg Config) {
	a.cfg, a.looks, a.courier = cfg, make(chan *watch), webhook.NewCourier()
	a.ctx, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.watches = map[domain.TenantID]*watch{}
	a.configureLocked(cfg.Control.Snapshot())
	a.work.Go(a.deliver)
	for range maxLooks {
		a.work.Go(a.keepLooking)
	}
}

// Adopt takes on the open alerts and the deliveries that another node, or an earlier run, may have left.
func (a *Alerts) Adopt(ctx context.Context) error {
	a.courier.Wake()
	counts, err := a.cfg.Store.CountOpenAlerts(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	at := time.Now()
	for id, count := range counts {
		if w := a.watches[id]; w != nil && w.known != count {
			w.outdated, at = true, at.Add(stagger)
			a.lookByLocked(w, at)
		}
	}
	return err
}

// Prune deletes what is older than Retention.
func (a *Alerts) Prune(ctx context.Context) error {
	return a.cfg.Store.PruneAlerts(ctx, time.Now().Add(-Retention))
}

// Close stops looking and sending. A message that it cuts short goes out again after the next Start.
func (a *Alerts) Close() error {
	a.stop()
	a.mu.Lock()
	for _, w := range a.watches {
		w.cancel()
	}
	a.watches = nil
	a.mu.Unlock()
	a.work.Wait()
	return nil
}

// succeeded logs the first of a run of failures, since an outage fails every tenant's look.
func (a *Alerts) succeeded(action string, err error) bool {
	if !a.failing.Swap(err != nil) && err != nil && a.ctx.Err() == nil {
		a.cfg.Log.Error("cannot "+action, "error", err)
	}
	return err == nil
}
