package log

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/raftstore/internal/disk"
)

// Create makes an empty log in dir, whose first entry will have index next.
func Create(fsys vfs.FS, dir string, next uint64) error {
	if err := disk.MakeDir(fsys, dir); err != nil {
		return err
	}
	l := &Log{fs: fsys, dir: dir}
	return errors.Join(l.startSegment(kindRestart, next, 0), l.Close())
}

// Open reads and checks the whole log in dir. It drops a write that a crash
// left unfinished. Any other flaw is an error that wraps store.ErrDamaged, and
// leaves the files as they are.
func Open(fsys vfs.FS, dir string, segmentBytes int64) (*Log, error) {
	l := &Log{fs: fsys, dir: dir, segmentBytes: segmentBytes}
	if err := l.open(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) open() error {
	names, err := l.fs.List(l.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	slices.Sort(names)
	var (
		surveys []survey
		unused  []string
		buf     []byte
	)
	for _, name := range names {
		path := l.fs.PathJoin(l.dir, name)
		digits, isSegment := strings.CutSuffix(name, segmentSuffix)
		number, err := strconv.ParseUint(digits, 16, 64)
		if strings.HasSuffix(name, spareSuffix) {
			unused = append(unused, path)
		}
		if !isSegment || err != nil {
			continue
		}
		l.number = number
		found, err := l.loadSegment(path, &buf)
		if err != nil {
			return err
		}
		surveys = append(surveys, found)
	}
	if len(surveys) == 0 {
		return disk.Damaged(l.dir, "the log's files are missing")
	}
	void, err := l.join(surveys)
	if err != nil {
		return err
	}
	// A killed process leaves writes that are readable but not yet durable.
	if err := errors.Join(l.tail().file.SyncData(), disk.SyncDir(l.fs, l.dir)); err != nil {
		return err
	}
	for _, path := range slices.Concat(unused, void) {
		if err := l.fs.Remove(path); err != nil {
			return err
		}
	}
	if l.lastTerm, err = l.termBefore(l.tail().next()); err != nil {
		return err
	}
	if l.repaired = surveys[len(surveys)-1].torn; l.repaired {
		// A new salt keeps what is left of the torn write from ever being read.
		return l.startSegment(kindStart, l.tail().next(), l.lastTerm)
	}
	return l.tail().mark(nil, kindEnd, l.tail().next(), l.tail().end())
}

func (l *Log) loadSegment(path string, buf *[]byte) (survey, error) {
	file, err := l.fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return survey{}, err
	}
	s := &segment{path: path, file: file}
	l.segments = append(l.segments, s)
	info, err := file.Stat()
	if err != nil {
		return survey{}, err
	}
	*buf = slices.Grow((*buf)[:0], int(info.Size()))[:info.Size()]
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, info.Size()), *buf); err != nil {
		return survey{}, fmt.Errorf("read %s: %w", path, err)
	}
	return s.load(*buf)
}

// join fits the loaded segments together, newest first, and returns the paths
// of those that newer ones have voided.
func (l *Log) join(surveys []survey) (void []string, err error) {
	newest, found := l.tail(), surveys[len(surveys)-1]
	if found.synced > newest.next() {
		return nil, disk.Damaged(newest.path, "entry %d at byte %d fails its checksum, though it had been synced",
			newest.next(), newest.end())
	}
	if found.continued {
		return nil, disk.Damaged(newest.path, "the segment that follows this one is missing")
	}
	start := found.start
	for i := len(l.segments) - 2; i >= 0; i-- {
		s := l.segments[i]
		if start.kind == kindRestart || s.first >= start.entry.Index {
			if surveys[i].start.kind == kindRestart {
				start.kind = kindRestart
			}
			void = append(void, s.path)
			l.segments = slices.Delete(l.segments, i, i+1)
			if err := s.file.Close(); err != nil {
				return nil, err
			}
			continue
		}
		if s.next() < start.entry.Index {
			return nil, disk.Damaged(s.path, "entry %d at byte %d is missing or fails its checksum, and the log goes on at entry %d",
				s.next(), s.end(), start.entry.Index)
		}
		s.bounds = s.bounds[:start.entry.Index-s.first+1]
		if term, err := l.termBefore(start.entry.Index); err != nil {
			return nil, err
		} else if term != start.entry.Term {
			return nil, disk.Damaged(s.path, "a segment that follows this one is missing")
		}
		start = surveys[i].start
	}
	return void, nil
}
