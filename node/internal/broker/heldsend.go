package broker

import (
	"cmp"
	"fmt"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

// spacePoll is how often a held send looks again at the disk, which raises no signal.
const spacePoll = 100 * time.Millisecond

// heldSend waits for space, or behind its producer's earlier held sends to any of the
// same destinations. It counts as held until it has been submitted, so none can overtake it.
type heldSend struct {
	send
	since   time.Time
	members []message.Destination

	// Producer.mu guards these.
	ahead  int
	behind []*heldSend
}

// holdBack reports whether it has taken over s: if an earlier send is in its way, or always.
func (p *Producer) holdBack(s send, always bool) bool {
	members, _ := p.conn.b.members(s.message.Destination) // a bad name has none, and is refused in its turn
	h := &heldSend{send: s, since: time.Now(), members: members}
	p.mu.Lock()
	for _, d := range members {
		if last := p.lastHeld[d]; last != nil {
			last.behind = append(last.behind, h)
			h.ahead++
		}
	}
	first := h.ahead == 0
	if first && !always {
		p.mu.Unlock()
		return false
	}
	if p.lastHeld == nil {
		p.lastHeld = map[message.Destination]*heldSend{}
	}
	for _, d := range members {
		p.lastHeld[d] = h
	}
	p.holding.Store(true)
	p.conn.held.Add(1)
	p.mu.Unlock()
	if first {
		p.startHeld(h)
	}
	return true
}

// lacksSpace holds back a send that has found no space, or refuses it.
func (p *Producer) lacksSpace(s send, short *shortage) {
	p.advise(short, true)
	if patience, limited := p.conn.b.patience(short); limited && patience == 0 {
		p.refuse(s, short.err())
		return
	}
	p.holdBack(s, true)
}

func (p *Producer) startHeld(h *heldSend) {
	if !p.conn.b.spawn(func() { p.runHeld(h) }) {
		p.runHeld(h) // refuses them all
	}
}

// runHeld ends a send that nothing is ahead of, and then those that were waiting only for it.
func (p *Producer) runHeld(h *heldSend) {
	for {
		p.await(h)
		free := p.release(h)
		if len(free) == 0 {
			return
		}
		for _, other := range free[1:] {
			p.startHeld(other)
		}
		h = free[0]
	}
}

// release returns the sends that now have none ahead of them.
func (p *Producer) release(h *heldSend) (free []*heldSend) {
	p.mu.Lock()
	for _, d := range h.members {
		if p.lastHeld[d] == h {
			delete(p.lastHeld, d)
		}
	}
	p.holding.Store(len(p.lastHeld) > 0)
	for _, next := range h.behind {
		if next.ahead--; next.ahead == 0 {
			free = append(free, next)
		}
	}
	h.behind = nil // or the first of a long wait would keep all that have followed it
	p.mu.Unlock()
	if p.conn.held.Add(-1) == 0 {
		p.conn.progress.raise()
	}
	return free
}

// patience returns how long a send may wait, and whether that is limited.
func (b *Broker) patience(short *shortage) (time.Duration, bool) {
	usage, policy := &b.Config().SystemUsage, short.address.policy.Load()
	if short.fatal != nil || usage.SendFailIfNoSpace || policy.SendFailIfNoSpace {
		return 0, true
	}
	timeout := cmp.Or(policy.SendFailIfNoSpaceAfterTimeout, usage.SendFailIfNoSpaceAfterTimeout)
	return timeout, timeout > 0
}

func (p *Producer) advise(short *shortage, first bool) {
	b, a := p.conn.b, short.address
	policy := a.policy.Load()
	if !a.wasFull.Swap(true) {
		if now := unixMilli(); now-a.loggedFull.Load() > time.Minute.Milliseconds() {
			a.loggedFull.Store(now)
			b.log.Warn("producers are held back or refused", "destination", a.dest.String(), "limit", short.limit)
		}
		if policy.AdvisoryWhenFull && b.watching(DestinationFull, a.dest) {
			b.observer.Observe(Event{Kind: DestinationFull, Destination: a.dest, Policy: policy, Cause: short.limit + ":" + a.dest.String()}, State{})
		}
	}
	if first && policy.AdvisoryForFastProducers && b.watching(FastProducer, a.dest) {
		b.observer.Observe(Event{Kind: FastProducer, Destination: a.dest, Policy: policy, Producer: p.info}, State{})
	}
}

// await ends one held send.
func (p *Producer) await(s *heldSend) {
	c := p.conn
	var watched *meter
	for {
		var freed <-chan struct{}
		if watched != nil {
			freed = watched.freed.next()
		}
		if err := p.cancelled(s.send); err != nil {
			p.refuse(s.send, err)
			return
		}
		short := p.attempt(s.send, true)
		if short == nil {
			return
		}
		p.advise(short, false)
		wait := spacePoll
		if patience, limited := c.b.patience(short); limited {
			if wait = min(wait, patience-time.Since(s.since)); wait <= 0 {
				p.refuse(s.send, short.err())
				return
			}
		}
		if watched != short.meter { // look again, now with the signal in hand
			watched = short.meter
			continue
		}
		short.address.heldSends.Add(1)
		timer := time.NewTimer(wait)
		select {
		case <-freed:
		case <-timer.C:
		case <-c.aborted:
		case <-c.b.ctx.Done():
		}
		timer.Stop()
		short.address.heldSends.Add(-1)
	}
}

// cancelled says why a held send need wait no longer. A clean close is no reason.
func (p *Producer) cancelled(s send) error {
	select {
	case <-p.conn.aborted:
		return ErrClosed
	case <-p.conn.b.ctx.Done():
		return ErrClosed
	default:
	}
	if s.tx != nil && s.tx.ended() {
		return fmt.Errorf("%w while a message to %s waited for space", ErrRolledBack, s.message.Destination)
	}
	return nil
}
