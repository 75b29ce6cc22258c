package demand

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/skeinmq/skein/proto/message"
)

// Demand is a consumer that this broker runs on behalf of remote ones: of all that a
// link has for one destination if it is a conduit, and otherwise of one. On a topic it
// is there to be seen, since Forward routes topic messages. Its fields never change.
type Demand struct {
	Link        string
	Destination message.Destination
	Selector    string   // empty on a conduit, which applies each of its consumers' selectors
	Path        []string // of the subscription that opened it
	Priority    int8

	key      demandKey
	order    uint64
	routes   []*route
	declined atomic.Bool // Wants has refused a message since the last Recheck
}

type demandKey struct {
	link        string
	destination message.Destination
	static      bool
	origin, id  string // these and the selector are empty on a conduit
	selector    string
}

// ChangeKind says what the broker has to do about a Change.
type ChangeKind uint8

// The kinds of change, with the fields that each one sets.
const (
	Open     ChangeKind = iota + 1 // Demand: start its consumer
	Close                          // Demand: stop it
	Recheck                        // Demand: offer it again what it has refused
	Resume                         // Link, Subscription: Held may have turned false
	Mirror                         // Subscription: create this temporary destination
	Unmirror                       // Subscription: remove it
	Keep                           // Link, Subscription: store it for Restore
	Unkeep                         // Link, Subscription: delete what was stored under its Key
)

// Change is one effect of the calls that changed a Table.
type Change struct {
	Kind         ChangeKind
	Demand       *Demand
	Link         string
	Subscription Subscription
}

// Changes returns, in order, the effects that have not been returned yet. Only the
// goroutine that changes the table may call it, so it holds up no reader.
func (t *Table) Changes() []Change {
	changes := t.changes
	t.changes = nil
	return changes
}

// join gives a remote route its Demand.
func (t *Table) join(r *route) {
	options := &r.link.Options
	if r.Destination.IsTopic() {
		t.topicRoutes.Add(1)
		if options.DynamicOnly {
			t.changes = append(t.changes, Change{Kind: Resume, Link: r.link.Name, Subscription: r.Subscription})
		}
	}
	if r.Passive || r.lingers() {
		return
	}
	key := demandKey{link: r.link.Name, destination: r.Destination, static: r.Static}
	if !options.Conduit {
		key.origin, key.id, key.selector = r.Origin, r.ID, r.Selector
	}
	d := t.demands[key]
	if d == nil {
		d = &Demand{
			Link: key.link, Destination: r.Destination, Selector: key.selector, Path: r.Path,
			Priority: options.priority(len(r.Path)), key: key, order: r.order,
		}
		t.demands[key] = d
		if r.Destination.IsQueue() {
			t.queues.Add(d.Destination, d)
		}
		t.changes = append(t.changes, Change{Kind: Open, Demand: d})
	}
	r.demand, d.routes = d, append(d.routes, r)
	t.recheck(d)
}

func (t *Table) leave(r *route) {
	if r.Destination.IsTopic() {
		t.topicRoutes.Add(-1)
		if r.link.Options.DynamicOnly {
			t.changes = append(t.changes, Change{Kind: Resume, Link: r.link.Name, Subscription: r.Subscription})
		}
	}
	d := r.demand
	if d == nil {
		return
	}
	if d.routes = without(d.routes, r); len(d.routes) == 0 {
		delete(t.demands, d.key)
		t.queues.Remove(d.Destination, d)
		t.changes = append(t.changes, Change{Kind: Close, Demand: d})
	}
}

func (t *Table) recheck(d *Demand) {
	if d.declined.Swap(false) {
		t.changes = append(t.changes, Change{Kind: Recheck, Demand: d})
	}
}

// Reconsider asks again all that depends on Rules.Replay or on a Link's Allow, which have changed.
func (t *Table) Reconsider() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range t.keys() {
		t.touch(key)
	}
	t.recheckOthers(message.NewQueue(">"))
}

// recheckOthers runs when a consumer of a queue has gone: the messages that waited for
// it may now start a new journey.
func (t *Table) recheckOthers(queue message.Destination) {
	if !queue.IsQueue() {
		return
	}
	var affected []*Demand
	if queue.IsWildcard() {
		affected = slices.SortedFunc(maps.Values(t.demands), func(a, b *Demand) int { return cmp.Compare(a.order, b.order) })
	} else {
		affected = t.queues.Match(queue, nil)
	}
	for _, d := range affected {
		t.recheck(d)
	}
}
