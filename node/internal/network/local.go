package network

import (
	"github.com/skeinmq/skein/bridge"
	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// Observer passes the broker's events on, and shows the bridges those that consumer and
// temporary-destination advisories are made from. Taking the events themselves spares
// building an advisory for every consumer, and no limit can drop one.
type Observer struct {
	broker.Observer
	local *local // under the lock that broker.WithState takes; nil until New
}

// NewObserver returns the Observer to give to broker.New in place of next.
func NewObserver(next broker.Observer) *Observer { return &Observer{Observer: next} }

// Observe implements broker.Observer.
func (o *Observer) Observe(e broker.Event, state broker.State) {
	switch e.Kind {
	case broker.DestinationAdded, broker.DestinationRemoved, broker.ConsumerAdded, broker.ConsumerRemoved, broker.SubscriptionRemoved:
		if o.local != nil {
			o.local.observe(&e)
		}
	}
	o.Observer.Observe(e, state)
}

func (o *Observer) attach(l *local, state broker.State) {
	o.local = l
	for _, kind := range [...]message.Kind{message.TempQueue, message.TempTopic} {
		for e := range state.Destinations(kind) {
			l.observe(&e)
		}
	}
	for e := range state.Subscriptions() {
		l.durable(&e, 0)
	}
	for e := range state.Consumers() {
		l.observe(&e)
	}
}

// subscriber is what takes this broker's demand: a *bridge.Network.
type subscriber interface {
	Subscribe(demand.Subscription)
	Unsubscribe(id string)
}

// local turns events into this broker's own subscriptions.
type local struct {
	to     subscriber
	ours   string         // the connection that taps and mirrors belong to; the bridges know of those
	active map[string]int // the consumers of each durable subscription that has any
}

func newLocal(to subscriber, ours string) *local {
	return &local{to: to, ours: ours, active: map[string]int{}}
}

func (l *local) observe(e *broker.Event) {
	if e.Kind == broker.DestinationAdded || e.Kind == broker.DestinationRemoved {
		if e.Destination.IsTemporary() && e.Owner != l.ours {
			l.set(demand.Subscription{Key: demand.Key{ID: e.Destination.String()}, Destination: e.Destination, Exists: true}, e.Kind == broker.DestinationAdded)
		}
		return
	}
	switch c := e.Consumer; {
	case c.Browser || c.ID.Connection == l.ours || e.Destination.IsAdvisory():
	case e.Kind == broker.SubscriptionRemoved:
		delete(l.active, durableID(e))
		l.to.Unsubscribe(durableID(e))
	case c.SubscriptionName == "" || e.Destination.Kind != message.Topic:
		id := c.ID.String() + " " + e.Destination.String()
		l.set(demand.Subscription{Key: demand.Key{ID: id}, Destination: e.Destination, Selector: c.Selector}, e.Kind == broker.ConsumerAdded)
	case e.Kind == broker.ConsumerAdded:
		l.durable(e, l.active[durableID(e)]+1)
	case l.active[durableID(e)] > 0:
		l.durable(e, l.active[durableID(e)]-1)
	}
}

func (l *local) set(s demand.Subscription, exists bool) {
	if exists {
		l.to.Subscribe(s)
	} else {
		l.to.Unsubscribe(s.ID)
	}
}

// durable says that a durable subscription exists, and how many consumers it has.
func (l *local) durable(e *broker.Event, consumers int) {
	id := durableID(e)
	if l.active[id] = consumers; consumers == 0 {
		delete(l.active, id)
	}
	l.to.Subscribe(demand.Subscription{Key: demand.Key{ID: id, Kept: true}, Destination: e.Destination, Selector: e.Consumer.Selector})
	l.to.Subscribe(demand.Subscription{Key: demand.Key{ID: id}, Destination: e.Destination, Selector: e.Consumer.Selector, Away: consumers == 0})
}

func durableID(e *broker.Event) string {
	return bridge.DurableID(e.Consumer.ClientID, e.Consumer.SubscriptionName) + e.Destination.Name
}
