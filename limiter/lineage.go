package limiter

import (
	"cmp"
	"time"

	"sluice/domain"
)

// successor returns the account that had a name, if any, and until when.
func (t *tenant) successor(name string) (*account, time.Time) {
	for _, a := range t.accounts {
		if until, had := a.Formerly[name]; had {
			return a, until
		}
	}
	return nil, time.Time{}
}

// inherit adds the accounts that were below it until a restart or a renaming. trackChildren finds those that still are.
func (a *account) inherit(below map[string]time.Time, until time.Time) {
	for child, left := range below {
		if mine, known := a.below[child]; !known || !mine.IsZero() {
			a.below[child] = domain.Later(mine, cmp.Or(left, until))
		}
	}
}

// trackChildren notes which accounts are below each, and when one ceased to be.
// The ledger knows no parents, and what a child used must go on counting after it is removed or renamed.
func (t *tenant) trackChildren(now time.Time) {
	type link struct{ ancestor, child string }
	current := map[link]bool{}
	for _, child := range t.accounts {
		for _, ancestor := range t.setup.Lineage(child.Account)[1:] {
			a := t.accounts[ancestor.Name]
			current[link{a.Name, child.Name}] = true
			if left, known := a.below[child.Name]; !known || !left.IsZero() {
				a.below[child.Name] = time.Time{}
				t.saveBy(a, now, now)
			}
		}
	}
	for _, a := range t.accounts {
		for child, left := range a.below {
			switch {
			case left.IsZero() && !current[link{a.Name, child}]:
				a.below[child] = now
				t.saveBy(a, now, now)
			case !left.IsZero() && now.Sub(left) > domain.LongestPeriod:
				delete(a.below, child)
			}
		}
	}
}
