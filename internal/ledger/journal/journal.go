// Package journal is a queue of records on the local disk. A record that Append accepted is in
// the kernel's hands, so it survives the death of the process.
//
// The queue is a row of numbered segment files. Each starts with the offset up to which it has
// been released, and goes on with frames. A segment is deleted once all of it is released.
package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	segmentSize = 4 << 20 // a segment takes no more records once it is this large
	prefixSize  = 8
	suffix      = ".journal"
)

// ErrFull is the refusal to pass the bound that Append was given.
var ErrFull = errors.New("the journal is full")

// Journal takes appends from many goroutines and has one reader.
type Journal struct {
	dir    string
	buffer []byte // the reader's

	mu       sync.Mutex
	segments []*segment // oldest first
	active   *os.File   // the last segment, while it takes records
	number   uint64     // of the newest segment ever
	group    *group     // nil unless there are frames
	frames   []byte     // that wait to be written
	appended int64      // bytes, counting those found at the start
	released int64
	closed   bool
}

type segment struct {
	path           string
	released, size int64
}

// Open finds what an earlier process left unreleased. New records go to a new segment,
// so a torn end is never written after.
func Open(dir string) (*Journal, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	j := &Journal{dir: dir}
	for _, entry := range entries {
		name, ours := strings.CutSuffix(entry.Name(), suffix)
		number, err := strconv.ParseUint(name, 10, 64)
		if !ours || err != nil {
			continue
		}
		s, err := findSegment(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		j.number = number
		j.segments = append(j.segments, s)
		j.appended += s.size - s.released
	}
	return j, j.dropReleasedLocked()
}

func findSegment(path string) (*segment, error) {
	data, err := os.ReadFile(path)
	if err != nil || len(data) <= prefixSize {
		return &segment{path: path}, err
	}
	// The offset is stored beside its complement. If it is damaged, all is read again.
	s := &segment{path, prefixSize, int64(len(data))}
	if offset := binary.LittleEndian.Uint32(data); offset == ^binary.LittleEndian.Uint32(data[4:]) {
		s.released = min(max(int64(offset), prefixSize), s.size)
	}
	return s, nil
}

// group is the appends that share one write.
type group struct{ err error }

// Append adds a record, unless the unreleased bytes would pass bound. After an error,
// such as a full disk, the journal is as it was.
//
// It first lets the goroutines that are ready add their records to the same write. That saves system calls, and
// more: a busy node then takes its calls through each stage together, while that stage's code is in the CPU's cache.
func (j *Journal) Append(record []byte, bound int64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.appended-j.released+int64(len(j.frames)+headerSize+len(record)) > bound {
		return ErrFull
	}
	if j.group == nil {
		j.group = &group{}
	}
	joined := j.group
	j.frames = appendFrame(j.frames, record)
	j.mu.Unlock()
	runtime.Gosched()
	j.mu.Lock()
	if j.group == joined {
		joined.err = j.writeLocked(j.frames)
		j.group, j.frames = nil, j.frames[:0]
	}
	return joined.err
}

func (j *Journal) writeLocked(frames []byte) error {
	if j.closed {
		return fs.ErrClosed
	}
	if j.active == nil {
		if err := j.startSegmentLocked(); err != nil {
			return err
		}
	}
	s := j.segments[len(j.segments)-1]
	if _, err := j.active.WriteAt(frames, s.size); err != nil {
		// The frames that did fit must not be replayed. Ending the segment lets its space be freed as soon as it has been read.
		return errors.Join(err, j.active.Truncate(s.size), j.endSegmentLocked(), j.dropReleasedLocked())
	}
	s.size += int64(len(frames))
	j.appended += int64(len(frames))
	if s.size >= segmentSize {
		_ = j.endSegmentLocked() // the records are written, whatever closing says
	}
	return nil
}

func (j *Journal) startSegmentLocked() error {
	path := filepath.Join(j.dir, fmt.Sprintf("%016d%s", j.number+1, suffix))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	j.number++
	j.active = file
	j.segments = append(j.segments, &segment{path, prefixSize, prefixSize})
	return nil
}

func (j *Journal) endSegmentLocked() error {
	file := j.active
	if file == nil {
		return nil
	}
	j.active = nil
	return file.Close()
}

func (j *Journal) dropReleasedLocked() error {
	var errs []error
	for i, s := range slices.Backward(j.segments) {
		if s.released == s.size && (j.active == nil || i < len(j.segments)-1) {
			errs = append(errs, os.Remove(s.path))
			j.segments = slices.Delete(j.segments, i, i+1)
		}
	}
	return errors.Join(errs...)
}

// Progress counts the bytes that have been appended and released since Open.
func (j *Journal) Progress() (appended, released int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.appended, j.released
}

// Batch is the unreleased part of one segment. It is valid until the next Read.
type Batch struct {
	Records [][]byte
	Damaged int // bytes that were skipped: a torn end, or a fault of the disk

	segment *segment
	end     int64
}

// Read returns the oldest unreleased records, a few megabytes at most.
func (j *Journal) Read() (Batch, error) {
	j.mu.Lock()
	if j.appended == j.released {
		j.mu.Unlock()
		return Batch{}, nil
	}
	s := j.segments[0]
	start, end := s.released, s.size
	j.mu.Unlock()

	batch := Batch{segment: s, end: end}
	file, err := os.Open(s.path)
	if errors.Is(err, fs.ErrNotExist) { // someone deleted it, and waiting will not bring it back
		batch.Damaged = int(end - start)
		return batch, nil
	}
	if err != nil {
		return Batch{}, err
	}
	defer file.Close()
	j.buffer = slices.Grow(j.buffer[:0], int(end-start))[:end-start]
	if _, err := file.ReadAt(j.buffer, start); err != nil {
		return Batch{}, fmt.Errorf("read %s: %w", s.path, err)
	}
	batch.Records, batch.Damaged = readFrames(j.buffer)
	return batch, nil
}

// Release forgets a batch that is safe elsewhere. After an error or a crash, a later process
// may read it again.
func (j *Journal) Release(b Batch) error {
	if b.segment == nil {
		return nil
	}
	var prefix [prefixSize]byte
	binary.LittleEndian.PutUint32(prefix[:], uint32(b.end))
	binary.LittleEndian.PutUint32(prefix[4:], ^uint32(b.end))
	file, err := os.OpenFile(b.segment.path, os.O_WRONLY, 0)
	if err == nil {
		_, err = file.Write(prefix[:])
		err = errors.Join(err, file.Close())
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	j.released += b.end - b.segment.released
	b.segment.released = b.end
	if errors.Is(err, fs.ErrNotExist) && len(j.segments) == 1 {
		err = errors.Join(err, j.endSegmentLocked())
	}
	return errors.Join(err, j.dropReleasedLocked())
}

// Sync puts what is unreleased on the disk itself, where it also survives a loss of power.
func (j *Journal) Sync() error {
	j.mu.Lock()
	paths := []string{j.dir}
	for _, s := range j.segments {
		paths = append(paths, s.path)
	}
	j.mu.Unlock()
	var errs []error
	for _, path := range paths {
		file, err := os.Open(path)
		if err == nil {
			err = errors.Join(file.Sync(), file.Close())
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Close refuses further appends. What is unreleased stays for the next Open.
func (j *Journal) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	return errors.Join(j.endSegmentLocked(), j.dropReleasedLocked())
}
