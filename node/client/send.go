package client

import (
	"context"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

const (
	windowBytes  = 8 << 20 // of unconfirmed sends, after which the next one waits
	sendOverhead = 1 << 10 // charged beyond a message's size, so that tiny ones are bounded too
)

// Send returns once the broker has confirmed the message: a persistent one is then synced
// on a majority of its nodes. If ctx ends first, the message may still be stored.
func (c *Client) Send(ctx context.Context, to Destination, m Message) error {
	confirmation, err := c.SendAsync(ctx, to, m)
	if err != nil {
		return err
	}
	return confirmation.Wait(ctx)
}

// SendAsync queues the message and returns, so that sends pipeline, in order.
// It waits only while 8 MiB are unconfirmed.
func (c *Client) SendAsync(ctx context.Context, to Destination, m Message) (*Confirmation, error) {
	return c.send(ctx, to, m, func(*skeinv1.Send) (onLoss, error) { return resend, nil })
}

// Confirmation is the broker's answer to one send, which may not have come yet.
type Confirmation struct {
	call     *call
	client   *Client
	sequence int64
}

// Wait returns nil once the message is confirmed, or why it was refused.
func (f *Confirmation) Wait(ctx context.Context) error { return f.call.wait(ctx) }

// MessageID returns the ID that consumers see.
func (f *Confirmation) MessageID() string { return f.client.messageID(f.sequence) }

func (c *Client) messageID(sequence int64) string {
	return c.id + ":1:1:" + strconv.FormatInt(sequence, 10)
}

// send queues a message. prepareLocked may amend the numbered command, or refuse it.
func (c *Client) send(ctx context.Context, to Destination, m Message, prepareLocked func(*skeinv1.Send) (onLoss, error)) (*Confirmation, error) {
	wire, err := m.encode(to)
	if err != nil {
		return nil, err
	}
	size := proto.Size(wire)
	weight := int64(min(size+sendOverhead, windowBytes))
	if err := c.window.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	action := &skeinv1.Send{Message: wire, Sequence: c.lastSequence + 1}
	loss, err := resend, c.err
	if err == nil && size+commandBytes > c.maxRequest {
		err = status.Errorf(codes.ResourceExhausted,
			"the message has %d bytes and the broker takes %d; split it, or raise the connector's maxFrameSize", size, c.maxRequest)
	}
	if err == nil {
		loss, err = prepareLocked(action)
	}
	if err != nil {
		c.window.Release(weight)
		return nil, err
	}
	c.lastSequence++
	k := c.startLocked(&skeinv1.Command{Action: &skeinv1.Command_Send{Send: action}}, loss)
	k.then = func(error) { c.window.Release(weight) }
	return &Confirmation{k, c, action.Sequence}, nil
}
