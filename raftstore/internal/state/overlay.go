package state

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/disk"
)

const (
	// changeWeight is roughly the memory that one change takes in an overlay.
	changeWeight = 96
	// headSlack is how many removals a lane's Head may lag behind in Pebble.
	headSlack = 64
)

// overlay holds the changes of a stretch of the log. Its slices point into the
// log's entries, so it weighs as much as those do, however little is still alive.
type overlay struct {
	bodies  map[store.BodyID]body
	lanes   []*laneChanges
	records map[string]*record // by Pebble key
	// The layers below hold no body with a higher ID than belowBody.
	belowBody store.BodyID
	weight    int
	// hiddenBytes is the size of the lower layers' bodies that are gone.
	hiddenBytes int64
	// unstage is how many staged parts in Pebble have since been used up.
	unstage int

	// Set when the overlay freezes: its summary, and the staged parts from stagedFrom on.
	summary    summary
	staged     [][]byte
	stagedFrom int
}

// body is a body's count, and its data if it was put during this overlay.
type body struct {
	data       []byte
	size, refs uint32
	put        bool
	// below says that a lower layer holds the body, and gone hides that.
	below, gone bool
}

type record struct {
	value []byte
	gone  bool
}

func newOverlay(belowBody store.BodyID) *overlay {
	return &overlay{bodies: map[store.BodyID]body{}, records: map[string]*record{}, belowBody: belowBody}
}

// changes returns the lane's part of the active overlay, which also marks the lane as changed.
func (s *State) changes(l *lane) *laneChanges {
	if l.active == nil {
		l.active = &laneChanges{lane: l, belowEmpty: l.Count == 0, belowLast: l.Last}
		s.active.lanes = append(s.active.lanes, l.active)
		s.active.weight += 2 * changeWeight
	}
	return l.active
}

// freeze starts writing the active overlay to Pebble. It first waits for the
// one before, which is what holds a writer back when Pebble cannot keep up.
func (s *State) freeze() error {
	if err := s.await(s.drained); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.active
	for _, c := range o.lanes {
		l := c.lane
		if l.removals >= headSlack && l.Count > 0 {
			// Passing the removed references once, here, spares every later scan.
			if err := s.walk(l, l.Head, func(r *ref) bool { l.Head, l.removals = r.seq, 0; return false }); err != nil {
				return err
			}
		}
		if !l.dropped || l.Count > 0 {
			c.row = l.append(nil)
		}
		l.active, l.frozen = nil, c
	}
	o.summary = s.summary
	o.staged, o.stagedFrom = s.staged[s.stagedSaved:], s.stagedSaved
	s.stagedSaved = len(s.staged)
	s.active, s.frozen = newOverlay(s.summary.lastBody), o

	drained := make(chan struct{})
	s.drained = drained
	s.workers.Go(func() {
		defer close(drained)
		if err := s.drain(o); err != nil {
			s.fail(err)
		}
	})
	return nil
}

func (s *State) drain(o *overlay) error {
	if s.db.Load() == nil {
		if err := disk.MakeDir(s.opts.FS, s.opts.Dir); err != nil {
			return err
		}
		db, err := pebble.Open(s.opts.Dir, pebbleOptions(s.opts, s.fail))
		if err != nil {
			return err
		}
		s.db.Store(db)
	}
	w := batchWriter{batch: s.db.Load().NewBatchWithSize(o.batchSize())}
	w.bodies(o)
	w.lanes(o)
	w.rest(o)
	if w.err == nil {
		w.err = w.batch.Commit(pebble.NoSync)
	}
	if err := errors.Join(w.err, w.batch.Close()); err != nil {
		return err
	}
	s.garbage.add(w.freed)

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range o.lanes {
		c.lane.frozen = nil
	}
	s.frozen = nil
	return s.cursors.close()
}

// batchSize estimates the batch, so that it is not copied as it grows.
func (o *overlay) batchSize() int {
	size := 1 << 10
	for _, b := range o.bodies {
		size += len(b.data) + 72
	}
	return size
}

// batchWriter turns an overlay into a Pebble batch. It keeps its first error.
type batchWriter struct {
	batch      *pebble.Batch
	key, value []byte
	freed      spans
	err        error
}

func (w *batchWriter) set(value []byte) {
	if w.err == nil {
		w.err = w.batch.Set(w.key, value, nil)
	}
}

// delete removes w.key, whose value is about size bytes long.
func (w *batchWriter) delete(size uint32) {
	if w.err == nil {
		w.err = w.batch.Delete(w.key, nil)
		w.freed.add(w.key, int64(size)+2*int64(len(w.key)))
	}
}

func (w *batchWriter) bodies(o *overlay) {
	for id, b := range o.bodies {
		w.key = numberKey(w.key[:0], prefixBody, uint64(id))
		if b.gone {
			w.delete(b.size)
			w.key[0] = prefixCount
			w.delete(0)
			continue
		}
		if b.put {
			w.set(b.data)
		}
		w.key[0] = prefixCount
		w.value = appendNumbers(w.value[:0], uint64(b.size), uint64(b.refs))
		w.set(w.value)
	}
}

func (w *batchWriter) lanes(o *overlay) {
	for _, c := range o.lanes {
		for _, refs := range [][]ref{c.old, c.fresh} {
			for i := range refs {
				r := &refs[i]
				if r.gone && !c.mayBeBelow(r.seq) {
					continue
				}
				w.key = refKey(w.key[:0], c.lane.slot, r.seq)
				if r.gone {
					w.delete(0)
				} else {
					w.value = r.append(w.value[:0])
					w.set(w.value)
				}
			}
		}
		if w.key = numberKey(w.key[:0], prefixLane, c.lane.slot); c.row == nil {
			w.delete(0)
		} else {
			w.set(c.row)
		}
	}
}

func (w *batchWriter) rest(o *overlay) {
	for key, r := range o.records {
		if w.key = append(w.key[:0], key...); r.gone {
			w.delete(0)
		} else {
			w.set(r.value)
		}
	}
	for n := range o.unstage {
		w.key = numberKey(w.key[:0], prefixStaged, uint64(n))
		w.delete(MaxEntryBytes)
	}
	for n, part := range o.staged {
		w.key = numberKey(w.key[:0], prefixStaged, uint64(o.stagedFrom+n))
		w.set(part)
	}
	w.key = append(w.key[:0], prefixSummary)
	w.set(o.summary.append(nil))
}

// Flush makes everything applied so far durable, and returns how much that is.
func (s *State) Flush() (Position, error) {
	if err := s.enter(); err != nil {
		return Position{}, err
	}
	defer s.using.RUnlock()
	s.writing.Lock()
	at := s.summary.Position
	err := s.freeze()
	drained := s.drained
	s.writing.Unlock()
	if err != nil {
		return at, s.check(err)
	}
	if err := s.await(drained); err != nil {
		return at, err
	}
	flushed, err := s.db.Load().AsyncFlush()
	if err != nil {
		return at, s.check(err)
	}
	return at, s.await(flushed)
}

// await waits for done, and then vouches that nothing failed meanwhile.
func (s *State) await(done <-chan struct{}) error {
	select {
	case <-done:
	case <-s.ctx.Done():
	}
	if s.ctx.Err() != nil {
		return ErrClosed
	}
	return nil
}
