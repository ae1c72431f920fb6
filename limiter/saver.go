package limiter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"sluice/domain"
)

const (
	// A save takes along the tenants that come due this soon after it, and writes this many at once.
	saveAlong    = 5 * time.Second
	saveTogether = 100
	saveTimeout  = 30 * time.Second
)

// saver keeps the tenants that have something to save, so that many share a write to Memory.
// Its lock is taken after a tenant's, once for each of that tenant's saves.
type saver struct {
	mu    sync.Mutex
	due   map[*tenant]time.Time
	alarm alarm
	turn  chan struct{} // keeps an older state from being written over a newer one
}

func (s *saver) add(t *tenant, now, due time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due[t] = due
	s.alarm.set(now, due)
}

// saveLater starts to exchange with Memory what the tenants that are due have learnt.
func (l *Limiter) saveLater() {
	s, now := &l.saver, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alarm.stop(); l.ctx.Err() != nil {
		return
	}
	var tenants []*tenant
	var next time.Time
	maps.DeleteFunc(s.due, func(t *tenant, due time.Time) bool {
		if due.Sub(now) > saveAlong {
			next = domain.Sooner(next, due)
			return false
		}
		tenants = append(tenants, t)
		return true
	})
	if !next.IsZero() {
		s.alarm.set(now, next)
	}
	l.work.Go(func() {
		ctx, cancel := context.WithTimeout(l.ctx, saveTimeout)
		defer cancel()
		l.save(ctx, tenants)
	})
}

// save goes in the order of the tenants' IDs, so that two nodes never wait for each other's rows.
func (l *Limiter) save(ctx context.Context, tenants []*tenant) {
	slices.SortFunc(tenants, func(a, b *tenant) int { return cmp.Compare(a.id, b.id) })
	for some := range slices.Chunk(tenants, saveTogether) {
		if l.shared && l.ctx.Err() == nil {
			for _, t := range some {
				t.recallShared(ctx)
			}
		}
		l.write(ctx, some)
	}
}

func (l *Limiter) write(ctx context.Context, tenants []*tenant) {
	l.saver.turn <- struct{}{}
	defer func() { <-l.saver.turn }()
	var all []domain.Learnt
	for _, t := range tenants {
		all = append(all, t.unsaved()...)
	}
	if len(all) == 0 {
		return
	}
	if err := l.config.Memory.SaveLearnt(ctx, all); err != nil {
		l.warn("save what it learnt", all[0].Tenant, err)
		for _, learnt := range all {
			i := slices.IndexFunc(tenants, func(t *tenant) bool { return t.id == learnt.Tenant })
			tenants[i].saveAgain(learnt.Account)
		}
	}
}

// stop lets no further save start. The limiter's context has ended by then.
func (s *saver) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alarm.stop()
}
