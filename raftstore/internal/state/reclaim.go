package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	tidyInterval = 250 * time.Millisecond
	// idleTicks without a change make the state idle.
	idleTicks = 4
	// Bodies whose IDs differ only in the low spanBits share a span.
	spanBits = 14
	// While the state is busy, a span is compacted only if that rewrites at most
	// this many bytes for each that it frees.
	busyRewriteRatio = 4
)

// Pebble compacts when it is written to, so left alone it keeps a drained queue
// on disk for ever. The state notes where it deleted, and compacts there.

// span is a range of keys, ends included, with the bytes deleted in it.
type span struct {
	first, last []byte
	bytes       int64
}

type spanID struct {
	prefix byte
	part   uint64
}

type spans map[spanID]*span

func (ss *spans) add(key []byte, size int64) {
	id := spanID{prefix: key[0]}
	if id.prefix == prefixBody {
		id.part = binary.BigEndian.Uint64(key[1:]) >> spanBits
	}
	ss.widen(id, span{key, key, size})
}

func (ss *spans) widen(id spanID, by span) {
	if *ss == nil {
		*ss = spans{}
	}
	s := (*ss)[id]
	if s == nil {
		s = &span{first: clone(by.first), last: clone(by.last)}
		(*ss)[id] = s
	}
	if bytes.Compare(by.first, s.first) < 0 {
		s.first = append(s.first[:0], by.first...)
	}
	if bytes.Compare(by.last, s.last) > 0 {
		s.last = append(s.last[:0], by.last...)
	}
	s.bytes += by.bytes
}

// garbage is what was deleted from Pebble and may still take space.
type garbage struct {
	mu    sync.Mutex
	spans spans
}

func (g *garbage) add(more spans) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for id, s := range more {
		g.spans.widen(id, *s)
	}
}

// suspect notes garbage whose place a restart has forgotten.
func (g *garbage) suspect(excess, allowed int64) {
	if excess > 2*allowed {
		g.add(spans{{}: {first: []byte{0}, last: []byte{0xff}, bytes: excess}})
	}
}

// take removes the largest spans that are worth it, until at most allowed bytes remain.
func (g *garbage) take(allowed int64, worth func(*span) bool) []*span {
	g.mu.Lock()
	defer g.mu.Unlock()
	var total int64
	for _, s := range g.spans {
		total += s.bytes
	}
	if total <= allowed {
		return nil
	}
	var taken []*span
	largestFirst := func(a, b spanID) int { return cmp.Compare(g.spans[b].bytes, g.spans[a].bytes) }
	for _, id := range slices.SortedFunc(maps.Keys(g.spans), largestFirst) {
		if s := g.spans[id]; total > allowed && worth(s) {
			total -= s.bytes
			taken = append(taken, s)
			delete(g.spans, id)
		}
	}
	return taken
}

// tidy runs until the state closes.
func (s *State) tidy() {
	tick := time.NewTicker(tidyInterval)
	defer tick.Stop()
	var seen summary
	for quiet := 0; ; quiet++ {
		select {
		case <-s.ctx.Done():
			return
		case <-tick.C:
		}
		// A replicated state is swept by entries, so that all nodes agree.
		for s.scratch && s.Sweeping() {
			if s.write(s.sweep) != nil {
				return
			}
		}
		s.mu.Lock()
		if seen != s.summary {
			seen, quiet = s.summary, 0
		}
		hidden := s.active.hiddenBytes
		err := s.cursors.close()
		s.mu.Unlock()
		if s.check(err) != nil {
			return
		}
		if hidden > s.opts.GarbageBytes/4 {
			// An acknowledgement weighs little, and may free a great deal.
			if _, err := s.Flush(); err != nil {
				return
			}
		}
		s.reclaim(quiet >= idleTicks)
	}
}

func (s *State) reclaim(idle bool) {
	db := s.db.Load()
	if db == nil {
		return
	}
	allowed := s.opts.GarbageBytes
	if idle {
		allowed /= 8
	}
	taken := s.garbage.take(allowed, func(sp *span) bool {
		size, err := db.EstimateDiskUsage(sp.first, sp.last)
		return idle || (err == nil && int64(size) <= busyRewriteRatio*sp.bytes)
	})
	for i, sp := range taken {
		if err := db.Compact(s.ctx, sp.first, append(slices.Clip(sp.last), 0), false); err != nil {
			if s.ctx.Err() == nil {
				s.opts.Logger.Warn("cannot give disk space back yet", "error", err)
			}
			for _, sp := range taken[i:] {
				s.garbage.add(spans{{prefix: sp.first[0], part: 1 << 63}: sp})
			}
			return
		}
	}
}
