package broker

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/proto/message"
)

// Producer sends messages. Those that it sends to one destination stay in order.
type Producer struct {
	conn    *Connection
	info    *message.ProducerInfo
	history *history // nil unless its client resends
	named   atomic.Pointer[resolved]

	// Broker.mu guards these.
	serial    uint64
	announced []message.Destination

	holding  atomic.Bool // lastHeld is not empty
	mu       sync.Mutex
	lastHeld map[message.Destination]*heldSend
}

// resolved is a name that has been checked and authorized.
type resolved struct {
	name      message.Destination
	under     *settings
	addresses []*address
}

// send is one call of Send.
type send struct {
	message *message.Message
	tx      *Transaction
	done    func(error)
	weight  int64
}

// AddProducer adds a producer. With no destination it is anonymous and raises no events.
func (c *Connection) AddProducer(info message.ProducerInfo) (*Producer, error) {
	b := c.b
	var members []message.Destination
	if !info.Destination.IsZero() {
		var err error
		if members, err = b.sendable(info.Destination); err != nil {
			return nil, err
		}
	}
	p := &Producer{conn: c, info: &info}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := cmp.Or(c.check(), b.allowedEach(c.who, Write, members)); err != nil {
		return nil, err
	}
	for _, d := range members {
		// A failover client restores producers of temporary destinations that have gone; their sends fail.
		if _, err := b.ensureAddress(d, false); err != nil && !d.IsTemporary() {
			return nil, err
		}
	}
	if c.info.FaultTolerant {
		p.history = b.resends.claim(info.ID)
	}
	p.serial = b.nextSerial()
	b.producers[p], c.producers[p] = struct{}{}, struct{}{}
	if !c.opts.Silent {
		p.announced = members
	}
	for _, d := range p.announced {
		b.emit(Event{Kind: ProducerAdded, Destination: d, Producer: p.info, Count: count(b.producerCounts, d, 1)})
	}
	return p, nil
}

// Close removes the producer. Its sends that wait for space still go ahead.
func (p *Producer) Close() {
	b := p.conn.b
	b.mu.Lock()
	_, open := b.producers[p]
	if open {
		p.leave()
	}
	b.mu.Unlock()
	if open {
		p.forget(true)
	}
}

// leave takes the producer out of the registry. The caller holds Broker.mu.
func (p *Producer) leave() {
	b := p.conn.b
	delete(b.producers, p)
	delete(p.conn.producers, p)
	for _, d := range p.announced {
		b.emit(Event{Kind: ProducerRemoved, Destination: d, Producer: p.info, Count: count(b.producerCounts, d, -1)})
	}
}

func (p *Producer) forget(clean bool) {
	if p.history != nil {
		p.conn.b.releaseHistory(p.history, clean)
	}
}

// Send takes over m, whose ID and Destination are set, and routes it, within tx if that
// is not nil. done is called exactly once, possibly before Send returns, when the message
// is safe or refused. With a nil done nothing is confirmed, which is cheaper, and errors
// go to ConnectOptions.Failed.
func (p *Producer) Send(m *message.Message, tx *Transaction, done func(error)) {
	c := p.conn
	s := send{message: m, done: done, weight: int64(m.Size())}
	c.begun(s.weight)
	err := c.check()
	if err == nil && tx != nil {
		if err = tx.expect(); err == nil {
			s.tx = tx
		}
	}
	if err == nil {
		err = c.stamp(m)
	}
	if err != nil {
		p.refuse(s, err)
		return
	}
	if p.holding.Load() && p.holdBack(s, false) {
		return
	}
	if short := p.attempt(s, false); short != nil {
		p.lacksSpace(s, short)
	}
}

// stamp checks a client's message and fills in what the broker knows.
func (c *Connection) stamp(m *message.Message) error {
	cfg := c.b.Config()
	if len(m.Properties) > 0 {
		if n := m.Properties.Len(); n > cfg.Limits.MaxHeaders {
			return fmt.Errorf("%w: a message has %d properties and %d are allowed; send fewer or raise maxHeaders", ErrLimit, n, cfg.Limits.MaxHeaders)
		}
		if err := m.Properties.Validate(); err != nil {
			return fmt.Errorf("%w: its properties cannot be read: %w", ErrInvalidMessage, err)
		}
		if _, _, err := c.b.scheduleOf(m); err != nil {
			return err
		}
	}
	m.Priority, m.Redeliveries = min(m.Priority, message.MaxPriority), max(0, m.Redeliveries)
	m.BrokerInTime = unixMilli()
	if c.opts.Network {
		return nil
	}
	if cfg.PopulateJMSXUserID {
		m.UserID = cmp.Or(c.opts.Principal.Name, c.info.UserName)
		if _, claimed := m.Properties.Get("JMSXUserID"); claimed {
			m.Properties = m.Properties.Without("JMSXUserID")
		}
	}
	if cfg.PopulateJMSXAppID && c.info.ClientID != "" {
		setProperty(m, "JMSXAppID", c.info.ClientID)
	}
	return nil
}

func (p *Producer) refuse(s send, err error) {
	if s.tx == nil {
		p.conn.finished(s.weight, s.done, err)
		return
	}
	proceed := s.tx.arrived(nil, err)
	p.conn.finished(s.weight, s.done, err)
	proceed()
}

// resolve returns the destinations that a name lists, if this producer may send to them all.
func (p *Producer) resolve(name message.Destination) ([]*address, error) {
	b := p.conn.b
	under := b.settings.Load()
	if known := p.named.Load(); known != nil && known.name == name && known.under == under && !anyRemoved(known.addresses) {
		return known.addresses, nil
	}
	members, err := b.sendable(name)
	if err == nil {
		err = b.allowedEach(p.conn.who, Write, members)
	}
	if err != nil {
		return nil, err
	}
	known := &resolved{under: under, addresses: make([]*address, len(members))}
	for i, d := range members {
		if known.addresses[i], err = b.address(d, false); err != nil {
			return nil, err
		}
	}
	if known.name = known.addresses[0].dest; known.name != name {
		known.name = cloneDestination(name)
	}
	p.named.Store(known)
	return known.addresses, nil
}

func anyRemoved(addresses []*address) bool {
	for _, a := range addresses {
		if a.removed.Load() {
			return true
		}
	}
	return false
}

// attempt ends a send one way or the other, unless it has to wait for space.
func (p *Producer) attempt(s send, waited bool) *shortage {
	b, m := p.conn.b, s.message
	named, err := p.resolve(m.Destination)
	if err != nil {
		p.refuse(s, err)
		return nil
	}
	if m.Destination == schedulerTopic {
		p.manageSchedule(s)
		return nil
	}
	remembered := p.history != nil && s.tx == nil && m.ID.Producer == p.info.ID
	w := b.newBatch()
	var short *shortage
	when, scheduled, _ := b.scheduleOf(m) // stamp has checked it
	switch {
	case remembered && m.Persistent && p.history.has(m.ID.Sequence): // a resend needs no space
	case scheduled:
		short = b.storeShortage(named[0])
	default:
		if err = w.route(m, named, routing{forwardOwn: true}); err == nil {
			short = w.shortage(waited)
		}
	}
	if err != nil || short != nil || s.tx != nil {
		w.recycle()
		switch {
		case err != nil:
			p.refuse(s, err)
		case short == nil:
			p.enlist(s)
		}
		return short
	}
	w.done, w.sender, w.weight = s.done, p.conn, s.weight
	submit := func() bool {
		if scheduled {
			w.schedule(m, when)
		}
		return w.submit()
	}
	var started bool
	if remembered {
		started = p.history.storeOnce(w, m, submit)
	} else {
		started = submit()
	}
	if !started {
		w.finish(nil)
	}
	return nil
}

// enlist adds an admitted send to its transaction.
func (p *Producer) enlist(s send) {
	if err := s.tx.fits(s.weight); err != nil {
		p.refuse(s, err)
		return
	}
	if id := s.message.ID; p.history != nil && id.Producer == p.info.ID {
		p.history.pass(id.Sequence)
	}
	proceed := s.tx.arrived(s.message, nil)
	p.conn.finished(s.weight, s.done, nil)
	proceed()
}
