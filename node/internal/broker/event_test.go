package broker

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

func TestChangesAreRaisedInOrderWithTheirCounts(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.consume(message.NewTopic("ActiveMQ.Advisory.>"))
		c.consume(message.NewQueue("ORDERS,topic://PRICES"))
		c.consume(orders)
		_, err := c.AddProducer(message.ProducerInfo{Destination: orders})
		r.must(err)
		r.WithState(func(s State) {
			r.equal([]int{
				len(slices.Collect(s.Connections())), len(slices.Collect(s.Consumers())),
				len(slices.Collect(s.Producers())), len(slices.Collect(s.Destinations(message.Queue))),
			}, []int{1, 3, 1, 1})
		})
		c.Abort()
		names := map[EventKind]string{
			ConnectionAdded: "+connection", ConnectionRemoved: "-connection", DestinationAdded: "+destination",
			ConsumerAdded: "+consumer", ConsumerRemoved: "-consumer", ProducerAdded: "+producer", ProducerRemoved: "-producer",
		}
		var got []string
		for _, e := range r.events.events {
			got = append(got, fmt.Sprint(names[e.Kind], e.Destination.Name, e.Count))
		}
		r.equal(got, []string{
			"+connection0", "+destinationORDERS0", "+destinationPRICES0", "+consumerORDERS1", "+consumerPRICES1", "+consumerORDERS2", "+producerORDERS1",
			"-consumerORDERS1", "-consumerPRICES0", "-consumerORDERS0", "-producerORDERS0", "-connection0",
		})
		r.equal(len(r.consumerCounts)+len(r.producerCounts)+len(r.readers)+r.subscriptions.Len()+r.watchers.index.Len(), 0)
	})
}

func TestEventsAboutMessagesFollowTheirSwitches(t *testing.T) {
	for _, on := range []bool{false, true} {
		scenario(t, func(r *rig) {
			c := r.connect()
			c.send(orders, "unheard", transient)
			in, tx := c.consume(orders), c.Begin()
			c.post(tx, c.message(orders, "transacted"))
			in.ackThrough(in.take()[0], tx)
			kinds := func() (got []EventKind) {
				for _, e := range r.events.of(MessageDelivered, MessageConsumed, NoConsumer) {
					got = append(got, e.Kind)
				}
				slices.Sort(got)
				return got
			}
			before := kinds()
			r.must(ask(tx.Commit).get())
			in.drain()
			if !on {
				r.equal(kinds(), []EventKind{})
				return
			}
			r.equal(before, []EventKind{MessageDelivered, NoConsumer})
			r.equal(kinds(), []EventKind{MessageDelivered, MessageDelivered, MessageConsumed, MessageConsumed, NoConsumer})
		}, policy(func(p *config.Policy) {
			p.AdvisoryForDelivery, p.AdvisoryForConsumed, p.SendAdvisoryIfNoConsumers = on, on, on
		}))
	}
}

func TestAWatcherGetsItsWholeReplayAndABoundedBacklog(t *testing.T) {
	scenario(t, func(r *rig) {
		topic := message.NewTopic("ActiveMQ.Advisory.Queue")
		advisory := func(label string) *message.Message { return &message.Message{Destination: topic, CorrelationID: label} }
		const replayed = advisoryBacklog + 5
		r.events.replay = func(w *Watcher, _ State) {
			for range replayed {
				w.Publish(advisory("replay"))
			}
		}
		c := r.connect()
		bridge := c.open(want{Destination: message.NewTopic(">"), Prefetch: 9, NetworkSubscription: true})
		c.consume(message.NewTopic("*.*"))
		r.equal(r.Watched(topic), false)
		everything := c.consume(message.NewTopic(">"))
		in := c.open(want{Destination: message.NewTopic("ActiveMQ.Advisory.Queue,ActiveMQ.Advisory.>"), Prefetch: 1000})
		r.equal(r.Watched(topic), true)
		r.Publish(advisory("live"))
		everything.expect("live")
		everything.Close(SeenAll)
		got := in.drain()
		r.equal([]any{len(got), got[replayed].Message.CorrelationID}, []any{replayed + 1, "live"})
		for range 3 * advisoryBacklog {
			r.Publish(advisory("flood"))
		}
		r.equal(r.Consumers(topic)[1].Pending, advisoryBacklog+replayed)
		bridge.expect()
		r.equal(len(r.Destinations()), 0)
	})
}

func TestABridgeThatFallsFarBehindIsDisconnectedRatherThanMisled(t *testing.T) {
	scenario(t, func(r *rig) {
		advisory := &message.Message{Destination: message.NewTopic("ActiveMQ.Advisory.Consumer.Queue.A")}
		c := r.connect()
		c.open(want{Destination: advisory.Destination, NetworkSubscription: true})
		for range bridgeBacklog {
			r.Publish(advisory)
		}
		r.settle()
		r.equal(r.Consumers(advisory.Destination)[0].Pending, bridgeBacklog)
		r.Publish(advisory)
		r.settle()
		r.refused(c.check(), ErrClosed)
	})
}

func TestAnAdvisoryOfATemporaryDestinationWaitsForNeitherPrefetchNorSink(t *testing.T) {
	scenario(t, func(r *rig) {
		in := r.connect().open(want{Destination: message.NewTopic("ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic"), Prefetch: 1})
		in.full = true
		for _, label := range numbers(0, 3) {
			r.Publish(&message.Message{Destination: message.NewTopic("ActiveMQ.Advisory.TempQueue"), CorrelationID: label})
		}
		in.expect("0", "1", "2")
	})
}

func TestOnlyIdleEmptyDestinationsAreCollected(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.named("shop")
		c.send(message.NewQueue("HOLDING"), "kept")
		c.consume(message.NewQueue("CONSUMED"))
		c.open(want{Destination: message.NewTopic("DURABLE"), SubscriptionName: "s"}).Close(SeenNone)
		c.consume(orders).Close(SeenNone)
		for range 20 {
			c.send(prices, "keeps it alive")
			r.pass(time.Second)
		}
		removed := func() (names []string) {
			for _, e := range r.events.of(DestinationRemoved) {
				names = append(names, e.Destination.Name)
			}
			return names
		}
		r.equal(removed(), []string{"ORDERS"})
		r.pass(time.Minute)
		r.equal(removed(), []string{"ORDERS", "PRICES"})
		r.crash()
		r.equal(len(r.Destinations()), 4)
	}, policy(func(p *config.Policy) { p.GCInactiveDestinations, p.InactiveTimeoutBeforeGC = true, 5*time.Second }), func(o *Options) {
		o.Config.SchedulePeriodForDestinationPurge = time.Second
		o.Config.Destinations = []config.Destination{config.Queue("DECLARED")}
	})
}
