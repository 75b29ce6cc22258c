package network

import (
	"slices"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/proto/adminapi"
)

func TestAGossipBridgeFollowsANewMasterAndDropsADeadBroker(t *testing.T) {
	west := harness.NewGroup(t, "west", 3).Start()
	east := harness.NewNode(t, "east")
	east.GossipPort, east.Join, east.XML = harness.Port(t), west.Nodes[0].Join, connectors(connector("pool", "gossip://default", ""))
	east.Start()
	producer, consumer := harness.Dial(t, east.Address()), harness.Consume(t, harness.Dial(t, west.Addresses()...), orders)
	harness.Send(t, producer, orders, "before")
	expect(t, consumer, []string{"before"})

	west.Master().Kill()
	harness.Send(t, producer, orders, "after")
	expect(t, consumer, []string{"after"})

	for _, n := range west.Nodes {
		n.Kill()
	}
	harness.Eventually(t, "the bridge is dropped", func() bool {
		return !slices.ContainsFunc(bridges(t, east), func(b adminapi.Bridge) bool { return b.State == adminapi.BridgeUp })
	})
}
