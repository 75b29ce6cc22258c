package raftstore

import (
	"errors"
	"io"
	"runtime"
	"time"

	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/raftstore/internal/log"
	"github.com/skeinmq/skein/raftstore/internal/state"
)

// errSkipped is the result of an entry that is not the next of the current session.
var errSkipped = errors.New("an entry was overtaken by an election")

// machine is Raft's view of the state. On a witness it applies nothing.
type machine struct{ data *data }

// Apply returns an error, or the entry's term if it opened a session, or nil.
func (m machine) Apply(entry *raft.Log) any {
	st := m.data.state.Load()
	if st == nil {
		return errSkipped
	}
	switch applied, err := st.ApplyEntry(entry); {
	case err != nil:
		return err
	case !applied:
		return errSkipped
	case entry.Data[0] == byte(state.EntryOpen):
		return entry.Term
	}
	return nil
}

// StoreConfiguration makes Raft count a change of members as applied. Without it
// no snapshot can be taken until a command follows.
func (machine) StoreConfiguration(uint64, raft.Configuration) {}

// Snapshot does nothing on the state machine's goroutine, so commits go on.
func (m machine) Snapshot() (raft.FSMSnapshot, error) { return flush{m.data.state.Load()}, nil }

// Restore switches to the state that the snapshot's sink has already unpacked.
func (m machine) Restore(io.ReadCloser) error { return m.data.adoptReceived() }

// flush is a snapshot in the making.
type flush struct{ state *state.State }

func (f flush) Persist(to raft.SnapshotSink) (err error) {
	sink, ok := to.(*snapshotSink)
	if !ok {
		return errors.New("a snapshot can only be kept in its own data directory")
	}
	sink.local = true
	if f.state != nil {
		var at state.Position
		at, err = f.state.Flush()
		sink.manifest.Applied = at.Index
	}
	return err
}

func (flush) Release() {}

// halt stops the node and the calling goroutine. Raft panics when it cannot read
// an entry or save its term, and must not carry on either. Its goroutines
// release what they hold by deferred calls, so ending one is safe.
func (s *Store) halt(err error) error {
	s.fail(err)
	if s.running.Load() {
		runtime.Goexit()
	}
	return err
}

// haltingLog stops the node when the log fails.
type haltingLog struct {
	*log.Log
	store *Store
}

func (l haltingLog) GetLog(index uint64, out *raft.Log) error {
	err := l.Log.GetLog(index, out)
	if err == nil {
		return nil
	} else if !errors.Is(err, raft.ErrLogNotFound) {
		return l.store.halt(err)
	}
	// The log starts after a received snapshot, and yet Raft looks here for the term
	// of that snapshot's entry. It never sends this one on, for lack of the one before.
	if m := l.store.data.snapshot(); index == m.Index && index > 1 {
		*out = raft.Log{Index: m.Index, Term: m.Term, Type: raft.LogNoop}
		return nil
	}
	return err
}

func (l haltingLog) StoreLogs(entries []*raft.Log) error {
	l.store.awaitMachine()
	err := l.Log.StoreLogs(entries)
	if err != nil {
		l.store.fail(err)
	}
	return err
}

// awaitMachine holds the log back while the state machine is far behind. Raft
// queues committed entries for it by count, which could be gigabytes on a slave
// that catches up faster than Pebble takes them.
func (s *Store) awaitMachine() {
	for s.running.Load() && s.ctx.Err() == nil {
		st := s.data.state.Load()
		if st == nil || s.data.log.BytesBetween(st.Applied()+1, s.group.Raft().AppliedIndex()+1) <= s.opts.sizes.unapplied {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func (l haltingLog) DeleteRange(from, to uint64) error {
	err := l.Log.DeleteRange(from, to)
	if err != nil {
		l.store.fail(err)
	}
	return err
}

// haltingStable stops the node when its term or vote cannot be saved.
type haltingStable struct {
	*log.Stable
	store *Store
}

func (s haltingStable) Set(key, value []byte) error {
	if err := s.Stable.Set(key, value); err != nil {
		return s.store.halt(err)
	}
	return nil
}

func (s haltingStable) SetUint64(key []byte, value uint64) error {
	if err := s.Stable.SetUint64(key, value); err != nil {
		return s.store.halt(err)
	}
	return nil
}
