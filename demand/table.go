package demand

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

// Rules are what the table asks of its broker. Both may be called under the table's lock.
type Rules struct {
	// Selector compiles a selector that is not empty.
	Selector func(text string) (func(*message.Message) bool, error)
	// Replay says whether a queue's messages may start a new journey, and the least
	// time that they wait first.
	Replay func(queue message.Destination) (allowed bool, delay time.Duration)
}

// Link describes the sending end of a link.
type Link struct {
	Name    string // unique at this broker
	Peer    string // the ID of the broker that receives
	Options Options
	// Allow, unless it is nil, says whether the peer may have a destination's messages.
	Allow func(message.Destination) bool
}

type link struct {
	Link
	routes map[Key]*route
}

func (l *link) allows(d message.Destination) bool  { return l.Allow == nil || l.Allow(d) }
func (l *link) carries(d message.Destination) bool { return l.Options.Carries(d) && l.allows(d) }

// entry is one subscription and every known way to it.
type entry struct {
	order  uint64 // neighbours hear of subscriptions in the order that they appeared
	routes []*route
}

// Table holds the subscriptions that one broker knows of. One goroutine changes it.
// Wants, Depart, Forward, Split and Held may be called from any.
type Table struct {
	self  string
	alone []string // the path of a message that begins here
	rules Rules

	topicRoutes atomic.Int64 // lets Forward skip the lock on a broker with no topic demand

	mu             sync.RWMutex
	links          map[string]*link
	entries        map[Key]*entry
	local          message.Index[*route] // this broker's queue consumers
	remote         message.Index[*route]
	consumerQueues message.Index[*route] // of virtual topics at other brokers, by topic
	demands        map[demandKey]*Demand
	queues         message.Index[*Demand]
	temps          map[message.Destination]*temporary
	audiences      []*Audience
	changes        []Change
	order          uint64
}

// NewTable returns an empty table for the broker with the ID self.
func NewTable(self string, rules Rules) *Table {
	return &Table{
		self: self, alone: []string{self}, rules: rules,
		links: map[string]*link{}, entries: map[Key]*entry{},
		demands: map[demandKey]*Demand{}, temps: map[message.Destination]*temporary{},
	}
}

// Len returns how many subscriptions the table knows of.
func (t *Table) Len() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.entries)
}

// SetLocal adds or replaces a subscription of this broker. It fills in Origin and Reach.
// Path is empty, except on virtual demand that remote consumers cause: it has theirs.
func (t *Table) SetLocal(s Subscription) {
	s.Origin, s.Reach = t.self, unbounded
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.localRoute(s.Key)
	t.add(&route{Subscription: s})
	if old != nil {
		t.remove(old)
	}
}

// RemoveLocal removes a subscription of this broker, with its kept twin.
func (t *Table) RemoveLocal(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, kept := range [...]bool{false, true} {
		if r := t.localRoute(Key{Origin: t.self, ID: id, Kept: kept}); r != nil {
			t.remove(r)
		}
	}
}

func (t *Table) localRoute(key Key) *route {
	if e := t.entries[key]; e != nil {
		for _, r := range e.routes {
			if r.link == nil {
				return r
			}
		}
	}
	return nil
}

// Restore brings back a link that is down, with the kept routes that were stored for it.
func (t *Table) Restore(l Link, kept []Subscription) {
	t.mu.Lock()
	defer t.mu.Unlock()
	restored := t.setLink(l)
	for _, s := range kept {
		t.learn(restored, s, false)
	}
	t.addStatic(restored, true)
}

// LinkUp starts a link's static demand, and a resync of its kept routes that Synced completes.
func (t *Table) LinkUp(l Link) {
	t.mu.Lock()
	defer t.mu.Unlock()
	up := t.setLink(l)
	for _, r := range t.routesOf(l.Name) {
		if r.stale = true; r.Static && len(r.Path) == 1 { // the list may have changed
			t.remove(r)
		}
	}
	t.addStatic(up, false)
	t.addStatic(up, true)
}

// addStatic adds the routes of a link's static list, or the kept twins of its topics.
func (t *Table) addStatic(l *link, kept bool) {
	reach := hops(l.Options.MessageTTL) - 1
	for _, d := range l.Options.Static {
		key := Key{Origin: l.Peer, ID: "static " + t.self + " " + d.String(), Kept: kept}
		if reach >= 0 && !d.IsTemporary() && (!kept || d.IsTopic()) && !l.Options.Excludes(d) && l.routes[key] == nil {
			t.add(l.route(Subscription{Key: key, Destination: d, Path: []string{l.Peer}, Reach: reach, Static: true}))
		}
	}
}

// route returns the way over l to a subscription that it has admitted.
func (l *link) route(s Subscription) *route {
	r := &route{Subscription: s, told: s.Key, link: l}
	r.Scope = l.Options.narrow(&s)
	return r
}

func (t *Table) setLink(l Link) *link {
	if t.links[l.Name] == nil {
		t.links[l.Name] = &link{routes: map[Key]*route{}}
	}
	t.links[l.Name].Link = l
	return t.links[l.Name]
}

// Apply takes what a link's peer has said of its subscriptions.
func (t *Table) Apply(name string, updates ...Update) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.links[name]
	if l == nil {
		return
	}
	for _, u := range updates {
		if u.Withdrawn {
			t.withdraw(l.routes[u.Key])
		} else {
			t.learn(l, u.Subscription, true)
		}
	}
}

func (t *Table) learn(l *link, told Subscription, store bool) {
	old := l.routes[told.Key]
	s, ok := l.Options.admit(told)
	if !ok || s.Origin == t.self || slices.Contains(s.Path, t.self) || !l.allows(s.Destination) {
		t.withdraw(old)
		return
	}
	r := l.route(s)
	t.add(r)
	if old != nil {
		t.remove(old)
	}
	if store && s.Kept && (old == nil || !old.equal(&r.Subscription)) {
		t.changes = append(t.changes, Change{Kind: Keep, Link: l.Name, Subscription: told})
	}
}

func (t *Table) withdraw(r *route) {
	if r == nil {
		return
	}
	t.remove(r)
	if r.Kept {
		t.changes = append(t.changes, Change{Kind: Unkeep, Link: r.link.Name, Subscription: Subscription{Key: r.told}})
	}
}

// Synced says that the peer has told all of its subscriptions since LinkUp. Kept routes that it left out end.
func (t *Table) Synced(name string) { t.withdrawAll(name, func(r *route) bool { return r.stale }) }

// LinkDown ends all of a link's routes but the kept ones.
func (t *Table) LinkDown(name string) { t.withdrawAll(name, func(r *route) bool { return !r.Kept }) }

// Lapse ends the static and virtual demand that was kept for a link which is down.
func (t *Table) Lapse(name string) { t.withdrawAll(name, (*route).lingers) }

// RemoveLink ends all of a link's routes.
func (t *Table) RemoveLink(name string) {
	t.withdrawAll(name, func(*route) bool { return true })
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.links, name)
}

func (t *Table) withdrawAll(name string, ends func(*route) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.routesOf(name) {
		if ends(r) {
			t.withdraw(r)
		}
	}
}

// Kept returns the keys of a link's kept routes, oldest first.
func (t *Table) Kept(name string) []Key {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var keys []Key
	for _, r := range t.routesOf(name) {
		if r.Kept {
			keys = append(keys, r.told)
		}
	}
	return keys
}

// routesOf returns a link's routes, oldest first.
func (t *Table) routesOf(name string) []*route {
	l := t.links[name]
	if l == nil {
		return nil
	}
	return slices.SortedFunc(maps.Values(l.routes), func(a, b *route) int { return cmp.Compare(a.order, b.order) })
}

func (t *Table) add(r *route) {
	t.order++
	r.order = t.order
	e := t.entries[r.Key]
	if e == nil {
		e = &entry{order: t.order}
		t.entries[r.Key] = e
	}
	e.routes = append(e.routes, r)
	t.touch(r.Key)
	t.holdTemporary(r)
	if r.link != nil {
		r.link.routes[r.told] = r
	}
	index := t.indexOf(r)
	if index == nil {
		return
	}
	if r.Selector != "" {
		// A selector that only the peer understands is applied there.
		r.selects, _ = t.rules.Selector(r.Selector)
	}
	index.Add(r.Destination, r)
	if index == &t.remote {
		t.join(r)
	}
}

func (t *Table) remove(r *route) {
	e := t.entries[r.Key]
	if e.routes = without(e.routes, r); len(e.routes) == 0 {
		delete(t.entries, r.Key)
	}
	t.touch(r.Key)
	if r.link != nil && r.link.routes[r.told] == r {
		delete(r.link.routes, r.told)
	}
	if index := t.indexOf(r); index != nil {
		index.Remove(r.Destination, r)
		if index == &t.remote {
			t.leave(r)
		}
		t.recheckOthers(r.Destination)
	}
	t.releaseTemporary(r)
}

// indexOf returns where r is found by destination, or nil if no message needs to find it.
func (t *Table) indexOf(r *route) *message.Index[*route] {
	switch {
	case r.Exists && r.Queue != "" && r.link != nil:
		return &t.consumerQueues
	case r.Exists:
		return nil
	case r.link != nil:
		return &t.remote
	case r.Destination.IsQueue() && !r.Virtual:
		return &t.local
	}
	return nil
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
