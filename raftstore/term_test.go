package raftstore

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/state"
)

// heldRaft answers each entry when the test says so.
type heldRaft struct{ entries chan *heldEntry }

type heldEntry struct {
	raft.ApplyFuture
	data   []byte
	answer chan error
}

func (r heldRaft) Apply(data []byte, _ time.Duration) raft.ApplyFuture {
	e := &heldEntry{data: data, answer: make(chan error, 1)}
	r.entries <- e
	return e
}

func (e *heldEntry) Error() error { return <-e.answer }

func (e *heldEntry) Response() any { return nil }

// heldCommits drives a committer inside a synctest bubble.
type heldCommits struct {
	*committer
	heldRaft
	outcomes chan error
}

func newHeldCommits(t *testing.T) *heldCommits {
	h := &heldCommits{heldRaft: heldRaft{make(chan *heldEntry, 100)}, outcomes: make(chan error, 100)}
	h.committer = newCommitter(h.heldRaft, state.Header{}, func() bool { return false }, new(counters))
	t.Cleanup(func() { h.end(ErrClosed) })
	return h
}

func (h *heldCommits) send(size int) {
	var unit store.Unit
	unit.PutBody(1, make([]byte, size))
	h.Commit(&unit, func(err error) { h.outcomes <- err })
	synctest.Wait()
}

func (h *heldCommits) answer(err error) {
	(<-h.entries).answer <- err
	synctest.Wait()
}

func (h *heldCommits) expect(t *testing.T, inRaft, calledBack int) {
	t.Helper()
	if len(h.entries) != inRaft || len(h.outcomes) != calledBack {
		t.Fatalf("%d entries are in Raft and %d units are called back, want %d and %d", len(h.entries), len(h.outcomes), inRaft, calledBack)
	}
}

func TestUnitsThatWaitShareOneEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHeldCommits(t)
		for range 10 {
			h.send(100)
		}
		h.expect(t, 1, 0)
		h.answer(nil)
		h.expect(t, 1, 1)
		h.answer(nil)
		h.expect(t, 0, 10)
	})
}

func TestALargeUnitIsStagedAndConfirmedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHeldCommits(t)
		const parts = maxInFlight + 2
		h.send((parts - 1) * state.MaxEntryBytes)
		for left := parts; left > 0; left-- {
			h.expect(t, min(left, maxInFlight), 0)
			h.answer(nil)
		}
		h.expect(t, 0, 1)
	})
}

func TestAfterOneFailureNothingIsConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHeldCommits(t)
		for range 3 {
			h.send(state.MaxEntryBytes - 100)
		}
		h.answer(raft.ErrLeadershipLost)
		h.answer(nil) // it reached the log, where the gap before it makes it void
		h.send(1)
		h.expect(t, 0, 4)
		for range 4 {
			if err := <-h.outcomes; !errors.Is(err, store.ErrTermEnded) {
				t.Errorf("a unit ended with %v, want ErrTermEnded", err)
			}
		}
		if !errors.Is(h.Err(), raft.ErrLeadershipLost) {
			t.Errorf("the term ended with %v, want the cause", h.Err())
		}
	})
}

func TestCallbacksRunInOrderAndSeeTheirUnit(t *testing.T) {
	_, term := newBed(t, 1).start().master()
	var next atomic.Uint64
	var unit store.Unit
	for seq := uint64(1); seq <= 500; seq++ {
		unit.Reset()
		addMessage(&unit, seq, []byte("body"))
		term.Commit(&unit, func(err error) {
			if _, readErr := term.Body(store.BodyID(seq)); err != nil || readErr != nil || next.Add(1) != seq {
				t.Errorf("unit %d was called back as number %d, with %v, and reads %v", seq, next.Load(), err, readErr)
			}
		})
	}
	if err := commitAndWait(term, nil); err != nil || next.Load() != 500 {
		t.Errorf("the barrier returned %v after %d units of 500", err, next.Load())
	}
}

func TestALargeMessageSurvivesARestart(t *testing.T) {
	b := newBed(t, 1).start()
	body := fillBody(make([]byte, 5*state.MaxEntryBytes/2), 1)
	var unit store.Unit
	addMessage(&unit, 1, body)
	b.commit(&unit)
	b.stop()
	_, term := b.start().master()
	if got, err := term.Body(1); err != nil || !bytes.Equal(got, body) {
		t.Errorf("read back %d bytes of %d (%v)", len(got), len(body), err)
	}
}

func TestAnIdleMasterFinishesDroppingAQueue(t *testing.T) {
	b := newBed(t, 1).start()
	var fill, drop store.Unit
	for seq := range uint64(2000) {
		addMessage(&fill, seq+1, []byte("body"))
	}
	b.commit(&fill)
	drop.DropQueue(1)
	b.commit(&drop)
	b.eventually("the bodies are freed", func() bool { return b.nodes[0].store.Stats().Bodies == 0 })
}

func TestEachTermStartsWithAnEmptySpill(t *testing.T) {
	b := newBed(t, 1).start()
	n, first := b.master()
	for seq := uint64(1); seq <= 100; seq++ {
		var unit store.Unit
		addMessage(&unit, seq, bodyOf(seq))
		if err := first.Spill().Apply(&unit); err != nil {
			t.Fatal(err)
		}
	}
	entries, err := first.Spill().Scan(nil, store.Key{Queue: 1}, store.Limit{})
	if err != nil || len(entries) != 100 || !bytes.Equal(entries[0].Data, bodyOf(1)) || first.Usage().Bodies != 0 {
		t.Fatalf("the spill returned %d messages of 100 (%v), and the store holds %d", len(entries), err, first.Usage().Bodies)
	}

	first.Resign()
	if err := commitAndWait(first, nil); !errors.Is(err, store.ErrTermEnded) || first.Leased() {
		t.Errorf("after resigning a commit gives %v and leased = %v", err, first.Leased())
	}
	_, second := b.master()
	left, _ := n.opts.FS.List("/data/" + tempDir)
	if got := second.Spill().Usage().Bodies; got != 0 || len(left) != 0 {
		t.Errorf("the next term's spill has %d messages, and %v is left on disk", got, left)
	}
}

func TestAMasterWithoutAMajorityConfirmsNothing(t *testing.T) {
	b := newBed(t, 3).start()
	b.send(1, 8)
	master, term := b.master()
	for _, n := range slices.DeleteFunc(slices.Clone(b.nodes), func(n *bedNode) bool { return n == master }) {
		n.stop()
	}
	if err := commitAndWait(term, nil); !errors.Is(err, store.ErrTermEnded) || term.Leased() {
		t.Errorf("a commit gave %v and leased = %v", err, term.Leased())
	}
	b.start().send(9, 16)
	for _, n := range b.nodes {
		n.expect(1, 16)
	}
}

func TestTheWaitForATermEndsWhileNothingCanBeCommitted(t *testing.T) {
	b := newBed(t, 1)
	n := b.nodes[0]
	var full atomic.Bool
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	n.failing(syscall.ENOSPC, func(op errorfs.Op) bool {
		refused := full.Load() && op.Kind == errorfs.OpFileWriteAt
		if refused {
			cancel()
		}
		return refused
	})
	s, err := Open(n.opts)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	defer full.Store(false)
	first, err := s.NextTerm(ctx)
	if err != nil {
		t.Fatal(err)
	}
	first.Resign()
	full.Store(true)
	ended := make(chan error, 1)
	go func() {
		_, err := s.NextTerm(ctx)
		ended <- err
	}()
	b.eventually("NextTerm returns", func() bool { return len(ended) > 0 })
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("NextTerm gave %v", err)
	}
}
