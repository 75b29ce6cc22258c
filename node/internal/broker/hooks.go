package broker

import (
	"log/slog"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// Options are the parts that a Broker works with. Config and Store are required.
type Options struct {
	Config *config.Broker
	// ID is the broker's identity, the same on all of its nodes.
	ID    string
	Store store.Store
	// Spill takes non-persistent overflow. With none, producers wait for memory.
	Spill      store.Spill
	Logger     *slog.Logger
	Authorizer Authorizer // nil allows everything
	Router     Router     // nil has no virtual destinations
	Observer   Observer   // nil drops the events
}

// Tables of records that other packages keep through [Broker.PutRecord] and [Work].
// The numbers below TableVirtual are the broker's own.
const (
	TableVirtual store.Table = 16 // virtual destinations added at run time
	TableBridge  store.Table = 17 // receipts, epochs and durable demand
	TableCommits store.Table = 18 // the latest two-phase commits of each failover client
)

// Principal is who has logged in.
type Principal struct {
	Name   string
	Groups []string
}

// Right is something that a user may do to a destination.
type Right uint8

// The rights of an authorizationEntry.
const (
	Read  Right = iota + 1 // consume and browse
	Write                  // send
	Admin                  // create and remove
	// ReadSome opens a consumer on a wildcard. It then gets only those matches that it may Read.
	ReadSome
)

func (r Right) String() string { return [...]string{"", "read", "write", "admin", "read"}[r] }

// Authorizer is the one check for every protocol and for bridges.
type Authorizer interface {
	// Authorize returns nil, or an error that says what is missing; the broker wraps
	// it in ErrDenied. d is never a composite. On a wildcard, every right but
	// ReadSome means that right to all that it could match. Answers
	// are remembered until Reconfigure. It runs under locks and must not block.
	Authorize(who Principal, right Right, d message.Destination) error
}

// Router decides where a message sent to a virtual destination goes.
type Router interface {
	// Route returns nil for an ordinary destination. d is neither a composite nor a
	// wildcard. The answer is remembered until [Broker.RoutesChanged] or Reconfigure.
	Route(d message.Destination) Route
}

// Route is the routing of one destination. It is called from many goroutines at
// once, and must not call the broker.
type Route interface {
	// Targets appends everywhere that m goes, the destination itself included unless
	// it only forwards. Only the queues that a pattern stands for are routed again. The broker
	// drops duplicates, creates what is missing, and stores the body once.
	Targets(m *message.Message, out []Target) []Target
}

// Target is one place that a routed message goes.
type Target struct {
	// Destination may be a queue wildcard, such as Consumer.*.VirtualTopic.Orders,
	// which stands for the queues that exist and match. The broker keeps that list.
	Destination message.Destination
	// Pattern takes a Destination that has no wildcard as a pattern too, so it is not created.
	Pattern bool
	// SelectorAware skips a queue where no consumer's selector matches the message.
	SelectorAware bool
}
