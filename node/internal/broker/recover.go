package broker

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/node/internal/broker/queue"
	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// recovery reads records and each queue's totals. The only messages that it reads are
// those in doubt, so a takeover takes no longer for a backlog.
type recovery struct {
	b       *Broker
	known   map[store.QueueID]bool
	boxes   map[store.QueueID]*mailbox
	cleanup *batch
}

func (b *Broker) recover() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := recovery{b, map[store.QueueID]bool{scheduleQueue: true}, map[store.QueueID]*mailbox{}, b.newBatch()}
	b.lastBody.Store(uint64(b.store.LastBodyID()))
	b.lastQueue.Store(uint64(scheduleQueue))
	inDoubt, err := r.queues()
	if err != nil {
		return err
	}
	if err := r.backlogs(); err != nil {
		return err
	}
	for id, record := range inDoubt {
		if err := r.inDoubt(id, record); err != nil {
			return err
		}
	}
	records, err := b.store.Records(tableResends, nil, nil, 0)
	if err != nil {
		return err
	}
	for _, record := range records {
		h, err := decodeHistory(record)
		if err != nil {
			return err
		}
		b.resends.histories[h.id] = h
	}
	if r.cleanup.unit.Len() > 0 {
		b.journal.commit(r.cleanup)
	}
	return nil
}

// reserve keeps an ID that the store mentions from being given out again.
func (r *recovery) reserve(id store.QueueID) {
	r.b.lastQueue.Store(max(r.b.lastQueue.Load(), uint64(id)))
}

func (r *recovery) eachQueueRecord(table store.Table, visit func(store.QueueID, []byte) error) error {
	records, err := r.b.store.Records(table, nil, nil, 0)
	if err != nil {
		return err
	}
	for _, record := range records {
		if len(record.Key) != 8 {
			return fmt.Errorf("%w: a record in table %d has a malformed key", store.ErrDamaged, table)
		}
		id := store.QueueID(binary.BigEndian.Uint64(record.Key))
		r.reserve(id)
		if err := visit(id, record.Value); err != nil {
			return err
		}
	}
	return nil
}

// queues rebuilds destinations, subscriptions and outboxes, and returns the holds and branches.
func (r *recovery) queues() (map[store.QueueID]queueRecord, error) {
	b, inDoubt := r.b, map[store.QueueID]queueRecord{}
	return inDoubt, r.eachQueueRecord(tableQueues, func(id store.QueueID, value []byte) error {
		record, err := decodeQueueRecord(value)
		if err != nil {
			return err
		}
		r.known[id] = true
		switch record.role {
		case roleDestination:
			a := b.newAddress(id, record.dest, origin{})
			r.boxes[id] = a.box
			b.register(a)
		case roleSubscription:
			return r.subscription(id, &record)
		case roleOutbox:
			r.boxes[id] = b.newOutbox(id, outboxKey{record.key.Name, record.dest})
		case roleHold, roleBranch:
			inDoubt[id] = record
		}
		return nil
	})
}

func (r *recovery) subscription(id store.QueueID, record *queueRecord) error {
	members, err := record.dest.Members()
	if err != nil || !slices.ContainsFunc(members, message.Destination.IsTopic) {
		return fmt.Errorf("%w: %s names no topic", store.ErrDamaged, describeKey(record.key))
	}
	// It was within the limits when it was made, whatever they are now.
	filter, err := selector.CompileWithin(record.selector, len(record.selector), len(record.selector))
	if err != nil {
		return fmt.Errorf("the selector of %s: %w", describeKey(record.key), err)
	}
	s := r.b.newSubscription(id, record, members, filter, true)
	r.boxes[id] = s.box
	r.b.open(s)
	return nil
}

func (r *recovery) backlogs() error {
	for _, info := range r.b.store.Queues() {
		r.reserve(info.Queue)
		if !r.known[info.Queue] { // a send that raced with the removal of its queue
			r.cleanup.unit.DropQueue(info.Queue)
		}
		m := r.boxes[info.Queue]
		if m == nil {
			continue
		}
		for _, lane := range info.Lanes {
			if lane.Lane >= queue.Lanes {
				return fmt.Errorf("%w: %s has messages of priority %d", store.ErrDamaged, m.dest, lane.Lane)
			}
			m.q.Recover(lane.Lane, lane.Head, lane.Last, lane.Count, lane.Bytes)
		}
		m.inherited = info.Last
	}
	return r.eachQueueRecord(tableMarks, func(id store.QueueID, value []byte) error {
		m := r.boxes[id]
		if m == nil {
			r.cleanup.unit.DeleteRecord(tableMarks, queueKey(id))
			return nil
		}
		found, err := decodeMarks(value)
		if m.marks, m.inheritedMarks = found, &found; found.expiring {
			m.earliest = 1 // unknown until the first sweep
		}
		return err
	})
}

// inDoubt rebuilds a bridge's hold or a prepared branch.
func (r *recovery) inDoubt(id store.QueueID, record queueRecord) error {
	b := r.b
	stored, err := b.store.Scan(nil, store.Key{Queue: id, Lane: parkedLane}, store.Limit{})
	if err != nil {
		return err
	}
	h := &hold{id: id}
	for _, each := range stored {
		e, err := r.adopt(each)
		if err != nil {
			return err
		}
		h.parked = append(h.parked, parked{each.Seq, e})
	}
	if record.role == roleHold {
		b.holds.byName[record.key.Name] = h
		return nil
	}
	t := &Transaction{b: b, xid: &XID{record.format, record.key.ClientID, record.key.Name}, state: txPrepared, queue: id}
	for _, p := range h.parked {
		t.acks = append(t.acks, txAck{entry: p.entry})
	}
	if stored, err = b.store.Scan(nil, store.Key{Queue: id, Lane: sentLane}, store.Limit{}); err != nil {
		return err
	}
	for _, each := range stored {
		m, err := message.Decode(each.Data)
		if err != nil {
			return fmt.Errorf("%w: a message of the XA branch %s: %w", store.ErrDamaged, t.xid, err)
		}
		t.sends = append(t.sends, m)
	}
	b.branches.byID[*t.xid] = t
	return nil
}

// adopt makes a parked reference an entry that is out of its queue.
func (r *recovery) adopt(parked store.Entry) (*entry, error) {
	original, err := decodeParked(parked)
	if err != nil {
		return nil, err
	}
	r.reserve(original.Queue)
	m := r.boxes[original.Queue]
	if m == nil { // its queue has been removed
		m = r.b.newMailbox(original.Queue, message.Destination{}, false, &meter{}, r.b.policyFor(message.Destination{}))
		m.dropped, r.boxes[original.Queue] = true, m
	}
	e, err := m.decode(original, inStore)
	if err != nil {
		return nil, err
	}
	// Its own count is exact, whatever the queue's marks suggest.
	counted, _, _ := decodeMeta(original.Meta)
	e.Redeliveries = max(counted, e.Message.Redeliveries)
	r.b.charge(e.Data.charge, m.meter, e.Size, 1)
	m.q.Adopt(e)
	return e, nil
}
