package network

import (
	"fmt"
	"strings"

	"github.com/skeinmq/skein/bridge"
	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// The advisory topics that tell of demand. The first two go on with Queue.NAME or Topic.NAME.
const (
	consumerTopics = message.AdvisoryPrefix + "Consumer."
	virtualTopics  = message.AdvisoryPrefix + "VirtualDestination.Consumer."
	demandTopics   = consumerTopics + ">," + virtualTopics + ">," +
		message.AdvisoryPrefix + "Queue," + message.AdvisoryPrefix + "TempQueue," + message.AdvisoryPrefix + "TempTopic"
)

// watch subscribes to the advisories of demand on behalf of all links. No limit drops
// from the subscription, and what exists has been replayed to it when watch returns.
func (n *Network) watch() error {
	id := n.host.connection + "-advisories"
	conn, err := n.opts.Broker.Connect(message.ConnectionInfo{ID: id}, broker.ConnectOptions{Trusted: true, Silent: true, Protocol: "bridge"})
	if err == nil {
		n.watcher.Store(conn)
		_, err = conn.AddConsumer(message.ConsumerInfo{
			ID:          message.ConsumerID{Connection: id, Session: 1, Value: 1},
			Destination: message.NewTopic(demandTopics), Prefetch: 1, NetworkSubscription: true,
		}, broker.ConsumerOptions{AutoAck: true, Silent: true, Unlimited: true}, newLocal(n.Network, n.host.connection, n.opts.TopicsOf))
	}
	if err != nil {
		return fmt.Errorf("subscribe to the advisories of demand: %w", err)
	}
	return nil
}

// subscriber is what takes this broker's demand: a *bridge.Network.
type subscriber interface {
	Subscribe(demand.Subscription)
	Unsubscribe(id string)
}

// local is the broker.Sink that turns advisories into this broker's own subscriptions.
// A consumer of a composite is advised once for each member, so each has its own.
type local struct {
	to       subscriber
	ours     string // the connection of taps, which the bridges know of already
	topicsOf func(queue string) []message.Destination
	attached map[string]*durable // by the ID that the consumer would have if it were not durable
	durables map[string]*durable
}

type durable struct {
	demand.Subscription
	consumers int
}

func newLocal(to subscriber, ours string, topicsOf func(string) []message.Destination) *local {
	return &local{to: to, ours: ours, topicsOf: topicsOf, attached: map[string]*durable{}, durables: map[string]*durable{}}
}

func (l *local) End() {}

func (l *local) Deliver(d broker.Delivery) bool {
	topic := d.Message.Destination.Name
	switch info := d.Message.Data.(type) {
	case *message.DestinationInfo:
		if len(info.BrokerPath) == 0 { // or else it is a mirror
			l.destination(info)
		}
	case *message.ConsumerInfo:
		if !info.Browser && info.ID.Connection != l.ours {
			l.add(topic, info)
		}
	case *message.RemoveInfo:
		if info.Consumer.Connection != l.ours {
			l.remove(topic, info)
		}
	}
	return true
}

// destination tells of a temporary destination, or of a virtual topic's consumer queue.
func (l *local) destination(info *message.DestinationInfo) {
	d := info.Destination
	s := demand.Subscription{Key: demand.Key{ID: d.String()}, Destination: d, Exists: true}
	if info.Removed {
		l.to.Unsubscribe(s.ID)
		return
	}
	if !d.IsTemporary() {
		topics := l.topicsOf(d.Name)
		if len(topics) == 0 {
			return
		}
		s.Destination, s.Queue = topics[0], d.Name
	}
	l.to.Subscribe(s)
}

// subject returns the destination that an advisory topic is about, and whether it tells of virtual demand.
func subject(topic string) (d message.Destination, virtual bool) {
	rest, virtual := strings.CutPrefix(topic, virtualTopics)
	kind, name, _ := strings.Cut(strings.TrimPrefix(rest, consumerTopics), ".")
	if kind == "Queue" {
		return message.NewQueue(name), virtual
	}
	return message.NewTopic(name), virtual
}

func consumerID(id message.ConsumerID, d message.Destination) string {
	return id.String() + " " + d.String()
}

func (l *local) add(topic string, info *message.ConsumerInfo) {
	d, virtual := subject(topic)
	s := demand.Subscription{Key: demand.Key{ID: consumerID(info.ID, d)}, Destination: d, Selector: info.Selector, Virtual: virtual}
	// The topic's name does not tell a temporary destination from another.
	members, _ := info.Destination.Members()
	for _, member := range members {
		if member.Name == d.Name && member.IsQueue() == d.IsQueue() {
			s.Destination = member
		}
	}
	if virtual {
		s.Path = info.BrokerPath
	}
	switch {
	case d.Name == "" || d.IsComposite() || d.IsAdvisory() || l.attached[s.ID] != nil:
	case info.SubscriptionName == "" || s.Destination.Kind != message.Topic:
		l.to.Subscribe(s)
		if s.Kept = virtual && s.Destination.Kind == message.Topic; s.Kept { // so that a short outage loses nothing
			l.to.Subscribe(s)
		}
	default:
		consumer := s.ID
		s.ID = bridge.DurableID(info.ClientID, info.SubscriptionName) + d.Name
		if l.durables[s.ID] == nil {
			l.durables[s.ID] = &durable{}
		}
		l.attached[consumer] = l.durables[s.ID]
		l.durables[s.ID].Subscription = s
		l.count(l.durables[s.ID], 1)
	}
}

func (l *local) remove(topic string, info *message.RemoveInfo) {
	d, _ := subject(topic)
	if key := info.Subscription; key.Name != "" {
		id := bridge.DurableID(key.ClientID, key.Name) + d.Name
		delete(l.durables, id)
		l.to.Unsubscribe(id)
		return
	}
	id := consumerID(info.Consumer, d)
	subscription := l.attached[id]
	delete(l.attached, id)
	if subscription == nil {
		l.to.Unsubscribe(id)
	} else if l.durables[subscription.ID] == subscription {
		l.count(subscription, -1)
	}
}

// count adds to the consumers of a durable subscription, and tells of both its twins.
func (l *local) count(d *durable, change int) {
	d.consumers += change
	kept, live := d.Subscription, d.Subscription
	kept.Kept, live.Away = true, d.consumers == 0
	l.to.Subscribe(kept)
	l.to.Subscribe(live)
}
