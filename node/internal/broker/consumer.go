package broker

import (
	"sync"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

// Consumer receives messages from one or more queues.
type Consumer struct {
	reader reader
	conn   *Connection
	opts   ConsumerOptions
	sink   Sink
	// extendable lets deliveries that are received, but not consumed, leave the prefetch.
	extendable bool
	// urgent marks a watcher of temporary destinations. Its advisory must not be
	// overtaken by a message that names the destination, so it is sent at once.
	urgent  bool
	browsed chan struct{} // wakes a browser's goroutine

	mu         sync.Mutex
	closed     bool
	paused     bool
	prefetch   int
	head, tail *entry // what it holds, in order of delivery
	hint       *entry // where the next acknowledgement is likely to begin
	held       int
	counted    int // those of held that count against the prefetch
	starved    []*attachment
	pulling    bool
	pulls      uint64 // numbers the pulls, so that an old timer ends no new one
	pullTimer  *time.Timer

	dispatched, acknowledged int64
}

// Info describes the consumer. Prefetch is what the policy made of the client's.
func (c *Consumer) Info() *message.ConsumerInfo { return c.reader.info }

// hasRoom reports whether the consumer can take a message now. The caller holds mu.
func (c *Consumer) hasRoom() bool {
	switch {
	case c.closed:
		return false
	case c.urgent && c.prefetch > 0 && c.held < advisoryBacklog && (c.dispatched > 0 || !c.paused) && !c.opts.AutoAck:
		return true
	case c.paused:
		return false
	case c.opts.AutoAck:
		return true
	case c.prefetch == 0:
		return c.pulling
	}
	return c.counted < c.prefetch
}

// take delivers an entry, if there is room. The caller holds the queue's lock.
func (c *Consumer) take(a *attachment, e *entry, groupFirst bool) bool {
	m := a.box
	c.mu.Lock()
	if !c.hasRoom() {
		if !c.closed {
			c.starved = append(c.starved, a)
		}
		c.mu.Unlock()
		return false
	}
	msg := m.whole(e)
	if c.opts.AutoAck {
		c.deliver(e, msg, groupFirst)
		c.mu.Unlock()
		m.noticeConsumed(e, c.reader.info)
		m.autoAcked = append(m.autoAcked, e)
		return true
	}
	if !e.Data.shed {
		m.shed(e)
	}
	m.markDelivered(e)
	c.deliver(e, msg, groupFirst)
	c.mu.Unlock()
	return true
}

// deliver hands a message to the sink. The caller holds mu and has checked for room.
func (c *Consumer) deliver(e *entry, msg *message.Message, groupFirst bool) {
	tag := c.conn.lastTag.Add(1)
	c.dispatched++
	if c.opts.AutoAck {
		c.acknowledged++
	} else {
		c.hold(e, tag)
	}
	if c.pulling {
		c.endPull()
	}
	if !c.sink.Deliver(Delivery{Message: msg, Tag: tag, Redeliveries: e.Redeliveries, GroupFirst: groupFirst}) {
		c.paused = true
	}
}

func (c *Consumer) hold(e *entry, tag uint64) {
	d := &e.Data
	d.tag, d.received, d.tx, d.prev, d.next = tag, false, nil, c.tail, nil
	if c.tail == nil {
		c.head = e
	} else {
		c.tail.Data.next = e
	}
	c.tail = e
	c.held++
	c.counted++
}

// receive takes a held entry out of the prefetch.
func (c *Consumer) receive(e *entry) {
	if !e.Data.received {
		e.Data.received = true
		c.counted--
	}
}

func (c *Consumer) letGo(e *entry) {
	c.receive(e)
	d := &e.Data
	if d.prev == nil {
		c.head = d.next
	} else {
		d.prev.Data.next = d.next
	}
	if d.next == nil {
		c.tail = d.prev
	} else {
		d.next.Data.prev = d.prev
	}
	if c.hint == e {
		c.hint = d.next
	}
	d.prev, d.next = nil, nil
	c.held--
}

// refill offers the room that there is to the queues that found none. A queue that
// fills it goes to the back, so a wildcard's queues take turns.
func (c *Consumer) refill() {
	if c.browsed != nil {
		select {
		case c.browsed <- struct{}{}:
		default:
		}
		return
	}
	for {
		c.mu.Lock()
		if len(c.starved) == 0 || !c.hasRoom() {
			c.mu.Unlock()
			return
		}
		a := c.starved[0]
		if c.starved[0] = nil; len(c.starved) == 1 {
			c.starved = c.starved[:0]
		} else {
			c.starved = c.starved[1:]
		}
		c.mu.Unlock()
		a.wake()
	}
}

// Resume says that the sink has room again. It is cheap if the sink was not full.
func (c *Consumer) Resume() {
	c.mu.Lock()
	paused := c.paused
	c.paused = false
	c.mu.Unlock()
	if paused {
		c.refill()
	}
}

// SetPrefetch changes the prefetch.
func (c *Consumer) SetPrefetch(n int) {
	c.mu.Lock()
	c.prefetch = max(0, n)
	c.mu.Unlock()
	c.refill()
}

// Pull asks for one message for a consumer with prefetch 0. If none comes the sink
// gets End: at once for a negative timeout, never for zero.
func (c *Consumer) Pull(timeout time.Duration) {
	c.mu.Lock()
	if c.closed || c.prefetch > 0 {
		c.mu.Unlock()
		return
	}
	c.endPull()
	c.pulling = true
	pull := c.pulls
	giveUp := func() { c.conn.b.spawn(func() { c.giveUp(pull) }) }
	if timeout > 0 && c.browsed == nil {
		c.pullTimer = time.AfterFunc(timeout, giveUp)
	}
	c.mu.Unlock()
	c.refill()
	if timeout < 0 && c.browsed == nil && !c.answered(pull) {
		giveUp()
	}
}

func (c *Consumer) endPull() {
	c.pulling = false
	c.pulls++
	if c.pullTimer != nil {
		c.pullTimer.Stop()
		c.pullTimer = nil
	}
}

func (c *Consumer) answered(pull uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pulls != pull
}

// giveUp ends a pull, once it is sure that the disk has nothing for it either.
func (c *Consumer) giveUp(pull uint64) {
	for _, a := range c.reader.attachments() {
		a.box.catchUp(func() bool { return c.answered(pull) })
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pulls == pull {
		c.endPull()
		c.sink.End()
	}
}

// Close returns what the consumer holds. Deliveries with tags up to lastSeen count as redelivered.
func (c *Consumer) Close(lastSeen uint64) {
	b := c.conn.b
	b.mu.Lock()
	defer b.mu.Unlock()
	if held, open := c.stop(lastSeen); open {
		c.leave(held)
	}
}

// stop ends deliveries, and returns what no transaction has acknowledged.
func (c *Consumer) stop(lastSeen uint64) (held []*entry, open bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, false
	}
	c.closed, c.starved = true, nil
	c.endPull()
	for c.head != nil {
		e := c.head
		seen := e.Data.tag <= lastSeen || e.Data.received
		c.letGo(e)
		if e.Data.tx == nil && e.Data.box != nil {
			if seen {
				redeliver(e)
			}
			held = append(held, e)
		}
	}
	return held, true
}

// leave follows stop. The caller holds Broker.mu.
func (c *Consumer) leave(held []*entry) {
	delete(c.conn.consumers, c)
	c.reader.leave(held)
	c.refill() // ends a browser's goroutine
}

func redeliver(e *entry) { e.Redeliveries = min(e.Redeliveries, 1<<31-2) + 1 }
