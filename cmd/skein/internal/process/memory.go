package process

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A broker whose consumers keep up has a live heap of a few MiB, and makes hundreds of MiB
// of garbage a second. Go's default would collect each time the heap doubles, which is
// then most of the broker's work. So the heap may grow by a fixed amount instead, until
// the live heap is large enough for a proportion to be more.
const (
	headroom       = 48 << 20
	leastGCPercent = 50
	mostGCPercent  = 1200 // the runtime's smallest heap goal is 4 MiB at 100, and grows with it
	tuneInterval   = 100 * time.Millisecond
)

// TuneCollector keeps the garbage collector's target in step with the live heap until ctx
// ends. An operator who sets GOGC keeps that.
func TuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	ticker := time.NewTicker(tuneInterval)
	defer ticker.Stop()
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	for current := 0; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		metrics.Read(samples)
		if percent := gcPercent(samples[0].Value.Uint64() + samples[1].Value.Uint64()); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
}

// gcPercent is rounded, because each change stops the world.
func gcPercent(live uint64) int {
	percent := int(headroom * 100 / max(live, 1))
	return min(max(percent/25*25, leastGCPercent), mostGCPercent)
}
