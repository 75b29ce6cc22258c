package virtual

import (
	"cmp"
	"crypto/rand"
	"iter"
	"slices"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// Demand keeps one stand-in consumer of a virtual destination for each reason
// that its messages are wanted here: a consumer of one of its targets or, with
// useVirtualDestSubsOnCreation, a target queue.
//
// It is a state machine with one owner: events in, changes out.
type Demand struct {
	router              *Router
	table               *table // the routes as of the last Reset
	consumers, creation bool

	connection string // of the stand-ins' IDs; unique to this term
	issued     int64
	standIns   map[cause][]*message.ConsumerInfo
	counts     map[message.Destination]int
	// destroyed marks the member queues that were removed and not made again.
	// Any other member counts even before its first use.
	destroyed map[message.Destination]bool
}

// cause is a consumer of target or, with a zero ID, the queue target itself.
type cause struct {
	consumer message.ConsumerID
	target   message.Destination
}

// Change is a stand-in that has come or gone.
type Change struct {
	Consumer *message.ConsumerInfo
	Removed  bool
	Count    int // how many its destination now has
}

// State is what Demand reads of a broker.State.
type State interface {
	Consumers() iter.Seq[broker.Event]
	Destinations(kind message.Kind) iter.Seq[broker.Event]
}

// NewDemand returns a Demand that is off until Reset.
func NewDemand(router *Router) *Demand {
	return &Demand{
		router: router, connection: "ID:virtual-" + rand.Text(),
		standIns: map[cause][]*message.ConsumerInfo{}, counts: map[message.Destination]int{},
	}
}

// Reset takes up the present routes and switches. Stand-ins that are still wanted keep their IDs.
func (d *Demand) Reset(cfg *config.Broker, state State) []Change {
	d.table = d.router.table.Load()
	d.consumers = cfg.AdvisorySupport && cfg.UseVirtualDestSubs
	d.creation = d.consumers && cfg.UseVirtualDestSubsOnCreation

	var changes []Change
	live := map[cause]bool{}
	keep := func(c cause, consumer *message.ConsumerInfo) {
		live[c] = true
		changes = d.set(c, d.wanted(c.target, consumer), changes)
	}
	wasDestroyed := d.destroyed
	d.destroyed = map[message.Destination]bool{}
	if d.creation {
		for _, r := range d.table.rules {
			for _, m := range r.members {
				if m.to.Kind != message.Queue || m.to.IsWildcard() {
					continue
				}
				if d.destroyed[m.to] = wasDestroyed[m.to]; !d.destroyed[m.to] {
					keep(cause{target: m.to}, &message.ConsumerInfo{})
				}
			}
		}
		for e := range state.Destinations(message.Queue) {
			keep(cause{target: e.Destination}, &message.ConsumerInfo{})
		}
	}
	if d.consumers {
		for e := range state.Consumers() {
			keep(cause{e.Consumer.ID, e.Destination}, e.Consumer)
		}
	}
	var stale []cause
	for c := range d.standIns {
		if !live[c] {
			stale = append(stale, c)
		}
	}
	slices.SortFunc(stale, func(a, b cause) int { return byAge(d.standIns[a][0], d.standIns[b][0]) })
	for _, c := range stale {
		changes = d.set(c, nil, changes)
	}
	return changes
}

// Observe follows one of the broker's events.
func (d *Demand) Observe(e *broker.Event) []Change {
	switch {
	case d.consumers && e.Kind == broker.ConsumerAdded:
		return d.set(cause{e.Consumer.ID, e.Destination}, d.wanted(e.Destination, e.Consumer), nil)
	case d.consumers && e.Kind == broker.ConsumerRemoved:
		return d.set(cause{e.Consumer.ID, e.Destination}, nil, nil)
	case !d.creation || e.Destination.Kind != message.Queue:
		return nil
	case e.Kind == broker.DestinationAdded:
		d.mark(e.Destination, false)
		return d.set(cause{target: e.Destination}, d.wanted(e.Destination, &message.ConsumerInfo{}), nil)
	case e.Kind == broker.DestinationRemoved:
		d.mark(e.Destination, true)
		return d.set(cause{target: e.Destination}, nil, nil)
	}
	return nil
}

func (d *Demand) mark(queue message.Destination, destroyed bool) {
	if _, member := d.destroyed[queue]; member {
		d.destroyed[queue] = destroyed
	}
}

// Present returns the stand-ins that exist, oldest first.
func (d *Demand) Present() []Change {
	var all []Change
	for _, standIns := range d.standIns {
		for _, s := range standIns {
			all = append(all, Change{Consumer: s, Count: d.counts[s.Destination]})
		}
	}
	slices.SortFunc(all, func(a, b Change) int { return byAge(a.Consumer, b.Consumer) })
	return all
}

func byAge(a, b *message.ConsumerInfo) int { return cmp.Compare(a.ID.Value, b.ID.Value) }

// standInPrefetch is what a JMS client asks for; a bridge applies its own.
const standInPrefetch = 1000

// wanted returns the stand-ins, still without IDs, that a consumer of target calls for.
func (d *Demand) wanted(target message.Destination, consumer *message.ConsumerInfo) []*message.ConsumerInfo {
	if consumer.Browser || target.IsTemporary() {
		return nil
	}
	var all []*message.ConsumerInfo
	for _, s := range d.table.sources(target) {
		all = append(all, &message.ConsumerInfo{
			Destination: s.from, Selector: both(s.selector, consumer.Selector), Prefetch: standInPrefetch,
			ClientID: consumer.ClientID, Priority: consumer.Priority, DispatchAsync: true,
			NetworkSubscription: consumer.NetworkSubscription, BrokerPath: consumer.BrokerPath,
		})
	}
	return all
}

// set makes wanted the stand-ins of c. New ones come before old ones go, so
// that demand whose selector changes never lapses.
func (d *Demand) set(c cause, wanted []*message.ConsumerInfo, changes []Change) []Change {
	old := d.standIns[c]
	for i, w := range wanted {
		at := slices.IndexFunc(old, func(o *message.ConsumerInfo) bool {
			return o.Destination == w.Destination && o.Selector == w.Selector
		})
		if at >= 0 {
			wanted[i] = old[at]
			old = slices.Delete(old, at, at+1)
			continue
		}
		d.issued++
		w.ID = message.ConsumerID{Connection: d.connection, Session: 1, Value: d.issued}
		d.counts[w.Destination]++
		changes = append(changes, Change{Consumer: w, Count: d.counts[w.Destination]})
	}
	for _, o := range old {
		d.counts[o.Destination]--
		changes = append(changes, Change{Consumer: o, Removed: true, Count: d.counts[o.Destination]})
		if d.counts[o.Destination] == 0 {
			delete(d.counts, o.Destination)
		}
	}
	if len(wanted) == 0 {
		delete(d.standIns, c)
	} else {
		d.standIns[c] = wanted
	}
	return changes
}
