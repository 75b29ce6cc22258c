package stomp

import (
	"fmt"

	"github.com/skeinmq/skein/node/internal/broker"
	wire "github.com/skeinmq/skein/proto/stomp"
)

// transaction is one BEGIN. The reader owns it. What it acknowledges stays held
// until it commits, so after an ABORT the client can acknowledge it again.
type transaction struct {
	tx       *broker.Transaction
	acked    map[*heldMessage]bool // true for an ACK, false for a NACK
	rejected []*heldMessage        // dead-lettered at the commit
}

// inBroker returns nil outside a transaction.
func (t *transaction) inBroker() *broker.Transaction {
	if t == nil {
		return nil
	}
	return t.tx
}

func (t *transaction) has(m *heldMessage) bool {
	if t == nil {
		return false
	}
	_, found := t.acked[m]
	return found
}

func (t *transaction) acknowledge(m *heldMessage, reject bool) error {
	if t.has(m) {
		return nil
	}
	t.acked[m] = !reject
	if reject {
		t.rejected = append(t.rejected, m)
		return nil
	}
	return m.consume(t.tx)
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
	s.transactions[name] = &transaction{tx: s.connection.Begin(), acked: map[*heldMessage]bool{}}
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
	for _, m := range t.rejected {
		// It fails only for a message that is held no longer, which needs no rejecting.
		_ = m.reject()
	}
	for m, consumed := range t.acked {
		s.held.drop(m, consumed && m.sub.mode == ackClient)
	}
	t.tx.Commit(reply.finish)
	return nil
}
