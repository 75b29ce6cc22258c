package raftstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/state"
)

// transferPause is how often a leader that is handing over checks whether that failed.
const transferPause = 10 * time.Millisecond

// Term is one spell as master. It is a [store.Store]. Once it has ended it stays
// ended, even if this node wins again, because whoever used it cannot know which
// of its last units were committed.
type Term struct {
	store.Reader
	*committer

	store *Store
	spill spill

	releasing sync.Once
}

var _ store.Store = (*Term)(nil)

// NextTerm waits until the last term has ended and this node is master, with
// everything that was ever committed applied. On a witness it waits for ever.
// It fails if ctx ends or the store stops.
func (s *Store) NextTerm(ctx context.Context) (*Term, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() { cancel(s.Err()) })()

	if last := s.term.Load(); last != nil {
		select {
		case <-last.Done():
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if err := last.release(); err != nil {
			s.opts.Logger.Warn("cannot remove the last term's overflow; the next start does", "error", err)
		}
	}
	for s.Err() == nil {
		var again <-chan time.Time
		if !s.opts.Group.Witness && s.group.Raft().State() == raft.Leader {
			if t := s.openTerm(ctx); t != nil {
				return t, nil
			}
			again = time.After(transferPause)
		}
		select {
		case <-s.leadership:
		case <-again:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return nil, s.Err()
}

// openTerm commits the entry that opens a session. That is also the barrier: it
// is applied after all that came before. It returns nil if leadership was lost,
// or if ctx ends while a full disk or a stalled majority holds the entry up.
func (s *Store) openTerm(ctx context.Context) *Term {
	future := s.group.Raft().Apply(state.Header{Kind: state.EntryOpen}.Append(nil), 0)
	answered := make(chan error, 1)
	go func() { answered <- future.Error() }()
	select {
	case err := <-answered:
		if err != nil {
			return nil
		}
	case <-ctx.Done():
		return nil
	}
	number, ok := future.Response().(uint64)
	if !ok {
		return nil
	}
	st := s.data.state.Load()
	t := &Term{
		Reader:    st,
		committer: newCommitter(s.group.Raft(), state.Header{Term: number, Session: future.Index()}, st.Sweeping, &s.counters),
		store:     s,
	}
	scratch := s.data.stateOptions(s.data.tempPath("overflow"))
	scratch.Fail = func(err error) { t.end(errors.New("the overflow of non-persistent messages failed: " + err.Error())) }
	t.spill = spill{state.OpenScratch(scratch), s.space}
	s.term.Store(t)
	s.counters.terms.Add(1)
	// Whoever watches may have looked just before t was stored.
	if t.checkLeadership(); s.Err() != nil {
		t.end(s.Err())
	}
	return t
}

func (t *Term) checkLeadership() {
	if r := t.store.group.Raft(); r.State() != raft.Leader || r.CurrentTerm() != t.Number() {
		t.end(raft.ErrLeadershipLost)
	}
}

// release waits for an ended term's commits, and removes its overflow.
func (t *Term) release() (err error) {
	t.releasing.Do(func() {
		<-t.settled
		err = t.spill.Close()
	})
	return err
}

// Number is Raft's term. Two Terms in a row share it if a handover failed.
func (t *Term) Number() uint64 { return t.term }

// Resign ends the term. The node stays Raft's leader, so NextTerm starts another.
func (t *Term) Resign() { t.end(errors.New("it resigned")) }

// Leased implements [store.Store].
func (t *Term) Leased() bool {
	// The lease may be a later term's, if this one has yet to be told of its end.
	return t.Err() == nil && t.store.group.Leased() && t.store.group.Raft().CurrentTerm() == t.term
}

// Full implements [store.Store].
func (t *Term) Full() error { return t.store.space.Full() }

// Spill returns the term's store for non-persistent overflow. It lasts until the
// next call of NextTerm or Close after the term has ended.
func (t *Term) Spill() store.Spill { return t.spill }

type spill struct {
	*state.State
	space *space
}

func (s spill) Apply(unit *store.Unit) error {
	if err := s.space.Full(); err != nil && unit.HasBodies() {
		return fmt.Errorf("keep a non-persistent message on disk: %w", err)
	}
	return s.State.Apply(unit)
}
