package bridge

import (
	"time"

	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/proto/message"
)

// Host is what bridges need of the local broker. Only Replay and Limits are called from more than one goroutine.
type Host interface {
	// TapDemand starts a consumer for remote demand. On a topic it is only advised.
	TapDemand(d *demand.Demand, link LinkInfo, t Tapper) (Tap, error)
	// TapOutbox starts a consumer of the topic messages that wait for a link.
	TapOutbox(link LinkInfo, t Tapper) (Tap, error)
	// Release puts parcels back in their old places.
	Release(parcels []Parcel)
	// Outboxes lists the topics that a link's outbox has a queue for.
	Outboxes(link string) []message.Destination
	DropOutbox(link string, topic message.Destination, onlyIfEmpty bool)
	// Begin starts an atomic unit, which must be committed.
	Begin() Work
	// Records returns what Work.PutRecord has stored, by key.
	Records() ([]Record, error)
	// Room returns how many more bytes a destination can take.
	Room(d message.Destination) int64
	// Barred reports whether d is missing, and user cannot create it now.
	Barred(user User, d message.Destination) bool
	// Limits returns the limits in force.
	Limits() Limits
	// Mirror stands in for another broker's temporary destination, until Unmirror.
	Mirror(d message.Destination, path []string)
	Unmirror(d message.Destination)
	// Selector and Replay are as in demand.Rules.
	Selector(text string) (func(*message.Message) bool, error)
	Replay(queue message.Destination) (allowed bool, delay time.Duration)
	// Announce says that a link has started or stopped sending.
	Announce(link LinkInfo, started bool)
}

// User is the Host's own record of who has logged in. It is nil for a peer that is trusted.
type User any

// Limits are what the broker allows a client's message.
type Limits struct {
	// MaxFrameSize holds on the links that this broker dials. 0 is no limit.
	MaxFrameSize int
	MaxHeaders   int
}

// LinkInfo describes a link.
type LinkInfo struct {
	Name      string // of its hold and its outbox
	Connector string
	Peer      message.BrokerInfo
	Address   string
	Dialled   bool // by this broker
	Prefetch  int
	User      User
}

// Record is a stored key and value.
type Record struct {
	Key   string
	Value []byte
}

// Parcel is a message that a Tap has taken. It outlives the Tap, and is settled exactly
// once: by Work.Ack, Work.Park or Host.Release.
type Parcel struct {
	Message *message.Message
	Handle  any // the Host's own
}

// Tapper is a link's side of a Tap. The broker may call it under its locks, from many goroutines.
type Tapper interface {
	// Ready reports whether there is credit for d. After false the Tap waits for Wake.
	Ready(d message.Destination) bool
	// Wants is like a selector: a refusal stands until Recheck.
	Wants(m *message.Message) bool
	Deliver(p Parcel)
}

// Tap is a link's consumer.
type Tap interface {
	// Wake says that Ready may now be true of d, or of any destination if d is zero.
	Wake(d message.Destination)
	Recheck()
	Close()
}

// Work is an atomic unit. Units take effect in the order of their commits.
type Work interface {
	Ack(p Parcel)
	// Park moves a parcel to a link's hold, where it outlives the master.
	Park(link string, number uint64, p Parcel)
	// Drop consumes what is parked under numbers up to and including upTo.
	Drop(link string, upTo uint64)
	// Return puts all that is still parked back in its old place.
	Return(link string)
	// Send stores m for all of its targets but those in skip, whether or not they have room.
	// It dead-letters m if that takes a destination that user cannot create.
	Send(user User, m *message.Message, skip []message.Destination)
	DeadLetter(m *message.Message, cause string)
	PutOutbox(link string, m *message.Message)
	PutRecord(key string, value []byte)
	DeleteRecord(key string)
	// Commit submits the unit. done runs in order, on any goroutine. An error means
	// that this node is master no longer.
	Commit(done func(error))
}
