package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/node/internal/broker/queue"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// attend does what may not be done under the queue's lock: it reads pages, buries
// expired messages and raises events. It runs only while there is such work.
func (m *mailbox) attend() {
	for {
		m.mu.Lock()
		notices := m.notices
		if !m.needsAttention() || m.b.closed() {
			m.attended = false
			m.mu.Unlock()
			return
		}
		m.notices = nil
		m.mu.Unlock()
		for _, e := range notices {
			m.b.observer.Observe(e, State{})
		}
		m.buryExpired()
		m.loadPage(nil)
	}
}

// loadPage reads the page that a cursor waits for, or with nil that some consumer
// does, and reports whether there was one.
func (m *mailbox) loadPage(c *queue.Cursor[entryData]) bool {
	m.pageMu.Lock()
	defer m.pageMu.Unlock()
	m.mu.Lock()
	page, ok := m.q.BeginPage(c)
	spilled := m.spilled
	m.mu.Unlock()
	if !ok {
		return false
	}
	entries, reached, err := m.read(page.Lane, page.From, page.End, spilled)
	if err != nil {
		_ = m.b.fail(err)
		return false
	}
	m.mu.Lock()
	defer m.dispatchAndUnlock()
	if m.dropped {
		return false
	}
	var room int64
	if c == nil {
		room = min(storedWindow-m.q.ReadyBytes(), m.meter.spare(), m.b.memory.spare())
	}
	for _, e := range m.q.EndPage(page, entries, reached, room) {
		m.b.charge(e.Data.charge, m.meter, e.Size, 1)
	}
	return true
}

// unload frees what was read ahead for consumers that have gone, which could otherwise
// add up to the whole backlog. The caller holds mu.
func (m *mailbox) unload() {
	window := int64(2 * storedWindow)
	if m.meter.spare() == 0 || m.b.memory.spare() == 0 {
		window = smallWindow
	}
	if m.sweeps == 0 && m.q.ReadyBytes() > window {
		for _, e := range m.q.Unload() {
			m.b.uncharge(e)
		}
	}
}

// read returns what the store and the spill hold of a lane in [from, reached), in
// order. Each entry has a charge that is not yet made.
func (m *mailbox) read(lane uint8, from, end uint64, spilled bool) (entries []*entry, reached uint64, err error) {
	reached = end
	for _, source := range []place{inStore, inSpill} {
		if (source == inStore && !m.durable) || (source == inSpill && !spilled) {
			continue
		}
		limit := store.Limit{Bytes: pageBytes}
		found, err := m.b.reader(source).Scan(nil, store.Key{Queue: m.id, Lane: lane, Seq: from}, limit)
		if err != nil {
			return nil, 0, fmt.Errorf("reading %s: %w", m.dest, err)
		}
		size := 0
		for _, each := range found {
			if size += int(each.Size); each.Seq >= reached {
				break
			}
			e, err := m.decode(each, source)
			if err != nil {
				return nil, 0, err
			}
			entries = append(entries, e)
		}
		if limit.Reached(len(found), size) {
			reached = min(reached, found[len(found)-1].Seq+1)
		}
	}
	if m.durable && spilled {
		slices.SortFunc(entries, bySeq)
		entries = slices.DeleteFunc(entries, func(e *entry) bool { return e.Seq >= reached })
	}
	return entries, reached, nil
}

func bySeq(a, b *entry) int { return cmp.Compare(a.Seq, b.Seq) }

func (b *Broker) reader(source place) store.Reader {
	if source == inSpill {
		return b.spill
	}
	return b.store
}

func (m *mailbox) decode(stored store.Entry, source place) (*entry, error) {
	msg, err := message.Decode(stored.Data)
	redeliveries, topic, metaErr := decodeMeta(stored.Meta)
	if err = cmp.Or(err, metaErr); err != nil {
		return nil, fmt.Errorf("%w: message %d of %s: %w", store.ErrDamaged, stored.Seq, m.dest, err)
	}
	if m.sub == nil {
		readdress(msg, m.dest)
	} else if !topic.IsZero() {
		readdress(msg, topic)
	}
	redeliveries = max(redeliveries, msg.Redeliveries)
	if m.inheritedMarks != nil && stored.Seq <= m.inheritedMarks.delivered[stored.Lane] {
		redeliveries = max(redeliveries, msg.Redeliveries+1)
	}
	both := &chargedEntry{entry: entry{
		Message: msg, Seq: stored.Seq, Lane: stored.Lane, Size: int64(stored.Size), Redeliveries: redeliveries, OnDisk: true,
		Data: entryData{box: m, body: stored.Body, place: source, readdressed: !topic.IsZero()},
	}}
	both.entry.Data.charge = &both.charge
	return &both.entry, nil
}

// readdress makes m the copy that a composite or virtual destination sends to d.
func readdress(m *message.Message, d message.Destination) {
	if m.Destination != d {
		m.OriginalDestination, m.Destination = cmp.Or(m.OriginalDestination, m.Destination), d
	}
}

// shed drops from memory the body of an entry that has gone to a consumer, if memory
// is exhausted and the disk has it. Prefetches could otherwise pass any limit.
func (m *mailbox) shed(e *entry) {
	if !e.OnDisk || len(e.Message.Body) < shedBodyBytes || !m.b.memory.full() {
		return
	}
	headers := *e.Message
	headers.Body = nil
	// The headers share one buffer with the body, so they are copied through their encoding.
	if light, err := message.Decode(message.Append(nil, &headers)); err == nil {
		e.Message, e.Data.shed = light, true
		m.b.uncharge(e)
	}
}

// whole returns an entry's message with its body.
func (m *mailbox) whole(e *entry) *message.Message {
	if !e.Data.shed {
		return e.Message
	}
	return m.reread(e.Message, e.Data.place, e.Data.body)
}

func (m *mailbox) reread(headers *message.Message, source place, body store.BodyID) *message.Message {
	data, err := m.b.reader(source).Body(body)
	if errors.Is(err, store.ErrNotFound) { // it has been consumed, or its queue removed
		return headers
	}
	var msg *message.Message
	if err == nil {
		msg, err = message.Decode(data)
	}
	if err != nil {
		_ = m.b.fail(fmt.Errorf("reading a message of %s: %w", m.dest, err))
		return headers
	}
	readdress(msg, headers.Destination)
	return msg
}

// catchUp returns once no consumer of the queue is waiting for the disk.
func (m *mailbox) catchUp(done func() bool) {
	for !done() && !m.b.closed() && m.loadPage(nil) {
		m.buryExpired()
	}
}
