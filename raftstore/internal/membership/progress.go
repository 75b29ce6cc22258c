package membership

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// follower is what a leader knows of one server in its present term. Times are
// on the group's clock, and zero means never.
type follower struct {
	match uint64
	// since is when the leader first heard of it, or failed to.
	since time.Duration
	// heard is when it last answered, and promised is when the last request
	// that it accepted was sent.
	heard, promised time.Duration
	// current is when it last had all that was committed.
	current time.Duration
	// failure is why the last call failed, and nil if it did not.
	failure error
}

// progress watches a leader's calls, since Raft shows neither its followers'
// positions nor a lease that could be relied on.
type progress struct {
	group *Group
	// lease is nil, or says until when no other node can be elected.
	lease atomic.Pointer[lease]

	mu          sync.Mutex
	term        uint64
	followers   map[raft.ServerID]follower
	surrendered bool // in this term
}

type lease struct {
	term  uint64
	until time.Duration
}

// enter reports whether term is the present one. The caller holds mu.
func (p *progress) enter(term uint64) bool {
	if term > p.term {
		p.term, p.followers, p.surrendered = term, map[raft.ServerID]follower{}, false
	}
	return term == p.term
}

func (p *progress) answered(id raft.ServerID, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse, sent time.Duration) {
	now := p.group.clock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.enter(req.Term) {
		return
	}
	f := p.followers[id]
	if f.since == 0 {
		f.since = now
	}
	f.heard, f.failure = now, nil
	if resp.Success {
		f.promised = max(f.promised, sent)
		if reached := req.PrevLogEntry + uint64(len(req.Entries)); reached > 0 {
			f.match = max(f.match, reached)
			if reached >= req.LeaderCommitIndex {
				f.current = now
			}
		}
	}
	p.followers[id] = f
	if resp.Success && len(req.Entries) == 0 { // heartbeats are frequent enough
		p.renew()
	}
}

func (p *progress) failed(id raft.ServerID, term uint64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.enter(term) {
		return
	}
	f := p.followers[id]
	if f.since == 0 {
		f.since = p.group.clock()
	}
	f.failure = err
	p.followers[id] = f
}

// renew extends the lease. A voter that accepted a request votes for no other
// node within a timeout of its sending; a tenth is left for clocks that drift.
func (p *progress) renew() {
	if p.surrendered {
		return
	}
	voters := p.group.roster().voters()
	var best time.Duration
	for _, id := range voters {
		at, majority := p.followers[id].promised, 0
		for _, other := range voters {
			if other == p.group.self || p.followers[other].promised >= at {
				majority++
			}
		}
		if majority > len(voters)/2 {
			best = max(best, at)
		}
	}
	if best > 0 {
		p.lease.Store(&lease{p.term, best + p.group.options.Timeout*9/10})
	}
}

// surrender gives up the lease for the rest of the term: an invitation to take
// over may still be on its way after the transfer has been given up.
func (p *progress) surrender() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.surrendered = true
	p.lease.Store(nil)
}

func (p *progress) of(id raft.ServerID) follower {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.group.raft.Load(); r != nil {
		p.enter(r.CurrentTerm())
	}
	return p.followers[id]
}

// forget drops the servers that are no longer members.
func (p *progress) forget(members roster) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.followers, func(id raft.ServerID, _ follower) bool { return !members.has(id) })
}

// patience is how long a server may be silent before it counts as away.
func (g *Group) patience() time.Duration { return 4 * g.options.Timeout }

// reachable is meaningful on a leader, as are absent and caughtUp.
func (g *Group) reachable(id raft.ServerID) bool {
	f := g.progress.of(id)
	return id == g.self || (f.heard > 0 && f.failure == nil && g.clock()-f.heard < g.patience())
}

// absent is stronger than not reachable: the server has been tried for a while.
func (g *Group) absent(id raft.ServerID) bool {
	f := g.progress.of(id)
	return f.since > 0 && g.clock()-max(f.since, f.heard) > g.patience()
}

func (g *Group) caughtUp(id raft.ServerID) bool {
	f := g.progress.of(id)
	if id == g.self {
		return true
	}
	return g.reachable(id) && f.current > 0 && (f.match >= g.Raft().CommitIndex() || g.clock()-f.current < g.options.Timeout)
}

// Leased reports whether this node leads, and no other can have been elected.
// False does not mean that another has been: ask a majority to find out.
func (g *Group) Leased() bool {
	r := g.Raft()
	if r.State() != raft.Leader {
		return false
	}
	if g.alone.Load() {
		return true
	}
	l := g.progress.lease.Load()
	return l != nil && l.term == r.CurrentTerm() && g.clock() < l.until
}

// CompactionFloor is an index up to which every voter that stores messages has
// the log. A witness keeps what is above it, since it may hold the only other
// copy. It is zero until the master has said.
func (g *Group) CompactionFloor() uint64 {
	if r := g.raft.Load(); r != nil && r.State() == raft.Leader {
		floor := r.CommitIndex()
		for _, id := range g.roster().storingVoters() {
			if id != g.self {
				floor = min(floor, g.progress.of(id).match)
			}
		}
		g.raiseFloor(floor)
	}
	return g.floor.Load()
}

func (g *Group) raiseFloor(to uint64) {
	for {
		if old := g.floor.Load(); to <= old || g.floor.CompareAndSwap(old, to) {
			return
		}
	}
}
