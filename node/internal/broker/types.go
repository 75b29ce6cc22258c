package broker

import (
	"math"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

// ConnectOptions describe a connection beyond what advisories tell of it.
type ConnectOptions struct {
	Principal Principal
	// Trusted skips authorization: the connection is a part of this node.
	Trusted bool
	// Silent raises no events for the connection itself and its producers.
	Silent bool
	// Network marks a bridge: its messages keep their JMSXUserID.
	Network bool
	// Protocol is shown to operators: openwire, stomp, grpc, bridge, admin.
	Protocol string
	// Evicted is called once, after the broker has closed the connection on its own:
	// its failover client has reconnected, or an operator asked. Close the socket.
	Evicted func(cause error)
	// Failed takes the error of a Send that has no callback.
	Failed func(err error)
}

// Delivery is a message on its way to one consumer.
type Delivery struct {
	// Message has the actual destination, never a wildcard or a composite.
	Message *message.Message
	// Tag rises with each delivery on a connection, from 1. OpenWire sends it as the
	// brokerSequenceId, so that lastDeliveredSequenceId can be passed to Close.
	Tag uint64
	// Redeliveries counts earlier deliveries, Message.Redeliveries included.
	Redeliveries int32
	// GroupFirst is JMSXGroupFirstForConsumer.
	GroupFirst bool
}

// Sink takes one consumer's deliveries. Its methods are called one at a time, in
// order, under the broker's locks: they must not block or call the broker. They can
// be called before AddConsumer returns, and never after Consumer.Close has.
type Sink interface {
	// Deliver always takes d. It returns false if the sink is now full; the consumer
	// then gets nothing more until [Consumer.Resume].
	Deliver(d Delivery) (more bool)
	// End says that a browser has seen everything, or that a Pull found nothing.
	End()
}

// ConsumerOptions are what only some protocols ask of a consumer.
type ConsumerOptions struct {
	// AutoAck acknowledges each message as the sink takes it, whatever the prefetch.
	AutoAck bool
	// Paused starts the consumer as if its sink were full.
	Paused bool
	// RedeliverOnRollback returns rolled-back acknowledgements to their queue. Without
	// it they stay with the consumer, whose client redelivers them itself.
	RedeliverOnRollback bool
	// Silent raises no events for the consumer, and leaves it out of their counts.
	Silent bool
	// Unlimited exempts a subscription from every pending-message limit.
	Unlimited bool
}

// Arguments of [Consumer.Close].
const (
	SeenNone uint64 = 0              // the application saw nothing that is unacknowledged
	SeenAll  uint64 = math.MaxUint64 // it may have seen everything
)

// AckKind says what has become of the deliveries that an Ack names.
type AckKind uint8

// The kinds of acknowledgement.
const (
	AckConsumed AckKind = iota // done with: removed from the queue
	AckReceived                // still held, but no longer counted against the prefetch
	AckPoison                  // failed for good: dead-lettered
	AckExpired                 // found expired by the client
	AckRequeue                 // failed for now: back to the queue as redelivered
	AckRelease                 // never seen: back to the queue unmarked
	AckDiscard                 // unwanted: a subscription drops it, a queue takes it back unmarked
)

// Ack names deliveries of one consumer: the last by Tag or, if that is zero, by ID.
type Ack struct {
	Kind AckKind
	Tag  uint64
	ID   message.ID
	// Destination, if it is a plain one, tells apart copies that share an ID.
	Destination message.Destination
	// Cumulative includes the earlier deliveries too, from First if that is set and held.
	Cumulative bool
	First      message.ID
	// Transaction defers an AckConsumed, and a local one an AckPoison too, until it
	// commits. Other kinds ignore it.
	Transaction *Transaction
	// Cause becomes a dead letter's dlqDeliveryFailureCause.
	Cause string
}

// XID identifies an XA transaction branch. The strings hold raw bytes.
type XID struct {
	Format         int32
	Global, Branch string
}

// Forwarder is asked once about each message that is published to a topic, or routed
// to one. served is its other targets, and is valid during the call. It runs on many
// goroutines at once and must not block or call the broker.
type Forwarder func(m *message.Message, served []message.Destination) []Copy

// Copy asks for Message to be put, in the unit that stores the original, in the queue
// that an outbox has for Message.Destination. An outbox's queues are hidden, created on
// demand and replicated. A Message that is the original shares its stored body.
type Copy struct {
	Outbox  string
	Message *message.Message
}

// OutboxView describes one queue of an outbox. Count includes parcels and what is parked.
type OutboxView struct {
	Outbox      string
	Destination message.Destination
	Count       int64
}

// Tapper is the bridge's side of a Tap. It is called under the lock of a queue, for
// several queues at once, and must not block or call the broker.
type Tapper interface {
	// Ready reports whether there is credit for d. After false the tap waits for Wake.
	Ready(d message.Destination) bool
	// Wants is like a selector: a refusal stands until Recheck.
	Wants(m *message.Message) bool
	Deliver(p Parcel)
}

// HoldView describes the deliveries that are parked under one name.
type HoldView struct {
	Name        string
	Count       int
	First, Last uint64
	// Destinations counts them by the destination that they came from.
	Destinations map[message.Destination]int
}

// Counters count since this node became master.
type Counters struct {
	Enqueued, Dispatched, Dequeued, Expired, DeadLettered, Discarded int64
}

// DestinationView is a snapshot of a queue or topic. A topic's Depth, Bytes and
// InFlight, and all of its counters but Enqueued, add up its subscriptions.
type DestinationView struct {
	Destination message.Destination
	Counters
	Depth, Bytes, InFlight  int64 // Depth includes InFlight
	Consumers, Producers    int
	MemoryUsed, MemoryLimit int64
	HeldSends               int // sends that wait for space
	Groups                  int
	DeadLetter              bool // a dead-letter strategy names it
	Virtual                 bool // the Router has a route for it
}

// Stall says why a consumer is not receiving. The text suits an operator.
type Stall string

// The reasons, in the order that they are checked. The zero Stall is ready to receive.
const (
	StallStandby  Stall = "another consumer is exclusive"
	StallSinkFull Stall = "its connection is not reading fast enough"
	StallNoPull   Stall = "its prefetch is 0 and it has not asked for a message"
	StallNoCredit Stall = "the remote destination has granted no credit"
	StallPrefetch Stall = "its prefetch is full of unacknowledged messages"
	StallNoMatch  Stall = "no waiting message is for it: selector, message group or route"
)

// ConsumerView is a snapshot of a consumer.
type ConsumerView struct {
	Info                     message.ConsumerInfo
	Prefetch, InFlight       int
	Dispatched, Acknowledged int64
	Pending                  int64 // what waits in its subscription; 0 on a queue
	Stall                    Stall
}

// SubscriptionView is a snapshot of a durable or shared subscription. A shared one
// has no client ID.
type SubscriptionView struct {
	Key      message.SubscriptionKey
	Topic    message.Destination
	Selector string
	Counters
	Depth, InFlight          int64
	Consumers                int
	Durable, Shared, Network bool
}

// ConnectionView is a snapshot of a connection.
type ConnectionView struct {
	Info                 message.ConnectionInfo
	Protocol             string
	Network              bool
	Since                time.Time
	Consumers, Producers int
}

// Totals is a snapshot of the whole broker. A limit of zero is no limit.
type Totals struct {
	MemoryUsed, MemoryLimit int64
	StoreUsed, StoreLimit   int64
	TempUsed, TempLimit     int64
	DiskFull                bool
	Destinations            int
	Connections             int
	Consumers, Producers    int
	Scheduled, Prepared     int
}

// Browsed is a message as an operator sees it.
type Browsed struct {
	Message      *message.Message
	Redeliveries int32
	InFlight     bool
}

// Selection says which waiting messages an operator's command is about. Messages
// that a consumer holds are never touched.
type Selection struct {
	Match    func(*message.Message) bool // nil is all; runs under the queue's lock
	Limit    int                         // 0 is no limit
	Progress func(done int)              // may be nil
}
