package broker

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

type txState uint8

const (
	txOpen     txState = iota
	txClosing          // Prepare or Commit waits for sends that are held back
	txPrepared         // its unit has been submitted
	txEnded
)

// Transaction groups sends and acknowledgements. Until it is prepared or committed it
// exists only in memory.
type Transaction struct {
	b    *Broker
	conn *Connection // nil for a recovered branch
	xid  *XID

	mu      sync.Mutex
	state   txState
	sends   []*message.Message
	acks    []txAck
	size    int64
	awaited int    // sends that are neither admitted nor refused
	closing func() // runs when awaited reaches 0
	doomed  error  // why it can only be rolled back
	queue   store.QueueID
}

type txAck struct {
	entry    *entry
	consumer *Consumer // nil in a recovered branch
	poison   *string   // if it is rejected, the cause
}

// Begin starts a local transaction.
func (c *Connection) Begin() *Transaction {
	t := &Transaction{b: c.b, conn: c}
	c.adopt(t)
	return t
}

func (c *Connection) adopt(t *Transaction) {
	c.txMu.Lock()
	defer c.txMu.Unlock()
	if c.transactions == nil {
		c.transactions = map[*Transaction]struct{}{}
	}
	c.transactions[t] = struct{}{}
}

// disown lets the transaction outlive its connection.
func (t *Transaction) disown() {
	if c := t.conn; c != nil {
		c.txMu.Lock()
		defer c.txMu.Unlock()
		delete(c.transactions, t)
	}
}

func (t *Transaction) ended() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state == txEnded
}

// notOpen explains a request that comes too late. The caller holds mu.
func (t *Transaction) notOpen() error {
	switch {
	case t.state != txEnded:
		return fmt.Errorf("%w: the transaction is being prepared or committed, and takes no more work; begin a new one", ErrIllegalState)
	case t.conn != nil && t.conn.closed.Load() && t.xid == nil:
		return ErrClosed
	}
	return fmt.Errorf("%w: it has already been committed or rolled back; begin a new one", ErrUnknownTransaction)
}

// expect announces a send, which must end in arrived.
func (t *Transaction) expect() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state != txOpen {
		return t.notOpen()
	}
	t.awaited++
	return nil
}

func (t *Transaction) fits(size int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if limit := int64(t.b.Config().Limits.MaxTransactionSize); t.size+size > limit {
		return fmt.Errorf("%w: the transaction would hold more than %d bytes; commit more often or raise maxTransactionSize", ErrLimit, limit)
	}
	t.size += size
	return nil
}

// arrived takes a send's message, or its refusal. The caller runs proceed once it has answered the send.
func (t *Transaction) arrived(m *message.Message, refusal error) (proceed func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if refusal != nil {
		t.doomed = cmp.Or(t.doomed, refusal)
	} else if m != nil && t.state != txEnded {
		t.sends = append(t.sends, m)
	}
	if t.awaited--; t.awaited == 0 && t.closing != nil {
		proceed, t.closing = t.closing, nil
		return proceed
	}
	return func() {}
}

func (t *Transaction) acknowledge(c *Consumer, a *Ack) error {
	t.mu.Lock()
	if t.state != txOpen {
		defer t.mu.Unlock()
		return t.notOpen()
	}
	var few [8]*entry
	entries, err := c.pick(a, t, few[:0])
	t.doomed = cmp.Or(t.doomed, err)
	var poison *string
	if a.Kind == AckPoison {
		cause := a.Cause
		poison = &cause
	}
	for _, e := range entries {
		t.acks = append(t.acks, txAck{e, c, poison})
	}
	t.mu.Unlock()
	c.refill()
	return err
}

// close stops an open transaction taking work, and runs then, with mu held, once its
// sends are all in. A transaction that cannot go ahead is rolled back, and fails instead.
// The caller holds mu. It is released on return, and then must release it too.
func (t *Transaction) close(fail func(error), then func()) {
	t.state = txClosing
	decide := func() {
		switch {
		case t.state == txEnded:
			t.mu.Unlock()
			fail(fmt.Errorf("%w while its messages waited for space", ErrRolledBack))
		case t.doomed != nil:
			cause := t.doomed
			t.undo()
			if t.b.closed() {
				fail(ErrClosed)
			} else {
				fail(fmt.Errorf("%w, because a part of it was refused: %s", ErrRolledBack, cause.Error()))
			}
		default:
			then()
		}
	}
	if t.awaited == 0 {
		decide()
		return
	}
	t.closing = func() {
		t.mu.Lock()
		decide()
	}
	t.mu.Unlock()
}

// Commit makes the transaction take effect, in one phase or after Prepare.
func (t *Transaction) Commit(done func(error)) {
	done = orIgnore(done)
	t.mu.Lock()
	switch t.state {
	case txOpen:
		t.close(done, func() { t.apply(done) })
	case txPrepared:
		t.apply(done)
	default:
		t.tooLate(done)
	}
}

// tooLate refuses a request once the one that came first is safe. The caller holds mu, which tooLate releases.
func (t *Transaction) tooLate(done func(error)) {
	refusal := t.notOpen()
	t.mu.Unlock()
	t.b.journal.barrier(func(err error) { done(cmp.Or(err, refusal)) })
}

func orIgnore(done func(error)) func(error) {
	if done == nil {
		return func(error) {}
	}
	return done
}

// end takes what the transaction holds. The caller holds mu, which end releases.
func (t *Transaction) end() (sends []*message.Message, acks []txAck, w *batch) {
	w = t.b.newBatch()
	prepared := t.state == txPrepared
	sends, acks = t.sends, t.acks
	t.state, t.sends, t.acks = txEnded, nil, nil
	t.mu.Unlock()
	t.disown()
	if prepared {
		dropQueue(&w.unit, t.queue)
		// Until this is committed, a repeated request must not be told that the branch is unknown.
		w.then = append(w.then, func() { t.b.branches.remove(t) })
	} else {
		t.b.branches.remove(t)
	}
	return sends, acks, w
}

// apply commits. The caller holds mu, which apply releases.
func (t *Transaction) apply(done func(error)) {
	sends, acks, w := t.end()
	for _, m := range sends {
		if when, scheduled, _ := t.b.scheduleOf(m); scheduled {
			w.schedule(m, when)
		} else {
			w.routeAlways(m)
		}
	}
	eachHolder(acks, func(c *Consumer, run []txAck) {
		var by *message.ConsumerInfo
		if c != nil {
			by = c.reader.info
			c.committed(run)
		}
		for _, a := range run {
			if a.poison != nil {
				w.bury(a.entry, by, deadLettered, *a.poison)
			} else {
				w.settle(a.entry, by, consumed)
			}
		}
	})
	w.commit(done)
}

func eachHolder(acks []txAck, visit func(*Consumer, []txAck)) {
	for len(acks) > 0 {
		c, n := acks[0].consumer, 1
		for n < len(acks) && acks[n].consumer == c {
			n++
		}
		visit(c, acks[:n])
		acks = acks[n:]
	}
}

func (c *Consumer) committed(acks []txAck) {
	c.mu.Lock()
	for _, a := range acks {
		if !c.closed {
			c.letGo(a.entry)
		}
		c.acknowledged++
	}
	c.mu.Unlock()
	c.refill()
}

// Rollback undoes the transaction.
func (t *Transaction) Rollback(done func(error)) {
	done = orIgnore(done)
	t.mu.Lock()
	switch t.state {
	case txOpen, txClosing:
		t.undo()
		done(nil)
	case txPrepared:
		_, acks, w := t.end()
		for _, a := range acks {
			w.unpark(a.entry)
		}
		w.then = append(w.then, func() { rolledBack(acks) })
		w.commit(done)
	default:
		t.tooLate(done)
	}
}

// abandon rolls back what a connection leaves open. After a clean close, a commit
// that waits for space still goes ahead.
func (t *Transaction) abandon(clean bool) {
	t.mu.Lock()
	if t.state == txOpen || (t.state == txClosing && !clean) {
		t.undo()
		return
	}
	t.mu.Unlock()
}

// undo rolls back what was never stored. The caller holds mu, which undo releases.
func (t *Transaction) undo() {
	_, acks, w := t.end()
	w.recycle()
	rolledBack(acks)
}

// rolledBack leaves acknowledged entries with their consumers, or else puts them back.
func rolledBack(acks []txAck) {
	var back []*entry
	var emptier []*Consumer
	eachHolder(acks, func(c *Consumer, run []txAck) {
		if c != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
		}
		for _, a := range run {
			e := a.entry
			e.Data.tx = nil
			if c != nil && !c.closed {
				// Received marks it as seen, whatever a later Close is told.
				if !c.opts.RedeliverOnRollback || c.conn.closed.Load() {
					c.receive(e)
					continue
				}
				c.letGo(e)
			}
			redeliver(e)
			back = append(back, e)
		}
		if c != nil {
			emptier = append(emptier, c)
		}
	})
	restoreAll(back)
	for _, c := range emptier {
		c.refill()
	}
}
