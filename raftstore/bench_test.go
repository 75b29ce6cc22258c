package raftstore

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/proto/store"
)

// pump commits count messages of 1 KiB to queue 1 with inFlight outstanding.
// Each unit also acknowledges the message lag before it, unless keep says no.
func pump(tb testing.TB, term *Term, count, inFlight int, lag uint64, keep func(seq uint64) bool) {
	tb.Helper()
	results := make(chan error, inFlight)
	done := func(err error) { results <- err }
	base := uint64(term.LastBodyID())
	body := make([]byte, 1024)
	var unit store.Unit
	for i := range count + inFlight {
		if i >= inFlight {
			if err := <-results; err != nil {
				tb.Fatal(err)
			}
		}
		if i >= count {
			continue
		}
		seq := base + uint64(i) + 1
		unit.Reset()
		addMessage(&unit, seq, fillBody(body, seq))
		if seq > lag && !keep(seq-lag) {
			unit.RemoveRef(store.Key{Queue: 1, Seq: seq - lag})
		}
		term.Commit(&unit, done)
	}
}

func keepNone(uint64) bool { return false }

func keepAll(uint64) bool { return true }

// BenchmarkCommit sends and acknowledges 1 KiB messages, synced to the real disk.
// All voters share this process and that disk.
func BenchmarkCommit(b *testing.B) {
	for _, voters := range []int{1, 3} {
		for _, inFlight := range []int{1, 32, 1000} {
			b.Run(fmt.Sprintf("voters=%d/inflight=%d", voters, inFlight), func(b *testing.B) {
				benchmarkPump(b, voters, inFlight, uint64(inFlight), keepNone)
			})
		}
	}
}

// BenchmarkCommitBacklog is BenchmarkCommit with a consumer that is absent, or
// so far behind that every message goes through Pebble.
func BenchmarkCommitBacklog(b *testing.B) {
	b.Run("growing", func(b *testing.B) { benchmarkPump(b, 1, 1000, 0, keepAll) })
	b.Run("steady", func(b *testing.B) { benchmarkPump(b, 1, 1000, 50_000, keepNone) })
}

func benchmarkPump(b *testing.B, voters, inFlight int, lag uint64, keep func(uint64) bool) {
	_, term := newRealBed(b, voters).master()
	b.SetBytes(1024)
	b.ReportAllocs()
	b.ResetTimer()
	pump(b, term, b.N, inFlight, lag, keep)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
}

// newRealBed starts nodes with a broker's own sizes on the real disk.
func newRealBed(tb testing.TB, voters int) *bed {
	b := newBed(tb, voters)
	for _, n := range b.nodes {
		n.opts.FS, n.opts.Dir, n.opts.sizes = vfs.Default, tb.TempDir(), defaultSizes
	}
	tb.Cleanup(b.stop) // before the directories go
	return b.start()
}
