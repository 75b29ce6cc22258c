package broker

import (
	"fmt"

	"github.com/skeinmq/skein/proto/message"
)

// shortage is why a send cannot go ahead.
type shortage struct {
	address *address
	limit   string // the setting
	meter   *meter // says when there is room, if memory is short
	fatal   error  // waiting is not allowed
}

func (s *shortage) err() error {
	if s.fatal != nil {
		return fmt.Errorf("%w for a message to %s: %w", ErrNoSpace, s.address.dest, s.fatal)
	}
	return fmt.Errorf("%w for a message to %s: %s is reached; consume what is waiting, or raise it", ErrNoSpace, s.address.dest, s.limit)
}

// shortage returns the first limit that the plan would pass, or nil.
func (w *batch) shortage(waited bool) *shortage {
	b := w.b
	for i := range w.stops {
		s := &w.stops[i]
		a, boxes := s.address, w.boxes[s.first:s.end]
		tight := min(a.memory.spare(), b.memory.spare()) <= int64(s.message.Size()+len(boxes)*entrySize)
		storeChecked := false
		for _, m := range boxes {
			if !tight && (storeChecked || !s.message.Persistent) {
				break
			}
			stored := b.keeps(m, s.message)
			var short *shortage
			if stored && !storeChecked {
				short, storeChecked = b.storeShortage(a), true
			}
			if short == nil && tight {
				short = b.memoryShortage(a, m, stored)
			}
			if short != nil {
				return short
			}
		}
		if !waited && a.wasFull.Load() {
			a.wasFull.Store(false)
		}
	}
	return nil
}

func (b *Broker) storeShortage(a *address) *shortage {
	if err := b.store.Full(); err != nil {
		return &shortage{address: a, limit: "the disk", fatal: err}
	}
	if b.storeRoom() == 0 {
		return &shortage{address: a, limit: "storeUsage"}
	}
	return nil
}

func (b *Broker) storeRoom() int64 {
	return roomBelow(int64(b.Config().SystemUsage.StoreUsage), b.store.Usage().Bytes)
}

func (b *Broker) tempRoom() int64 {
	if b.spill == nil || b.store.Full() != nil {
		return 0
	}
	return roomBelow(int64(b.Config().SystemUsage.TempUsage), b.spill.Usage().Bytes)
}

// memoryShortage applies while memory is tight. A destination that holds nothing is
// never held back for what others hold.
func (b *Broker) memoryShortage(a *address, m *mailbox, stored bool) *shortage {
	switch {
	case m.confined(stored):
		if a.memory.full() && m.obeysMemoryLimit() {
			return &shortage{address: a, limit: "memoryLimit", meter: &a.memory}
		}
		if b.memory.full() && a.memory.used.Load() > 0 {
			return &shortage{address: a, limit: "memoryUsage", meter: &a.memory}
		}
	case !stored && b.tempRoom() == 0 && m.waiting() > 0:
		return &shortage{address: a, limit: "tempUsage", meter: &a.memory, fatal: b.store.Full()}
	}
	return nil
}

// obeysMemoryLimit is false for a subscription that its pending limit alone is meant to bound.
func (m *mailbox) obeysMemoryLimit() bool {
	return m.limit.Load() == 0 || m.policy.Load().ProducerFlowControl
}

// Room returns how many bytes d, with all that it routes to, can take before producers would be held back.
func (b *Broker) Room(d message.Destination) int64 {
	if b.store.Full() != nil {
		return 0
	}
	room := b.storeRoom()
	if b.spill != nil {
		room = min(room, max(b.tempRoom(), b.memory.spare()))
	}
	a := b.addresses.get(d)
	if a == nil {
		return room
	}
	w := b.newBatch()
	defer w.recycle()
	// Only the limit could refuse it.
	_ = w.follow(&message.Message{Destination: d}, []*address{a}, routing{always: true, unselected: true})
	w.reached.add(a)
	for _, each := range w.reached.list {
		confined := each.policy.Load().VMCursor && each.policy.Load().ProducerFlowControl // its outboxes too
		limited := confined
		if each.box != nil {
			confined = each.box.confined(false)
			limited = confined
		}
		for _, s := range each.subscribers.load() {
			if s.box.confined(false) {
				confined, limited = true, limited || s.box.obeysMemoryLimit()
			}
		}
		if limited {
			room = min(room, each.memory.room())
		}
		if confined && each.memory.used.Load() > 0 {
			room = min(room, b.memory.room())
		}
	}
	return room
}
