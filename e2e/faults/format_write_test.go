//go:build soak

package faults

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/e2e/internal/relay"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/openwire"
	"github.com/skeinmq/skein/raftstore"
)

// TestWriteFormatSample has two brokers store every kind of record, and kills
// them. If testdata has no sample of the present format yet, theirs becomes it.
func TestWriteFormatSample(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	east, west, link := formatSites(t)
	ctx := harness.Context(t)
	atWest, c := harness.Dial(t, west.Start().Address()), harness.Dial(t, east.Start().Address())
	flush := func(n *harness.Node) { skein(t, "backup", filepath.Join(t.TempDir(), "backup"), "--admin", n.Admin()) }

	skein(t, "virtual", "add", "compositeQueue", "INVOICES", "--to", "queue://BILLING", "--to", "queue://AUDIT", "--admin", east.Admin())
	harness.Send(t, c, "INVOICES", "copied")
	harness.Send(t, c, "PLAIN", "in the state")

	reader, _ := durable(t, east, news)
	must(reader.Close())
	harness.Send(t, c, news, "while away")

	harness.Send(t, c, "TAKEN", "released, then taken again")
	taker := harness.Consume(t, c, "TAKEN")
	d, err := taker.Receive(ctx)
	must(err)
	must(d.Release(ctx))
	_, err = taker.Receive(ctx)
	must(err)

	reader, _ = durable(t, west, prices)
	must(reader.Close())
	remote := harness.Consume(t, atWest, "ORDERS")
	harness.Send(t, c, "ORDERS", "settled")
	expect(t, remote, "settled")
	harness.Eventually(t, "east knows of the durable subscriber", func() bool {
		return strings.Contains(skein(t, "bridges", "--json", "--admin", east.Admin()), "PRICES")
	})
	link.Blackhole(relay.FromTarget)
	harness.Send(t, c, "ORDERS", "in doubt")
	_, err = remote.Receive(ctx)
	must(err)

	java := dialOpenWire(t, east, "java")
	java.send(1, "RESENT", "once", openwire.Object{})
	java.transaction(preparedBranch, openwire.Begin)
	java.send(2, "XA", "prepared", preparedBranch)
	java.transaction(preparedBranch, openwire.End)
	java.transaction(preparedBranch, openwire.Prepare)

	flush(west)
	must(c.Send(ctx, "LATER", client.Message{Body: "scheduled", Properties: map[string]any{"AMQ_SCHEDULED_DELAY": int64(20_000)}}))
	flush(east)
	harness.Send(t, c, "PLAIN", "in the log")
	east.Kill()
	west.Kill()

	sample := filepath.Join("testdata", fmt.Sprint("format-", raftstore.FormatVersion))
	if _, err := os.Stat(sample); err == nil {
		sample = t.TempDir()
	}
	for _, n := range []*harness.Node{east, west} {
		for _, name := range []string{"LOCK", "state-1/LOCK", "reserve", "tmp"} {
			err = errors.Join(err, os.RemoveAll(filepath.Join(n.Data(), name)))
		}
		must(errors.Join(err, os.CopyFS(filepath.Join(sample, n.Broker), os.DirFS(n.Data()))))
	}
}
