package broker

import (
	"testing"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

func TestDeadLetterStrategies(t *testing.T) {
	individual := func(s *config.DeadLetterStrategy) { s.Kind, s.ProcessNonPersistent = config.DeadLetterIndividual, true }
	for _, tc := range []struct {
		name     string
		from     message.Destination
		strategy func(*config.DeadLetterStrategy)
		to       string
		want     []string
	}{
		{"shared", orders, func(*config.DeadLetterStrategy) {}, dlq.Name, []string{"poison", "stale"}},
		{"without expired", orders, func(s *config.DeadLetterStrategy) { s.ProcessExpired = false }, dlq.Name, []string{"poison"}},
		{"discarding", orders, func(s *config.DeadLetterStrategy) { s.Kind = config.DeadLetterDiscard }, dlq.Name, nil},
		{"individual", orders, individual, "ActiveMQ.DLQ.Queue.ORDERS", []string{"poison", "fleeting", "stale"}},
		{"for each subscriber", prices, func(s *config.DeadLetterStrategy) {
			individual(s)
			s.DestinationPerDurableSubscriber = true
		}, "ActiveMQ.DLQ.Topic.PRICES.shop.audit", []string{"poison", "fleeting", "stale"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			scenario(t, func(r *rig) {
				c := r.named("shop")
				in := c.open(want{Destination: tc.from, Prefetch: 9, SubscriptionName: "audit"})
				c.send(tc.from, "poison", lives(time.Hour))
				c.send(tc.from, "fleeting", transient)
				c.send(tc.from, "stale")
				got := in.take()
				r.must(in.Ack(Ack{Kind: AckPoison, Tag: got[1].Tag, Cumulative: true, Cause: "broken"}))
				in.ack(AckExpired, got[2])
				r.settle()
				r.equal(len(r.events.of(MessageDeadLettered)), len(tc.want))
				r.crash()
				if dead := r.holds(message.NewQueue(tc.to), tc.want...); len(dead) > 0 {
					m, was := dead[0].Message, got[0].Message
					r.equal([]any{m.ID, m.OriginalDestination, m.Expiration, property(m, "originalExpiration"), property(m, "dlqDeliveryFailureCause")},
						[]any{was.ID, tc.from, 0, was.Expiration, "broken"})
					r.equal(r.view(m.Destination).DeadLetter, true)
				}
				r.empty()
			}, policy(func(p *config.Policy) { tc.strategy(&p.DeadLetter) }))
		})
	}
}

func TestMessagesExpireOnDiskWithNoConsumerAndAfterATakeover(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.send(orders, "eternal")
		c.fill(orders, 0, 100, lives(10*time.Second), padded(10_000))
		c.send(orders, "later", lives(5*time.Minute))
		r.pass(31 * time.Second)
		r.equal([]int64{r.view(orders).Expired, r.view(orders).Depth}, []int64{100, 2})
		r.crash()
		r.pass(6 * time.Minute)
		r.equal(len(r.events.of(MessageExpired)), 101)
		r.holds(dlq, append(numbers(0, 100), "later")...)
		r.holds(orders, "eternal")
		r.empty()
	})
}

func TestAnExpiredMessageIsNotDispatchedAndSubscribersShareOneDeadLetter(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		subscribers := []*inbox{c.open(want{Destination: prices, Prefetch: 1}), c.open(want{Destination: prices, Prefetch: 1})}
		c.send(prices, "first")
		c.send(prices, "brief", lives(time.Second))
		c.send(prices, "last")
		r.pass(2 * time.Second)
		for _, in := range subscribers {
			r.equal(labels(in.drain()), []string{"first", "last"})
		}
		r.holds(dlq, "brief")
		r.empty()
	})
}

func TestADeadLetterThatAClientTakesForADuplicateComesBackUnderANewID(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		both := message.NewQueue("ORDERS,OTHER")
		workers, in := c.consume(both), c.consume(dlq)
		c.send(both, "poison")
		r.must(workers.Ack(Ack{Kind: AckPoison, Tag: workers.expect("poison", "poison")[1].Tag, Cumulative: true, Cause: "broken"}))
		dead := in.expect("poison", "poison")
		in.ack(AckConsumed, dead[0])
		r.must(in.Ack(Ack{Kind: AckPoison, Tag: dead[1].Tag, Cause: suppressedDuplicate}))
		again := in.expect("poison")[0].Message
		r.equal([]any{again.ID == dead[0].Message.ID, property(again, "originalMessageId"), property(again, "dlqDeliveryFailureCause"), again.OriginalDestination},
			[]any{false, dead[0].Message.ID, "broken", other})
	})
}
