package client

import "strings"

// The advisory topics that concern no one destination.
const (
	AllAdvisories            Destination = advisories + ">"
	ConnectionAdvisories     Destination = advisories + "Connection"
	QueueAdvisories          Destination = advisories + "Queue"
	TopicAdvisories          Destination = advisories + "Topic"
	TemporaryQueueAdvisories Destination = advisories + "TempQueue"
	TemporaryTopicAdvisories Destination = advisories + "TempTopic"
	MasterBrokerAdvisories   Destination = advisories + "MasterBroker"
	NetworkBridgeAdvisories  Destination = advisories + "NetworkBridge"
)

const advisories = "topic://ActiveMQ.Advisory."

// AdvisoryKind is a kind of advisory that is raised about a destination.
type AdvisoryKind string

// The kinds of advisory that are raised about a destination.
const (
	ConsumerAdvisories        AdvisoryKind = "Consumer"
	ProducerAdvisories        AdvisoryKind = "Producer"
	ExpiredAdvisories         AdvisoryKind = "Expired"
	NoConsumerAdvisories      AdvisoryKind = "NoConsumer"
	SlowConsumerAdvisories    AdvisoryKind = "SlowConsumer"
	FastProducerAdvisories    AdvisoryKind = "FastProducer"
	DiscardedAdvisories       AdvisoryKind = "MessageDiscarded"
	DeliveredAdvisories       AdvisoryKind = "MessageDelivered"
	ConsumedAdvisories        AdvisoryKind = "MessageConsumed"
	DeadLetterAdvisories      AdvisoryKind = "MessageDLQd"
	FullAdvisories            AdvisoryKind = "FULL"
	VirtualConsumerAdvisories AdvisoryKind = "VirtualDestination.Consumer"
)

// For returns the topic with these advisories about d, which may be a wildcard.
func (k AdvisoryKind) For(d Destination) Destination {
	kind := "Queue"
	scheme, name, found := strings.Cut(string(d), "://")
	if !found {
		name = scheme
	} else if strings.HasSuffix(scheme, "topic") {
		kind = "Topic"
	}
	switch k {
	case SlowConsumerAdvisories, FastProducerAdvisories, DiscardedAdvisories, DeliveredAdvisories,
		ConsumedAdvisories, DeadLetterAdvisories, FullAdvisories:
		if found && strings.HasPrefix(scheme, "temp-") {
			kind = "Temp" + kind
		}
	}
	name = strings.ReplaceAll(name, ",", "&sbquo;") // as in the Java client
	return Destination(advisories + string(k) + "." + kind + "." + name)
}
