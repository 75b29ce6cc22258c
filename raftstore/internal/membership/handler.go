package membership

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/hashicorp/raft"
)

var errNotReady = errors.New("the node is still starting")

// handle answers one inbound connection.
func (g *Group) handle(l *link) {
	passedOn := false
	defer func() {
		if !passedOn {
			_ = l.Close()
		}
	}()
	_ = l.SetDeadline(time.Now().Add(handshakeTimeout))
	var req request
	if err := readFrame(l, &req); err != nil {
		if !errors.Is(err, io.EOF) && g.ctx.Err() == nil {
			host, _, _ := net.SplitHostPort(l.RemoteAddr().String())
			g.notices.say(slog.LevelWarn, host, "refused a connection to the Raft port", "from", host, "error", err)
		}
		return
	}
	_ = l.SetDeadline(time.Time{})
	answer := g.answer(l, req)
	_ = l.SetWriteDeadline(time.Now().Add(handshakeTimeout))
	if err := writeFrame(l, answer); err != nil || answer.Error != "" || (req.Op != opAppend && req.Op != opVote) {
		return
	}
	_ = l.SetDeadline(time.Time{})
	select {
	case g.transport.stream.accepted <- impatient{l}:
		passedOn = true
	case <-g.ctx.Done():
	}
}

func (g *Group) answer(l *link, req request) reply {
	if err := g.vet(req); err != nil {
		return replyOf(err)
	}
	g.meet(req.From)
	switch req.Op {
	case opDescribe:
		return reply{Description: g.describe()}
	case opPropose:
		return replyOf(g.accept(req.Proposal))
	case opAppend:
		return reply{}
	case opVote:
		sleep(g.ctx, g.votesFrom-g.clock())
		return reply{}
	}
	// The caller sends nothing more, so a read returns when it hangs up.
	ctx, cancel := context.WithCancel(g.ctx)
	defer cancel()
	g.endpoint.handlers.Go(func() {
		_, _ = l.Read(make([]byte, 1))
		cancel()
	})
	return g.lead(ctx, req)
}

// vet refuses a call that is meant for another server or another group.
func (g *Group) vet(req request) error {
	id := g.identity.get()
	switch {
	case req.From.Broker != id.Broker:
		return fmt.Errorf("%s is a node of broker %q, not of %q", g.address, id.Broker, req.From.Broker)
	case req.Op == opDescribe:
		return nil
	case req.To != g.self:
		return fmt.Errorf("%s is now server %s, not %s", g.address, g.self, req.To)
	case g.Raft() == nil:
		return errNotReady
	case req.Op == opPropose:
		return nil
	case id.Group == "" || id.Founders != nil:
		return errNotReady
	case req.From.Group != id.Group:
		return fmt.Errorf("%s is in group %s, not in %s", g.address, id.Group, req.From.Group)
	}
	return nil
}

// meet notes where a node is, if it is or could become a member.
func (g *Group) meet(peer caller) {
	own := g.GroupID()
	if peer.Server == g.self || peer.Address == "" || (own != "" && peer.Group != "" && peer.Group != own) {
		return
	}
	if g.book.learn(peer.Server, peer.contact) {
		g.log.Info("a node has a new address", "peer", peer.Node, "address", peer.Address)
		g.endpoint.hangUp(peer.Server)
	}
}

func (g *Group) asCaller() caller { return g.callerOf(g.identity.get()) }

func (g *Group) callerOf(id identity) caller {
	return caller{
		contact: contact{g.options.Node, g.address},
		Broker:  id.Broker, Group: id.Group, Server: g.self, Replicas: g.options.Replicas, Admitted: id.Admitted,
	}
}

func (g *Group) describe() *description {
	id := g.identity.get() // once, since the group and the proposal change together
	d := &description{
		caller: g.callerOf(id), Process: g.process, Proposal: id.Proposal, Supersedes: id.Supersedes,
		Leader: g.leader(), Members: map[raft.ServerID]contact{}, Floor: g.CompactionFloor(),
	}
	for _, s := range g.roster() {
		d.Members[s.ID] = g.book.lookup(s.ID)
	}
	return d
}

// call makes one request of another node.
func (g *Group) call(ctx context.Context, address string, req request) (reply, error) {
	req.From = g.asCaller()
	l, answer, err := g.endpoint.open(ctx, address, req)
	if err == nil {
		_ = l.Close()
	}
	return answer, err
}
