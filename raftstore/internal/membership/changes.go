package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"
)

// lead carries out a request that only the leader can.
func (g *Group) lead(ctx context.Context, req request) reply {
	if g.Raft().State() != raft.Leader {
		return replyOf(fmt.Errorf("%w: node %s does not lead", ErrNoMaster, g.options.Node))
	}
	if req.Op == opStatus {
		status := g.Local()
		return reply{Status: &status}
	}
	if g.options.Witness {
		return replyOf(fmt.Errorf("%w: the witness leads until a node that stores messages can", ErrNoMaster))
	}
	var err error
	switch req.Op {
	case opApply:
		err = g.change(ctx, func() error { return g.advance(ctx, req.From) })
	case opAdd:
		err = g.add(ctx, req.Node)
	case opRemove:
		err = g.change(ctx, func() error { return g.remove(ctx, req.Node) })
	case opTransfer:
		err = g.transfer(ctx, req.Node)
	default:
		err = fmt.Errorf("%w: this node does not know the request %q; upgrade it", ErrRefused, req.Op)
	}
	for _, passing := range []error{raft.ErrNotLeader, raft.ErrLeadershipLost, raft.ErrLeadershipTransferInProgress, raft.ErrRaftShutdown} {
		if errors.Is(err, passing) {
			err = fmt.Errorf("%w: %w", ErrNoMaster, err)
			break
		}
	}
	return replyOf(err)
}

// change runs one decision about the members at a time.
func (g *Group) change(ctx context.Context, decide func() error) error {
	select {
	case g.changing <- struct{}{}:
		defer func() { <-g.changing }()
		return decide()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// namesakes are the other members that have the name of id's node.
func (g *Group) namesakes(members roster, id raft.ServerID) []raft.ServerID {
	var ids []raft.ServerID
	name := g.book.lookup(id).Node
	for _, s := range members {
		if s.ID != id && g.book.lookup(s.ID).Node == name {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

// advance takes an applicant one step: in as a standby; once it has caught up,
// to a vote if one is free or was its own before its disk was wiped.
func (g *Group) advance(ctx context.Context, applicant caller) error {
	id, members := applicant.Server, g.roster()
	former := g.namesakes(members, id)
	if !members.has(id) && applicant.Admitted {
		return fmt.Errorf("%w: node %s was removed from the broker; stop it, or run `skein cluster add %[2]s`", ErrRefused, applicant.Node)
	}
	for _, old := range former {
		if old == g.self || g.reachable(old) {
			return fmt.Errorf("%w: a running member is already called %q; give each node its own --node", ErrRefused, applicant.Node)
		}
	}
	if !members.has(id) {
		return g.enrol(ctx, id)
	}
	if !g.caughtUp(id) || slices.ContainsFunc(former, func(old raft.ServerID) bool { return !g.absent(old) }) {
		return nil
	}
	if !members.hasVoter(id) && (slices.ContainsFunc(former, members.hasVoter) || len(members.voters()) < applicant.Replicas) {
		if err := g.promote(ctx, id); err != nil {
			return err
		}
	}
	for _, old := range former {
		if err := g.expel(ctx, old); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) enrol(ctx context.Context, id raft.ServerID) error {
	if len(g.roster()) >= maxMembers {
		return fmt.Errorf("%w: the broker has %d nodes, which is the limit; remove one", ErrRefused, maxMembers)
	}
	g.log.Info("a node joins as a standby", "peer", g.book.lookup(id).Node, "server", id)
	return g.await(ctx, g.Raft().AddNonvoter(id, addressOf(id), 0, 0))
}

func (g *Group) promote(ctx context.Context, id raft.ServerID) error {
	g.log.Info("a node has caught up, and becomes a voter", "peer", g.book.lookup(id).Node, "server", id)
	g.alone.Store(false)
	return g.await(ctx, g.Raft().AddVoter(id, addressOf(id), 0, 0))
}

func (g *Group) expel(ctx context.Context, id raft.ServerID) error {
	g.log.Info("removing a server from the broker", "peer", g.book.lookup(id).Node, "server", id)
	if err := g.await(ctx, g.Raft().RemoveServer(id, 0, 0)); err != nil {
		return err
	}
	g.alone.Store(g.roster().onlyVoterIs(g.self))
	return nil
}

// find returns the member with this server ID or name. Of namesakes it returns
// one that is reachable or one that is not, as asked.
func (g *Group) find(node string, preferReachable bool) (raft.ServerID, error) {
	var found raft.ServerID
	var names []string
	for _, s := range g.roster() {
		name := g.book.lookup(s.ID).Node
		names = append(names, name)
		if string(s.ID) == node || (name == node && (found == "" || g.reachable(s.ID) == preferReachable)) {
			found = s.ID
		}
	}
	if found == "" {
		return "", fmt.Errorf("%w %q: the broker's nodes are %v", ErrUnknownNode, node, names)
	}
	return found, nil
}

// add makes a running node a voter, once it has caught up.
func (g *Group) add(ctx context.Context, node string) error {
	id, err := g.find(node, true)
	if err != nil || !g.reachable(id) {
		if id, err = g.findRunning(ctx, node); err != nil {
			return err
		}
	}
	err = g.change(ctx, func() error {
		if g.roster().has(id) {
			return nil
		}
		if slices.ContainsFunc(g.namesakes(g.roster(), id), g.reachable) {
			return fmt.Errorf("%w: a running member is already called %q; give each node its own --node", ErrRefused, node)
		}
		return g.enrol(ctx, id)
	})
	if err != nil {
		return err
	}
	for !g.caughtUp(id) {
		if g.Raft().State() != raft.Leader {
			return raft.ErrLeadershipLost
		}
		if !sleep(ctx, redialInterval) {
			return fmt.Errorf("%w: node %s is still catching up, as a standby; ask again later", ErrRefused, node)
		}
	}
	return g.change(ctx, func() error {
		switch members := g.roster(); {
		case members.hasVoter(id):
			return nil
		case len(members.voters()) >= maxReplicas:
			return fmt.Errorf("%w: the broker has %d voters, which is the limit", ErrRefused, maxReplicas)
		}
		return g.promote(ctx, id)
	})
}

// findRunning looks for a while, since the node may have only just been started.
func (g *Group) findRunning(ctx context.Context, node string) (raft.ServerID, error) {
	for deadline := g.clock() + g.patience(); ; {
		for _, d := range g.survey(ctx).nodes {
			if d.Node != node && string(d.Server) != node {
				continue
			}
			if d.Group != "" && d.Group != g.GroupID() {
				return "", fmt.Errorf("%w: node %s holds another broker's data; empty its data directory and start it again", ErrRefused, node)
			}
			return d.Server, nil
		}
		if g.clock() > deadline || !sleep(ctx, busyPace) {
			return "", fmt.Errorf("%w %q: no such node is running; start it with this brokerName, --raft, --gossip and --join", ErrUnknownNode, node)
		}
	}
}

// remove takes a member out, unless the rest could not carry on.
func (g *Group) remove(ctx context.Context, node string) error {
	id, err := g.find(node, false)
	if err != nil {
		return err
	}
	rest := slices.DeleteFunc(slices.Clone(g.roster()), func(s raft.Server) bool { return s.ID == id })
	if len(rest.storingVoters()) == 0 {
		return fmt.Errorf("%w: node %s is the last voter that stores messages; add another first", ErrRefused, node)
	}
	for _, voter := range rest.voters() {
		g.awaitVerdict(ctx, voter)
	}
	answering := slices.DeleteFunc(rest.voters(), func(voter raft.ServerID) bool { return !g.reachable(voter) })
	if len(answering) <= len(rest.voters())/2 {
		return fmt.Errorf("%w: without node %s only %d of %d voters would answer, which is no majority; remove or restart those that are down first",
			ErrRefused, node, len(answering), len(rest.voters()))
	}
	if id != g.self {
		return g.expel(ctx, id)
	}
	if err := g.transfer(ctx, ""); err != nil {
		return err
	}
	return raft.ErrNotLeader // the caller asks the successor
}

// awaitVerdict gives a new leader, or a slow server, the time to make contact.
func (g *Group) awaitVerdict(ctx context.Context, id raft.ServerID) {
	ctx, cancel := context.WithTimeout(ctx, g.patience())
	defer cancel()
	for !g.reachable(id) && !g.absent(id) {
		if !sleep(ctx, redialInterval/5) {
			return
		}
	}
}

// transfer makes another node master: the one named, or else the best placed.
func (g *Group) transfer(ctx context.Context, node string) error {
	r := g.Raft()
	for term := r.CurrentTerm(); g.leads(term); {
		heir, err := g.chooseHeir(ctx, node)
		if !g.leads(term) {
			return raft.ErrLeadershipLost
		}
		if err != nil || heir == g.self {
			return err
		}
		if g.fitToLead(heir) {
			g.log.Info("handing over", "to", g.book.lookup(heir).Node)
			if err = g.await(ctx, r.LeadershipTransferToServer(heir, addressOf(heir))); err == nil {
				return nil
			}
			g.log.Warn("the handover did not complete", "error", err)
		}
		if !sleep(ctx, redialInterval) {
			return fmt.Errorf("%w: node %s did not catch up and take over in time; see `skein cluster status`", ErrRefused, g.book.lookup(heir).Node)
		}
	}
	return nil
}

func (g *Group) chooseHeir(ctx context.Context, node string) (raft.ServerID, error) {
	if node == "" {
		if heir, ok := g.heir(); ok {
			return heir, nil
		}
		for _, id := range g.roster().storingVoters() {
			if g.awaitVerdict(ctx, id); id != g.self && g.reachable(id) {
				return id, nil
			}
		}
		return "", fmt.Errorf("%w: no other voter that stores messages answers", ErrRefused)
	}
	id, err := g.find(node, true)
	if err != nil {
		return "", err
	}
	if isWitness(id) {
		return "", fmt.Errorf("%w: node %s is a witness, and cannot serve", ErrRefused, node)
	}
	if !g.roster().hasVoter(id) {
		return "", fmt.Errorf("%w: node %s is a standby; run `skein cluster add %[2]s` first", ErrRefused, node)
	}
	if g.awaitVerdict(ctx, id); !g.reachable(id) {
		return "", fmt.Errorf("%w: node %s does not answer", ErrRefused, node)
	}
	return id, nil
}
