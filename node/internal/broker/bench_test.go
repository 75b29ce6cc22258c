package broker

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/proto/store/storetest"
)

// instant is a store that keeps nothing, and commits when the benchmark says so.
type instant struct {
	*storetest.Store
	waiting chan func(error)
}

func (s instant) Commit(_ *store.Unit, done func(error)) { s.waiting <- done }

func (s instant) commit() {
	for len(s.waiting) > 0 {
		(<-s.waiting)(nil)
	}
}

// latest is a sink that remembers one tag.
type latest struct {
	consumer *Consumer
	tag      uint64
	pending  *[]*latest
}

func (l *latest) Deliver(d Delivery) bool {
	l.tag, *l.pending = d.Tag, append(*l.pending, l)
	return true
}

func (*latest) End() {}

// path returns a func that sends one message and acknowledges all of its deliveries.
func path(tb testing.TB, m message.Message, consumers []want, deliveries int) func() {
	tb.Helper()
	must := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	disk := instant{storetest.New(), make(chan func(error), 1<<16)}
	b, err := New(Options{Config: config.Default(), Store: disk})
	must(err)
	tb.Cleanup(b.Close)
	c, err := b.Connect(message.ConnectionInfo{ID: "c"}, ConnectOptions{})
	must(err)
	var pending []*latest
	for _, info := range consumers {
		sink := &latest{pending: &pending}
		info.Prefetch = 1000
		sink.consumer, err = c.AddConsumer(info, ConsumerOptions{}, sink)
		must(err)
	}
	p, err := c.AddProducer(message.ProducerInfo{})
	must(err)
	m.Body = make([]byte, 1024)
	return func() {
		p.Send(&m, nil, must)
		disk.commit()
		if len(pending) != deliveries {
			tb.Fatalf("%d deliveries, want %d", len(pending), deliveries)
		}
		for _, l := range pending {
			must(l.consumer.Ack(Ack{Tag: l.tag}))
		}
		pending = pending[:0]
	}
}

func many(n int, each func(i int) want) []want {
	consumers := make([]want, n)
	for i := range consumers {
		consumers[i] = each(i)
	}
	return consumers
}

func one(d message.Destination) func(int) want { return func(int) want { return want{Destination: d} } }

// BenchmarkMessage is the broker's whole share of a message: send, dispatch and acknowledgement.
func BenchmarkMessage(b *testing.B) {
	run := func(name string, m message.Message, consumers []want, deliveries int) {
		b.Run(name, func(b *testing.B) {
			step := path(b, m, consumers, deliveries)
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
	run("queue", message.Message{Destination: orders}, many(1, one(orders)), 1)
	run("persistent", message.Message{Destination: orders, Persistent: true}, many(1, one(orders)), 1)
	run("fanout-10", message.Message{Destination: prices}, many(10, one(prices)), 10)
	for _, n := range []int{100, 1000} {
		run(fmt.Sprint("consumers-", n), message.Message{Destination: orders}, many(n, one(orders)), 1)
		run(fmt.Sprint("destinations-", 10*n), message.Message{Destination: message.NewQueue("Q.7")},
			many(10*n, func(i int) want { return want{Destination: message.NewQueue("Q." + strconv.Itoa(i))} }), 1)
		selected := message.Message{Destination: prices}
		with("shop", int32(7))(&selected)
		run(fmt.Sprint("selectors-", n), selected,
			many(n, func(i int) want { return want{Destination: prices, Selector: "shop = " + strconv.Itoa(i)} }), 1)
	}
}
