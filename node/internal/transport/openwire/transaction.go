package openwire

import (
	"fmt"

	"github.com/skeinmq/skein/node/internal/broker"
	wire "github.com/skeinmq/skein/proto/openwire"
)

// maxOpenTransactions bounds a client's local transactions. It needs one a session.
const maxOpenTransactions = 100_000

// Votes of XAResource.prepare.
const (
	voteCommit   = 0
	voteReadOnly = 3
)

func xidOf(id wire.Object) broker.XID {
	return broker.XID{Format: int32(id.Value), Global: id.Name, Branch: id.Branch}
}

// transaction finds an open transaction, or returns nil for no ID.
func (who *client) transaction(id wire.Object) (*broker.Transaction, error) {
	switch id.Kind {
	case wire.KindXATx:
		return who.XA(xidOf(id))
	case wire.KindLocalTx:
		if tx := who.transactions[id.Value]; tx != nil {
			return tx, nil
		}
		return nil, fmt.Errorf("%w: TX:%s:%d has not been started, or has ended", broker.ErrUnknownTransaction, id.Name, id.Value)
	}
	return nil, nil
}

func (c *socket) transact(v *wire.TransactionInfo) {
	done := c.later(v.Header)
	if v.ID.Kind == wire.KindXATx || v.Op == wire.Recover {
		done = c.laterXA(v.Header, done)
	}
	who, err := c.client(v.Connection)
	switch {
	case err != nil:
		done(err)
	case v.Op == wire.Recover:
		c.unanswered.Add(-1)
		c.Send(recovered(v.Header, who.Recover()))
	case v.ID.Kind == 0 || v.Op > wire.End:
		done(fmt.Errorf("%w: a TransactionInfo needs a transaction ID and a known operation", broker.ErrIllegalState))
	case v.Op == wire.Begin && v.ID.Kind == wire.KindXATx:
		done(c.beginXA(who, xidOf(v.ID), v.CommandID))
	case v.Op == wire.Begin:
		done(who.begin(v.ID))
	case v.Op == wire.End: // the client alone tracks which thread is in a branch
		done(nil)
	case v.Op == wire.Prepare && who.repeats(v.ID):
		who.Flush(func(err error) { c.vote(v.Header, voteCommit, err, done) })
	default:
		c.complete(who, v, done)
	}
}

func (who *client) begin(id wire.Object) error {
	if who.transactions[id.Value] != nil { // a failover client may repeat itself
		return nil
	}
	if len(who.transactions) >= maxOpenTransactions {
		return fmt.Errorf("%w: %d transactions are open on this connection; commit or roll back some", broker.ErrLimit, maxOpenTransactions)
	}
	if who.transactions == nil {
		who.transactions = map[int64]*broker.Transaction{}
	}
	who.transactions[id.Value] = who.Begin()
	return nil
}

// repeats reports whether id names a branch whose work the broker has already.
func (who *client) repeats(id wire.Object) bool {
	return id.Kind == wire.KindXATx && who.repeated[xidOf(id)]
}

func (c *socket) complete(who *client, v *wire.TransactionInfo, done func(error)) {
	if v.ID.Kind == wire.KindXATx {
		delete(who.repeated, xidOf(v.ID))
		if v.Op == wire.CommitTwoPhase {
			c.commitPrepared(who, xidOf(v.ID), v.CommandID, done)
			return
		}
	}
	tx, err := who.transaction(v.ID)
	if v.ID.Kind == wire.KindLocalTx {
		switch {
		case v.Op == wire.Prepare:
			err = fmt.Errorf("%w: only an XA transaction can be prepared", broker.ErrIllegalState)
		case err != nil && v.Op == wire.Rollback: // it was lost in a failover, which undid it
			done(nil)
			return
		case err != nil:
			err = fmt.Errorf("%w: %w", broker.ErrRolledBack, err)
		default:
			delete(who.transactions, v.ID.Value)
		}
	}
	switch {
	case err != nil:
		done(err)
	case v.Op == wire.Prepare:
		tx.Prepare(func(readOnly bool, err error) {
			result := int32(voteCommit)
			if readOnly {
				result = voteReadOnly
			}
			c.vote(v.Header, result, err, done)
		})
	case v.Op == wire.Rollback, v.Op == wire.Forget:
		tx.Rollback(done)
	default:
		tx.Commit(done)
	}
}

// vote answers a Prepare, through fail if there is an error.
func (c *socket) vote(request wire.Header, result int32, err error, fail func(error)) {
	if err != nil {
		fail(err)
		return
	}
	c.unanswered.Add(-1)
	c.Send(&wire.IntegerResponse{Response: wire.Response{Correlation: request.CommandID}, Result: result})
}

// laterXA makes a callback report failures as XAExceptions.
func (c *socket) laterXA(request wire.Header, done func(error)) func(error) {
	return func(err error) {
		if err == nil {
			done(nil)
			return
		}
		c.unanswered.Add(-1)
		c.refuse(request, err, xaExceptionFor(err))
	}
}

func recovered(request wire.Header, prepared []broker.XID) *wire.DataArrayResponse {
	response := &wire.DataArrayResponse{Response: wire.Response{Correlation: request.CommandID}}
	for _, xid := range prepared {
		response.Transactions = append(response.Transactions,
			wire.Object{Kind: wire.KindXATx, Value: int64(xid.Format), Name: xid.Global, Branch: xid.Branch})
	}
	return response
}
