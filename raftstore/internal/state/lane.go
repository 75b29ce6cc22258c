package state

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/proto/store"
)

// lane is one ordered sequence of a queue. Its references are keyed by its slot,
// which is never used twice, so a dropped queue's ID is free at once while its
// references are still being swept.
type lane struct {
	store.LaneInfo
	slot    uint64
	queue   store.QueueID
	dropped bool

	// active and frozen are the lane's parts of the two overlays, or nil.
	active, frozen *laneChanges
	// removals counts those since Head was last known to be exact.
	removals int
}

func (l *lane) append(dst []byte) []byte {
	var dropped uint64
	if l.dropped {
		dropped = 1
	}
	return appendNumbers(dst, uint64(l.queue), uint64(l.Lane), dropped, uint64(l.Count), uint64(l.Bytes), l.Head, l.Last)
}

func parseLane(slot uint64, value []byte) (*lane, error) {
	var n [7]uint64
	_, err := parseNumbers("a lane", value, n[:])
	return &lane{
		slot: slot, queue: store.QueueID(n[0]), dropped: n[2] != 0,
		LaneInfo: store.LaneInfo{Lane: uint8(n[1]), Count: int64(n[3]), Bytes: int64(n[4]), Head: n[5], Last: n[6]},
	}, err
}

// laneChanges is what happened to a lane during one overlay. Sends land at the
// end of fresh and acknowledgements mostly at the end of old, so neither shifts
// the other.
type laneChanges struct {
	lane *lane
	// The layers below hold no reference if belowEmpty, and none above belowLast.
	belowEmpty bool
	belowLast  uint64
	// old and fresh are ordered by sequence. old holds what may hide a lower
	// layer, and fresh what cannot.
	old, fresh []ref
	// row is the lane as it was when the overlay froze, or nil if it had ended.
	row []byte
}

func (c *laneChanges) mayBeBelow(seq uint64) bool { return !c.belowEmpty && seq <= c.belowLast }

func (c *laneChanges) list(seq uint64) *[]ref {
	if c.mayBeBelow(seq) {
		return &c.old
	}
	return &c.fresh
}

func search(refs []ref, seq uint64) (int, bool) {
	if n := len(refs); n == 0 || refs[n-1].seq < seq {
		return n, false
	} else if guess := seq - refs[0].seq; guess < uint64(n) && refs[guess].seq == seq {
		return int(guess), true
	}
	return slices.BinarySearchFunc(refs, seq, func(r ref, seq uint64) int { return cmp.Compare(r.seq, seq) })
}

// find reports whether these changes settle what is at seq, and if so what.
func (c *laneChanges) find(seq uint64) (r ref, settled bool) {
	if c == nil {
		return ref{}, false
	}
	refs := *c.list(seq)
	if i, ok := search(refs, seq); ok {
		return refs[i], true
	}
	return ref{gone: true}, !c.mayBeBelow(seq)
}

func (c *laneChanges) set(r ref) {
	refs := c.list(r.seq)
	if i, ok := search(*refs, r.seq); ok {
		(*refs)[i] = r
	} else {
		*refs = slices.Insert(*refs, i, r)
	}
}

// changeCursor walks laneChanges in order.
type changeCursor struct{ now, later []ref }

func (c *laneChanges) from(seq uint64) changeCursor {
	if c == nil {
		return changeCursor{}
	}
	i, _ := search(c.old, seq)
	j, _ := search(c.fresh, seq)
	return changeCursor{c.old[i:], c.fresh[j:]}
}

func (c *changeCursor) peek() *ref {
	if len(c.now) == 0 {
		c.now, c.later = c.later, nil
	}
	if len(c.now) == 0 {
		return nil
	}
	return &c.now[0]
}

// take returns the next change and moves past it, if it is at seq.
func (c *changeCursor) take(seq uint64) *ref {
	r := c.peek()
	if r == nil || r.seq != seq {
		return nil
	}
	c.now = c.now[1:]
	return r
}
