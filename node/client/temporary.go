package client

import (
	"context"
	"fmt"

	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

// TemporaryQueue creates a queue that only this client consumes from, and that ends with it.
// After a reconnect it is there again, empty.
func (c *Client) TemporaryQueue(ctx context.Context) (Destination, error) {
	return c.temporary(ctx, "temp-queue")
}

// TemporaryTopic is TemporaryQueue for a topic.
func (c *Client) TemporaryTopic(ctx context.Context) (Destination, error) {
	return c.temporary(ctx, "temp-topic")
}

func (c *Client) temporary(ctx context.Context, scheme string) (Destination, error) {
	c.mu.Lock()
	if err := c.err; err != nil {
		c.mu.Unlock()
		return "", err
	}
	name := Destination(fmt.Sprintf("%s://%s:%d", scheme, c.id, c.numberLocked()))
	k := c.startLocked(createTemporary(name), resend)
	k.then = func(err error) {
		if err == nil {
			c.temporaries[name] = true
		}
	}
	c.mu.Unlock()
	if err := k.wait(ctx); err != nil {
		return "", err
	}
	return name, nil
}

func createTemporary(name Destination) *skeinv1.Command {
	action := &skeinv1.CreateTemporary{Destination: string(name)}
	return &skeinv1.Command{Action: &skeinv1.Command_CreateTemporary{CreateTemporary: action}}
}

// DeleteTemporary removes a temporary destination of this client, which must have no consumer.
func (c *Client) DeleteTemporary(ctx context.Context, name Destination) error {
	if err := checkText(string(name)); err != nil {
		return err
	}
	action := &skeinv1.DeleteTemporary{Destination: string(name)}
	err := c.do(ctx, &skeinv1.Command{Action: &skeinv1.Command_DeleteTemporary{DeleteTemporary: action}}, resend)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.temporaries, name)
	}
	return err
}
