package broker

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store/storetest"
)

var (
	orders = message.NewQueue("ORDERS")
	other  = message.NewQueue("OTHER")
	dlq    = message.NewQueue("ActiveMQ.DLQ")
	prices = message.NewTopic("PRICES")
)

// rig is a broker on a store in memory, in a synctest bubble.
type rig struct {
	*Broker
	t       *testing.T
	opts    Options
	disk    *storetest.Store
	events  *recorder
	clients int
}

// scenario runs a test on a broker whose options the tweaks have changed.
func scenario(t *testing.T, run func(*rig), tweaks ...func(*Options)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, disk: storetest.New(), events: &recorder{}}
		r.opts = Options{ID: "east", Config: config.Default(), Observer: r.events}
		for _, tweak := range tweaks {
			tweak(&r.opts)
		}
		r.start()
		defer func() {
			r.disk.Resume()
			r.settle()
			failure := r.Err()
			r.Close()
			if failure != nil || r.disk.Dangling() > 0 {
				t.Errorf("the broker ended with error %v and %d references to no body", failure, r.disk.Dangling())
			}
		}()
		run(r)
	})
}

func policy(change func(*config.Policy)) func(*Options) {
	return func(o *Options) {
		p := config.NewPolicy()
		change(&p)
		o.Config.Policies = append(o.Config.Policies, p)
	}
}

func (r *rig) start() {
	r.t.Helper()
	r.opts.Store, r.opts.Spill = r.disk, storetest.NewMemory()
	b, err := New(r.opts)
	r.must(err)
	r.Broker = b
	r.must(b.Start())
}

// crash loses what is not applied, and starts the next term.
func (r *rig) crash() {
	r.t.Helper()
	r.disk = r.disk.Crash()
	r.Close()
	synctest.Wait()
	r.start()
}

// settle lets everything happen that is not waiting for a long time.
func (r *rig) settle() {
	time.Sleep(5 * saveDelay)
	synctest.Wait()
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	r.settle()
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) refused(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (r *rig) equal(got, want any) {
	r.t.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		r.t.Fatalf("got %.300s, want %.300s", g, w)
	}
}

var errUnanswered = errors.New("not answered yet")

// answer is the outcome of a request that ends in a callback.
type answer struct {
	mu  sync.Mutex
	err error
}

func ask(request func(done func(error))) *answer {
	a := &answer{err: errUnanswered}
	request(func(err error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if !errors.Is(a.err, errUnanswered) {
			panic("answered twice")
		}
		a.err = err
	})
	return a
}

func (a *answer) get() error {
	synctest.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

type client struct {
	*Connection
	r        *rig
	producer *Producer
	sent     int64
}

func (r *rig) connect() *client { return r.connectAs(message.ConnectionInfo{}, ConnectOptions{}) }

func (r *rig) named(clientID string) *client {
	return r.connectAs(message.ConnectionInfo{ClientID: clientID}, ConnectOptions{})
}

func (r *rig) connectAs(info message.ConnectionInfo, opts ConnectOptions) *client {
	r.t.Helper()
	if r.clients++; info.ID == "" {
		info.ID = "c" + strconv.Itoa(r.clients)
	}
	conn, err := r.Connect(info, opts)
	r.must(err)
	p, err := conn.AddProducer(message.ProducerInfo{ID: message.ProducerID{Connection: info.ID}})
	r.must(err)
	return &client{Connection: conn, r: r, producer: p}
}

type option = func(*message.Message)

func transient(m *message.Message) { m.Persistent = false }

func padded(size int) option { return func(m *message.Message) { m.Body = make([]byte, size) } }

func with(name string, value any) option {
	return func(m *message.Message) {
		var err error
		if m.Properties, err = m.Properties.With(name, value); err != nil {
			panic(err)
		}
	}
}

func lives(d time.Duration) option {
	return func(m *message.Message) { m.Expiration = m.Timestamp + d.Milliseconds() }
}

// message makes a persistent message. Its label is its correlation ID.
func (c *client) message(to message.Destination, label string, options ...option) *message.Message {
	c.sent++
	m := &message.Message{
		ID: message.ID{Producer: c.producer.info.ID, Sequence: c.sent}, Destination: to, CorrelationID: label,
		Persistent: true, Priority: message.DefaultPriority, Timestamp: unixMilli(),
	}
	for _, o := range options {
		o(m)
	}
	return m
}

func (c *client) post(tx *Transaction, m *message.Message) *answer {
	return ask(func(done func(error)) { c.producer.Send(m, tx, done) })
}

func (c *client) try(to message.Destination, label string, options ...option) error {
	return c.post(nil, c.message(to, label, options...)).get()
}

func (c *client) send(to message.Destination, label string, options ...option) {
	c.r.t.Helper()
	c.r.must(c.try(to, label, options...))
}

func (c *client) fill(to message.Destination, from, until int, options ...option) {
	c.r.t.Helper()
	for _, label := range numbers(from, until) {
		c.send(to, label, options...)
	}
}

func numbers(from, until int) (labels []string) {
	for i := from; i < until; i++ {
		labels = append(labels, strconv.Itoa(i))
	}
	return labels
}

// inbox is a consumer with what it has been sent.
type inbox struct {
	*Consumer
	r    *rig
	mu   sync.Mutex
	got  []Delivery
	ends int
	full bool
}

func (in *inbox) Deliver(d Delivery) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.got = append(in.got, d)
	return !in.full
}

func (in *inbox) End() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ends++
}

type want = message.ConsumerInfo

func (c *client) tryOpen(info want, opts ConsumerOptions) (*inbox, error) {
	c.sent++
	info.ID = message.ConsumerID{Connection: c.info.ID, Value: c.sent}
	in := &inbox{r: c.r}
	var err error
	in.Consumer, err = c.AddConsumer(info, opts, in)
	return in, err
}

func (c *client) open(info want) *inbox {
	c.r.t.Helper()
	in, err := c.tryOpen(info, ConsumerOptions{})
	c.r.must(err)
	return in
}

func (c *client) consume(d message.Destination) *inbox {
	c.r.t.Helper()
	return c.open(want{Destination: d, Prefetch: 100_000})
}

// take returns what has come since the last call.
func (in *inbox) take() []Delivery {
	synctest.Wait()
	in.mu.Lock()
	defer in.mu.Unlock()
	got := in.got
	in.got = nil
	return got
}

func (in *inbox) ended() int {
	synctest.Wait()
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.ends
}

// labels adds a star to a label for each redelivery.
func labels(deliveries []Delivery) (out []string) {
	for _, d := range deliveries {
		label := d.Message.CorrelationID
		for range d.Redeliveries {
			label += "*"
		}
		out = append(out, label)
	}
	return out
}

func (in *inbox) expect(wanted ...string) []Delivery {
	in.r.t.Helper()
	got := in.take()
	in.r.equal(labels(got), wanted)
	return got
}

func (in *inbox) ack(kind AckKind, d Delivery) {
	in.r.t.Helper()
	in.r.must(in.Ack(Ack{Kind: kind, ID: d.Message.ID, Tag: d.Tag}))
}

func (in *inbox) ackThrough(d Delivery, tx *Transaction) {
	in.r.t.Helper()
	in.r.must(in.Ack(Ack{Tag: d.Tag, Cumulative: true, Transaction: tx}))
}

// drain acknowledges until nothing more comes.
func (in *inbox) drain() (all []Delivery) {
	in.r.t.Helper()
	for got := in.take(); len(got) > 0; got = in.take() {
		all = append(all, got...)
		in.ackThrough(got[len(got)-1], nil)
	}
	return all
}

// holds drains a queue, which must have had exactly these.
func (r *rig) holds(d message.Destination, wanted ...string) []Delivery {
	r.t.Helper()
	c := r.connect()
	defer c.Close(SeenAll)
	got := c.open(want{Destination: d, Prefetch: 50}).drain()
	r.equal(labels(got), wanted)
	return got
}

func (r *rig) view(d message.Destination) DestinationView {
	r.t.Helper()
	r.settle()
	v, exists := r.Destination(d)
	if !exists {
		r.t.Fatalf("%s does not exist", d)
	}
	return v
}

// empty checks that no memory and no disk is still in use.
func (r *rig) empty() {
	r.t.Helper()
	r.settle()
	if t := r.Totals(); t.MemoryUsed != 0 || t.StoreUsed != 0 || t.TempUsed != 0 {
		r.t.Fatalf("still in use: %d bytes of memory, %d of the store, %d of the spill", t.MemoryUsed, t.StoreUsed, t.TempUsed)
	}
}

// recorder is an Observer that watches everything.
type recorder struct {
	mu     sync.Mutex
	events []Event
	replay func(*Watcher, State)
}

func (*recorder) Watching(EventKind, message.Destination) bool { return true }

func (o *recorder) Observe(e Event, _ State) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.events = append(o.events, e)
}

func (o *recorder) Watch(w *Watcher, s State) {
	if o.replay != nil {
		o.replay(w, s)
	}
}

func (o *recorder) of(kinds ...EventKind) []Event {
	synctest.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.events), func(e Event) bool { return !slices.Contains(kinds, e.Kind) })
}

// routes is a Router.
type routes map[message.Destination]targets

type targets []Target

func (r routes) Route(d message.Destination) Route {
	if found, virtual := r[d]; virtual {
		return found
	}
	return nil
}

func (t targets) Targets(_ *message.Message, out []Target) []Target { return append(out, t...) }

func property(m *message.Message, name string) any {
	if v, found := m.Properties.Get(name); found {
		return v.Any()
	}
	return nil
}
