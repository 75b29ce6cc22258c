package broker

import (
	"cmp"
	"fmt"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

// spacePoll is how often a held send looks again at the disk, which raises no signal.
const spacePoll = 100 * time.Millisecond

// shortage is why a send cannot go ahead.
type shortage struct {
	address *address
	limit   string // the setting
	meter   *meter // says when there is room, if memory is short
	fatal   error  // waiting is not allowed
}

func (s *shortage) err() error {
	if s.fatal != nil {
		return fmt.Errorf("%w for a message to %s: %w", ErrNoSpace, s.address.dest, s.fatal)
	}
	return fmt.Errorf("%w for a message to %s: %s is reached; consume what is waiting, or raise it", ErrNoSpace, s.address.dest, s.limit)
}

// shortage returns the first limit that the plan would pass, or nil.
func (w *batch) shortage(waited bool) *shortage {
	b := w.b
	for i := range w.stops {
		s := &w.stops[i]
		a, boxes := s.address, w.boxes[s.first:s.end]
		tight := min(a.memory.spare(), b.memory.spare()) <= int64(s.message.Size()+len(boxes)*entrySize)
		storeChecked := false
		for _, m := range boxes {
			if !tight && (storeChecked || !s.message.Persistent) {
				break
			}
			stored := b.keeps(m, s.message)
			var short *shortage
			if stored && !storeChecked {
				short, storeChecked = b.storeShortage(a), true
			}
			if short == nil && tight {
				short = b.memoryShortage(a, m, stored)
			}
			if short != nil {
				return short
			}
		}
		if !waited && a.wasFull.Load() {
			a.wasFull.Store(false)
		}
	}
	return nil
}

func (b *Broker) storeShortage(a *address) *shortage {
	if err := b.store.Full(); err != nil {
		return &shortage{address: a, limit: "the disk", fatal: err}
	}
	if b.storeRoom() == 0 {
		return &shortage{address: a, limit: "storeUsage"}
	}
	return nil
}

func (b *Broker) storeRoom() int64 {
	return roomBelow(int64(b.Config().SystemUsage.StoreUsage), b.store.Usage().Bytes)
}

func (b *Broker) tempRoom() int64 {
	if b.spill == nil || b.store.Full() != nil {
		return 0
	}
	return roomBelow(int64(b.Config().SystemUsage.TempUsage), b.spill.Usage().Bytes)
}

// memoryShortage applies while memory is tight. A destination that holds nothing is
// never held back for what others hold.
func (b *Broker) memoryShortage(a *address, m *mailbox, stored bool) *shortage {
	switch {
	case m.confined(stored):
		if a.memory.full() {
			return &shortage{address: a, limit: "memoryLimit", meter: &a.memory}
		}
		if b.memory.full() && a.memory.used.Load() > 0 {
			return &shortage{address: a, limit: "memoryUsage", meter: &a.memory}
		}
	case !stored && b.tempRoom() == 0 && m.backlogged():
		return &shortage{address: a, limit: "tempUsage", meter: &a.memory, fatal: b.store.Full()}
	}
	return nil
}

func (m *mailbox) backlogged() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.q.Waiting() > 0
}

// Room returns how many bytes d, with all that it routes to, can take before producers would be held back.
func (b *Broker) Room(d message.Destination) int64 {
	if b.store.Full() != nil {
		return 0
	}
	room := b.storeRoom()
	if b.spill != nil {
		room = min(room, max(b.tempRoom(), b.memory.spare()))
	}
	a := b.addresses.get(d)
	if a == nil {
		return room
	}
	w := b.newBatch()
	defer w.recycle()
	w.reach(a)
	if route := b.routeOf(a); route != nil {
		probe := &message.Message{Destination: d}
		for _, target := range route.Targets(probe, nil) {
			target.SelectorAware = false
			_ = w.reachTarget(probe, a, target, routing{always: true}) // only the limit could refuse it
		}
	}
	for _, each := range w.reached {
		confined := each.policy.Load().VMCursor && each.policy.Load().ProducerFlowControl // its outboxes too
		if each.box != nil {
			confined = each.box.confined(false)
		}
		for _, s := range each.subscribers.load() {
			confined = confined || s.box.confined(false)
		}
		if confined {
			room = min(room, each.memory.room())
			if each.memory.used.Load() > 0 {
				room = min(room, b.memory.room())
			}
		}
	}
	return room
}

// line is the sends of one producer to one name that wait for space, oldest first.
// A send stays in it until it has been submitted, so that none can overtake.
type line struct {
	sends []heldSend // Producer.mu guards it
}

type heldSend struct {
	send
	since time.Time
}

func (p *Producer) joinLine(s send) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lines[s.message.Destination]
	if l != nil {
		l.sends = append(l.sends, heldSend{s, time.Now()})
	}
	return l != nil
}

// startLine holds back a send that has found no space, or refuses it.
func (p *Producer) startLine(s send, short *shortage) {
	c, name := p.conn, s.message.Destination
	p.advise(short, true)
	if patience, limited := c.b.patience(short); limited && patience == 0 {
		p.refuse(s, short.err())
		return
	}
	p.mu.Lock()
	l := p.lines[name]
	running := l != nil // another goroutine has sent with this producer meanwhile
	if !running {
		if p.lines == nil {
			p.lines = map[message.Destination]*line{}
		}
		l = &line{}
		p.lines[name] = l
		p.holding.Store(true)
		c.lines.Add(1)
	}
	l.sends = append(l.sends, heldSend{s, time.Now()})
	p.mu.Unlock()
	if !running && !c.b.spawn(func() { p.runLine(name, l) }) {
		p.runLine(name, l) // refuses them all
	}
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

func (p *Producer) runLine(name message.Destination, l *line) {
	for {
		p.mu.Lock()
		if len(l.sends) == 0 {
			delete(p.lines, name)
			p.holding.Store(len(p.lines) > 0)
			p.mu.Unlock()
			p.conn.lines.Add(-1)
			p.conn.progress.raise()
			return
		}
		next := l.sends[0]
		l.sends[0], l.sends = heldSend{}, l.sends[1:]
		p.mu.Unlock()
		p.await(next)
	}
}

// await ends one held send.
func (p *Producer) await(s heldSend) {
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
