package advisory

import (
	"sync"
	"unsafe"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// topic is an advisory topic's name in pieces, so that it can be looked up without being built.
type topic struct {
	family string
	kind   string // Queue, Topic, TempQueue or TempTopic; "" if the family has one topic
	name   string // the destination that it is about
}

const (
	consumerFamily = "Consumer"
	producerFamily = "Producer"
	demandFamily   = "VirtualDestination.Consumer"
)

var (
	connectionTopic = topic{family: "Connection"}
	masterTopic     = topic{family: "MasterBroker"}
	bridgeTopic     = topic{family: "NetworkBridge"}
)

var kindNames = [...]string{message.Queue: "Queue", message.Topic: "Topic", message.TempQueue: "TempQueue", message.TempTopic: "TempTopic"}

// families gives each event's topics. As in ActiveMQ, only some tell a
// temporary destination from another.
var families = [...]struct {
	name      string
	temporary bool
}{
	broker.ProducerAdded:       {producerFamily, false},
	broker.ProducerRemoved:     {producerFamily, false},
	broker.ConsumerAdded:       {consumerFamily, false},
	broker.ConsumerRemoved:     {consumerFamily, false},
	broker.SubscriptionRemoved: {consumerFamily, false},
	broker.MessageExpired:      {"Expired", false},
	broker.NoConsumer:          {"NoConsumer", false},
	broker.MessageDelivered:    {"MessageDelivered", true},
	broker.MessageConsumed:     {"MessageConsumed", true},
	broker.MessageDiscarded:    {"MessageDiscarded", true},
	broker.MessageDeadLettered: {"MessageDLQd", true},
	broker.SlowConsumer:        {"SlowConsumer", true},
	broker.FastProducer:        {"FastProducer", true},
	broker.DestinationFull:     {"FULL", true},
}

func topicOf(kind broker.EventKind, d message.Destination) topic {
	switch kind {
	case broker.ConnectionAdded, broker.ConnectionRemoved:
		return connectionTopic
	case broker.DestinationAdded, broker.DestinationRemoved:
		return topic{family: kindNames[d.Kind]}
	}
	family := families[kind]
	if family.temporary {
		return topic{family.name, kindNames[d.Kind], d.Name}
	}
	return topic{family.name, queueOrTopic(d), d.Name}
}

func demandTopic(d message.Destination) topic { return topic{demandFamily, queueOrTopic(d), d.Name} }

func queueOrTopic(d message.Destination) string {
	if d.IsQueue() {
		return kindNames[message.Queue]
	}
	return kindNames[message.Topic]
}

func (t topic) appendName(out []byte) []byte {
	out = append(append(out, message.AdvisoryPrefix...), t.family...)
	if t.kind != "" {
		out = append(append(append(append(out, '.'), t.kind...), '.'), t.name...)
	}
	return out
}

func (t topic) destination() message.Destination {
	var name [128]byte
	return message.NewTopic(string(t.appendName(name[:0])))
}

var nameBuffers = sync.Pool{New: func() any { return new([]byte) }}

// satisfies asks test about the topic without allocating. The name that test
// sees is in a borrowed buffer, so it must not keep it.
func (t topic) satisfies(test func(message.Destination) bool) bool {
	buffer := nameBuffers.Get().(*[]byte)
	if *buffer == nil {
		*buffer = make([]byte, 0, 256)
	}
	*buffer = t.appendName((*buffer)[:0])
	result := test(message.NewTopic(unsafe.String(unsafe.SliceData(*buffer), len(*buffer))))
	nameBuffers.Put(buffer)
	return result
}
