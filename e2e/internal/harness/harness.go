// Package harness runs real Skein processes on loopback for the tests in e2e.
//
// Invariant: whatever a test starts here has ended when the test has, and a process
// that panicked or raced fails the test even if all its assertions held.
//
// This package is not offered to users.
package harness

import (
	"context"
	"testing"
	"time"

	"github.com/skeinmq/skein/node/client"
)

// Patience is how long a test waits for something that must happen. It is generous,
// because only a failing test spends it.
const Patience = 90 * time.Second

// Context ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually polls until the condition holds, and fails the test after Patience.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s in vain until %s", Patience, what)
		}
	}
}

// Dial connects a Go client that is closed with the test.
func Dial(t testing.TB, addresses ...string) *client.Client {
	t.Helper()
	return DialWith(t, client.Options{Addresses: addresses})
}

// DialWith is Dial with options.
func DialWith(t testing.TB, options client.Options) *client.Client {
	t.Helper()
	c, err := client.Dial(Context(t), options)
	if err != nil {
		t.Fatalf("connect to %v: %v", options.Addresses, err)
	}
	t.Cleanup(func() { _ = c.Close() }) // the test may have killed the broker
	return c
}

// Send sends persistent texts, pipelined, and waits until all are confirmed.
func Send(t testing.TB, c *client.Client, to client.Destination, texts ...string) {
	t.Helper()
	ctx := Context(t)
	confirmations := make([]*client.Confirmation, len(texts))
	for i, text := range texts {
		var err error
		if confirmations[i], err = c.SendAsync(ctx, to, client.Message{Body: text}); err != nil {
			t.Fatalf("send to %s: %v", to, err)
		}
	}
	for _, confirmation := range confirmations {
		if err := confirmation.Wait(ctx); err != nil {
			t.Fatalf("send to %s: %v", to, err)
		}
	}
}

// Consume opens an ordinary consumer.
func Consume(t testing.TB, c *client.Client, from client.Destination) *client.Consumer {
	t.Helper()
	consumer, err := c.Consume(Context(t), from, client.ConsumeOptions{})
	if err != nil {
		t.Fatalf("consume from %s: %v", from, err)
	}
	return consumer
}

// Receive takes and acknowledges count messages, and returns their texts. The last
// acknowledgement, and so all of them, is replicated by then.
func Receive(t testing.TB, consumer *client.Consumer, count int) []string {
	t.Helper()
	ctx := Context(t)
	texts := make([]string, 0, count)
	for len(texts) < count {
		delivery, err := consumer.Receive(ctx)
		if err != nil {
			t.Fatalf("received %d of %d messages: %v", len(texts), count, err)
		}
		if texts = append(texts, delivery.Text()); len(texts) < count {
			err = delivery.AckAsync()
		} else {
			err = delivery.Ack(ctx)
		}
		if err != nil {
			t.Fatalf("acknowledge message %d: %v", len(texts), err)
		}
	}
	return texts
}
