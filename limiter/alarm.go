package limiter

import "time"

// alarm is a timer that exists only while it is needed. Its ring takes its owner's lock and calls stop.
type alarm struct {
	ring  func()
	timer *time.Timer
	due   time.Time // zero when it is not set
}

// set makes it ring no later than due.
func (a *alarm) set(now, due time.Time) {
	switch {
	case !a.due.IsZero() && !due.Before(a.due):
		return
	case a.timer == nil:
		a.timer = time.AfterFunc(due.Sub(now), a.ring)
	default:
		a.timer.Reset(due.Sub(now))
	}
	a.due = due
}

func (a *alarm) stop() {
	if a.due = (time.Time{}); a.timer != nil {
		a.timer.Stop()
	}
}
