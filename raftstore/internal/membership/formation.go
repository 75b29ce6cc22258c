package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/hashicorp/raft"
)

// proposal is an offer to found a group. Its first member made it, and decides
// it as the coordinator of a two-phase commit: the group exists once that node
// has durably taken its ID, which it does only after every member has durably
// accepted. A member is bound until it sees the group, or sees that the
// proposer has let the proposal go.
type proposal struct {
	Group   string          `json:"group"`
	Members []raft.ServerID `json:"members"`
}

func (p *proposal) is(other *proposal) bool {
	return p != nil && other != nil && p.Group == other.Group
}

// form takes one step towards having a group. held is the proposal that this
// node had accepted before the survey began: the survey says nothing reliable
// about a later one.
func (g *Group) form(held *proposal, s survey) error {
	if held != nil {
		return g.resolve(held, s)
	}
	if slices.ContainsFunc(s.nodes, func(d description) bool { return d.Group != "" }) {
		return g.adopt(s)
	}
	if !s.complete {
		g.notices.say(slog.LevelInfo, "", "waiting to hear from the other nodes before forming the broker")
		return nil
	}
	founders := chooseFounders(g.asCaller(), s.nodes)
	if founders == nil {
		for _, d := range s.nodes {
			if d.Node == g.options.Node {
				return fmt.Errorf("the node at %s is also called %q; give each node its own --node", d.Address, d.Node)
			}
			if d.Replicas != g.options.Replicas && d.Replicas != 1 {
				return fmt.Errorf("node %s has --replicas %d, and this one has %d; give all the same", d.Node, d.Replicas, g.options.Replicas)
			}
		}
		g.notices.say(slog.LevelInfo, "", "waiting for more nodes with the same brokerName and --replicas to form the broker",
			"replicas", g.options.Replicas, "found", len(s.nodes)+1)
		return nil
	}
	if founders[0] != g.self {
		return nil
	}
	return g.propose(&proposal{Group: newGroupID(), Members: founders})
}

// chooseFounders returns nil if there are too few. Nodes that see the same
// candidates choose the same, which saves conflicts; safety does not rest on it.
func chooseFounders(self caller, others []description) []raft.ServerID {
	candidates := []caller{self}
	for _, d := range others {
		if d.Replicas == self.Replicas && d.Server != self.Server {
			candidates = append(candidates, d.caller)
		}
	}
	rank := func(c caller) int {
		if isWitness(c.Server) {
			return 1
		}
		return 0
	}
	slices.SortFunc(candidates, func(a, b caller) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Server, b.Server)) })
	named := map[string]bool{}
	candidates = slices.DeleteFunc(candidates, func(c caller) bool {
		taken := named[c.Node]
		named[c.Node] = true
		return taken
	})
	if len(candidates) < self.Replicas || isWitness(candidates[0].Server) {
		return nil
	}
	founders := make([]raft.ServerID, self.Replicas)
	for i := range founders {
		founders[i] = candidates[i].Server
	}
	return founders
}

func (g *Group) propose(p *proposal) error {
	if err := g.accept(p); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(g.ctx, handshakeTimeout)
	defer cancel()
	for _, id := range p.Members[1:] {
		if _, err := g.call(ctx, g.book.lookup(id).Address, request{Op: opPropose, To: id, Proposal: p}); err != nil {
			g.log.Debug("a proposal to form the broker was not accepted", "by", id, "error", err)
			return g.release(p)
		}
	}
	return g.found(p)
}

func (g *Group) accept(p *proposal) error {
	if p == nil || p.Group == "" || len(p.Members) != g.options.Replicas || !slices.Contains(p.Members, g.self) {
		return fmt.Errorf("%w: the proposal is not for this node, with --replicas %d", ErrRefused, g.options.Replicas)
	}
	return g.identity.update(func(id *identity) error {
		if id.Group != "" || (id.Proposal != nil && !id.Proposal.is(p)) {
			return fmt.Errorf("%w: this node is promised to another group", ErrRefused)
		}
		id.Proposal = p
		return nil
	})
}

// resolve learns what became of a proposal that this node has accepted.
func (g *Group) resolve(p *proposal, s survey) error {
	proposer := p.Members[0]
	if slices.ContainsFunc(s.nodes, func(d description) bool { return d.Group == p.Group }) {
		return g.found(p)
	}
	if proposer == g.self { // it crashed before deciding
		return g.release(p)
	}
	for _, d := range s.nodes {
		letGo := d.Server == proposer && !d.Proposal.is(p)
		wiped := d.Server != proposer && d.Node == firstName(proposer) && s.complete &&
			!slices.ContainsFunc(s.nodes, func(d description) bool { return d.Server == proposer })
		if letGo || wiped {
			return g.release(p)
		}
	}
	g.notices.say(slog.LevelInfo, "", "waiting for the node that proposed to form the broker", "proposer", firstName(proposer))
	return nil
}

func (g *Group) release(p *proposal) error {
	return g.identity.set(func(id *identity) {
		if id.Proposal.is(p) {
			id.Proposal = nil
		}
	})
}

func (g *Group) found(p *proposal) error {
	members := rosterOf(p.Members...)
	err := g.identity.set(func(id *identity) {
		id.Group, id.Founders, id.Proposal, id.Peers = p.Group, p.Members, nil, g.book.peers(members, g.self)
	})
	if err != nil {
		return err
	}
	g.alone.Store(len(members) == 1)
	err = g.await(g.ctx, g.Raft().BootstrapCluster(raft.Configuration{Servers: members}))
	if err == nil {
		err = g.identity.set(func(id *identity) { id.Founders, id.Admitted = nil, true })
	}
	if err != nil {
		if g.ctx.Err() == nil {
			g.fail(fmt.Errorf("form the broker: %w", err)) // the next start finishes the job
		}
		return err
	}
	g.log.Info("formed the broker", "group", p.Group, "voters", len(members))
	g.announce()
	if g.alone.Load() {
		g.checkTimeoutNow()
	}
	return nil
}

// adopt takes the ID of a group that has a leader, to apply to it. A node with
// an empty log has promised nothing, and may change its mind.
func (g *Group) adopt(s survey) error {
	own := g.GroupID()
	var leaders []description
	for _, d := range s.nodes {
		if d.Leader == d.Server {
			if d.Group == own {
				return nil
			}
			leaders = append(leaders, d)
		}
	}
	if len(leaders) > 1 { // then only a group that has had a node of this name will do
		leaders = slices.DeleteFunc(leaders, func(d description) bool {
			return !slices.ContainsFunc(slices.Collect(maps.Values(d.Members)), func(c contact) bool { return c.Node == g.options.Node })
		})
		if len(leaders) != 1 {
			return errors.New("several running brokers have this broker's name; give each its own brokerName")
		}
	}
	if len(leaders) == 0 {
		g.notices.say(slog.LevelInfo, "", "this node is empty, and waits for its broker to have a master that can let it in")
		return nil
	}
	chosen := leaders[0]
	if own != "" && len(g.identity.get().Peers) > 0 && !slices.Contains(chosen.Supersedes, own) {
		return nil // it is being rebuilt, and its own group may yet return
	}
	err := g.identity.update(func(id *identity) error {
		if id.Proposal != nil {
			return fmt.Errorf("%w: this node is promised to another group", ErrRefused)
		}
		id.Group, id.Peers = chosen.Group, nil
		return nil
	})
	if err == nil {
		g.log.Info("joining the broker", "group", chosen.Group, "master", chosen.Node)
		g.note(chosen)
		g.announce()
	}
	return err
}
