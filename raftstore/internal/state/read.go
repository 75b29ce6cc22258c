package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/skeinmq/skein/proto/store"
)

// walk lends visit the lane's references from seq on, in order, until it
// returns false. The caller holds s.mu.
func (s *State) walk(l *lane, seq uint64, visit func(*ref) bool) error {
	seq = max(seq, l.Head)
	if l.Count == 0 || seq > l.Last {
		return nil
	}
	active, frozen := l.active.from(seq), l.frozen.from(seq)
	// changesUpTo visits the overlays' references up to last. It reports whether
	// to go on, and whether an overlay has the say about last itself.
	changesUpTo := func(last uint64) (more, hidden bool) {
		for {
			next := active.peek()
			if f := frozen.peek(); next == nil || (f != nil && f.seq < next.seq) {
				next = f
			}
			if next == nil || next.seq > last {
				return true, hidden
			}
			active.take(next.seq)
			frozen.take(next.seq)
			hidden = next.seq == last
			if !next.gone && !visit(next) {
				return false, hidden
			}
		}
	}
	more := true
	if (l.active == nil || l.active.mayBeBelow(seq)) && (l.frozen == nil || l.frozen.mayBeBelow(seq)) {
		var stored ref
		err := s.eachBetween(refKey(nil, l.slot, seq), numberKey(nil, prefixRef, l.slot+1), func(key, value []byte) (err error) {
			if len(key) != 17 {
				return fmt.Errorf("%w: a reference's key is malformed", store.ErrDamaged)
			}
			at, hidden := binary.BigEndian.Uint64(key[9:]), false
			if more, hidden = changesUpTo(at); more && !hidden {
				if stored, err = parseRef(at, value); err != nil {
					return err
				}
				more = visit(&stored)
			}
			if !more {
				return errStop
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if more {
		changesUpTo(math.MaxUint64)
	}
	return nil
}

// Scan implements [store.Reader].
func (s *State) Scan(dst []store.Entry, from store.Key, limit store.Limit) ([]store.Entry, error) {
	if err := s.enter(); err != nil {
		return dst, err
	}
	defer s.using.RUnlock()
	all, bodies, err := s.scanRefs(dst, from, limit)
	if bodies != nil {
		err = errors.Join(readBodies(bodies, all[len(dst):]), bodies.Close())
	}
	if err != nil {
		return dst, s.check(err)
	}
	return all, nil
}

// scanRefs does the part of a scan that needs the lock. If some bodies are in
// Pebble, it returns a view of that as it is now, to be read without the lock.
func (s *State) scanRefs(dst []store.Entry, from store.Key, limit store.Limit) ([]store.Entry, *pebble.Iterator, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	l := s.lane(from)
	if l == nil {
		return dst, nil, nil
	}
	count, size, inPebble := 0, 0, false
	err := s.walk(l, from.Seq, func(r *ref) bool {
		e := store.Entry{Ref: store.Ref{Key: from, Body: r.body, Size: r.size}}
		e.Seq = r.seq
		if len(r.meta) > 0 {
			e.Meta = bytes.Clone(r.meta)
		}
		if !limit.SkipBodies {
			e.Data, _ = s.overlayBody(r.body)
			inPebble = inPebble || e.Data == nil
		}
		dst = append(dst, e)
		count, size = count+1, size+int(r.size)
		return !limit.Reached(count, size)
	})
	if err != nil || !inPebble {
		return dst, nil, err
	}
	bodies, err := s.db.Load().NewIter(&pebble.IterOptions{LowerBound: []byte{prefixBody}, UpperBound: []byte{prefixBody + 1}})
	return dst, bodies, err
}

func readBodies(bodies *pebble.Iterator, entries []store.Entry) error {
	key := make([]byte, 0, 9)
	for i := range entries {
		e := &entries[i]
		if e.Data != nil {
			continue
		}
		key = numberKey(key[:0], prefixBody, uint64(e.Body))
		if !bodies.SeekGE(key) || !bytes.Equal(bodies.Key(), key) {
			if err := bodies.Error(); err != nil {
				return err
			}
			return fmt.Errorf("%w: body %d of queue %d is missing", store.ErrDamaged, e.Body, e.Queue)
		}
		value, err := bodies.ValueAndErr()
		if err != nil {
			return err
		}
		e.Data = clone(value)
	}
	return nil
}

// clone never returns nil. Data from an overlay is copied too, or else one
// message that a queue keeps would keep a whole entry of the log in memory.
func clone(b []byte) []byte { return append([]byte{}, b...) }

// overlayBody returns a copy of a body, or nil if the overlays do not hold its data.
func (s *State) overlayBody(id store.BodyID) (data []byte, gone bool) {
	for _, o := range [...]*overlay{s.active, s.frozen} {
		if o == nil {
			break
		}
		if b := o.bodies[id]; b.gone {
			return nil, true
		} else if b.put {
			return clone(b.data), false
		}
	}
	return nil, false
}

// Body implements [store.Reader].
func (s *State) Body(id store.BodyID) ([]byte, error) {
	return s.lookUp(numberKey(nil, prefixBody, uint64(id)), func() ([]byte, bool) { return s.overlayBody(id) })
}

// Record implements [store.Reader].
func (s *State) Record(table store.Table, key []byte) ([]byte, error) {
	full := recordKey(nil, table, key)
	return s.lookUp(full, func() ([]byte, bool) {
		r := s.active.records[string(full)]
		if r == nil && s.frozen != nil {
			r = s.frozen.records[string(full)]
		}
		if r == nil || r.gone {
			return nil, r != nil
		}
		return clone(r.value), false
	})
}

// lookUp asks the overlays, then Pebble. It lets go of the lock in between,
// since Pebble can meanwhile only have become newer.
func (s *State) lookUp(key []byte, inOverlays func() (value []byte, gone bool)) ([]byte, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.using.RUnlock()
	s.mu.RLock()
	value, gone := inOverlays()
	s.mu.RUnlock()
	if value == nil && !gone {
		if _, err := s.get(key, func(lent []byte) error { value = clone(lent); return nil }); err != nil {
			return nil, s.check(err)
		}
	}
	if value == nil {
		return nil, store.ErrNotFound
	}
	return value, nil
}

// Records implements [store.Reader].
func (s *State) Records(table store.Table, prefix, after []byte, limit int) ([]store.Record, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.using.RUnlock()
	from := recordKey(nil, table, prefix)
	to := afterPrefix(from)
	if after != nil && bytes.Compare(after, prefix) >= 0 {
		from = append(recordKey(nil, table, after), 0)
	}
	if bytes.Compare(from, to) >= 0 {
		return nil, nil
	}
	if limit <= 0 {
		limit = math.MaxInt
	}

	s.mu.RLock()
	defer s.mu.RUnlock()
	changes := s.recordChanges(string(from), string(to))
	var out []store.Record
	err := s.eachBetween(from, to, func(key, value []byte) error {
		if changes[string(key)] == nil {
			out = append(out, store.Record{Key: clone(key[2:]), Value: clone(value)})
		}
		if len(out) == limit {
			return errStop
		}
		return nil
	})
	if err != nil {
		return nil, s.check(err)
	}
	for key, r := range changes {
		if !r.gone {
			out = append(out, store.Record{Key: []byte(key[2:]), Value: clone(r.value)})
		}
	}
	slices.SortFunc(out, func(a, b store.Record) int { return bytes.Compare(a.Key, b.Key) })
	return out[:min(len(out), limit)], nil
}

func (s *State) recordChanges(from, to string) map[string]*record {
	changes := map[string]*record{}
	for _, o := range [...]*overlay{s.frozen, s.active} {
		if o == nil {
			continue
		}
		for key, r := range o.records {
			if from <= key && key < to {
				changes[key] = r
			}
		}
	}
	return changes
}

// Queue implements [store.Reader].
func (s *State) Queue(id store.QueueID) store.QueueInfo {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.queueInfo(id)
}

// Queues implements [store.Reader].
func (s *State) Queues() []store.QueueInfo {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var out []store.QueueInfo
	for _, id := range slices.Sorted(maps.Keys(s.queues)) {
		out = append(out, s.queueInfo(id))
	}
	return out
}

func (s *State) queueInfo(id store.QueueID) store.QueueInfo {
	q := store.QueueInfo{Queue: id}
	for _, l := range s.queues[id] {
		q.AddLane(l.LaneInfo)
	}
	return q
}

// LastBodyID implements [store.Reader].
func (s *State) LastBodyID() store.BodyID {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.summary.lastBody
}

// Usage implements [store.Reader].
func (s *State) Usage() store.Usage {
	return store.Usage{Bodies: s.bodies.Load(), Bytes: s.bytes.Load()}
}
