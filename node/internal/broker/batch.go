package broker

import (
	"context"
	"slices"
	"sync"

	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// batch is one atomic change: messages that enter queues, entries that leave them, and
// records. It is filled on one goroutine, takes effect in finish, and is then reused.
type batch struct {
	b           *Broker
	unit, spill store.Unit
	plan
	// ordered makes even what needs no storing wait for a commit, to keep its turn.
	ordered bool

	pending  []*entry // appended to their queues, and waiting for the commit
	spilling []*entry
	settled  []settlement
	restored []*entry
	unpin    []pin
	events   []Event
	then     []func() // run after the rest has taken effect

	done   func(error)
	sender *Connection // is charged weight until the end
	weight int64

	meta      fields
	committed func(error) // the store's callback, made once
}

type settlement struct {
	entry *entry
	by    *message.ConsumerInfo
	how   outcome
}

type pin struct {
	box *mailbox
	seq uint64
}

var batches sync.Pool

func (b *Broker) newBatch() *batch {
	w, _ := batches.Get().(*batch)
	if w == nil {
		w = &batch{}
		w.committed = func(err error) {
			j := &w.b.journal
			w.finish(err)
			if err == nil { // after a failure no barrier may pass
				j.underWay.Add(-1)
			}
		}
	}
	w.b = b
	return w
}

// emptied returns s with no elements and no references left in it.
func emptied[S ~[]E, E any](s S) S {
	clear(s)
	return s[:0]
}

func (w *batch) recycle() {
	if w.unit.Cap()+w.spill.Cap() > 256<<10 || cap(w.stops)+cap(w.settled) > 4096 {
		return
	}
	w.unit.Reset()
	w.spill.Reset()
	w.clearPlan()
	w.pending, w.settled, w.restored = emptied(w.pending), emptied(w.settled), emptied(w.restored)
	w.unpin, w.events, w.then = emptied(w.unpin), emptied(w.events), emptied(w.then)
	w.b, w.done, w.sender, w.ordered = nil, nil, nil, false
	batches.Put(w)
}

// raise has an event about a message raised when the batch takes effect.
func (w *batch) raise(e Event) {
	if w.b.watching(e.Kind, e.Destination) {
		w.events = append(w.events, e)
	}
}

// settle ends an entry that is out. by, if known, is who consumed it.
func (w *batch) settle(e *entry, by *message.ConsumerInfo, how outcome) {
	m := e.Data.box
	if e.Data.place == inStore {
		w.unit.RemoveRef(m.key(e))
	}
	if e.Data.shed && by != nil && m.policy.Load().AdvisoryForConsumed {
		// The body is freed by this commit, before the advisory is made.
		w.raise(Event{Kind: MessageConsumed, Destination: e.Message.Destination, Message: m.forAdvisory(e), Consumer: by, Policy: m.policy.Load()})
		by = nil
	}
	w.settled = append(w.settled, settlement{e, by, how})
}

// submit carries out the plan and starts the commit. If none is needed it returns
// false, and the caller calls finish once it holds no lock.
func (w *batch) submit() (started bool) {
	wait := w.ordered || w.unit.Len() > 0 || w.stores()
	for i := range w.stops {
		w.enqueue(&w.stops[i], wait)
	}
	if len(w.spilling) > 0 {
		w.writeSpill(wait)
	}
	// Only a node that is sure to be master may confirm, even what it does not store.
	if !wait && (w.done == nil || w.b.store.Leased()) {
		return false
	}
	w.b.journal.commit(w)
	return true
}

// commit is for callers that hold no lock. done may be nil.
func (w *batch) commit(done func(error)) {
	w.done = done
	if !w.submit() {
		w.finish(nil)
	}
}

func (w *batch) commitAndWait(ctx context.Context) error {
	b, result := w.b, make(chan error, 1)
	w.commit(func(err error) { result <- err })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return b.interrupted(ctx)
	case <-b.ctx.Done():
		return ErrClosed
	}
}

// enqueue appends a message to the queues of one destination.
func (w *batch) enqueue(s *stop, wait bool) {
	if a := s.address; a != nil && !s.outbound {
		w.arrive(a, s)
	}
	boxes, size := w.boxes[s.first:s.end], int64(s.message.Size())
	switch len(boxes) {
	case 0:
	case 1:
		both := &chargedEntry{}
		both.entry.Size, both.entry.Data.charge = size, &both.charge
		w.b.charge(&both.charge, s.meter(boxes[0]), size, 1)
		w.append(&both.entry, boxes[0], s, wait)
	default:
		entries, shared := make([]entry, len(boxes)), &charge{}
		w.b.charge(shared, s.meter(boxes[0]), size+int64(len(boxes))*entrySize, len(boxes))
		for i, box := range boxes {
			entries[i].Size, entries[i].Data.charge = size, shared
			w.append(&entries[i], box, s, wait)
		}
	}
}

// arrive counts a message at its destination, and tells those who watch.
func (w *batch) arrive(a *address, s *stop) {
	policy, m := a.policy.Load(), s.message
	if a.box == nil {
		a.published.Add(1)
		if keep := policy.Recovery.MaximumSize; keep > 0 {
			w.remember(s, keep)
		}
	}
	if policy.AdvisoryForDelivery {
		w.raise(Event{Kind: MessageDelivered, Destination: a.dest, Message: m, Policy: policy})
	}
	if policy.SendAdvisoryIfNoConsumers && !m.Persistent && !s.forwarded && !a.hasConsumer(nil) {
		w.raise(Event{Kind: NoConsumer, Destination: a.dest, Message: m, Policy: policy})
	}
}

func (w *batch) append(e *entry, m *mailbox, s *stop, wait bool) {
	for m.mu.Lock(); m.dropped; m.mu.Lock() {
		m.mu.Unlock()
		if m = w.b.successor(m); m == nil {
			w.b.uncharge(e)
			return
		}
	}
	msg, source := s.message, &w.bodies[s.body]
	e.Message, e.Redeliveries, e.Lane, e.Data.box = msg, msg.Redeliveries, m.laneOf(msg), m
	e.Data.readdressed = m.sub != nil && msg.Destination != source.message.Destination
	switch {
	case w.b.keeps(m, msg):
		e.Data.place, e.OnDisk = inStore, true
	case m.overflows(e):
		e.Data.place, e.OnDisk, m.spilled = inSpill, true, true
	}
	m.q.Append(e)
	m.noteExpiry(msg)
	if !wait && !e.OnDisk {
		m.publish(e)
		m.dispatchAndUnlock()
		return
	}
	m.mu.Unlock()
	switch e.Data.place {
	case inStore:
		w.refer(&w.unit, e, source, &source.stored)
	case inSpill:
		w.refer(&w.spill, e, source, &source.spilled)
		w.spilling = append(w.spilling, e)
	case inMemory:
	}
	if wait {
		w.pending = append(w.pending, e)
	}
}

// keeps reports whether msg goes to the store when it enters m.
func (b *Broker) keeps(m *mailbox, msg *message.Message) bool {
	return msg.Persistent && m.durable && b.Config().Persistent
}

// refer adds e's reference to u, and its body unless that is there already.
func (w *batch) refer(u *store.Unit, e *entry, source *body, written *bool) {
	if source.id == 0 {
		source.id = w.b.newBodyID()
	}
	if !*written {
		*written = true
		putBody(u, source.id, source.message)
	}
	e.Data.body = source.id
	w.addRef(u, e)
}

func (w *batch) addRef(u *store.Unit, e *entry) {
	w.meta = appendMeta(w.meta[:0], e)
	u.AddRef(store.Ref{Key: e.Data.box.key(e), Body: e.Data.body, Size: uint32(e.Size), Meta: w.meta})
}

func (b *Broker) newBodyID() store.BodyID { return store.BodyID(b.lastBody.Add(1)) }

func putBody(u *store.Unit, id store.BodyID, m *message.Message) {
	u.AppendBody(id, func(dst []byte) []byte { return message.Append(slices.Grow(dst, m.Size()), m) })
}

// writeSpill writes the overflow. What the spill refuses stays in memory: it has been
// admitted, and later sends are held back.
func (w *batch) writeSpill(wait bool) {
	err := w.b.spill.Apply(&w.spill)
	w.spill.Reset()
	for _, e := range w.spilling {
		if err != nil {
			e.Data.place, e.OnDisk = inMemory, false
		}
		if !wait {
			w.pending = append(w.pending, e)
		}
	}
	w.spilling = emptied(w.spilling)
	if !wait {
		w.publishPending()
	}
}

func (w *batch) publishPending() {
	eachRun(w.pending, func(m *mailbox, run []*entry) {
		m.mu.Lock()
		for _, e := range run {
			m.publish(e)
		}
		dropped, spilled := m.dropped, m.spilled
		m.dispatchAndUnlock()
		if dropped { // these references may have reached the disk after the drop
			m.erase(spilled)
		}
	})
	w.pending = emptied(w.pending)
}

// eachRun visits each stretch of entries that are of one queue.
func eachRun(entries []*entry, visit func(*mailbox, []*entry)) {
	for len(entries) > 0 {
		m, n := entries[0].Data.box, 1
		for n < len(entries) && entries[n].Data.box == m {
			n++
		}
		visit(m, entries[:n])
		entries = entries[n:]
	}
}

// restoreAll puts back entries that are out, all of one queue's at once so that they keep their order.
func restoreAll(entries []*entry) {
	slices.SortFunc(entries, byMailbox)
	eachRun(entries, func(m *mailbox, run []*entry) {
		m.mu.Lock()
		m.restore(run)
		m.dispatchAndUnlock()
	})
}

func byMailbox(a, b *entry) int { return int(int64(a.Data.box.id) - int64(b.Data.box.id)) }

// finish makes the batch take effect, unless its commit has failed.
func (w *batch) finish(err error) {
	if err != nil {
		err = w.b.fail(err)
	} else {
		w.apply()
	}
	done, sender, weight := w.done, w.sender, w.weight
	w.recycle()
	if sender != nil {
		sender.finished(weight, done, err)
	} else if done != nil {
		done(err)
	}
}

func (w *batch) apply() {
	for _, p := range w.unpin {
		p.box.mu.Lock()
		p.box.q.Unpin(p.seq)
		p.box.mu.Unlock()
	}
	for rest := w.settled; len(rest) > 0; {
		m := rest[0].entry.Data.box
		m.mu.Lock()
		for ; len(rest) > 0 && rest[0].entry.Data.box == m; rest = rest[1:] {
			s := rest[0]
			if s.by != nil {
				m.noticeConsumed(s.entry, s.by)
			}
			m.removed(s.entry, s.how)
		}
		m.dispatchAndUnlock()
	}
	if len(w.restored) > 0 {
		restoreAll(w.restored)
	}
	w.publishPending()
	for _, e := range w.events {
		w.b.observer.Observe(e, State{})
	}
	for _, f := range w.then {
		f()
	}
}
