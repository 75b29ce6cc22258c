package admin

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

// This file is the admin port as a client of its own broker.

const sendTimeout = 20 * time.Second

func newConnectionID() string { return "ID:admin-" + rand.Text()[:16] }

// connect opens a connection that raises no advisory and appears in no list.
func (t *term) connect(id, user string) (*broker.Connection, error) {
	return t.Broker.Connect(message.ConnectionInfo{ID: id, UserName: user},
		broker.ConnectOptions{Principal: broker.Principal{Name: user}, Trusted: true, Silent: true, Protocol: "admin"})
}

// publish takes over m, and returns once it is safe.
func (t *term) publish(ctx context.Context, user string, m *message.Message) error {
	connection, err := t.connect(m.ID.Producer.Connection, user)
	if err != nil {
		return err
	}
	defer connection.Close(broker.SeenNone)
	producer, err := connection.AddProducer(message.ProducerInfo{ID: m.ID.Producer})
	if err != nil {
		return err
	}
	to, sent := m.Destination, make(chan error, 1)
	producer.Send(m, nil, func(err error) { sent <- err })
	select {
	case err := <-sent:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(sendTimeout):
		return adminapi.Errorf(adminapi.CodeUnavailable, "the send was not confirmed within %v; `skein explain %s` tells whether it is full", sendTimeout, to)
	}
}

// watch subscribes to every advisory topic. deliver runs under the broker's locks.
func (t *term) watch(deliver func(*message.Message)) (stop func(), err error) {
	id := newConnectionID()
	connection, err := t.connect(id, "")
	if err != nil {
		return nil, err
	}
	stop = func() { connection.Close(broker.SeenAll) }
	info := message.ConsumerInfo{
		ID:          message.ConsumerID{Connection: id, Session: 1, Value: 1},
		Destination: message.NewTopic(message.AdvisoryPrefix + ">"),
		Prefetch:    feedBuffer,
	}
	if _, err := connection.AddConsumer(info, broker.ConsumerOptions{AutoAck: true, Silent: true}, sinkFunc(deliver)); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// sinkFunc is a sink that is never full.
type sinkFunc func(*message.Message)

func (f sinkFunc) Deliver(d broker.Delivery) bool {
	f(d.Message)
	return true
}

// End is for browsers and pulls, and a watch is neither.
func (sinkFunc) End() {}
