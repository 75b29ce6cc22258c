package rpc

import (
	"fmt"

	"github.com/skeinmq/skein/node/internal/broker"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

const maxTransactions = 10_000 // open at once on one connection

// transaction is nil for a command outside of any.
type transaction struct {
	open    *broker.Transaction
	failure error // of a step that never reached the broker
}

func (t *transaction) inBroker() *broker.Transaction {
	if t == nil {
		return nil
	}
	return t.open
}

// note makes a failed step fail the commit, and returns err.
func (t *transaction) note(err error) error {
	if t != nil && t.failure == nil {
		t.failure = err
	}
	return err
}

// transaction finds or begins a transaction. Its failure must end the stream, or a
// later step could begin the transaction anew, without the step that failed.
func (c *session) transaction(id int64) (*transaction, error) {
	tx := c.transactions[id]
	if tx == nil && id != 0 {
		if len(c.transactions) == maxTransactions {
			c.leaving = true
			c.abort()
			return nil, fmt.Errorf("%w: %d transactions are open on this connection; end them", broker.ErrLimit, maxTransactions)
		}
		tx = &transaction{open: c.conn.Begin()}
		c.transactions[id] = tx
	}
	return tx, nil
}

func (c *session) endTransaction(id uint64, end *skeinv1.EndTransaction) {
	tx := c.transactions[end.GetTransaction()]
	delete(c.transactions, end.GetTransaction())
	answer := func(err error) { c.out.answer(id, err) }
	switch {
	case tx == nil: // it has no steps
		answer(nil)
	case !end.GetCommit():
		tx.open.Rollback(answer)
	case tx.failure != nil:
		tx.open.Rollback(func(error) {
			answer(fmt.Errorf("%w: %s", broker.ErrRolledBack, statusOf(tx.failure).Message()))
		})
	default:
		tx.open.Commit(answer)
	}
}
