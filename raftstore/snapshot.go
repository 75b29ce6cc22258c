package raftstore

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/archive"
	"github.com/skeinmq/skein/raftstore/internal/disk"
	"github.com/skeinmq/skein/raftstore/internal/state"
)

// catchUpGrace is how long the log is held for a slave after its snapshot was sent.
const catchUpGrace = 30 * time.Second

func (m manifest) id() string { return fmt.Sprintf("%d-%d", m.Term, m.Index) }

func (m manifest) meta() *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: m.id(), Index: m.Index, Term: m.Term,
		Configuration: raft.Configuration{Servers: m.Servers}, ConfigurationIndex: m.ConfigurationIndex,
	}
}

func (d *data) snapshot() manifest {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.manifest
}

// List implements [raft.SnapshotStore].
func (d *data) List() ([]*raft.SnapshotMeta, error) {
	if m := d.snapshot(); m.Index > 0 {
		return []*raft.SnapshotMeta{m.meta()}, nil
	}
	return nil, nil
}

// Open implements [raft.SnapshotStore]. It always opens the newest snapshot, as
// a checkpoint made now. That may reflect later entries too, all of them
// committed, which the receiver skips when the log brings them again.
func (d *data) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	d.mu.Lock()
	m, restoring, st := d.manifest, d.received != nil, d.state.Load()
	d.mu.Unlock()
	meta := m.meta()
	if restoring || st == nil {
		return meta, io.NopCloser(strings.NewReader("")), nil
	}
	c, err := d.checkpoint(st)
	if err != nil {
		return nil, nil, err
	}
	meta.Size = c.archive.Size()
	return meta, &snapshotSource{checkpoint: c, index: m.Index}, nil
}

// checkpoint is a state's files, linked into a temporary directory.
type checkpoint struct {
	data    *data
	dir     string
	archive *archive.Archive
}

func (d *data) checkpoint(st *state.State) (*checkpoint, error) {
	c := &checkpoint{data: d, dir: d.tempPath("checkpoint")}
	err := st.Checkpoint(c.dir)
	if err == nil {
		c.archive, err = archive.New(d.dir.fs, c.dir)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("make a checkpoint: %w", err), c.remove())
	}
	return c, nil
}

// pack checks each file before it sends it, so that damage does not spread.
func (c *checkpoint) pack(w io.Writer) error {
	err := c.archive.Pack(w, func(path string) error { return state.VerifyFile(c.data.dir.fs, path) })
	if errors.Is(err, store.ErrDamaged) {
		c.data.fail(err)
	}
	return err
}

func (c *checkpoint) remove() error { return c.data.dir.fs.RemoveAll(c.dir) }

// snapshotSource streams a checkpoint. It starts at the first Read, since Raft
// also opens snapshots for slaves that turn out to be down.
type snapshotSource struct {
	checkpoint *checkpoint
	index      uint64
	pipe       *io.PipeReader
	packing    sync.WaitGroup
}

func (s *snapshotSource) Read(p []byte) (int, error) {
	if s.pipe == nil {
		var w *io.PipeWriter
		s.pipe, w = io.Pipe()
		s.packing.Go(func() {
			defer s.checkpoint.data.sending.begin(s.index)()
			w.CloseWithError(s.checkpoint.pack(w))
		})
	}
	return s.pipe.Read(p)
}

func (s *snapshotSource) Close() error {
	if s.pipe != nil {
		s.pipe.CloseWithError(io.ErrClosedPipe)
		s.packing.Wait()
	}
	return s.checkpoint.remove()
}

// transfers remembers the oldest snapshot that is being sent, or lately was.
// Were the log trimmed past it, its receiver would need another, and another.
type transfers struct {
	mu     sync.Mutex
	active int
	index  uint64
	ended  time.Time
}

func (t *transfers) begin(index uint64) (end func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.active++; t.active == 1 || index < t.index {
		t.index = index
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.active--
		t.ended = time.Now()
	}
}

func (t *transfers) oldest() (index uint64, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.index, t.active > 0 || (!t.ended.IsZero() && time.Since(t.ended) < catchUpGrace)
}

// Create implements [raft.SnapshotStore].
func (d *data) Create(_ raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &snapshotSink{data: d, manifest: manifest{Index: index, Term: term, Servers: members.Servers, ConfigurationIndex: membersIndex}}, nil
}

// snapshotSink records a snapshot of this node's own state, or unpacks the
// master's into a new state directory.
type snapshotSink struct {
	data     *data
	manifest manifest
	local    bool
	pipe     *io.PipeWriter // nil until bytes arrive
	unpacked chan error
}

// received is a snapshot from the master that is already the durable state.
type received struct {
	state    *state.State // nil on a witness
	replaces uint64
}

func (s *snapshotSink) ID() string { return s.manifest.id() }

func (s *snapshotSink) dir() string { return s.data.dir.join(stateName(s.manifest.State)) }

func (s *snapshotSink) Write(p []byte) (int, error) {
	if s.data.state.Load() == nil {
		return len(p), nil
	}
	if s.pipe == nil {
		var r *io.PipeReader
		r, s.pipe = io.Pipe()
		s.unpacked = make(chan error, 1)
		s.manifest.State = s.data.names.Add(1)
		go func() {
			err := archive.Unpack(s.data.dir.fs, s.dir(), r)
			r.CloseWithError(err)
			s.unpacked <- err
		}()
	}
	return s.pipe.Write(p)
}

func (s *snapshotSink) Cancel() error {
	if s.pipe == nil {
		return nil
	}
	s.pipe.CloseWithError(io.ErrUnexpectedEOF)
	<-s.unpacked //nolint:errcheck // it reports the cut that was just made
	s.pipe = nil
	return s.data.dir.fs.RemoveAll(s.dir())
}

func (s *snapshotSink) Close() error {
	if s.local || s.data.state.Load() == nil {
		return s.commit(nil)
	}
	if s.pipe == nil {
		return errors.New("refused an empty snapshot, which would lose every message: only a witness has such a thing")
	}
	st, err := s.openUnpacked()
	if err != nil {
		return errors.Join(fmt.Errorf("receive a snapshot: %w", err), s.data.dir.fs.RemoveAll(s.dir()))
	}
	s.manifest.Applied = st.Position().Index
	return s.commit(st)
}

func (s *snapshotSink) openUnpacked() (*state.State, error) {
	err := errors.Join(s.pipe.Close(), <-s.unpacked)
	s.pipe = nil
	if err != nil {
		return nil, err
	}
	return state.Open(s.data.stateOptions(s.dir()))
}

// commit makes the snapshot the node's own. st is the state that came with it, if any.
func (s *snapshotSink) commit(st *state.State) error {
	d, m := s.data, s.manifest
	d.mu.Lock()
	defer d.mu.Unlock()
	old := d.manifest
	if m.Index < old.Index || d.received != nil {
		err := fmt.Errorf("the snapshot at entry %d was overtaken by the one at entry %d", m.Index, old.Index)
		if st != nil {
			err = errors.Join(err, st.Close(), d.dir.fs.RemoveAll(s.dir()))
		}
		return err
	}
	if st == nil {
		m.State, m.Applied = old.State, max(m.Applied, old.Applied)
	}
	if !s.local {
		d.received = &received{state: st, replaces: old.State}
	}
	err := disk.WriteJSON(d.dir.fs, d.dir.join(snapshotFile), m)
	if err == nil && !s.local {
		err = d.alignLog(m)
	}
	if err != nil {
		d.fail(err)
		return err
	}
	d.manifest = m
	return nil
}

// adoptReceived runs on the state machine's goroutine, between two entries.
func (d *data) adoptReceived() error {
	d.mu.Lock()
	r := d.received
	d.received = nil
	var old *state.State
	if r != nil && r.state != nil {
		old = d.state.Swap(r.state)
	}
	d.mu.Unlock()
	if old == nil {
		return nil
	}
	if err := errors.Join(old.Close(), d.dir.fs.RemoveAll(d.dir.join(stateName(r.replaces)))); err != nil {
		d.logger.Warn("cannot remove the state that a snapshot replaced; the next start does", "error", err)
	}
	return nil
}
