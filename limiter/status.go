package limiter

import (
	"time"

	"sluice/domain"
)

// Status is a tenant's limits and queue at one moment. Queues and history are this node's.
type Status struct {
	At       time.Time
	Limits   []LimitStatus   // recorded ones in the order of Tenant.Rules, then those that were only observed
	Accounts []AccountStatus // in the tenant's order
	Queue    Queue           // all accounts together
	Degraded bool            // the shared store is out of reach: rates are this node's share, and caps admit nothing
}

// LimitStatus is one limit as it is enforced.
// Where each model or user has an allowance of its own, Level is that of the one with the least left.
type LimitStatus struct {
	Rule domain.Rule // Rule.Limit.Source.Kind is observed for a limit that nobody recorded
	Level
	Period    domain.Period   // a calendar limit's current period
	Instances []InstanceLevel // of each_model and each_user limits: those with the least left first, at most MaxInstances
	Observed  *Observation    // what the provider says of this limit; nil if it has said nothing
	Drift     bool            // the provider's value differs from the recorded one
	Outsiders float64         // the share of the allowance lately used without going through Sluice
}

// MaxInstances bounds LimitStatus.Instances.
const MaxInstances = 100

// Level is how much of one allowance is left, in the limit's unit.
type Level struct {
	Value     int64       // obeyed now: the recorded value, a raise, or a lower observed one
	Size      int64       // the most that can be free at once: a bucket's burst, else Value
	Used      int64       // debited and not yet refilled; of a calendar limit, what is spent, outside use included
	Held      int64       // set aside for calls in flight; slots in use are held
	Remaining int64       // Size less Used and Held, or what the provider reports if that is lower; never negative
	Resets    time.Time   // when all that is used will be back; zero when nothing is, or for slots
	LastMin   int64       // what calls through this node took from it in the last minute
	Waiting   int         // calls that wait for it
	Binding   bool        // calls wait for it, or did in the last few seconds
	Refused   time.Time   // when it last refused a call for being spent; zero if never
	Pace      domain.Pace // only in an Outlook
}

// Share is the part of the allowance that is used or held, from 0 to 1.
func (l Level) Share() float64 {
	if l.Size <= 0 {
		return 1
	}
	return 1 - float64(l.Remaining)/float64(l.Size)
}

// InstanceLevel is the allowance of one model or user.
type InstanceLevel struct {
	Model string // empty unless the limit is for each model
	User  string // empty unless the limit is for each user
	Level
}

// Observation is the newest thing that the provider said of a limit.
type Observation struct {
	Model             string
	Value             int64
	Remaining         int64 // -1 when not stated
	At                time.Time
	ProviderRequestID string
}

// AsObserved is the limit with the value that the provider gave it. Observed must not be nil.
func (l *LimitStatus) AsObserved() domain.Limit {
	limit := *l.Rule.Limit
	limit.Value, limit.Source = l.Observed.Value, domain.Source{Kind: domain.SourceObserved, ProviderRequestID: l.Observed.ProviderRequestID}
	return limit
}

// AccountStatus is what holds an account's calls back.
type AccountStatus struct {
	Name        string
	Queue       Queue
	Waiting     []string // the keys that have calls in the queue, sorted
	InFlight    int
	Binding     string   // the name of the limit that most of its calls wait for; empty if none
	Pauses      []Pause  // in force now
	Parks       []Park   // in force now
	Slowed      bool     // starts are spaced out, after ramp limits or repeated 429s or before any limit is known
	SameScopeAs []string // accounts with the same credential or organisation, whose limits are really one
	Minutes     []Minute // those of the last hour in which it had calls, oldest first
}

// Queue is the waiting calls, by Priority.Rank.
type Queue [len(domain.Priorities)]Waiters

// Waiters sums up some waiting calls.
type Waiters struct {
	Depth   int
	Oldest  time.Duration // the longest wait so far
	Urgency float64       // the share of its time until the deadline that the oldest has waited
}

// Depth counts the calls of every priority.
func (q Queue) Depth() int { return q[0].Depth + q[1].Depth + q[2].Depth }

// Oldest is the longest wait of any priority.
func (q Queue) Oldest() time.Duration { return max(q[0].Oldest, q[1].Oldest, q[2].Oldest) }

// Pause is a wait that the provider asked for.
type Pause struct {
	Model string
	Until time.Time
}

// Park is a scope whose calls fail at once, because the provider would refuse them.
type Park struct {
	Model      string // empty is every model
	Credential string // a fingerprint; empty is every credential
	Cause      domain.Cause
	Message    string // the provider's own words
	Since      time.Time
	NextProbe  time.Time // the first call from then on is sent, to see whether it has passed
	Resets     time.Time // zero if not known
	Reported   bool      // it rests on an app's word, so it lapses soon, whether or not its cause has passed
}

// Minute counts an account's calls in one minute.
type Minute struct {
	Start     time.Time
	Admitted  int
	Throttled int // admitted, then answered with a throttle
	Failed    int // admitted, then failed at the provider in another way that is not the caller's fault
}
