package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
)

// BenchmarkFailover reports how long a client's send takes when the master is
// killed under it. Run it with -benchtime 20x.
func BenchmarkFailover(b *testing.B) {
	for _, stored := range []int{0, 1_000_000} {
		b.Run(fmt.Sprintf("stored=%d", stored), func(b *testing.B) {
			measurePause(b, stored, func(master *harness.Node) { master.Kill() })
		})
	}
}

// BenchmarkRollingRestart does the same for SIGTERM, on which the master hands over.
func BenchmarkRollingRestart(b *testing.B) {
	measurePause(b, 0, func(master *harness.Node) { master.Stop() })
}

func measurePause(b *testing.B, stored int, end func(master *harness.Node)) {
	g := startWhole(b, harness.NewGroup(b, "east", 3))
	const batch = 10_000
	filler, texts := harness.Dial(b, g.Addresses()...), slices.Repeat([]string{strings.Repeat("x", 200)}, batch)
	for range stored / batch {
		harness.Send(b, filler, client.Queue("BACKLOG"), texts...)
	}
	tr := startTraffic(b, g.Addresses()...)
	var pauses []time.Duration
	for b.Loop() {
		awaitVoters(b, g, g.Nodes...)
		master := g.Master()
		tr.flows()
		tr.pause()
		end(master)
		tr.flows()
		pauses = append(pauses, tr.pause())
		master.Launch()
	}
	tr.verify()
	slices.Sort(pauses)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(pauses[len(pauses)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(pauses[len(pauses)-1].Seconds()*1000, "worst-ms")
}
