package faults

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/e2e/internal/relay"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/openwire"
)

var (
	preparedBranch = openwire.Object{Kind: openwire.KindXATx, Value: 7, Name: "global", Branch: "branch"}
	news, prices   = client.Topic("NEWS"), client.Topic("PRICES")
)

// formatSites returns the two brokers of a stored sample, not yet started, and the link between them.
func formatSites(t *testing.T) (east, west *harness.Node, link *relay.Relay) {
	east, west = harness.NewNode(t, "east"), harness.NewNode(t, "west")
	link = relay.New(t, west.Address())
	east.Attributes, east.XML = `schedulerSupport="true"`, harness.Connector("static:("+link.URL()+")", "")
	return east, west, link
}

func durable(t *testing.T, n *harness.Node, topic client.Destination) (*client.Client, *client.Consumer) {
	t.Helper()
	c := harness.DialWith(t, client.Options{Addresses: []string{n.Address()}, ClientID: "reader"})
	consumer, err := c.Consume(harness.Context(t), topic, client.ConsumeOptions{DurableName: "kept", Selector: "skip IS NULL"})
	if err != nil {
		t.Fatal(err)
	}
	return c, consumer
}

func expect(t *testing.T, consumer *client.Consumer, want ...string) {
	t.Helper()
	if got := harness.Receive(t, consumer, len(want)); !slices.Equal(got, want) {
		t.Errorf("received %q, want %q", got, want)
	}
}

func skein(t *testing.T, args ...string) string {
	t.Helper()
	result := harness.Run(t, args...)
	if result.Code != 0 {
		t.Fatalf("skein %s: exit code %d: %s", strings.Join(args, " "), result.Code, result.Stderr)
	}
	return result.Stdout
}

// The directories were written by TestWriteFormatSample, and must never be
// written again: they stand for the data that users already have.
func TestDirectoriesOfFormat1StillOpen(t *testing.T) {
	east, west, link := formatSites(t)
	link.Cut()
	for _, n := range []*harness.Node{east, west} {
		if err := os.CopyFS(n.Data(), os.DirFS(filepath.Join("testdata", "format-1", n.Broker))); err != nil {
			t.Fatal(err)
		}
		n.Launch()
	}
	c := harness.Dial(t, east.Start().Address())

	if listed := skein(t, "virtual", "list", "--admin", east.Admin()); !strings.Contains(listed, "BILLING") {
		t.Errorf("the virtual destination is not listed in\n%s", listed)
	}
	expect(t, harness.Consume(t, c, "BILLING"), "copied")
	expect(t, harness.Consume(t, c, "AUDIT"), "copied")
	expect(t, harness.Consume(t, c, "PLAIN"), "in the state", "in the log")
	expect(t, harness.Consume(t, c, "LATER"), "scheduled")
	_, subscriber := durable(t, east, news)
	expect(t, subscriber, "while away")

	if d, err := harness.Consume(t, c, "TAKEN").Receive(harness.Context(t)); err != nil || d.Redeliveries == 0 {
		t.Errorf("got %+v (%v), want a message that is marked as redelivered", d, err)
	}

	java := dialOpenWire(t, east, "java")
	java.send(1, "RESENT", "once", openwire.Object{})
	java.send(3, "RESENT", "next", openwire.Object{})
	expect(t, harness.Consume(t, c, "RESENT"), "once", "next")
	java.transaction(preparedBranch, openwire.CommitTwoPhase)
	expect(t, harness.Consume(t, c, "XA"), "prepared")

	// West has the receipt for the transfer that east holds in doubt, and east
	// knows of west's durable subscriber before the two have spoken.
	harness.Send(t, c, prices, "before the link")
	harness.Send(t, c, "ORDERS", "after the upgrade")
	link.Heal()
	expect(t, harness.Consume(t, harness.Dial(t, west.Start().Address()), "ORDERS"), "in doubt", "after the upgrade")
	_, subscriber = durable(t, west, prices)
	expect(t, subscriber, "before the link")
}
