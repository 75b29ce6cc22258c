package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/proto/adminapi"
)

func TestOneNodeGrowsToThreeAndDeadNodesAreReplaced(t *testing.T) {
	g := harness.NewGroup(t, "east", 1).Start()
	first, second, third, fourth := g.Nodes[0], g.Add(), g.Add(), g.Add()
	tr := startTraffic(t, g.Addresses()...)
	for _, n := range g.Nodes {
		n.Replicas = 3
	}
	// A master lists a change of members before the others have it, and they could
	// not elect another without it. The sends that follow prove that it is committed.
	settle := func(nodes ...*harness.Node) adminapi.Cluster {
		awaitVoters(t, g, nodes...)
		tr.flows()
		return awaitVoters(t, g, nodes...)
	}
	second.Launch()
	third.Launch()
	before := settle(first, second, third)

	first.Kill()
	first.Wipe()
	tr.flows()
	first.Launch()
	harness.Eventually(t, "the wiped node has a new ID", func() bool {
		return settle(first, second, third).Nodes[0].ID != before.Nodes[0].ID
	})

	second.Kill()
	fourth.Launch()
	operate(t, third, "add", fourth.Name)
	harness.Eventually(t, "the dead node is removed", func() bool {
		harness.Run(t, "cluster", "remove", second.Name, "--admin", third.Admin())
		nodes := view(g.Master()).Nodes
		return len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n adminapi.Node) bool { return n.Name == second.Name })
	})
	if after := settle(first, third, fourth); after.ID != before.ID {
		t.Errorf("the broker's identity changed from %s to %s", before.ID, after.ID)
	}
	third.Kill() // which leaves only nodes that were filled by replication
	tr.verify()
}

func TestASecuredBrokerReturnsWithAllNewAddresses(t *testing.T) {
	secrets := filepath.Join(t.TempDir(), "tls")
	if result := harness.Run(t, "tls", "init", "--dir", secrets); result.Code != 0 {
		t.Fatalf("skein tls init: %s", result.Stderr)
	}
	if err := os.Remove(filepath.Join(secrets, "ca-key.pem")); err != nil {
		t.Fatal(err)
	}
	g := harness.NewGroup(t, "east", 3)
	for _, n := range g.Nodes {
		n.Flags = append(n.Flags, "--cluster-tls", secrets)
	}
	tr := startTraffic(t, startWhole(t, g).Addresses()...)
	move := func(n *harness.Node) {
		n.Kill()
		n.RaftPort, n.GossipPort = harness.Port(t), harness.Port(t)
	}
	moved := slavesOf(g, g.Master())[0]
	move(moved)
	moved.Launch()
	harness.Eventually(t, "the master uses the new address", func() bool {
		return slices.ContainsFunc(awaitVoters(t, g, g.Nodes...).Nodes, func(n adminapi.Node) bool { return n.Raft == harness.Address(moved.RaftPort) })
	})

	for _, n := range g.Nodes {
		move(n)
		n.Join = harness.Address(g.Nodes[0].GossipPort)
	}
	startWhole(t, g)
	tr.verify()
}

func TestABarePairSwitchesOverAndIsRecoveredByForce(t *testing.T) {
	g := startWhole(t, harness.NewGroup(t, "east", 2))
	survivor, lost := g.Nodes[0], g.Nodes[1]
	if !strings.Contains(survivor.Output(), "stops when either is lost") {
		t.Errorf("no warning at the start of a pair:\n%s", survivor.Output())
	}
	tr := startTraffic(t, g.Addresses()...)
	for _, target := range g.Nodes {
		harness.Eventually(t, target.Name+" is master", func() bool { return operate(t, survivor, "transfer", target.Name).Master == target.Name })
		tr.flows()
	}
	count, before := tr.stop(), awaitVoters(t, g, g.Nodes...)
	lost.Kill()
	harness.Eventually(t, "the survivor says that there is no master", func() bool {
		return strings.Contains(harness.Run(t, "cluster", "status", "--admin", survivor.Admin()).Stdout, "there is no master")
	})

	recovery := []string{"cluster", "recover", "--data", survivor.Data()}
	if result := harness.Run(t, append(recovery, "--yes")...); result.Code == 0 || !strings.Contains(result.Stderr, "in use") {
		t.Errorf("recovering a running node: %+v", result)
	}
	survivor.Stop()
	if result := harness.Run(t, recovery...); result.Code == 0 || !strings.Contains(result.Stderr, "What may be lost") {
		t.Errorf("recovering without --yes: %+v", result)
	}
	if result := harness.Run(t, append(recovery, "--yes")...); result.Code != 0 || !strings.Contains(result.Stderr, lost.Name) {
		t.Fatalf("recovering: %+v", result)
	}
	survivor.Start()
	if after := awaitVoters(t, g, survivor); after.ID == before.ID {
		t.Error("the recovered broker has its old identity")
	}

	if lost.Launch(); lost.Wait() == 0 || !strings.Contains(lost.Output(), "was recovered without this node") {
		t.Errorf("the lost node was not refused:\n%s", lost.Output())
	}
	lost.Wipe()
	startWhole(t, g)
	operate(t, survivor, "transfer", lost.Name)
	verifyStored(t, tr.client, count)
}

func TestAnotherBrokersDataIsRefused(t *testing.T) {
	n := harness.NewNode(t, "east").Start()
	n.Stop()
	n.Broker = "west"
	if n.Launch(); n.Wait() == 0 || !strings.Contains(n.Output(), "belongs to another broker") {
		t.Errorf("a node started on another broker's data:\n%s", n.Output())
	}
}
