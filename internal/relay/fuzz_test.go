package relay_test

import (
	"testing"
	"time"

	"sluice/domain"
	"sluice/internal/relay"
)

// A deadline is a wait that is not negative, or a refusal that the caller can act on.
func FuzzParseDeadline(f *testing.F) {
	for _, text := range []string{"30s", " 0s\n", "-1s", "9999999h", "2027-01-02T00:00:01Z", "9999-12-31T23:59:59-23:59", "0000-01-01T00:00:00Z", "\xff"} {
		f.Add(text)
	}
	now := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		wait, err := relay.ParseDeadline(text, now)
		if wait < 0 || err != nil && !domain.HasCode(err, domain.CodeInvalid) && !domain.HasCode(err, domain.CodeDeadline) {
			t.Fatalf("%q gave %s, %v", text, wait, err)
		}
	})
}
