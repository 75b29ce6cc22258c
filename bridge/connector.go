package bridge

import (
	"time"

	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/proto/message"
)

// Connector is configuration that opens bridges to other brokers.
type Connector struct {
	// Name, with both brokers' identities and the side that dials, names a link.
	Name               string
	Duplex             bool
	UserName, Password string
	Compress           bool
	// SyncDurable asks an ActiveMQ peer for its durable subscriptions. Skein always tells them.
	SyncDurable bool
	Options     demand.Options
	// Peers has one entry for each remote broker: the addresses to try until its master answers.
	Peers [][]Address
	// Gossip bridges to every broker that Options.Discover lists.
	Gossip  bool
	Backoff Backoff
}

// Address is where a remote broker may listen.
type Address struct {
	HostPort       string
	TLS            bool
	VerifyHostName bool
	// Idle is how long the link may be silent. Zero is for ever.
	Idle time.Duration
	// Timeout bounds connecting.
	Timeout time.Duration
}

func (a Address) String() string {
	if a.TLS {
		return "ssl://" + a.HostPort
	}
	return "tcp://" + a.HostPort
}

// Backoff is the wait between attempts: Initial at first, then growing by Multiplier up to Max.
type Backoff struct {
	Initial, Max time.Duration
	Multiplier   float64
}

func (b Backoff) after(wait time.Duration) time.Duration {
	next := min(float64(wait)*max(b.Multiplier, 1), float64(b.Max))
	return max(time.Duration(next), b.Initial, time.Millisecond)
}

// Permit says whether the other broker may send to a destination here (write), or be
// sent its messages. It is called under locks and must not block. Nil permits everything.
type Permit func(d message.Destination, write bool) bool

func (p Permit) to(write bool) func(message.Destination) bool {
	if p == nil {
		return nil
	}
	return func(d message.Destination) bool { return p(d, write) }
}
