package log

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/raftstore/internal/disk"
)

// segment is one file of the log. Beyond its last record lie zeros or, in a
// recycled file, old records with another salt.
type segment struct {
	path  string
	file  vfs.File
	salt  uint64
	first uint64
	// bounds[i] and bounds[i+1] enclose entry first+i. Guarded by Log.mu.
	bounds []int64
	// size is the length of the file. Guarded by Log.mu.
	size int64
}

func (s *segment) next() uint64 { return s.first + uint64(len(s.bounds)-1) }

func (s *segment) end() int64 { return s.bounds[len(s.bounds)-1] }

func (s *segment) read(index uint64, out *raft.Log) error {
	from, to := s.bounds[index-s.first], s.bounds[index-s.first+1]
	buf := make([]byte, to-from)
	if _, err := s.file.ReadAt(buf, from); err != nil {
		return disk.Damaged(s.path, "entry %d cannot be read: %v", index, err)
	}
	r, ok := parseRecord(buf, s.salt)
	if !ok || r.kind != kindEntry || r.entry.Index != index {
		return disk.Damaged(s.path, "entry %d at byte %d fails its checksum", index, from)
	}
	*out = r.entry
	return nil
}

// mark writes a record of that kind at offset, saying that all before next is synced.
func (s *segment) mark(buf []byte, kind recordKind, next uint64, offset int64) error {
	r := record{kind: kind, synced: next, entry: raft.Log{Index: next}}
	_, err := s.file.WriteAt(r.append(buf[:0], s.salt), offset)
	return err
}

// survey is what reading a whole segment file found.
type survey struct {
	start record
	// continued says that a newer segment was made.
	continued bool
	// synced is the highest index below which the file claims to be complete.
	synced uint64
	// torn says that records of an unfinished write lie beyond the last good entry.
	torn bool
}

// load indexes the run of good entries at the start of data, the file's contents.
func (s *segment) load(data []byte) (survey, error) {
	var found survey
	if len(data) >= headerSize {
		s.salt = binary.LittleEndian.Uint64(data)
		found.start, _ = parseRecord(data, s.salt)
	}
	if found.start.kind != kindStart && found.start.kind != kindRestart || found.start.entry.Index == 0 {
		return found, disk.Damaged(s.path, "the segment's header fails its checksum")
	}
	s.first, s.size = found.start.entry.Index, int64(len(data))
	s.bounds = []int64{int64(found.start.size())}
	for {
		r, ok := parseRecord(data[s.end():], s.salt)
		if !ok || r.kind != kindEntry || r.entry.Index != s.next() {
			break
		}
		s.bounds = append(s.bounds, s.end()+int64(r.size()))
	}

	// The blocks of one write reach the disk in any order, so a good record after
	// a bad one proves nothing by itself. What it says was synced does.
	salt := data[:8]
	for rest := data[s.end():]; ; rest = rest[1:] {
		at := bytes.Index(rest, salt)
		if at < 0 {
			return found, nil
		}
		rest = rest[at:]
		r, ok := parseRecord(rest, s.salt)
		found.torn = found.torn || !ok || r.kind == kindEntry
		found.continued = found.continued || r.kind == kindContinued
		found.synced = max(found.synced, r.synced)
	}
}

func segmentName(number uint64) string { return fmt.Sprintf("%016x%s", number, segmentSuffix) }
