package alert

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice/domain"
	"sluice/internal/ledger"
	"sluice/internal/report"
	"sluice/limiter"
)

const (
	week = 7 * domain.PerDay
	// A summary goes out on Monday morning, or later that day if no node was running.
	summaryHour   = 8 * time.Hour
	summarySpread = 1800 // seconds over which tenants take turns
	summaryRows   = 5
	// The roll-ups do not say which limit a request waited for, so that comes from this many requests of each day.
	dailySample = 500
)

// summarize stores last week's summary if it is due, and says when the next one is.
func (a *Alerts) summarize(ctx context.Context, m *memory, s *survey) (next time.Time, err error) {
	t := s.tenant
	if !slices.ContainsFunc(t.Channels, func(c domain.Channel) bool { return c.Weekly }) {
		return next, nil
	}
	this := week.Calendar(s.now, t.Location())
	delay := summaryHour + time.Duration(t.ID%summarySpread)*time.Second
	if due := this.Start.Add(delay); s.now.Before(due) {
		return due, nil
	}
	last := week.Calendar(this.Start.Add(-time.Second), t.Location())
	if s.now.Sub(this.Start) < domain.PerDay.Duration() && !m.summarized.Equal(last.Start) {
		if err := a.storeSummary(ctx, s, last); !a.succeeded("write a weekly summary", err) {
			return next, err
		}
		m.summarized = last.Start
	}
	return this.End.Add(delay), nil
}

func (a *Alerts) storeSummary(ctx context.Context, s *survey, p domain.Period) error {
	l, err := a.summary(ctx, s, p)
	if err != nil {
		return err
	}
	var deliveries []domain.Delivery
	for _, channel := range s.tenant.Channels {
		if channel.Weekly {
			deliveries = append(deliveries, l.deliveries(&channel, p.Start.Format(time.DateOnly), s.now)...)
		}
	}
	defer a.courier.Wake()
	return a.cfg.Store.AddDeliveries(ctx, deliveries)
}

func (a *Alerts) summary(ctx context.Context, s *survey, p domain.Period) (*letter, error) {
	t := s.tenant
	usage, err := report.ReadUsage(ctx, a.cfg.Ledger, t, report.UsageQuery{Period: p, GroupBy: []report.Group{report.ByKey}, Compare: true})
	if err != nil {
		return nil, err
	}
	failures, err := report.ReadFailures(ctx, a.cfg.Ledger, t, p)
	if err != nil {
		return nil, err
	}
	binding, err := a.bindingLimit(ctx, t, p)
	if err != nil {
		return nil, err
	}
	keys := section{heading: "Spend by key"}
	for _, row := range usage.Rows[:min(len(usage.Rows), summaryRows)] {
		keys.rows = append(keys.rows, [2]string{row.Key, spend(row.Totals)})
	}
	lastDay := p.End.Add(-time.Second)
	return &letter{
		tenant: t, event: domain.EventWeekly, label: "Weekly summary", colour: green,
		title: "Your week in Sluice: " + p.Start.Format("2 Jan") + " to " + lastDay.Format("2 Jan 2006"),
		text: fmt.Sprintf("%s requests used %s tokens and cost %s. The week before, %s cost %s.", domain.Count(usage.Total.Requests),
			domain.Count(usage.Total.Total()), spend(usage.Total), domain.Count(usage.Previous.Requests), spend(usage.Previous)),
		sections: []section{budgets(a.cfg.Limiter.Outlook(ctx, t.ID)), keys.or("No key was used."), failuresByCause(failures), {heading: "The binding limit", text: binding}},
		url:      a.pageURL(t, "usage?from="+p.Start.Format(time.DateOnly)+"&to="+lastDay.Format(time.DateOnly)),
	}, nil
}

func (s section) or(nothing string) section {
	if len(s.rows) == 0 {
		s.text = nothing
	}
	return s
}

func spend(t report.Totals) string {
	if t.Cost == nil {
		return "at least " + t.KnownCost.String()
	}
	return t.Cost.String()
}

func budgets(status limiter.Status) section {
	budgets := section{heading: "Spend against budget, as of now"}
	for _, l := range status.Limits {
		if limit := l.Rule.Limit; limit.Kind == domain.KindSpend && !limit.EachUser {
			text := limit.Kind.Amount(l.Used) + " of " + limit.Kind.Amount(l.Value)
			if l.Pace.Known && limit.Per > domain.PerDay {
				text += ", heading for " + limit.Kind.Amount(l.Pace.Projected)
			}
			budgets.rows = append(budgets.rows, [2]string{who(l.Rule.Scope) + ", " + limit.Name(), text})
		}
	}
	return budgets.or("No spend cap is set.")
}

func failuresByCause(f *report.Failures) section {
	counts := map[string]int64{}
	for _, row := range f.Outcomes {
		if row.Outcome != domain.OutcomeOK && row.Outcome != domain.OutcomeCancelled {
			counts["Requests that ended as "+string(row.Outcome)] = row.Requests
		}
	}
	for _, row := range f.Causes {
		counts["Attempts that met "+string(row.Cause)] += row.Attempts
	}
	s := section{heading: "Failures by cause", text: fmt.Sprintf("%s of %s requests failed.", domain.Count(f.Failed), domain.Count(f.Requests))}
	for _, cause := range mostFirst(counts) {
		s.rows = append(s.rows, [2]string{cause, domain.Count(counts[cause])})
	}
	return s
}

func (a *Alerts) bindingLimit(ctx context.Context, t *domain.Tenant, p domain.Period) (string, error) {
	held, sampled := map[string]int64{}, int64(0)
	for start := p.Start; start.Before(p.End); {
		day := domain.PerDay.Calendar(start, t.Location())
		page, err := a.cfg.Ledger.Search(ctx, t.ID, ledger.Query{From: day.Start, To: day.End, Limit: dailySample})
		if err != nil {
			return "", err
		}
		for _, r := range page.Requests {
			if sampled++; r.Limit != "" {
				held[r.Limit]++
			}
		}
		start = day.End
	}
	if len(held) == 0 {
		return fmt.Sprintf("No limit held back any of the %s requests sampled.", domain.Count(sampled)), nil
	}
	limit := mostFirst(held)[0]
	return fmt.Sprintf("%s of the %s requests sampled were delayed or refused by %s.", domain.Count(held[limit]), domain.Count(sampled), limit), nil
}

func mostFirst(counts map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}
