package broker

import (
	"cmp"
	"slices"
	"sync"

	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// holds are where bridges park transfers until the other side has stored them.
type holds struct {
	mu     sync.Mutex // held while a Work is submitted, so that holds change in the store's order
	byName map[string]*hold
}

type hold struct {
	id     store.QueueID // 0 until something is stored
	parked []parked      // by number
}

type parked struct {
	number uint64
	entry  *entry
}

// park moves the stored reference of an entry that is out to another key, with a note of where it came from.
func (w *batch) park(e *entry, to store.Key) {
	if e.Data.place != inStore {
		return
	}
	from := e.Data.box.key(e)
	w.meta = appendMeta(w.meta[:0].uint(uint64(from.Queue)).uint(uint64(from.Lane)).uint(from.Seq), e)
	w.unit.AddRef(store.Ref{Key: to, Body: e.Data.body, Size: uint32(e.Size), Meta: w.meta})
	w.unit.RemoveRef(from)
}

// unpark gives a parked entry its old reference again. The caller removes the other.
func (w *batch) unpark(e *entry) {
	m := e.Data.box
	m.mu.Lock()
	dropped := m.dropped
	m.mu.Unlock()
	if e.Data.place == inStore && !dropped {
		w.addRef(&w.unit, e)
	}
}

// decodeParked returns the reference that a parked one was made from.
func decodeParked(parked store.Entry) (store.Entry, error) {
	in := fieldReader{rest: parked.Meta}
	parked.Key = store.Key{Queue: store.QueueID(in.uint()), Lane: uint8(in.upTo(message.MaxPriority)), Seq: in.uint()}
	parked.Meta = in.rest
	return parked, in.err("a parked message's reference")
}

func (h *hold) key(number uint64) store.Key {
	return store.Key{Queue: h.id, Lane: parkedLane, Seq: number}
}

func (h *hold) view(name string) HoldView {
	v := HoldView{Name: name}
	if h == nil || len(h.parked) == 0 {
		return v
	}
	v.Count, v.First, v.Last = len(h.parked), h.parked[0].number, h.parked[len(h.parked)-1].number
	v.Destinations = map[message.Destination]int{}
	for _, p := range h.parked {
		v.Destinations[p.entry.Data.box.dest]++
	}
	return v
}

// Hold describes one hold; Count is 0 if nothing is parked there.
func (b *Broker) Hold(name string) HoldView {
	b.holds.mu.Lock()
	defer b.holds.mu.Unlock()
	return b.holds.byName[name].view(name)
}

// Holds describes every hold that is not empty, by name.
func (b *Broker) Holds() []HoldView {
	b.holds.mu.Lock()
	defer b.holds.mu.Unlock()
	var views []HoldView
	for name, h := range b.holds.byName {
		if len(h.parked) > 0 {
			views = append(views, h.view(name))
		}
	}
	slices.SortFunc(views, func(x, y HoldView) int { return cmp.Compare(x.Name, y.Name) })
	return views
}
