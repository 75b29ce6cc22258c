package bridge

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/skeinmq/skein/proto/message"
)

// Credit, in bytes as message.Size counts them. A message is taken while any credit is
// left, so one of any size gets through.
const (
	firstWindow = 64 << 10 // for a destination that the receiver has not yet judged
	fullWindow  = 8 << 20  // the most for one destination
	linkWindow  = 32 << 20 // for all of them; it comes back whether or not they are full
)

// amplePrefetch is the default prefetchSize. As a window it would hold one destination below
// 20,000 messages a second at 50 ms of round trip, so from there up only credit limits a link
// to Skein. ActiveMQ grants none.
const amplePrefetch = 1000

// A batch is closed at either of these.
const (
	batchMessages = 256
	batchBytes    = 512 << 10
)

// shipper is the protocol that takes a feed's messages across.
type shipper interface {
	// busy reports whether a batch that is not full had better wait and grow. The
	// shipper calls flush when that ends.
	busy() bool
	ship(batch []taken)
	// abandon runs when the session has ended.
	abandon()
}

// taken is a message that has left its queue for a link.
type taken struct {
	Parcel
	from *tapper
	flow *flow
}

// flow is the credit of one destination on one link.
type flow struct {
	destination message.Destination
	count       int
	bytes, room int64
	waiters     []*tapper
	starved     bool // it is in feed.starved
	used        bool // since the last sweep
}

// cost is what a batch has taken from one flow.
type cost struct {
	flow  *flow
	count int
	bytes int64
}

// feed draws one session's messages from the broker's queues, as far as credit allows.
// A destination with no credit is not drawn from, so it holds up no other.
type feed struct {
	session  *session
	shipper  shipper
	outbox   *tapper
	prefetch int
	window   int64 // a new flow's room
	lazy     bool  // dynamicOnly

	mu      sync.Mutex // taken under the broker's locks, so never held while calling it
	open    bool
	flows   map[message.Destination]*flow
	bytes   int64
	starved []*flow // wait for the link, not for their own credit
	pending []taken
	posted  bool
}

// startFeed brings up the sending end of the session. It draws nothing until start.
func (s *session) startFeed(ship shipper, window int64) {
	e, route := s.engine, s.link.route(s.may)
	s.feed = &feed{
		session: s, shipper: ship, prefetch: route.Options.Prefetch, window: window, lazy: route.Options.DynamicOnly,
		flows: map[message.Destination]*flow{},
	}
	if s.out != nil && s.feed.prefetch >= amplePrefetch {
		s.feed.prefetch = math.MaxInt
	}
	e.table.LinkUp(route)
}

func (f *feed) start() {
	s := f.session
	f.adjust(func() { f.open = true })
	outbox := &tapper{engine: s.engine, feed: f}
	var err error
	if outbox.tap, err = s.engine.host.TapOutbox(s.link.info(), outbox); err != nil {
		s.close(err)
		return
	}
	f.outbox = outbox
}

// stop withdraws the link's demand, and gives back what was taken but not shipped.
func (f *feed) stop() {
	e := f.session.engine
	f.mu.Lock()
	f.open = false
	f.mu.Unlock()
	e.table.LinkDown(f.session.link.name)
	e.applyChanges()
	f.outbox.close()
	f.shipper.abandon()
	f.flush()
}

// flow needs f.mu.
func (f *feed) flow(d message.Destination) *flow {
	fl := f.flows[d]
	if fl == nil {
		d.Name = strings.Clone(d.Name) // it shares a message's bytes
		fl = &flow{destination: d, room: f.window}
		f.flows[d] = fl
	}
	fl.used = true
	return fl
}

func (f *feed) linkReady() bool         { return f.open && f.bytes < linkWindow }
func (f *feed) flowReady(fl *flow) bool { return fl.count < f.prefetch && fl.bytes < fl.room }

func (f *feed) ready(t *tapper, d message.Destination) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	fl := f.flow(d)
	if f.linkReady() && f.flowReady(fl) {
		return true
	}
	if !slices.Contains(fl.waiters, t) {
		fl.waiters = append(slices.DeleteFunc(fl.waiters, func(w *tapper) bool { return w.closed.Load() }), t)
	}
	if !f.linkReady() && !fl.starved {
		fl.starved, f.starved = true, append(f.starved, fl)
	}
	return false
}

func (f *feed) take(t *tapper, p Parcel) {
	size := int64(p.Message.Size())
	f.mu.Lock()
	fl := f.flow(p.Message.Destination)
	fl.count++
	fl.bytes += size
	f.bytes += size
	f.pending = append(f.pending, taken{p, t, fl})
	post := !f.posted || len(f.pending) == batchMessages
	f.posted = true
	f.mu.Unlock()
	if post {
		f.session.engine.clock.post(f.flush)
	}
}

// flush ships what has been taken.
func (f *feed) flush() {
	s := f.session
	f.mu.Lock()
	if !s.closed && len(f.pending) < batchMessages && f.shipper.busy() {
		f.mu.Unlock()
		return
	}
	pending := f.pending
	f.pending, f.posted = nil, false
	f.mu.Unlock()

	var unwanted []taken
	pending = slices.DeleteFunc(pending, func(t taken) bool {
		gone := s.closed || t.from.closed.Load()
		if gone {
			unwanted = append(unwanted, t)
		}
		return gone
	})
	f.release(unwanted)
	for len(pending) > 0 {
		n, size := 0, 0
		for ; n < min(len(pending), batchMessages) && size < batchBytes; n++ {
			size += pending[n].Message.Size()
		}
		f.shipper.ship(pending[:n:n])
		pending = pending[n:]
	}
}

func (f *feed) release(batch []taken) {
	if len(batch) > 0 {
		f.session.engine.host.Release(convertAll(batch, func(t taken) Parcel { return t.Parcel }))
		f.credit(costsOf(batch), nil)
	}
}

// forbidden reports whether the peer may not have a topic message. Its rights are unknown
// while its link is down, which is when such a message can get into the outbox.
func (f *feed) forbidden(t taken) bool {
	return t.from.demand == nil && f.session.may != nil && !f.session.may(t.Message.Destination, false)
}

func costsOf(batch []taken) []cost {
	var costs []cost
	for _, t := range batch {
		if len(costs) == 0 || costs[len(costs)-1].flow != t.flow {
			costs = append(costs, cost{flow: t.flow})
		}
		last := &costs[len(costs)-1]
		last.count++
		last.bytes += int64(t.Message.Size())
	}
	return costs
}

// grant is the room that the receiver has in one destination.
type grant struct {
	destination message.Destination
	room        int64
}

// credit gives back what confirmed batches had taken, and applies the receiver's grants.
func (f *feed) credit(costs []cost, grants []grant) {
	f.adjust(func() {
		for _, c := range costs {
			c.flow.count -= c.count
			c.flow.bytes -= c.bytes
			f.bytes -= c.bytes
			f.queue(c.flow)
		}
		for _, g := range grants {
			if fl := f.flows[g.destination]; fl != nil {
				fl.room = g.room
				f.queue(fl)
			}
		}
	})
}

// queue has adjust look at a flow. It needs f.mu.
func (f *feed) queue(fl *flow) {
	if len(fl.waiters) > 0 && !fl.starved {
		fl.starved, f.starved = true, append(f.starved, fl)
	}
}

// adjust runs change under the lock, and then wakes the taps that have credit again.
func (f *feed) adjust(change func()) {
	var woken []flow
	f.mu.Lock()
	change()
	if f.linkReady() {
		for _, fl := range f.starved {
			if fl.starved = false; f.flowReady(fl) {
				woken = append(woken, *fl)
				fl.waiters = nil
			}
		}
		f.starved = nil
	}
	f.mu.Unlock()
	for _, fl := range woken {
		for _, t := range fl.waiters {
			t.wake(fl.destination)
		}
	}
}

// full lists the destinations that the receiver has no room in.
func (f *feed) full() []message.Destination {
	f.mu.Lock()
	defer f.mu.Unlock()
	var full []message.Destination
	for d, fl := range f.flows {
		if fl.room == 0 {
			full = append(full, d)
		}
	}
	return full
}

// sweep forgets the flows that have been idle since the last sweep.
func (f *feed) sweep() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for d, fl := range f.flows {
		if !fl.used && fl.count == 0 && fl.room > 0 && len(fl.waiters) == 0 {
			delete(f.flows, d)
		}
		fl.used = false
	}
}
