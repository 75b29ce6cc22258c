// Package storetest has in-memory stores for tests. It is not offered to users.
//
// [Memory] is the plainest statement of what a unit means, and the real store
// is tested against it. [Store] adds commits that a test can hold back or lose.
package storetest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/skeinmq/skein/proto/store"
)

// Memory is a [store.Spill] in memory.
type Memory struct {
	mu       sync.Mutex
	bodies   map[store.BodyID]*body
	queues   map[store.QueueID]map[uint8]*lane
	records  map[store.Table]map[string][]byte
	lastBody store.BodyID
	usage    store.Usage
	dangling int
}

type body struct {
	data []byte
	refs int
}

type lane struct {
	refs  []store.Ref // ordered by Seq
	bytes int64
	last  uint64
}

func (l *lane) find(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(l.refs, seq, func(r store.Ref, seq uint64) int { return cmp.Compare(r.Seq, seq) })
}

// NewMemory returns an empty Memory.
func NewMemory() *Memory {
	return &Memory{
		bodies:  map[store.BodyID]*body{},
		queues:  map[store.QueueID]map[uint8]*lane{},
		records: map[store.Table]map[string][]byte{},
	}
}

// Apply implements [store.Spill].
func (m *Memory) Apply(unit *store.Unit) error {
	rest := bytes.Clone(unit.Bytes())
	m.mu.Lock()
	defer m.mu.Unlock()
	var touched []store.BodyID
	for len(rest) > 0 {
		var op store.Op
		var err error
		if rest, err = op.Decode(rest); err != nil {
			return err
		}
		touched = m.apply(&op, touched)
	}
	for _, id := range touched {
		if b := m.bodies[id]; b != nil && b.refs == 0 {
			m.usage.Bodies--
			m.usage.Bytes -= int64(len(b.data))
			delete(m.bodies, id)
		}
	}
	return nil
}

// apply adds to touched the bodies that op may have left without a reference.
func (m *Memory) apply(op *store.Op, touched []store.BodyID) []store.BodyID {
	ref := op.Ref
	switch op.Kind {
	case store.OpPutBody:
		m.lastBody = max(m.lastBody, ref.Body)
		if m.bodies[ref.Body] == nil {
			m.bodies[ref.Body] = &body{data: op.Data}
			m.usage.Bodies++
			m.usage.Bytes += int64(len(op.Data))
		}
		return append(touched, ref.Body)
	case store.OpAddRef:
		if m.bodies[ref.Body] == nil {
			m.dangling++
			break
		}
		touched = m.remove(ref.Key, touched)
		m.add(ref)
	case store.OpRemoveRef:
		return m.remove(ref.Key, touched)
	case store.OpSetMeta:
		if l := m.queues[ref.Queue][ref.Lane]; l != nil {
			if i, ok := l.find(ref.Seq); ok {
				l.refs[i].Meta = ref.Meta
			}
		}
	case store.OpDropQueue:
		for _, l := range m.queues[ref.Queue] {
			for _, r := range l.refs {
				m.bodies[r.Body].refs--
				touched = append(touched, r.Body)
			}
		}
		delete(m.queues, ref.Queue)
	case store.OpPutRecord:
		if m.records[op.Table] == nil {
			m.records[op.Table] = map[string][]byte{}
		}
		m.records[op.Table][string(op.RecordKey)] = op.Data
	case store.OpDeleteRecord:
		delete(m.records[op.Table], string(op.RecordKey))
	}
	return touched
}

func (m *Memory) add(ref store.Ref) {
	if m.queues[ref.Queue] == nil {
		m.queues[ref.Queue] = map[uint8]*lane{}
	}
	l := m.queues[ref.Queue][ref.Lane]
	if l == nil {
		l = &lane{}
		m.queues[ref.Queue][ref.Lane] = l
	}
	i, _ := l.find(ref.Seq)
	l.refs = slices.Insert(l.refs, i, ref)
	l.bytes += int64(ref.Size)
	l.last = max(l.last, ref.Seq)
	m.bodies[ref.Body].refs++
}

func (m *Memory) remove(k store.Key, touched []store.BodyID) []store.BodyID {
	l := m.queues[k.Queue][k.Lane]
	if l == nil {
		return touched
	}
	i, ok := l.find(k.Seq)
	if !ok {
		return touched
	}
	ref := l.refs[i]
	if i == 0 {
		l.refs[0] = store.Ref{}
		l.refs = l.refs[1:]
	} else {
		l.refs = slices.Delete(l.refs, i, i+1)
	}
	l.bytes -= int64(ref.Size)
	m.bodies[ref.Body].refs--
	return append(touched, ref.Body)
}

// Dangling counts the references that were ignored because their body was not
// stored. Each is a lost message, so a test should expect none.
func (m *Memory) Dangling() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.dangling
}

// Scan implements [store.Reader].
func (m *Memory) Scan(dst []store.Entry, from store.Key, limit store.Limit) ([]store.Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.queues[from.Queue][from.Lane]
	if l == nil {
		return dst, nil
	}
	first, _ := l.find(from.Seq)
	size := 0
	for n, ref := range l.refs[first:] {
		if limit.Reached(n, size) {
			break
		}
		e := store.Entry{Ref: ref}
		if !limit.SkipBodies {
			e.Data = m.bodies[ref.Body].data
		}
		dst = append(dst, e)
		size += int(ref.Size)
	}
	return dst, nil
}

// Body implements [store.Reader].
func (m *Memory) Body(id store.BodyID) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b := m.bodies[id]; b != nil {
		return b.data, nil
	}
	return nil, fmt.Errorf("body %d: %w", id, store.ErrNotFound)
}

// Record implements [store.Reader].
func (m *Memory) Record(table store.Table, key []byte) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if v, ok := m.records[table][string(key)]; ok {
		return v, nil
	}
	return nil, store.ErrNotFound
}

// Records implements [store.Reader].
func (m *Memory) Records(table store.Table, prefix, after []byte, limit int) ([]store.Record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var out []store.Record
	for _, k := range slices.Sorted(maps.Keys(m.records[table])) {
		if strings.HasPrefix(k, string(prefix)) && (after == nil || k > string(after)) && (limit <= 0 || len(out) < limit) {
			out = append(out, store.Record{Key: []byte(k), Value: m.records[table][k]})
		}
	}
	return out, nil
}

// Queue implements [store.Reader].
func (m *Memory) Queue(id store.QueueID) store.QueueInfo {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.describe(id)
}

// Queues implements [store.Reader].
func (m *Memory) Queues() []store.QueueInfo {
	m.mu.Lock()
	defer m.mu.Unlock()
	var out []store.QueueInfo
	for _, id := range slices.Sorted(maps.Keys(m.queues)) {
		out = append(out, m.describe(id))
	}
	return out
}

func (m *Memory) describe(id store.QueueID) store.QueueInfo {
	q := store.QueueInfo{Queue: id}
	for _, n := range slices.Sorted(maps.Keys(m.queues[id])) {
		l := m.queues[id][n]
		info := store.LaneInfo{Lane: n, Count: int64(len(l.refs)), Bytes: l.bytes, Head: l.last, Last: l.last}
		if len(l.refs) > 0 {
			info.Head = l.refs[0].Seq
		}
		q.AddLane(info)
	}
	return q
}

// LastBodyID implements [store.Reader].
func (m *Memory) LastBodyID() store.BodyID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lastBody
}

// Usage implements [store.Reader].
func (m *Memory) Usage() store.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage
}
