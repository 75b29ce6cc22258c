// Package queue is the one queue behind JMS queues, subscriptions and outboxes, as a
// state machine with no lock, disk or goroutine. It is not offered to users.
//
// An entry is pending from Append until it and all before it are committed. It then
// waits, in memory or only on disk, until a receiver or a sweep takes it or it expires.
// From then on it is out, and the caller either settles or restores it.
//
// Invariants:
//
//   - committed = waiting + out + settled, and no entry is out twice.
//   - A receiver is offered, of the waiting entries that it may have, the oldest of
//     the highest lane. Whether an entry is in memory makes no difference to that.
//   - What waits only on disk lies in its lane's disk range. Whatever else a scan of
//     that range can return is pinned, so that it is not loaded a second time.
package queue

import (
	"math/bits"

	"github.com/skeinmq/skein/proto/message"
)

// Lanes is the number of priorities.
const Lanes = message.MaxPriority + 1

// Entry is one message's place in one queue. Data is the caller's.
type Entry[T any] struct {
	Message      *message.Message
	Seq          uint64
	Size         int64
	Redeliveries int32
	Lane         uint8
	// OnDisk says that a scan of the lane can return this entry.
	OnDisk bool

	committed, evict, pinned bool

	Data T
}

// Pinned reports whether Unpin must be called once the entry has left the disk.
func (e *Entry[T]) Pinned() bool { return e.pinned }

type lane[T any] struct {
	ready line[T]
	// The disk range is [diskFrom, diskEnd).
	diskFrom, diskEnd uint64
}

func (l *lane[T]) paged() bool { return l.diskFrom < l.diskEnd }

// Queue is the state machine. The zero value is an empty queue that needs its Clock.
type Queue[T any] struct {
	// Clock returns Unix milliseconds. It is read only for messages that can expire.
	Clock func() int64
	// Grouped ties each message group to one receiver.
	Grouped bool
	// Strict keeps offering to one receiver until it is full.
	Strict bool

	lanes   [Lanes]lane[T]
	active  uint16 // a bit for each lane that may have something waiting
	pending line[T]
	lastSeq uint64
	expired []*Entry[T]

	waiting, out int64
	bytes        int64 // of what is waiting or out
	readyBytes   int64

	pinned    map[uint64]struct{}
	loading   bool
	unpinning []uint64 // put off while a page is read, since the page may still hold them

	receivers[T]
	groups groups[T]
}

// Waiting counts the entries that no receiver has, on disk or not.
func (q *Queue[T]) Waiting() int64 { return q.waiting }

// Out counts the entries that are taken and not yet settled or restored.
func (q *Queue[T]) Out() int64 { return q.out }

// Bytes adds up what is waiting or out.
func (q *Queue[T]) Bytes() int64 { return q.bytes }

// ReadyBytes adds up what waits in memory.
func (q *Queue[T]) ReadyBytes() int64 { return q.readyBytes }

// LastSeq is the highest sequence number given out.
func (q *Queue[T]) LastSeq() uint64 { return q.lastSeq }

// Empty reports whether nothing is pending, waiting or out.
func (q *Queue[T]) Empty() bool { return q.waiting+q.out == 0 && q.pending.len() == 0 }

// Recover tells a new queue of count entries that wait on disk in [head, last] of a lane.
func (q *Queue[T]) Recover(lane uint8, head, last uint64, count, bytes int64) {
	q.lastSeq = max(q.lastSeq, last)
	if count > 0 {
		q.lanes[lane].diskFrom, q.lanes[lane].diskEnd = head, last+1
		q.active |= 1 << lane
		q.waiting += count
		q.bytes += bytes
	}
}

// Adopt tells a new queue of an entry that is out, and may yet be restored.
func (q *Queue[T]) Adopt(e *Entry[T]) {
	q.lastSeq = max(q.lastSeq, e.Seq)
	q.out++
	q.bytes += e.Size
	q.pin(e)
}

// Append gives e its sequence number. It is pending until Commit.
func (q *Queue[T]) Append(e *Entry[T]) {
	q.lastSeq++
	e.Seq = q.lastSeq
	q.pending.push(e)
}

// Commit lets e be delivered once all that was appended before it is committed too.
// With evict, which needs OnDisk, the queue keeps no more than its place.
func (q *Queue[T]) Commit(e *Entry[T], evict bool) {
	e.committed, e.evict = true, evict
	for q.pending.len() > 0 && q.pending.at(0).committed {
		q.publish(q.pending.remove(0))
	}
}

func (q *Queue[T]) publish(e *Entry[T]) {
	l := &q.lanes[e.Lane]
	q.active |= 1 << e.Lane
	q.waiting++
	q.bytes += e.Size
	if e.evict {
		if !l.paged() {
			l.diskFrom = e.Seq
		}
		l.diskEnd = e.Seq + 1
		return
	}
	if l.paged() { // a later eviction would stretch the range over it
		q.pin(e)
	}
	l.ready.push(e)
	q.readyBytes += e.Size
}

func (q *Queue[T]) pin(e *Entry[T]) {
	if !e.OnDisk {
		return
	}
	if q.pinned == nil {
		q.pinned = map[uint64]struct{}{}
	}
	q.pinned[e.Seq], e.pinned = struct{}{}, true
}

// Unpin says that a settled entry can no longer be found on disk.
func (q *Queue[T]) Unpin(seq uint64) {
	if q.loading {
		q.unpinning = append(q.unpinning, seq)
		return
	}
	delete(q.pinned, seq)
}

// take moves the entry at an index of a lane from waiting to out.
func (q *Queue[T]) take(l *lane[T], at int) *Entry[T] {
	e := l.ready.remove(at)
	q.readyBytes -= e.Size
	q.waiting--
	q.out++
	if l.ready.len() == 0 && !l.paged() {
		q.active &^= 1 << e.Lane
	}
	return e
}

// Settle ends an entry that is out.
func (q *Queue[T]) Settle(e *Entry[T]) {
	q.out--
	q.bytes -= e.Size
}

// Restore puts entries that are out back in their old places. It reorders the slice.
func (q *Queue[T]) Restore(entries []*Entry[T]) {
	sortByPlace(entries)
	for len(entries) > 0 {
		first, n := entries[0], 0
		for n < len(entries) && entries[n].Lane == first.Lane {
			q.readyBytes += entries[n].Size
			n++
		}
		q.lanes[first.Lane].ready.merge(entries[:n])
		q.active |= 1 << first.Lane
		q.waiting += int64(n)
		q.out -= int64(n)
		for _, a := range q.attached {
			a.next[first.Lane] = min(a.next[first.Lane], first.Seq)
		}
		entries = entries[n:]
	}
}

// TakeOldest takes the oldest entry that waits in memory, or returns nil.
func (q *Queue[T]) TakeOldest() *Entry[T] {
	var oldest *lane[T]
	for mask := q.active; mask != 0; mask &= mask - 1 {
		l := &q.lanes[bits.TrailingZeros16(mask)]
		if l.ready.len() > 0 && (oldest == nil || l.ready.at(0).Seq < oldest.ready.at(0).Seq) {
			oldest = l
		}
	}
	if oldest == nil {
		return nil
	}
	return q.take(oldest, 0)
}

// HasExpired reports whether TakeExpired would return anything.
func (q *Queue[T]) HasExpired() bool { return len(q.expired) > 0 }

// TakeExpired returns the entries that were found expired. They are out.
func (q *Queue[T]) TakeExpired() []*Entry[T] {
	expired := q.expired
	q.expired = nil
	return expired
}

func (q *Queue[T]) isExpired(m *message.Message) bool {
	return m.Expiration > 0 && m.ExpiredAt(q.Clock())
}

// Ready returns up to limit entries that wait in memory in a lane, from a sequence
// number on. The slice is valid until the queue next changes.
func (q *Queue[T]) Ready(lane uint8, from uint64, limit int) []*Entry[T] {
	l := &q.lanes[lane].ready
	rest := l.all()[l.search(from):]
	return rest[:min(limit, len(rest))]
}

// DiskRange returns the sequence numbers [from, end) of a lane that may be only on disk.
func (q *Queue[T]) DiskRange(lane uint8) (from, end uint64) {
	return q.lanes[lane].diskFrom, q.lanes[lane].diskEnd
}

// IsPinned reports whether a scan's entry in the disk range is already accounted for.
func (q *Queue[T]) IsPinned(seq uint64) bool {
	_, pinned := q.pinned[seq]
	return pinned
}

// Abandon ends the queue. It returns the committed entries that it held in memory,
// and forgets those on disk. Entries that are out may still be settled.
func (q *Queue[T]) Abandon() []*Entry[T] {
	entries := q.TakeExpired()
	for i := range q.lanes {
		entries = append(entries, q.lanes[i].ready.all()...)
	}
	for _, e := range q.pending.all() {
		if e.committed {
			entries = append(entries, e)
		}
	}
	q.lanes, q.pending, q.active, q.waiting, q.readyBytes = [Lanes]lane[T]{}, line[T]{}, 0, 0, 0
	return entries
}

// HasPending reports whether an entry has been appended and cannot be delivered yet.
func (q *Queue[T]) HasPending() bool { return q.pending.len() > 0 }
