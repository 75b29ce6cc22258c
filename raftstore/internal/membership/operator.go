package membership

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// masterWait is how long a request waits for an election to end.
	masterWait = 10 * time.Second
	// handOverWait bounds how long a stopping master looks for a successor.
	handOverWait = 5 * time.Second
	// transferTries bounds how often a transfer is repeated when another node
	// than the named one wins.
	transferTries = 5
)

// Transfer makes node the master, or the best placed slave if node is empty.
// Like [Group.Add] and [Group.Remove], it may be called on any member.
func (g *Group) Transfer(ctx context.Context, node string) error {
	for range transferTries {
		before := g.Raft().CurrentTerm()
		if err := g.askMaster(ctx, request{Op: opTransfer, Node: node}); err != nil {
			return err
		}
		master, err := g.awaitMaster(ctx, func(id raft.ServerID) bool { return g.isCalled(id, node) || g.Raft().CurrentTerm() > before })
		if err != nil || node == "" || g.isCalled(master, node) {
			return err
		}
	}
	return fmt.Errorf("%w: other nodes keep winning the election that was called for %s", ErrRefused, node)
}

func (g *Group) isCalled(id raft.ServerID, node string) bool {
	return string(id) == node || g.book.lookup(id).Node == node
}

// Add makes a running node a voter, and returns when it is one.
func (g *Group) Add(ctx context.Context, node string) error {
	return g.askMaster(ctx, request{Op: opAdd, Node: node})
}

// Remove takes a node out of the broker. A master hands over first.
func (g *Group) Remove(ctx context.Context, node string) error {
	return g.askMaster(ctx, request{Op: opRemove, Node: node})
}

// HandOver passes leadership on before a stop. It waits for the successor,
// which may need this node's vote. On any node but a master with a slave it
// does nothing.
func (g *Group) HandOver(ctx context.Context) error {
	if g.Raft().State() != raft.Leader || g.options.Witness || len(g.roster().storingVoters()) < 2 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, max(handOverWait, 2*g.patience()))
	defer cancel()
	if err := g.transfer(ctx, ""); err != nil && !errors.Is(err, raft.ErrLeadershipLost) {
		return err
	}
	_, err := g.awaitMaster(ctx, func(id raft.ServerID) bool { return id != g.self })
	return err
}

func (g *Group) awaitMaster(ctx context.Context, wanted func(raft.ServerID) bool) (raft.ServerID, error) {
	ctx, cancel := context.WithTimeout(ctx, masterWait)
	defer cancel()
	for {
		if leader := g.leader(); leader != "" && !isWitness(leader) && wanted(leader) {
			return leader, nil
		}
		if !sleep(ctx, 2*time.Millisecond) || g.ctx.Err() != nil {
			return "", fmt.Errorf("%w: the election has not ended; see `skein cluster status`", ErrNoMaster)
		}
	}
}

// askMaster repeats a request across elections.
func (g *Group) askMaster(ctx context.Context, req request) error {
	for deadline := time.Now().Add(masterWait); ; {
		_, err := g.askLeader(ctx, req)
		if !errors.Is(err, ErrNoMaster) || time.Now().After(deadline) || !sleep(ctx, redialInterval) || g.ctx.Err() != nil {
			return err
		}
	}
}

func (g *Group) askLeader(ctx context.Context, req request) (reply, error) {
	leader := g.leader()
	if leader == g.self {
		answer := g.lead(ctx, req)
		return answer, answer.err()
	}
	if leader == "" && !g.roster().hasVoter(g.self) { // it is not being replicated to
		for _, d := range g.survey(ctx).nodes {
			if d.Leader == d.Server && d.Group == g.GroupID() {
				leader = d.Server
			}
		}
	}
	if leader == "" {
		return reply{}, fmt.Errorf("%w: a majority of its voters must be running; if they are gone for good, see `skein cluster recover`", ErrNoMaster)
	}
	req.To = leader
	answer, err := g.call(ctx, g.book.lookup(leader).Address, req)
	var refusal remoteError
	if err != nil && !errors.As(err, &refusal) {
		err = fmt.Errorf("%w: %w", ErrNoMaster, err)
	}
	return answer, err
}
