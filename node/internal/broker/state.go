package broker

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/skeinmq/skein/proto/message"
)

// State is who and what exists, without what is Silent. It is valid only during the
// call that it is passed to.
type State struct{ b *Broker }

// WithState runs f in order with the events about who and what exists. f is bound by
// the rules of an Observer.
func (b *Broker) WithState(f func(State)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f(State{b})
}

// emit raises a change to who and what exists. The caller holds mu.
func (b *Broker) emit(e Event) {
	if b.observer != nil && !b.closed() {
		b.observer.Observe(e, State{b})
	}
}

func (b *Broker) watching(kind EventKind, d message.Destination) bool {
	return b.observer != nil && b.observer.Watching(kind, d)
}

// oldestFirst yields the events that describe each item.
func oldestFirst[T any](items iter.Seq[T], serial func(T) uint64, describe func(T, func(Event) bool) bool) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for _, item := range slices.SortedFunc(items, func(x, y T) int { return cmp.Compare(serial(x), serial(y)) }) {
			if !describe(item, yield) {
				return
			}
		}
	}
}

// Connections yields a ConnectionAdded for each connection, oldest first.
func (s State) Connections() iter.Seq[Event] {
	return oldestFirst(maps.Values(s.b.connections), func(c *Connection) uint64 { return c.serial },
		func(c *Connection, yield func(Event) bool) bool {
			return c.opts.Silent || yield(Event{Kind: ConnectionAdded, Connection: c.info})
		})
}

// Destinations yields a DestinationAdded for each destination of a kind, oldest first.
// Its cost does not depend on other kinds.
func (s State) Destinations(kind message.Kind) iter.Seq[Event] {
	return oldestFirst(maps.Keys(s.b.byKind[kind]), func(a *address) uint64 { return a.serial },
		func(a *address, yield func(Event) bool) bool { return yield(a.event(DestinationAdded)) })
}

// Producers yields a ProducerAdded for each producer and member, oldest first.
func (s State) Producers() iter.Seq[Event] {
	return oldestFirst(maps.Keys(s.b.producers), func(p *Producer) uint64 { return p.serial },
		func(p *Producer, yield func(Event) bool) bool {
			for _, d := range p.announced {
				if !yield(Event{Kind: ProducerAdded, Destination: d, Producer: p.info, Count: s.b.producerCounts[d]}) {
					return false
				}
			}
			return true
		})
}

// Consumers yields a ConsumerAdded for each consumer and member, oldest first.
func (s State) Consumers() iter.Seq[Event] {
	return oldestFirst(maps.Keys(s.b.readers), func(r *reader) uint64 { return r.serial },
		func(r *reader, yield func(Event) bool) bool { return s.consumerEvents(r.info, r.announced, yield) })
}

// Subscriptions yields a ConsumerAdded for each durable subscription that has no consumer now.
func (s State) Subscriptions() iter.Seq[Event] {
	return oldestFirst(maps.Values(s.b.named), func(sub *subscription) uint64 { return uint64(sub.box.id) },
		func(sub *subscription, yield func(Event) bool) bool {
			return sub.consumers > 0 || s.consumerEvents(sub.info.Load(), sub.topics, yield)
		})
}

func (s State) consumerEvents(info *message.ConsumerInfo, members []message.Destination, yield func(Event) bool) bool {
	for _, d := range members {
		if !yield(Event{Kind: ConsumerAdded, Destination: d, Consumer: info, Count: s.b.consumerCounts[d]}) {
			return false
		}
	}
	return true
}

// count changes how many producers or consumers a name has, and returns the new number.
func count(counts map[message.Destination]int, d message.Destination, change int) int {
	n := counts[d] + change
	if n == 0 {
		delete(counts, d)
	} else {
		counts[d] = n
	}
	return n
}
