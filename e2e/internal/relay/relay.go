// Package relay forwards TCP connections on loopback and breaks them on request,
// so that tests can partition processes without root. It is not offered to users.
//
// Invariant: a connection never delivers bytes out of order or with a gap. One
// that has lost any is closed before it would deliver more.
package relay

import (
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Direction is a set of ways through a relay.
type Direction uint8

const (
	// ToTarget is from whoever dialled the relay to its target.
	ToTarget Direction = 1 << iota
	// FromTarget is the way back.
	FromTarget
	// Both is both ways.
	Both = ToTarget | FromTarget
)

// openingBytes is how much of a connection's start a Fault's filter sees.
const openingBytes = 1 << 10

// maxUnderWay is how many reads of one connection may be on their way in each direction.
const maxUnderWay = 1 << 10

// Fault is how a relay misbehaves. The zero value is not at all.
type Fault struct {
	// Hold stalls these directions, as a partition does. They resume afterwards.
	Hold Direction
	// Drop discards what goes in these directions. A connection that lost
	// something is closed when the fault ends.
	Drop Direction
	// Delay is how long bytes take in each direction. It leaves the bandwidth alone.
	Delay time.Duration
	// Allowance, if set, is given the first bytes of each new connection, and returns how many
	// its dialler may hear before it is closed. It is called for one connection at a time.
	Allowance func(opening []byte) int
	// Refuse closes every connection, old or new.
	Refuse bool
	// Only, if set, limits Hold, Drop and Delay to the connections for which it
	// returns true, given the first bytes that the dialler has sent.
	Only func(opening []byte) bool
}

// Relay listens on a port of its own and forwards to one target.
type Relay struct {
	target   string
	listener net.Listener
	workers  sync.WaitGroup
	accepted atomic.Int64
	passed   [Both]atomic.Int64

	mu      sync.Mutex
	changed *sync.Cond
	fault   Fault
	links   map[*link]struct{}
}

// link is one relayed connection. Its fields are guarded by Relay.mu.
type link struct {
	dialler, target net.Conn
	opening         []byte
	allowance       int // bytes that the dialler may still hear
	lossy, closed   bool
}

// New starts a relay to target, a loopback address. It stops with the test.
func New(t testing.TB, target string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("start a relay: %v", err)
	}
	r := &Relay{target: target, listener: listener, links: map[*link]struct{}{}}
	r.changed = sync.NewCond(&r.mu)
	r.workers.Go(r.accept)
	t.Cleanup(func() {
		_ = listener.Close()
		r.Cut()
		r.workers.Wait()
	})
	return r
}

// Address is the host:port to dial in place of the target.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// URL is Address as a network connector or a Java client names it.
func (r *Relay) URL() string { return "tcp://" + r.Address() }

// Accepted counts the connections that were made to the relay.
func (r *Relay) Accepted() int64 { return r.accepted.Load() }

// Passed counts the bytes that were forwarded in ToTarget or FromTarget.
func (r *Relay) Passed(d Direction) int64 { return r.passed[d].Load() }

// Set replaces the present fault.
func (r *Relay) Set(f Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = f
	for l := range r.links {
		if f.Refuse || l.lossy {
			r.close(l)
		}
	}
	r.changed.Broadcast()
}

// Cut closes every connection, and refuses new ones until Heal.
func (r *Relay) Cut() { r.Set(Fault{Refuse: true}) }

// Blackhole silently discards all that goes in d, until Heal.
func (r *Relay) Blackhole(d Direction) { r.Set(Fault{Drop: d}) }

// Heal ends the fault.
func (r *Relay) Heal() { r.Set(Fault{}) }

func (r *Relay) close(l *link) {
	l.closed = true
	_, _ = l.dialler.Close(), l.target.Close()
	delete(r.links, l)
	r.changed.Broadcast()
}

func (r *Relay) accept() {
	for {
		dialler, err := r.listener.Accept()
		if err != nil {
			return
		}
		r.accepted.Add(1)
		r.workers.Go(func() { r.connect(dialler) })
	}
}

func (r *Relay) connect(dialler net.Conn) {
	r.mu.Lock()
	refused := r.fault.Refuse
	r.mu.Unlock()
	if refused {
		_ = dialler.Close()
		return
	}
	target, err := net.DialTimeout("tcp", r.target, 10*time.Second)
	if err != nil {
		_ = dialler.Close()
		return
	}
	l := &link{dialler: dialler, target: target, allowance: math.MaxInt}
	r.mu.Lock()
	r.links[l] = struct{}{}
	if r.fault.Refuse {
		r.close(l)
	}
	r.mu.Unlock()
	r.workers.Go(func() { r.forward(l, FromTarget, target, dialler) })
	r.forward(l, ToTarget, dialler, target)
}

// chunk is one read on its way.
type chunk struct {
	data []byte
	due  time.Time
	last bool // the connection ends after it
}

func (r *Relay) forward(l *link, d Direction, from, to net.Conn) {
	underWay := make(chan chunk, maxUnderWay)
	defer close(underWay)
	r.workers.Go(func() { r.deliver(l, d, underWay, to) })
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		if pass, delay := r.admit(l, d, buf[:n]); pass { // or else the end of the stream is lost too
			n, spent := r.allow(l, d, n)
			underWay <- chunk{slices.Clone(buf[:n]), time.Now().Add(delay), spent || err != nil}
		}
		if err != nil {
			return
		}
	}
}

func (r *Relay) deliver(l *link, d Direction, underWay <-chan chunk, to net.Conn) {
	for c := range underWay {
		time.Sleep(time.Until(c.due))
		n, err := to.Write(c.data)
		r.passed[d].Add(int64(n))
		if c.last || err != nil {
			r.mu.Lock()
			r.close(l)
			r.mu.Unlock()
		}
	}
}

// allow returns how many of n bytes are within the connection's allowance, and whether that is now spent.
func (r *Relay) allow(l *link, d Direction, n int) (allowed int, spent bool) {
	if d == ToTarget {
		return n, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	allowed = min(n, l.allowance)
	l.allowance -= allowed
	return allowed, l.allowance == 0
}

// admit waits while data is held, and then says whether it goes through.
func (r *Relay) admit(l *link, d Direction, data []byte) (pass bool, delay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d == ToTarget {
		if r.fault.Allowance != nil && len(l.opening) == 0 && len(data) > 0 {
			l.allowance = r.fault.Allowance(data)
		}
		l.opening = append(l.opening, data[:min(len(data), openingBytes-len(l.opening))]...)
	}
	for !l.closed {
		f := r.fault
		switch {
		case f.Only != nil && !f.Only(l.opening):
			return true, 0
		case f.Drop&d != 0:
			l.lossy = true
			return false, 0
		case f.Hold&d == 0:
			return true, f.Delay
		}
		r.changed.Wait()
	}
	return false, 0
}
