package bridge

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/proto/message"
)

// fakeBroker is the least Host that can crash. It holds taps to their word: one that has
// said no is not asked again until Wake or Recheck.
type fakeBroker struct {
	*world
	id       string
	term     *term
	silent   bool
	noReplay bool
	limits   map[message.Destination]int64

	maxFrameSize int
	barred       message.Destination

	// These survive a crash.
	queues    []*fakeQueue
	records   map[string][]byte
	consumers []*consumer
	dead      []string

	taps        []*fakeTap
	mirrors     []message.Destination
	announced   []bool
	uncommitted []*fakeWork
	lastCommit  time.Time
	dispatching bool
	turn        int
}

type fakeQueue struct {
	outbox      string
	destination message.Destination
	items       []*item
}

type item struct {
	message *message.Message
	queue   *fakeQueue
	taken   bool
	hold    string
	number  uint64
}

func (it *item) remove() { it.queue.items = without(it.queue.items, it) }

func (b *fakeBroker) enqueue(outbox string, m *message.Message) {
	i := slices.IndexFunc(b.queues, func(q *fakeQueue) bool { return q.outbox == outbox && q.destination == m.Destination })
	if i < 0 {
		i, b.queues = len(b.queues), append(b.queues, &fakeQueue{outbox: outbox, destination: m.Destination})
	}
	b.queues[i].items = append(b.queues[i].items, &item{message: m, queue: b.queues[i]})
}

func (b *fakeBroker) items() []*item {
	var all []*item
	for _, q := range b.queues {
		all = append(all, q.items...)
	}
	return all
}

// crash keeps a random part of what was being committed, as a new master would.
func (b *fakeBroker) crash() {
	if b.term.over {
		return
	}
	b.term.over = true
	for _, w := range b.uncommitted[:b.chance.IntN(len(b.uncommitted)+1)] {
		w.apply()
	}
	b.uncommitted, b.taps, b.mirrors = nil, nil, nil
	for _, it := range b.items() {
		if it.taken = false; !it.message.Persistent {
			it.remove()
		}
	}
}

func (b *fakeBroker) restart() {
	b.crash()
	b.start()
	b.dispatchSoon()
}

// consumer is a client. It survives a crash, as one with a failover: URL does.
type consumer struct {
	broker      *fakeBroker
	id          string
	destination message.Destination
	selector    string // the Type that it wants, or "" for any
	durable     bool
	away        bool
	stalled     bool // it takes nothing from a queue
	got         []string
}

func (b *fakeBroker) consume(c *consumer) *consumer {
	b.serial++
	c.broker, c.id = b, time.Duration(b.serial).String()
	b.consumers = append(b.consumers, c)
	c.advise()
	b.dispatchSoon()
	return c
}

func (c *consumer) advise() {
	term := c.broker.term
	s := demand.Subscription{Key: demand.Key{ID: c.id}, Destination: c.destination, Selector: c.selector, Away: c.away}
	if term.over {
		return
	}
	term.do(func() {
		term.engine.table.SetLocal(s)
		if s.Kept, s.Away = true, false; c.durable {
			term.engine.table.SetLocal(s)
		}
	})
}

func (c *consumer) close() {
	b := c.broker
	b.consumers = without(b.consumers, c)
	b.term.do(func() { b.term.engine.table.RemoveLocal(c.id) })
}

func (c *consumer) resume() {
	c.stalled = false
	c.broker.dispatchSoon()
}

func (c *consumer) wants(m *message.Message) bool {
	return c.destination.Matches(m.Destination) && (c.selector == "" || c.selector == m.Type)
}

// send is a client's. confirmed, which may be nil, runs once the message is stored.
func (b *fakeBroker) send(m *message.Message, confirmed func()) {
	if b.term.over {
		return
	}
	w := b.Begin()
	if m.Destination.IsTopic() {
		for _, c := range b.term.engine.table.Forward(m, nil) {
			w.PutOutbox(c.Link, c.Message)
		}
	}
	w.Send(nil, m, nil)
	w.Commit(func(error) {
		if confirmed != nil {
			confirmed()
		}
	})
}

func (b *fakeBroker) dispatchSoon() {
	if b.dispatching {
		return
	}
	b.dispatching = true
	b.after(b.upTo(time.Millisecond), func() {
		if b.dispatching = false; b.term.over {
			return
		}
		for _, it := range b.items() {
			if !it.taken && it.hold == "" {
				b.dispatch(it)
			}
		}
	})
}

func (b *fakeBroker) dispatch(it *item) {
	b.turn++
	for i := range b.consumers {
		if c := b.consumers[(i+b.turn)%len(b.consumers)]; it.queue.outbox == "" && !c.stalled && c.wants(it.message) {
			c.got = append(c.got, it.message.CorrelationID)
			it.remove()
			return
		}
	}
	for i := range b.taps {
		if b.taps[(i+b.turn)%len(b.taps)].offer(it) {
			return
		}
	}
}

type fakeTap struct {
	broker  *fakeBroker
	tapper  Tapper
	outbox  string
	pattern message.Destination
	asleep  map[message.Destination]bool
	refused map[*item]bool
}

func (t *fakeTap) offer(it *item) bool {
	d := it.queue.destination
	switch {
	case t.outbox != it.queue.outbox || (t.outbox == "" && !t.pattern.Matches(d)) || t.asleep[d] || t.refused[it]:
	case !t.tapper.Ready(d):
		t.asleep[d] = true
	case !t.tapper.Wants(it.message):
		t.refused[it] = true
	default:
		it.taken = true
		t.tapper.Deliver(Parcel{Message: it.message, Handle: it})
	}
	return it.taken
}

func (t *fakeTap) Wake(d message.Destination) {
	if delete(t.asleep, d); d.IsZero() {
		clear(t.asleep)
	}
	t.broker.dispatchSoon()
}

func (t *fakeTap) Recheck() {
	clear(t.refused)
	t.broker.dispatchSoon()
}

func (t *fakeTap) Close() { t.broker.taps = without(t.broker.taps, t) }

func (b *fakeBroker) tap(outbox string, pattern message.Destination, tapper Tapper) (Tap, error) {
	t := &fakeTap{b, tapper, outbox, pattern, map[message.Destination]bool{}, map[*item]bool{}}
	b.taps = append(b.taps, t)
	b.dispatchSoon()
	return t, nil
}

func (b *fakeBroker) TapDemand(d *demand.Demand, _ LinkInfo, t Tapper) (Tap, error) {
	return b.tap("", d.Destination, t)
}

func (b *fakeBroker) TapOutbox(link LinkInfo, t Tapper) (Tap, error) {
	return b.tap(link.Name, message.Destination{}, t)
}

// demands counts the consumers that stand for remote ones.
func (b *fakeBroker) demands() int {
	return len(slices.DeleteFunc(slices.Clone(b.taps), func(t *fakeTap) bool { return t.outbox != "" }))
}

func (b *fakeBroker) settled(p Parcel) *item {
	it := p.Handle.(*item)
	if !it.taken {
		b.t.Fatalf("%s settled %s twice", b.id, it.message.CorrelationID)
	}
	it.taken = false
	return it
}

func (b *fakeBroker) Release(parcels []Parcel) {
	for _, p := range parcels {
		b.settled(p)
	}
	b.dispatchSoon()
}

func (b *fakeBroker) Outboxes(link string) []message.Destination {
	var topics []message.Destination
	for _, q := range b.queues {
		if q.outbox == link {
			topics = append(topics, q.destination)
		}
	}
	return topics
}

func (b *fakeBroker) DropOutbox(link string, topic message.Destination, onlyIfEmpty bool) {
	b.queues = slices.DeleteFunc(b.queues, func(q *fakeQueue) bool {
		return q.outbox == link && q.destination == topic && (!onlyIfEmpty || len(q.items) == 0)
	})
}

func (b *fakeBroker) Records() ([]Record, error) {
	return convertAll(slices.Sorted(maps.Keys(b.records)), func(key string) Record { return Record{key, b.records[key]} }), nil
}

func (b *fakeBroker) Room(d message.Destination) int64 {
	room, limited := b.limits[d]
	if !limited {
		return 1 << 40
	}
	for _, it := range b.items() {
		if it.message.Destination == d {
			room -= int64(it.message.Size())
		}
	}
	return room
}

const fakeMaxHeaders = 3

func (b *fakeBroker) Limits() Limits {
	return Limits{MaxFrameSize: b.maxFrameSize, MaxHeaders: fakeMaxHeaders}
}

func (b *fakeBroker) Barred(_ User, d message.Destination) bool { return d == b.barred }

func (b *fakeBroker) Mirror(d message.Destination, _ []string) { b.mirrors = append(b.mirrors, d) }
func (b *fakeBroker) Unmirror(d message.Destination)           { b.mirrors = without(b.mirrors, d) }
func (b *fakeBroker) Announce(_ LinkInfo, started bool)        { b.announced = append(b.announced, started) }

func (b *fakeBroker) Replay(message.Destination) (bool, time.Duration) { return !b.noReplay, 0 }

func (b *fakeBroker) Selector(text string) (func(*message.Message) bool, error) {
	if strings.Contains(text, " ") {
		return nil, errors.New("not a type")
	}
	return func(m *message.Message) bool { return m.Type == text }, nil
}

type fakeWork struct {
	broker *fakeBroker
	steps  []func()
}

func (b *fakeBroker) Begin() Work { return &fakeWork{broker: b} }

func (w *fakeWork) step(f func()) { w.steps = append(w.steps, f) }

func (w *fakeWork) apply() {
	for _, step := range w.steps {
		step()
	}
}

func (w *fakeWork) Commit(done func(error)) {
	b, term := w.broker, w.broker.term
	b.uncommitted = append(b.uncommitted, w)
	b.inOrder(&b.lastCommit, 10*time.Millisecond, func() {
		if !term.over {
			b.uncommitted = b.uncommitted[1:]
			w.apply()
			b.dispatchSoon()
			done(nil)
		}
	})
}

func (w *fakeWork) Ack(p Parcel) { w.step(func() { w.broker.settled(p).remove() }) }

func (w *fakeWork) Park(link string, number uint64, p Parcel) {
	w.step(func() {
		it := w.broker.settled(p)
		it.hold, it.number = link, number
	})
}

func (w *fakeWork) eachParked(link string, f func(*item)) {
	w.step(func() {
		for _, it := range w.broker.items() {
			if it.hold == link {
				f(it)
			}
		}
	})
}

func (w *fakeWork) Drop(link string, upTo uint64) {
	w.eachParked(link, func(it *item) {
		if it.number <= upTo {
			it.remove()
		}
	})
}

func (w *fakeWork) Return(link string) { w.eachParked(link, func(it *item) { it.hold = "" }) }

func (w *fakeWork) Send(_ User, m *message.Message, _ []message.Destination) {
	if m.Destination == w.broker.barred {
		w.DeadLetter(m, "barred")
		return
	}
	w.step(func() {
		if m.Destination.IsQueue() {
			w.broker.enqueue("", m)
			return
		}
		for _, c := range w.broker.consumers {
			if c.wants(m) {
				c.got = append(c.got, m.CorrelationID)
			}
		}
	})
}

func (w *fakeWork) DeadLetter(m *message.Message, _ string) {
	w.step(func() { w.broker.dead = append(w.broker.dead, m.CorrelationID) })
}

func (w *fakeWork) PutOutbox(link string, m *message.Message) {
	w.step(func() { w.broker.enqueue(link, m) })
}
func (w *fakeWork) PutRecord(key string, value []byte) {
	w.step(func() { w.broker.records[key] = value })
}
func (w *fakeWork) DeleteRecord(key string) { w.step(func() { delete(w.broker.records, key) }) }
