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
	tx      *broker.Transaction
	claims  []*heldMessage // what it has acknowledged or rejected
	spoiled error          // why it can no longer commit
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
	s.transactions[name] = &transaction{tx: s.connection.Begin()}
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
	finish := func(committed bool, err error) {
		s.held.release(t.claims, committed)
		reply.finish(err)
	}
	switch {
	case f.Command == "ABORT":
		t.tx.Rollback(func(err error) { finish(false, err) })
	case t.spoiled != nil:
		t.tx.Rollback(func(err error) { finish(false, cmp.Or(err, t.spoiled)) })
	default:
		t.tx.Commit(func(err error) { finish(err == nil, err) })
	}
	return nil
}
