package bridge

import (
	"container/heap"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skeinmq/skein/demand"
	pb "github.com/skeinmq/skein/proto/bridge/v1"
)

// world runs real engines on one goroutine, with time, the network and chance under its control.
type world struct {
	t       *testing.T
	chance  *rand.Rand
	clock   time.Time
	events  events
	serial  uint64
	brokers []*fakeBroker
	cables  []*cable

	transfers, updates int // messages and subscriptions that have been sent
	largestFrame       int
}

type event struct {
	at     time.Time
	serial uint64
	run    func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(event)) }

func (e events) Less(i, j int) bool {
	if order := e[i].at.Compare(e[j].at); order != 0 {
		return order < 0
	}
	return e[i].serial < e[j].serial
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func newWorld(t *testing.T, seed uint64, brokers int) *world {
	w := &world{t: t, chance: rand.New(rand.NewPCG(seed, 0)), clock: time.Unix(1_700_000_000, 0)}
	for i := range brokers {
		b := &fakeBroker{world: w, id: fmt.Sprintf("b%d", i), records: map[string][]byte{}}
		w.brokers = append(w.brokers, b)
		b.start()
	}
	return w
}

func (w *world) after(d time.Duration, f func()) {
	w.serial++
	heap.Push(&w.events, event{w.clock.Add(d), w.serial, f})
}

// inOrder runs f after a random delay up to most, and after what was scheduled through last before.
func (w *world) inOrder(last *time.Time, most time.Duration, f func()) {
	if at := w.clock.Add(w.upTo(most)); at.After(*last) {
		*last = at
	}
	w.after(last.Sub(w.clock), f)
}

func (w *world) upTo(most time.Duration) time.Duration {
	return 1 + time.Duration(w.chance.Int64N(int64(most)))
}

// maxEvents is far more than any run needs, so a storm fails instead of hanging.
const maxEvents = 20_000_000

func (w *world) run(d time.Duration) {
	end := w.clock.Add(d)
	for len(w.events) > 0 && !w.events[0].at.After(end) {
		e := heap.Pop(&w.events).(event)
		w.clock = e.at
		e.run()
		if w.serial > maxEvents {
			w.t.Fatalf("the network has not settled after %d events", maxEvents)
		}
	}
	w.clock = end
}

// term is the scheduler of one life of a broker. What it has scheduled dies with it.
type term struct {
	world    *world
	engine   *engine
	over     bool
	settling bool
}

func (t *term) now() time.Time { return t.world.clock }
func (t *term) post(f func())  { t.after(0, f) }

func (t *term) after(d time.Duration, f func()) { t.world.after(d, func() { t.do(f) }) }

func (t *term) do(f func()) {
	if t.over {
		return
	}
	f()
	if !t.settling {
		t.settling = true
		t.world.after(0, func() {
			if t.settling = false; !t.over {
				t.engine.settle()
			}
		})
	}
}

func (b *fakeBroker) start() {
	w := b.world
	b.term = &term{world: w}
	var err error
	self := &pb.Broker{Id: b.id, Name: b.id, Silent: b.silent}
	if b.term.engine, err = newEngine(self, w.chance.Uint64(), b, b.term, slog.New(slog.DiscardHandler)); err != nil {
		w.t.Fatal(err)
	}
	for _, c := range b.consumers {
		c.advise()
	}
}

const (
	simIdle    = 10 * time.Second
	simLatency = 20 * time.Millisecond
	simRedial  = time.Second
)

var errCut = errors.New("cut")

// cable is a connector from one broker to another, and the network between them.
type cable struct {
	from, to  *fakeBroker
	connector Connector
	may       Permit
	cut       bool
	dialler   *end // of the latest connection
}

// end is one end of a connection.
type end struct {
	term    *term
	other   *end
	session *session
	greeted func(*pb.Frame) // takes the first frame
	deaf    bool            // what is sent to it is lost
	closed  bool
	last    time.Time
}

func defaultOptions() demand.Options {
	return demand.Options{MessageTTL: 1, ConsumerTTL: 1, Conduit: true, DecreasePriority: true, PriorityBase: -5, Temporary: true, Prefetch: 1000}
}

func (w *world) connect(from, to int, duplex bool, options demand.Options) *cable {
	c := &cable{from: w.brokers[from], to: w.brokers[to], connector: Connector{Name: fmt.Sprintf("c%d", len(w.cables)), Duplex: duplex, Options: options}}
	w.cables = append(w.cables, c)
	w.after(w.upTo(simLatency), c.keepDialling)
	return c
}

func (c *cable) keepDialling() {
	w := c.from.world
	w.after(simRedial+w.upTo(simLatency), c.keepDialling)
	if c.cut || c.from.term.over || (c.dialler != nil && !c.dialler.closed && !c.dialler.term.over) {
		return
	}
	near, far := &end{term: c.from.term}, &end{term: c.to.term}
	near.other, far.other, c.dialler = far, near, near
	hello := near.term.engine.greeting(&c.connector, 0, simIdle)
	far.greeted = func(*pb.Frame) {
		far.begin(far.term.engine.accept(hello, c.from.id, Guest{May: c.may, MaxFrameSize: c.to.maxFrameSize}, far))
	}
	near.greeted = func(f *pb.Frame) { near.begin(near.term.engine.welcomed(hello, f.GetWelcome(), c.to.id, near)) }
	near.send(&pb.Frame{Kind: &pb.Frame_Hello{Hello: hello}})
	near.term.after(handshakeTimeout, func() {
		if near.session == nil {
			near.close(errHandshake)
		}
	})
}

func (e *end) begin(s *session, err error) {
	if e.session = s; err != nil {
		e.close(err)
	}
}

// travel runs f at the other end, after all that was sent before.
func (e *end) travel(f func()) {
	to := e.other
	e.term.world.inOrder(&to.last, simLatency, func() {
		switch {
		case to.deaf || to.closed:
		case to.term.over:
			to.close(errCut) // its host resets the connection
		default:
			to.term.do(f)
		}
	})
}

func (e *end) send(f *pb.Frame) {
	if e.closed {
		return
	}
	w, to := e.term.world, e.other
	w.largestFrame = max(w.largestFrame, proto.Size(f))
	w.transfers += len(f.GetTransfer().GetMessages())
	w.updates += len(f.GetDemand().GetSubscriptions())
	e.travel(func() {
		if to.session == nil {
			to.greeted(f)
		} else {
			to.session.receive(f, func() {})
		}
	})
}

func (e *end) close(cause error) {
	if !e.closed {
		e.closed = true
		e.travel(func() { e.other.fail(cause) })
	}
}

func (e *end) fail(cause error) {
	if e.session != nil {
		e.session.close(cause)
	}
	e.close(cause)
}

// sever loses all that is on its way, tells both ends, and refuses connections until mend.
func (c *cable) sever() {
	c.cut = true
	if c.dialler != nil {
		for _, e := range []*end{c.dialler, c.dialler.other} {
			e.deaf = true
			e.term.after(e.term.world.upTo(simLatency), func() { e.fail(errCut) })
		}
	}
}

func (c *cable) mend() { c.cut = false }

// loseReplies makes the dialler of the present connection deaf, and tells nobody.
func (c *cable) loseReplies() {
	if c.dialler != nil {
		c.dialler.deaf = true
	}
}

// loseRequests does that to the other end.
func (c *cable) loseRequests() {
	if c.dialler != nil {
		c.dialler.other.deaf = true
	}
}

func (c *cable) link() *link {
	return c.from.term.engine.byName[linkName(&pb.LinkRecord{Connector: c.connector.Name, Dialled: true, Peer: &pb.Broker{Id: c.to.id}})]
}
