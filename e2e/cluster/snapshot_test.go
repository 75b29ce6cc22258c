//go:build soak

package cluster

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
)

// This outruns the log at its real size, which takes too long under the race
// detector. raftstore has the same scenario with small budgets.
func TestASlaveFarBehindCatchesUpBySnapshot(t *testing.T) {
	g := startWhole(t, harness.NewGroup(t, "east", 3))
	tr := startTraffic(t, g.Addresses()...)
	behind := slavesOf(g, g.Master())[0]
	behind.Kill()
	others := slavesOf(g, behind)
	var firstSegments []string
	for _, n := range others {
		segments, err := filepath.Glob(filepath.Join(n.Data(), "log", "*"))
		if err != nil || len(segments) == 0 {
			t.Fatalf("the log of %s: %v, %v", n.Name, segments, err)
		}
		firstSegments = append(firstSegments, segments[0])
	}
	trimmed := func() bool {
		return !slices.ContainsFunc(firstSegments, func(path string) bool { _, err := os.Stat(path); return err == nil })
	}
	bulk, body := harness.Dial(t, g.Addresses()...), make([]byte, 2<<20)
	_, _ = rand.Read(body) // documented never to fail
	for sent := 0; sent < 64 && !trimmed(); sent++ {
		if err := bulk.Send(harness.Context(t), client.Queue("BULK"), client.Message{Body: body}); err != nil {
			t.Fatal(err)
		}
	}
	harness.Eventually(t, "the log that the slave lacks is gone", trimmed)

	behind.Launch()
	awaitVoters(t, g, g.Nodes...)
	if !strings.Contains(others[0].Output()+others[1].Output(), "sending a snapshot") {
		t.Error("no snapshot was sent")
	}
	operate(t, behind, "transfer", behind.Name)
	tr.verify()
	delivery, err := harness.Consume(t, bulk, client.Queue("BULK")).Receive(harness.Context(t))
	if err != nil || delivery.Text() != string(body) {
		t.Errorf("a message from the snapshot differs, or: %v", err)
	}
}
