package advisory

import (
	"strings"
	"time"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/virtual"
	"github.com/skeinmq/skein/proto/message"
)

// messageType is the JMSType of every advisory.
const messageType = "Advisory"

// origin builds the advisories of one broker. Their property names keep
// ActiveMQ's spellings.
type origin struct {
	name       string
	values     []property
	properties message.Properties // values, encoded
}

type property struct {
	name  string
	value any
}

func newOrigin(id, name, url string) *origin {
	values := []property{{"originBrokerId", id}, {"originBrokerName", name}, {"originBrokerURL", url}}
	return &origin{name: name, values: values, properties: with(nil, values...)}
}

func with(properties message.Properties, more ...property) message.Properties {
	for _, p := range more {
		// It fails only for a long name or an odd type, and both are fixed in this file.
		properties, _ = properties.With(p.name, p.value)
	}
	return properties
}

func (o *origin) message(t topic, data message.Data, own ...property) *message.Message {
	now := time.Now().UnixMilli()
	return &message.Message{
		Destination: t.destination(), Type: messageType, Timestamp: now, BrokerInTime: now,
		Properties: with(o.properties, own...), Data: data,
	}
}

func (o *origin) event(t topic, e *broker.Event) *message.Message {
	count := int32(e.Count)
	switch e.Kind {
	case broker.ConnectionAdded:
		return o.message(t, e.Connection)
	case broker.ConnectionRemoved:
		return o.message(t, &message.RemoveInfo{Connection: e.Connection.ID})
	case broker.DestinationAdded, broker.DestinationRemoved:
		return o.message(t, &message.DestinationInfo{
			Connection: e.Owner, Destination: e.Destination, Removed: e.Kind == broker.DestinationRemoved, BrokerPath: e.Path,
		})
	case broker.ProducerAdded:
		ofMember := *e.Producer
		ofMember.Destination = e.Destination
		return o.message(t, &ofMember, property{"producerCount", count})
	case broker.ProducerRemoved:
		return o.message(t, &message.RemoveInfo{Producer: e.Producer.ID}, property{"producerCount", count})
	case broker.ConsumerAdded:
		return o.message(t, e.Consumer, property{"consumerCount", count})
	case broker.ConsumerRemoved:
		return o.message(t, &message.RemoveInfo{Consumer: e.Consumer.ID}, property{"consumerCount", count})
	case broker.SubscriptionRemoved:
		key := message.SubscriptionKey{ClientID: e.Consumer.ClientID, Name: e.Consumer.SubscriptionName}
		return o.message(t, &message.RemoveInfo{Subscription: key}, property{"consumerCount", count})
	case broker.SlowConsumer:
		return o.message(t, e.Consumer, property{"consumerId", e.Consumer.ID.String()})
	case broker.FastProducer:
		own := []property{{"producerId", e.Producer.ID.String()}}
		if e.Destination.IsTopic() { // the name that ActiveMQ's manual gives it there
			own = append(own, property{"consumerId", e.Producer.ID.String()})
		}
		return o.message(t, e.Producer, own...)
	case broker.DestinationFull:
		usage := e.Cause
		if !strings.Contains(usage, e.Destination.String()) {
			usage = e.Destination.String() + ":" + usage
		}
		return o.message(t, nil, property{"usageName", o.name + ":" + usage})
	default:
		return o.fate(t, e)
	}
}

// fate returns the advisory about what has become of a message.
func (o *origin) fate(t topic, e *broker.Event) *message.Message {
	subject := e.Message
	if e.Policy == nil || !e.Policy.IncludeBodyForAdvisory {
		subject = subject.Clone()
		subject.Body, subject.Compressed = nil, false
	}
	own := []property{{"orignalMessageId", subject.ID.String()}, {"orignalDestination", e.Destination.String()}}
	if e.Consumer != nil {
		own = append(own, property{"consumerId", e.Consumer.ID.String()})
	}
	if e.Kind == broker.MessageDiscarded {
		own = append(own, property{"discardedCount", int32(e.Count)})
	}
	if e.Kind == broker.MessageDeadLettered && e.Cause != "" {
		own = append(own, property{"dlqDeliveryFailureCause", e.Cause})
	}
	if e.Kind != broker.NoConsumer {
		return o.message(t, subject, own...)
	}
	// Applications use this one as a last chance to read the message, so it is the message itself.
	m := e.Message.Clone()
	m.Destination, m.OriginalDestination, m.Type, m.Data = t.destination(), e.Destination, messageType, subject
	m.Persistent, m.Route, m.GroupID, m.GroupSequence = false, nil, "", 0
	m.Properties = with(with(m.Properties, o.values...), own...)
	return m
}

func (o *origin) demand(t topic, c virtual.Change) *message.Message {
	var data message.Data = c.Consumer
	if c.Removed {
		data = &message.RemoveInfo{Consumer: c.Consumer.ID}
	}
	return o.message(t, data, property{"consumerCount", int32(c.Count)})
}

func (o *origin) bridge(b *Bridge, started bool) *message.Message {
	return o.message(bridgeTopic, &b.Remote,
		property{"started", started}, property{"createdByDuplex", b.CreatedByDuplex}, property{"remoteIp", b.Address})
}
