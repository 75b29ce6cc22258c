// Package raftstore keeps everything that a broker must not lose, on one node or
// replicated over several. It is not offered to users.
//
// Invariants:
//
//   - A commit is confirmed only after a majority has synced it and this node has
//     applied it. What is applied of a [Term] is a prefix of what it submitted.
//   - Only the Raft log is synced for a commit. The state is rebuilt from it, and
//     the log is trimmed only below what the state has flushed.
//   - Damaged data is never served or replicated: the node stops and names it.
package raftstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/disk"
	"github.com/skeinmq/skein/raftstore/internal/membership"
)

// Options configures a Store.
type Options struct {
	// Dir is the data directory. It is created if need be.
	Dir string
	// Group places the node in its broker. The zero value is a lone node.
	Group membership.Options
	// Logger and FS default to no logging and the system's files.
	Logger *slog.Logger
	FS     vfs.FS

	// sizes lets tests reach in kilobytes what takes a broker many megabytes.
	sizes sizes
}

// sizes are the byte budgets of a node. Raft counts entries, which says little
// about memory or disk, so its own snapshot and trimming rules are switched off.
type sizes struct {
	segment   int64 // one file of the log
	snapshot  int64 // log above the last snapshot, which a restart replays
	lagging   int64 // log kept for a slave that is behind
	holding   int64 // log kept by a witness, or for a slave that is receiving a snapshot
	unapplied int64 // committed entries that wait in memory for the state machine
	overlay   int   // applied between two batches to Pebble
	garbage   int64 // deleted data that Pebble may hold
}

var defaultSizes = sizes{
	segment: 8 << 20, snapshot: 24 << 20, lagging: 64 << 20, holding: 1 << 30,
	unapplied: 32 << 20, overlay: 8 << 20, garbage: 48 << 20,
}

const (
	// maxAppendEntries times state.MaxEntryBytes bounds one replication call.
	maxAppendEntries = 32
	// failedCloseWait is how long Close waits for parts that a failed disk has stuck.
	failedCloseWait = 5 * time.Second
)

// ErrClosed means that the Store was closed.
var ErrClosed = errors.New("the store is closed")

// Store is one node's data directory and its part in the Raft group.
type Store struct {
	opts  Options
	dir   directory // through the guard
	lock  io.Closer
	space *space
	data  *data
	group *membership.Group

	ctx     context.Context // its cause is ErrClosed, or the failure
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
	running atomic.Bool // Open has returned
	closing sync.Once
	failing sync.Once

	leadership chan struct{} // holds a token if leadership may have changed
	opening    sync.Mutex    // held by NextTerm
	term       atomic.Pointer[Term]
	counters   counters
}

// Open locks the data directory, checks it, and starts Raft. It waits for
// neither peers nor an election.
//
// If the data is damaged and the node has peers, Open sets it aside and the node
// is rebuilt from them. Without peers that is an error that wraps store.ErrDamaged.
func Open(opts Options) (*Store, error) {
	if opts.FS == nil {
		opts.FS = vfs.Default
	}
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	if opts.sizes == (sizes{}) {
		opts.sizes = defaultSizes
	}
	lock, err := lockDir(opts.FS, opts.Dir)
	if err != nil {
		return nil, err
	}
	s := &Store{opts: opts, lock: lock, leadership: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.space = &space{dir: directory{opts.FS, opts.Dir}, logger: opts.Logger}
	s.dir = directory{disk.NewGuard(opts.FS, s.outOfSpace, s.fail), opts.Dir}
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) start() (err error) {
	if err := membership.Check(s.opts.FS, s.opts.Dir, s.opts.Group); err != nil {
		return err
	}
	if s.data, err = s.openOrRebuild(); err != nil {
		return err
	}
	s.space.measure()

	config := raft.DefaultConfig()
	config.BatchApplyCh, config.MaxAppendEntries = true, maxAppendEntries
	config.NoSnapshotRestoreOnStart, config.NoLegacyTelemetry = true, true
	config.SnapshotInterval, config.SnapshotThreshold, config.TrailingLogs = time.Hour, math.MaxUint64, math.MaxUint64
	s.group, err = membership.Start(
		membership.Config{Options: s.opts.Group, FS: s.dir.fs, Dir: s.opts.Dir, Logger: s.opts.Logger},
		membership.Stores{
			Config: config, FSM: machine{s.data}, Snapshots: s.data,
			Logs: haltingLog{s.data.log, s}, Stable: haltingStable{s.data.stable, s},
		})
	if err != nil {
		return err
	}
	s.running.Store(true)
	s.workers.Go(s.watch)
	s.workers.Go(s.compact)
	return nil
}

// watch ends the term when leadership is lost, and keeps an eye on the disk.
func (s *Store) watch() {
	tick := time.NewTicker(upkeepInterval)
	defer tick.Stop()
	for {
		select {
		case <-s.group.Raft().LeaderCh():
			if t := s.term.Load(); t != nil {
				t.checkLeadership()
			}
			select {
			case s.leadership <- struct{}{}:
			default:
			}
		case <-tick.C:
			s.space.measure()
		case err := <-s.group.Failed():
			s.fail(err)
		case <-s.ctx.Done():
			if t := s.term.Load(); t != nil {
				t.end(s.Err())
			}
			return
		}
	}
}

// fail stops the node. It may be called under any lock.
func (s *Store) fail(err error) {
	if s.ctx.Err() != nil {
		return
	}
	s.failing.Do(func() {
		if errors.Is(err, store.ErrDamaged) {
			// Pebble reads a block only when it needs it, so the next start might not notice.
			raw := directory{s.opts.FS, s.opts.Dir}
			err = errors.Join(fmt.Errorf("%w; start the node again, and it is rebuilt from its peers if it has any", err), raw.noteDamage(err))
		}
		s.opts.Logger.Error("the store has stopped", "error", err)
		s.cancel(err)
	})
}

// Done is closed when the store has failed or is being closed. After a failure
// the owner must call Close, or the node's peers go on waiting for it.
func (s *Store) Done() <-chan struct{} { return s.ctx.Done() }

// Err is nil until Done is closed, and then ErrClosed or the failure.
func (s *Store) Err() error { return context.Cause(s.ctx) }

// Close ends the term, stops Raft and unlocks the directory.
func (s *Store) Close() error {
	var err error
	s.closing.Do(func() {
		s.cancel(ErrClosed)
		stopped := make(chan error, 1)
		go func() { stopped <- s.stop() }()
		var patience <-chan time.Time
		if !errors.Is(s.Err(), ErrClosed) {
			patience = time.After(failedCloseWait)
		}
		select {
		case err = <-stopped:
		case <-patience:
			err = fmt.Errorf("%s stays locked until this process ends: %w", s.opts.Dir, s.Err())
		}
	})
	return err
}

func (s *Store) stop() error {
	if s.data != nil && s.data.state.Load() != nil {
		s.data.state.Load().Interrupt()
	}
	// Raft answers no future once it is shut down, so its users finish first.
	s.opening.Lock()
	defer s.opening.Unlock()
	var err error
	if t := s.term.Load(); t != nil {
		t.end(s.Err())
		err = t.release()
	}
	s.workers.Wait()
	if s.group != nil {
		err = errors.Join(err, s.group.Close())
	}
	if s.data != nil {
		err = errors.Join(err, s.data.close())
	}
	return errors.Join(err, s.lock.Close())
}
