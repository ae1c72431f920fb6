package limiter

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"sluice/domain"
)

// Config is what a Limiter needs. Every field may be left out.
type Config struct {
	Store           Store                       // shared with other nodes; nil keeps the buckets in memory
	History         History                     // nil starts every bucket full
	Shipped         func(context.Context) error // waits until History has what other nodes had admitted; nil if there are none
	Memory          Memory                      // nil forgets what was learnt at each restart
	Log             *slog.Logger
	MaxWaiters      int // in one tenant's queue; 0 is DefaultMaxWaiters
	MaxWaitingBytes int // of those waiters together; 0 is DefaultMaxWaitingBytes
}

// The default bounds of a tenant's queue. Standard calls may fill nine tenths of it, and background calls eight.
const (
	DefaultMaxWaiters      = 20_000
	DefaultMaxWaitingBytes = 512 << 20
)

// History is the ledger: sums of attempts by when they started, open ones at their estimate.
type History interface {
	Uses(ctx context.Context, tenant domain.TenantID, q domain.UseQuery) ([]domain.UseRow, error)
}

// Memory keeps what was learnt about tenants' accounts, for restarts and for other nodes.
type Memory interface {
	SaveLearnt(ctx context.Context, all []domain.Learnt) error
	LoadLearnt(ctx context.Context, tenant domain.TenantID) (map[string][]byte, error)
}

// Call asks for one attempt. The limiter copies it, so the caller may reuse it for the next.
type Call struct {
	ID         string // of the admission: unique across nodes
	Tenant     *domain.Tenant
	Account    *domain.Account
	Key        *domain.Key
	Model      string
	User       string
	Priority   domain.Priority
	Arrived    time.Time // a retry keeps its place
	Deadline   time.Time // one that is not after now never waits; zero is none
	Size       domain.Size
	Price      *domain.Price // nil is unknown
	Bytes      int           // held while it waits
	Credential string        // the fingerprint of the one that it must use; empty is any
	Lease      time.Duration // it expires unless settled or extended, and its reports are weak evidence; 0 is held until settled
}

// Forecast is how a call would fare if it were made now.
type Forecast struct {
	Wait     time.Duration
	Headroom float64 // the share of the tightest limit that is free, from 0 to 1
	Ailing   bool    // the account was lately down or overloaded; turns false by degrees
	Limit    string  // the limit that it would wait for
}

// choices is how many answers the call produces.
func (c *Call) choices() int64 {
	if c.Size.OutputCap > 0 {
		return max(c.Size.Choices, 1)
	}
	return c.Size.Choices
}

// outputCap is that of all choices together, or 0 if the call states none.
func (c *Call) outputCap() int64 {
	return int64(min(float64(c.Size.OutputCap)*float64(c.choices()), 1e13))
}

// worstCase is the most that the call can cost if the provider adds a premium. It is 0 if that is not known.
func (c *Call) worstCase(unasked domain.Premium) domain.Nanos {
	if c.Price == nil || c.Size.Unmetered {
		return 0
	}
	size := c.Size
	size.Choices = c.choices()
	size.Tier, size.Regional = cmp.Or(size.Tier, unasked.Tier), size.Regional || unasked.Regional
	return c.Price.WorstCase(size)
}

// leased reports whether an app makes the call itself, so that what it reports cannot be trusted far.
func (c *Call) leased() bool { return c.Lease > 0 }

// waits reports whether the call may still wait.
func (c *Call) waits(now time.Time) bool { return c.Deadline.IsZero() || c.Deadline.After(now) }

// misses reports whether a wait from now would pass the call's deadline.
func (c *Call) misses(now time.Time, wait time.Duration) bool {
	return wait > 0 && !c.Deadline.IsZero() && now.Add(wait).After(c.Deadline)
}
