package demand

import (
	"slices"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

// A message waits at a broker before it starts a new journey, twice as long each time,
// so that consumers which come and go cannot keep a backlog on the move.
const (
	firstRestartWait   = 100 * time.Millisecond
	longestRestartWait = 30 * time.Second
)

// Wants reports whether a queue's message is for a Demand. If it is not, a Recheck
// follows when that changes, unless only time stands in the way: then wait is positive.
func (t *Table) Wants(d *Demand, m *message.Message, now func() time.Time) (wanted bool, wait time.Duration) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if d.onward(m) {
		return true, 0
	}
	if len(m.Path()) > 0 && d.hasConsumerFor(m) && !t.served(m) {
		if allowed, delay := t.rules.Replay(m.Destination); allowed {
			backoff := min(firstRestartWait<<min(m.Route.Journeys, 16), longestRestartWait)
			if wait = time.UnixMilli(m.BrokerInTime).Add(max(delay, backoff)).Sub(now()); wait <= 0 {
				return true, 0
			}
		}
	}
	d.declined.Store(true)
	return false, wait
}

func (r *route) takesOnward(m *message.Message) bool {
	return r.continues(m.Path()) && r.covers(m.Destination) && r.wants(m)
}

func (d *Demand) onward(m *message.Message) bool {
	return slices.ContainsFunc(d.routes, func(r *route) bool { return r.takesOnward(m) })
}

func (d *Demand) hasConsumerFor(m *message.Message) bool {
	return slices.ContainsFunc(d.routes, func(r *route) bool { return !r.Static && r.covers(m.Destination) && r.wants(m) })
}

// served reports whether a consumer here, or further on within its journey, wants m.
func (t *Table) served(m *message.Message) bool {
	var buffer [8]*route
	return slices.ContainsFunc(t.local.Match(m.Destination, buffer[:0]), func(r *route) bool { return r.wants(m) }) ||
		slices.ContainsFunc(t.remote.Match(m.Destination, buffer[:0]), func(r *route) bool { return r.takesOnward(m) })
}

// Depart returns the route that m has as it leaves this broker for d, or from an outbox if d is nil.
func (t *Table) Depart(d *Demand, m *message.Message) message.Route {
	var route message.Route
	if m.Route != nil {
		route = *m.Route
	}
	if d != nil && len(route.Path) > 0 {
		t.mu.RLock()
		if !d.onward(m) {
			route.Path = nil
			route.Journeys++
		}
		t.mu.RUnlock()
	}
	if len(route.Path) == 0 {
		route.Path = t.alone
	} else {
		route.Path = append(slices.Clip(route.Path), t.self)
	}
	return route
}
