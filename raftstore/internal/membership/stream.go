package membership

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

// votePrefix marks a dial for votes, which use connections of their own so
// that a node that has just started can hold them back.
const votePrefix = idSeparator + "vote" + idSeparator

// stream gives Raft connections whose two ends have agreed on their group and
// on who is being called.
type stream struct {
	group    *Group
	accepted chan net.Conn
}

type serverAddr raft.ServerID

func (serverAddr) Network() string  { return "skein-raft" }
func (a serverAddr) String() string { return string(a) }

func (s *stream) Addr() net.Addr { return serverAddr(s.group.self) }

// Close leaves the port to the endpoint, which owns it.
func (s *stream) Close() error { return nil }

func (s *stream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.group.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s *stream) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	g := s.group
	id, voting := strings.CutPrefix(string(target), votePrefix)
	req := request{Op: opAppend, To: raft.ServerID(id), From: g.asCaller()}
	if voting {
		req.Op = opVote
	}
	if g.address == "" {
		return nil, errors.New("this node was started without --raft")
	}
	if g.identity.get().Founders != nil {
		return nil, errNotReady
	}
	address, err := g.locate(req.To)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(g.ctx, timeout)
	defer cancel()
	conn, _, err := g.endpoint.open(ctx, address, req)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (g *Group) locate(id raft.ServerID) (string, error) {
	c := g.book.lookup(id)
	if c.Address == "" {
		return "", fmt.Errorf("the address of node %s is not known yet", c.Node)
	}
	return c.Address, nil
}
