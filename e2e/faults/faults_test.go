package faults

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/e2e/internal/relay"
)

// strike is one fault under way.
type strike struct {
	t       *testing.T
	network *network
	site    *site
	victim  *harness.Node
	// drop says whether a partition discards what it stops, or only stalls it.
	drop bool
}

// fault breaks something and returns how to mend it.
type fault struct {
	name   string
	inject func(strike) (mend func())
}

var allFaults = []fault{
	{"kill", func(s strike) func() {
		s.victim.Kill()
		return func() { s.victim.Launch() }
	}},
	{"freeze", func(s strike) func() {
		s.victim.Freeze()
		return s.victim.Thaw
	}},
	{"wipe", func(s strike) func() {
		// A site survives one lost disk, so it must be whole before and after.
		old := s.site.awaitWhole(s.t, "")[s.victim.Name]
		s.victim.Kill()
		s.victim.Wipe()
		return func() {
			s.victim.Launch()
			s.site.awaitWhole(s.t, old)
		}
	}},
	{"isolate", partition(true, true)},
	{"mute", partition(true, false)},
	{"deafen", partition(false, true)},
	{"restart", func(s strike) func() {
		s.victim.Stop()
		return func() { s.victim.Launch() }
	}},
	{"kill all", func(s strike) func() {
		for _, n := range s.site.Nodes {
			n.Kill()
		}
		return func() { s.site.Start() }
	}},
	{"break the bridge", breakBridge},
}

func partition(mute, deaf bool) func(strike) func() {
	return func(s strike) func() {
		s.site.partition(s.victim, mute, deaf, s.drop)
		return s.site.heal
	}
}

// breakBridge loses all that the site says over the bridge, or cuts the bridge.
func breakBridge(s strike) func() {
	broken := relay.Fault{Refuse: !s.drop, Drop: relay.ToTarget}
	if s.site == s.network.west {
		broken.Drop = relay.FromTarget
	}
	for _, r := range s.network.wan {
		r.Set(broken)
	}
	return func() {
		for _, r := range s.network.wan {
			r.Heal()
		}
	}
}

// schedule says how a run goes. The seed fixes which faults strike which roles
// and for how long, though not what the processes are doing at the time.
type schedule struct {
	seed    uint64
	faults  int
	pace    time.Duration
	padding int
}

// run strikes in rounds. In most of them both sites are struck at once.
func (plan schedule) run(t *testing.T) {
	t.Logf("%d faults from seed %d", plan.faults, plan.seed)
	rng := rand.New(rand.NewPCG(plan.seed, 0))
	w := startNetwork(t)
	load := startWorkload(t, w, plan.pace, plan.padding)
	harness.Eventually(t, "every flow runs", load.progress())

	defer load.report() // also when a flow stalls, which a violation may explain

	var deck []int // shuffled, so that every kind comes up before any does again
	for struck := 0; struck < plan.faults && !t.Failed(); {
		sites := []*site{w.east, w.west}
		rng.Shuffle(2, func(i, j int) { sites[i], sites[j] = sites[j], sites[i] })
		var mends []func()
		for _, s := range sites[:min(1+rng.IntN(4), 2, plan.faults-struck)] {
			if len(deck) == 0 {
				deck = rng.Perm(len(allFaults))
			}
			f, offset := allFaults[deck[0]], max(rng.IntN(8)-5, 0) // mostly the master
			victim := s.Nodes[(slices.Index(s.Nodes, s.Master())+offset)%len(s.Nodes)]
			deck, struck = deck[1:], struck+1
			t.Logf("%s fault %d: %s, at %s (master: %v)", time.Now().Format("15:04:05.000"), struck, f.name, victim.Name, offset == 0)
			mends = append(mends, f.inject(strike{t, w, s, victim, rng.IntN(2) == 0}))
		}
		// Some faults end before anyone notices them, and most outlast an election.
		lasts := time.Duration(rng.Int64N(int64(1500 * time.Millisecond)))
		if harness.Race {
			lasts *= 2
		}
		time.Sleep(lasts)
		for _, mend := range mends {
			mend()
		}
		for _, n := range slices.Concat(w.east.Nodes, w.west.Nodes) {
			harness.Eventually(t, n.Name+" is up", n.Alive)
		}
		harness.Eventually(t, "every flow runs again", load.progress())
	}
	t.Logf("%s draining", time.Now().Format("15:04:05.000"))
	load.drain(w)
}

func TestEveryKindOfFaultOnce(t *testing.T) {
	schedule{seed: 1, faults: len(allFaults), pace: 25 * time.Millisecond, padding: 256}.run(t)
}
