package broker

import (
	"cmp"
	"slices"

	"github.com/skeinmq/skein/proto/message"
)

type snapshot struct {
	Counters
	depth, bytes, inFlight int64
	consumers, groups      int
}

func (m *mailbox) snapshot() snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return snapshot{m.counters, m.q.Waiting() + m.q.Out(), m.q.Bytes(), m.q.Out(), len(m.q.Attached()), m.q.Groups()}
}

// Destinations describes every queue and topic, in no order.
func (b *Broker) Destinations() []DestinationView {
	b.mu.Lock()
	views := make([]DestinationView, 0, b.destinationCount())
	addresses := make([]*address, 0, cap(views))
	for _, ofKind := range b.byKind {
		for a := range ofKind {
			addresses, views = append(addresses, a), append(views, b.counted(a))
		}
	}
	b.mu.Unlock()
	for i, a := range addresses {
		b.describe(a, &views[i])
	}
	return views
}

// Destination describes one queue or topic.
func (b *Broker) Destination(d message.Destination) (DestinationView, bool) {
	a := b.addresses.get(d)
	if a == nil {
		return DestinationView{}, false
	}
	b.mu.Lock()
	v := b.counted(a)
	b.mu.Unlock()
	b.describe(a, &v)
	return v, true
}

// counted is the part of a view that needs mu. Browsers and a bridge's demand for a topic attach to no queue.
func (b *Broker) counted(a *address) DestinationView {
	return DestinationView{Destination: a.dest, Producers: b.producerCounts[a.dest], Consumers: b.consumerCounts[a.dest]}
}

func (b *Broker) describe(a *address, v *DestinationView) {
	attached := 0
	add := func(s snapshot) {
		v.Dispatched += s.Dispatched
		v.Dequeued += s.Dequeued
		v.Expired += s.Expired
		v.DeadLettered += s.DeadLettered
		v.Discarded += s.Discarded
		v.Depth += s.depth
		v.Bytes += s.bytes
		v.InFlight += s.inFlight
		v.Groups += s.groups
		attached += s.consumers
	}
	v.Enqueued = a.published.Load()
	if a.box != nil {
		s := a.box.snapshot()
		add(s)
		v.Enqueued = s.Enqueued
	}
	for _, s := range a.subscribers.load() {
		add(s.box.snapshot())
	}
	v.Consumers = max(v.Consumers, attached)
	v.MemoryUsed, v.MemoryLimit, v.HeldSends = a.memory.used.Load(), a.memory.limit.Load(), int(a.heldSends.Load())
	v.DeadLetter, v.Virtual = isDeadLetterQueue(b.Config(), a.dest), b.routeOf(a) != nil
}

// Consumers describes the consumers that d's messages can reach, or all of them if d is zero.
func (b *Broker) Consumers(d message.Destination) []ConsumerView {
	b.mu.Lock()
	var readers []*reader
	for r := range b.readers {
		if slices.ContainsFunc(r.members, func(pattern message.Destination) bool { return d.IsZero() || pattern.Matches(d) }) {
			readers = append(readers, r)
		}
	}
	b.mu.Unlock()
	slices.SortFunc(readers, func(x, y *reader) int { return cmp.Compare(x.serial, y.serial) })
	views := make([]ConsumerView, len(readers))
	for i, r := range readers {
		views[i] = r.view(d)
	}
	return views
}

func (r *reader) view(of message.Destination) ConsumerView {
	v := ConsumerView{Info: *r.info, Prefetch: int(r.info.Prefetch)}
	v.Info.NetworkSubscription = r.network()
	var standby, refused, unmatched bool
	for _, a := range r.attachments() {
		m := a.box
		if of.IsQueue() && m.dest != of {
			continue
		}
		m.mu.Lock()
		if m.sub != nil {
			v.Pending += m.q.Waiting()
		}
		standby = standby || m.q.Standby(&a.Attachment)
		refused = refused || !a.Hungry()
		unmatched = unmatched || (a.Hungry() && m.q.Waiting() > 0 && !m.attended)
		m.mu.Unlock()
	}
	if c := r.consumer; c != nil {
		c.mu.Lock()
		v.Prefetch, v.InFlight, v.Dispatched, v.Acknowledged, v.Stall = c.prefetch, c.held, c.dispatched, c.acknowledged, c.stall()
		c.mu.Unlock()
	} else if refused {
		v.Stall = StallNoCredit
	}
	switch {
	case standby:
		v.Stall = StallStandby
	case v.Stall == "" && unmatched:
		v.Stall = StallNoMatch
	}
	return v
}

func (c *Consumer) stall() Stall {
	switch {
	case c.hasRoom():
		return ""
	case c.paused:
		return StallSinkFull
	case c.prefetch == 0:
		return StallNoPull
	}
	return StallPrefetch
}

// Subscriptions describes the durable and shared subscriptions.
func (b *Broker) Subscriptions() []SubscriptionView {
	b.mu.Lock()
	defer b.mu.Unlock()
	views := make([]SubscriptionView, 0, len(b.named))
	for _, s := range b.named {
		q := s.box.snapshot()
		views = append(views, SubscriptionView{
			Key: s.key, Topic: s.box.dest, Selector: s.selector.String(), Counters: q.Counters, Depth: q.depth, InFlight: q.inFlight,
			Consumers: s.consumers, Durable: s.durable, Shared: s.shared(), Network: s.info.Load().NetworkSubscription,
		})
	}
	slices.SortFunc(views, func(x, y SubscriptionView) int {
		return cmp.Or(cmp.Compare(x.Key.ClientID, y.Key.ClientID), cmp.Compare(x.Key.Name, y.Key.Name))
	})
	return views
}

// Connections describes the connections, without the Silent ones that are no bridges.
func (b *Broker) Connections() []ConnectionView {
	b.mu.Lock()
	defer b.mu.Unlock()
	var views []ConnectionView
	for _, c := range b.connections {
		if c.listed() {
			views = append(views, ConnectionView{*c.info, c.opts.Protocol, c.opts.Network, c.since, len(c.consumers), len(c.producers)})
		}
	}
	slices.SortFunc(views, func(x, y ConnectionView) int {
		return cmp.Or(x.Since.Compare(y.Since), cmp.Compare(x.Info.ID, y.Info.ID))
	})
	return views
}

func (c *Connection) listed() bool { return !c.opts.Silent || c.opts.Network }

// Totals describes the whole broker.
func (b *Broker) Totals() Totals {
	usage := &b.Config().SystemUsage
	t := Totals{
		MemoryUsed: b.memory.used.Load(), MemoryLimit: int64(usage.MemoryUsage),
		StoreUsed: b.store.Usage().Bytes, StoreLimit: int64(usage.StoreUsage), TempLimit: int64(usage.TempUsage),
		DiskFull: b.store.Full() != nil, Scheduled: int(b.store.Queue(scheduleQueue).Count), Prepared: len(b.prepared()),
	}
	if b.spill != nil {
		t.TempUsed = b.spill.Usage().Bytes
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	t.Destinations, t.Producers = b.destinationCount(), len(b.producers)
	for _, c := range b.connections {
		if c.listed() {
			t.Connections++
		}
	}
	for r := range b.readers {
		if len(r.announced) > 0 {
			t.Consumers++
		}
	}
	return t
}
