package broker

import (
	"context"
	"fmt"

	"github.com/skeinmq/skein/proto/message"
)

// browseBudget is about how many messages one call of Browse examines.
const browseBudget = 20_000

// CloseConnection evicts a connection, and reports whether there was one.
func (b *Broker) CloseConnection(id string) bool {
	b.mu.Lock()
	c := b.connections[id]
	b.mu.Unlock()
	if c != nil {
		c.evict(fmt.Errorf("%w: an operator has closed it", ErrClosed))
	}
	return c != nil
}

// stored makes a change to the registry, and waits until the store has it.
func (b *Broker) stored(ctx context.Context, change func() error) error {
	b.mu.Lock()
	err := b.interrupted(ctx)
	if err == nil {
		err = change()
	}
	b.mu.Unlock()
	if err != nil {
		return err
	}
	w := b.newBatch()
	w.ordered = true
	return w.commitAndWait(ctx)
}

// CreateDestination creates a queue or topic and waits until that is stored.
func (b *Broker) CreateDestination(ctx context.Context, d message.Destination) error {
	members, err := b.literal(d)
	if err != nil {
		return err
	}
	return b.stored(ctx, func() error {
		for _, member := range members {
			if _, err := b.ensureAddress(member, false); err != nil {
				return err
			}
		}
		return nil
	})
}

// RemoveDestination removes a queue or topic that has no consumer, and waits until that is stored.
func (b *Broker) RemoveDestination(ctx context.Context, d message.Destination) error {
	return b.stored(ctx, func() error {
		if a := b.addresses.get(d); a != nil {
			return b.destroy(a)
		}
		return fmt.Errorf("%w: %s does not exist", ErrInvalidDestination, d)
	})
}

// RemoveSubscription removes a durable subscription that has no consumer, and waits until that is stored.
func (b *Broker) RemoveSubscription(ctx context.Context, key message.SubscriptionKey) error {
	return b.stored(ctx, func() error { return b.unsubscribe(key, nil) })
}

// queue finds a queue, or a shared subscription by its full name.
func (b *Broker) queue(d message.Destination) (*mailbox, error) {
	if a := b.addresses.get(d); a != nil && a.box != nil {
		return a.box, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := b.named[message.SubscriptionKey{Name: d.Name}]; s != nil {
		return s.box, nil
	}
	return nil, fmt.Errorf("%w: %s is no queue that exists; list the queues to see their names", ErrInvalidDestination, d)
}

// Browse returns up to limit messages of a queue that match (nil is all), in order of
// delivery, from a cursor ("" is the head). It examines a bounded number, so a page may
// be short although next is not "", which is the end.
func (b *Broker) Browse(queue message.Destination, cursor string, limit int, match func(*message.Message) bool) (page []Browsed, next string, err error) {
	m, err := b.queue(queue)
	if err != nil {
		return nil, "", err
	}
	at := queueHead
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, "%d-%d", &at.lane, &at.seq); err != nil || at.lane < 0 || at.lane > queueHead.lane {
			return nil, "", fmt.Errorf("%w: %q is no cursor; pass the one that the previous page returned", ErrIllegalState, cursor)
		}
	}
	format := func(p position) string { return fmt.Sprintf("%d-%d", p.lane, p.seq) }
	until, size := m.lastSeq(), 0
	for examined := 0; at.lane >= 0; {
		if examined >= browseBudget {
			return page, format(at), nil
		}
		var seen []glimpse
		if seen, at, err = m.peek(at, until); err != nil {
			return nil, "", err
		}
		examined += max(len(seen), peekBatch/4)
		for _, g := range seen {
			if match != nil && !match(g.Message) {
				continue
			}
			if len(page) >= max(1, limit) || size > 4*storedWindow {
				return page, format(g.at), nil
			}
			page = append(page, m.complete(g))
			size += page[len(page)-1].Message.Size()
		}
	}
	return page, "", nil
}

// Purge deletes the selected messages and returns their number.
func (b *Broker) Purge(ctx context.Context, queue message.Destination, s Selection) (int, error) {
	return b.drain(ctx, queue, s, nil)
}

// Move sends the selected messages to another destination. Each is moved atomically.
func (b *Broker) Move(ctx context.Context, queue, to message.Destination, s Selection) (int, error) {
	if err := b.checkTarget(queue, to); err != nil {
		return 0, err
	}
	return b.drain(ctx, queue, s, func(m *message.Message) *message.Message { return resent(m, to) })
}

// Retry moves the selected dead letters back to where they came from. Messages with
// no original destination stay, as do those whose temporary destination has gone.
func (b *Broker) Retry(ctx context.Context, queue message.Destination, s Selection) (int, error) {
	match := s.Match
	s.Match = func(m *message.Message) bool {
		home := m.OriginalDestination
		if _, dead := m.Properties.Get("dlqDeliveryFailureCause"); !dead || home.IsZero() || (match != nil && !match(m)) {
			return false
		}
		_, err := b.sendable(home)
		return err == nil && (!home.IsTemporary() || b.addresses.get(home) != nil)
	}
	return b.drain(ctx, queue, s, func(m *message.Message) *message.Message {
		again := resent(m, m.OriginalDestination)
		again.OriginalDestination, again.Expiration = message.Destination{}, 0
		again.Properties = again.Properties.Without("dlqDeliveryFailureCause", "originalExpiration", "originalDeliveryMode")
		return again
	})
}

func (b *Broker) checkTarget(from, to message.Destination) error {
	if from == to {
		return fmt.Errorf("%w: %s is both source and target; name another target", ErrInvalidDestination, to)
	}
	members, err := b.literal(to)
	for _, d := range members {
		if _, err := b.address(d, false); err != nil {
			return err
		}
	}
	return err
}

// resent returns the copy of m that starts afresh at another destination.
func resent(m *message.Message, to message.Destination) *message.Message {
	again := m.Clone()
	again.Destination, again.Redeliveries, again.Route = to, 0, nil
	return again
}

// drain removes the selected messages and, unless replace is nil, sends what it makes of each.
func (b *Broker) drain(ctx context.Context, queue message.Destination, s Selection, replace func(*message.Message) *message.Message) (n int, err error) {
	m, err := b.queue(queue)
	if err != nil {
		return 0, err
	}
	err = m.sweep(ctx, s.Match, s.Limit, func(entries []*entry) error {
		w := b.newBatch()
		for _, e := range entries {
			if replace != nil {
				w.routeAlways(replace(m.whole(e)))
			}
			w.settle(e, nil, consumed)
		}
		return s.commit(w, &n, len(entries))
	})
	return n, err
}

// commit waits for a batch whatever the caller's context, so that the count is exact.
func (s Selection) commit(w *batch, total *int, n int) error {
	if err := w.commitAndWait(context.Background()); err != nil {
		return err
	}
	if *total += n; s.Progress != nil && n > 0 {
		s.Progress(*total)
	}
	return nil
}

// Copy sends copies of the selected messages to another destination.
func (b *Broker) Copy(ctx context.Context, queue, to message.Destination, s Selection) (n int, err error) {
	m, err := b.queue(queue)
	if err == nil {
		err = b.checkTarget(queue, to)
	}
	if err != nil {
		return 0, err
	}
	until := m.lastSeq()
	for at := queueHead; at.lane >= 0 && (s.Limit <= 0 || n < s.Limit); {
		if err := b.interrupted(ctx); err != nil {
			return n, err
		}
		if err := b.store.Full(); err != nil {
			return n, fmt.Errorf("%w for more copies: %w", ErrNoSpace, err)
		}
		var seen []glimpse
		if seen, at, err = m.peek(at, until); err != nil {
			return n, err
		}
		w, copied := b.newBatch(), 0
		for _, g := range seen {
			if !g.InFlight && (s.Limit <= 0 || n+copied < s.Limit) && (s.Match == nil || s.Match(g.Message)) {
				w.routeAlways(resent(m.complete(g).Message, to))
				copied++
			}
		}
		if err := s.commit(w, &n, copied); err != nil {
			return n, err
		}
	}
	return n, nil
}
