// Package advisory turns the broker's events into ActiveMQ's advisory
// messages, and tells a late subscriber what already exists. It is not offered
// to users.
//
// Invariants: nothing is built or kept for an advisory that nobody watches;
// and a subscriber hears of each connection, destination, producer, consumer
// and bridge once, by replay or as it happens, before it hears of its end.
package advisory

import (
	"slices"
	"sync/atomic"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/virtual"
	"github.com/skeinmq/skein/proto/message"
)

// Advisor is the broker.Observer of one term. It is safe for concurrent use.
type Advisor struct {
	broker *broker.Broker
	cfg    atomic.Pointer[config.Broker]
	origin atomic.Pointer[origin]
	routes *virtual.Router

	// These are used only under the lock that broker.WithState takes.
	demand    *virtual.Demand
	bridges   []*Bridge
	wildcards wildcards
	composite composite
}

// Bridge describes a running bridge.
type Bridge struct {
	Remote message.BrokerInfo
	// Address is that of the remote end of its connection.
	Address string
	// CreatedByDuplex is true if the remote broker's duplex connector opened it.
	CreatedByDuplex bool
}

// New returns an Advisor to be given to broker.New. Call Attach before the broker starts.
func New(cfg *config.Broker, routes *virtual.Router) *Advisor {
	a := &Advisor{routes: routes, demand: virtual.NewDemand(routes)}
	a.cfg.Store(cfg)
	return a
}

// Attach binds the Advisor to its broker. url is the originBrokerURL of its
// advisories: that of this node's first transport connector.
func (a *Advisor) Attach(b *broker.Broker, url string) {
	a.broker = b
	a.SetURL(url)
	a.routes.OnChange(a.resetDemand)
	a.resetDemand()
}

// SetURL changes originBrokerURL, for a port that is known only once it is bound.
func (a *Advisor) SetURL(url string) {
	a.origin.Store(newOrigin(a.broker.ID(), a.cfg.Load().BrokerName, url))
}

// Reconfigure takes up the switches of a new configuration.
func (a *Advisor) Reconfigure(cfg *config.Broker) {
	a.cfg.Store(cfg)
	a.resetDemand()
}

func (a *Advisor) resetDemand() {
	a.broker.WithState(func(state broker.State) { a.adviseDemand(a.demand.Reset(a.cfg.Load(), state)) })
}

// BridgeStarted advises that a bridge runs, until the returned function is called.
func (a *Advisor) BridgeStarted(bridge Bridge) (stopped func()) {
	a.broker.WithState(func(broker.State) {
		a.bridges = append(a.bridges, &bridge)
		a.adviseBridge(&bridge, true)
	})
	return func() {
		a.broker.WithState(func(broker.State) {
			if at := slices.Index(a.bridges, &bridge); at >= 0 {
				a.bridges = slices.Delete(a.bridges, at, at+1)
				a.adviseBridge(&bridge, false)
			}
		})
	}
}

// Watching implements broker.Observer. It does not allocate.
func (a *Advisor) Watching(kind broker.EventKind, d message.Destination) bool {
	return a.watched(topicOf(kind, d))
}

// Observe implements broker.Observer.
func (a *Advisor) Observe(e broker.Event, _ broker.State) {
	if t := topicOf(e.Kind, e.Destination); a.watched(t) {
		a.broker.Publish(a.advisory(t, e))
	}
	switch e.Kind {
	case broker.ConsumerAdded, broker.ConsumerRemoved:
		a.wildcards.observe(&e)
		if whole, complete := a.composite.add(e); complete {
			if t := topicOf(whole.Kind, whole.Destination); a.watched(t) {
				a.broker.PublishByName(a.origin.Load().event(t, &whole))
			}
		}
		a.adviseDemand(a.demand.Observe(&e))
	case broker.DestinationAdded, broker.DestinationRemoved:
		a.adviseDemand(a.demand.Observe(&e))
	}
}

func (a *Advisor) advisory(t topic, e broker.Event) *message.Message {
	a.wildcards.include(&e)
	return a.origin.Load().event(t, &e)
}

func (a *Advisor) adviseDemand(changes []virtual.Change) {
	for _, c := range changes {
		if t := demandTopic(c.Consumer.Destination); a.watched(t) {
			a.broker.Publish(a.origin.Load().demand(t, c))
		}
	}
}

func (a *Advisor) adviseBridge(bridge *Bridge, started bool) {
	if a.watched(bridgeTopic) {
		a.broker.Publish(a.origin.Load().bridge(bridge, started))
	}
}

func (a *Advisor) watched(t topic) bool {
	return a.cfg.Load().AdvisorySupport && t.satisfies(a.broker.Watched)
}
