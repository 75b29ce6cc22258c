package broker

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// A prepared branch is a queue of its own in the store, with these lanes.
const (
	parkedLane = 0 // references that were taken out of their queues
	sentLane   = 1 // messages that are routed when it commits
)

// branches are the XA transactions, which any connection can finish.
type branches struct {
	mu   sync.Mutex
	byID map[XID]*Transaction
}

func (bs *branches) remove(t *Transaction) {
	if t.xid != nil {
		bs.mu.Lock()
		defer bs.mu.Unlock()
		delete(bs.byID, *t.xid)
	}
}

func (x XID) String() string { return fmt.Sprintf("%d:%x:%x", x.Format, x.Global, x.Branch) }

// BeginXA starts an XA branch, or joins it if it is open.
func (c *Connection) BeginXA(xid XID) (*Transaction, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	bs := &c.b.branches
	bs.mu.Lock()
	t := bs.byID[xid]
	if t == nil {
		t = &Transaction{b: c.b, conn: c, xid: &xid}
		bs.byID[xid] = t
		c.adopt(t)
	}
	bs.mu.Unlock()
	if err := c.check(); err != nil && t.conn == c { // it closed before it could see the branch
		t.abandon(false)
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state != txOpen {
		return nil, t.notOpen()
	}
	return t, nil
}

// XA finds an open or prepared branch, whichever connection began it.
func (c *Connection) XA(xid XID) (*Transaction, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	bs := &c.b.branches
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if t := bs.byID[xid]; t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("%w: the XA branch %s is neither open nor prepared; it has been finished, or was lost with its connection", ErrUnknownTransaction, xid)
}

// Recover lists the prepared branches.
func (c *Connection) Recover() []XID { return c.b.prepared() }

func (b *Broker) prepared() []XID {
	b.branches.mu.Lock()
	all := make([]*Transaction, 0, len(b.branches.byID))
	for _, t := range b.branches.byID {
		all = append(all, t)
	}
	b.branches.mu.Unlock()
	var xids []XID
	for _, t := range all {
		t.mu.Lock()
		if t.state == txPrepared {
			xids = append(xids, *t.xid)
		}
		t.mu.Unlock()
	}
	slices.SortFunc(xids, func(x, y XID) int {
		return cmp.Or(cmp.Compare(x.Global, y.Global), cmp.Compare(x.Branch, y.Branch), cmp.Compare(x.Format, y.Format))
	})
	return xids
}

// Prepare stores an XA branch, so that it outlives its connection and the master.
// A readOnly branch was empty and is finished.
func (t *Transaction) Prepare(done func(readOnly bool, err error)) {
	answer := func(err error) { done(false, err) }
	t.mu.Lock()
	switch {
	case t.xid == nil:
		t.mu.Unlock()
		answer(fmt.Errorf("%w: a local transaction cannot be prepared; commit it", ErrIllegalState))
	case t.state == txPrepared: // a failover client asks again
		t.mu.Unlock()
		t.b.journal.barrier(answer)
	case t.state != txOpen:
		t.tooLate(answer)
	default:
		t.close(answer, func() {
			if len(t.sends)+len(t.acks) == 0 {
				t.undo()
				done(true, nil)
				return
			}
			t.store(answer)
		})
	}
}

// store submits the branch. The caller holds mu, which store releases.
func (t *Transaction) store(done func(error)) {
	defer t.mu.Unlock()
	t.state, t.queue = txPrepared, t.b.newQueueID()
	t.disown()
	w := t.b.newBatch()
	record := queueRecord{role: roleBranch, format: t.xid.Format, key: message.SubscriptionKey{ClientID: t.xid.Global, Name: t.xid.Branch}}
	record.put(&w.unit, t.queue)
	for i, a := range t.acks {
		w.park(a.entry, store.Key{Queue: t.queue, Lane: parkedLane, Seq: uint64(i) + 1})
	}
	for i, m := range t.sends {
		if m.Persistent {
			id := t.b.newBodyID()
			putBody(&w.unit, id, m)
			w.unit.AddRef(store.Ref{Key: store.Key{Queue: t.queue, Lane: sentLane, Seq: uint64(i) + 1}, Body: id, Size: uint32(m.Size())})
		}
	}
	w.done = done
	t.b.journal.commit(w)
}
