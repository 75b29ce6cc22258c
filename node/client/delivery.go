package client

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

// Delivery is a received message, with what the broker adds to it.
type Delivery struct {
	Message
	ID          string
	Destination Destination
	// OriginalDestination is set on dead letters and forwarded copies.
	OriginalDestination Destination
	Timestamp           time.Time
	UserID              string
	// Redeliveries counts earlier deliveries that were not acknowledged.
	Redeliveries int
	// Advisory is what an advisory message describes, and nil on any other.
	Advisory *skeinv1.Advisory

	consumer *Consumer
	tag      uint64
	epoch    uint64
	settled  bool // guarded by the client's mu
}

func newDelivery(r *Consumer, wire *skeinv1.Delivery, epoch uint64) *Delivery {
	m := wire.GetMessage()
	return &Delivery{
		Message: decode(m), ID: m.GetId(), Destination: Destination(m.GetDestination()),
		OriginalDestination: Destination(m.GetOriginalDestination()), Timestamp: time.UnixMilli(m.GetTimestamp()),
		UserID: m.GetUserId(), Redeliveries: int(wire.GetRedeliveries()), Advisory: m.GetAdvisory(),
		consumer: r, tag: wire.GetTag(), epoch: epoch,
	}
}

// Ack consumes the message, and returns once that is replicated.
func (d *Delivery) Ack(ctx context.Context) error {
	return d.settle(ctx, &skeinv1.Acknowledge{Outcome: skeinv1.Outcome_OUTCOME_CONSUMED})
}

// AckAsync consumes the message without waiting, which is much faster than Ack.
// If the master dies just then, the message is delivered again.
func (d *Delivery) AckAsync() error {
	c := d.consumer.client
	c.mu.Lock()
	defer c.mu.Unlock()
	command, err := d.commandLocked(&skeinv1.Acknowledge{Outcome: skeinv1.Outcome_OUTCOME_CONSUMED})
	if err == nil {
		c.queueLocked(command)
	}
	return err
}

// Reject dead-letters the message, as its destination's policy says.
func (d *Delivery) Reject(ctx context.Context, reason string) error {
	return d.settle(ctx, &skeinv1.Acknowledge{Outcome: skeinv1.Outcome_OUTCOME_REJECTED, Reason: strings.ToValidUTF8(reason, "?")})
}

// Release returns the message to its queue, to be delivered again.
func (d *Delivery) Release(ctx context.Context) error {
	return d.settle(ctx, &skeinv1.Acknowledge{Outcome: skeinv1.Outcome_OUTCOME_RELEASED})
}

func (d *Delivery) settle(ctx context.Context, action *skeinv1.Acknowledge) error {
	c := d.consumer.client
	c.mu.Lock()
	command, err := d.commandLocked(action)
	if err != nil {
		c.mu.Unlock()
		return err
	}
	k := c.startLocked(command, interrupt)
	c.mu.Unlock()
	return k.wait(ctx)
}

func (d *Delivery) commandLocked(action *skeinv1.Acknowledge) (*skeinv1.Command, error) {
	switch {
	case d.consumer.err != nil:
		return nil, d.consumer.err
	case d.epoch != d.consumer.client.epoch:
		return nil, ErrInterrupted
	case d.settled:
		return nil, status.Errorf(codes.FailedPrecondition, "message %s is already acknowledged, rejected or released", d.ID)
	}
	d.settled = true
	action.Consumer, action.Tag = d.consumer.open.GetConsumer(), d.tag
	return &skeinv1.Command{Action: &skeinv1.Command_Acknowledge{Acknowledge: action}}, nil
}
