package network

import (
	"crypto/rand"
	"fmt"

	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// watchVirtualDemand subscribes to the advisories of the demand that virtual destinations create.
func watchVirtualDemand(b *broker.Broker, to subscriber) (*broker.Connection, error) {
	id := "ID:virtual-demand-" + rand.Text()
	conn, err := b.Connect(message.ConnectionInfo{ID: id}, broker.ConnectOptions{Trusted: true, Silent: true, Protocol: "bridge"})
	if err == nil {
		_, err = conn.AddConsumer(message.ConsumerInfo{
			ID:          message.ConsumerID{Connection: id, Session: 1, Value: 1},
			Destination: message.NewTopic(message.AdvisoryPrefix + "VirtualDestination.Consumer.>"),
			Prefetch:    1,
		}, broker.ConsumerOptions{AutoAck: true, Silent: true, Unlimited: true}, virtualSink{to})
	}
	if err != nil {
		return conn, fmt.Errorf("watch the demand of virtual destinations: %w", err)
	}
	return conn, nil
}

type virtualSink struct{ to subscriber }

func (s virtualSink) End() {}

func (s virtualSink) Deliver(d broker.Delivery) bool {
	switch info := d.Message.Data.(type) {
	case *message.ConsumerInfo:
		if !info.Destination.IsZero() && !info.Destination.IsComposite() {
			s.to.Subscribe(demand.Subscription{
				Key: demand.Key{ID: "virtual " + info.ID.String()}, Destination: info.Destination, Selector: info.Selector,
				Path: info.BrokerPath, Virtual: true,
			})
		}
	case *message.RemoveInfo:
		s.to.Unsubscribe("virtual " + info.Consumer.String())
	}
	return true
}
