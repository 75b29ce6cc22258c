package client

import (
	"context"
	"errors"

	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

// Transaction makes sends and acknowledgements take effect together or not at all.
// Its steps do not wait for the broker. If any step fails, here or there, Commit rolls
// back and returns that failure.
type Transaction struct {
	client *Client

	// Guarded by client.mu.
	id      int64 // 0 until the first step
	epoch   uint64
	failure error
	ended   bool
}

// Begin starts a transaction. End it with Commit or Rollback.
func (c *Client) Begin() *Transaction { return &Transaction{client: c} }

// joinLocked ties the transaction to the present stream, or says why it can take no more steps.
func (t *Transaction) joinLocked() error {
	c := t.client
	switch {
	case t.ended:
		return ErrClosed
	case c.err != nil:
		return c.err
	case t.id == 0:
		t.id, t.epoch = c.numberLocked(), c.epoch
	case t.epoch != c.epoch:
		return ErrInterrupted
	}
	return nil
}

func (t *Transaction) noteLocked(err error) error {
	if t.failure == nil {
		t.failure = err
	}
	return err
}

// Send adds a message to the transaction.
func (t *Transaction) Send(ctx context.Context, to Destination, m Message) error {
	_, err := t.client.send(ctx, to, m, func(action *skeinv1.Send) (onLoss, error) {
		err := t.joinLocked()
		action.Transaction = t.id
		return interrupt, err
	})
	t.client.mu.Lock()
	defer t.client.mu.Unlock()
	return t.noteLocked(err)
}

// Ack adds the consumption of a delivery, which must have come through the same client.
func (t *Transaction) Ack(d *Delivery) error {
	c := t.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if d.consumer.client != c {
		return t.noteLocked(invalid("message %s came through another client; begin the transaction on that one", d.ID))
	}
	if err := t.joinLocked(); err != nil {
		return t.noteLocked(err)
	}
	command, err := d.commandLocked(&skeinv1.Acknowledge{Outcome: skeinv1.Outcome_OUTCOME_CONSUMED, Transaction: t.id})
	if err == nil {
		c.queueLocked(command)
	}
	return t.noteLocked(err)
}

// Commit returns nil once all steps are replicated. After ErrInDoubt, or the end of ctx,
// the outcome is unknown; after any other error nothing has taken effect.
func (t *Transaction) Commit(ctx context.Context) error { return t.end(ctx, true) }

// Rollback discards the sends, and releases the acknowledged messages for redelivery.
// It does nothing to a transaction that has ended, so it can be deferred.
func (t *Transaction) Rollback(ctx context.Context) error {
	if err := t.end(ctx, false); !errors.Is(err, ErrClosed) && !errors.Is(err, ErrInterrupted) {
		return err
	}
	return nil
}

func (t *Transaction) end(ctx context.Context, commit bool) error {
	c := t.client
	c.mu.Lock()
	err := t.joinLocked()
	t.ended = true
	if err != nil {
		c.mu.Unlock()
		return err
	}
	failure, loss := t.failure, succeed
	action := &skeinv1.EndTransaction{Transaction: t.id, Commit: commit && failure == nil}
	if action.Commit {
		loss = doubt
	}
	k := c.startLocked(&skeinv1.Command{Action: &skeinv1.Command_EndTransaction{EndTransaction: action}}, loss)
	c.mu.Unlock()
	err = k.wait(ctx)
	if commit && failure != nil {
		return failure
	}
	return err
}
