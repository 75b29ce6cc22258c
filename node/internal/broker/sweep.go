package broker

import (
	"context"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

const sweepBatch = 512

// sweep passes once over all that waits, in memory or not, and hands to take, in
// batches, up to limit entries that it wants (0 is no limit). They are then out.
// Expired messages are buried on the way.
func (m *mailbox) sweep(ctx context.Context, wants func(*message.Message) bool, limit int, take func([]*entry) error) error {
	m.mu.Lock()
	cursor := m.q.NewSweep(wants)
	m.sweeps++
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sweeps--
	}()
	for total := 0; limit <= 0 || total < limit; {
		if err := m.b.interrupted(ctx); err != nil {
			return err
		}
		size := sweepBatch
		if limit > 0 {
			size = min(size, limit-total)
		}
		m.mu.Lock()
		taken, blocked := m.q.Sweep(cursor, size)
		m.mu.Unlock()
		m.buryExpired()
		total += len(taken)
		switch {
		case len(taken) > 0:
			if err := take(taken); err != nil {
				return err
			}
		case blocked:
			m.loadPage(cursor)
		default:
			return nil
		}
	}
	return nil
}

func (b *Broker) interrupted(ctx context.Context) error {
	if b.closed() {
		return ErrClosed
	}
	return ctx.Err()
}

// noteExpiry makes sure that a sweep will come for msg. The caller holds mu.
func (m *mailbox) noteExpiry(msg *message.Message) {
	if msg.Expiration <= 0 {
		return
	}
	if m.earliest == 0 || msg.Expiration < m.earliest {
		m.earliest = msg.Expiration
	}
	if m.durable && !m.marks.expiring {
		m.marks.expiring = true
		m.touchMarks()
	}
	m.armExpiry()
}

// armExpiry sets the timer, if anything can expire. The caller holds mu.
func (m *mailbox) armExpiry() {
	period := m.policy.Load().ExpireMessagesPeriod
	if m.expiry == nil && m.earliest > 0 && period > 0 && !m.dropped && !m.b.closed() {
		m.expiry = time.AfterFunc(period, func() { m.b.spawn(m.expire) })
	}
}

func (m *mailbox) stopExpiry() {
	if m.expiry != nil {
		m.expiry.Stop()
	}
}

// expire searches the backlog, but only if something in it is due.
func (m *mailbox) expire() {
	m.mu.Lock()
	due := unixMilli() > m.earliest
	settled := !m.q.HasPending() // a sweep does not see what is pending
	if due && settled {
		m.earliest = 0
	}
	m.mu.Unlock()
	if due {
		refuse := func(msg *message.Message) bool {
			m.noteExpiry(msg)
			return false
		}
		if m.sweep(m.b.ctx, refuse, 0, nil) != nil {
			return
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.earliest == 0 && m.q.Out() == 0 && m.marks.expiring {
		m.marks.expiring = false
		m.touchMarks()
	}
	m.expiry = nil
	m.armExpiry()
}

// buryExpired dead-letters what the queue has found expired, and waits for the commit,
// so that a backlog cannot be read faster than it is buried.
func (m *mailbox) buryExpired() {
	m.mu.Lock()
	entries := m.q.TakeExpired()
	m.mu.Unlock()
	if len(entries) == 0 {
		return
	}
	w := m.b.newBatch()
	for _, e := range entries {
		w.bury(e, nil, expired, "")
	}
	// A failure has ended the broker, and the next master finds these expired again.
	_ = w.commitAndWait(m.b.ctx)
}
