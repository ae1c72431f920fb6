package ledger_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"sluice/domain"
	"sluice/internal/ledger"
	lt "sluice/internal/ledger/ledgertest"
	"sluice/internal/store"
)

// searchAll follows the cursors, and returns the IDs found.
func searchAll(t *testing.T, l *ledger.Ledger, q ledger.Query) []string {
	t.Helper()
	return searchTenant(t, l, lt.Tenant, q)
}

func searchTenant(t *testing.T, l *ledger.Ledger, tenant domain.TenantID, q ledger.Query) (ids []string) {
	t.Helper()
	for {
		page, err := l.Search(t.Context(), tenant, q)
		lt.Check(t, err)
		if q.Cursor != "" && len(page.Requests) == 0 {
			t.Fatal("a cursor led to an empty page")
		}
		for _, r := range page.Requests {
			ids = append(ids, r.ID)
		}
		if q.Cursor = page.Next; q.Cursor == "" {
			return ids
		}
	}
}

func lastDays(days int) domain.Period {
	return domain.Period{Start: time.Now().AddDate(0, 0, -days), End: time.Now()}
}

func TestSearchFindsExactlyWhatMatches(t *testing.T) {
	lt.Run(t, func(t *testing.T, _ *store.Store, l *ledger.Ledger) {
		all := slices.Collect(lt.Traffic(1, 300, 5, lastDays(3)))
		retried := all[slices.IndexFunc(all, func(r *domain.Request) bool { return len(r.Attempts) > 1 })]
		all[10].JobID, all[200].JobID, all[201].JobID = "nightly", "nightly", "nightly"
		lt.Check(t, l.Load(t.Context(), slices.Values(all)))
		stranger := *retried
		stranger.ID, stranger.Tenant, stranger.JobID = domain.NewRequestID(time.Now()), lt.Other, "nightly"
		record(t, l, &stranger)
		from, to := all[40].Arrived, all[260].Arrived
		slices.SortFunc(all, func(a, b *domain.Request) int { return strings.Compare(b.ID, a.ID) })

		type request = *domain.Request
		isRetried := func(r request) bool { return r == retried }
		for name, c := range map[string]struct {
			query ledger.Query
			match func(request) bool
		}{
			"all":            {ledger.Query{}, func(request) bool { return true }},
			"time":           {ledger.Query{From: from, To: to}, func(r request) bool { return !r.Arrived.Before(from) && r.Arrived.Before(to) }},
			"account, time":  {ledger.Query{Filter: ledger.Filter{Account: "openai"}, From: from}, func(r request) bool { return r.Account == "openai" && !r.Arrived.Before(from) }},
			"model, key":     {ledger.Query{Filter: ledger.Filter{Model: "haiku", Key: "web"}}, func(r request) bool { return r.Model == "haiku" && r.Key == "web" }},
			"user":           {ledger.Query{Filter: ledger.Filter{User: "user-3"}}, func(r request) bool { return r.User == "user-3" }},
			"user, model":    {ledger.Query{Filter: ledger.Filter{User: "user-3", Model: "gpt"}}, func(r request) bool { return r.User == "user-3" && r.Model == "gpt" }},
			"outcome":        {ledger.Query{Filter: ledger.Filter{Outcome: "deadline"}}, func(r request) bool { return r.Outcome == "deadline" }},
			"failed":         {ledger.Query{Filter: ledger.Filter{Outcome: ledger.Failed}}, func(r request) bool { return r.Outcome != "ok" }},
			"attempts":       {ledger.Query{MinAttempts: 2}, func(r request) bool { return len(r.Attempts) >= 2 }},
			"job":            {ledger.Query{JobID: "nightly"}, func(r request) bool { return r.JobID == "nightly" }},
			"box: job":       {ledger.Query{Text: "nightly", Limit: 2}, func(r request) bool { return r.JobID == "nightly" }},
			"box: our ID":    {ledger.Query{Text: " " + retried.ID + "\n"}, isRetried},
			"box: first try": {ledger.Query{Text: retried.Attempts[0].ProviderRequestID}, isRetried},
			"last try":       {ledger.Query{ProviderRequestID: retried.Attempts[len(retried.Attempts)-1].ProviderRequestID}, isRetried},
		} {
			var want []string
			for _, r := range all {
				if c.match(r) {
					want = append(want, r.ID)
				}
			}
			if c.query.Limit == 0 {
				c.query.Limit = 17
			}
			if got := searchAll(t, l, c.query); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("%s: found %d requests, want %d", name, len(got), len(want))
			}
		}
		for _, q := range []ledger.Query{{Text: "absent"}, {ProviderRequestID: "nightly"}, {Filter: ledger.Filter{Model: "absent"}}, {Text: "\x00x"}} {
			if got := searchAll(t, l, q); got != nil {
				t.Errorf("%+v found %v", q, got)
			}
		}
		if _, err := l.Search(t.Context(), lt.Tenant, ledger.Query{Cursor: "page-2"}); !domain.HasCode(err, domain.CodeInvalid) {
			t.Errorf("a made-up cursor gave %v", err)
		}
	})
}

func TestProviderRequestIDIsFoundOnEveryShelf(t *testing.T) {
	lt.Run(t, func(t *testing.T, s *store.Store, l *ledger.Ledger) {
		var want []string
		for range 5 {
			time.Sleep(time.Second)
			r := lt.Succeed(lt.Started(time.Now()), 1, 1)
			r.Attempts[0].ProviderRequestID = "same"
			shipped(t, l, r)
			want = slices.Insert(want, 0, r.ID)
			lt.Check(t, s.Write(t.Context(), func(tx *gorm.DB) error { return tx.Exec("UPDATE logs SET written = written + 3000000").Error }))
		}
		if got := searchAll(t, l, ledger.Query{Text: "same", Limit: 2}); !slices.Equal(got, want) {
			t.Fatalf("found %v, want %v", got, want)
		}
	})
}

func TestABusyUsersSearchIsLedByTheRollUps(t *testing.T) {
	lt.Run(t, func(t *testing.T, _ *store.Store, l *ledger.Ledger) {
		all := slices.Collect(lt.Traffic(1, 1500, 2, domain.Period{Start: time.Now().Add(-20 * time.Minute), End: time.Now()}))
		lt.Check(t, l.Load(t.Context(), slices.Values(all)))
		for attempts := range 4 {
			var want []string
			for _, r := range slices.Backward(all) {
				if r.User == "user-1" && r.Key == "web" && len(r.Attempts) >= attempts {
					want = append(want, r.ID)
				}
			}
			got := searchAll(t, l, ledger.Query{Filter: ledger.Filter{User: "user-1", Key: "web"}, MinAttempts: attempts, Limit: 80})
			if len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("at least %d attempts: found %d, want %d", attempts, len(got), len(want))
			}
		}
	})
}
