package cluster

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
)

func TestThreeNodesOutliveKillsAndARollingRestart(t *testing.T) {
	g := startWhole(t, harness.NewGroup(t, "east", 3))
	tr := startTraffic(t, g.Addresses()...)
	killed := g.Master()
	killed.Kill()
	tr.flows()
	killed.Launch()
	awaitVoters(t, g, g.Nodes...)

	master := g.Master()
	for _, n := range append(slavesOf(g, master), master) {
		n.Stop()
		tr.flows()
		n.Launch()
		awaitVoters(t, g, g.Nodes...)
	}
	tr.verify()
}

func TestFiveNodesOutliveTwoMasters(t *testing.T) {
	g := startWhole(t, harness.NewGroup(t, "east", 5))
	tr := startTraffic(t, g.Addresses()...)
	for range 2 {
		g.Master().Kill()
		tr.flows()
	}
	tr.verify()
}

func TestAFrozenMasterIsReplacedAndConfirmsNothingMore(t *testing.T) {
	g := startWhole(t, harness.NewGroup(t, "east", 3))
	frozen := g.Master()
	stale := harness.Dial(t, g.Addresses()...)
	harness.Send(t, stale, trafficQueue, "0")
	frozen.Freeze()
	others := slavesOf(g, frozen)
	harness.Send(t, harness.Dial(t, others[0].Address(), others[1].Address()), trafficQueue, "1")

	// With its successor frozen in turn, whatever is confirmed can only be the old master's doing.
	for _, n := range others {
		n.Freeze()
	}
	ctx := harness.Context(t)
	var waiting []*client.Confirmation
	for _, send := range []struct {
		to      client.Destination
		message client.Message
	}{{client.Queue("FLEETING"), client.Message{NonPersistent: true}}, {trafficQueue, client.Message{Body: "2"}}} {
		confirmation, err := stale.SendAsync(ctx, send.to, send.message)
		if err != nil {
			t.Fatal(err)
		}
		waiting = append(waiting, confirmation)
	}
	frozen.Thaw()
	harness.Eventually(t, "the old master stops serving", func() bool { return frozen.Alive() && !frozen.Ready() })
	brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	for i, confirmation := range waiting {
		if confirmation.Wait(brief) == nil {
			t.Errorf("the deposed master confirmed send %d", i)
		}
	}
	for _, n := range others {
		n.Thaw()
	}
	if err := waiting[1].Wait(ctx); err != nil {
		t.Fatalf("the send was not repeated at the next master: %v", err)
	}
	verifyStored(t, stale, 3)
}

func TestAPairWithAWitnessFailsOverToASlaveThatWasBehind(t *testing.T) {
	g := harness.NewGroup(t, "east", 3)
	g.Nodes[2].Flags = append(g.Nodes[2].Flags, "--witness")
	tr := startTraffic(t, startWhole(t, g).Addresses()...)
	master, slave := g.Nodes[0], g.Nodes[1]
	slave.Kill()
	tr.flows()
	harness.Eventually(t, "the broker says that it has one copy", func() bool {
		return strings.Contains(strings.Join(view(master).Warnings, "\n"), "one copy")
	})
	master.Kill()
	slave.Launch()
	tr.verify()
	if g.Master() != slave {
		t.Error("the witness serves")
	}
}
