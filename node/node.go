// Package node runs one Skein process: a whole broker, or one replica of it.
// It is how a Go program embeds the broker.
//
// Invariant: the client ports are open only while this node is the master. Each time
// it wins an election it builds the broker afresh from the store, and when it loses
// one it closes every socket without a reply and discards all of that.
package node

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/admin"
	"github.com/skeinmq/skein/node/internal/auth"
	"github.com/skeinmq/skein/node/internal/certs"
	"github.com/skeinmq/skein/node/internal/gossip"
	"github.com/skeinmq/skein/raftstore"
)

// ErrClosed is returned by a Node that has been closed.
var ErrClosed = errors.New("the node is closed")

// Node is a running Skein process. Its methods are safe for concurrent use.
type Node struct {
	options   Options
	log       *slog.Logger
	listeners []config.Listener
	guard     *auth.Guard
	certs     *certs.Store
	pool      *gossip.Pool // nil without gossip
	store     *raftstore.Store
	admin     *admin.Server // nil without an admin port
	adminURL  string

	stop func()
	done chan struct{} // closed when every part has stopped
	err  error         // set before done is closed

	// mu is held while a term is built and while a configuration is applied, so neither misses the other.
	mu      sync.Mutex
	config  *config.Broker
	master  *master       // nil unless clients are served
	changed chan struct{} // closed and replaced when master is set
}

// Start opens the data directory and the node's own ports, and returns without waiting
// for an election. The client ports open once the node is master; see WaitMaster.
func Start(options Options) (*Node, error) {
	n := &Node{done: make(chan struct{}), changed: make(chan struct{})}
	if err := n.configure(options); err != nil {
		return nil, err
	}
	if err := n.openParts(); err != nil {
		return nil, errors.Join(err, n.closeParts())
	}
	ctx, stop := context.WithCancel(context.Background())
	n.stop = stop
	go func() {
		defer close(n.done)
		defer stop()
		n.err = errors.Join(n.serveTerms(ctx), n.closeParts())
	}()
	return n, nil
}

// WaitMaster waits until this node is the master and serves clients, and returns the URLs
// of its transport connectors, with the ports that were chosen for any given as 0.
func (n *Node) WaitMaster(ctx context.Context) ([]string, error) {
	for {
		n.mu.Lock()
		m, changed := n.master, n.changed
		n.mu.Unlock()
		if m != nil {
			return m.ports.URLs(), nil
		}
		select {
		case <-changed:
		case <-n.done:
			if n.err != nil {
				return nil, n.err
			}
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// AdminURL returns where the console and the admin API are, or "" if Options.HTTP is empty.
func (n *Node) AdminURL() string { return n.adminURL }

// Done is closed once the node has stopped, through Close or through a failure that Close then returns.
func (n *Node) Done() <-chan struct{} { return n.done }

// Close hands over to a slave if this node is the master, and stops it.
// It returns the failure that had already stopped the node, if there was one.
func (n *Node) Close() error {
	n.stop()
	<-n.done
	return n.err
}
