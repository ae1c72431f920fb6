package limiter

import (
	"context"
	"time"

	"sluice/domain"
)

const (
	// A quota's recent use is read again after trendLife, or once it has moved by one part in trendParts.
	trendLife  = 5 * time.Minute
	trendParts = 100
	// trendRetry spares a ledger that could not answer.
	trendRetry = 10 * time.Second
	// trendTimeout bounds what the ledger can add to the time that a page or an alert takes.
	trendTimeout = time.Second
)

// trend is what the ledger last showed of one quota. It does not change.
type trend struct {
	stale   time.Time                   // when to read it again
	used    int64                       // the quota's level then
	byModel map[string]domain.RecentUse // under "" unless the limit is for each model; nil if not known
}

// Outlook is Status with the pace of each calendar quota, except those that each user has.
// Recent use comes from the ledger, so every node sees the same, and so does one that has just started.
func (l *Limiter) Outlook(ctx context.Context, id domain.TenantID) Status {
	return l.Risks(ctx, id, 0)
}

// Risks is Outlook for a reader who does not care about a quota that stays below some share of its value.
// One that would stay there even if all of its use were recent is given that pace, which spares the ledger.
func (l *Limiter) Risks(ctx context.Context, id domain.TenantID, harmless float64) Status {
	status, t := l.Status(ctx, id), l.tenant(id)
	if t == nil || l.config.History == nil {
		return status
	}
	ctx, cancel := context.WithTimeout(ctx, trendTimeout)
	defer cancel()
	t.mu.Lock()
	before := t.trends
	t.mu.Unlock()
	trends, read := map[string]trend{}, map[int64][]domain.UseRow{}
	for i := range status.Limits {
		s, now := &status.Limits[i], status.At
		used := s.Used
		for _, level := range s.Instances { // holds can put a model that is less used first
			used = max(used, level.Used)
		}
		if !s.Rule.Paced(used, now) || used == 0 {
			continue
		}
		key := identity(&s.Rule) + "\t" + s.Rule.Name()
		tr := before[key]
		fastest := domain.RecentUse{float64(used) / now.Sub(s.Rule.PaceSpans(now)[0]).Seconds()}
		if trends[key] = tr; float64(s.Rule.Pace(used, fastest, now).Projected) < harmless*float64(s.Value) {
			s.project(func(string) domain.RecentUse { return fastest }, now)
			continue
		}
		if moved := used - tr.used; !now.Before(tr.stale) || max(moved, -moved) > s.Value/trendParts {
			if byModel := t.recentUse(ctx, &s.Rule, now, read); byModel != nil {
				tr = trend{now.Add(trendLife), used, byModel}
			} else { // what was read before is better than nothing
				tr.stale, tr.used = now.Add(trendRetry), used
			}
		}
		if trends[key] = tr; tr.byModel != nil {
			s.project(func(model string) domain.RecentUse { return tr.byModel[model] }, now)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trends = trends
	return status
}

func (s *LimitStatus) project(recent func(model string) domain.RecentUse, now time.Time) {
	s.Pace = s.Rule.Pace(s.Used, recent(""), now)
	for i := range s.Instances {
		level := &s.Instances[i]
		level.Pace = s.Rule.Pace(level.Used, recent(level.Model), now)
	}
	if len(s.Instances) > 0 {
		s.Pace = s.Instances[0].Pace
	}
}

// recentUse takes the lock. It is nil if the ledger cannot be read. Quotas with the same spans share what is read.
func (t *tenant) recentUse(ctx context.Context, rule *domain.Rule, now time.Time, read map[int64][]domain.UseRow) map[string]domain.RecentUse {
	l, byModel := &limit{rule: *rule}, map[string]domain.RecentUse{}
	for span, since := range rule.PaceSpans(now) {
		rows, ok := read[since.Unix()]
		if !ok {
			var err error
			if rows, err = t.config.History.Uses(ctx, t.id, domain.UseQuery{Since: since, Open: true}); err != nil {
				return nil
			}
			read[since.Unix()] = rows
		}
		covers := t.coverage(l, since)
		for _, row := range rows {
			if row.Admission == "" && covers(&row) { // a call in flight counts at its worst case, which is no pace
				model := l.instance(row.Model, "").model
				recent := byModel[model]
				recent[span] += float64(rule.Count(row.Use)) / now.Sub(since).Seconds()
				byModel[model] = recent
			}
		}
	}
	return byModel
}
