package broker

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/proto/message"
)

// suppressedDuplicate is in the cause with which the Java client rejects a redelivery
// of something that it has consumed.
const suppressedDuplicate = "Suppressing duplicate delivery"

// Ack settles deliveries. It is stored within milliseconds; see [Connection.Flush].
// After a failover clients acknowledge what they no longer hold, so an adapter may
// ignore ErrUnknownDelivery, which makes a Transaction rollback-only. With both a Tag
// and an ID, the ID decides and the Tag only tells apart copies that share it.
func (c *Consumer) Ack(a Ack) error {
	if a.Kind > AckDiscard {
		return fmt.Errorf("%w: %d is no kind of acknowledgement", ErrIllegalState, a.Kind)
	}
	tx := a.Transaction
	if deferred := a.Kind == AckConsumed || (a.Kind == AckPoison && tx != nil && tx.xid == nil); !deferred || c.browsed != nil {
		tx = nil
	}
	if tx != nil {
		return tx.acknowledge(c, &a)
	}
	var few [8]*entry
	entries, err := c.pick(&a, nil, few[:0])
	if err != nil {
		return err
	}
	if c.browsed == nil && len(entries) > 0 {
		c.settle(&a, entries)
	}
	c.refill()
	return nil
}

// pick appends the entries that an acknowledgement names, and lets go of them unless
// they are only received or tx has them.
func (c *Consumer) pick(a *Ack, tx *Transaction, out []*entry) ([]*entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return out, fmt.Errorf("%w: the consumer %s has closed, and what it held has gone back", ErrUnknownDelivery, c.reader.info.ID)
	}
	last := c.find(a.Tag, a.ID, a.Destination, tx)
	if last == nil {
		name := fmt.Sprintf("delivery %d", a.Tag)
		if a.ID != (message.ID{}) {
			name = "message " + a.ID.String()
		}
		return out, fmt.Errorf("%w: the consumer %s does not hold %s; it was acknowledged already, or delivered before a reconnection", ErrUnknownDelivery, c.reader.info.ID, name)
	}
	first := last
	if a.Cumulative {
		first = c.head
		if a.First != (message.ID{}) {
			first = c.findFirst(a.First, last)
		}
		if first.Data.tag > last.Data.tag { // a client that sorts its prefetch by priority
			first, last = last, first
		}
	}
	end := last.Data.next
	for e, next := first, (*entry)(nil); e != end; e = next {
		next = e.Data.next
		switch {
		case e.Data.tx != nil:
		case a.Kind == AckReceived || tx != nil:
			if c.extendable {
				c.receive(e)
			}
			if e.Data.tx = tx; tx != nil {
				out = append(out, e)
			}
		default:
			c.letGo(e)
			c.acknowledged++
			out = append(out, e)
		}
	}
	c.hint = end
	return out, nil
}

// find returns the held entry that is named, searching from where the last acknowledgement ended.
func (c *Consumer) find(tag uint64, id message.ID, d message.Destination, tx *Transaction) *entry {
	byID := id != message.ID{}
	var sameID, again *entry
	for pass, from := range [2]*entry{c.hint, c.head} {
		for e := from; e != nil && (pass == 0 || e != c.hint); e = e.Data.next {
			switch {
			case !byID:
				if e.Data.tag == tag {
					return e
				}
			case !sameMessage(e.Message.ID, id):
			case e.Data.tx != nil:
				if e.Data.tx == tx { // a client names its whole batch each time that an XA branch is suspended
					again = e
				}
			case e.Data.tag == tag || (tag == 0 && (d.IsZero() || d == e.Message.Destination)):
				return e
			case sameID == nil || (d == e.Message.Destination && d != sameID.Message.Destination):
				sameID = e
			}
		}
	}
	return cmp.Or(sameID, again)
}

// findFirst returns where a range that ends at last begins: at the head, if id is not held.
func (c *Consumer) findFirst(id message.ID, last *entry) *entry {
	if sameMessage(c.head.Message.ID, id) && c.head.Data.tx == nil && !sameMessage(last.Message.ID, id) {
		return c.head
	}
	for e := last; e != nil; e = e.Data.prev {
		if sameMessage(e.Message.ID, id) {
			return e
		}
	}
	for e := last; e != nil; e = e.Data.next {
		if sameMessage(e.Message.ID, id) {
			return e
		}
	}
	return c.head
}

// sameMessage ignores Text where it can, because older wire formats do not carry it back.
func sameMessage(a, b message.ID) bool {
	return a.Sequence == b.Sequence && a.Producer == b.Producer && (a.Text == b.Text || a.Text == "" || b.Text == "")
}

func (c *Consumer) settle(a *Ack, entries []*entry) {
	info := c.reader.info
	switch a.Kind {
	case AckConsumed:
		eachRun(entries, func(m *mailbox, run []*entry) {
			m.mu.Lock()
			for _, e := range run {
				m.noticeConsumed(e, info)
				m.remove(e, consumed)
			}
			if len(m.notices) > 0 {
				m.dispatchAndUnlock()
			} else {
				m.mu.Unlock()
			}
		})
	case AckRequeue, AckRelease, AckDiscard:
		c.giveBack(a.Kind, entries)
	case AckPoison, AckExpired:
		w := c.conn.b.newBatch()
		for _, e := range entries {
			switch {
			case a.Kind == AckExpired:
				w.bury(e, info, expired, "")
			case (e.Redeliveries > 0 || e.Seq <= e.Data.box.inherited) && strings.Contains(a.Cause, suppressedDuplicate):
				w.settle(e, info, consumed)
			default:
				w.bury(e, info, deadLettered, a.Cause)
			}
		}
		w.commit(nil)
	case AckReceived:
	}
}

func (c *Consumer) giveBack(kind AckKind, entries []*entry) {
	var back []*entry
	for _, e := range entries {
		if m := e.Data.box; kind == AckDiscard && m.sub != nil {
			m.mu.Lock()
			m.remove(e, discarded)
			m.mu.Unlock()
			continue
		}
		if kind == AckRequeue {
			redeliver(e)
		}
		back = append(back, e)
	}
	restoreAll(back)
}
