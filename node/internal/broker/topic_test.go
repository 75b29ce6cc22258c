package broker

import (
	"testing"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

func TestSubscribersGetWhatTheirPatternSelectorAndNoLocalAllow(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		overlapping := c.consume(message.NewTopic("PRICES,PRICES.>"))
		selective := c.open(want{Destination: message.NewTopic("*"), Prefetch: 9, Selector: "n > 1"})
		others := c.open(want{Destination: prices, Prefetch: 9, NoLocal: true})
		c.send(prices, "own", with("n", int32(2)))
		r.connect().send(prices, "foreign", with("n", "text"))
		c.send(message.NewTopic("PRICES.EU"), "deeper", with("n", int32(2)))
		overlapping.expect("own", "foreign", "deeper")
		selective.expect("own")
		others.expect("foreign")
		r.equal(r.Totals().StoreUsed, 0)
		c.Close(SeenAll)
		r.empty()
	})
}

func TestManySubscribersGetExactlyWhatTheirSelectorsMatch(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		var subscribers []*inbox
		for _, n := range numbers(0, 4) {
			for _, text := range []string{"", "n = " + n, "n = '" + n + "'", "n > " + n, "n IN ('x', '" + n + "') AND n <> 'x'", "n = 9 OR n = " + n} {
				subscribers = append(subscribers, c.open(want{Destination: prices, Prefetch: 99, Selector: text}))
			}
		}
		for round := range 3 * indexedAfter {
			if round == 2*indexedAfter {
				subscribers[1].Close(SeenAll)
				subscribers[1] = c.open(want{Destination: prices, Prefetch: 99, Selector: "n = 2"})
			}
			m := c.message(prices, "m", with("n", []any{int32(0), "1", 2.0, "x", int64(9)}[round%5]))
			r.must(c.post(nil, m).get())
			for _, in := range subscribers {
				if got := len(in.take()) == 1; got != in.reader.selector.Matches(m) {
					r.t.Fatalf("round %d: %q was sent the message: %v", round, in.Info().Selector, got)
				}
			}
		}
	})
}

func TestADurableSubscriptionOutlivesItsConsumerAndTheMaster(t *testing.T) {
	scenario(t, func(r *rig) {
		audit := want{Destination: message.NewTopic("PRICES.>"), SubscriptionName: "audit", Prefetch: 9, Selector: "keep"}
		_, err := r.connect().tryOpen(audit, ConsumerOptions{})
		r.refused(err, ErrInvalidClientID)
		c := r.named("books")
		in := c.open(audit)
		_, err = c.tryOpen(audit, ConsumerOptions{})
		r.refused(err, ErrInUse)
		r.refused(c.Unsubscribe("audit"), ErrInUse)
		in.Close(SeenAll)
		c.send(message.NewQueue("ORDERS,topic://PRICES.EU"), "before", with("keep", true))
		r.crash()

		c = r.named("books")
		c.send(prices, "unwanted")
		c.send(prices, "after", with("keep", true))
		in = c.open(audit)
		r.equal(in.expect("before", "after")[0].Message.Destination, message.NewTopic("PRICES.EU"))
		in.Close(SeenNone)
		audit.Selector = "NOT keep"
		in = c.open(audit)
		in.expect()
		in.Close(SeenNone)
		r.must(c.Unsubscribe("audit"))
		r.refused(c.Unsubscribe("audit"), ErrInvalidDestination)
		r.equal(len(r.events.of(SubscriptionRemoved)), 2)
		r.crash()
		r.equal(len(r.Subscriptions()), 0)
		r.holds(orders, "before")
		r.empty()
	})
}

func TestSharedSubscriptions(t *testing.T) {
	scenario(t, func(r *rig) {
		durable, brief := message.NewQueue("PRICES::books"), message.NewTopic("PRICES::screens")
		c := r.connect()
		a, b := c.consume(brief), r.connect().consume(brief)
		c.consume(durable).Close(SeenNone)
		_, err := c.tryOpen(want{Destination: brief, Selector: "x"}, ConsumerOptions{})
		r.refused(err, ErrInUse)
		r.refused(c.try(brief, "misdirected"), ErrInvalidDestination)
		c.fill(prices, 0, 4)
		a.expect("0", "2")
		b.expect("1", "3")
		a.Close(SeenNone)
		b.expect("0", "2")
		b.Close(SeenNone)
		c.consume(brief).expect()
		r.crash()
		r.holds(durable, numbers(0, 4)...)
		r.must(r.connect().Unsubscribe(durable.Name))
		r.empty()
	})
}

func TestRetroactiveSubscribersStartWithWhatThePolicyKeeps(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(prices, 0, 5)
		retroactive, ordinary := c.open(want{Destination: prices, Prefetch: 9, Retroactive: true}), c.consume(prices)
		c.send(prices, "live")
		retroactive.expect("3", "4", "live")
		ordinary.expect("live")
	}, policy(func(p *config.Policy) { p.Recovery.MaximumSize = 2 }))
}

func TestARetroactiveSubscriberWaitsForACommitThatIsUnderWay(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.consume(message.NewQueue("PRICES::books")).Close(SeenNone)
		c.send(prices, "safe")
		r.disk.Pause()
		sent := c.post(nil, c.message(prices, "unsafe"))
		in := c.open(want{Destination: prices, Prefetch: 9, Retroactive: true})
		c.producer.Send(c.message(prices, "live", transient), nil, nil)
		in.expect("safe")
		r.disk.Resume()
		r.must(sent.get())
		in.expect("unsafe", "live")
	}, policy(func(p *config.Policy) { p.Recovery.MaximumSize = 2 }))
}

func TestARetroactiveSubscriberGetsOnceWhatIsBeingRoutedAsItJoins(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		retroactive := want{Destination: prices, Prefetch: 9, Retroactive: true}
		before := c.open(retroactive)
		w := r.newBatch()
		w.routeAlways(c.message(prices, "routed"))
		during, ordinary := c.open(retroactive), c.consume(prices)
		w.commit(nil)
		before.expect("routed")
		during.expect("routed")
		ordinary.expect()
		c.open(retroactive).expect("routed")
	}, policy(func(p *config.Policy) { p.Recovery.MaximumSize = 2 }))
}

func TestAPendingLimitDiscardsTheOldest(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		slow := c.open(want{Destination: prices, Prefetch: 1})
		c.fill(prices, 0, 10, transient)
		r.equal(labels(slow.drain()), []string{"0", "8", "9"})
		r.equal(len(r.events.of(MessageDiscarded)), 7)
		r.equal(len(r.events.of(SlowConsumer)), 1)
		r.empty()
	}, policy(func(p *config.Policy) {
		p.PendingLimit.Limit, p.AdvisoryForDiscardingMessages, p.AdvisoryForSlowConsumers = 2, true, true
	}))
}

func TestAPendingLimitFollowsThePrefetchOfARestoredConsumer(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		slow := c.open(want{Destination: prices})
		r.equal(slow.AskPrefetch(1), 1)
		c.fill(prices, 0, 10, transient)
		r.equal(labels(slow.drain()), []string{"0", "8", "9"})
	}, policy(func(p *config.Policy) { p.PendingLimit.Multiplier = 2 }))
}

func TestAPendingLimitWithoutFlowControlHoldsNoProducerAtTheMemoryLimit(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		slow := c.open(want{Destination: prices, Prefetch: 1})
		c.fill(prices, 0, 10, transient, padded(10_000))
		r.equal(r.Room(prices) > 0, true)
		r.equal(labels(slow.drain()), append([]string{"0"}, numbers(5, 10)...))
	}, policy(func(p *config.Policy) { p.PendingLimit.Limit, p.MemoryLimit, p.ProducerFlowControl = 5, 20_000, false }))
}

func TestAWildcardThatIsSentToIsADestinationForWildcardConsumers(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		for _, named := range []func(string) message.Destination{message.NewQueue, message.NewTopic} {
			plain, wide := c.consume(named("A.B")), c.consume(named("A.>"))
			c.send(named("A.*"), "odd")
			plain.expect()
			r.equal(wide.expect("odd")[0].Message.Destination, named("A.*"))
		}
		r.crash()
		r.holds(message.NewQueue("A.*"), "odd*")

		audit := r.named("books").open(want{Destination: message.NewTopic("A.*"), SubscriptionName: "audit", Prefetch: 9})
		audit.Close(SeenNone)
		r.must(r.RemoveDestination(r.t.Context(), message.NewTopic("A.*")))
		r.equal(len(r.Subscriptions()), 1)
		r.refused(r.CreateDestination(r.t.Context(), message.NewQueue("B.*")), ErrInvalidDestination)
	})
}

func TestAdvisoriesNeverDisplaceTheOrdinaryMessagesOfASubscription(t *testing.T) {
	advisory := message.NewTopic(message.AdvisoryPrefix + "Connection")
	for _, name := range []string{">", "PRICES," + advisory.Name} {
		scenario(t, func(r *rig) {
			audit := want{Destination: message.NewTopic(name), SubscriptionName: "audit", Prefetch: 1000}
			r.named("books").open(audit).Close(SeenNone)
			r.settle()
			r.crash()
			c := r.named("books")
			c.send(prices, "kept")
			for range advisoryBacklog + 5 {
				r.Publish(&message.Message{Destination: advisory})
			}
			got := c.open(audit).drain()
			r.equal([]any{got[0].Message.CorrelationID, len(got)}, []any{"kept", advisoryBacklog})
		})
	}
}

func TestACompositeSendIsStoredOnceAndReachesAllOrNone(t *testing.T) {
	scenario(t, func(r *rig) {
		both := message.NewQueue("ORDERS,OTHER,ORDERS")
		c := r.connect()
		c.send(both, "kept")
		r.equal(r.disk.Usage().Bodies, 1)
		r.refused(c.try(message.NewQueue("ORDERS,temp-queue://gone"), "refused"), ErrInvalidDestination)
		r.disk.Pause()
		lost := c.post(nil, c.message(both, "lost"))
		r.crash()
		r.refused(lost.get(), ErrClosed)
		for _, d := range []message.Destination{orders, other} {
			m := r.holds(d, "kept")[0].Message
			r.equal([]message.Destination{m.Destination, m.OriginalDestination}, []message.Destination{d, both})
		}
		r.empty()
	})
}

func TestTheRouterSendsToQueuesThatComeAndGo(t *testing.T) {
	virtual, aware := message.NewTopic("V"), message.NewTopic("AWARE")
	router := routes{
		virtual: {{Destination: virtual}, {Destination: message.NewQueue("C.*.V")}, {Destination: message.NewQueue("C.0.V")}},
		aware:   {{Destination: message.NewQueue("C.*.V"), SelectorAware: true}},
	}
	scenario(t, func(r *rig) {
		c := r.connect()
		subscriber := c.consume(virtual)
		c.send(virtual, "first")
		var groups []*inbox
		for _, n := range numbers(1, 40) {
			groups = append(groups, c.open(want{Destination: message.NewQueue("C." + n + ".V"), Prefetch: 9, Selector: "n IS NULL OR n = " + n}))
		}
		c.send(virtual, "second")
		r.equal(r.disk.Usage().Bodies, 2)
		c.send(aware, "chosen", with("n", int32(1)))
		subscriber.expect("first", "second")
		groups[0].expect("second", "chosen")
		groups[1].expect("second")
		r.equal(r.view(message.NewQueue("C.2.V")).Depth, 1)
		r.holds(message.NewQueue("C.0.V"), "first", "second")

		groups[1].Close(SeenNone)
		r.must(c.RemoveDestination(message.NewQueue("C.2.V")))
		c.send(virtual, "third")
		_, exists := r.Destination(message.NewQueue("C.2.V"))
		r.equal(exists, false)
		delete(router, virtual)
		r.RoutesChanged()
		c.send(virtual, "plain")
		groups[0].expect("third")
	}, func(o *Options) { o.Router = router })
}
