package raftstore

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// commitBounds are the upper bounds of the buckets of Stats.CommitTime.
var commitBounds = [...]time.Duration{
	250 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, time.Second,
}

// Stats describes one node's store. Counters start at zero when it is opened.
type Stats struct {
	// Leader says whether Raft is led from here, and Term is Raft's term.
	Leader bool
	Term   uint64
	// Positions in the log.
	FirstIndex, LastIndex, CommitIndex, AppliedIndex, SnapshotIndex uint64
	// Outrun says that the log no longer reaches back to the slowest slave. If
	// this is a witness, the broker has one copy of what lies between.
	Outrun bool

	// Bodies and LiveBytes count the stored messages, each once.
	Bodies, LiveBytes int64
	// DiskBytes is the sum of the log, the state and the overflow.
	DiskBytes, LogBytes, SpillBytes int64
	// FreeBytes is what is left on the volume, and Full says that sends are refused for it.
	FreeBytes int64
	Full      bool

	// Terms counts the spells as master. Units, Entries and Bytes count what they committed.
	Terms, Units, Entries, Bytes uint64
	// CommitTime is how long entries took from their submission until they were applied.
	CommitTime Histogram
	// DanglingRefs counts references that named no stored body. Any is a bug.
	DanglingRefs int64
}

// Histogram has the shape that Prometheus takes.
type Histogram struct {
	Count uint64
	// Seconds is the sum of the observations.
	Seconds float64
	// Buckets counts, for each bound in seconds, the observations at or below it.
	Buckets map[float64]uint64
}

type counters struct {
	terms, units, bytes atomic.Uint64
	commitTime          atomic.Int64
	buckets             [len(commitBounds) + 1]atomic.Uint64
	outrun              atomic.Bool
}

func (c *counters) committed(units, bytes int, took time.Duration) {
	c.units.Add(uint64(units))
	c.bytes.Add(uint64(bytes))
	c.commitTime.Add(int64(took))
	bucket, _ := slices.BinarySearch(commitBounds[:], took)
	c.buckets[bucket].Add(1)
}

func (c *counters) histogram() Histogram {
	h := Histogram{Seconds: time.Duration(c.commitTime.Load()).Seconds(), Buckets: map[float64]uint64{}}
	for i := range c.buckets {
		if h.Count += c.buckets[i].Load(); i < len(commitBounds) {
			h.Buckets[commitBounds[i].Seconds()] = h.Count
		}
	}
	return h
}

// Stats may be called at any time, and does not wait for Raft.
func (s *Store) Stats() Stats {
	r := s.group.Raft()
	stats := Stats{
		Leader: r.State() == raft.Leader, Term: r.CurrentTerm(),
		LastIndex: r.LastIndex(), CommitIndex: r.CommitIndex(), AppliedIndex: r.AppliedIndex(), SnapshotIndex: s.data.snapshot().Index,
		Outrun: s.counters.outrun.Load(), FreeBytes: s.space.free.Load(), Full: s.space.Full() != nil,
		Terms: s.counters.terms.Load(), Units: s.counters.units.Load(), Bytes: s.counters.bytes.Load(), CommitTime: s.counters.histogram(),
	}
	stats.Entries = stats.CommitTime.Count
	stats.FirstIndex, _ = s.data.log.Bounds()
	stats.LogBytes = s.data.log.DiskBytes()
	if t := s.term.Load(); t != nil {
		stats.SpillBytes = t.spill.DiskBytes()
	}
	stats.DiskBytes = stats.LogBytes + stats.SpillBytes
	if st := s.data.state.Load(); st != nil {
		usage := st.Usage()
		stats.Bodies, stats.LiveBytes, stats.DanglingRefs = usage.Bodies, usage.Bytes, st.Dangling()
		stats.DiskBytes += st.DiskBytes()
	}
	return stats
}
