package broker

import (
	"math"
	"sync"
	"sync/atomic"
)

// How much of a backlog stays in memory. What is on disk anyway keeps only a window;
// what would have to be spilled stays until memory is short.
const (
	highWaterPercent = 70
	storedWindow     = 8 << 20   // for a queue that has a consumer
	smallWindow      = 256 << 10 // for one that has none, and for any while memory is short
	pageBytes        = 512 << 10
	shedBodyBytes    = 2 << 10 // the smallest body worth dropping while its message is in flight
)

// entrySize is about what each queue adds to a message that several share.
const entrySize = 112

// signal wakes those who wait for a condition. Raising it costs one load while nobody does.
type signal struct {
	wanted atomic.Bool
	mu     sync.Mutex
	ch     chan struct{}
}

// next returns a channel that the next raise closes. Check the condition after calling it.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
		s.wanted.Store(true)
	}
	return s.ch
}

func (s *signal) raise() {
	if !s.wanted.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
		s.wanted.Store(false)
	}
}

// meter counts the bytes of messages in memory, for a destination or for the broker.
type meter struct {
	used  atomic.Int64
	limit atomic.Int64 // 0 is none
	freed signal
}

func (m *meter) room() int64 { return roomBelow(m.limit.Load(), m.used.Load()) }

func (m *meter) full() bool { return m.room() == 0 }

// spare is the room below the mark at which backlogs start to leave memory.
func (m *meter) spare() int64 {
	return roomBelow((m.limit.Load()*highWaterPercent+99)/100, m.used.Load())
}

func (m *meter) free(size int64) {
	if used, limit := m.used.Add(-size), m.limit.Load(); used < limit || limit == 0 {
		m.freed.raise()
	}
}

func roomBelow(limit, used int64) int64 {
	if limit <= 0 {
		return math.MaxInt64
	}
	return max(0, limit-used)
}

// charge is one message's memory, counted once however many subscriptions share it.
type charge struct {
	meter *meter
	size  int64
	refs  atomic.Int32
	// buried is set by the first non-durable subscription to find the message expired.
	buried atomic.Bool
}

func (b *Broker) charge(c *charge, to *meter, size int64, refs int) {
	c.meter, c.size = to, size
	c.refs.Store(int32(refs))
	to.used.Add(size)
	b.memory.used.Add(size)
}

// uncharge gives up e's share of its message's memory, if it still has one.
func (b *Broker) uncharge(e *entry) {
	c := e.Data.charge
	if c == nil {
		return
	}
	e.Data.charge = nil
	if c.refs.Add(-1) == 0 {
		b.memory.free(c.size)
		c.meter.free(c.size)
	}
}
