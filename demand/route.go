package demand

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/proto/message"
)

// route is one way to a subscription. Its Reach is what is left at this broker.
type route struct {
	Subscription
	told    Key                         // as the link's peer knows it, before the link's lists narrowed it
	link    *link                       // nil for a subscription of this broker
	selects func(*message.Message) bool // nil takes everything
	demand  *Demand                     // nil if it draws no messages
	order   uint64
	stale   bool // kept, and not yet repeated since the link came up
}

func (r *route) wants(m *message.Message) bool { return r.selects == nil || r.selects(m) }

// covers reports whether the route's link takes d. What a wildcard matches may be
// filtered although the wildcard itself was admitted.
func (r *route) covers(d message.Destination) bool {
	options := &r.link.Options
	switch {
	case d.IsAdvisory() && !r.Destination.IsAdvisory(), !r.link.allows(d):
		return false
	case r.Destination == d:
		return true
	case !inScope(r.Scope, d.Name):
		return false
	case r.Passive || r.Static:
		return options.Carries(d)
	}
	return !options.Excludes(d) && options.heeds(d)
}

// continues reports whether a message that has left the brokers in path may take the
// route within its present journey.
func (r *route) continues(path []string) bool {
	return len(path) <= r.Reach && !slices.ContainsFunc(path, func(broker string) bool {
		return broker == r.link.Peer || slices.Contains(r.Path, broker)
	})
}

// compareRoutes puts the better route first. Every broker ranks alike and each hop
// shortens the path, so following the best route cannot loop once demand has settled.
func compareRoutes(a, b *route) int {
	return cmp.Or(
		falseFirst(a.Passive, b.Passive),
		falseFirst(a.Kept, b.Kept),
		cmp.Compare(len(a.Path), len(b.Path)),
		cmp.Compare(b.Reach, a.Reach),
		cmp.Compare(a.linkName(), b.linkName()),
	)
}

func (r *route) linkName() string {
	if r.link == nil {
		return ""
	}
	return r.link.Name
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
