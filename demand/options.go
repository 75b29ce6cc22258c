package demand

import (
	"math"
	"slices"

	"github.com/skeinmq/skein/proto/message"
)

// Options are the settings of a network connector that decide what crosses a link.
type Options struct {
	// MessageTTL and ConsumerTTL count hops. A negative one is no limit.
	MessageTTL, ConsumerTTL int
	// Conduit joins the consumers of one destination into one.
	Conduit bool
	// DecreasePriority gives demand the priority PriorityBase, less one for each further hop.
	DecreasePriority bool
	PriorityBase     int
	// DynamicOnly holds a topic's messages back while its durable subscribers are away.
	DynamicOnly bool
	// StaticOnly ignores demand: only Static destinations cross.
	StaticOnly bool
	// Temporary lets temporary destinations cross, whatever Included says.
	Temporary bool
	// VirtualDemand heeds the demand of the peer's virtual destinations.
	VirtualDemand bool
	// Prefetch is how many messages of one destination may be unconfirmed.
	Prefetch int
	// Included limits demand, unless it is empty. Static needs no demand. Excluded wins.
	Included, Static, Excluded []message.Destination
}

// Excludes reports whether all that d names is excluded.
func (o *Options) Excludes(d message.Destination) bool {
	if d.IsTemporary() && !o.Temporary {
		return true
	}
	return slices.ContainsFunc(o.Excluded, func(pattern message.Destination) bool { return contains(pattern, d) })
}

// Carries reports whether a message for d may cross, on demand or statically.
func (o *Options) Carries(d message.Destination) bool {
	return !o.Excludes(d) && (o.heeds(d) || overlaps(o.Static, d))
}

// heeds reports whether demand for some of what d names counts.
func (o *Options) heeds(d message.Destination) bool {
	return !o.StaticOnly && (d.IsTemporary() || len(o.Included) == 0 || overlaps(o.Included, d))
}

func overlaps(patterns []message.Destination, d message.Destination) bool {
	return slices.ContainsFunc(patterns, func(pattern message.Destination) bool {
		return pattern.Kind == d.Kind && message.Overlap(pattern.Name, d.Name)
	})
}

// admit returns s as it stands at the sending end of a link, and whether it matters
// there. The teller applies it too, so what does not matter is never sent.
func (o *Options) admit(s Subscription) (Subscription, bool) {
	if len(s.Path) == 0 || o.Excludes(s.Destination) {
		return s, false
	}
	if s.Virtual && !o.VirtualDemand && (len(s.Path) == 1 || s.Path[len(s.Path)-1] == s.Origin) {
		return s, false
	}
	draws := len(s.Path) <= hops(o.ConsumerTTL) && o.heeds(s.Destination)
	if s.Exists && s.Queue == "" {
		return s, draws && s.Destination.IsTemporary()
	}
	s.Reach = min(hops(o.MessageTTL), s.Reach) - 1
	if s.Exists {
		return s, s.Reach >= 0 && o.Carries(s.Destination) && o.Carries(message.NewQueue(s.Queue))
	}
	s.Passive = s.Passive || !draws
	if s.Passive && (!s.Destination.IsTopic() || len(s.Path) == 1 || !o.Carries(s.Destination)) {
		return s, false
	}
	return s, s.Reach >= 0
}

func (o *Options) priority(distance int) int8 {
	if !o.DecreasePriority {
		return 0
	}
	return int8(min(max(o.PriorityBase-distance+1, math.MinInt8), math.MaxInt8))
}

func hops(ttl int) int {
	if ttl < 0 {
		return unbounded
	}
	return min(ttl, unbounded)
}
