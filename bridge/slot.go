package bridge

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	discoverEvery = 200 * time.Millisecond
	reportEvery   = time.Minute // an address that keeps failing is logged this often
	// A link that lasted for steadyAfter is dialled again after promptRetry at most.
	steadyAfter = 2 * time.Second
	promptRetry = 100 * time.Millisecond
)

var errLeft = errors.New("gossip reports that the broker has gone, or has a new master")

// slot is one remote broker that a connector wants a link to.
type slot struct {
	connector *Connector
	number    uint32 // tells it from the connector's other static slots
	addresses []Address
	member    string // the broker's ID, if gossip found it

	// The rest belongs to the engine's goroutine.
	link      *link // the last that it has had
	lastError error
	since     time.Time
}

// leadsTo reports whether the slot has dialled l, in this term or an earlier one.
func (s *slot) leadsTo(l *link) bool {
	r := l.record
	if !r.GetDialled() || r.GetConnector() != s.connector.Name {
		return false
	}
	if s.member != "" {
		return s.member == r.GetPeer().GetId()
	}
	return slices.ContainsFunc(s.addresses, func(a Address) bool { return a.String() == r.GetAddress() })
}

// connect keeps a connector's links up until ctx ends.
func (n *Network) connect(ctx context.Context, c *Connector) {
	var slots sync.WaitGroup
	for i, addresses := range c.Peers {
		slots.Go(func() { n.keepDialling(ctx, &slot{connector: c, number: uint32(i), addresses: addresses}) })
	}
	if c.Gossip && n.opts.Discover != nil {
		n.followGossip(ctx, c)
	}
	slots.Wait()
}

// followGossip keeps one slot for each other broker in the pool, at its present master.
func (n *Network) followGossip(ctx context.Context, c *Connector) {
	type followed struct {
		member Member
		stop   func()
	}
	var following []followed
	for ctx.Err() == nil {
		members := n.opts.Discover()
		following = slices.DeleteFunc(following, func(f followed) bool {
			gone := !slices.ContainsFunc(members, func(m Member) bool {
				return m.ID == f.member.ID && len(m.Addresses) > 0 && m.Addresses[0] == f.member.Addresses[0]
			})
			if gone {
				f.stop()
			}
			return gone
		})
		for _, m := range members {
			if m.ID != n.opts.Self.ID && len(m.Addresses) > 0 && !slices.ContainsFunc(following, func(f followed) bool { return f.member.ID == m.ID }) {
				s := &slot{connector: c, addresses: m.Addresses, member: m.ID}
				following = append(following, followed{m, n.spawn(ctx, errLeft, func(ctx context.Context) { n.keepDialling(ctx, s) })})
			}
		}
		sleep(ctx, discoverEvery)
	}
	for _, f := range following {
		f.stop()
	}
}

// keepDialling tries a slot's addresses in turn, and backs off after each round that fails.
func (n *Network) keepDialling(ctx context.Context, s *slot) {
	e := n.engine
	n.loop.post(func() { e.slots, s.since = append(e.slots, s), e.clock.now() })
	defer n.loop.post(func() { e.slots = without(e.slots, s) })
	var wait time.Duration
	reported := map[Address]time.Time{}
	for next := 0; ctx.Err() == nil; {
		steady := false
		for range s.addresses {
			address, began := s.addresses[next], time.Now()
			next = (next + 1) % len(s.addresses)
			linked, err := n.dial(ctx, s, address)
			if ctx.Err() != nil {
				return
			}
			n.loop.post(func() { s.lastError = err })
			if linked {
				clear(reported)
				steady = time.Since(began) >= steadyAfter
				if !errors.Is(err, errHalted) {
					wait = 0
				}
				break
			}
			if time.Since(reported[address]) >= reportEvery {
				reported[address] = time.Now()
				n.opts.Logger.Warn("bridge cannot connect, and will keep trying", "connector", s.connector.Name, "address", address.String(), "error", err)
			}
		}
		if steady {
			sleep(ctx, min(s.connector.Backoff.Initial, promptRetry))
			continue
		}
		wait = s.connector.Backoff.after(wait)
		sleep(ctx, wait-rand.N(wait/8+1)) // brokers that failed together do not retry together
	}
}

func sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
}
