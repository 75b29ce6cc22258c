package broker

import (
	"context"
	"strings"
	"testing"

	"github.com/skeinmq/skein/proto/message"
)

func endsIn(suffix string) func(*message.Message) bool {
	return func(m *message.Message) bool { return strings.HasSuffix(m.CorrelationID, suffix) }
}

func TestBrowsePagesThroughMemoryAndDisk(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(orders, 1, 700, padded(1000))
		c.send(orders, "0", func(m *message.Message) { m.Priority = 9 })
		c.open(want{Destination: orders, Prefetch: 2}).expect("0", "1")
		var got []string
		inFlight := 0
		for cursor := "9-0"; cursor != ""; {
			page, next, err := r.Browse(orders, cursor, 33, nil)
			r.must(err)
			for _, each := range page {
				if got = append(got, each.Message.CorrelationID); each.InFlight {
					inFlight++
				}
			}
			cursor = next
		}
		r.equal(got, numbers(0, 700))
		r.equal(inFlight, 2)
		page, next, err := r.Browse(orders, "", 33, endsIn("99"))
		r.equal([]any{len(page), next, err}, []any{7, "", nil})
		_, _, err = r.Browse(orders, "10-0", 1, nil)
		r.refused(err, ErrIllegalState)
		_, _, err = r.Browse(prices, "", 1, nil)
		r.refused(err, ErrInvalidDestination)
	})
}

func TestMoveCopyAndPurgeLeaveWhatConsumersHold(t *testing.T) {
	scenario(t, func(r *rig) {
		ctx, c := r.t.Context(), r.connect()
		c.fill(orders, 0, 1200, padded(500))
		in := c.open(want{Destination: orders, Prefetch: 1})
		n, err := r.Copy(ctx, orders, other, Selection{Match: endsIn("0"), Limit: 2})
		r.equal([]any{n, err}, []any{2, nil})
		n, err = r.Move(ctx, orders, other, Selection{Match: endsIn("00"), Limit: 10})
		r.equal([]any{n, err}, []any{10, nil})
		_, err = r.Move(ctx, orders, orders, Selection{})
		r.refused(err, ErrInvalidDestination)

		brief, cancel := context.WithCancel(ctx)
		defer cancel()
		first, err := r.Purge(brief, orders, Selection{Progress: func(int) { cancel() }})
		r.refused(err, context.Canceled)
		rest, err := r.Purge(ctx, orders, Selection{})
		r.equal([]any{first + rest, err}, []any{1189, nil})
		in.expect("0")
		r.crash()
		r.holds(orders, "0*")
		r.holds(other, "10", "20", "100", "200", "300", "400", "500", "600", "700", "800", "900", "1000")
		r.empty()
	})
}

func TestRetrySendsDeadLettersHome(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.send(dlq, "homeless")
		c.send(orders, "poison")
		in := c.consume(orders)
		in.ack(AckPoison, in.take()[0])
		r.equal(r.view(orders).Counters, Counters{Enqueued: 1, Dispatched: 1, DeadLettered: 1})
		n, err := r.Retry(r.t.Context(), dlq, Selection{})
		r.equal([]any{n, err}, []any{1, nil})
		r.equal(in.expect("poison")[0].Message.Properties.Len(), 0)
		r.holds(dlq, "homeless")
	})
}

func TestAnOperatorCreatesRemovesAndEvicts(t *testing.T) {
	scenario(t, func(r *rig) {
		ctx, c := r.t.Context(), r.named("shop")
		r.must(r.CreateDestination(ctx, orders))
		c.send(orders, "unwanted")
		c.open(want{Destination: orders, Prefetch: 1, Selector: "never"})
		c.open(want{Destination: prices, SubscriptionName: "s"})
		views := r.Consumers(message.Destination{})
		r.equal([]Stall{views[0].Stall, views[1].Stall}, []Stall{StallNoMatch, StallNoPull})
		key := message.SubscriptionKey{ClientID: "shop", Name: "s"}
		r.refused(r.RemoveDestination(ctx, orders), ErrInUse)
		r.refused(r.RemoveSubscription(ctx, key), ErrInUse)
		r.equal([]bool{r.CloseConnection(c.info.ID), r.CloseConnection(c.info.ID)}, []bool{true, false})
		r.must(r.RemoveSubscription(ctx, key))
		r.must(r.RemoveDestination(ctx, orders))
		r.must(r.RemoveDestination(ctx, prices))
		r.crash()
		r.equal(r.Totals().Destinations, 0)
		r.empty()
	})
}
