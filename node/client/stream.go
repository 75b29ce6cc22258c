package client

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

const (
	batchBytes   = 256 << 10 // of one request, unless a single command is larger
	commandBytes = 64        // covers what a command adds to its message
)

// run serves one stream after another, until the client is closed or refused.
func (c *Client) run(ctx context.Context, endpoints []endpoint, l *link) {
	defer close(c.stopped)
	defer c.replies.routing.Wait()
	for {
		err := c.serve(l)
		if ctx.Err() == nil {
			if !refused(err) && status.Code(err) != codes.ResourceExhausted {
				err = nil
			}
			c.lose(err)
			l, err = c.dialAny(ctx, endpoints, true)
		}
		if ctx.Err() != nil {
			if l != nil {
				l.close()
			}
			err = ErrClosed
		}
		if err != nil {
			c.end(err)
			return
		}
	}
}

func (c *Client) serve(l *link) error {
	written := make(chan struct{})
	go func() {
		defer close(written)
		c.write(l)
	}()
	for {
		response, err := l.stream.Recv()
		if err != nil {
			l.close()
			<-written
			return err
		}
		c.handle(response)
	}
}

// write sends all that is waiting, in as few requests as the broker's limit allows.
func (c *Client) write(l *link) {
	ended := l.stream.Context().Done()
	for {
		c.mu.Lock()
		commands, limit := c.outbox, min(batchBytes, c.maxRequest)
		c.outbox = nil
		c.mu.Unlock()
		for len(commands) > 0 {
			count := fitting(commands, limit)
			if l.stream.Send(&skeinv1.ConnectRequest{Commands: commands[:count]}) != nil {
				return // Recv tells why
			}
			commands = commands[count:]
		}
		select {
		case <-c.wake:
		case <-ended:
			return
		}
	}
}

// fitting returns how many commands make one request: at least one.
func fitting(commands []*skeinv1.Command, limit int) int {
	if len(commands) == 1 {
		return 1
	}
	for i, command := range commands {
		if limit -= proto.Size(command) + 8; limit < 0 {
			return max(1, i)
		}
	}
	return len(commands)
}
