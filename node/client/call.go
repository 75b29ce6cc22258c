package client

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

// onLoss is what becomes of a command that has no reply when the connection is lost.
type onLoss uint8

const (
	resend    onLoss = iota // repeating it is safe
	succeed                 // the loss does what it asked for
	interrupt               // it fails with ErrInterrupted
	doubt                   // it fails with ErrInDoubt
)

// call is a command that waits for its reply.
type call struct {
	command *skeinv1.Command
	onLoss  onLoss
	then    func(error) // optional; runs under Client.mu, before done is closed
	err     error
	done    chan struct{}
}

func (k *call) finish(err error) {
	if k.then != nil {
		k.then(err)
	}
	k.err, k.command = err, nil
	close(k.done)
}

func (k *call) wait(ctx context.Context) error {
	select {
	case <-k.done:
		return k.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) do(ctx context.Context, command *skeinv1.Command, loss onLoss) error {
	c.mu.Lock()
	err := c.err
	if err != nil {
		c.mu.Unlock()
		return err
	}
	k := c.startLocked(command, loss)
	c.mu.Unlock()
	return k.wait(ctx)
}

// startLocked queues a command that gets a reply. The caller has checked c.err.
func (c *Client) startLocked(command *skeinv1.Command, loss onLoss) *call {
	command.Id = uint64(c.numberLocked())
	k := &call{command: command, onLoss: loss, done: make(chan struct{})}
	c.pending[command.Id] = k
	c.queueLocked(command)
	return k
}

func (c *Client) queueLocked(command *skeinv1.Command) {
	c.outbox = append(c.outbox, command)
	signal(c.wake)
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func replyError(reply *skeinv1.Reply) error {
	return status.Error(codes.Code(reply.GetCode()), reply.GetError())
}

func (c *Client) handle(response *skeinv1.ConnectResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, delivery := range response.GetDeliveries() {
		if consumer := c.consumers[delivery.GetConsumer()]; consumer != nil {
			consumer.buffer = append(consumer.buffer, delivery)
			signal(consumer.ready)
		}
	}
	for _, reply := range response.GetReplies() {
		if k := c.pending[reply.GetId()]; k != nil {
			delete(c.pending, reply.GetId())
			k.finish(replyError(reply))
		}
	}
}

// lose settles what the lost stream left unanswered, and fills the outbox for the next
// one: temporary destinations, then consumers, then resends in their first order.
// If refusal is set, the broker ended the stream over something in it, so nothing is resent.
func (c *Client) lose(refusal error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epoch++
	c.connected, c.outbox = false, nil
	var resends []*skeinv1.Command
	for _, id := range slices.Sorted(maps.Keys(c.pending)) {
		k := c.pending[id]
		if k.onLoss == resend && refusal == nil {
			resends = append(resends, k.command)
			continue
		}
		delete(c.pending, id)
		k.finish([...]error{resend: refusal, succeed: nil, interrupt: ErrInterrupted, doubt: ErrInDoubt}[k.onLoss])
	}
	for temporary := range c.temporaries {
		c.startLocked(createTemporary(temporary), succeed)
	}
	for _, id := range slices.Sorted(maps.Keys(c.consumers)) {
		c.consumers[id].reopenLocked()
	}
	c.outbox = append(c.outbox, resends...)
}

// end fails everything that waits, and all later calls.
func (c *Client) end(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err, c.connected, c.outbox = cause, false, nil
	for id, k := range c.pending {
		delete(c.pending, id)
		if k.onLoss == doubt {
			k.finish(ErrInDoubt)
		} else {
			k.finish(cause)
		}
	}
	for _, consumer := range c.consumers {
		consumer.endLocked(cause)
	}
}
