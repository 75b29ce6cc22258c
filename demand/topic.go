package demand

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/proto/message"
)

// maxVisits bounds how often a topic message may pass one broker on routes that are still settling.
const maxVisits = 4

// Copy is a topic message for one link.
type Copy struct {
	Link    string
	Message *message.Message
}

// picks holds one route for each broker that a message is meant for.
type picks []*route

func (p picks) find(origin string) int {
	return slices.IndexFunc(p, func(r *route) bool { return r.Origin == origin })
}

func (p picks) uses(l *link) bool {
	return slices.ContainsFunc(p, func(r *route) bool { return r.link == l && !r.Passive })
}

// consider takes r if it ranks before the pick for its broker, and then fits.
func (p picks) consider(r *route, rank func(a, b *route) int, fits func(*route) bool) picks {
	i := p.find(r.Origin)
	switch {
	case (i >= 0 && rank(r, p[i]) >= 0) || !fits(r):
	case i >= 0:
		p[i] = r
	default:
		p = append(p, r)
	}
	return p
}

// Forward routes a message that was published to a topic here. served lists where this
// broker's virtual destinations have put it too. Deciding once for all links is what
// keeps a change of routes from giving a subscriber two copies, or none.
func (t *Table) Forward(m *message.Message, served []message.Destination) []Copy {
	if t.topicRoutes.Load() == 0 {
		return nil
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	var matched, picked [8]*route
	candidates, chosen := t.remote.Match(m.Destination, matched[:0]), picks(picked[:0])
	fits := func(r *route) bool { return r.takesOnward(m) }
	for _, r := range candidates {
		if !r.Passive {
			chosen = chosen.consider(r, compareRoutes, fits)
		}
	}
	for _, r := range candidates {
		if r.Passive && chosen.uses(r.link) {
			chosen = chosen.consider(r, compareRoutes, fits)
		}
	}
	if len(chosen) == 0 {
		return nil
	}
	var skips []skip
	for _, d := range served {
		skips = append(skips, skip{destination: d})
	}
	return copies(m, chosen, t.shareQueues(m.Destination, chosen, skips))
}

// skip is a destination that gets its copy of a topic message elsewhere than at broker, or than at any if that is "".
type skip struct {
	broker      string
	destination message.Destination
}

// shareQueues leaves each consumer queue of a virtual topic that this broker has not
// served to the first of the chosen brokers that has it.
func (t *Table) shareQueues(topic message.Destination, chosen picks, skips []skip) []skip {
	if len(chosen) < 2 {
		return skips
	}
	owners := map[message.Destination]string{}
	for _, s := range skips {
		owners[s.destination] = ""
	}
	for _, r := range t.consumerQueues.Match(topic, nil) {
		if chosen.find(r.Origin) < 0 {
			continue
		}
		s := skip{r.Origin, message.NewQueue(r.Queue)}
		if owner, owned := owners[s.destination]; !owned {
			owners[s.destination] = r.Origin
		} else if owner != "" && owner != r.Origin && !slices.Contains(skips, s) {
			skips = append(skips, s)
		}
	}
	return skips
}

// Arrival is what becomes of a topic message that has crossed a link.
type Arrival struct {
	Local  bool                  // it is meant for this broker
	Skip   []message.Destination // but not for these, which have had their copy
	Onward []Copy
}

// Split routes a topic message that has crossed a link from Skein. It takes the targets
// off m, which the caller must still own.
func (t *Table) Split(m *message.Message) Arrival {
	if m.Route == nil || len(m.Route.Targets) == 0 {
		return Arrival{Local: true}
	}
	var arrival Arrival
	var others []string
	var skips []skip
	for _, target := range m.Route.Targets {
		switch {
		case target.Queue != "":
			d, _ := message.ParseDestination(target.Queue, message.Queue) // an invalid one skips nothing
			skips = append(skips, skip{target.Broker, d})
			if target.Broker == "" || target.Broker == t.self {
				arrival.Skip = append(arrival.Skip, d)
			}
		case target.Broker == t.self:
			arrival.Local = true
		default:
			others = append(others, target.Broker)
		}
	}
	m.Route = &message.Route{Path: m.Route.Path, Journeys: m.Route.Journeys}
	if len(others) > 0 {
		t.mu.RLock()
		defer t.mu.RUnlock()
		arrival.Onward = copies(m, t.relay(m, others), skips)
	}
	return arrival
}

// relay picks a route to each of the brokers that m names. The first broker has checked
// selectors and TTL, and nobody else will serve them, so any route is better than none.
func (t *Table) relay(m *message.Message, brokers []string) picks {
	path := m.Path()
	visits := 0
	for _, broker := range path {
		if broker == t.self {
			visits++
		}
	}
	// A message that has come round is chasing routes that are being withdrawn. From then
	// on it follows the kept ones, which outages do not move.
	circled := visits > 0 || len(slices.Compact(slices.Sorted(slices.Values(path)))) < len(path)
	rank := func(a, b *route) int {
		if circled {
			return cmp.Or(falseFirst(!a.Kept, !b.Kept), compareRoutes(a, b))
		}
		return cmp.Or(falseFirst(a.Reach < len(path), b.Reach < len(path)), compareRoutes(a, b))
	}
	fits := func(r *route) bool {
		settled := visits < maxVisits || (r.Kept && visits < maxVisits*maxVisits)
		return settled && slices.Contains(brokers, r.Origin) && r.covers(m.Destination)
	}
	var chosen picks
	for _, r := range t.remote.Match(m.Destination, nil) {
		chosen = chosen.consider(r, rank, fits)
	}
	return chosen
}

// copies makes one copy of m for each link among the chosen routes.
func copies(m *message.Message, chosen picks, skips []skip) []Copy {
	var out []Copy
	for i, first := range chosen {
		l := first.link
		if slices.ContainsFunc(chosen[:i], func(r *route) bool { return r.link == l }) {
			continue
		}
		var buffer [8]message.Target
		targets := buffer[:0]
		for _, r := range chosen[i:] {
			if r.link == l {
				targets = append(targets, message.Target{Broker: r.Origin})
			}
		}
		// A destination that this link carries is one destination at both of its ends: the
		// far consumers draw the copy that was made here. One that it does not carry is two.
		for _, s := range skips {
			if l.carries(s.destination) && (s.broker == "" || slices.Contains(targets, message.Target{Broker: s.broker})) {
				targets = append(targets, message.Target{Broker: s.broker, Queue: s.destination.String()})
			}
		}
		named := m
		if len(targets) > 1 || targets[0].Broker != l.Peer {
			named = m.Clone()
			named.Route = &message.Route{Path: m.Path(), Targets: append([]message.Target(nil), targets...)}
		}
		out = append(out, Copy{Link: l.Name, Message: named})
	}
	return out
}

// Held reports whether a link wants a topic only for durable subscribers that are away.
func (t *Table) Held(link string, topic message.Destination) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var buffer [8]*route
	held := false
	for _, r := range t.remote.Match(topic, buffer[:0]) {
		if r.link.Name != link {
			continue
		}
		if !r.Kept && !r.Away {
			return false
		}
		held = true
	}
	return held
}

// Durable reports whether a durable subscription at another broker wants a topic.
func (t *Table) Durable(topic message.Destination) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.ContainsFunc(t.remote.Match(topic, nil), func(r *route) bool { return r.Kept && !r.lingers() })
}
