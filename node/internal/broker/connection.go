package broker

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

// connectionBudget is how many bytes of a connection's sends may wait for a commit or
// for space before its reader is stopped.
const connectionBudget = 16 << 20

// Connection is one client. Its methods are safe for concurrent use.
type Connection struct {
	b      *Broker
	info   *message.ConnectionInfo
	opts   ConnectOptions
	who    *Principal // nil if it is trusted
	since  time.Time
	serial uint64

	lastTag    atomic.Uint64
	unfinished atomic.Int64 // bytes of sends
	sends      atomic.Int64
	held       atomic.Int64 // sends that wait for space
	progress   signal       // raised when it is within its budget again, or has no held send left

	closeOnce sync.Once
	closed    atomic.Bool
	abortOnce sync.Once
	aborted   chan struct{} // closed when its sends are to wait for space no longer

	txMu         sync.Mutex
	transactions map[*Transaction]struct{} // open and not prepared

	// Broker.mu guards these.
	consumers   map[*Consumer]struct{}
	producers   map[*Producer]struct{}
	temporaries map[*address]struct{}
}

// Connect admits a client whose login has been checked. info.ID must be unique. A
// ClientID may be empty; one that is in use is refused, unless the holder has the
// same ID and user: that is a failover client's old connection, and it is evicted.
func (b *Broker) Connect(info message.ConnectionInfo, opts ConnectOptions) (*Connection, error) {
	if info.ID == "" {
		return nil, fmt.Errorf("%w: a connection needs an ID", ErrIllegalState)
	}
	c := &Connection{
		b: b, info: &info, opts: opts, since: time.Now(), aborted: make(chan struct{}),
		consumers: map[*Consumer]struct{}{}, producers: map[*Producer]struct{}{}, temporaries: map[*address]struct{}{},
	}
	if !opts.Trusted {
		c.who = &c.opts.Principal
	}
	for {
		old, err := c.register()
		if err != nil {
			return nil, err
		}
		if old == nil {
			return c, nil
		}
		old.evict(fmt.Errorf("%w: its client has connected again, from %s", ErrClosed, info.ClientIP))
	}
}

// register adds the connection, or returns the older one that is in its way.
func (c *Connection) register() (old *Connection, err error) {
	b, info := c.b, c.info
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed() {
		return nil, ErrClosed
	}
	old = b.connections[info.ID]
	if old != nil && old.opts.Principal.Name != c.opts.Principal.Name {
		return nil, fmt.Errorf("%w: another user's connection has the ID %s; give each connection its own", ErrInvalidClientID, info.ID)
	}
	if holder := b.clientIDs[info.ClientID]; holder != nil && holder != old {
		return nil, fmt.Errorf("%w: client %q is already connected from %s; close that connection or use another client ID", ErrInvalidClientID, info.ClientID, holder.info.ClientIP)
	}
	if old != nil {
		return old, nil
	}
	c.serial = b.nextSerial()
	b.connections[info.ID] = c
	if info.ClientID != "" {
		b.clientIDs[info.ClientID] = c
	}
	if !c.opts.Silent {
		b.emit(Event{Kind: ConnectionAdded, Connection: info})
	}
	return nil, nil
}

// Info describes the connection.
func (c *Connection) Info() *message.ConnectionInfo { return c.info }

func (c *Connection) check() error {
	if c.closed.Load() || c.b.closed() {
		return ErrClosed
	}
	return nil
}

// Close ends a connection that said goodbye. Its consumers are closed with lastSeen,
// its open transactions rolled back and its temporary destinations removed.
func (c *Connection) Close(lastSeen uint64) { c.end(lastSeen, true) }

// Abort ends a connection that was lost: all that it held counts as delivered, and
// what it stored is remembered, for its resends.
func (c *Connection) Abort() { c.end(SeenAll, false) }

// Withdraw fails the sends that still wait for space after Close. It is for a client that
// has stopped waiting for their outcome, and could otherwise pile them up by coming back.
func (c *Connection) Withdraw() { c.abortOnce.Do(func() { close(c.aborted) }) }

func (c *Connection) evict(cause error) {
	if c.end(SeenAll, false) && c.opts.Evicted != nil {
		c.opts.Evicted(cause)
	}
}

// end returns once the connection has ended, and reports whether this call did it.
func (c *Connection) end(lastSeen uint64, clean bool) (ended bool) {
	c.closeOnce.Do(func() {
		ended = true
		c.closed.Store(true)
		if !clean {
			c.Withdraw()
		}
		// Acknowledgements go back to their consumers first, so that each queue gets all back in order.
		c.txMu.Lock()
		open := slices.Collect(maps.Keys(c.transactions))
		c.txMu.Unlock()
		for _, t := range open {
			t.abandon(clean)
		}
		for _, p := range c.leave(lastSeen) {
			p.forget(clean)
		}
		c.progress.raise()
	})
	return ended
}

func (c *Connection) leave(lastSeen uint64) []*Producer {
	b := c.b
	b.mu.Lock()
	defer b.mu.Unlock()
	// All stop before any returns its messages, or its siblings would be handed them.
	consumers := slices.SortedFunc(maps.Keys(c.consumers), func(x, y *Consumer) int { return int(x.reader.serial) - int(y.reader.serial) })
	held := make([][]*entry, len(consumers))
	for i, consumer := range consumers {
		held[i], _ = consumer.stop(lastSeen)
	}
	for i, consumer := range consumers {
		consumer.leave(held[i])
	}
	producers := slices.SortedFunc(maps.Keys(c.producers), func(x, y *Producer) int { return int(x.serial) - int(y.serial) })
	for _, p := range producers {
		p.leave()
	}
	for a := range c.temporaries {
		b.removeAddress(a, false)
	}
	delete(b.connections, c.info.ID)
	delete(b.clientIDs, c.info.ClientID)
	if !c.opts.Silent {
		b.emit(Event{Kind: ConnectionRemoved, Connection: c.info})
	}
	return producers
}

// Flush calls done once all that was submitted so far is committed: acknowledgements,
// durable subscriptions, removals. Call it before the reply to a goodbye, a durable
// AddConsumer, Unsubscribe or RemoveDestination. After Close it also waits for the
// sends that are held back, so that a client cannot outrun flow control by reconnecting.
func (c *Connection) Flush(done func(error)) {
	if !c.closed.Load() || c.held.Load() == 0 {
		c.b.journal.barrier(done)
		return
	}
	waiting := c.b.spawn(func() {
		for progress := c.progress.next(); c.held.Load() > 0 && !c.b.closed(); progress = c.progress.next() {
			select {
			case <-progress:
			case <-c.b.ctx.Done():
			}
		}
		c.b.journal.barrier(done)
	})
	if !waiting {
		done(ErrClosed)
	}
}

// Throttle returns nil while the connection's unfinished sends are within its budget.
// Otherwise the reader waits for the channel to close before it reads on.
func (c *Connection) Throttle() <-chan struct{} {
	if !c.overBudget() {
		return nil
	}
	progress := c.progress.next()
	if !c.overBudget() || c.closed.Load() {
		return nil
	}
	return progress
}

// overBudget spares a single send of any size: its sender may be about to make room for it.
func (c *Connection) overBudget() bool {
	return c.unfinished.Load() > connectionBudget && c.sends.Load() > 1
}

func (c *Connection) begun(weight int64) {
	c.unfinished.Add(weight)
	c.sends.Add(1)
}

// finished ends a send.
func (c *Connection) finished(weight int64, done func(error), err error) {
	left, sends := c.unfinished.Add(-weight), c.sends.Add(-1)
	if left <= connectionBudget*3/4 || sends <= 1 {
		c.progress.raise()
	}
	switch {
	case done != nil:
		done(err)
	case err != nil && c.opts.Failed != nil:
		c.opts.Failed(err)
	}
}

// AddDestination creates a destination, if it is missing. A temporary one belongs to this connection.
func (c *Connection) AddDestination(d message.Destination) error {
	return c.changeDestinations(d, func(d message.Destination, a *address) (err error) {
		switch {
		case a != nil && d.IsTemporary() && a.origin.owner == nil:
			// Its failover client has moved here from the broker that it was mirrored from.
			if a.origin.connection != "" && a.origin.connection != c.info.ID {
				return fmt.Errorf("%w: %s belongs to a connection of another broker; choose another name", ErrInvalidDestination, d)
			}
			a.origin, c.temporaries[a] = origin{owner: c, connection: c.info.ID}, struct{}{}
			c.b.emit(a.event(DestinationAdded))
		case a != nil:
		case d.IsTemporary():
			if a, err = c.b.createAddress(d, origin{owner: c, connection: c.info.ID}, false); err == nil {
				c.temporaries[a] = struct{}{}
			}
		default:
			_, err = c.b.createAddress(d, origin{}, false)
		}
		return err
	})
}

// RemoveDestination removes a destination and its messages, unless it has a consumer that is no bridge.
func (c *Connection) RemoveDestination(d message.Destination) error {
	return c.changeDestinations(d, func(d message.Destination, a *address) error {
		switch {
		case a == nil:
			return nil
		case d.IsTemporary() && a.origin.owner != c && !c.opts.Trusted:
			return fmt.Errorf("%w: %s belongs to another connection, which alone may delete it", ErrInvalidDestination, d)
		}
		return c.b.destroy(a)
	})
}

func (c *Connection) changeDestinations(d message.Destination, change func(message.Destination, *address) error) error {
	b := c.b
	members, err := b.sendable(d)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := c.check(); err != nil {
		return err
	}
	if err := b.allowedEach(c.who, Admin, members); err != nil {
		return err
	}
	for _, member := range members {
		if err := change(member, b.addresses.get(member)); err != nil {
			return err
		}
	}
	return nil
}

// Unsubscribe removes a durable subscription of this client ID or, if name is
// ADDRESS::SUBSCRIPTION, a shared one.
func (c *Connection) Unsubscribe(name string) error {
	b := c.b
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := c.check(); err != nil {
		return err
	}
	key := message.SubscriptionKey{ClientID: c.info.ClientID, Name: name}
	if b.named[key] == nil && isShared(message.NewTopic(name)) {
		key.ClientID = ""
	}
	return b.unsubscribe(key, c.who)
}
