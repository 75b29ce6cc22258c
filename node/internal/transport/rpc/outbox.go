package rpc

import (
	"context"
	"errors"
	"sync"

	"github.com/skeinmq/skein/node/internal/broker"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
	"github.com/skeinmq/skein/proto/skeinwire"
)

const (
	outboxBytes   = 512 << 10 // of deliveries, after which consumers pause
	outboxReplies = 10_000    // after which the reader pauses
)

// outbox is all that waits to go to one client. Anyone adds to it without blocking,
// and the stream's handler sends it.
type outbox struct {
	filled  chan struct{} // there is something to send, or the stream is to end
	drained chan struct{} // the replies have been taken

	mu         sync.Mutex
	replies    []*skeinv1.Reply
	deliveries []delivery
	bytes      int
	paused     []*consumer
	ended      bool
	cause      error // what the stream ends with; nil is a clean end
}

type delivery struct {
	broker.Delivery
	consumer int64
}

func newOutbox() *outbox {
	return &outbox{filled: make(chan struct{}, 1), drained: make(chan struct{}, 1)}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// answer replies to a command. An unknown outcome, or a failure that no reply is wanted for, ends the stream.
func (o *outbox) answer(id uint64, err error) {
	switch {
	case err == nil && id == 0:
	case err == nil:
		o.reply(&skeinv1.Reply{Id: id})
	case id == 0 || errors.Is(err, broker.ErrClosed):
		o.end(err)
	default:
		s := statusOf(err)
		o.reply(&skeinv1.Reply{Id: id, Code: uint32(s.Code()), Error: s.Message()})
	}
}

func (o *outbox) reply(reply *skeinv1.Reply) {
	o.mu.Lock()
	if !o.ended {
		o.replies = append(o.replies, reply)
	}
	o.mu.Unlock()
	signal(o.filled)
}

// deliver reports whether there is room for more.
func (o *outbox) deliver(c *consumer, d broker.Delivery) bool {
	o.mu.Lock()
	o.deliveries = append(o.deliveries, delivery{d, c.id})
	o.bytes += d.Message.Size()
	room := o.bytes < outboxBytes
	if !room {
		o.paused = append(o.paused, c)
	}
	o.mu.Unlock()
	signal(o.filled)
	return room
}

// end ends the stream once what is already here has been sent. The first cause counts.
func (o *outbox) end(cause error) {
	o.mu.Lock()
	if !o.ended {
		o.ended, o.cause = true, cause
	}
	o.mu.Unlock()
	signal(o.filled)
}

// awaitRoom waits while the client leaves many replies unread.
func (o *outbox) awaitRoom(ctx context.Context) {
	for ctx.Err() == nil {
		o.mu.Lock()
		room := len(o.replies) < outboxReplies
		o.mu.Unlock()
		if room {
			return
		}
		select {
		case <-o.drained:
		case <-ctx.Done():
		}
	}
}

// send runs on the stream's handler until the outbox or the stream ends.
func (o *outbox) send(stream skeinv1.BrokerService_ConnectServer) error {
	for gone := stream.Context().Done(); ; {
		select {
		case <-o.filled:
		case <-gone:
			return nil
		}
		o.mu.Lock()
		response, deliveries, paused, ended := &skeinv1.ConnectResponse{Replies: o.replies}, o.deliveries, o.paused, o.ended
		o.replies, o.deliveries, o.paused, o.bytes = nil, nil, nil, 0
		o.mu.Unlock()
		signal(o.drained)
		response.Deliveries = encode(deliveries)
		if len(response.Replies)+len(response.Deliveries) > 0 {
			if err := stream.Send(response); err != nil {
				return nil // gRPC has ended the stream itself
			}
		}
		if ended {
			return o.cause
		}
		for _, c := range paused {
			c.resume()
		}
	}
}

func encode(deliveries []delivery) []*skeinv1.Delivery {
	values, pointers := make([]skeinv1.Delivery, len(deliveries)), make([]*skeinv1.Delivery, len(deliveries))
	for i, d := range deliveries {
		out := &values[i]
		out.Consumer, out.Tag, out.Redeliveries, out.Message = d.consumer, d.Tag, d.Redeliveries, skeinwire.ToMessage(d.Message)
		if d.GroupFirst {
			if out.Message.Properties == nil {
				out.Message.Properties = map[string]*skeinv1.Value{}
			}
			out.Message.Properties["JMSXGroupFirstForConsumer"] = &skeinv1.Value{Kind: &skeinv1.Value_Bool{Bool: true}}
		}
		pointers[i] = out
	}
	return pointers
}
