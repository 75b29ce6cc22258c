package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/proto/store"
)

// sweepStep is how many references of dropped queues one entry removes.
const sweepStep = 512

// Everything in this file runs with s.writing and s.mu held. What it decides
// depends only on the log, never on which layer happens to hold a thing.

func (s *State) applyUnit(encoded []byte) error {
	s.active.weight += len(encoded)
	var op store.Op
	for len(encoded) > 0 {
		var err error
		if encoded, err = op.Decode(encoded); err != nil {
			return err
		}
		if err := s.applyOp(&op); err != nil {
			return err
		}
	}
	s.freeOrphans()
	return nil
}

func (s *State) applyOp(op *store.Op) error {
	switch op.Kind {
	case store.OpPutBody:
		return s.putBody(op.Ref.Body, op.Data)
	case store.OpAddRef:
		return s.addRef(&op.Ref)
	case store.OpRemoveRef, store.OpSetMeta:
		l := s.lane(op.Ref.Key)
		r, err := s.findRef(l, op.Ref.Seq)
		if err != nil || r.gone {
			return err
		}
		if op.Kind == store.OpRemoveRef {
			return s.removeRef(l, r)
		}
		r.meta = op.Ref.Meta
		s.setRef(l, r)
	case store.OpDropQueue:
		s.dropQueue(op.Ref.Queue)
	case store.OpPutRecord, store.OpDeleteRecord:
		s.key = recordKey(s.key[:0], op.Table, op.RecordKey)
		r := s.active.records[string(s.key)]
		if r == nil {
			r = &record{}
			s.active.records[string(s.key)] = r
			s.active.weight += changeWeight
		}
		*r = record{value: op.Data, gone: op.Kind == store.OpDeleteRecord}
	}
	return nil
}

// findBody returns a body as the active overlay holds it, or would if it were changed.
func (s *State) findBody(id store.BodyID) (body, error) {
	if b, ok := s.active.bodies[id]; ok {
		return b, nil
	}
	if id > s.active.belowBody {
		return body{gone: true}, nil
	}
	if s.frozen != nil {
		if b, ok := s.frozen.bodies[id]; ok {
			return body{size: b.size, refs: b.refs, below: !b.gone, gone: b.gone}, nil
		}
	}
	var n [2]uint64
	s.key = numberKey(s.key[:0], prefixCount, uint64(id))
	found, err := s.seek(&s.cursors.counts, s.key, func(value []byte) error {
		_, err := parseNumbers("a body's count", value, n[:])
		return err
	})
	s.active.weight += changeWeight
	return body{size: uint32(n[0]), refs: uint32(n[1]), below: found, gone: !found}, err
}

func (s *State) putBody(id store.BodyID, data []byte) error {
	s.summary.lastBody = max(s.summary.lastBody, id)
	b, err := s.findBody(id)
	if err != nil || !b.gone {
		return err
	}
	s.active.bodies[id] = body{data: data, size: uint32(len(data)), put: true, below: b.below}
	s.active.weight += changeWeight
	s.summary.bodies++
	s.summary.bytes += int64(len(data))
	s.orphans = append(s.orphans, id)
	return nil
}

// freeOrphans frees those of s.orphans that still have no reference.
func (s *State) freeOrphans() {
	for _, id := range s.orphans {
		b, ok := s.active.bodies[id]
		if !ok || b.gone || b.refs > 0 {
			continue
		}
		s.summary.bodies--
		s.summary.bytes -= int64(b.size)
		if b.below {
			s.active.bodies[id] = body{size: b.size, below: true, gone: true}
			s.active.hiddenBytes += int64(b.size)
		} else {
			delete(s.active.bodies, id)
		}
	}
	s.orphans = s.orphans[:0]
}

// findRef returns the reference at seq, which is gone if there is none.
func (s *State) findRef(l *lane, seq uint64) (ref, error) {
	if l == nil || l.Count == 0 || seq < l.Head || seq > l.Last {
		return ref{gone: true}, nil
	}
	if r, settled := l.active.find(seq); settled {
		return r, nil
	}
	if r, settled := l.frozen.find(seq); settled {
		return r, nil
	}
	r := ref{gone: true}
	s.key = refKey(s.key[:0], l.slot, seq)
	_, err := s.seek(&s.cursors.refs, s.key, func(value []byte) (err error) {
		r, err = parseRef(seq, value)
		return err
	})
	return r, err
}

// setRef must come before the lane's counters change, since the first change
// in an overlay notes what lies below it.
func (s *State) setRef(l *lane, r ref) {
	s.changes(l).set(r)
	s.active.weight += changeWeight / 2
}

func (s *State) addRef(add *store.Ref) error {
	b, err := s.findBody(add.Body)
	if err != nil {
		return err
	}
	if b.gone {
		if s.dangling.Add(1) == 1 {
			s.opts.Logger.Error("a reference names a body that is not stored, and is ignored; please report this",
				"queue", add.Queue, "sequence", add.Seq, "body", add.Body)
		}
		return nil
	}
	b.refs++
	s.active.bodies[add.Body] = b

	l := s.lane(add.Key)
	if l == nil {
		s.summary.lastSlot++
		l = &lane{slot: s.summary.lastSlot, queue: add.Queue, LaneInfo: store.LaneInfo{Lane: add.Lane}}
		s.addLane(l)
	}
	old, err := s.findRef(l, add.Seq)
	if err == nil && !old.gone {
		err = s.removeRef(l, old)
	}
	if err != nil {
		return err
	}
	s.setRef(l, ref{seq: add.Seq, body: add.Body, size: add.Size, meta: add.Meta})
	if l.Count == 0 || add.Seq < l.Head {
		l.Head, l.removals = add.Seq, 0
	}
	l.Count++
	l.Bytes += int64(add.Size)
	l.Last = max(l.Last, add.Seq)
	return nil
}

func (s *State) removeRef(l *lane, r ref) error {
	b, err := s.findBody(r.body)
	if err != nil {
		return err
	}
	if b.gone || b.refs == 0 {
		return fmt.Errorf("%w: body %d of queue %d is missing", store.ErrDamaged, r.body, l.queue)
	}
	b.refs--
	s.active.bodies[r.body] = b
	if b.refs == 0 {
		s.orphans = append(s.orphans, r.body)
	}
	s.setRef(l, ref{seq: r.seq, gone: true})
	l.Count--
	l.Bytes -= int64(r.size)
	if r.seq == l.Head && r.seq < l.Last {
		l.Head++
	} else {
		l.removals++
	}
	return nil
}

// dropQueue takes constant time. The references are left to sweep.
func (s *State) dropQueue(id store.QueueID) {
	for _, l := range s.queues[id] {
		s.changes(l)
		l.dropped = true
		if l.Count > 0 {
			i, _ := slices.BinarySearchFunc(s.dropped, l, func(a, b *lane) int { return cmp.Compare(a.slot, b.slot) })
			s.dropped = slices.Insert(s.dropped, i, l)
		}
	}
	delete(s.queues, id)
}

// sweep removes up to sweepStep references of dropped queues.
func (s *State) sweep() error {
	var refs []ref
	for budget := sweepStep; budget > 0 && len(s.dropped) > 0; budget -= len(refs) {
		l := s.dropped[0]
		refs = refs[:0]
		if err := s.walk(l, l.Head, func(r *ref) bool { refs = append(refs, *r); return len(refs) < budget }); err != nil {
			return err
		}
		if len(refs) == 0 {
			return fmt.Errorf("%w: %d references of dropped queue %d are missing", store.ErrDamaged, l.Count, l.queue)
		}
		for _, r := range refs {
			l.Head = r.seq
			if err := s.removeRef(l, r); err != nil {
				return err
			}
		}
		if l.Count == 0 {
			s.dropped[0] = nil
			s.dropped = s.dropped[1:]
		}
	}
	s.freeOrphans()
	return nil
}
