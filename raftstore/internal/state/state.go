// Package state is the state machine: bodies, references and records. It is not
// offered to users.
//
// Units apply to an overlay in memory. When that is full it freezes, and a
// goroutine writes what is still alive in it to Pebble as one batch, so a message
// that is consumed soon never reaches Pebble. A read looks at the active overlay,
// then the frozen one, then Pebble.
//
// Invariant: Pebble always holds the exact result of a prefix of the log, and the
// length of that prefix. Its write-ahead log is off, so a crash shortens the
// prefix to the last [State.Flush] at worst, and Raft replays the rest.
package state

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/disk"
)

// Options configures a State.
type Options struct {
	FS     vfs.FS
	Dir    string
	Logger *slog.Logger
	// OverlayBytes is how much is applied between two batches to Pebble.
	OverlayBytes int
	// GarbageBytes is how much deleted data Pebble may hold before it is compacted away.
	GarbageBytes int64
	// Fail is told of an error after which the state cannot be trusted.
	Fail func(error)
}

// ErrClosed is what every method of a closed State returns.
var ErrClosed = fmt.Errorf("the store is closed: %w", store.ErrTermEnded)

// State is a [store.Reader].
type State struct {
	opts    Options
	scratch bool
	ctx     context.Context // ends with Close or a failure
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
	// db is nil only in a scratch state that has not needed it yet.
	db atomic.Pointer[pebble.DB]

	// Locks are taken in this order. using is held shared by whatever may touch
	// db, and exclusively to close it. writing is held by whoever changes the
	// state, including while it waits for a drain.
	using   sync.RWMutex
	writing sync.Mutex
	mu      sync.RWMutex

	// Changed under writing and mu, so either is enough to read them.
	summary summary
	queues  map[store.QueueID][]*lane // each ordered by lane
	dropped []*lane                   // ordered by slot
	active  *overlay
	staged  [][]byte

	frozen  *overlay      // mu
	cursors cursors       // mu
	drained chan struct{} // writing: closed once the last frozen overlay is in Pebble

	// Scratch space and bookkeeping of the writer.
	key, limit  []byte
	orphans     []store.BodyID
	stagedSaved int // how many staged parts Pebble has been given

	garbage                 garbage
	bodies, bytes, dangling atomic.Int64
	applied                 atomic.Uint64
	sweeping                atomic.Bool
}

// Create makes an empty state in opts.Dir.
func Create(opts Options) error {
	if err := disk.MakeDir(opts.FS, opts.Dir); err != nil {
		return err
	}
	db, err := pebble.Open(opts.Dir, pebbleOptions(opts, opts.Fail))
	if err != nil {
		return err
	}
	return db.Close()
}

// Open opens the state in opts.Dir.
func Open(opts Options) (*State, error) {
	s := newState(opts)
	config := pebbleOptions(opts, s.fail)
	config.ErrorIfNotExists = true
	db, err := pebble.Open(opts.Dir, config)
	if err != nil {
		s.cancel(ErrClosed)
		return nil, openError(opts.Dir, err)
	}
	s.db.Store(db)
	if err := s.load(); err != nil {
		return nil, errors.Join(s.describe(err), s.Close())
	}
	s.workers.Go(s.tidy)
	return s, nil
}

// OpenScratch returns an empty state that creates opts.Dir only if its overlay
// fills, and removes it on Close.
func OpenScratch(opts Options) *State {
	s := newState(opts)
	s.scratch = true
	s.workers.Go(s.tidy)
	return s
}

func newState(opts Options) *State {
	s := &State{opts: opts, queues: map[store.QueueID][]*lane{}, active: newOverlay(0), drained: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	close(s.drained)
	return s
}

// load reads the summary and the lanes, and nothing that grows with the backlog.
func (s *State) load() error {
	err := s.each([]byte{prefixSummary}, func(_, value []byte) (err error) {
		s.summary, err = parseSummary(value)
		return err
	})
	if err != nil {
		return err
	}
	err = s.each([]byte{prefixLane}, func(key, value []byte) error {
		if len(key) != 9 {
			return fmt.Errorf("%w: a lane's key is malformed", store.ErrDamaged)
		}
		l, err := parseLane(binary.BigEndian.Uint64(key[1:]), value)
		if l.dropped {
			s.dropped = append(s.dropped, l)
		} else {
			s.addLane(l)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = s.each([]byte{prefixStaged}, func(_, value []byte) error {
		s.staged = append(s.staged, slices.Clone(value))
		return nil
	})
	s.stagedSaved = len(s.staged)
	s.active = newOverlay(s.summary.lastBody)
	s.publish()
	s.garbage.suspect(s.DiskBytes()-s.summary.bytes, s.opts.GarbageBytes)
	return err
}

func (s *State) addLane(l *lane) {
	lanes := append(s.queues[l.queue], l)
	slices.SortFunc(lanes, func(a, b *lane) int { return cmp.Compare(a.Lane, b.Lane) })
	s.queues[l.queue] = lanes
}

func (s *State) lane(k store.Key) *lane {
	for _, l := range s.queues[k.Queue] {
		if l.Lane == k.Lane {
			return l
		}
	}
	return nil
}

// publish updates what is read without a lock.
func (s *State) publish() {
	s.applied.Store(s.summary.Index)
	s.bodies.Store(s.summary.bodies)
	s.bytes.Store(s.summary.bytes)
	s.sweeping.Store(len(s.dropped) > 0)
}

// enter keeps the state open until the caller calls s.using.RUnlock.
func (s *State) enter() error {
	s.using.RLock()
	if s.ctx.Err() != nil {
		s.using.RUnlock()
		return ErrClosed
	}
	return nil
}

func (s *State) fail(err error) {
	err = s.describe(err)
	s.cancel(err)
	s.opts.Fail(err)
}

// Err is nil while the state is usable, and then ErrClosed or the failure.
func (s *State) Err() error { return context.Cause(s.ctx) }

// describe names the directory in an error, and marks Pebble's corruption as damage.
func (s *State) describe(err error) error {
	if pebble.IsCorruptionError(err) && !errors.Is(err, store.ErrDamaged) {
		return disk.Damaged(s.opts.Dir, "%v", err)
	}
	if strings.Contains(err.Error(), s.opts.Dir) {
		return err
	}
	return fmt.Errorf("%s: %w", s.opts.Dir, err)
}

// check fails the state on any error but its having been closed.
func (s *State) check(err error) error {
	if err == nil || errors.Is(err, ErrClosed) {
		return err
	}
	s.fail(err)
	return s.describe(err)
}

// Position returns how much of the log has been applied.
func (s *State) Position() Position {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.summary.Position
}

// Applied is Position's index, for the price of an atomic load.
func (s *State) Applied() uint64 { return s.applied.Load() }

// Sweeping reports whether dropped queues still hold references. Every entry
// that is applied removes some.
func (s *State) Sweeping() bool { return s.sweeping.Load() }

// Dangling counts the references that were ignored for lack of their body.
func (s *State) Dangling() int64 { return s.dangling.Load() }

// DiskBytes is the size of Pebble's files.
func (s *State) DiskBytes() int64 {
	if s.enter() != nil {
		return 0
	}
	defer s.using.RUnlock()
	if db := s.db.Load(); db != nil {
		return int64(db.Metrics().DiskSpaceUsage())
	}
	return 0
}

// Interrupt makes every call that waits for Pebble, and every later one, fail.
// On a disk that has failed, nothing else would end the wait.
func (s *State) Interrupt() { s.cancel(ErrClosed) }

// Close drops whatever was applied since the last Flush.
func (s *State) Close() error {
	s.Interrupt()
	s.using.Lock()
	s.using.Unlock() //nolint:staticcheck // waits out those who entered; nobody can any more
	s.workers.Wait()
	db := s.db.Swap(nil)
	if db == nil {
		return nil
	}
	err := errors.Join(s.cursors.close(), db.Close())
	if s.scratch {
		return errors.Join(err, s.opts.FS.RemoveAll(s.opts.Dir))
	}
	return err
}
