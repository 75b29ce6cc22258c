package e2e

import (
	"errors"
	"slices"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/e2e/internal/relay"
	"github.com/skeinmq/skein/node/client"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheGoClientOutlivesItsConnection(t *testing.T) {
	broker := harness.NewNode(t, "east").Start()
	link := relay.New(t, broker.Address())
	ctx, direct := harness.Context(t), harness.Dial(t, broker.Address())
	c := harness.DialWith(t, client.Options{Addresses: []string{link.Address()}, ClientID: "shop"})
	harness.Send(t, direct, "IN", "held")
	in := harness.Consume(t, c, "IN")
	held, err := in.Receive(ctx)
	must(t, err)
	replies, err := c.TemporaryQueue(ctx)
	must(t, err)
	open, committing := c.Begin(), c.Begin()
	must(t, open.Send(ctx, "OUT", client.Message{Body: "never committed"}))

	// The broker takes a send and a commit, and the client hears of neither.
	out := harness.Consume(t, direct, "OUT")
	link.Blackhole(relay.FromTarget)
	unanswered, err := c.SendAsync(ctx, "OUT", client.Message{Body: "resent"})
	must(t, err)
	must(t, committing.Send(ctx, "OUT", client.Message{Body: "committed"}))
	outcome := make(chan error)
	go func() { outcome <- committing.Commit(ctx) }()
	if got := harness.Receive(t, out, 2); !slices.Equal(got, []string{"resent", "committed"}) {
		t.Fatalf("the broker has %q", got)
	}
	link.Cut()
	link.Heal()

	must(t, unanswered.Wait(ctx))
	if err := <-outcome; !errors.Is(err, client.ErrInDoubt) {
		t.Errorf("the unanswered commit gives %v", err)
	}
	if err := open.Commit(ctx); !errors.Is(err, client.ErrInterrupted) {
		t.Errorf("the interrupted transaction commits with %v", err)
	}
	if err := held.Ack(ctx); !errors.Is(err, client.ErrInterrupted) {
		t.Errorf("a delivery from before the cut is acknowledged with %v", err)
	}
	if again, err := in.Receive(ctx); err != nil || again.ID != held.ID || again.Redeliveries != 1 {
		t.Errorf("after the cut came %+v, %v", again, err)
	}
	harness.Send(t, c, "OUT,"+replies, "marker")
	if got := harness.Receive(t, out, 1); got[0] != "marker" {
		t.Errorf("%q was stored after the cut", got[0])
	}
}
