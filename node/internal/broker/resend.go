package broker

import (
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

const (
	// resendMemory is how long a lost failover client has to come back and resend.
	resendMemory = 24 * time.Hour
	// Only a refused send leaves a gap between ranges. A history of more than fewRanges
	// forgets those that are resendWindow sends old, and never has more than maxRanges.
	fewRanges    = 8
	maxRanges    = 4096
	resendWindow = 100_000
)

// resends knows what each failover client's producer has stored, so that a resend is stored once.
type resends struct {
	mu        sync.Mutex
	histories map[message.ProducerID]*history
}

// history is the exact sequence numbers that one producer has had accepted. The last
// number alone would confirm a send that was held back or refused.
type history struct {
	id  message.ProducerID
	key []byte

	// resends.mu guards these.
	users     int
	idleSince time.Time

	mu      sync.Mutex // held until the unit is submitted, so that records reach the store in order
	ranges  []span
	saved   bool
	deleted bool
	scratch fields
}

type span struct{ first, last int64 }

func newHistory(id message.ProducerID) *history {
	return &history{id: id, key: fields(nil).string(id.Connection).uint(uint64(id.Session)).uint(uint64(id.Value))}
}

func decodeHistory(r store.Record) (*history, error) {
	in := fieldReader{rest: r.Key}
	h := newHistory(message.ProducerID{Connection: in.string(), Session: int64(in.uint()), Value: int64(in.uint())})
	in.rest, h.saved, h.idleSince = r.Value, true, time.Now()
	for range in.upTo(maxRanges) {
		h.ranges = append(h.ranges, span{int64(in.uint()), int64(in.uint())})
	}
	return h, in.err("a producer's record of stored sends")
}

func (r *resends) claim(id message.ProducerID) *history {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.histories[id]
	if h == nil {
		h = newHistory(id)
		r.histories[id] = h
	}
	h.users++
	return h
}

// releaseHistory forgets a producer that closed cleanly or stored nothing.
func (b *Broker) releaseHistory(h *history, clean bool) {
	h.mu.Lock()
	saved := h.saved
	h.mu.Unlock()
	r := &b.resends
	r.mu.Lock()
	h.users--
	h.idleSince = time.Now()
	drop := h.users == 0 && (clean || !saved)
	if drop {
		delete(r.histories, h.id)
	}
	r.mu.Unlock()
	if drop {
		b.deleteHistory(h)
	}
}

func (b *Broker) deleteHistory(h *history) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.deleted = true; h.saved {
		w := b.newBatch()
		w.unit.DeleteRecord(tableResends, h.key)
		b.journal.commit(w)
	}
}

func (b *Broker) expireHistories() {
	var expired []*history
	r := &b.resends
	r.mu.Lock()
	for id, h := range r.histories {
		if h.users == 0 && time.Since(h.idleSince) >= resendMemory {
			expired = append(expired, h)
			delete(r.histories, id)
		}
	}
	r.mu.Unlock()
	for _, h := range expired {
		b.log.Info("a failover client has not come back; a resend from it would now be stored again", "producer", h.id.String(), "waited", resendMemory)
		b.deleteHistory(h)
	}
}

func (h *history) has(seq int64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, found := h.search(seq)
	return found
}

func (h *history) search(seq int64) (int, bool) {
	return slices.BinarySearchFunc(h.ranges, seq, func(s span, seq int64) int {
		switch {
		case s.last < seq:
			return -1
		case s.first > seq:
			return 1
		}
		return 0
	})
}

// add reports false if seq is there already.
func (h *history) add(seq int64) bool {
	at, found := h.search(seq)
	if found {
		return false
	}
	extends := at > 0 && h.ranges[at-1].last == seq-1
	precedes := at < len(h.ranges) && h.ranges[at].first == seq+1
	switch {
	case extends && precedes:
		h.ranges[at-1].last = h.ranges[at].last
		h.ranges = slices.Delete(h.ranges, at, at+1)
	case extends:
		h.ranges[at-1].last = seq
	case precedes:
		h.ranges[at].first = seq
	default:
		h.ranges = slices.Insert(h.ranges, at, span{seq, seq})
	}
	for len(h.ranges) > maxRanges || (len(h.ranges) > fewRanges && seq-h.ranges[0].last > resendWindow) {
		h.ranges = h.ranges[1:]
	}
	return true
}

// pass fills the gap that a send in a transaction would leave. Such a send is never taken for a resend.
func (h *history) pass(seq int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.add(seq)
}

// storeOnce submits a send with the new ranges or, if it is a resend, only a barrier,
// which confirms it once the original is safe. It reports whether a commit has started.
func (h *history) storeOnce(w *batch, m *message.Message, submit func() bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	// A non-persistent send only fills its gap.
	if fresh := h.add(m.ID.Sequence); !fresh && m.Persistent {
		w.clearPlan()
		w.ordered = true
		return w.submit()
	}
	if m.Persistent && !h.deleted && (len(w.stops) == 0 || w.stores()) {
		h.scratch = h.scratch[:0].uint(uint64(len(h.ranges)))
		for _, s := range h.ranges {
			h.scratch = h.scratch.uint(uint64(s.first)).uint(uint64(s.last))
		}
		h.saved = true
		w.unit.PutRecord(tableResends, h.key, h.scratch)
	}
	return submit()
}
