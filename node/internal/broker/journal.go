package broker

import (
	"sync"
	"sync/atomic"
	"time"
)

// saveDelay is how long acknowledgements and delivery marks wait for a commit to ride on.
// Nobody waits for them, and a commit of their own would cost the next send a second sync.
const saveDelay = 2 * time.Millisecond

// journal is the one way into the store. It adds to each commit what the queues have not yet saved.
type journal struct {
	b *Broker

	mu    sync.Mutex // held from collecting to submitting, so that a barrier covers all before it
	spare []*mailbox
	meta  fields

	underWay atomic.Int64 // commits

	anyDirty atomic.Bool
	dirtyMu  sync.Mutex
	dirty    []*mailbox
	timer    *time.Timer
}

func (j *journal) init(b *Broker) {
	j.b = b
	j.timer = time.AfterFunc(time.Hour, func() { b.spawn(j.flush) })
	j.timer.Stop()
}

// note says that a queue has something to save. The caller holds the queue's lock.
func (j *journal) note(m *mailbox) {
	j.dirtyMu.Lock()
	defer j.dirtyMu.Unlock()
	if j.dirty = append(j.dirty, m); len(j.dirty) == 1 {
		j.anyDirty.Store(true)
		j.timer.Reset(saveDelay)
	}
}

// collect moves what the queues have not saved into w. The caller holds mu.
func (j *journal) collect(w *batch) {
	if !j.anyDirty.Load() {
		return
	}
	j.dirtyMu.Lock()
	dirty := j.dirty
	j.dirty = j.spare
	j.anyDirty.Store(false)
	j.timer.Stop()
	j.dirtyMu.Unlock()
	for _, m := range dirty {
		j.meta = m.save(w, j.meta)
	}
	clear(dirty)
	j.spare = dirty[:0]
	if w.spill.Len() > 0 {
		if err := j.b.spill.Apply(&w.spill); err != nil {
			_ = j.b.fail(err)
		}
	}
}

// commit submits w, which the caller must not touch afterwards.
func (j *journal) commit(w *batch) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.collect(w)
	j.submit(w)
}

// flush saves what no commit has come for.
func (j *journal) flush() {
	w := j.b.newBatch()
	j.mu.Lock()
	j.collect(w)
	stored := w.unit.Len() > 0
	if stored {
		j.submit(w)
	}
	j.mu.Unlock()
	if !stored {
		w.finish(nil)
	}
}

// barrier calls done once all before it is committed. With nothing under way it needs no commit.
func (j *journal) barrier(done func(error)) {
	j.mu.Lock()
	idle := j.underWay.Load() == 0 && !j.anyDirty.Load()
	j.mu.Unlock()
	w := j.b.newBatch()
	w.ordered = !idle
	w.commit(done)
}

// submit hands w to the store. The caller holds mu.
func (j *journal) submit(w *batch) {
	j.underWay.Add(1)
	j.b.store.Commit(&w.unit, w.committed)
}
