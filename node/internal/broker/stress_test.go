package broker

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

// channel is a sink that is read on another goroutine.
type channel chan Delivery

func (c channel) Deliver(d Delivery) bool {
	c <- d // the prefetch keeps it from filling
	return true
}

func (channel) End() {}

// TestConcurrentClientsConsumeEachMessageOnce has producers, consumers that come and go,
// transactions, a browser and the collector work on two queues at once, with so little
// memory that messages are paged, spilled and shed.
func TestConcurrentClientsConsumeEachMessageOnce(t *testing.T) {
	const producers, each = 3, 300
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			scenario(t, func(r *rig) {
				var wg sync.WaitGroup
				var consumed sync.Map
				var left atomic.Int64
				left.Store(2 * producers * each)
				ctx, stop := context.WithTimeout(r.t.Context(), time.Hour)
				defer stop()
				count := func(d Delivery) {
					if _, twice := consumed.LoadOrStore(d.Message.CorrelationID+d.Message.Destination.Name, true); twice || len(d.Message.Body) != 3000 {
						r.t.Errorf("%s of %s came twice, or without its body", d.Message.CorrelationID, d.Message.Destination)
					}
					if left.Add(-1) == 0 {
						stop()
					}
				}
				for p := range uint64(producers) {
					c, random := r.connect(), rand.New(rand.NewPCG(seed, p))
					wg.Go(func() { produce(c, random, each) })
				}
				for w := range uint64(4) {
					random := rand.New(rand.NewPCG(seed, 100+w))
					wg.Go(func() {
						for session := 0; ctx.Err() == nil; session++ {
							work(r, fmt.Sprint(w, "-", session), random, count)
						}
					})
				}
				wg.Go(func() {
					for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
						_, _, _ = r.Browse(message.NewQueue("Q.1"), "", 5, nil) // it may have been collected
						r.Destinations()
						r.Consumers(message.Destination{})
					}
				})
				wg.Wait()
				r.equal(left.Load(), 0)
				r.empty()
				r.crash()
				r.holds(message.NewQueue("Q.*"))
			}, policy(func(p *config.Policy) {
				p.GCInactiveDestinations, p.InactiveTimeoutBeforeGC, p.AdvisoryForConsumed = true, time.Millisecond, true
			}), func(o *Options) {
				o.Config.SystemUsage.MemoryUsage, o.Config.SchedulePeriodForDestinationPurge = 100_000, 5*time.Millisecond
			})
		})
	}
}

func produce(c *client, random *rand.Rand, count int) {
	for i := range count {
		m := c.message(message.NewQueue("Q.1,Q.2"), c.info.ID+"/"+strconv.Itoa(i), padded(3000), with("odd", i%2 == 1))
		m.Persistent, m.Priority = random.IntN(3) > 0, uint8(4+random.IntN(2))
		if random.IntN(4) == 0 {
			m.GroupID = strconv.Itoa(random.IntN(3))
		}
		c.producer.Send(m, nil, func(err error) {
			if err != nil {
				c.r.t.Error(err)
			}
		})
		if random.IntN(40) == 0 {
			time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
		}
	}
}

// work is one short connection, which settles what it gets in every way there is.
func work(r *rig, id string, random *rand.Rand, count func(Delivery)) {
	check := func(err error) {
		if err != nil {
			r.t.Error(err)
		}
	}
	wait := func(request func(func(error))) {
		result := make(chan error, 1)
		request(func(err error) { result <- err })
		check(<-result)
	}
	c, err := r.Connect(message.ConnectionInfo{ID: id}, ConnectOptions{})
	check(err)
	defer c.Abort()
	deliveries := make(channel, 64)
	consumer, err := c.AddConsumer(message.ConsumerInfo{
		Destination: message.NewQueue([]string{"Q.*", "Q.1", "Q.2,Q.1"}[random.IntN(3)]),
		Selector:    []string{"", "", "odd"}[random.IntN(3)], Prefetch: int32(1 + random.IntN(20)),
	}, ConsumerOptions{RedeliverOnRollback: true}, deliveries)
	check(err)
	for range 30 {
		var d Delivery
		select {
		case d = <-deliveries:
		case <-time.After(10 * time.Millisecond):
			return
		}
		ack := Ack{Tag: d.Tag}
		switch random.IntN(8) {
		case 0:
			ack.Kind = AckRequeue
			check(consumer.Ack(ack))
			continue
		case 1:
			ack.Transaction, err = c.BeginXA(XID{Global: id})
			check(err)
			check(consumer.Ack(ack))
			wait(func(done func(error)) { ack.Transaction.Prepare(func(_ bool, err error) { done(err) }) })
			wait(ack.Transaction.Rollback)
			continue
		case 2:
			ack.Transaction = c.Begin()
			check(consumer.Ack(ack))
			wait(ack.Transaction.Commit)
		default:
			check(consumer.Ack(ack))
		}
		count(d)
	}
}
