package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

const noBound = 1 << 40

func open(t *testing.T, dir string, records ...string) *Journal {
	t.Helper()
	j, err := Open(dir)
	check(t, err)
	t.Cleanup(func() { check(t, j.Close()) })
	for _, record := range records {
		check(t, j.Append([]byte(record), noBound))
	}
	return j
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// drains releases everything, and checks what that was.
func drains(t *testing.T, j *Journal, want ...string) {
	t.Helper()
	var got []string
	for appended, released := j.Progress(); released < appended; _, released = j.Progress() {
		batch, err := j.Read()
		check(t, err)
		for _, record := range batch.Records {
			got = append(got, string(record))
		}
		check(t, j.Release(batch))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("read %.20q, want %.20q", got, want)
	}
}

func files(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	check(t, err)
	return paths
}

func TestOnlyUnreleasedRecordsAreReplayed(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir, "a", "b")
	drains(t, j, "a", "b")
	check(t, j.Append([]byte("c"), noBound))
	drains(t, open(t, copyOf(t, dir), "d"), "c", "d")
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	to := t.TempDir()
	check(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}

func TestDamageCostsOnlyTheRecordItHits(t *testing.T) {
	dir := t.TempDir()
	records := []string{"one", "two", "six"}
	open(t, dir, records...)
	whole, err := os.ReadFile(files(t, dir)[0])
	check(t, err)
	replays := func(data []byte, want ...string) {
		t.Helper()
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "1"+suffix), data, 0o600))
		drains(t, open(t, dir, "new"), append(slices.Clone(want), "new")...)
	}
	for offset := range whole {
		hit := max(offset-prefixSize, 0) / (headerSize + 3)
		replays(whole[:offset], records[:hit]...)
		flipped, want := slices.Clone(whole), slices.Clone(records)
		if flipped[offset] ^= 0x10; offset >= prefixSize {
			want = slices.Delete(want, hit, hit+1)
		}
		replays(flipped, want...)
	}
}

func TestReleasedSegmentsAreDeleted(t *testing.T) {
	dir := t.TempDir()
	records := slices.Repeat([]string{string(make([]byte, segmentSize/2))}, 5)
	j := open(t, dir, records...)
	if n := len(files(t, dir)); n != 3 {
		t.Fatalf("%d segments, want 3", n)
	}
	drains(t, j, records...)
	check(t, j.Close())
	if left := files(t, dir); len(left) > 0 {
		t.Fatalf("left %v", left)
	}
}

func TestBoundRefusesUntilThereIsRoom(t *testing.T) {
	j := open(t, t.TempDir(), "first")
	if err := j.Append([]byte("second"), 20); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v", err)
	}
	drains(t, j, "first")
	check(t, j.Append([]byte("second"), 20))
	drains(t, j, "second")
}

// withRoomFor limits the size of files, which fails a write halfway, as a full disk does.
func withRoomFor(t *testing.T, bytes uint64, fn func()) {
	t.Helper()
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: limit.Max}))
	fn()
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
}

func TestAppendsThatShareAWriteShareItsFate(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that they do share writes
	dir := t.TempDir()
	j := open(t, dir, "before")
	record := make([]byte, 100<<10)
	var accepted, refused atomic.Int64
	withRoomFor(t, 1<<20, func() {
		var wg sync.WaitGroup
		for range 30 {
			wg.Go(func() {
				if j.Append(record, noBound) == nil {
					accepted.Add(1)
				} else {
					refused.Add(1)
				}
			})
		}
		wg.Wait()
	})
	if refused.Load() == 0 {
		t.Fatal("no write failed")
	}
	want := append([]string{"before"}, slices.Repeat([]string{string(record)}, int(accepted.Load()))...)
	drains(t, open(t, copyOf(t, dir)), want...)
	drains(t, j, want...)
}

func TestFailedWriteLosesNothingAndRecovers(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir, "before")
	var first, second error
	withRoomFor(t, 1<<20, func() {
		first, second = j.Append(make([]byte, 2<<20), noBound), j.Append(make([]byte, 2<<20), noBound)
	})
	if first == nil || second == nil {
		t.Fatalf("appends gave %v and %v", first, second)
	}
	check(t, j.Append([]byte("after"), noBound))
	drains(t, open(t, copyOf(t, dir)), "before", "after")
	drains(t, j, "before", "after")
}

func FuzzReadFrames(f *testing.F) {
	frame := appendFrame(nil, []byte("record"))
	f.Add(frame, []byte("last"))
	f.Add(frame[:len(frame)-1], []byte(mark))
	f.Add([]byte(mark+"\xff\xff\xff\xff\x00\x00\x00\x00"), frame)
	f.Add(make([]byte, 64), []byte{})
	f.Fuzz(func(t *testing.T, junk, record []byte) {
		records, accounted := readFrames(junk)
		for _, r := range records {
			accounted += headerSize + len(r)
		}
		if accounted != len(junk) {
			t.Fatalf("accounted for %d of %d bytes", accounted, len(junk))
		}
		if records, _ = readFrames(append(appendFrame(nil, record), junk...)); len(records) == 0 || !bytes.Equal(records[0], record) {
			t.Fatal("junk hid the record before it")
		}
	})
}
