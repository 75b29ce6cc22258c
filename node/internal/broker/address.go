package broker

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// address is a name that is sent to: one queue, or a topic with its subscriptions.
type address struct {
	dest   message.Destination
	id     store.QueueID
	serial uint64
	box    *mailbox // nil for a topic
	origin origin

	policy      atomic.Pointer[config.Policy]
	route       atomic.Pointer[cachedRoute]
	subscribers list[*subscription]
	audience    atomic.Pointer[audience]
	expansions  list[*expansion]
	memory      meter
	removed     atomic.Bool
	published   atomic.Int64
	heldSends   atomic.Int32
	wasFull     atomic.Bool  // DestinationFull has been raised, and no send has gone straight in since
	loggedFull  atomic.Int64 // when the log last said so

	recent recent

	// Broker.mu guards these.
	declared     bool
	idleSince    time.Time // zero while it is in use
	idleEnqueued int64
}

// origin is where a temporary destination comes from.
type origin struct {
	owner      *Connection // nil for a stand-in of another broker's
	connection string
	path       []string
}

func configured(d message.Destination) config.Destination {
	return config.Destination{Topic: d.IsTopic(), Name: d.Name, Temporary: d.IsTemporary()}
}

func (b *Broker) policyFor(d message.Destination) *config.Policy {
	return b.Config().PolicyFor(configured(d))
}

// address returns a destination, and creates it unless it is temporary.
func (b *Broker) address(d message.Destination, always bool) (*address, error) {
	if a := b.addresses.get(d); a != nil && !a.removed.Load() {
		return a, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ensureAddress(d, always)
}

// ensureAddress is address for a caller that holds mu.
func (b *Broker) ensureAddress(d message.Destination, always bool) (*address, error) {
	if a := b.addresses.get(d); a != nil {
		return a, nil
	}
	if d.IsTemporary() {
		return nil, errGone(d)
	}
	return b.createAddress(d, origin{}, always)
}

func errGone(d message.Destination) error {
	return fmt.Errorf("%w: %s does not exist; a temporary destination ends when it is deleted or its connection closes", ErrInvalidDestination, d)
}

func (b *Broker) destinationCount() (n int) {
	for _, ofKind := range b.byKind {
		n += len(ofKind)
	}
	return n
}

func (b *Broker) roomToCreate(d message.Destination) error {
	if limit := b.Config().Limits.MaxDestinations; b.destinationCount() >= limit {
		return fmt.Errorf("%w: %s would be one more than the %d destinations allowed; remove some, set gcInactiveDestinations or raise maxDestinations", ErrLimit, d, limit)
	}
	return nil
}

func (b *Broker) createAddress(d message.Destination, from origin, always bool) (*address, error) {
	if err := b.roomToCreate(d); err != nil && !always {
		return nil, err
	}
	d = cloneDestination(d)
	a := b.newAddress(b.newQueueID(), d, from)
	if !d.IsTemporary() {
		b.saveQueue(a.id, &queueRecord{role: roleDestination, dest: d})
	}
	b.register(a)
	b.emit(a.event(DestinationAdded))
	return a, nil
}

// saveQueue submits a queue's record, ahead of any message for it.
func (b *Broker) saveQueue(id store.QueueID, record *queueRecord) {
	w := b.newBatch()
	record.put(&w.unit, id)
	b.journal.commit(w)
}

func (b *Broker) newAddress(id store.QueueID, d message.Destination, from origin) *address {
	a := &address{dest: d, id: id, serial: b.nextSerial(), origin: from}
	policy := b.policyFor(d)
	a.policy.Store(policy)
	a.memory.limit.Store(int64(policy.MemoryLimit))
	if d.IsQueue() {
		a.box = b.newMailbox(id, d, !d.IsTemporary(), &a.memory, policy)
		a.box.q.Grouped = true
	}
	return a
}

// register joins a new destination to the wildcards that match it, and only then lets senders find it.
func (b *Broker) register(a *address) {
	for _, r := range b.queueReaders.Match(a.dest, nil) {
		if b.allowed(r.who, Read, a.dest) == nil {
			r.attach(a.box)
		}
	}
	for _, s := range b.subscriptions.Match(a.dest, nil) {
		if b.allowed(s.who.Load(), Read, a.dest) == nil {
			s.bind(a)
		}
	}
	for _, x := range b.expansions.Match(a.dest, nil) {
		x.matches.add(a)
	}
	b.byKind[a.dest.Kind][a] = struct{}{}
	b.addresses.put(a.dest, a)
}

func (a *address) event(kind EventKind) Event {
	return Event{Kind: kind, Destination: a.dest, Owner: a.origin.connection, Path: a.origin.path}
}

// matching returns the destinations that a name or pattern matches, oldest first. The caller holds mu.
func (b *Broker) matching(pattern message.Destination) []*address {
	var found []*address
	if !pattern.IsWildcard() {
		if a := b.addresses.get(pattern); a != nil {
			found = append(found, a)
		}
		return found
	}
	for a := range b.byKind[pattern.Kind] {
		if pattern.Matches(a.dest) {
			found = append(found, a)
		}
	}
	slices.SortFunc(found, func(x, y *address) int { return cmp.Compare(x.serial, y.serial) })
	return found
}

// removeAddress removes a destination with its messages. The caller holds mu.
func (b *Broker) removeAddress(a *address, onlyIfEmpty bool) {
	if a.box != nil && !a.box.drop(onlyIfEmpty) {
		return
	}
	a.removed.Store(true)
	b.addresses.remove(a.dest)
	delete(b.byKind[a.dest.Kind], a)
	if owner := a.origin.owner; owner != nil {
		delete(owner.temporaries, a)
	}
	for _, s := range a.subscribers.load() {
		delete(s.bound, a)
		if s.durable && s.consumers == 0 && s.box.dest == a.dest && !a.dest.IsWildcard() {
			b.endSubscription(s)
		}
	}
	for _, x := range a.expansions.load() {
		b.expansions.Remove(x.pattern, x)
	}
	for _, x := range b.expansions.Match(a.dest, nil) {
		x.matches.remove(a)
	}
	if a.dest.Kind == message.Topic {
		w := b.newBatch()
		dropQueue(&w.unit, a.id)
		b.journal.commit(w)
	}
	a.memory.freed.raise()
	b.emit(a.event(DestinationRemoved))
}

// destroy removes a destination unless a client consumes from it by name. The caller holds mu.
func (b *Broker) destroy(a *address) error {
	busy := a.anyReader(func(r *reader) bool { return !r.network() && slices.Contains(r.members, a.dest) })
	if busy {
		return fmt.Errorf("%w: %s still has a consumer; close it first", ErrInUse, a.dest)
	}
	b.removeAddress(a, false)
	return nil
}

// anyReader reports whether test is true of some consumer that a's messages can reach.
func (a *address) anyReader(test func(*reader) bool) bool {
	if a.box != nil {
		return a.box.anyReader(test)
	}
	return slices.ContainsFunc(a.subscribers.load(), func(s *subscription) bool { return s.box.anyReader(test) })
}

func (m *mailbox) anyReader(test func(*reader) bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.q.Attached() {
		if test(attachmentOf(a).reader) {
			return true
		}
	}
	return false
}

// hasConsumer reports whether anybody listens and, unless m is nil, would select m.
func (a *address) hasConsumer(m *message.Message) bool {
	if a.box == nil {
		return slices.ContainsFunc(a.subscribers.load(), func(s *subscription) bool { return m == nil || s.wants(m) })
	}
	return a.box.anyReader(func(r *reader) bool { return m == nil || r.selector.Matches(m) })
}

// successor returns the queue that takes the messages of one that was removed while
// they were on their way, or nil if they have nowhere to go.
func (b *Broker) successor(m *mailbox) *mailbox {
	b.mu.Lock() // waits until the removal is complete
	defer b.mu.Unlock()
	switch {
	case m.sub != nil:
		return nil
	case m.outbox != "":
		return b.ensureOutbox(outboxKey{m.outbox, m.dest})
	}
	a, err := b.ensureAddress(m.dest, true)
	if err != nil {
		return nil
	}
	return a.box
}
