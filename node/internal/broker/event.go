package broker

import (
	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

// EventKind says what has happened.
type EventKind uint8

// Changes to who and what exists. They are raised one at a time, in order, under
// the lock that [Broker.WithState] takes.
const (
	ConnectionAdded     EventKind = iota + 1 // Connection
	ConnectionRemoved                        // Connection
	DestinationAdded                         // Destination, Owner, Path
	DestinationRemoved                       // Destination, Owner, Path
	ProducerAdded                            // Producer, Destination, Count; not for anonymous producers
	ProducerRemoved                          // likewise
	ConsumerAdded                            // Consumer, Destination, Count
	ConsumerRemoved                          // likewise
	SubscriptionRemoved                      // Consumer, Destination: a durable subscription has ended
)

// What becomes of messages. These are raised from many goroutines with no lock
// held, and only if the policy's switch is on and Observer.Watching agrees.
// Watching itself may be asked under a queue's lock.
const (
	MessageDelivered    EventKind = iota + 16 // Message: it has arrived, or its transaction has committed
	MessageConsumed                           // Message, Consumer
	MessageExpired                            // Message
	MessageDiscarded                          // Message; Consumer if one is known; Count so far
	MessageDeadLettered                       // Message as it was, Cause; Consumer if one is known
	NoConsumer                                // Message, which is non-persistent
	SlowConsumer                              // Consumer
	FastProducer                              // Producer
	DestinationFull                           // Cause: the name of the limit
)

// Event is one thing that has happened. The comment on its kind lists the fields
// that are set; what they point to is immutable. No event concerns an advisory
// topic or a consumer of advisories only.
type Event struct {
	Kind EventKind
	// Destination is never a composite: a producer or consumer of one raises an
	// event for each member. It may be a consumer's wildcard.
	Destination message.Destination
	Connection  *message.ConnectionInfo
	Producer    *message.ProducerInfo
	Consumer    *message.ConsumerInfo
	Message     *message.Message
	// Policy is the destination's, on the events about messages.
	Policy *config.Policy
	// Count is how many producers or consumers Destination has after the change.
	Count int
	// Owner is the connection that made a temporary destination, and Path the
	// brokers that it was learned through.
	Owner string
	Path  []string
	Cause string
}

// Observer receives the broker's events. Its methods may call [Broker.Publish],
// [Broker.PublishByName], [Broker.Watched] and the methods of the State and Watcher
// that they are given, and nothing else of the broker. They must not block.
type Observer interface {
	// Watching reports whether an event about a message is worth raising.
	Watching(kind EventKind, d message.Destination) bool
	// Observe takes an event. state is valid during the call, and only for changes
	// to who and what exists; it already shows the change.
	Observe(e Event, state State)
	// Watch announces a new subscriber of advisory topics, so that the present
	// state can be replayed to it. No change can fall between replay and live events.
	Watch(w *Watcher, state State)
}
