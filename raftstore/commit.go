package raftstore

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/state"
)

const (
	// maxInFlight entries are in Raft at once, all but the first of them full. It
	// is below the buffer of Raft's queue, so that submitting one never blocks.
	maxInFlight = 4
	// maxUnitBytes keeps a unit within what Pebble can write as one batch.
	maxUnitBytes = 1<<31 - 1
)

// proposer is the part of Raft that a committer uses.
type proposer interface {
	Apply(command []byte, timeout time.Duration) raft.ApplyFuture
}

// committer groups a term's units into entries. Nothing waits on a timer: a unit
// that finds nothing in flight goes to Raft on its caller's goroutine, and all
// that arrive meanwhile share the next entry, and so one sync.
type committer struct {
	raft     proposer
	term     uint64
	sweeping func() bool
	counters *counters
	ctx      context.Context // ends with the term
	cancel   context.CancelCauseFunc
	// settled is closed once the term has ended and Raft has answered for all of it.
	settled chan struct{}

	mu        sync.Mutex
	work      sync.Cond
	next      state.Header // of the next entry to be sealed
	open      entry        // still taking units; its data is a buffer that is reused
	sealed    []entry      // oldest first
	submitted int          // how many of sealed are in Raft
	spare     []func(error)
	running   bool // a goroutine is in run
}

type entry struct {
	data   []byte
	dones  []func(error) // one for each unit, nil or not
	future raft.ApplyFuture
	sent   time.Time
}

func newCommitter(r proposer, session state.Header, sweeping func() bool, counters *counters) *committer {
	c := &committer{raft: r, term: session.Term, next: session, sweeping: sweeping, counters: counters, settled: make(chan struct{}), running: true}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.work.L = &c.mu
	go func() {
		defer close(c.settled)
		c.run()
	}()
	return c
}

// Done is closed when the term ends.
func (c *committer) Done() <-chan struct{} { return c.ctx.Done() }

// Err is nil until the term ends, and then wraps store.ErrTermEnded and the cause.
func (c *committer) Err() error {
	if c.ctx.Err() == nil {
		return nil
	}
	return context.Cause(c.ctx)
}

func (c *committer) end(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endLocked(cause)
}

func (c *committer) endLocked(cause error) {
	c.cancel(fmt.Errorf("%w: %w", store.ErrTermEnded, cause))
	c.work.Signal()
}

// Commit implements [store.Store].
func (c *committer) Commit(unit *store.Unit, done func(error)) {
	encoded := unit.Bytes()
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(encoded) > maxUnitBytes {
		c.endLocked(fmt.Errorf("a unit of %d MiB is more than can be stored at once; use smaller transactions", len(encoded)>>20))
	}
	if len(c.open.dones) > 0 && len(c.open.data)+len(encoded) > state.MaxEntryBytes {
		c.sealOpen()
	}
	c.open.dones = append(c.open.dones, done)
	switch {
	case c.ctx.Err() != nil:
	case len(encoded) <= state.MaxEntryBytes:
		c.open.data = state.AppendUnit(c.open.data, encoded)
	default:
		for ; len(encoded) > state.MaxEntryBytes; encoded = encoded[state.MaxEntryBytes:] {
			c.sealed = append(c.sealed, entry{data: c.encode(state.EntryPart, encoded[:state.MaxEntryBytes])})
		}
		c.seal(c.encode(state.EntryLastPart, encoded))
	}
	c.submit()
	if !c.running {
		c.running = true
		go c.run()
	}
}

// encode returns a new buffer, since the log and the overlay hold on to it.
func (c *committer) encode(kind state.EntryKind, payload []byte) []byte {
	var header [state.HeaderBytes]byte
	c.next.Kind = kind
	data := append(slices.Clip(c.next.Append(header[:0])), payload...)
	c.next.Counter++
	return data
}

func (c *committer) sealOpen() { c.seal(c.encode(state.EntryUnits, c.open.data)) }

func (c *committer) seal(data []byte) {
	c.sealed = append(c.sealed, entry{data: data, dones: c.open.dones})
	c.open, c.spare = entry{data: c.open.data[:0], dones: c.spare}, nil
}

// submit hands Raft what is due. The caller holds mu, which keeps the order.
func (c *committer) submit() {
	if len(c.sealed) == 0 && len(c.open.dones) > 0 {
		c.sealOpen()
	}
	for c.ctx.Err() == nil && c.submitted < min(len(c.sealed), maxInFlight) {
		e := &c.sealed[c.submitted]
		e.sent = time.Now()
		e.future = c.raft.Apply(e.data, 0)
		c.submitted++
	}
	if len(c.sealed) > 0 {
		c.work.Signal()
	}
}

// run calls back for each entry in turn. It returns when the term has ended and
// nothing is left; a late Commit starts it again.
func (c *committer) run() {
	var failure error
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.await() {
		e := c.sealed[0]
		c.mu.Unlock()
		if err := e.result(); failure == nil {
			failure = err
		}
		c.mu.Lock()
		if failure != nil {
			c.endLocked(failure)
		}
		c.sealed = slices.Delete(c.sealed, 0, 1)
		c.submitted = max(c.submitted-1, 0)
		c.submit() // the disk works on the next entry during the callbacks
		c.mu.Unlock()

		var err error
		if failure != nil {
			err = c.Err()
		} else {
			c.counters.committed(len(e.dones), len(e.data), time.Since(e.sent))
		}
		for _, done := range e.dones {
			if done != nil {
				done(err)
			}
		}
		clear(e.dones)
		c.mu.Lock()
		c.spare = e.dones[:0]
	}
	c.running = false
}

// await reports whether there is an entry to wait for, or else the term is over.
func (c *committer) await() bool {
	for len(c.sealed) == 0 {
		switch {
		case c.ctx.Err() != nil:
			return false
		case c.sweeping(): // each entry sweeps a little, so an idle master sends empty ones
			c.sealOpen()
			c.submit()
		default:
			c.work.Wait()
		}
	}
	return true
}

func (e *entry) result() error {
	if e.future == nil {
		return store.ErrTermEnded
	}
	if err := e.future.Error(); err != nil {
		return err
	}
	err, _ := e.future.Response().(error)
	return err
}
