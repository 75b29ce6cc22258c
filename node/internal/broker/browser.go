package broker

import (
	"slices"

	"github.com/skeinmq/skein/node/internal/broker/queue"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// position is a place in a queue's order of delivery. Lanes count down; below zero is the end.
type position struct {
	lane int
	seq  uint64
}

var queueHead = position{lane: queue.Lanes - 1}

const peekBatch = 512

// glimpse is an entry as peek saw it.
type glimpse struct {
	Browsed
	at    position
	shed  bool
	place place
	body  store.BodyID
}

func glimpseOf(e *entry, inFlight bool) glimpse {
	return glimpse{Browsed{e.Message, e.Redeliveries, inFlight}, position{int(e.Lane), e.Seq}, e.Data.shed, e.Data.place, e.Data.body}
}

func (m *mailbox) complete(g glimpse) Browsed {
	if g.shed {
		g.Message = m.reread(g.Message, g.place, g.body)
	}
	return g.Browsed
}

// peek returns the next few messages from a position, up to a sequence number, whether
// they wait or a consumer holds them. It changes nothing.
func (m *mailbox) peek(from position, until uint64) (seen []glimpse, next position, err error) {
	m.pageMu.Lock()
	defer m.pageMu.Unlock()
	lane, reached := uint8(from.lane), until+1
	m.mu.Lock()
	ready := m.q.Ready(lane, from.seq, peekBatch)
	if len(ready) == peekBatch {
		reached = min(reached, ready[peekBatch-1].Seq+1)
	}
	for _, e := range ready {
		seen = append(seen, glimpseOf(e, false))
	}
	for _, a := range m.q.Attached() {
		if c := attachmentOf(a).reader.consumer; c != nil {
			seen = c.glimpses(m, from, reached, seen)
		}
	}
	diskFrom, diskEnd := m.q.DiskRange(lane)
	diskFrom, diskEnd = max(diskFrom, from.seq), min(diskEnd, reached)
	spilled := m.spilled
	m.mu.Unlock()

	if diskFrom < diskEnd {
		entries, read, err := m.read(lane, diskFrom, diskEnd, spilled)
		if err != nil {
			return nil, from, m.b.fail(err)
		}
		if read < diskEnd {
			reached = read
		}
		m.mu.Lock()
		for _, e := range entries {
			if !m.q.IsPinned(e.Seq) {
				seen = append(seen, glimpseOf(e, false))
			}
		}
		m.mu.Unlock()
	}
	now := unixMilli()
	seen = slices.DeleteFunc(seen, func(g glimpse) bool { return g.at.seq >= reached || g.Message.ExpiredAt(now) })
	slices.SortFunc(seen, func(x, y glimpse) int { return int(int64(x.at.seq) - int64(y.at.seq)) })
	seen = slices.CompactFunc(seen, func(x, y glimpse) bool { return x.at == y.at })
	if reached > until {
		return seen, position{lane: from.lane - 1}, nil
	}
	return seen, position{from.lane, reached}, nil
}

func (c *Consumer) glimpses(of *mailbox, from position, end uint64, out []glimpse) []glimpse {
	c.mu.Lock()
	defer c.mu.Unlock()
	for e := c.head; e != nil; e = e.Data.next {
		if e.Data.box == of && int(e.Lane) == from.lane && e.Seq >= from.seq && e.Seq < end && e.Data.tx == nil {
			out = append(out, glimpseOf(e, true))
		}
	}
	return out
}

func (m *mailbox) lastSeq() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.q.LastSeq()
}

// startBrowsing shows a browser what its queues hold now. The caller holds Broker.mu.
func (c *Consumer) startBrowsing(shared message.SubscriptionKey) {
	r := &c.reader
	var boxes []*mailbox
	if s := r.b.named[shared]; s != nil {
		boxes = append(boxes, s.box)
	}
	for _, pattern := range r.members {
		for _, a := range r.b.matching(pattern) {
			if a.box != nil && !slices.Contains(boxes, a.box) {
				boxes = append(boxes, a.box)
			}
		}
	}
	ends := make([]uint64, len(boxes))
	for i, m := range boxes {
		ends[i] = m.lastSeq()
	}
	c.browsed = make(chan struct{}, 1)
	r.b.spawn(func() {
		for i, m := range boxes {
			if !c.browse(m, ends[i]) {
				return
			}
		}
		c.whenReady(func() bool { return !c.paused }, c.sink.End)
	})
}

func (c *Consumer) browse(m *mailbox, until uint64) (more bool) {
	r := &c.reader
	for at := queueHead; at.lane >= 0; {
		seen, next, err := m.peek(at, until)
		if err != nil || !c.whenReady(func() bool { return true }, func() {}) {
			return false
		}
		for _, g := range seen {
			if !r.selector.Matches(g.Message) || r.b.allowed(r.who, Read, g.Message.Destination) != nil {
				continue
			}
			msg := m.complete(g).Message
			// The copy needs no more than what an acknowledgement names.
			e := &entry{Message: &message.Message{ID: msg.ID, Destination: msg.Destination}, Redeliveries: g.Redeliveries}
			if !c.whenReady(c.hasRoom, func() { c.deliver(e, msg, false) }) {
				return false
			}
		}
		at = next
	}
	return true
}

// whenReady runs act under the lock once ready is true, and returns false if the browser closes first.
func (c *Consumer) whenReady(ready func() bool, act func()) bool {
	for {
		c.mu.Lock()
		closed := c.closed || c.conn.b.closed()
		acted := !closed && ready()
		if acted {
			act()
		}
		c.mu.Unlock()
		if closed || acted {
			return acted
		}
		select {
		case <-c.browsed:
		case <-c.conn.b.ctx.Done():
		}
	}
}
