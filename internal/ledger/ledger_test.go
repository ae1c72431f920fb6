package ledger_test

import (
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sluice/domain"
	"sluice/internal/ledger"
	lt "sluice/internal/ledger/ledgertest"
	"sluice/internal/ledger/rollup"
	"sluice/internal/store"
	"sluice/internal/store/storetest"
	"sluice/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func record(t *testing.T, l *ledger.Ledger, requests ...*domain.Request) {
	t.Helper()
	for _, r := range requests {
		lt.Check(t, l.Record(r))
	}
}

func shipped(t *testing.T, l *ledger.Ledger, requests ...*domain.Request) {
	t.Helper()
	record(t, l, requests...)
	lt.Check(t, l.Flush(t.Context()))
}

func get(t *testing.T, l *ledger.Ledger, id string) *domain.Request {
	t.Helper()
	r, err := l.Request(t.Context(), lt.Tenant, id)
	lt.Check(t, err)
	return r
}

// books are what the list, the reports and the limits each see.
type books struct{ listed, reported, reportedTokens, usedTokens int64 }

func booksAre(t *testing.T, l *ledger.Ledger, want books) {
	t.Helper()
	tenantsBooksAre(t, l, lt.Tenant, want)
}

func tenantsBooksAre(t *testing.T, l *ledger.Ledger, tenant domain.TenantID, want books) {
	t.Helper()
	got := books{listed: int64(len(searchTenant(t, l, tenant, ledger.Query{Limit: ledger.MaxLimit})))}
	lt.Check(t, l.Read(t.Context(), tenant, func(v *ledger.View) error {
		return v.Sum(rollup.Usage, ledger.Filter{}, []time.Time{time.Unix(0, 0), time.Now().Add(time.Hour)}, func(_ int, _ rollup.Labels, c rollup.Counts) {
			got.reported += c.Get(rollup.Requests)
			got.reportedTokens += c.Tokens().Total()
		})
	}))
	rows, err := l.Uses(t.Context(), tenant, domain.UseQuery{})
	lt.Check(t, err)
	for _, row := range rows {
		got.usedTokens += row.Total()
	}
	if got != want {
		t.Fatalf("the books say %+v, want %+v", got, want)
	}
}

func rows(t *testing.T, s *store.Store, table string) (n int64) {
	t.Helper()
	lt.Check(t, s.Read(t.Context()).Table(table).Count(&n).Error)
	return n
}

func TestOpenRequestCountsAgainstLimitsButNotInReports(t *testing.T) {
	lt.Run(t, func(t *testing.T, s *store.Store, l *ledger.Ledger) {
		r := lt.Started(time.Now())
		record(t, l, r)
		time.Sleep(time.Second)
		if rows(t, s, "open_requests") != 1 {
			t.Fatal("the shipper did not ship it by itself")
		}
		booksAre(t, l, books{usedTokens: 150})
		if got := get(t, l, r.ID); got.Outcome != "" {
			t.Fatalf("outcome %q", got.Outcome)
		}
		record(t, l, lt.Succeed(r, 10, 5))
		booksAre(t, l, books{1, 1, 15, 15})
		if _, err := l.Request(t.Context(), lt.Other, r.ID); !domain.HasCode(err, domain.CodeNotFound) {
			t.Fatalf("another tenant got %v", err)
		}
	})
}

func TestLaterRevisionCorrectsRowAndTotals(t *testing.T) {
	lt.Run(t, func(t *testing.T, _ *store.Store, l *ledger.Ledger) {
		r := lt.Started(time.Now())
		r.Expires = time.Now().Add(10 * time.Minute)
		shipped(t, l, r)
		shipped(t, l, lt.Succeed(r, 10, 5))

		// It is retried: open again, with a second attempt.
		r.Outcome, r.Attempts = "", append(r.Attempts, lt.Started(time.Now()).Attempts...)
		record(t, l, r)
		booksAre(t, l, books{usedTokens: 165})

		// That attempt is never sent.
		r.Outcome, r.Attempts = domain.OutcomeCancelled, r.Attempts[:1]
		record(t, l, r)
		booksAre(t, l, books{1, 1, 15, 15})
	})
}

func TestUnsettledAdmissionExpiresAndALateSettleWins(t *testing.T) {
	lt.Run(t, func(t *testing.T, s *store.Store, l *ledger.Ledger) {
		r := lt.Started(time.Now())
		r.Expires = time.Now().Add(time.Minute)
		shipped(t, l, r)
		r.Expires = r.Expires.Add(time.Minute)
		record(t, l, r)
		time.Sleep(119 * time.Second)
		if rows(t, s, "requests") != 0 {
			t.Fatal("it ended although it was extended")
		}
		time.Sleep(2 * time.Second)
		if rows(t, s, "requests") != 1 {
			t.Fatal("it did not end when it expired")
		}
		late := get(t, l, r.ID)
		if a := late.Attempts[0]; late.Outcome != domain.OutcomeUnknown || a.Cause != domain.CauseUnknown || a.Spend != domain.Dollar/25 || late.Revision != r.Revision {
			t.Fatalf("got %+v", late)
		}
		booksAre(t, l, books{1, 1, 150, 150})
		record(t, l, lt.Succeed(late, 10, 5))
		booksAre(t, l, books{1, 1, 15, 15})
	})
}

func TestRestartEndsTheNodesOwnCallsOnly(t *testing.T) {
	lt.Run(t, func(t *testing.T, s *store.Store, other *ledger.Ledger) {
		cfg := ledger.Config{Store: s, Dir: t.TempDir(), Node: "a"}
		l := lt.Open(t, cfg)
		early, late, admitted, elsewhere := lt.Started(time.Now()), lt.Started(time.Now()), lt.Started(time.Now()), lt.Started(time.Now())
		admitted.Expires = time.Now().Add(time.Minute)
		shipped(t, other, elsewhere)
		shipped(t, l, early, admitted)
		record(t, l, late)
		crashed := t.TempDir()
		lt.Check(t, os.CopyFS(crashed, os.DirFS(cfg.Dir)))

		cfg.Dir = crashed
		restarted := lt.Open(t, cfg)
		for r, want := range map[*domain.Request]domain.Outcome{early: domain.OutcomeUnknown, late: domain.OutcomeUnknown, admitted: "", elsewhere: ""} {
			if got := get(t, restarted, r.ID).Outcome; got != want {
				t.Errorf("outcome %q, want %q", got, want)
			}
		}
		lt.Check(t, l.Close(t.Context())) // ships the start of late once more
		booksAre(t, restarted, books{2, 2, 300, 600})
		time.Sleep(61 * time.Second)
		if n := rows(t, s, "open_requests"); n != 1 {
			t.Fatalf("%d are open after the admission expired, want 1", n)
		}
	})
}

func TestNodeTakenForDeadStillHasTheLastWord(t *testing.T) {
	lt.Run(t, func(t *testing.T, s *store.Store, survivor *ledger.Ledger) {
		l := lt.Open(t, ledger.Config{Store: s, Node: "a"})
		r := lt.Started(time.Now())
		shipped(t, l, r)
		lt.Check(t, survivor.EndNode(t.Context(), "a"))
		booksAre(t, survivor, books{1, 1, 150, 150})
		shipped(t, l, lt.Succeed(r, 10, 5))
		booksAre(t, survivor, books{1, 1, 15, 15})
	})
}

func TestNodesShippingTheSameRequestsCountThemOnce(t *testing.T) {
	lt.Run(t, func(t *testing.T, s *store.Store, l *ledger.Ledger) {
		const n = 120
		var ids []string
		for range n {
			ids = append(ids, domain.NewRequestID(time.Now()))
		}
		var nodes sync.WaitGroup
		for node := range 3 {
			l := lt.Open(t, ledger.Config{Store: s})
			nodes.Go(func() {
				for i := range n {
					r := lt.Started(time.Now())
					i = (i + 7*node) % n
					r.ID, r.Tenant = ids[i], lt.Tenant+domain.TenantID(i%2)
					record(t, l, r)
					if i%(5+node) == 0 {
						shipped(t, l)
					}
					record(t, l, lt.Succeed(r, 10, 5))
				}
				shipped(t, l)
			})
		}
		nodes.Wait()
		booksAre(t, l, books{n / 2, n / 2, 15 * n / 2, 15 * n / 2})
	})
}

func TestOddValuesAndDeletedTenantsDoNotBlockABatch(t *testing.T) {
	lt.Run(t, func(t *testing.T, s *store.Store, l *ledger.Ledger) {
		gone, odd := lt.Succeed(lt.Started(time.Now()), 1, 1), lt.Succeed(lt.Started(time.Now()), 10, 5)
		gone.Tenant = 99
		odd.User, odd.JobID, odd.Model = "a\x00b\xff'?;--", strings.Repeat("é", 5000), "\xc3\x28"
		odd.Queued, odd.Ended, odd.Attempts[0].Ended, odd.Attempts[0].Cost = math.MinInt64, time.Time{}, time.Unix(1<<40, 0), math.MaxInt64
		record(t, l, gone, odd, lt.Succeed(lt.Started(time.Now()), 10, 5))
		booksAre(t, l, books{2, 2, 30, 30})
		if n := rows(t, s, "requests"); n != 2 {
			t.Fatalf("%d rows", n)
		}
		if got := searchAll(t, l, ledger.Query{Filter: ledger.Filter{User: odd.User}, JobID: odd.JobID}); !slices.Equal(got, []string{odd.ID}) {
			t.Fatalf("a search for the odd values found %v", got)
		}
	})
}

// The busy tenant's requests are rolled up, and the quiet one's stay loose.
func TestTenantsInOneBatchKeepTheirOwnBooks(t *testing.T) {
	lt.Run(t, func(t *testing.T, s *store.Store, l *ledger.Ledger) {
		var all []*domain.Request
		for i := range 110 {
			if all = append(all, lt.Started(time.Now())); i%11 == 0 {
				all[i].Tenant = lt.Other
			}
		}
		shipped(t, l, all...)
		for _, output := range []int64{5, 20} { // the second is a correction
			for _, r := range all {
				record(t, l, lt.Succeed(r, 10, output))
			}
			tenantsBooksAre(t, l, lt.Tenant, books{100, 100, 100 * (10 + output), 100 * (10 + output)})
			tenantsBooksAre(t, l, lt.Other, books{10, 10, 10 * (10 + output), 10 * (10 + output)})
		}
		if open, loose := rows(t, s, "open_requests"), rows(t, s, "loose_requests"); open != 0 || loose != 20 {
			t.Fatalf("%d open and %d loose rows, want 0 and 20", open, loose)
		}
	})
}

func TestFullJournalRefusesStartsButKeepsEnds(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		synctest.Test(t, func(t *testing.T) {
			l := lt.Open(t, ledger.Config{Store: lt.Store(t, cfg), Bound: 4000})
			var started []*domain.Request
			for range 100 {
				r := lt.Started(time.Now())
				if err := l.Record(r); err == nil {
					started = append(started, r)
				} else if !domain.HasCode(err, domain.CodeUnavailable) {
					t.Fatal(err)
				}
			}
			n := int64(len(started))
			if n == 0 || n == 100 {
				t.Fatalf("%d started", n)
			}
			for _, r := range started {
				_ = l.Record(lt.Succeed(r, 10, 5)) // most do not fit, and wait in memory
			}
			time.Sleep(time.Second)
			record(t, l, lt.Started(time.Now()))
			booksAre(t, l, books{n, n, 15 * n, 15*n + 150})
		})
	})
}
