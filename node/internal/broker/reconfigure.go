package broker

import (
	"fmt"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

// Reconfigure applies new policies, limits, start-up destinations and rights, and forgets
// remembered routes. A connection with a consumer that has lost its right is evicted.
func (b *Broker) Reconfigure(cfg *config.Broker, authorizer Authorizer) error {
	b.mu.Lock()
	if b.closed() {
		b.mu.Unlock()
		return ErrClosed
	}
	b.settings.Store(&settings{cfg, authorizer})
	b.memory.limit.Store(int64(cfg.SystemUsage.MemoryUsage))
	b.RoutesChanged()
	b.applyPolicies()
	revoked := b.applyRights()
	err := b.declare(cfg)
	b.mu.Unlock()
	for c, cause := range revoked {
		c.evict(cause)
	}
	return err
}

func (b *Broker) applyPolicies() {
	for _, ofKind := range b.byKind {
		for a := range ofKind {
			policy := b.policyFor(a.dest)
			a.policy.Store(policy)
			a.memory.limit.Store(int64(policy.MemoryLimit))
			a.declared = false
		}
	}
	b.eachMailbox(func(m *mailbox) {
		d := m.dest
		if m.sub != nil {
			d = m.sub.leading()
		}
		policy := b.policyFor(d)
		m.policy.Store(policy)
		m.mu.Lock()
		m.q.Strict = policy.StrictOrderDispatch
		if m.expiry != nil && m.expiry.Stop() {
			m.expiry = nil
		}
		m.armExpiry()
		m.mu.Unlock()
	})
}

// applyRights brings wildcards into line with the rights, and returns the connections to evict.
func (b *Broker) applyRights() map[*Connection]error {
	b.eachSubscription(func(s *subscription) {
		if s.who.Load() == nil {
			return
		}
		for a := range s.bound {
			if b.allowed(s.who.Load(), Read, a.dest) != nil {
				s.unbind(a)
			}
		}
		b.bindAll(s, false)
	})
	revoked := map[*Connection]error{}
	for r := range b.readers {
		if r.who == nil {
			continue
		}
		for _, d := range r.members {
			if err := b.allowedMember(r.who, Read, d); err != nil {
				revoked[r.consumer.conn] = err
			}
		}
		for _, a := range r.attachments() {
			if err := b.allowed(r.who, Read, a.box.dest); err != nil && a.box.sub == nil {
				revoked[r.consumer.conn] = err
			}
		}
		if !r.info.Browser {
			r.attachQueues()
		}
	}
	return revoked
}

// declare creates the start-up destinations. The caller holds mu.
func (b *Broker) declare(cfg *config.Broker) error {
	for _, each := range cfg.Destinations {
		d := message.NewQueue(each.Name)
		if each.Topic {
			d = message.NewTopic(each.Name)
		}
		if !creatable(d) {
			continue
		}
		a, err := b.ensureAddress(d, true)
		if err != nil {
			return fmt.Errorf("creating the start-up destination %s: %w", d, err)
		}
		a.declared = true
	}
	return nil
}

// runCollector removes idle destinations and forgets clients that have not come back.
func (b *Broker) runCollector() {
	const recheck = 10 * time.Second // for a period that Reconfigure has changed
	collected := time.Now()
	for {
		period, wait := b.Config().SchedulePeriodForDestinationPurge, recheck
		if period > 0 {
			wait = min(wait, period-time.Since(collected))
		}
		select {
		case <-time.After(wait):
		case <-b.ctx.Done():
			return
		}
		b.expireHistories()
		if period > 0 && time.Since(collected) >= period {
			b.collect()
			collected = time.Now()
		}
	}
}

func (b *Broker) collect() {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for _, kind := range []message.Kind{message.Queue, message.Topic} {
		for a := range b.byKind[kind] {
			policy := a.policy.Load()
			if !policy.GCInactiveDestinations || a.declared {
				continue
			}
			enqueued, idle := b.activity(a, policy)
			switch {
			case !idle:
				a.idleSince = time.Time{}
			case a.idleSince.IsZero() || enqueued != a.idleEnqueued:
				a.idleSince, a.idleEnqueued = now, enqueued
			case now.Sub(a.idleSince) >= policy.InactiveTimeoutBeforeGC:
				b.log.Info("removing an idle destination", "destination", a.dest.String(), "idle", now.Sub(a.idleSince))
				b.removeAddress(a, true)
			}
		}
	}
}

// activity returns how many messages a destination has had, and whether nothing uses it now.
func (b *Broker) activity(a *address, policy *config.Policy) (enqueued int64, idle bool) {
	idle = b.producerCounts[a.dest] == 0 && !a.anyReader(func(r *reader) bool { return !r.network() || !policy.GCWithNetworkConsumers })
	if a.box != nil {
		s := a.box.snapshot()
		return s.Enqueued, idle && s.depth == 0
	}
	for _, s := range a.subscribers.load() {
		idle = idle && !s.durable
	}
	return a.published.Load(), idle
}
