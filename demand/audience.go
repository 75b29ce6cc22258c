package demand

import (
	"cmp"
	"maps"
	"slices"
)

// Audience is a neighbour that sends to this broker, and so has to hear of its demand.
type Audience struct {
	link    link // as the neighbour has it, except that Peer is the neighbour
	told    map[Key]Subscription
	pending []Key // what may have changed, oldest first
	queued  map[Key]bool
}

// Listen adds an audience, whose first Updates are all that it has to know. l.Peer is
// the neighbour, and l.Allow says what it may send.
func (t *Table) Listen(l Link) *Audience {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := &Audience{link: link{Link: l}, told: map[Key]Subscription{}, queued: map[Key]bool{}}
	a.pending = t.keys()
	t.audiences = append(t.audiences, a)
	return a
}

// keys lists every subscription, oldest first.
func (t *Table) keys() []Key {
	return slices.SortedFunc(maps.Keys(t.entries), func(x, y Key) int {
		return cmp.Compare(t.entries[x].order, t.entries[y].order)
	})
}

// Unlisten removes an audience.
func (t *Table) Unlisten(a *Audience) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.audiences = without(t.audiences, a)
}

func (t *Table) touch(key Key) {
	for _, a := range t.audiences {
		if !a.queued[key] {
			a.queued[key] = true
			a.pending = append(a.pending, key)
		}
	}
}

// Updates returns how the audience's view differs from the table's. What came and went
// between two calls is never told. Only the goroutine that changes the table may call it.
func (t *Table) Updates(a *Audience) []Update {
	var updates []Update
	for _, key := range a.pending {
		delete(a.queued, key)
		was, told := a.told[key]
		s, tell := t.offer(a, key)
		switch {
		case tell && (!told || !was.equal(&s)):
			a.told[key] = s
			updates = append(updates, Update{Subscription: s})
		case told && !tell:
			delete(a.told, key)
			updates = append(updates, Update{Subscription: Subscription{Key: key}, Withdrawn: true})
		}
	}
	a.pending = nil
	return updates
}

// offer returns the best route to a subscription, if it is of use to the audience.
func (t *Table) offer(a *Audience, key Key) (Subscription, bool) {
	e := t.entries[key]
	if e == nil {
		return Subscription{}, false
	}
	var best *route
	for _, r := range e.routes {
		if r.Reach > 0 && (best == nil || compareRoutes(r, best) < 0) {
			best = r
		}
	}
	if best == nil || slices.Contains(best.Path, a.link.Peer) {
		return Subscription{}, false
	}
	s := best.Subscription
	s.Path = append(slices.Clip(s.Path), t.self)
	_, useful := a.link.Options.admit(s)
	return s, useful && (s.Destination.IsWildcard() || a.link.allows(s.Destination))
}
