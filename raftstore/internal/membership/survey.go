package membership

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	surveyTimeout = 2 * time.Second
	// firstLook bounds how long a start waits to hear of the other nodes.
	firstLook = time.Second
	// probation is how long a lone voter still gives way to a running broker
	// that counts it as a member.
	probation = 10 * time.Second
)

// survey is what the other nodes with this broker's name say of themselves.
type survey struct {
	nodes []description
	// complete is whether discovery had settled, and all that it listed answered.
	complete bool
}

// survey calls every node that discovery lists, and the leader.
func (g *Group) survey(ctx context.Context) survey {
	var s survey
	var addresses []string
	if d := g.options.Discovery; d != nil {
		select {
		case <-d.Settled():
			s.complete = true
		default:
		}
		addresses = slices.Clone(d.RaftAddresses())
	}
	if leader := g.leader(); leader != "" {
		addresses = append(addresses, g.book.lookup(leader).Address)
	}
	slices.Sort(addresses)
	addresses = slices.DeleteFunc(slices.Compact(addresses), func(a string) bool { return a == "" || a == g.address })
	addresses = addresses[:min(len(addresses), maxContacts)]

	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	found := make([]*description, len(addresses))
	var calls sync.WaitGroup
	for i, address := range addresses {
		calls.Go(func() {
			answer, err := g.call(ctx, address, request{Op: opDescribe})
			if found[i] = answer.Description; found[i] != nil {
				g.note(*found[i])
			} else if g.GroupID() == "" && g.ctx.Err() == nil {
				g.notices.say(slog.LevelWarn, address, "a node of this broker does not answer on its Raft port", "address", address, "error", err)
			}
		})
	}
	calls.Wait()
	for _, d := range found {
		switch {
		case d == nil:
			s.complete = false
		case d.Process != g.process && !slices.ContainsFunc(s.nodes, func(seen description) bool { return seen.Process == d.Process }):
			s.nodes = append(s.nodes, *d)
		}
	}
	return s
}

func (g *Group) note(d description) {
	g.meet(d.caller)
	if d.Group == "" || d.Group != g.GroupID() {
		return
	}
	g.raiseFloor(d.Floor)
	for id, c := range d.Members {
		g.book.hear(id, c)
	}
}

// lookBeforeStarting keeps a node that must not run from ever voting or serving,
// provided that the nodes which know better can be found at once.
func (g *Group) lookBeforeStarting() error {
	if g.options.Discovery == nil || g.address == "" || !g.identity.get().Admitted {
		return nil
	}
	ctx, cancel := context.WithTimeout(g.ctx, firstLook)
	defer cancel()
	select {
	case <-g.options.Discovery.Settled():
	case <-ctx.Done():
	}
	for _, d := range g.survey(ctx).nodes {
		if d.Server == g.self {
			return fmt.Errorf("%s is a copy of the data directory of node %s, which is running at %s: give this node an empty directory",
				g.dir, d.Node, d.Address)
		}
		if err := g.disownedBy(d); err != nil {
			return err
		}
	}
	return nil
}

// disownedBy says why this node may not run beside d, if it may not. Sharing a
// name proves nothing, because many brokers are called "localhost".
func (g *Group) disownedBy(d description) error {
	id := g.identity.get()
	if !id.Admitted || d.Group == "" || d.Group == id.Group {
		return nil
	}
	if slices.Contains(d.Supersedes, id.Group) {
		return fmt.Errorf("%s: %w: broker %q was recovered without this node, and node %s has its new identity; empty the directory to join it",
			g.dir, ErrForeignData, id.Broker, d.Node)
	}
	for _, member := range d.Members {
		if d.Leader != "" && member.Node == g.options.Node {
			return fmt.Errorf("%s: %w: it is from group %s, but node %s is a member of the running broker %q, group %s; empty the directory to join that",
				g.dir, ErrForeignData, id.Group, g.options.Node, id.Broker, d.Group)
		}
	}
	return nil
}

// checkStanding stops a node that is disowned, unless its own group is working:
// then nobody here can tell which of the two brokers is the wanted one.
func (g *Group) checkStanding(s survey) {
	own := g.GroupID()
	for _, d := range s.nodes {
		err := g.disownedBy(d)
		if err != nil && (g.leader() == "" || (g.alone.Load() && g.clock() < probation)) {
			g.fail(err)
		} else if own != "" && d.Group != "" && d.Group != own {
			g.notices.say(slog.LevelWarn, d.Node, "a node has this broker's name but another broker's data, and is not let in; to make it a member, empty its data directory",
				"peer", d.Node, "itsGroup", d.Group, "group", own)
		}
	}
}
