package broker

import (
	"testing"

	"github.com/skeinmq/skein/proto/message"
)

func TestATransactionTakesEffectWholeOrNotAtAll(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(orders, 0, 3)
		in, out := c.open(want{Destination: orders, Prefetch: 1}), r.connect().consume(other)
		zero := in.expect("0")[0]
		tx := c.Begin()
		in.ackThrough(zero, tx)
		one := in.expect("1")[0]
		r.must(c.post(tx, c.message(other, "undone")).get())
		r.must(ask(tx.Rollback).get())
		r.refused(ask(tx.Commit).get(), ErrUnknownTransaction)

		tx = c.Begin()
		in.ackThrough(zero, tx)
		r.must(in.Ack(Ack{ID: zero.Message.ID, Cumulative: true, Transaction: tx}))
		c.post(tx, c.message(other, "done"))
		out.expect()
		r.must(ask(tx.Commit).get())
		out.expect("done")

		tx = c.Begin()
		in.ackThrough(one, tx)
		c.post(tx, c.message(other, "lost"))
		r.settle()
		r.disk.Pause()
		lost := ask(tx.Commit)
		r.crash()
		r.refused(lost.get(), ErrClosed)
		r.holds(orders, "1*", "2*")
		r.holds(other, "done*")
		r.empty()
	})
}

func TestARollbackReturnsMessagesToTheQueueIfAskedOrIfTheConsumerHasGone(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.send(orders, "m")
		in, err := c.tryOpen(want{Destination: orders, Prefetch: 1}, ConsumerOptions{RedeliverOnRollback: true})
		r.must(err)
		tx := c.Begin()
		in.ackThrough(in.expect("m")[0], tx)
		r.must(ask(tx.Rollback).get())
		tx = c.Begin()
		in.ackThrough(in.expect("m*")[0], tx)
		in.Close(SeenNone)
		r.holds(orders)
		c.Abort()
		r.holds(orders, "m**")
	})
}

func TestARefusalMakesATransactionRollbackOnly(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		in := c.consume(other)
		for name, spoil := range map[string]func(*Transaction) (got, want error){
			"too large": func(tx *Transaction) (error, error) {
				return c.post(tx, c.message(orders, "large", padded(20_000))).get(), ErrLimit
			},
			"bad destination": func(tx *Transaction) (error, error) {
				return c.post(tx, c.message(message.NewQueue("A::b"), "misdirected")).get(), ErrInvalidDestination
			},
			"stale acknowledgement": func(tx *Transaction) (error, error) {
				return in.Ack(Ack{Tag: 7, Transaction: tx}), ErrUnknownDelivery
			},
		} {
			tx := c.Begin()
			c.post(tx, c.message(orders, name))
			r.refused(spoil(tx))
			r.refused(ask(tx.Commit).get(), ErrRolledBack)
		}
		r.holds(orders)
	}, func(o *Options) { o.Config.Limits.MaxTransactionSize = 10_000 })
}

func prepare(tx *Transaction) (readOnly bool, err error) {
	err = ask(func(done func(error)) {
		tx.Prepare(func(ro bool, err error) {
			readOnly = ro
			done(err)
		})
	}).get()
	return readOnly, err
}

func TestPreparedBranchesAreInvisibleUntilTheyAreFinished(t *testing.T) {
	for name, interrupt := range map[string]func(*rig, *client){
		"on the same master": func(_ *rig, c *client) { c.Abort() },
		"after a takeover":   func(r *rig, _ *client) { r.crash() },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(r *rig) {
				c := r.connect()
				c.fill(orders, 0, 2)
				in := c.consume(orders)
				xids := []XID{{-1, "a\xff", "1"}, {7, "b", ""}}
				for i, d := range in.expect("0", "1") {
					tx, err := c.BeginXA(xids[i])
					r.must(err)
					r.must(in.Ack(Ack{Tag: d.Tag, Transaction: tx}))
					c.post(tx, c.message(other, "result "+d.Message.CorrelationID))
					_, err = prepare(tx)
					r.must(err)
					r.refused(c.post(tx, c.message(other, "too late")).get(), ErrIllegalState)
				}
				open, err := c.BeginXA(XID{Global: "open"})
				r.must(err)
				c.post(open, c.message(other, "never prepared"))
				interrupt(r, c)

				c = r.connect()
				r.equal(c.Recover(), xids)
				r.holds(orders)
				r.holds(other)
				_, err = c.XA(XID{Global: "open"})
				r.refused(err, ErrUnknownTransaction)
				first, err := c.XA(xids[0])
				r.must(err)
				r.must(ask(first.Commit).get())
				second, err := c.XA(xids[1])
				r.must(err)
				r.must(ask(second.Rollback).get())
				r.settle()
				interrupt(r, c)
				r.equal(r.Totals().Prepared, 0)
				r.holds(orders, "1*")
				r.holds(other, "result 0")
				r.empty()
			})
		})
	}
}

func TestAnEmptyBranchIsReadOnlyAndALocalTransactionCannotBePrepared(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		tx, err := c.BeginXA(XID{Global: "g"})
		r.must(err)
		readOnly, err := prepare(tx)
		r.equal([]any{readOnly, err, c.Recover()}, []any{true, nil, []XID{}})
		_, err = prepare(c.Begin())
		r.refused(err, ErrIllegalState)
	})
}
