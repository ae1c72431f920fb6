// Package pause cuts background work into short stretches where there is one core. While a goroutine computes,
// as SQLite does without ever waiting, Go does not look at the network, not even after Gosched, so calls would stall.
package pause

import (
	"runtime"
	"time"
)

const (
	longestStretch = 200 * time.Microsecond
	length         = time.Millisecond
	most           = 60 // so that a backlog is still caught up with
)

// Pauses are those of one piece of work. The zero value makes none.
type Pauses struct {
	left int
	last time.Time
}

// Begin starts the first stretch.
func Begin() Pauses {
	if runtime.GOMAXPROCS(0) > 1 {
		return Pauses{}
	}
	return Pauses{most, time.Now()}
}

// PauseIfDue lets calls through if this stretch has gone on long enough.
func (p *Pauses) PauseIfDue() {
	if p.left > 0 && time.Since(p.last) > longestStretch {
		time.Sleep(length)
		p.left, p.last = p.left-1, time.Now()
	}
}
