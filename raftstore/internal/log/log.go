// Package log keeps Raft's log in segment files, and its term and vote. It is
// not offered to users.
//
// Invariant: an entry whose append returned is read back unchanged, or else
// reading it, or opening the log, is an error. The log never silently shrinks.
//
// An append costs one write and one fdatasync. Files are filled ahead with zeros
// or recycled, so that the sync has no metadata to journal. Entries are never
// overwritten: the log is cut back by starting a segment at the lower index.
package log

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/raftstore/internal/disk"
)

const (
	segmentSuffix = ".log"
	spareSuffix   = ".spare"
	maxSpares     = 5
	// A write of less than smallWrite that grows its file adds zeros, up to as
	// many as the file is long and at most maxPadding.
	smallWrite = 128 << 10
	minPadding = 4 << 10
	maxPadding = 1 << 20
	maxBuffer  = 4 << 20
)

// Log is a [raft.LogStore].
type Log struct {
	fs           vfs.FS
	dir          string
	segmentBytes int64
	repaired     bool

	// writing is held by whoever changes the end of the log, across the sync.
	writing  sync.Mutex
	number   uint64 // writing: of the newest file
	lastTerm uint64 // writing
	buf      []byte // writing

	// mu is never held across a sync, so that replication reads on meanwhile.
	mu       sync.RWMutex
	segments []*segment // oldest first; only the last may be empty
	spares   []string
	recent   recent
}

// Repaired reports whether Open dropped an unfinished write.
func (l *Log) Repaired() bool { return l.repaired }

func (l *Log) tail() *segment { return l.segments[len(l.segments)-1] }

// Bounds returns the first index and the one after the last, which are equal if the log is empty.
func (l *Log) Bounds() (first, next uint64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.segments[0].first, l.tail().next()
}

// FirstIndex implements [raft.LogStore].
func (l *Log) FirstIndex() (uint64, error) {
	if first, next := l.Bounds(); first < next {
		return first, nil
	}
	return 0, nil
}

// LastIndex implements [raft.LogStore].
func (l *Log) LastIndex() (uint64, error) {
	if first, next := l.Bounds(); first < next {
		return next - 1, nil
	}
	return 0, nil
}

// GetLog implements [raft.LogStore].
func (l *Log) GetLog(index uint64, out *raft.Log) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if index < l.segments[0].first || index >= l.tail().next() {
		return raft.ErrLogNotFound
	}
	if l.recent.get(index, out) {
		return nil
	}
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].first > index })
	return l.segments[i-1].read(index, out)
}

// termBefore returns the term of the entry before index, or 0 if the log does not hold it.
func (l *Log) termBefore(index uint64) (uint64, error) {
	var entry raft.Log
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, s := range slices.Backward(l.segments) {
		if s.first < index && index <= s.next() {
			err := s.read(index-1, &entry)
			return entry.Term, err
		}
	}
	return 0, nil
}

// StoreLog implements [raft.LogStore].
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements [raft.LogStore]. Entries that start beyond the end of
// the log, as they do after a snapshot was installed, replace all of it.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	if len(entries) == 0 {
		return nil
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	first := entries[0].Index
	s, err := l.segmentFor(first)
	if err != nil {
		return err
	}
	buf := l.buf[:0]
	for i, e := range entries {
		if e.Index != first+uint64(i) {
			return fmt.Errorf("append to the log: entry %d follows entry %d", e.Index, first+uint64(i)-1)
		}
		r := record{kind: kindEntry, synced: first, entry: *e}
		buf = r.append(buf, s.salt)
	}
	start := s.end()
	end := start + int64(len(buf))
	if end+headerSize > s.size && len(buf) < smallWrite {
		buf = append(buf, make([]byte, min(max(end, minPadding), maxPadding, max(l.segmentBytes-end, 0)+headerSize))...)
	}
	if cap(buf) <= maxBuffer {
		l.buf = buf
	}
	size := max(s.size, start+int64(len(buf)), end+headerSize)
	if _, err := s.file.WriteAt(buf, start); err != nil {
		return err
	}
	if err := s.file.SyncData(); err != nil {
		return err
	}
	if err := s.mark(buf, kindEnd, first+uint64(len(entries)), end); err != nil {
		return err
	}
	l.lastTerm = entries[len(entries)-1].Term

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		s.bounds = append(s.bounds, s.end()+int64(headerSize+len(e.Data)+len(e.Extensions)))
		l.recent.add(e)
	}
	s.size = size
	return nil
}

// segmentFor returns the segment to which the entry with that index is appended.
func (l *Log) segmentFor(index uint64) (*segment, error) {
	l.mu.RLock()
	s := l.tail()
	l.mu.RUnlock()
	var err error
	switch {
	case index < s.next():
		return nil, fmt.Errorf("append to the log: it already holds entry %d", index)
	case index > s.next():
		err = l.startSegment(kindRestart, index, 0)
	case s.end() >= l.segmentBytes:
		err = l.startSegment(kindStart, index, l.lastTerm)
	default:
		return s, nil
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.tail(), err
}

// startSegment atomically makes a new file the end of the log, which cuts off
// whatever the older ones hold from index first on. The caller holds writing.
func (l *Log) startSegment(kind recordKind, first, termBefore uint64) error {
	l.number++
	s := &segment{path: l.fs.PathJoin(l.dir, segmentName(l.number)), salt: rand.Uint64() | 1, first: first, bounds: []int64{headerSize}}
	if err := l.createFile(s, &record{kind: kind, entry: raft.Log{Index: first, Term: termBefore}}); err != nil {
		return err
	}
	l.lastTerm = termBefore

	var void []*segment
	var err error
	l.mu.Lock()
	if len(l.segments) > 0 && l.tail().next() != first {
		l.recent = recent{}
	}
	for len(l.segments) > 0 && (kind == kindRestart || l.tail().first >= first) {
		void = append(void, l.tail())
		l.segments = l.segments[:len(l.segments)-1]
	}
	if len(l.segments) > 0 {
		old := l.tail()
		err = old.mark(nil, kindContinued, old.next(), old.end())
		old.bounds = old.bounds[:first-old.first+1]
	}
	l.segments = append(l.segments, s)
	l.mu.Unlock()
	slices.Reverse(void)
	return errors.Join(err, l.retire(void))
}

// createFile gives s a file that starts with header. The file gets its name
// only when the header is durable.
func (l *Log) createFile(s *segment, header *record) error {
	spare := strings.TrimSuffix(s.path, segmentSuffix) + spareSuffix
	l.mu.Lock()
	if n := len(l.spares); n > 0 {
		spare, l.spares = l.spares[n-1], l.spares[:n-1]
	}
	l.mu.Unlock()
	file, err := l.fs.OpenReadWrite(spare, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(header.append(nil, s.salt), 0); err == nil {
		err = file.Sync()
	}
	if err == nil {
		err = l.fs.Rename(spare, s.path)
	}
	if err == nil {
		err = disk.SyncDir(l.fs, l.dir)
	}
	if err == nil {
		var info vfs.FileInfo
		if info, err = file.Stat(); err == nil {
			s.file, s.size = file, info.Size()
			return nil
		}
	}
	return errors.Join(err, file.Close())
}

// retire removes segments that have left the log, or keeps them for reuse. Each
// goes durably before the next, so that a crash leaves no hole.
func (l *Log) retire(segments []*segment) error {
	var err error
	for _, s := range segments {
		err = errors.Join(err, s.file.Close())
	}
	for _, s := range segments {
		if err != nil {
			break
		}
		l.mu.RLock()
		keep := len(l.spares) < maxSpares && s.size >= l.segmentBytes && s.size <= 2*l.segmentBytes
		l.mu.RUnlock()
		spare := strings.TrimSuffix(s.path, segmentSuffix) + spareSuffix
		if keep {
			err = l.fs.Rename(s.path, spare)
		} else {
			err = l.fs.Remove(s.path)
		}
		if err = errors.Join(err, disk.SyncDir(l.fs, l.dir)); keep && err == nil {
			l.mu.Lock()
			l.spares = append(l.spares, spare)
			l.mu.Unlock()
		}
	}
	return err
}

// DeleteRange implements [raft.LogStore]. A range that stops short of the last
// entry is passed to Trim, so some of it may remain.
func (l *Log) DeleteRange(from, to uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	first, next := l.Bounds()
	switch {
	case from >= next:
		return nil
	case to < next-1 && from > first:
		return fmt.Errorf("delete entries %d to %d: they are in the middle of the log", from, to)
	case to < next-1:
		return l.Trim(to + 1)
	case from <= first:
		return l.startSegment(kindRestart, first, 0)
	}
	term, err := l.termBefore(from)
	if err != nil {
		return err
	}
	return l.startSegment(kindStart, from, term)
}

// Reset empties the log. Its next entry will have index next.
func (l *Log) Reset(next uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.startSegment(kindRestart, next, 0)
}

// Trim drops the segments that hold only entries below keep, but never the last entry.
func (l *Log) Trim(keep uint64) error {
	l.mu.Lock()
	keep = min(keep, l.tail().next()-1)
	n := 0
	for n < len(l.segments)-1 && l.segments[n].next() <= keep {
		n++
	}
	old := slices.Clone(l.segments[:n])
	l.segments = slices.Delete(l.segments, 0, n)
	l.mu.Unlock()
	return l.retire(old)
}

// StartWithin returns the lowest index from which the log's files add up to at
// most limit bytes, not counting the newest.
func (l *Log) StartWithin(limit int64) uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	i := len(l.segments) - 1
	for ; i > 0 && l.segments[i-1].size <= limit; i-- {
		limit -= l.segments[i-1].size
	}
	return l.segments[i].first
}

// BytesBetween adds up the entries that the log holds from index from up to, but not including, to.
func (l *Log) BytesBetween(from, to uint64) (bytes int64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, s := range l.segments {
		if start, end := max(from, s.first), min(to, s.next()); start < end {
			bytes += s.bounds[end-s.first] - s.bounds[start-s.first]
		}
	}
	return bytes
}

// DiskBytes returns the size of the log's files.
func (l *Log) DiskBytes() (files int64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, s := range l.segments {
		files += s.size
	}
	return files + int64(len(l.spares))*l.segmentBytes
}

// Close closes the files. Only Bounds and DiskBytes may be called afterwards.
func (l *Log) Close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	for _, s := range l.segments {
		err = errors.Join(err, s.file.Close())
	}
	return err
}
