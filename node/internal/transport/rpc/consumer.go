package rpc

import (
	"cmp"
	"math"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

const defaultPrefetch = 1000

// consumer is the broker's sink for one of a session's consumers.
type consumer struct {
	id    int64
	out   *outbox
	added atomic.Pointer[broker.Consumer] // set before it gets anything, as it starts paused
}

func (c *consumer) Deliver(d broker.Delivery) bool { return c.out.deliver(c, d) }

// End is never called: this API has neither browsers nor pulls.
func (c *consumer) End() {}

func (c *consumer) resume() { c.added.Load().Resume() }

func (c *session) openConsumer(open *skeinv1.OpenConsumer) error {
	from, err := message.ParseDestination(open.GetDestination(), message.Queue)
	switch {
	case err != nil:
		return err
	case c.consumers[open.GetConsumer()] != nil:
		return invalid("consumer %d is open already; give each its own number", open.GetConsumer())
	case open.GetPrefetch() < 0:
		return invalid("the prefetch is %d; give a positive one, or 0 for the default", open.GetPrefetch())
	case open.GetPriority() < math.MinInt8 || open.GetPriority() > math.MaxInt8:
		return invalid("the consumer's priority is %d; use -128 to 127", open.GetPriority())
	case len(open.GetDurableName()) > maxName:
		return invalid("the durable name has more than %d bytes; shorten it", maxName)
	}
	sink := &consumer{id: open.GetConsumer(), out: c.out}
	added, err := c.conn.AddConsumer(message.ConsumerInfo{
		ID:          message.ConsumerID{Connection: c.id.Connection, Session: 1, Value: sink.id},
		Destination: from, Selector: open.GetSelector(), SubscriptionName: open.GetDurableName(), ClientID: c.conn.Info().ClientID,
		Prefetch: cmp.Or(open.GetPrefetch(), defaultPrefetch), Priority: int8(open.GetPriority()),
		NoLocal: open.GetNoLocal(), Exclusive: open.GetExclusive(), Retroactive: open.GetRetroactive(),
	}, broker.ConsumerOptions{Paused: true, RedeliverOnRollback: true}, sink)
	if err != nil {
		return err
	}
	sink.added.Store(added)
	c.consumers[sink.id] = sink
	added.Resume()
	return nil
}

func (c *session) consumer(id int64) (*broker.Consumer, error) {
	sink := c.consumers[id]
	if sink == nil {
		return nil, status.Errorf(codes.NotFound, "consumer %d is not open on this connection", id)
	}
	return sink.added.Load(), nil
}

func (c *session) closeConsumer(request *skeinv1.CloseConsumer) error {
	open, err := c.consumer(request.GetConsumer())
	if err == nil {
		delete(c.consumers, request.GetConsumer())
		open.Close(request.GetLastSeen())
	}
	return err
}

var ackKinds = map[skeinv1.Outcome]broker.AckKind{
	skeinv1.Outcome_OUTCOME_UNSPECIFIED: broker.AckConsumed,
	skeinv1.Outcome_OUTCOME_CONSUMED:    broker.AckConsumed,
	skeinv1.Outcome_OUTCOME_REJECTED:    broker.AckPoison,
	skeinv1.Outcome_OUTCOME_RELEASED:    broker.AckRequeue,
}

func (c *session) acknowledge(id uint64, ack *skeinv1.Acknowledge) {
	tx, err := c.transaction(ack.GetTransaction())
	if err != nil {
		c.out.end(err)
		return
	}
	kind, known := ackKinds[ack.GetOutcome()]
	open, err := c.consumer(ack.GetConsumer())
	switch {
	case err != nil:
	case !known || (tx != nil && kind != broker.AckConsumed):
		err = invalid("outcome %s is unknown, or cannot be part of a transaction", ack.GetOutcome())
	default:
		err = open.Ack(broker.Ack{Kind: kind, Tag: ack.GetTag(), Transaction: tx.inBroker(), Cause: ack.GetReason()})
	}
	if tx == nil {
		c.answerStored(id, err)
	} else if tx.note(err) == nil || id != 0 { // the commit reports it
		c.out.answer(id, err)
	}
}

func (c *session) unsubscribe(request *skeinv1.Unsubscribe) error {
	name := request.GetDurableName()
	if request.GetDestination() != "" {
		shared, err := message.ParseDestination(request.GetDestination(), message.Topic)
		if err != nil {
			return err
		}
		name = shared.Name
	}
	return c.conn.Unsubscribe(name)
}
