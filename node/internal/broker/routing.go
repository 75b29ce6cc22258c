package broker

import (
	"slices"
	"sync/atomic"

	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// plan is where the messages of a batch go. Making it changes no queue, so a send that
// finds no space can drop it.
type plan struct {
	bodies []body
	stops  []stop
	boxes  []*mailbox

	// Scratch space for routing one message.
	targets  []Target
	reached  addressSet // where it is stored
	routed   addressSet // the virtual destinations that it passes through
	served   []message.Destination
	narrowed []*subscription
}

// body is a message as it is stored: once, for all of its stops.
type body struct {
	message         *message.Message
	id              store.BodyID
	stored, spilled bool
}

// stop is a message at one destination, where it enters boxes[first:end].
type stop struct {
	address    *address // nil for a message put straight into an outbox
	message    *message.Message
	body       int
	first, end int
	audience   *[]*subscription // the topic's subscribers when it was routed
	outbound   bool             // it is the copy for an outbox
	forwarded  bool             // such a copy was made
}

func (s *stop) meter(m *mailbox) *meter {
	if s.address != nil {
		return &s.address.memory
	}
	return m.meter
}

func (p *plan) clearPlan() {
	p.bodies, p.stops, p.boxes, p.narrowed = emptied(p.bodies), emptied(p.stops), emptied(p.boxes), emptied(p.narrowed)
	p.reached.clear()
	p.routed.clear()
}

func (p *plan) addBody(m *message.Message) int {
	p.bodies = append(p.bodies, body{message: m})
	return len(p.bodies) - 1
}

// stores reports whether any of the plan goes to the store.
func (w *batch) stores() bool {
	for i := range w.stops {
		if s := &w.stops[i]; s.message.Persistent {
			for _, m := range w.boxes[s.first:s.end] {
				if w.b.keeps(m, s.message) {
					return true
				}
			}
		}
	}
	return false
}

// addressSet keeps the order in which its destinations were added.
type addressSet struct {
	list []*address
	seen map[*address]struct{} // filled once list is too long to search
}

func (s *addressSet) clear() {
	s.list = emptied(s.list)
	clear(s.seen)
}

func (s *addressSet) add(a *address) {
	const few = 16
	switch {
	case len(s.list) < few:
		if slices.Contains(s.list, a) {
			return
		}
	default:
		if len(s.seen) == 0 {
			if s.seen == nil {
				s.seen = map[*address]struct{}{}
			}
			for _, each := range s.list {
				s.seen[each] = struct{}{}
			}
		}
		if _, seen := s.seen[a]; seen {
			return
		}
		s.seen[a] = struct{}{}
	}
	s.list = append(s.list, a)
}

// routing is how a message is routed.
type routing struct {
	skip       []message.Destination
	forwardOwn bool // ask the Forwarder about the message's own destination too
	always     bool // create destinations whatever the limit
	unselected bool // take no account of consumers' selectors
}

// route plans a message for the destinations that it names.
func (w *batch) route(m *message.Message, named []*address, how routing) error {
	if err := w.follow(m, named, how); err != nil {
		return err
	}
	source := w.addBody(m)
	for _, a := range w.reached.list {
		if !slices.Contains(how.skip, a.dest) {
			w.stopAt(a, source, how.forwardOwn || a.dest != m.Destination)
		}
	}
	return nil
}

// routeAlways plans a message that nobody can be told to send again. Only a temporary
// destination that has gone does not get it.
func (w *batch) routeAlways(m *message.Message) {
	var one [1]*address
	named := one[:0]
	add := func(d message.Destination) {
		if a, err := w.b.address(d, true); err == nil {
			named = append(named, a)
		}
	}
	if m.Destination.IsComposite() {
		members, _ := m.Destination.Members() // checked when the message was accepted
		for _, d := range members {
			add(d)
		}
	} else {
		add(m.Destination)
	}
	_ = w.route(m, named, routing{forwardOwn: true, always: true}) // only the limit could refuse it
}

// follow fills reached. No route is followed twice, so a loop through a pattern ends.
func (w *batch) follow(m *message.Message, named []*address, how routing) error {
	w.reached.clear()
	w.routed.clear()
	for _, a := range named {
		w.enter(a)
	}
	for i := 0; i < len(w.routed.list); i++ { // it grows meanwhile
		a := w.routed.list[i]
		route := w.b.routeOf(a)
		if route == nil { // it has just been removed
			w.reached.add(a)
			continue
		}
		w.targets = route.Targets(m, w.targets[:0])
		for _, target := range w.targets {
			if err := w.reachTarget(m, a, target, how); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *batch) enter(a *address) {
	if w.b.routeOf(a) == nil {
		w.reached.add(a)
	} else {
		w.routed.add(a)
	}
}

func (w *batch) reachTarget(m *message.Message, from *address, target Target, how routing) error {
	wanted := func(a *address) bool { return !target.SelectorAware || how.unselected || a.hasConsumer(m) }
	d := target.Destination
	switch {
	case target.Pattern || d.IsWildcard():
		for _, a := range w.b.expand(from, d) {
			switch {
			case !wanted(a):
			case slices.Contains(how.skip, a.dest): // it has been served, and so have its routes
				w.reached.add(a)
			default:
				w.enter(a)
			}
		}
	case d == from.dest:
		w.reached.add(from)
	case !d.IsAdvisory():
		a, err := w.b.address(d, how.always)
		if err == nil && wanted(a) {
			w.reached.add(a)
		}
		if !d.IsTemporary() && !how.always {
			return err
		}
	}
	return nil
}

func (w *batch) stopAt(a *address, source int, forward bool) {
	m := w.bodies[source].message
	if m.Destination != a.dest {
		m = m.Clone()
		readdress(m, a.dest)
	}
	first := len(w.boxes)
	if a.box != nil {
		w.boxes = append(w.boxes, a.box)
	}
	audience := a.subscribers.items.Load()
	for _, s := range w.candidates(a, audience, m) {
		if s.wants(m) {
			w.boxes = append(w.boxes, s.box)
		}
	}
	var copies []Copy
	if f := w.b.forwarder.Load(); f != nil && forward && a.box == nil {
		w.served = w.served[:0]
		for _, other := range w.reached.list {
			if other != a {
				w.served = append(w.served, other.dest)
			}
		}
		copies = (*f)(m, w.served)
	}
	w.stops = append(w.stops, stop{address: a, message: m, body: source, first: first, end: len(w.boxes), audience: audience, forwarded: len(copies) > 0})
	for _, c := range copies {
		if c.Message == m {
			w.stopAtOutbox(c.Outbox, a, m, source)
		} else {
			w.stopAtOutbox(c.Outbox, a, c.Message, w.addBody(c.Message))
		}
	}
}

func (w *batch) stopAtOutbox(name string, a *address, m *message.Message, source int) {
	w.boxes = append(w.boxes, w.b.outbox(outboxKey{name, m.Destination}))
	w.stops = append(w.stops, stop{address: a, message: m, body: source, first: len(w.boxes) - 1, end: len(w.boxes), outbound: true})
}

type cachedRoute struct {
	version uint64
	route   Route
}

func (b *Broker) routeOf(a *address) Route {
	if b.router == nil {
		return nil
	}
	version := b.routesVersion.Load()
	cached := a.route.Load()
	if cached == nil || cached.version != version {
		cached = &cachedRoute{version: version}
		if !a.dest.IsWildcard() { // its targets would be patterns too
			cached.route = b.router.Route(a.dest)
		}
		a.route.Store(cached)
	}
	return cached.route
}

// expansion is the destinations that a route's wildcard stands for.
type expansion struct {
	pattern message.Destination
	matches list[*address]
}

func (b *Broker) expand(from *address, pattern message.Destination) []*address {
	find := func() *expansion {
		for _, x := range from.expansions.load() {
			if x.pattern == pattern {
				return x
			}
		}
		return nil
	}
	if x := find(); x != nil {
		return x.matches.load()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	x := find()
	if x == nil {
		x = &expansion{pattern: cloneDestination(pattern)}
		for _, a := range b.matching(pattern) {
			x.matches.add(a)
		}
		if !from.removed.Load() {
			from.expansions.add(x)
			b.expansions.Add(x.pattern, x)
		}
	}
	return x.matches.load()
}

// list is read without a lock, and changed under Broker.mu.
type list[T comparable] struct {
	items atomic.Pointer[[]T]
}

func (l *list[T]) load() []T {
	if items := l.items.Load(); items != nil {
		return *items
	}
	return nil
}

// add may write past the end of a slice that is being read, which its readers never see.
func (l *list[T]) add(item T) {
	items := append(l.load(), item)
	l.items.Store(&items)
}

func (l *list[T]) remove(item T) {
	old := l.load()
	if at := slices.Index(old, item); at >= 0 {
		items := slices.Concat(old[:at], old[at+1:])
		l.items.Store(&items)
	}
}
