package demand

import "github.com/skeinmq/skein/proto/message"

// temporary is a temporary destination, of this broker or mirrored from another.
type temporary struct {
	routes   int // with none, it is borrowed
	mirrored bool
}

func (r *route) namesTemporary() bool {
	return r.Destination.IsTemporary() && !r.Destination.IsWildcard() && (r.link != nil || r.Exists)
}

func (t *Table) holdTemporary(r *route) {
	if !r.namesTemporary() {
		return
	}
	temp := t.temps[r.Destination]
	if temp == nil {
		temp = &temporary{mirrored: r.link != nil}
		t.temps[r.Destination] = temp
		if temp.mirrored {
			t.changes = append(t.changes, Change{Kind: Mirror, Subscription: r.Subscription})
		}
	}
	temp.routes++
}

func (t *Table) releaseTemporary(r *route) {
	if !r.namesTemporary() {
		return
	}
	temp := t.temps[r.Destination]
	temp.routes--
	if r.link == nil && temp.routes > 0 && t.localRoute(r.Key) == nil {
		// Its client has moved to another broker, and made it again there.
		temp.mirrored = true
		t.changes = append(t.changes, Change{Kind: Mirror, Subscription: r.Subscription})
	}
	t.endUnused(r.Destination)
}

func (t *Table) endUnused(d message.Destination) {
	temp := t.temps[d]
	if temp == nil || temp.routes > 0 {
		return
	}
	delete(t.temps, d)
	if temp.mirrored {
		t.changes = append(t.changes, Change{Kind: Unmirror, Subscription: Subscription{Destination: d}})
	}
}

// Borrow mirrors a temporary destination that a message names, if nothing is known of
// it, and reports whether it did. A request can overtake the news of where its reply is
// to go, and a client refuses to send to what it has not heard of. Call GiveBack later.
func (t *Table) Borrow(d message.Destination, path []string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.temps[d] != nil {
		return false
	}
	t.temps[d] = &temporary{mirrored: true}
	t.changes = append(t.changes, Change{Kind: Mirror, Subscription: Subscription{Destination: d, Path: path}})
	return true
}

// GiveBack ends what Borrow began, unless the news has come since.
func (t *Table) GiveBack(d message.Destination) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endUnused(d)
}
