package demand

import (
	"slices"

	"github.com/skeinmq/skein/proto/message"
)

// unbounded stands for any number of hops.
const unbounded = 1 << 20

// Key identifies a subscription throughout a network.
type Key struct {
	Origin string // the ID of the broker that has the consumer
	ID     string // unique at that broker
	// Kept marks the lasting twin of a durable subscription. The ordinary twin comes and
	// goes with links, and so finds detours. The kept one ignores outages, and so there
	// is always somewhere for a message to wait.
	// A topic's static and virtual demand have such a twin too, which Lapse ends.
	Kept bool
	// Scope is the part of a wildcard that the connectors on its way let through, or empty for
	// all of it. Ways with different lists are different subscriptions, each with a best route.
	Scope string
}

// Subscription is a wish for messages, as one broker tells it to the next.
type Subscription struct {
	Key
	Destination message.Destination
	Selector    string
	// Path lists the brokers that it came through: the origin first, the teller last.
	Path []string
	// Reach is how many hops a message may have made on arriving at the teller and
	// still get to the origin.
	Reach int
	// Away is set while a durable subscription has no consumer.
	Away bool
	// Static stands for a statically included destination, not for a consumer.
	Static bool
	// Virtual stands for what a virtual destination forwards to.
	Virtual bool
	// Passive is topic demand that has come further than it may draw messages. It is
	// served only by messages that cross for someone else. Knowing of it lets the first
	// broker name every recipient, where later ones would each serve it in ignorance.
	Passive bool
	// Exists wants no messages. It says that a temporary destination exists or, if Queue is
	// set, that the virtual topic Destination has that consumer queue at the origin.
	Exists bool
	Queue  string
}

// Remote returns the subscription that a broker with the given path tells of its own
// accord, with no limit on its reach.
func Remote(key Key, d message.Destination, path []string) Subscription {
	return Subscription{Key: key, Destination: d, Path: path, Reach: unbounded}
}

// lingers reports whether s only tides static or virtual demand over an outage.
func (s *Subscription) lingers() bool { return s.Kept && (s.Static || s.Virtual) }

func (s *Subscription) equal(o *Subscription) bool {
	return s.Key == o.Key && s.Destination == o.Destination && s.Selector == o.Selector &&
		s.Reach == o.Reach && s.Away == o.Away && s.Static == o.Static && s.Virtual == o.Virtual &&
		s.Passive == o.Passive && s.Exists == o.Exists && s.Queue == o.Queue && slices.Equal(s.Path, o.Path)
}

// Update adds, replaces or withdraws a subscription. A withdrawal needs only the Key.
type Update struct {
	Subscription
	Withdrawn bool
}
