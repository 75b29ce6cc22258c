package broker

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker/queue"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

type entry = queue.Entry[entryData]

// place is where an entry's message is kept, besides memory.
type place uint8

const (
	inMemory place = iota
	inStore
	inSpill
)

// entryData belongs to the mailbox's lock while the entry waits, and to its holder while it is out.
type entryData struct {
	box         *mailbox // nil in a browser's copy
	charge      *charge
	body        store.BodyID
	place       place
	readdressed bool // the stored body names another topic
	shed        bool // Message lacks its body, which is on disk

	// Consumer.mu guards the rest.
	received   bool // no longer counts against the prefetch
	tag        uint64
	prev, next *entry
	tx         *Transaction // has acknowledged it
}

// chargedEntry is one allocation for the usual message, which enters one queue.
type chargedEntry struct {
	entry  entry
	charge charge
}

// outcome is how an entry ends.
type outcome uint8

const (
	consumed outcome = iota
	expired
	deadLettered
	discarded
)

// mailbox runs one queue: a JMS queue, a subscription or a queue of an outbox. It adds
// to the state machine a lock, the store and the accounts.
type mailbox struct {
	b       *Broker
	id      store.QueueID
	dest    message.Destination // for a subscription, what was subscribed to
	durable bool                // keeps persistent messages in the store
	sub     *subscription       // nil unless it is one
	outbox  string
	meter   *meter // is charged for what is read from disk
	policy  atomic.Pointer[config.Policy]
	// limit, unless 0, is how many messages may wait before the oldest is discarded.
	limit atomic.Int64
	// Set during recovery: the last sequence number and the marks that the previous master left.
	inherited      uint64
	inheritedMarks *marks

	pageMu sync.Mutex // held, before mu, while the disk is read

	mu        sync.Mutex
	q         queue.Queue[entryData]
	dropped   bool
	counters  Counters
	marks     marks
	unsaved   []change
	newMarks  bool
	dirty     bool // the journal knows of unsaved or newMarks
	spilled   bool
	autoAcked []*entry
	notices   []Event // for attend to raise
	sweeps    int     // under way
	attended  bool    // attend is running
	earliest  int64   // no message expires before this; 0 if none can
	expiry    *time.Timer
}

// change is a reference to remove or, with meta, to update.
type change struct {
	seq    uint64
	meta   []byte
	lane   uint8
	place  place
	pinned bool
}

func unixMilli() int64 { return time.Now().UnixMilli() }

func (b *Broker) newQueueID() store.QueueID { return store.QueueID(b.lastQueue.Add(1)) }

func (b *Broker) newMailbox(id store.QueueID, d message.Destination, durable bool, to *meter, policy *config.Policy) *mailbox {
	m := &mailbox{b: b, id: id, dest: d, durable: durable, meter: to}
	m.q.Clock, m.q.Strict = unixMilli, policy.StrictOrderDispatch
	m.policy.Store(policy)
	return m
}

func (m *mailbox) key(e *entry) store.Key { return store.Key{Queue: m.id, Lane: e.Lane, Seq: e.Seq} }

func (m *mailbox) laneOf(msg *message.Message) uint8 {
	if m.policy.Load().PrioritizedMessages {
		return min(msg.Priority, message.MaxPriority)
	}
	return message.DefaultPriority
}

func (m *mailbox) waiting() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.q.Waiting()
}

// confined reports whether a message has to wait in memory, so that producers must wait for memory.
func (m *mailbox) confined(stored bool) bool {
	policy := m.policy.Load()
	switch {
	case m.limit.Load() > 0 || (!stored && m.b.spill == nil):
		return true
	case m.dest.IsQueue() && m.sub == nil:
		return policy.VMQueueCursor && policy.ProducerFlowControl
	}
	return !stored && policy.VMCursor && policy.ProducerFlowControl
}

// overflows reports whether a new entry should wait on disk alone. The caller holds mu.
func (m *mailbox) overflows(e *entry) bool {
	stored, ready := e.Data.place == inStore, m.q.ReadyBytes()
	own, all := e.Data.charge.meter, &m.b.memory
	served := len(m.q.Attached()) > 0
	var over bool
	switch {
	case own.spare() == 0 || all.spare() == 0:
		// A consumer that keeps up is not sent to the disk for what others hold.
		over = !served || ready >= smallWindow || all.full() || (ready > 0 && own.full())
	case stored && served:
		over = ready >= storedWindow
	case stored:
		over = ready >= smallWindow
	}
	return over && !m.confined(stored) && e.Message.Data == nil
}

// publish lets a pending entry be delivered. The caller holds mu.
func (m *mailbox) publish(e *entry) {
	if m.dropped {
		m.b.uncharge(e)
		return
	}
	evict := e.Data.place == inSpill || (e.Data.place == inStore && m.overflows(e))
	if evict {
		m.b.uncharge(e)
	}
	m.counters.Enqueued++
	m.q.Commit(e, evict)
}

// dispatchAndUnlock ends every change that could let a message move.
func (m *mailbox) dispatchAndUnlock() {
	m.q.Dispatch()
	if len(m.autoAcked) > 0 {
		for _, e := range m.autoAcked {
			m.remove(e, consumed)
		}
		clear(m.autoAcked)
		m.autoAcked = m.autoAcked[:0]
	}
	if limit := m.limit.Load(); limit > 0 {
		m.trim(limit)
	}
	if m.policy.Load().AdvisoryForSlowConsumers {
		m.noticeSlowConsumers()
	}
	if !m.attended && m.needsAttention() {
		m.attended = m.b.spawn(m.attend)
	}
	m.mu.Unlock()
}

func (m *mailbox) needsAttention() bool {
	return m.q.NeedsPage() || m.q.HasExpired() || len(m.notices) > 0
}

func (m *mailbox) trim(limit int64) {
	for m.q.Waiting() > limit {
		e := m.q.TakeOldest()
		if e == nil {
			return
		}
		m.remove(e, discarded)
		if m.policy.Load().AdvisoryForDiscardingMessages {
			m.notice(Event{Kind: MessageDiscarded, Destination: e.Message.Destination, Message: e.Message,
				Consumer: m.sub.info.Load(), Count: int(m.counters.Discarded)})
		}
	}
}

// noticeSlowConsumers reports, once until it has caught up, each consumer whose
// prefetch is full while as much again is waiting.
func (m *mailbox) noticeSlowConsumers() {
	for _, each := range m.q.Attached() {
		a := attachmentOf(each)
		info := a.reader.info
		switch {
		case m.q.Waiting() == 0:
			a.slow = false
		case !a.slow && !a.Hungry() && a.reader.consumer != nil && info.Prefetch > 0 && m.q.Waiting() >= int64(info.Prefetch):
			a.slow = true
			d := m.dest
			if m.sub != nil && len(m.sub.topics) > 0 {
				d = m.sub.topics[0]
			}
			m.notice(Event{Kind: SlowConsumer, Destination: d, Consumer: info})
		}
	}
}

// notice has an event raised once the lock is free. The caller holds mu.
func (m *mailbox) notice(e Event) {
	var wanted bool
	if m.sub != nil && len(m.sub.advisories) > 0 {
		// The observer cannot be asked: it may hold a lock of its own while it publishes here.
		wanted = len(m.sub.topics) > 0 && !e.Destination.IsAdvisory() && m.b.observer != nil
	} else {
		wanted = m.b.watching(e.Kind, e.Destination)
	}
	if wanted {
		e.Policy = m.policy.Load()
		m.notices = append(m.notices, e)
	}
}

// noticeConsumed is for every acknowledgement that takes effect. The caller holds mu.
func (m *mailbox) noticeConsumed(e *entry, by *message.ConsumerInfo) {
	if m.policy.Load().AdvisoryForConsumed {
		m.notice(Event{Kind: MessageConsumed, Destination: e.Message.Destination, Message: m.forAdvisory(e), Consumer: by})
	}
}

func (m *mailbox) forAdvisory(e *entry) *message.Message {
	if m.policy.Load().IncludeBodyForAdvisory {
		return m.whole(e)
	}
	return e.Message
}

// remove ends an entry that is out, and has its reference removed soon. The caller holds mu.
func (m *mailbox) remove(e *entry, how outcome) {
	if e.OnDisk {
		m.change(change{seq: e.Seq, lane: e.Lane, place: e.Data.place, pinned: e.Pinned()})
	}
	m.account(e, how)
}

// removed ends an entry whose stored reference a commit has removed. The caller holds mu.
func (m *mailbox) removed(e *entry, how outcome) {
	if e.Data.place != inStore {
		m.remove(e, how)
		return
	}
	if e.Pinned() {
		m.q.Unpin(e.Seq)
	}
	m.account(e, how)
}

func (m *mailbox) account(e *entry, how outcome) {
	m.q.Settle(e)
	m.b.uncharge(e)
	switch how {
	case consumed:
		m.counters.Dequeued++
	case expired:
		m.counters.Expired++
	case deadLettered:
		m.counters.DeadLettered++
	case discarded:
		m.counters.Discarded++
	}
}

// restore puts back entries that are out. The caller holds mu.
func (m *mailbox) restore(entries []*entry) {
	if m.dropped {
		for _, e := range entries {
			m.account(e, discarded)
		}
		return
	}
	for _, e := range entries {
		m.noteExpiry(e.Message)
		if e.Redeliveries > e.Message.Redeliveries && e.Data.place == inStore {
			m.change(change{seq: e.Seq, lane: e.Lane, place: inStore, meta: appendMeta(nil, e)})
		}
	}
	m.q.Restore(entries)
	// With nothing out, each reference has its own count, and what was only prefetched needs no mark.
	if m.durable && m.q.Out() == 0 && len(entries) > 0 {
		m.marks.delivered = marks{}.delivered
		if m.inheritedMarks != nil {
			m.marks.delivered = m.inheritedMarks.delivered
		}
		m.touchMarks()
	}
}

// markDelivered makes a redelivery after a crash say that it is one. The caller holds mu.
func (m *mailbox) markDelivered(e *entry) {
	if e.Data.place == inStore && e.Seq > m.marks.delivered[e.Lane] {
		m.marks.delivered[e.Lane] = e.Seq
		m.touchMarks()
	}
}

func (m *mailbox) touchMarks() {
	m.newMarks = true
	m.touch()
}

func (m *mailbox) change(c change) {
	m.unsaved = append(m.unsaved, c)
	m.touch()
}

func (m *mailbox) touch() {
	if !m.dirty {
		m.dirty = true
		m.b.journal.note(m)
	}
}

// save moves the unsaved changes into w. It returns the scratch buffer.
func (m *mailbox) save(w *batch, scratch fields) fields {
	m.mu.Lock()
	defer m.mu.Unlock()
	unsaved, newMarks := m.unsaved, m.newMarks
	m.unsaved, m.newMarks, m.dirty = unsaved[:0], false, false
	if cap(unsaved) > 4096 {
		m.unsaved = nil
	}
	if m.dropped {
		return scratch
	}
	for _, c := range unsaved {
		key := store.Key{Queue: m.id, Lane: c.lane, Seq: c.seq}
		switch {
		case c.meta != nil:
			w.unit.SetMeta(key, c.meta)
		case c.place == inStore:
			w.unit.RemoveRef(key)
		default:
			w.spill.RemoveRef(key)
		}
		if c.pinned {
			w.unpin = append(w.unpin, pin{m, c.seq})
		}
	}
	if newMarks {
		scratch = m.marks.append(binary.BigEndian.AppendUint64(scratch[:0], uint64(m.id)))
		w.unit.PutRecord(tableMarks, scratch[:8], scratch[8:])
	}
	return scratch
}

// drop ends the queue with all that waits in it, unless onlyIfEmpty forbids that.
// The caller holds Broker.mu.
func (m *mailbox) drop(onlyIfEmpty bool) bool {
	m.mu.Lock()
	if onlyIfEmpty && !m.q.Empty() {
		m.mu.Unlock()
		return false
	}
	m.dropped = true
	m.stopExpiry()
	for len(m.q.Attached()) > 0 {
		a := attachmentOf(m.q.Attached()[0])
		m.q.Detach(&a.Attachment)
		a.reader.unlink(a)
	}
	for _, e := range m.q.Abandon() {
		m.b.uncharge(e)
	}
	spilled := m.spilled
	m.mu.Unlock()
	m.erase(spilled)
	return true
}

// erase removes a dropped queue from the disk.
func (m *mailbox) erase(spilled bool) {
	if spilled {
		var u store.Unit
		u.DropQueue(m.id)
		if err := m.b.spill.Apply(&u); err != nil {
			_ = m.b.fail(err)
		}
	}
	if m.durable {
		w := m.b.newBatch()
		dropQueue(&w.unit, m.id)
		m.b.journal.commit(w)
	}
}
