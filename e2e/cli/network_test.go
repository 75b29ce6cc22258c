package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/e2e/internal/relay"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/adminapi"
)

// The brokers form a chain, east to hub to west, with a TTL of 1.
func TestExplainLooksAcrossBridges(t *testing.T) {
	t.Parallel()
	west, hub, east := harness.NewNode(t, "west"), harness.NewNode(t, "hub"), harness.NewNode(t, "east")
	wire := relay.New(t, hub.Address())
	hub.XML = harness.Connector("static:("+west.URL()+")", "") + `<destinationPolicy><policyMap><policyEntries>
		<policyEntry queue="TIGHT" memoryLimit="64kb" producerFlowControl="true">
			<pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
		</policyEntry>
	</policyEntries></policyMap></destinationPolicy>`
	east.XML = `<networkConnectors><networkConnector name="to-hub" uri="static:(` + wire.URL() + `)">
		<excludedDestinations><queue physicalName="PRIVATE"/></excludedDestinations>
		<staticallyIncludedDestinations><queue physicalName="TIGHT"/></staticallyIncludedDestinations>
	</networkConnector></networkConnectors>`
	west.Launch()
	hub.Launch()
	east.Launch()
	west.Start()
	hub.Start()
	east.Start()
	o, atEast, atHub := at(t, east), harness.Dial(t, east.Address()), harness.Dial(t, hub.Address())

	harness.Consume(t, atHub, client.Queue("PRIVATE"))
	harness.Consume(t, harness.Dial(t, west.Address()), client.Queue("FAR"))
	near := harness.Consume(t, atHub, client.Queue("NEAR"))
	for _, queue := range []string{"PRIVATE", "FAR", "NEAR", "NOBODY"} {
		harness.Send(t, atEast, client.Queue(queue), "hello")
	}
	for range 100 {
		must(t, atEast.Send(harness.Context(t), client.Queue("TIGHT"), client.Message{Body: make([]byte, 128<<10), NonPersistent: true}))
	}
	harness.Receive(t, near, 1)
	o.await(0, "queue://NEAR 1 1", "bridges", "--demand")
	for queue, reason := range map[string]string{"PRIVATE": "excluded", "FAR": "beyond_ttl", "NOBODY": "no_consumer", "TIGHT": "remote_full"} {
		o.stuck(queue, reason)
	}

	// The hub's confirmation is lost, and then so is the hub. No earlier transfer may be on its
	// way by then, or the last would wait behind it for a window that never opens.
	poll(t, "the earlier transfers are settled", func() bool {
		return !slices.ContainsFunc(query[[]adminapi.Destination](o, "queues"), func(d adminapi.Destination) bool {
			return d.InFlight > 0 || d.Name == "NEAR" && d.Depth > 0
		})
	})
	wire.Blackhole(relay.FromTarget)
	harness.Send(t, atEast, client.Queue("NEAR"), "in doubt")
	harness.Receive(t, near, 1)
	hub.Kill()
	wire.Cut()
	var bridge adminapi.Bridge
	poll(t, "a transfer is in doubt", func() bool {
		bridge = query[[]adminapi.Bridge](o, "bridges")[0]
		return bridge.State != adminapi.BridgeUp && bridge.InDoubt > 0
	})
	if text := o.stuck("NEAR", "link_down"); !strings.HasSuffix(text, "in doubt.") {
		t.Errorf("explain says %q", text)
	}
	o.expect(2, "--yes", "bridges", "release", bridge.ID)
	o.expect(0, fmt.Sprintf("Released %d transfer", bridge.InDoubt), "bridges", "release", bridge.ID, "--yes")
	if got := harness.Receive(t, harness.Consume(t, atEast, client.Queue("NEAR")), 1); !slices.Equal(got, []string{"in doubt"}) {
		t.Errorf("received %q", got)
	}
}
