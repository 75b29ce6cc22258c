// Package broker is the JMS core: addresses, queues, dispatch, transactions and
// flow control. It knows no socket, no Raft and no advisory topic's name. It is
// not offered to users.
//
// Invariants:
//
//   - A persistent message is confirmed, and can be delivered, only after the store
//     has committed it to all of its queues.
//   - Nothing is confirmed by a node that may have been deposed.
//   - No call from a client waits for a commit or for space; it ends in a callback.
//     Callbacks run with no lock of the broker held, on the caller's goroutine or on
//     another, and must not block. Sinks and filters do run under locks.
//   - What a producer sends to one destination, alone or in a composite, reaches each
//     queue in the order that it was sent.
//
// A Broker serves one term as master and is then discarded.
//
// Locks are taken in this order: Broker.mu (who and what exists; never taken for a
// message to a destination that exists), journal.mu, mailbox.mu, Consumer.mu. The locks
// of a transaction, a resend history, a topic's recent messages, the holds and a queue's paging come before those
// of them that they need, and are never taken under them. Every other lock is held only
// around its own fields.
//
// The queue itself is a state machine in package queue. A mailbox gives it a lock and a
// disk, a batch is one atomic change to several, and the journal submits batches in order.
package broker
