package membership

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// watchMaster makes a slave notice a silent master after exactly one timeout.
// Raft looks only at random intervals of one to two, and an election needs a
// majority to have looked. Voters take turns, so that they seldom split the
// vote; the last of a majority to look is the first that can win.
func (g *Group) watchMaster() {
	r, timeout := g.Raft(), g.options.Timeout
	for wait := timeout; sleep(g.ctx, wait); {
		wait = timeout / 2
		if r.State() != raft.Follower {
			continue
		}
		leader, members := g.leader(), g.roster()
		if leader == "" || !members.hasVoter(g.self) {
			continue
		}
		due := r.LastContact().Add(timeout + time.Duration(turn(members, leader, g.self))*timeout/16)
		if early := time.Until(due); early > 0 {
			wait = early
		} else {
			g.checkTimeoutNow()
		}
	}
}

// turn is the place of self among the voters that outlive leader, with
// witnesses first, where they cannot win.
func turn(members roster, leader, self raft.ServerID) int {
	witnesses := slices.DeleteFunc(members.voters(), func(id raft.ServerID) bool { return !isWitness(id) })
	order := slices.DeleteFunc(append(witnesses, members.storingVoters()...), func(id raft.ServerID) bool { return id == leader })
	return max(0, slices.Index(order, self))
}

// checkTimeoutNow fires Raft's heartbeat timer, as lowering the timeout does.
func (g *Group) checkTimeoutNow() {
	for _, timeout := range []time.Duration{g.options.Timeout + time.Nanosecond, g.options.Timeout} {
		if err := g.Reload(func(c *raft.ReloadableConfig) { c.HeartbeatTimeout = timeout }); err != nil {
			g.log.Error("cannot hasten an election", "error", err)
		}
	}
}

// Reload changes Raft's running configuration.
func (g *Group) Reload(change func(*raft.ReloadableConfig)) error {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	config := g.Raft().ReloadableConfig()
	change(&config)
	return g.Raft().ReloadConfig(config)
}

// passOnLeadership runs on a witness. It has to be able to win an election,
// since its log may be the longest that is left; it then brings a node that
// stores messages up to date, and makes that one master.
func (g *Group) passOnLeadership() {
	for sleep(g.ctx, redialInterval) {
		if g.Raft().State() != raft.Leader {
			continue
		}
		if heir, ok := g.heir(); ok && g.fitToLead(heir) {
			if err := g.await(g.ctx, g.Raft().LeadershipTransferToServer(heir, addressOf(heir))); err != nil {
				g.log.Debug("the witness could not pass leadership on", "error", err)
			}
		}
	}
}

// heir is the reachable voter that stores messages and has the most of the log.
// Among equals it is the one that answered last, which has surely not frozen.
func (g *Group) heir() (raft.ServerID, bool) {
	var heir raft.ServerID
	var best follower
	for _, id := range g.roster().storingVoters() {
		f := g.progress.of(id)
		if id != g.self && g.reachable(id) && cmp.Or(cmp.Compare(f.match, best.match), cmp.Compare(f.heard, best.heard)) > 0 {
			heir, best = id, f
		}
	}
	return heir, heir != ""
}

// fitToLead says whether a transfer to id would be over at once. Commits pause
// while one runs, so no other is begun. Heartbeats are not proof enough: a second
// transfer to a slave that takes no entries can leave Raft v1.7.3 refusing every
// commit until the process ends.
func (g *Group) fitToLead(id raft.ServerID) bool {
	f, now := g.progress.of(id), g.clock()
	return g.caughtUp(id) && now-f.heard < g.options.Timeout/2 && now-f.current < g.options.Timeout
}
