package client_test

import (
	"context"
	"log"
	"log/slog"
	"os"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skeinmq/skein/node"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/node/config"
)

// address is that of the broker that the tests and examples share, each with destinations of its own.
var address string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "skein")
	check(err)
	cfg := config.Default()
	cfg.TransportConnectors = []config.TransportConnector{{Name: "clients", URI: "tcp://127.0.0.1:0?wireFormat.maxFrameSize=6mb"}}
	broker, err := node.Start(node.Options{Config: cfg, DataDir: dir, Logger: slog.New(slog.DiscardHandler)})
	check(err)
	urls, err := broker.WaitMaster(context.Background())
	check(err)
	address = urls[0]
	m.Run()
	check(broker.Close())
	check(os.RemoveAll(dir))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// user is a client whose unexpected failures end the test.
type user struct {
	*client.Client
	t   *testing.T
	ctx context.Context
}

func connect(t *testing.T, options client.Options) user {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	if options.Addresses == nil {
		options.Addresses = []string{address}
	}
	c, err := client.Dial(ctx, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return user{c, t, ctx}
}

func (u user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u user) refused(err error, code codes.Code) {
	u.t.Helper()
	if status.Code(err) != code {
		u.t.Fatalf("got %v, want %s", err, code)
	}
}

func (u user) send(to client.Destination, texts ...string) {
	u.t.Helper()
	for _, text := range texts {
		u.must(u.Send(u.ctx, to, client.Message{Body: text}))
	}
}

func (u user) consume(from client.Destination, options client.ConsumeOptions) *client.Consumer {
	u.t.Helper()
	consumer, err := u.Consume(u.ctx, from, options)
	u.must(err)
	return consumer
}

func (u user) receive(consumer *client.Consumer) *client.Delivery {
	u.t.Helper()
	delivery, err := consumer.Receive(u.ctx)
	u.must(err)
	return delivery
}

func (u user) expect(consumer *client.Consumer, text string, redeliveries int) *client.Delivery {
	u.t.Helper()
	delivery := u.receive(consumer)
	if delivery.Text() != text || delivery.Redeliveries != redeliveries {
		u.t.Fatalf("got %q after %d deliveries, want %q after %d", delivery.Text(), delivery.Redeliveries, text, redeliveries)
	}
	return delivery
}
