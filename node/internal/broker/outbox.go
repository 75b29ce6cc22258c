package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

type outboxKey struct {
	name string
	dest message.Destination
}

// SetForwarder installs the hook that copies topic messages to outboxes; nil removes it.
func (b *Broker) SetForwarder(f Forwarder) {
	if f == nil {
		b.forwarder.Store(nil)
	} else {
		b.forwarder.Store(&f)
	}
}

// outbox returns an outbox's queue for a destination, and creates it if need be.
func (b *Broker) outbox(key outboxKey) *mailbox {
	if m := b.outboxes.get(key); m != nil {
		return m
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ensureOutbox(key)
}

func (b *Broker) ensureOutbox(key outboxKey) *mailbox {
	if m := b.outboxes.get(key); m != nil {
		return m
	}
	id := b.newQueueID()
	key = outboxKey{strings.Clone(key.name), cloneDestination(key.dest)}
	if !key.dest.IsTemporary() {
		b.saveQueue(id, &queueRecord{role: roleOutbox, dest: key.dest, key: message.SubscriptionKey{Name: key.name}})
	}
	return b.newOutbox(id, key)
}

func (b *Broker) newOutbox(id store.QueueID, key outboxKey) *mailbox {
	m := b.newMailbox(id, key.dest, !key.dest.IsTemporary(), &meter{}, b.policyFor(key.dest))
	m.outbox = key.name
	addTo(b.outboxQueues, key.name, m)
	for r := range b.outboxReaders[key.name] {
		r.attach(m)
	}
	b.outboxes.put(key, m)
	return m
}

// Outboxes describes the queues of an outbox, or of all outboxes if name is "".
func (b *Broker) Outboxes(name string) []OutboxView {
	b.mu.Lock()
	defer b.mu.Unlock()
	var views []OutboxView
	for each, queues := range b.outboxQueues {
		if name == "" || name == each {
			for m := range queues {
				views = append(views, OutboxView{each, m.dest, m.snapshot().depth})
			}
		}
	}
	slices.SortFunc(views, func(x, y OutboxView) int {
		return cmp.Or(cmp.Compare(x.Outbox, y.Outbox), cmp.Compare(x.Destination.Name, y.Destination.Name))
	})
	return views
}

// DropOutbox removes one queue of an outbox, or all of them if d is zero.
func (b *Broker) DropOutbox(name string, d message.Destination, onlyIfEmpty bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	drop := func(m *mailbox) {
		if m != nil && m.drop(onlyIfEmpty) {
			b.outboxes.remove(outboxKey{name, m.dest})
			removeFrom(b.outboxQueues, name, m)
		}
	}
	if !d.IsZero() {
		drop(b.outboxes.get(outboxKey{name, d}))
		return
	}
	for m := range b.outboxQueues[name] {
		drop(m)
	}
}

func addTo[V comparable](sets map[string]map[V]struct{}, name string, item V) {
	if sets[name] == nil {
		sets[name] = map[V]struct{}{}
	}
	sets[name][item] = struct{}{}
}

func removeFrom[V comparable](sets map[string]map[V]struct{}, name string, item V) {
	if delete(sets[name], item); len(sets[name]) == 0 {
		delete(sets, name)
	}
}
