package broker

import (
	"testing"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

// small gives ORDERS and PRICES room for two messages with no body.
var small = policy(func(p *config.Policy) {
	p.Queue, p.Topic, p.MemoryLimit, p.VMQueueCursor, p.VMCursor = "ORDERS", "PRICES", 2*message.Overhead, true, true
	p.AdvisoryWhenFull, p.AdvisoryForFastProducers = true, true
})

func TestAFullDestinationHoldsBackOnlyWhatIsSentToIt(t *testing.T) {
	for _, d := range []message.Destination{orders, prices} {
		scenario(t, func(r *rig) {
			c := r.connect()
			in := c.open(want{Destination: d, Prefetch: 1})
			c.fill(d, 0, 2)
			var held []*answer
			for _, label := range numbers(2, 30) {
				held = append(held, c.post(nil, c.message(d, label)))
			}
			r.pass(time.Minute)
			r.refused(held[0].get(), errUnanswered)
			r.equal([]any{r.view(d).HeldSends, r.Room(d), len(r.events.of(DestinationFull, FastProducer))}, []any{1, 0, 2})
			c.send(other, "elsewhere")
			r.equal(labels(in.drain()), numbers(0, 30))
			for _, a := range held {
				r.must(a.get())
			}
		}, small)
	}
}

func TestAHeldCompositeKeepsItsPlaceAtEachMember(t *testing.T) {
	scenario(t, func(r *rig) {
		c, third := r.connect(), message.NewQueue("THIRD")
		c.fill(orders, 0, 2)
		c.post(nil, c.message(message.NewQueue("ORDERS,OTHER"), "both"))
		c.post(nil, c.message(orders, "2"))
		c.post(nil, c.message(other, "after"))
		c.send(third, "unhindered")
		c.post(nil, c.message(message.NewQueue("THIRD,OTHER,ORDERS"), "all"))
		c.post(nil, c.message(third, "last"))
		r.holds(other)
		r.holds(orders, "0", "1", "both", "2", "all")
		r.holds(other, "both", "after", "all")
		r.holds(third, "unhindered", "all", "last")
		r.equal([]any{c.held.Load(), len(c.producer.lastHeld)}, []any{0, 0})
	}, small)
}

func TestACommitAndAGoodbyeWaitForHeldSends(t *testing.T) {
	scenario(t, func(r *rig) {
		c, lost := r.connect(), r.connect()
		c.fill(orders, 0, 2)
		tx := c.Begin()
		c.post(tx, c.message(orders, "2"))
		commit := ask(tx.Commit)
		c.producer.Send(c.message(orders, "3"), nil, nil)
		c.Close(SeenAll)
		goodbye := ask(c.Flush)
		dropped := lost.post(nil, lost.message(orders, "dropped"))
		lost.Abort()
		r.refused(dropped.get(), ErrClosed)
		r.refused(commit.get(), errUnanswered)
		r.refused(goodbye.get(), errUnanswered)
		impatient := r.connect()
		withdrawn := impatient.post(nil, impatient.message(orders, "withdrawn"))
		impatient.Close(SeenAll)
		impatient.Withdraw()
		r.refused(withdrawn.get(), ErrClosed)
		r.holds(orders, numbers(0, 4)...)
		r.must(commit.get())
		r.must(goodbye.get())
	}, small)
}

func TestSendFailIfNoSpace(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(orders, 0, 2)
		r.refused(c.try(message.NewQueue("OTHER,ORDERS"), "refused"), ErrNoSpace)
		r.holds(other)
		r.holds(orders, "0", "1")
		c.send(orders, "room again")
	}, small, func(o *Options) { o.Config.SystemUsage.SendFailIfNoSpace = true })
}

func TestSendFailIfNoSpaceAfterTimeout(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(orders, 0, 2)
		first, second := c.post(nil, c.message(orders, "2")), c.post(nil, c.message(orders, "3"))
		r.pass(2900 * time.Millisecond)
		r.refused(first.get(), errUnanswered)
		r.pass(100 * time.Millisecond)
		r.refused(first.get(), ErrNoSpace)
		r.refused(second.get(), ErrNoSpace)
	}, small, func(o *Options) { o.Config.SystemUsage.SendFailIfNoSpaceAfterTimeout = 3 * time.Second })
}

func TestAConnectionOverItsBudgetIsThrottled(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(orders, 0, 2, transient)
		huge := make([]byte, connectionBudget)
		post := func() { c.post(nil, c.message(orders, "huge", transient, func(m *message.Message) { m.Body = huge })) }
		post()
		r.equal(c.Throttle() == nil, true)
		post()
		wait := c.Throttle()
		r.equal(wait == nil, false)
		r.holds(orders, "0", "1", "huge", "huge")
		<-wait
		r.equal(c.Throttle() == nil, true)
	}, small)
}

func TestMemoryStaysWithinItsLimitWhateverTheBacklogAndThePrefetch(t *testing.T) {
	const limit = 2 << 20
	for name, kind := range map[string]option{"persistent": func(*message.Message) {}, "non-persistent": transient} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(r *rig) {
				within := func() {
					r.t.Helper()
					if used := r.Totals().MemoryUsed; used > limit+2*pageBytes {
						r.t.Fatalf("%d bytes are in memory", used)
					}
				}
				c := r.connect()
				subscriber := c.open(want{Destination: prices, Prefetch: 1})
				c.fill(message.NewQueue("ORDERS,topic://PRICES"), 0, 200, kind, padded(40_000))
				within()
				greedy := c.consume(orders)
				greedy.expect(numbers(0, 200)...)
				within()
				greedy.Close(SeenNone)
				for _, d := range append(r.holds(orders, numbers(0, 200)...), subscriber.drain()...) {
					r.equal(len(d.Message.Body), 40_000)
				}
				r.equal(r.view(prices).Dequeued, 200)
				r.empty()
			}, func(o *Options) { o.Config.SystemUsage.MemoryUsage = limit })
		})
	}
}

func TestStoreUsageAndTempUsageHoldProducersBack(t *testing.T) {
	for name, kind := range map[string]option{"storeUsage": func(*message.Message) {}, "tempUsage": transient} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(r *rig) {
				c := r.connect()
				accepted := 0
				for ; accepted < 100 && c.try(orders, "m", kind, padded(10_000)) == nil; accepted++ {
				}
				if accepted < 5 || accepted > 20 {
					r.t.Fatalf("accepted %d", accepted)
				}
				in := c.consume(orders)
				got := len(in.drain())
				r.pass(time.Second)
				r.equal(got+len(in.drain()), accepted+1)
			}, func(o *Options) {
				o.Config.SystemUsage = config.SystemUsage{MemoryUsage: 50_000, StoreUsage: 100_000, TempUsage: 100_000}
			})
		})
	}
}

func TestAFullDiskRefusesPersistentSendsAndKeepsDelivering(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.send(orders, "before")
		r.disk.SetFull(true)
		r.refused(c.try(orders, "refused"), ErrNoSpace)
		r.refused(c.try(orders, "refused", with(propertyDelay, int64(5))), ErrNoSpace)
		c.send(orders, "in memory", transient)
		r.equal(r.Room(orders), 0)
		r.holds(orders, "before", "in memory")
		r.empty()
		r.disk.SetFull(false)
		c.send(orders, "after")
	})
}

func TestSelectiveConsumersThatComeAndGoLeaveNoBacklogInMemory(t *testing.T) {
	const limit, batches, each = 2 << 20, 20, 10
	scenario(t, func(r *rig) {
		c := r.connect()
		for n := range batches {
			c.fill(orders, n*each, (n+1)*each, with("batch", int32(n)), padded(50_000))
		}
		for _, n := range numbers(0, batches) {
			in := c.open(want{Destination: orders, Prefetch: 1, Selector: "batch = " + n})
			r.equal(len(in.take()), 1)
			in.Close(SeenNone)
			if used := r.Totals().MemoryUsed; used > limit+pageBytes {
				r.t.Fatalf("%d bytes are in memory after consumer %s", used, n)
			}
		}
		r.holds(orders, numbers(0, batches*each)...)
		r.empty()
	}, func(o *Options) { o.Config.SystemUsage.MemoryUsage = limit })
}
