package node

import (
	"context"
	"fmt"
	"time"

	"github.com/skeinmq/skein/raftstore"
)

// handOverTimeout is how long a stopping master tries to store what it holds and pass leadership on.
const handOverTimeout = 5 * time.Second

// serveTerms is the master for as long as each term lasts. It returns nil when ctx ends,
// and otherwise why the node cannot go on.
func (n *Node) serveTerms(ctx context.Context) error {
	for {
		term, err := n.store.NextTerm(ctx)
		if err == nil {
			err = n.serve(ctx, term)
		}
		if ctx.Err() != nil || err != nil {
			n.handOver(term)
		}
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// serve returns an error only for a failure that is not the end of the term.
func (n *Node) serve(ctx context.Context, term *raftstore.Term) error {
	m := &master{}
	defer m.close()
	n.mu.Lock()
	err := n.openMaster(m, term)
	if err == nil {
		n.master = m
		close(n.changed)
		n.changed = make(chan struct{})
	}
	n.mu.Unlock()
	if err == nil {
		n.log.Info("this node is the master", "term", term.Number(), "listening", m.ports.URLs())
		err = n.reign(ctx, m, term)
	}
	if cause := term.Err(); cause != nil {
		n.log.Warn("this node is no longer the master", "cause", cause)
		return nil
	}
	return err
}

// reign waits until the master must stop serving.
func (n *Node) reign(ctx context.Context, m *master, term *raftstore.Term) (err error) {
	select {
	case <-ctx.Done():
	case <-term.Done():
	case <-m.broker.Failed():
		err = fmt.Errorf("the broker cannot go on: %w", m.broker.Err())
	}
	m.ports.Drop() // at once: a reload may be holding the lock
	n.mu.Lock()
	n.master = nil
	n.mu.Unlock()
	if n.pool != nil {
		n.pool.SetMaster(false, nil)
	}
	return err
}

// handOver waits for the last acknowledgements of a term, which may be nil, and passes leadership on.
func (n *Node) handOver(term *raftstore.Term) {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
	defer cancel()
	if term != nil {
		stored := make(chan struct{})
		term.Commit(nil, func(error) { close(stored) })
		select {
		case <-stored:
		case <-ctx.Done():
		}
	}
	if n.store.Err() != nil {
		return
	}
	if err := n.store.Cluster().HandOver(ctx); err != nil {
		n.log.Warn("could not hand over; the other nodes will hold an election", "error", err)
	}
}
