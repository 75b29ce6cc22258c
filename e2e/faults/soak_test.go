//go:build soak

package faults

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"testing"
	"time"
)

var (
	faultCount = flag.Int("faults", 500, "how many faults TestSoak injects")
	seed       = flag.Uint64("seed", 0, "the seed of TestSoak's schedule; 0 picks one")
)

// The messages are large enough that logs are trimmed between faults, so that
// nodes which were away or wiped need snapshots.
func TestSoak(t *testing.T) {
	schedule{seed: cmp.Or(*seed, rand.Uint64()), faults: *faultCount, pace: 10 * time.Millisecond, padding: 8 << 10}.run(t)
}
