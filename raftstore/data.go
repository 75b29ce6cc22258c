package raftstore

import (
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/disk"
	"github.com/skeinmq/skein/raftstore/internal/log"
	"github.com/skeinmq/skein/raftstore/internal/membership"
	"github.com/skeinmq/skein/raftstore/internal/state"
)

// manifest is the snapshot file. A snapshot is no copy: it is the promise that
// the live state has flushed the log up to Index, so it pins no disk space.
// Replacing this file is also what installs a state received from the master.
type manifest struct {
	// Index is zero until there is a snapshot.
	Index              uint64        `json:"index"`
	Term               uint64        `json:"term"`
	Servers            []raft.Server `json:"servers"`
	ConfigurationIndex uint64        `json:"configurationIndex"`
	// State numbers the state's directory. It is zero on a witness.
	State uint64 `json:"state"`
	// Applied is the least that the state has applied. It may be below Index,
	// which counts Raft's own entries too, or above it.
	Applied uint64 `json:"applied"`
}

// data is the open contents of a data directory.
type data struct {
	dir    directory
	sizes  sizes
	logger *slog.Logger
	fail   func(error)

	log    *log.Log
	stable *log.Stable
	state  atomic.Pointer[state.State] // nil on a witness

	mu       sync.Mutex // held while the manifest is replaced
	manifest manifest   // mu
	received *received  // mu: installed on disk, and yet to be handed to the state machine
	sending  transfers
	names    atomic.Uint64 // numbers temporary directories and new states
}

func (d *data) stateOptions(dir string) state.Options {
	return state.Options{FS: d.dir.fs, Dir: dir, Logger: d.logger, OverlayBytes: d.sizes.overlay, GarbageBytes: d.sizes.garbage, Fail: d.fail}
}

func (d *data) tempPath(purpose string) string {
	return d.dir.join(tempDir, purpose+"-"+strconv.FormatUint(d.names.Add(1), 10))
}

// openOrRebuild opens the directory's contents, or new ones in place of damaged ones.
func (s *Store) openOrRebuild() (*data, error) {
	hasPeers := membership.HasPeers(s.opts.FS, s.opts.Dir)
	var err error
	if note, missing := disk.ReadFile(s.dir.fs, s.dir.join(damageFile)); missing == nil && hasPeers {
		cause := strings.TrimPrefix(strings.TrimSpace(string(note)), store.ErrDamaged.Error()+": ")
		err = fmt.Errorf("%w: %s", store.ErrDamaged, cause)
	}
	var d *data
	if err == nil {
		d, err = s.openData()
	}
	if !errors.Is(err, store.ErrDamaged) {
		return d, err
	}
	if !hasPeers {
		return nil, fmt.Errorf("%w; this node has no peers to be rebuilt from, so run `skein restore` into an empty directory", err)
	}
	s.opts.Logger.Error("this node's data is damaged, so it is set aside and the node is rebuilt from its peers",
		"error", err, "remove afterwards", s.dir.join(quarantineDir))
	if err := s.dir.setAside(err); err != nil {
		return nil, fmt.Errorf("set damaged data aside: %w", err)
	}
	return s.openData()
}

func (s *Store) openData() (*data, error) {
	// Damage that is met while opening is returned, and need not stop the node.
	var opened atomic.Bool
	d := &data{dir: s.dir, sizes: s.opts.sizes, logger: s.opts.Logger, fail: func(err error) {
		if opened.Load() {
			s.fail(err)
		}
	}}
	if err := d.createIfNew(s.opts.Group.Witness); err != nil {
		return nil, err
	}
	if err := d.open(); err != nil {
		return nil, errors.Join(err, d.close())
	}
	if s.opts.Group.Witness && d.manifest.State != 0 {
		return nil, errors.Join(fmt.Errorf("%s holds messages, which a witness does not: leave out --witness, or give --data an empty directory", s.opts.Dir), d.close())
	}
	opened.Store(true)
	if st := d.state.Load(); st != nil && st.Err() != nil {
		return nil, errors.Join(st.Err(), d.close())
	}
	return d, nil
}

// createIfNew fills a directory that has no snapshot file, which is written last.
func (d *data) createIfNew(witness bool) error {
	names, err := d.dir.contents()
	if err != nil {
		return err
	}
	if !d.dir.has(formatFile) {
		if len(names) > 0 {
			return fmt.Errorf("%s holds %q but no %s file, so it is not a whole data directory: give --data an empty one",
				d.dir.path, names[0], formatFile)
		}
		if err := d.dir.writeFormat(); err != nil {
			return err
		}
	}
	if d.dir.has(snapshotFile) {
		return nil
	}
	if d.dir.has(voteFile) {
		if vote, err := log.OpenStable(d.dir.fs, d.dir.join(voteFile)); err != nil || !vote.Empty() {
			return disk.Damaged(d.dir.join(snapshotFile), "the file is missing")
		}
	}
	for _, name := range names {
		if err := d.dir.fs.RemoveAll(d.dir.join(name)); err != nil {
			return err
		}
	}
	var m manifest
	if !witness {
		m.State = 1
		if err := state.Create(d.stateOptions(d.dir.join(stateName(m.State)))); err != nil {
			return err
		}
	}
	return d.dir.createAround(m)
}

// createAround completes a directory that holds at most the state that m names.
func (d directory) createAround(m manifest) error {
	if err := log.Create(d.fs, d.join(logDir), m.Index+1); err != nil {
		return err
	}
	if err := log.CreateStable(d.fs, d.join(voteFile)); err != nil {
		return err
	}
	return disk.WriteJSON(d.fs, d.join(snapshotFile), m)
}

func (d *data) open() (err error) {
	fsys := d.dir.fs
	if err := disk.ReadJSON(fsys, d.dir.join(snapshotFile), &d.manifest); err != nil {
		return err
	}
	d.names.Store(d.manifest.State)
	if d.stable, err = log.OpenStable(fsys, d.dir.join(voteFile)); err != nil {
		return err
	}
	if d.log, err = log.Open(fsys, d.dir.join(logDir), d.sizes.segment); err != nil {
		return err
	}
	if d.log.Repaired() {
		d.logger.Warn("dropped the end of the log, which a crash left half written and which was never confirmed")
	}
	if first, _ := d.log.Bounds(); first > d.manifest.Index+1 {
		return disk.Damaged(d.dir.join(logDir), "entries %d to %d are missing", d.manifest.Index+1, first-1)
	}
	if d.manifest.State != 0 {
		if err := d.openState(); err != nil {
			return err
		}
	}
	if err := d.alignLog(d.manifest); err != nil {
		return err
	}
	return d.removeLeftovers()
}

func (d *data) openState() error {
	path := d.dir.join(stateName(d.manifest.State))
	if d.dir.has(damageFile) {
		if err := state.Verify(d.dir.fs, path); err != nil {
			return err
		}
	}
	st, err := state.Open(d.stateOptions(path))
	if err != nil {
		return err
	}
	d.state.Store(st)
	// Raft takes it on trust that the state has all that the snapshot covers.
	if at := st.Position().Index; at < d.manifest.Applied {
		return disk.Damaged(path, "it ends at entry %d, though it had been flushed up to entry %d", at, d.manifest.Applied)
	}
	return nil
}

// alignLog empties a log that does not lead up to the snapshot. It is from
// before the snapshot was received, and may hold entries that never committed.
func (d *data) alignLog(m manifest) error {
	first, _ := d.log.Bounds()
	if first == m.Index+1 {
		return nil
	}
	var entry raft.Log
	switch err := d.log.GetLog(m.Index, &entry); {
	case err == nil && entry.Term == m.Term:
		return nil
	case err == nil || errors.Is(err, raft.ErrLogNotFound):
		return d.log.Reset(m.Index + 1)
	default:
		return err
	}
}

func (d *data) removeLeftovers() error {
	names, err := d.dir.contents()
	for _, name := range names {
		if isStateName(name) && name != stateName(d.manifest.State) {
			err = errors.Join(err, d.dir.fs.RemoveAll(d.dir.join(name)))
		}
	}
	if d.dir.has(damageFile) {
		err = errors.Join(err, d.dir.forgetDamage())
	}
	return errors.Join(err, d.dir.fs.RemoveAll(d.dir.join(tempDir)))
}

func (d *data) close() error {
	var err error
	if d.received != nil && d.received.state != nil {
		err = d.received.state.Close()
	}
	if st := d.state.Load(); st != nil {
		err = errors.Join(err, st.Close())
	}
	if d.log != nil {
		err = errors.Join(err, d.log.Close())
	}
	return err
}

// settleForRecovery readies a locked directory for being forced into service. A
// state received from the master can be ahead of the log. New entries must be
// numbered beyond it, or they would be skipped as applied already.
func settleForRecovery(fsys vfs.FS, dir string) error {
	d := &data{dir: directory{fsys, dir}, sizes: defaultSizes, logger: slog.New(slog.DiscardHandler), fail: func(error) {}}
	err := d.open()
	if st := d.state.Load(); err == nil && st != nil {
		if _, next := d.log.Bounds(); st.Position().Index >= next {
			m, at := d.manifest, st.Position()
			m.Index, m.Term, m.Applied = at.Index, max(at.Term, m.Term), at.Index
			err = disk.WriteJSON(fsys, d.dir.join(snapshotFile), m)
		}
	}
	return errors.Join(err, d.close())
}
