package broker

import (
	"cmp"
	"math"

	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// Work is an atomic unit for a bridge. One goroutine fills it and commits it. Units take
// effect in the order of their Commit calls and need not wait for one another. A Work
// that was begun must be committed.
type Work struct {
	batch *batch
	steps []holdStep
}

// holdStep is a change to a hold: it parks entry or, with none, ends all up to number.
type holdStep struct {
	hold     string
	number   uint64
	entry    *entry
	giveBack bool
}

// NewWork begins a unit. It checks no right to read or write.
func (b *Broker) NewWork() *Work { return &Work{batch: b.newBatch()} }

// Ack consumes a parcel.
func (w *Work) Ack(p Parcel) { w.batch.settle(p.entry, nil, consumed) }

// Park moves a parcel into the named hold, where it outlives the tap and the master.
// Numbers rise within a hold. A non-persistent message is parked in memory only.
func (w *Work) Park(hold string, number uint64, p Parcel) {
	w.steps = append(w.steps, holdStep{hold: hold, number: number, entry: p.entry})
}

// Drop consumes what is parked under numbers up to and including upTo.
func (w *Work) Drop(hold string, upTo uint64) {
	w.steps = append(w.steps, holdStep{hold: hold, number: upTo})
}

// Return puts all that is still parked back in its queues, in its old place and unmarked.
func (w *Work) Return(hold string) {
	w.steps = append(w.steps, holdStep{hold: hold, number: math.MaxUint64, giveBack: true})
}

// Send takes over m and routes it, whether or not there is space, to all of its targets but
// those in skip. The Forwarder is not asked about m's own destination. It is dropped if its
// temporary destination has gone. It is dead-lettered if its destination is invalid, or needs
// one that a client logged in as who could not create. A nil who has every right.
func (w *Work) Send(who *Principal, m *message.Message, skip []message.Destination) {
	b := w.batch.b
	var err error
	named := []*address{b.addresses.get(m.Destination)}
	if named[0] == nil || named[0].removed.Load() {
		named, err = b.createFor(who, m.Destination)
	}
	if err == nil {
		err = w.batch.route(m, named, routing{skip: skip})
	}
	if err != nil {
		w.DeadLetter(m, err.Error())
	}
}

// createFor returns the destinations that name lists, but for temporary ones that have gone.
func (b *Broker) createFor(who *Principal, name message.Destination) ([]*address, error) {
	members, err := b.sendable(name)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, d := range members {
		if err := b.mayCreate(who, d); err != nil {
			return nil, err
		}
	}
	named := make([]*address, 0, len(members))
	for _, d := range members {
		if a, err := b.ensureAddress(d, false); err == nil {
			named = append(named, a)
		} else if !d.IsTemporary() {
			return nil, err
		}
	}
	return named, nil
}

// mayCreate returns why who cannot create d, if using it would. The caller holds mu.
func (b *Broker) mayCreate(who *Principal, d message.Destination) error {
	if d.IsTemporary() || b.addresses.get(d) != nil {
		return nil
	}
	return cmp.Or(b.allowed(who, Admin, d), b.roomToCreate(d))
}

// Barred reports whether d is one destination that is missing, and that who cannot create now.
func (b *Broker) Barred(who *Principal, d message.Destination) bool {
	if b.addresses.get(d) != nil || d.IsComposite() {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.mayCreate(who, d) != nil
}

// DeadLetter takes over m and stores it as a dead letter of its destination.
func (w *Work) DeadLetter(m *message.Message, cause string) {
	b := w.batch.b
	policy := b.policyFor(m.Destination)
	target, keep := deadLetterTarget(policy, m.Destination, "")
	if !keep {
		return
	}
	// A name made from an invalid one is no better, and one made from a refused one would let a peer create destinations after all.
	unfounded := target.Name != policy.DeadLetter.DeadLetterQueue && b.addresses.get(target) == nil && b.addresses.get(m.Destination) == nil
	if _, err := b.sendable(target); err != nil || target.IsComposite() || unfounded {
		target = message.NewQueue(policy.DeadLetter.DeadLetterQueue)
	}
	w.batch.deadLetter(m, target, policy, cause)
	if !m.Destination.IsAdvisory() && !m.Destination.IsZero() {
		w.batch.raise(Event{Kind: MessageDeadLettered, Destination: m.Destination, Message: m, Policy: policy, Cause: cause})
	}
}

// PutOutbox adds m to an outbox.
func (w *Work) PutOutbox(name string, m *message.Message) {
	w.batch.stopAtOutbox(name, nil, m, w.batch.addBody(m))
}

// PutRecord stores a record with the unit.
func (w *Work) PutRecord(table store.Table, key, value []byte) {
	w.batch.unit.PutRecord(table, key, value)
}

// DeleteRecord removes a record with the unit.
func (w *Work) DeleteRecord(table store.Table, key []byte) { w.batch.unit.DeleteRecord(table, key) }

// Commit submits the unit. done, which may be nil, runs after the commit, in order, on another goroutine.
func (w *Work) Commit(done func(error)) {
	batch := w.batch
	w.batch, batch.done, batch.ordered = nil, done, true
	if len(w.steps) > 0 {
		holds := &batch.b.holds
		holds.mu.Lock()
		defer holds.mu.Unlock()
		for _, step := range w.steps {
			h := holds.byName[step.hold]
			if h == nil {
				h = &hold{}
				holds.byName[step.hold] = h
			}
			batch.changeHold(h, step)
			if step.giveBack {
				delete(holds.byName, step.hold)
			}
		}
	}
	batch.submit()
}

func (w *batch) changeHold(h *hold, step holdStep) {
	if e := step.entry; e != nil {
		if h.id == 0 && e.Data.place == inStore {
			h.id = w.b.newQueueID()
			record := queueRecord{role: roleHold, key: message.SubscriptionKey{Name: step.hold}}
			record.put(&w.unit, h.id)
		}
		w.park(e, h.key(step.number))
		h.parked = append(h.parked, parked{step.number, e})
		return
	}
	for len(h.parked) > 0 && h.parked[0].number <= step.number {
		p := h.parked[0]
		h.parked[0], h.parked = parked{}, h.parked[1:]
		if step.giveBack {
			w.unpark(p.entry)
			w.restored = append(w.restored, p.entry)
			continue
		}
		if p.entry.Data.place == inStore {
			w.unit.RemoveRef(h.key(p.number))
		}
		w.settled = append(w.settled, settlement{entry: p.entry, how: consumed})
	}
	if step.giveBack && h.id != 0 {
		dropQueue(&w.unit, h.id)
	}
}
