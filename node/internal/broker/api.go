package broker

import (
	"context"
	"iter"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// Broker is one term of a master. All of its methods are safe for concurrent use.
type Broker struct{}

// New recovers what the store holds. It calls no hook, so the Router and Observer
// can be given the Broker before Start.
func New(opts Options) (*Broker, error) { return nil, ErrClosed }

// Start creates the configured destinations and begins scheduled delivery, expiry
// and collection. Recovered destinations raise no events; they are in the State.
func (b *Broker) Start() error { return ErrClosed }

// Close submits the acknowledgements that are not yet stored and stops all background
// work. It raises no events and calls no Evicted hook.
func (b *Broker) Close() {}

// Failed is closed when the broker cannot go on, because a commit failed or stored data is unreadable. Err says why.
func (b *Broker) Failed() <-chan struct{} { return nil }

// Err is nil until Failed is closed.
func (b *Broker) Err() error { return nil }

// ID returns Options.ID.
func (b *Broker) ID() string { return "" }

// Config returns the configuration in force.
func (b *Broker) Config() *config.Broker { return nil }

// Reconfigure applies new policies, limits, start-up destinations and rights, and forgets remembered routes.
func (b *Broker) Reconfigure(cfg *config.Broker, authorizer Authorizer) error { return ErrClosed }

// RoutesChanged forgets what the Router has answered. It takes no lock.
func (b *Broker) RoutesChanged() {}

// PutRecord stores a record and waits for the commit. A nil value deletes it.
func (b *Broker) PutRecord(ctx context.Context, table store.Table, key, value []byte) error {
	return ErrClosed
}

// Records returns the committed records of a table that have the prefix, by key.
func (b *Broker) Records(table store.Table, prefix []byte) ([]store.Record, error) {
	return nil, ErrClosed
}

// Publish hands an advisory to the subscribers of m.Destination. It gives m an ID
// if it has none, creates no destination, raises no event and never blocks.
func (b *Broker) Publish(m *message.Message) {}

// Watched reports, without allocating, whether an advisory topic has a subscriber.
func (b *Broker) Watched(topic message.Destination) bool { return false }

// WatchVersion changes whenever an advisory subscriber comes or goes, so that answers of Watched can be remembered. It is one atomic load.
func (b *Broker) WatchVersion() uint64 { return 0 }

// WithState runs f in order with the events about who and what exists. f is bound by the rules of an Observer.
func (b *Broker) WithState(f func(State)) {}

// State is who and what exists, without what is Silent. It is valid only during the call that it is passed to.
type State struct{}

// Connections yields a ConnectionAdded for each connection, oldest first.
func (s State) Connections() iter.Seq[Event] { return nil }

// Destinations yields a DestinationAdded for each destination of a kind, oldest first. Its cost does not depend on other kinds.
func (s State) Destinations(kind message.Kind) iter.Seq[Event] { return nil }

// Producers yields a ProducerAdded for each producer and member, oldest first.
func (s State) Producers() iter.Seq[Event] { return nil }

// Consumers yields a ConsumerAdded for each consumer and member, oldest first.
func (s State) Consumers() iter.Seq[Event] { return nil }

// Subscriptions yields a ConsumerAdded for each durable subscription that has no consumer now.
func (s State) Subscriptions() iter.Seq[Event] { return nil }

// Watcher is a new subscriber of advisory topics.
type Watcher struct{}

// Info describes the subscriber.
func (w *Watcher) Info() *message.ConsumerInfo { return nil }

// Patterns returns the advisory topics and wildcards that it has asked for.
func (w *Watcher) Patterns() []message.Destination { return nil }

// Wants reports whether one of its patterns matches the topic.
func (w *Watcher) Wants(topic message.Destination) bool { return false }

// Publish hands an advisory to this subscriber alone, if its patterns, selector and rights allow. No limit drops it.
func (w *Watcher) Publish(m *message.Message) {}

// Connection is one client. Its methods are safe for concurrent use.
type Connection struct{}

// Connect admits a client whose login has been checked. info.ID must be unique. A
// ClientID may be empty; one that is in use is refused, unless the holder has the
// same ID and user: that is a failover client's old connection, and it is evicted.
func (b *Broker) Connect(info message.ConnectionInfo, opts ConnectOptions) (*Connection, error) {
	return nil, ErrClosed
}

// Info describes the connection.
func (c *Connection) Info() *message.ConnectionInfo { return nil }

// Close ends a connection that said goodbye. Its consumers are closed with lastSeen,
// its open transactions rolled back and its temporary destinations removed.
func (c *Connection) Close(lastSeen uint64) {}

// Abort ends a connection that was lost: all that it held counts as delivered, and what it stored is remembered, for its resends.
func (c *Connection) Abort() {}

// Flush calls done once all that was submitted so far is committed: acknowledgements,
// durable subscriptions, removals. It works after Close too. Call it before the reply to a goodbye, a durable AddConsumer, Unsubscribe or RemoveDestination.
func (c *Connection) Flush(done func(error)) {}

// Throttle returns nil while the connection's unfinished sends are within its budget.
// Otherwise the reader waits for the channel to close before it reads on.
func (c *Connection) Throttle() <-chan struct{} { return nil }

// AddDestination creates a destination, if it is missing. A temporary one belongs to this connection.
func (c *Connection) AddDestination(d message.Destination) error { return ErrClosed }

// RemoveDestination removes a destination and its messages, unless it has a consumer that is no bridge.
func (c *Connection) RemoveDestination(d message.Destination) error { return ErrClosed }

// Unsubscribe removes a durable subscription of this client ID or, if name is ADDRESS::SUBSCRIPTION, a shared one.
func (c *Connection) Unsubscribe(name string) error { return ErrClosed }

// Producer sends messages, which stay in order.
type Producer struct{}

// AddProducer adds a producer. With no destination it is anonymous and raises no events.
func (c *Connection) AddProducer(info message.ProducerInfo) (*Producer, error) { return nil, ErrClosed }

// Send takes over m, whose ID and Destination are set, and routes it, within tx if that is not nil. done is called
// exactly once, possibly before Send returns, when the message is safe or refused. With a nil done
// nothing is confirmed, which is cheaper, and errors go to ConnectOptions.Failed.
func (p *Producer) Send(m *message.Message, tx *Transaction, done func(error)) {}

// Close removes the producer. Its sends that wait for space still go ahead.
func (p *Producer) Close() {}

// Consumer receives messages from one or more queues.
type Consumer struct{}

// AddConsumer adds a consumer, a browser or a subscriber. A SubscriptionName makes a
// topic subscription durable. A destination named ADDRESS::SUBSCRIPTION is a shared
// subscription of the topic ADDRESS: durable if it is given as a queue or with a SubscriptionName.
func (c *Connection) AddConsumer(info message.ConsumerInfo, opts ConsumerOptions, sink Sink) (*Consumer, error) {
	return nil, ErrClosed
}

// Info describes the consumer. Prefetch is what the policy made of the client's.
func (c *Consumer) Info() *message.ConsumerInfo { return nil }

// Ack settles deliveries. It is stored within milliseconds; see [Connection.Flush]. After a failover clients
// acknowledge what they no longer hold, so an adapter may ignore ErrUnknownDelivery, which makes a Transaction rollback-only.
func (c *Consumer) Ack(a Ack) error { return ErrClosed }

// Pull asks for one message for a consumer with prefetch 0. If none comes the sink gets End:
// at once for a negative timeout, never for zero.
func (c *Consumer) Pull(timeout time.Duration) {}

// Resume says that the sink has room again. It is cheap if the sink was not full.
func (c *Consumer) Resume() {}

// SetPrefetch changes the prefetch.
func (c *Consumer) SetPrefetch(n int) {}

// Close returns what the consumer holds. Deliveries with tags up to lastSeen count as redelivered.
func (c *Consumer) Close(lastSeen uint64) {}

// Transaction groups sends and acknowledgements.
type Transaction struct{}

// Begin starts a local transaction.
func (c *Connection) Begin() *Transaction { return nil }

// BeginXA starts an XA branch, or joins it if it is open.
func (c *Connection) BeginXA(xid XID) (*Transaction, error) { return nil, ErrClosed }

// XA finds an open or prepared branch, whichever connection began it.
func (c *Connection) XA(xid XID) (*Transaction, error) { return nil, ErrClosed }

// Recover lists the prepared branches.
func (c *Connection) Recover() []XID { return nil }

// Prepare stores an XA branch, so that it outlives its connection and the master. A readOnly branch was empty and is finished.
func (t *Transaction) Prepare(done func(readOnly bool, err error)) {}

// Commit makes the transaction take effect, in one phase or after Prepare.
func (t *Transaction) Commit(done func(error)) {}

// Rollback undoes the transaction.
func (t *Transaction) Rollback(done func(error)) {}

// SetForwarder installs the hook that copies topic messages to outboxes; nil removes it.
func (b *Broker) SetForwarder(f Forwarder) {}

// Outboxes describes the queues of an outbox, or of all outboxes if name is "".
func (b *Broker) Outboxes(name string) []OutboxView { return nil }

// DropOutbox removes one queue of an outbox, or all of them if d is zero.
func (b *Broker) DropOutbox(name string, d message.Destination, onlyIfEmpty bool) {}

// Tap is a bridge's consumer.
type Tap struct{}

// Tap adds a bridge's consumer, with no check of rights. With no outbox it consumes from the queues that info names and raises the usual
// events; on a topic it only raises the events. With an outbox it silently consumes all of that outbox's queues, present and future.
func (b *Broker) Tap(info *message.ConsumerInfo, outbox string, t Tapper) (*Tap, error) {
	return nil, ErrClosed
}

// Wake says that Ready may now be true of d, or of any destination if d is zero.
func (t *Tap) Wake(d message.Destination) {}

// Recheck offers again what Wants has refused.
func (t *Tap) Recheck() {}

// Close removes the tap. Its parcels stay valid, and each must still be settled.
func (t *Tap) Close() {}

// Parcel is a message that a Tap has taken. It is settled exactly once: by Work.Ack, Work.Park or Broker.Release.
type Parcel struct {
	Message      *message.Message
	Redeliveries int32
}

// Release puts parcels back in their old places, unmarked.
func (b *Broker) Release(parcels []Parcel) {}

// Room returns how many bytes d, with all that it routes to, can take before producers would be held back.
func (b *Broker) Room(d message.Destination) int64 { return 0 }

// MirrorTemp creates a stand-in for a temporary destination of another broker. Events carry info's owner and path.
func (b *Broker) MirrorTemp(info message.DestinationInfo) error { return ErrClosed }

// UnmirrorTemp removes what MirrorTemp created, and nothing else.
func (b *Broker) UnmirrorTemp(d message.Destination) {}

// Authorize asks the Authorizer in force about each member of d.
func (b *Broker) Authorize(who Principal, right Right, d message.Destination) error { return ErrClosed }

// Work is an atomic unit for a bridge. One goroutine fills it and commits it. Units take effect in the order
// of their Commit calls and need not wait for one another. A Work that was begun must be committed.
type Work struct{}

// NewWork begins a unit. It checks no rights.
func (b *Broker) NewWork() *Work { return nil }

// Ack consumes a parcel.
func (w *Work) Ack(p Parcel) {}

// Park moves a parcel into the named hold, where it outlives the tap and the
// master. Numbers rise within a hold. A non-persistent message is parked in memory only.
func (w *Work) Park(hold string, number uint64, p Parcel) {}

// Drop consumes what is parked under numbers up to and including upTo.
func (w *Work) Drop(hold string, upTo uint64) {}

// Return puts all that is still parked back in its queues, in its old place and unmarked.
func (w *Work) Return(hold string) {}

// Send takes over m and routes it, whatever the limits, to all of its targets but those in skip. The Forwarder is not asked
// about m's own destination. It is dropped if its temporary destination has gone, and dead-lettered if it is invalid.
func (w *Work) Send(m *message.Message, skip []message.Destination) {}

// DeadLetter takes over m and stores it as a dead letter of its destination.
func (w *Work) DeadLetter(m *message.Message, cause string) {}

// PutOutbox adds m to an outbox.
func (w *Work) PutOutbox(name string, m *message.Message) {}

// PutRecord stores a record with the unit.
func (w *Work) PutRecord(table store.Table, key, value []byte) {}

// DeleteRecord removes a record with the unit.
func (w *Work) DeleteRecord(table store.Table, key []byte) {}

// Commit submits the unit. done, which may be nil, runs after the commit, in order, and never before Commit returns on its goroutine.
func (w *Work) Commit(done func(error)) {}

// Hold describes one hold; Count is 0 if nothing is parked there.
func (b *Broker) Hold(name string) HoldView { return HoldView{} }

// Holds describes every hold that is not empty, by name.
func (b *Broker) Holds() []HoldView { return nil }

// Destinations describes every queue and topic, in no order.
func (b *Broker) Destinations() []DestinationView { return nil }

// Destination describes one queue or topic.
func (b *Broker) Destination(d message.Destination) (DestinationView, bool) {
	return DestinationView{}, false
}

// Consumers describes the consumers that d's messages can reach, or all of them if d is zero.
func (b *Broker) Consumers(d message.Destination) []ConsumerView { return nil }

// Subscriptions describes the durable and shared subscriptions.
func (b *Broker) Subscriptions() []SubscriptionView { return nil }

// Connections describes the connections, without the Silent ones that are no bridges.
func (b *Broker) Connections() []ConnectionView { return nil }

// Totals describes the whole broker.
func (b *Broker) Totals() Totals { return Totals{} }

// CloseConnection evicts a connection, and reports whether there was one.
func (b *Broker) CloseConnection(id string) bool { return false }

// CreateDestination creates a queue or topic and waits until that is stored.
func (b *Broker) CreateDestination(ctx context.Context, d message.Destination) error {
	return ErrClosed
}

// RemoveDestination removes a queue or topic that has no consumer, and waits until that is stored.
func (b *Broker) RemoveDestination(ctx context.Context, d message.Destination) error {
	return ErrClosed
}

// RemoveSubscription removes a durable subscription that has no consumer, and waits until that is stored.
func (b *Broker) RemoveSubscription(ctx context.Context, key message.SubscriptionKey) error {
	return ErrClosed
}

// Browse returns up to limit messages of a queue that match (nil is all), in order of delivery, from a cursor ("" is the head).
// It examines a bounded number, so a page may be short although next is not "", which is the end.
func (b *Broker) Browse(queue message.Destination, cursor string, limit int, match func(*message.Message) bool) (page []Browsed, next string, err error) {
	return nil, "", ErrClosed
}

// Purge deletes the selected messages and returns their number.
func (b *Broker) Purge(ctx context.Context, queue message.Destination, s Selection) (int, error) {
	return 0, ErrClosed
}

// Move sends the selected messages to another destination. Each is moved atomically.
func (b *Broker) Move(ctx context.Context, queue, to message.Destination, s Selection) (int, error) {
	return 0, ErrClosed
}

// Copy sends copies of the selected messages to another destination.
func (b *Broker) Copy(ctx context.Context, queue, to message.Destination, s Selection) (int, error) {
	return 0, ErrClosed
}

// Retry moves the selected dead letters back to where they came from. Messages with no original destination stay.
func (b *Broker) Retry(ctx context.Context, queue message.Destination, s Selection) (int, error) {
	return 0, ErrClosed
}
