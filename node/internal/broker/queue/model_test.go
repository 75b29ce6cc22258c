package queue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/skeinmq/skein/proto/message"
)

type item = Entry[struct{}]

// fate is all that the model knows of a message: no lanes, cursors, pages or pins.
type fate int

const (
	pending fate = iota
	waiting
	inFlight
	acknowledged
	expired
	deadLettered
)

type known struct {
	message   *message.Message
	fate      fate
	committed bool
	entry     *item // while pending or in flight
}

type receiver struct {
	Attachment[struct{}]
	w      *world
	colour string // that it selects; "" is any
	credit int
	held   []*item
}

// world drives a Queue with a disk whose reads and removals lag, and checks it against the model.
type world struct {
	t   *rapid.T
	q   Queue[struct{}]
	now int64

	known     []*known // by sequence number - 1
	receivers []*receiver
	owners    map[string]*receiver

	disk     map[uint64]item
	removals []*item // settled, but still on the disk
	page     *Page[struct{}]
	read     []*item
	reached  uint64
}

func (w *world) sole() *receiver {
	var sole *receiver
	for _, r := range w.receivers {
		if r.Exclusive && (sole == nil || r.Priority > sole.Priority) {
			sole = r
		}
	}
	return sole
}

// due returns the sequence number that the model would hand to r next, or 0.
func (w *world) due(r *receiver) uint64 {
	if sole := w.sole(); sole != nil && sole != r {
		return 0
	}
	best := -1
	for i, k := range w.known {
		m := k.message
		if owner := w.owners[m.GroupID]; k.fate != waiting || m.ExpiredAt(w.now) || (owner != nil && owner != r) || (r.Wants != nil && !r.Wants(m)) {
			continue
		}
		if best < 0 || m.Priority > w.known[best].message.Priority {
			best = i
		}
	}
	return uint64(best + 1)
}

func (r *receiver) Take(e *item, groupFirst bool) bool {
	w := r.w
	if r.credit == 0 {
		return false
	}
	if due := w.due(r); e.Seq != due {
		w.t.Fatalf("offered %d, but the model has %d next", e.Seq, due)
	}
	k, group := w.known[e.Seq-1], e.Message.GroupID
	if e.Message != k.message || groupFirst != (group != "" && w.owners[group] == nil) {
		w.t.Fatalf("entry %d has the wrong message, or groupFirst = %v", e.Seq, groupFirst)
	}
	if group != "" {
		if w.owners[group] = r; e.Message.GroupSequence < 0 {
			delete(w.owners, group)
		}
	}
	k.fate = inFlight
	r.credit--
	r.held = append(r.held, e)
	return true
}

func (w *world) send(t *rapid.T) {
	m := &message.Message{
		Priority: rapid.SampledFrom([]uint8{4, 4, 4, 4, 0, 9}).Draw(t, "priority"),
		Type:     rapid.SampledFrom([]string{"red", "green", "green"}).Draw(t, "colour"),
		GroupID:  rapid.SampledFrom([]string{"", "", "", "a", "b"}).Draw(t, "group"),
	}
	switch rapid.IntRange(0, 9).Draw(t, "special") {
	case 8:
		m.Expiration = w.now + 2
	case 9:
		m.GroupSequence = -1
	}
	e := &item{Message: m, Lane: m.Priority, Size: 1, OnDisk: rapid.IntRange(0, 4).Draw(t, "place") < 4}
	w.q.Append(e)
	w.known = append(w.known, &known{message: m, entry: e})
	if e.OnDisk { // the disk shows it before the queue is told
		w.disk[e.Seq] = item{Message: m, Seq: e.Seq, Lane: e.Lane, Size: 1, OnDisk: true}
	}
	if rapid.IntRange(0, 5).Draw(t, "lag") < 5 {
		w.commitEntry(t, w.known[e.Seq-1])
	}
}

func (w *world) commit(t *rapid.T) {
	for _, k := range slices.Backward(w.known) {
		if !k.committed {
			w.commitEntry(t, k)
		}
	}
}

func (w *world) commitEntry(t *rapid.T, k *known) {
	k.committed = true
	w.q.Commit(k.entry, k.entry.OnDisk && rapid.IntRange(0, 2).Draw(t, "keep") < 2)
	for _, each := range w.known {
		if !each.committed {
			break
		}
		if each.fate == pending {
			each.fate = waiting
		}
	}
}

func (w *world) attach(t *rapid.T) {
	r := &receiver{w: w, credit: rapid.IntRange(0, 3).Draw(t, "credit")}
	r.Receiver, r.Priority = r, int8(rapid.IntRange(0, 1).Draw(t, "priority"))
	r.Exclusive = rapid.IntRange(0, 9).Draw(t, "exclusive") == 9
	if r.colour = rapid.SampledFrom([]string{"", "red", "green"}).Draw(t, "selector"); r.colour != "" {
		r.Wants = func(m *message.Message) bool { return m.Type == r.colour }
	}
	w.receivers = append(w.receivers, r)
	w.q.Attach(&r.Attachment)
	if w.sole() == r {
		clear(w.owners)
	}
}

// with runs act on some receiver, if there is one.
func (w *world) with(act func(*rapid.T, *receiver)) func(*rapid.T) {
	return func(t *rapid.T) {
		if len(w.receivers) > 0 {
			act(t, w.receivers[rapid.IntRange(0, len(w.receivers)-1).Draw(t, "receiver")])
		}
	}
}

func (w *world) detach(_ *rapid.T, r *receiver) {
	w.receivers = slices.DeleteFunc(w.receivers, func(each *receiver) bool { return each == r })
	maps.DeleteFunc(w.owners, func(_ string, owner *receiver) bool { return owner == r })
	w.q.Detach(&r.Attachment)
	w.giveBack(nil, r)
}

func (w *world) giveBack(_ *rapid.T, r *receiver) {
	for _, e := range r.held {
		w.known[e.Seq-1].fate = waiting
	}
	w.q.Restore(r.held)
	r.held = nil
}

func (w *world) grant(t *rapid.T, r *receiver) {
	r.credit += rapid.IntRange(1, 4).Draw(t, "credit")
	w.q.Wake(&r.Attachment)
}

func (w *world) acknowledge(t *rapid.T, r *receiver) {
	if len(r.held) > 0 {
		at := rapid.IntRange(0, len(r.held)-1).Draw(t, "held")
		w.settle(r.held[at], rapid.SampledFrom([]fate{acknowledged, deadLettered}).Draw(t, "fate"))
		r.held = slices.Delete(r.held, at, at+1)
	}
}

func (w *world) settle(e *item, as fate) {
	w.q.Settle(e)
	w.known[e.Seq-1].fate = as
	w.removals = append(w.removals, e)
}

func (w *world) applyRemovals(*rapid.T) {
	for _, e := range w.removals {
		if delete(w.disk, e.Seq); e.Pinned() {
			w.q.Unpin(e.Seq)
		}
	}
	w.removals = nil
}

// turnPage begins a read or ends the one that is under way, and reports whether it did either.
func (w *world) turnPage(t *rapid.T, c *Cursor[struct{}]) bool {
	if w.page != nil {
		w.q.EndPage(*w.page, w.read, w.reached, rapid.Int64Range(0, 3).Draw(t, "room"))
		w.page, w.read = nil, nil
		return true
	}
	page, ok := w.q.BeginPage(c)
	if !ok {
		return false
	}
	w.page, w.reached = &page, page.End
	size := rapid.IntRange(1, 4).Draw(t, "page")
	for _, seq := range slices.Sorted(maps.Keys(w.disk)) {
		if e := w.disk[seq]; e.Lane == page.Lane && seq >= page.From && seq < page.End {
			if w.read = append(w.read, &e); len(w.read) == size {
				w.reached = seq + 1
				break
			}
		}
	}
	return true
}

// reselect has a receiver change its mind, as a bridge does, while a page from the middle
// of a backlog is being read for it. Steps at random would seldom meet in that window.
func (w *world) reselect(t *rapid.T) {
	at := slices.IndexFunc(w.receivers, func(r *receiver) bool { return r.colour != "" })
	if at < 0 {
		return
	}
	r := w.receivers[at]
	for range 4 {
		w.send(t)
	}
	w.grant(t, r)
	for w.q.Dispatch(); w.turnPage(t, nil); w.q.Dispatch() {
		if p := w.page; p != nil && p.cursor == &r.Cursor && p.From > w.q.lanes[p.Lane].diskFrom {
			break
		}
	}
	r.colour = map[string]string{"red": "green", "green": "red"}[r.colour]
	w.q.Rewind(&r.Attachment)
	w.rest(t)
}

// purge sweeps away the red messages, and checks that it misses none.
func (w *world) purge(t *rapid.T) {
	c := w.q.NewSweep(func(m *message.Message) bool { return m.Type == "red" })
	for {
		taken, blocked := w.q.Sweep(c, 2)
		for _, e := range taken {
			if k := w.known[e.Seq-1]; k.fate != waiting || k.message.Type != "red" {
				t.Fatalf("swept %d, which is %s and has fate %d", e.Seq, k.message.Type, k.fate)
			}
			w.settle(e, acknowledged)
		}
		if blocked {
			w.turnPage(t, c)
		} else if len(taken) == 0 {
			break
		}
	}
	w.collectExpired(t)
	for i, k := range w.known {
		if k.fate == waiting && (k.message.Type == "red" || k.message.ExpiredAt(w.now)) {
			t.Fatalf("the sweep missed %d", i+1)
		}
	}
}

func (w *world) collectExpired(t *rapid.T) {
	for _, e := range w.q.TakeExpired() {
		if k := w.known[e.Seq-1]; k.fate != waiting || !k.message.ExpiredAt(w.now) {
			t.Fatalf("%d was expired early, or twice", e.Seq)
		}
		w.settle(e, expired)
	}
}

// rest lets the disk catch up. Nobody with credit may then be left without a message that is theirs.
func (w *world) rest(t *rapid.T) {
	for w.q.Dispatch(); w.turnPage(t, nil); {
		w.q.Dispatch()
	}
	for _, r := range w.receivers {
		if due := w.due(r); r.credit > 0 && due != 0 {
			t.Fatalf("a receiver with credit starves although %d waits for it", due)
		}
	}
}

func (w *world) check(t *rapid.T) {
	w.q.Dispatch()
	w.collectExpired(t)
	fates := map[fate]int64{}
	for _, k := range w.known {
		fates[k.fate]++
	}
	accepted := int64(len(w.known)) - fates[pending]
	if sum := w.q.Waiting() + w.q.Out() + fates[acknowledged] + fates[expired] + fates[deadLettered]; sum != accepted {
		t.Fatalf("accepted %d, but ready, in flight, acknowledged, expired and dead-lettered add up to %d", accepted, sum)
	}
	got := fmt.Sprint(w.q.Waiting(), w.q.Out(), w.q.Bytes(), w.q.Groups())
	if want := fmt.Sprint(fates[waiting], fates[inFlight], fates[waiting]+fates[inFlight], len(w.owners)); got != want {
		t.Fatalf("waiting, out, bytes and groups are %s, want %s", got, want)
	}
}

func TestQueueAgreesWithItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{t: t, now: 1, owners: map[string]*receiver{}, disk: map[uint64]item{}}
		w.q.Grouped, w.q.Strict, w.q.Clock = true, rapid.Bool().Draw(t, "strict"), func() int64 { return w.now }
		page := func(t *rapid.T) { w.turnPage(t, nil) }
		steps := []func(*rapid.T){
			w.send, w.send, w.send, w.send, w.send, w.send, page, page, page, w.with(w.grant), w.with(w.grant),
			w.with(w.acknowledge), w.with(w.acknowledge), w.attach, w.commit, w.applyRemovals, w.rest,
			w.with(w.giveBack), w.with(w.detach), func(*rapid.T) { w.now++ }, w.purge, w.reselect,
			func(*rapid.T) { w.q.Unload() },
		}
		for range rapid.IntRange(100, 200).Draw(t, "steps") {
			// Multiplying spreads rapid's liking for small numbers over all of the steps.
			steps[rapid.Uint32().Draw(t, "step")*2654435761>>8%uint32(len(steps))](t)
			w.check(t)
		}

		// One receiver that wants everything drains the queue, and nothing stays pinned.
		w.commit(t)
		for len(w.receivers) > 0 {
			w.detach(t, w.receivers[0])
		}
		last := &receiver{w: w, credit: len(w.known) + 1}
		last.Receiver, w.receivers = last, append(w.receivers, last)
		w.q.Attach(&last.Attachment)
		w.rest(t)
		for _, e := range slices.SortedFunc(slices.Values(last.held), func(a, b *item) int { return cmp.Compare(a.Seq, b.Seq) }) {
			w.settle(e, acknowledged)
		}
		w.check(t)
		w.applyRemovals(t)
		if !w.q.Empty() || len(w.q.pinned) > 0 || len(w.disk) > 0 || w.q.ReadyBytes() != 0 {
			t.Fatalf("left over: %d waiting, %d pinned, %d on disk, %d bytes", w.q.Waiting(), len(w.q.pinned), len(w.disk), w.q.ReadyBytes())
		}
	})
}
