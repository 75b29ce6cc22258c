package broker

import (
	"maps"
	"slices"
	"sync"

	"github.com/skeinmq/skein/node/internal/broker/queue"
	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/message"
)

// reader is what a client's Consumer and a bridge's Tap have in common: a place in the
// registry, and an attachment to each queue that they take from.
type reader struct {
	b        *Broker
	info     *message.ConsumerInfo
	members  []message.Destination
	selector *selector.Selector
	who      *Principal // nil is unchecked
	consumer *Consumer  // one of these two is set
	tapper   Tapper

	// Broker.mu guards these.
	serial    uint64
	sub       *subscription
	announced []message.Destination // the members that events were raised for

	linksMu sync.Mutex
	links   map[message.Destination]*attachment
}

// attachment is a reader at one queue. The queue's lock guards it.
type attachment struct {
	queue.Attachment[entryData]
	reader *reader
	box    *mailbox
	slow   bool
}

func attachmentOf(a *queue.Attachment[entryData]) *attachment { return a.Receiver.(*attachment) }

func (r *reader) network() bool { return r.tapper != nil || r.info.NetworkSubscription }

// Take implements queue.Receiver.
func (a *attachment) Take(e *entry, groupFirst bool) bool {
	m, r := a.box, a.reader
	switch {
	case r.consumer != nil:
		if !r.consumer.take(a, e, groupFirst) {
			return false
		}
	case r.tapper.Ready(m.dest):
		r.tapper.Deliver(Parcel{Message: m.whole(e), Redeliveries: e.Redeliveries, entry: e})
	default:
		return false
	}
	m.counters.Dispatched++
	return true
}

// attach starts taking from a queue. The caller holds Broker.mu.
func (r *reader) attach(m *mailbox) {
	if r.link(m.dest) != nil {
		return
	}
	policy := m.policy.Load()
	a := &attachment{reader: r, box: m}
	a.Receiver = a
	a.Exclusive = r.info.Exclusive || (policy.AllConsumersExclusiveByDefault && !r.network())
	if policy.UseConsumerPriority {
		a.Priority = r.info.Priority
	}
	switch {
	case r.tapper != nil:
		a.Wants, a.Yields = r.tapper.Wants, true // or a message that cannot cross would be stranded
	case r.selector != nil && m.sub == nil: // a subscription selects as messages arrive
		a.Wants = r.selector.Matches
	}
	r.linksMu.Lock()
	if r.links == nil {
		r.links = map[message.Destination]*attachment{}
	}
	r.links[m.dest] = a
	r.linksMu.Unlock()
	m.mu.Lock()
	m.q.Attach(&a.Attachment)
	m.dispatchAndUnlock()
}

func (r *reader) link(d message.Destination) *attachment {
	r.linksMu.Lock()
	defer r.linksMu.Unlock()
	return r.links[d]
}

func (r *reader) unlink(a *attachment) {
	r.linksMu.Lock()
	defer r.linksMu.Unlock()
	delete(r.links, a.box.dest)
}

func (r *reader) attachments() []*attachment {
	r.linksMu.Lock()
	defer r.linksMu.Unlock()
	return slices.Collect(maps.Values(r.links))
}

func (a *attachment) wake() {
	a.box.mu.Lock()
	a.box.q.Wake(&a.Attachment)
	a.box.dispatchAndUnlock()
}

// join registers the reader and announces it. The caller holds Broker.mu.
func (r *reader) join(silent bool) {
	b := r.b
	r.serial = b.nextSerial()
	b.readers[r] = struct{}{}
	for _, d := range r.members {
		if !silent && !d.IsAdvisory() {
			r.announced = append(r.announced, d)
			b.emit(Event{Kind: ConsumerAdded, Destination: d, Consumer: r.info, Count: count(b.consumerCounts, d, 1)})
		}
	}
}

// attachQueues takes from the queues among the members, present and future. The caller holds Broker.mu.
func (r *reader) attachQueues() {
	for _, pattern := range r.members {
		if !pattern.IsQueue() {
			continue
		}
		if r.outlasts(pattern) {
			r.b.queueReaders.Add(pattern, r)
		}
		for _, a := range r.b.matching(pattern) {
			if r.b.allowed(r.who, Read, a.dest) == nil {
				r.attach(a.box)
			}
		}
	}
}

// outlasts reports whether a queue that pattern matches can be created while the reader is open.
func (r *reader) outlasts(pattern message.Destination) bool {
	return r.network() || pattern.IsWildcard()
}

// leave undoes join and attach, and puts back what the reader held. Each queue gets its
// entries back in the same step, so that an heir of a group or of an exclusive
// consumer starts with them. The caller holds Broker.mu.
func (r *reader) leave(held []*entry) {
	b := r.b
	for _, pattern := range r.members {
		if pattern.IsQueue() && r.outlasts(pattern) {
			b.queueReaders.Remove(pattern, r)
		}
	}
	returned := map[*mailbox][]*entry{}
	for _, e := range held {
		returned[e.Data.box] = append(returned[e.Data.box], e)
	}
	for _, a := range r.attachments() {
		r.unlink(a)
		a.box.mu.Lock()
		a.box.q.Detach(&a.Attachment)
		a.box.restore(returned[a.box])
		a.box.unload()
		a.box.dispatchAndUnlock()
		delete(returned, a.box)
	}
	for _, entries := range returned {
		restoreAll(entries)
	}
	if s := r.sub; s != nil {
		if s.consumers--; s.consumers == 0 && !s.durable {
			b.endSubscription(s)
		}
	}
	delete(b.readers, r)
	for _, d := range r.announced {
		b.emit(Event{Kind: ConsumerRemoved, Destination: d, Consumer: r.info, Count: count(b.consumerCounts, d, -1)})
	}
}
