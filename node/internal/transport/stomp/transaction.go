package stomp

import (
	"cmp"
	"fmt"

	"github.com/skeinmq/skein/node/internal/broker"
	wire "github.com/skeinmq/skein/proto/stomp"
)

// transaction is one BEGIN. The reader owns it until COMMIT. What it acknowledges stays held
// until it commits, so after an ABORT the client can acknowledge it again.
type transaction struct {
	tx       *broker.Transaction
	settled  map[*heldMessage]string // the command: ACK or NACK
	rejected []*heldMessage          // dead-lettered at the commit
	spoiled  error                   // why it can no longer commit
}

// inBroker returns nil outside a transaction.
func (t *transaction) inBroker() *broker.Transaction {
	if t == nil {
		return nil
	}
	return t.tx
}

// spoil records that a frame naming t, which may be nil, was refused. A
// pipelined COMMIT must not then commit the rest without that send.
func (t *transaction) spoil(command string, cause error) {
	if t != nil && command == "SEND" && t.spoiled == nil {
		t.spoiled = fmt.Errorf("%w, because one of its sends was refused: %w", broker.ErrRolledBack, cause)
	}
}

func (t *transaction) has(m *heldMessage) bool { return t != nil && t.settled[m] != "" }

func (t *transaction) consumes(m *heldMessage) bool { return t.settled[m] == "ACK" }

// acknowledge adds an ACK or a NACK. A cumulative one is taken apart, so that
// it passes over what the transaction has rejected.
func (t *transaction) acknowledge(held *heldMessages, m *heldMessage, reject bool) error {
	switch {
	case t.has(m):
		return nil
	case reject:
		t.settled[m], t.rejected = "NACK", append(t.rejected, m)
		return nil
	}
	for _, each := range held.coveredBy(m, t) {
		t.settled[each] = "ACK"
		if err := each.sub.consumer.Ack(broker.Ack{Kind: broker.AckConsumed, Tag: each.tag, Transaction: t.tx}); err != nil {
			return err
		}
	}
	return nil
}

// transactionOf returns the transaction that f names, or nil if it names none.
func (s *session) transactionOf(f *wire.Frame) (*transaction, error) {
	name := f.Get("transaction")
	t := s.transactions[name]
	if name != "" && t == nil {
		return nil, wire.Errorf("there is no transaction %.100q; send BEGIN first", name)
	}
	return t, nil
}

func (s *session) begin(f *wire.Frame) error {
	name, err := f.Require("transaction")
	switch {
	case err != nil:
		return err
	case s.transactions[name] != nil:
		return wire.Errorf("the transaction %.100q has begun already; choose another name", name)
	case len(s.transactions) >= maxTransactions:
		return fmt.Errorf("%w: a connection has at most %d open transactions; commit or abort some", broker.ErrLimit, maxTransactions)
	}
	s.transactions[name] = &transaction{tx: s.connection.Begin(), settled: map[*heldMessage]string{}}
	s.replies.expect(f.Get("receipt")).finish(nil)
	return nil
}

func (s *session) endTransaction(f *wire.Frame) error {
	name, err := f.Require("transaction")
	if err != nil {
		return err
	}
	t, err := s.transactionOf(f)
	if err != nil {
		return err
	}
	delete(s.transactions, name)
	reply := s.replies.expect(f.Get("receipt"))
	if f.Command == "ABORT" {
		t.tx.Rollback(reply.finish)
		return nil
	}
	if t.spoiled != nil {
		t.tx.Rollback(func(err error) { reply.finish(cmp.Or(err, t.spoiled)) })
		return nil
	}
	t.tx.Commit(func(err error) {
		if err != nil || len(t.settled) == 0 {
			reply.finish(err)
			return
		}
		for _, m := range t.rejected {
			// It fails only for a message that is held no longer, which the broker has taken back.
			_ = m.reject()
		}
		for m := range t.settled {
			s.held.drop(m, false)
		}
		if len(t.rejected) == 0 {
			reply.finish(nil)
		} else {
			s.connection.Flush(reply.finish)
		}
	})
	return nil
}
