package client

import (
	"context"
	"errors"

	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

// ConsumeOptions shape a consumer. The zero value is an ordinary one.
type ConsumeOptions struct {
	// Selector is a JMS selector, such as "region = 'EU' AND total > 100".
	Selector string
	// Prefetch is how many deliveries may be unacknowledged; 0 means 1,000.
	Prefetch int32
	// DurableName makes a topic subscription durable. It needs Options.ClientID. To share one, see [SharedDurable].
	DurableName string
	// NoLocal leaves out what this client itself publishes to the topic.
	NoLocal bool
	// Exclusive gives the whole queue to one such consumer at a time.
	Exclusive bool
	// Retroactive first receives what the topic's recovery policy has kept.
	Retroactive bool
	// Priority makes a queue prefer this consumer to those with a lower one.
	Priority int8
}

// Consumer receives from one destination. It is reopened after a reconnect.
type Consumer struct {
	client *Client
	open   *skeinv1.OpenConsumer
	opened chan struct{} // the broker has accepted it
	ready  chan struct{} // the buffer may have grown
	ended  chan struct{} // closed when err is set

	// Guarded by client.mu.
	buffer   []*skeinv1.Delivery // the broker keeps it within the prefetch
	lastSeen uint64
	err      error
}

// Consume opens a consumer, and returns once the broker has.
func (c *Client) Consume(ctx context.Context, from Destination, options ConsumeOptions) (*Consumer, error) {
	if err := checkText(string(from), options.Selector, options.DurableName); err != nil {
		return nil, err
	}
	r := &Consumer{client: c, opened: make(chan struct{}, 1), ready: make(chan struct{}, 1), ended: make(chan struct{}), open: &skeinv1.OpenConsumer{
		Destination: string(from), Selector: options.Selector, Prefetch: options.Prefetch, DurableName: options.DurableName,
		NoLocal: options.NoLocal, Exclusive: options.Exclusive, Retroactive: options.Retroactive, Priority: int32(options.Priority),
	}}
	c.mu.Lock()
	err := c.err
	if err == nil {
		r.open.Consumer = c.numberLocked()
		c.consumers[r.open.Consumer] = r
		r.reopenLocked()
	}
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	select {
	case <-r.opened:
		return r, nil
	case <-r.ended:
		return nil, r.err
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		r.closeLocked()
		return nil, ctx.Err()
	}
}

// reopenLocked asks the broker for the consumer, on the present stream or the next.
func (r *Consumer) reopenLocked() {
	r.buffer, r.lastSeen = nil, 0
	k := r.client.startLocked(&skeinv1.Command{Action: &skeinv1.Command_OpenConsumer{OpenConsumer: r.open}}, interrupt)
	k.then = func(err error) {
		if err == nil {
			signal(r.opened)
		} else if !errors.Is(err, ErrInterrupted) {
			r.endLocked(err)
		}
	}
}

func (r *Consumer) endLocked(cause error) {
	if r.err == nil {
		r.err, r.buffer = cause, nil
		delete(r.client.consumers, r.open.GetConsumer())
		close(r.ended)
	}
}

// Receive returns the next delivery, which stays the consumer's until it is acknowledged,
// rejected or released. It waits through a reconnect.
func (r *Consumer) Receive(ctx context.Context) (*Delivery, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if wire, epoch := r.take(); wire != nil {
			return newDelivery(r, wire, epoch), nil
		}
		select {
		case <-r.ready:
		case <-r.ended:
			return nil, r.err
		case <-ctx.Done():
		}
	}
}

func (r *Consumer) take() (*skeinv1.Delivery, uint64) {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	if len(r.buffer) == 0 {
		return nil, 0
	}
	wire := r.buffer[0]
	r.buffer[0], r.buffer, r.lastSeen = nil, r.buffer[1:], wire.GetTag()
	if len(r.buffer) > 0 {
		signal(r.ready) // another goroutine may be waiting too
	}
	return wire, r.client.epoch
}

// Close ends the consumer. What it received and did not acknowledge is delivered again.
func (r *Consumer) Close(ctx context.Context) error {
	r.client.mu.Lock()
	k := r.closeLocked()
	r.client.mu.Unlock()
	if k == nil {
		return nil
	}
	return k.wait(ctx)
}

func (r *Consumer) closeLocked() *call {
	if r.err != nil {
		return nil
	}
	r.endLocked(ErrClosed)
	action := &skeinv1.CloseConsumer{Consumer: r.open.GetConsumer(), LastSeen: r.lastSeen}
	return r.client.startLocked(&skeinv1.Command{Action: &skeinv1.Command_CloseConsumer{CloseConsumer: action}}, succeed)
}

// Unsubscribe removes, with its messages, the durable subscription of that name and this
// client's ID. It must have no consumer.
func (c *Client) Unsubscribe(ctx context.Context, durableName string) error {
	return c.unsubscribe(ctx, &skeinv1.Unsubscribe{DurableName: durableName})
}

// UnsubscribeShared removes, with its messages, the durable subscription that
// SharedDurable(topic, subscription) names. It must have no consumer.
func (c *Client) UnsubscribeShared(ctx context.Context, topic, subscription string) error {
	return c.unsubscribe(ctx, &skeinv1.Unsubscribe{Destination: string(Shared(topic, subscription))})
}

func (c *Client) unsubscribe(ctx context.Context, action *skeinv1.Unsubscribe) error {
	if err := checkText(action.GetDurableName(), action.GetDestination()); err != nil {
		return err
	}
	return c.do(ctx, &skeinv1.Command{Action: &skeinv1.Command_Unsubscribe{Unsubscribe: action}}, interrupt)
}
