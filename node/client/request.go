package client

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/singleflight"

	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

// replyRouter hands each message on the client's one reply queue to the request that waits for it.
type replyRouter struct {
	opening singleflight.Group
	routing sync.WaitGroup
	waiting sync.Map // correlation ID to chan *Delivery

	consumer *Consumer // guarded by the client's mu
}

// Request sends m with a ReplyTo and a CorrelationID of its own, and returns the first reply,
// already acknowledged. The correlation ID equals the message's ID, so a responder may return
// either. A failover can lose the reply: give ctx a deadline.
func (c *Client) Request(ctx context.Context, to Destination, m Message) (*Delivery, error) {
	replies, err := c.replyConsumer(ctx)
	if err != nil {
		return nil, err
	}
	m.ReplyTo = Destination(replies.open.GetDestination())
	answer := make(chan *Delivery, 1)
	confirmation, err := c.send(ctx, to, m, func(action *skeinv1.Send) (onLoss, error) {
		action.Message.CorrelationId = c.messageID(action.GetSequence())
		c.replies.waiting.Store(action.Message.CorrelationId, answer)
		return resend, nil
	})
	if err != nil {
		return nil, err
	}
	defer c.replies.waiting.Delete(confirmation.MessageID())
	if err := confirmation.Wait(ctx); err != nil {
		return nil, err
	}
	select {
	case reply := <-answer:
		return reply, nil
	case <-replies.ended:
		return nil, replies.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Reply answers a request from any protocol. It does not acknowledge the request.
func (c *Client) Reply(ctx context.Context, request *Delivery, m Message) error {
	if request.ReplyTo == "" {
		return invalid("message %s names no ReplyTo, so it cannot be answered", request.ID)
	}
	m.CorrelationID = cmp.Or(request.CorrelationID, request.ID)
	return c.Send(ctx, request.ReplyTo, m)
}

func (c *Client) replyConsumer(ctx context.Context) (*Consumer, error) {
	// Opening is shared by all requests, so it ends with the client and not with one of them.
	opened := c.replies.opening.DoChan("", func() (any, error) { return c.openReplies(context.WithoutCancel(ctx)) })
	select {
	case result := <-opened:
		return result.Val.(*Consumer), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Client) openReplies(ctx context.Context) (*Consumer, error) {
	c.mu.Lock()
	consumer := c.replies.consumer
	c.mu.Unlock()
	if consumer != nil {
		return consumer, nil
	}
	queue, err := c.TemporaryQueue(ctx)
	if err != nil {
		return nil, err
	}
	if consumer, err = c.Consume(ctx, queue, ConsumeOptions{}); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return nil, c.err
	}
	c.replies.consumer = consumer
	c.replies.routing.Go(func() { c.replies.route(ctx, consumer) })
	return consumer, nil
}

func (r *replyRouter) route(ctx context.Context, consumer *Consumer) {
	for {
		reply, err := consumer.Receive(ctx)
		if err != nil {
			return
		}
		_ = reply.AckAsync() // fails only if the queue has gone with its connection
		if answer, found := r.waiting.LoadAndDelete(reply.CorrelationID); found {
			answer.(chan *Delivery) <- reply
		}
	}
}
