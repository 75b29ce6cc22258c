package e2e

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
)

func TestEveryConfirmedMessageCrossesOnceThoughTheMasterIsKilled(t *testing.T) {
	const orders = client.Destination("ORDERS")
	west := harness.NewNode(t, "west").Start()
	east := harness.NewGroup(t, "east", 3).XML(harness.Connector("static:("+west.URL()+")", "")).Start()
	ctx, cancel := context.WithTimeout(t.Context(), 4*harness.Patience) // it spans three masters
	defer cancel()
	producer := harness.Dial(t, east.Addresses()...)
	consumer := harness.Consume(t, harness.Dial(t, west.Address()), orders)

	// Sends never pause: 50 are unconfirmed at any time, until the last one says "end".
	var confirmed, received atomic.Int64
	var stop atomic.Bool
	inFlight, finished := make(chan *client.Confirmation, 50), make(chan error, 3)
	go func() {
		defer close(inFlight)
		var err error
		for i, last := 0, false; !last && err == nil; i++ {
			m := client.Message{Body: strconv.Itoa(i)}
			if last = stop.Load(); last {
				m.Type = "end"
			}
			var confirmation *client.Confirmation
			if confirmation, err = producer.SendAsync(ctx, orders, m); err == nil {
				inFlight <- confirmation
			}
		}
		finished <- err
	}()
	go func() {
		var failure error
		for confirmation := range inFlight {
			if err := confirmation.Wait(ctx); err != nil {
				failure = err
			}
			confirmed.Add(1)
		}
		finished <- failure
	}()
	go func() {
		for {
			delivery, err := consumer.Receive(ctx)
			if err == nil && delivery.Text() != strconv.FormatInt(received.Load(), 10) {
				err = errors.New("got message " + delivery.Text() + " in place of " + strconv.FormatInt(received.Load(), 10))
			}
			if err == nil {
				received.Add(1)
				err = delivery.AckAsync()
			}
			if err != nil || delivery.Type == "end" {
				finished <- err
				return
			}
		}
	}()

	for range 2 {
		goal := confirmed.Load() + 300
		harness.Eventually(t, "more messages have crossed", func() bool { return received.Load() > goal || len(finished) > 0 })
		master := east.Master()
		master.Kill()
		east.Master()
		master.Launch()
	}
	stop.Store(true)
	for range 3 {
		if err := <-finished; err != nil {
			t.Fatal(err)
		}
	}
	if confirmed.Load() != received.Load() {
		t.Fatalf("%d messages were confirmed and %d arrived", confirmed.Load(), received.Load())
	}
	harness.Send(t, producer, orders, "marker")
	if got := harness.Receive(t, consumer, 1); got[0] != "marker" {
		t.Fatalf("message %s arrived again", got[0])
	}
}
