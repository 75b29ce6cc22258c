package broker

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// subscription is a queue that is bound to topics.
type subscription struct {
	box *mailbox
	// key is zero for an ordinary subscriber's, and has no client ID for a shared one.
	key                message.SubscriptionKey
	durable            bool
	topics, advisories []message.Destination // names and patterns; one such as ">" is in both
	overlapping        bool                  // one topic can match two of advisories
	selector           *selector.Selector
	noLocal            bool
	retroactive        bool
	who                atomic.Pointer[Principal]            // whose rights it has; nil is unchecked
	info               atomic.Pointer[message.ConsumerInfo] // of its latest consumer
	memory             meter
	// cutOff, unless 0, is how many advisories may wait before its consumers are evicted.
	cutOff atomic.Int64

	// Broker.mu guards these.
	bound     map[*address]struct{}
	consumers int
}

func (s *subscription) shared() bool { return s.key.Name != "" && s.key.ClientID == "" }

func (s *subscription) wants(m *message.Message) bool {
	if s.noLocal && m.ID.Producer.Connection == s.info.Load().ID.Connection {
		return false
	}
	return s.selector.Matches(m)
}

func (s *subscription) bind(a *address) {
	if _, bound := s.bound[a]; !bound {
		if s.bound == nil {
			s.bound = map[*address]struct{}{}
		}
		s.bound[a] = struct{}{}
		a.subscribers.add(s)
	}
}

func (s *subscription) unbind(a *address) {
	delete(s.bound, a)
	a.subscribers.remove(s)
	a.audience.Store(nil)
}

// newSubscription makes a subscription to the topics among members, not yet bound.
func (b *Broker) newSubscription(id store.QueueID, record *queueRecord, members []message.Destination, filter *selector.Selector, durable bool) *subscription {
	s := &subscription{key: record.key, durable: durable, selector: filter, noLocal: record.noLocal}
	s.who.Store(record.who)
	for _, d := range members {
		if d.IsTopic() && !d.IsAdvisory() {
			s.topics = append(s.topics, d)
		}
		// Each broker raises its own advisories, so a bridge's demand for ">" takes none.
		if d.IsAdvisory() || (!record.network && coversAdvisories(d)) {
			s.overlapping = s.overlapping || slices.ContainsFunc(s.advisories, func(other message.Destination) bool {
				return message.Overlap(other.Name, d.Name)
			})
			s.advisories = append(s.advisories, d)
		}
	}
	s.box = b.newMailbox(id, record.dest, durable, &s.memory, b.policyFor(s.leading()))
	s.box.sub, s.box.q.Grouped = s, s.shared()
	s.info.Store(&message.ConsumerInfo{
		ID:          message.ConsumerID{Connection: "ID:" + b.id + "-offline", Value: int64(id)},
		Destination: record.dest, Selector: record.selector, NoLocal: record.noLocal,
		ClientID: record.key.ClientID, SubscriptionName: record.key.Name, NetworkSubscription: record.network,
	})
	if len(s.topics) == 0 {
		s.box.limit.Store(advisoryBacklog)
	}
	if s.key.Name != "" {
		b.named[s.key] = s
	}
	return s
}

// leading is the topic whose policy the subscription follows.
func (s *subscription) leading() message.Destination {
	if len(s.topics) > 0 {
		return s.topics[0]
	}
	return s.advisories[0]
}

// open binds a subscription to its topics, present and future. The caller holds mu.
func (b *Broker) open(s *subscription) {
	b.bindAll(s, s.retroactive)
	b.watchers.change(s, true)
}

func (b *Broker) bindAll(s *subscription, retroactive bool) {
	for _, pattern := range s.topics {
		b.subscriptions.Add(pattern, s)
		for _, a := range b.matching(pattern) {
			if _, bound := s.bound[a]; bound || b.allowed(s.who.Load(), Read, a.dest) != nil {
				continue
			}
			if retroactive {
				s.bindRetroactively(a)
			} else {
				s.bind(a)
			}
		}
	}
}

// endSubscription removes a subscription with its messages. The caller holds mu.
func (b *Broker) endSubscription(s *subscription) {
	b.watchers.change(s, false)
	for _, pattern := range s.topics {
		b.subscriptions.Remove(pattern, s)
	}
	for a := range s.bound {
		s.unbind(a)
	}
	delete(b.named, s.key)
	s.box.drop(false)
	if s.durable {
		for _, d := range s.topics {
			b.emit(Event{Kind: SubscriptionRemoved, Destination: d, Consumer: s.info.Load(), Count: b.consumerCounts[d]})
		}
	}
}

func describeKey(key message.SubscriptionKey) string {
	if key.ClientID == "" {
		return fmt.Sprintf("the shared subscription %q", key.Name)
	}
	return fmt.Sprintf("the subscription %q of client %q", key.Name, key.ClientID)
}

// reusable returns the named subscription that r asks for, or nil if a new one is to be made.
// One that differs from the request is replaced, as JMS demands. The caller holds mu.
func (b *Broker) reusable(r *reader, want *queueRecord, durable bool) (*subscription, error) {
	s := b.named[want.key]
	if s == nil {
		return nil, nil
	}
	// A wildcard may have collected messages under wider rights than this consumer's.
	for a := range s.bound {
		if err := b.allowed(r.who, Read, a.dest); err != nil {
			return nil, err
		}
	}
	same := s.box.dest == want.dest && s.selector.String() == r.selector.String() && s.noLocal == want.noLocal
	switch {
	case s.consumers > 0 && !s.shared():
		return nil, fmt.Errorf("%w: %s already has a consumer; close it, or share the subscription as ADDRESS::SUBSCRIPTION", ErrInUse, describeKey(s.key))
	case s.consumers > 0 && (!same || (durable && !s.durable)):
		return nil, fmt.Errorf("%w: %s has consumers with another selector or durability; ask for the same, or close them first", ErrInUse, describeKey(s.key))
	case s.consumers > 0 && s.box.dest.IsWildcard() && b.settings.Load().authorizer != nil && !includes(r.who, s.who.Load()):
		return nil, fmt.Errorf("%w: %s is a wildcard that collects with the rights of a user in other groups; join those groups or use another name", ErrDenied, describeKey(s.key))
	case !same:
		b.endSubscription(s)
		return nil, nil
	case s.consumers == 0 && (!includes(r.who, s.who.Load()) || !includes(s.who.Load(), r.who)):
		s.who.Store(r.who) // from now on it collects with this user's rights
		b.saveQueue(s.box.id, want)
		b.bindAll(s, false)
	}
	return s, nil
}

// includes reports whether who is in every group that other is in. Nil is in all of them.
func includes(who, other *Principal) bool {
	if who == nil || other == nil {
		return who == nil
	}
	return !slices.ContainsFunc(other.Groups, func(group string) bool { return !slices.Contains(who.Groups, group) })
}

// unsubscribe removes a durable subscription that has no consumer. The caller holds mu.
func (b *Broker) unsubscribe(key message.SubscriptionKey, who *Principal) error {
	s := b.named[key]
	if s == nil {
		return fmt.Errorf("%w: %s does not exist; check the name and the client ID", ErrInvalidDestination, describeKey(key))
	}
	for _, d := range s.topics {
		if err := b.allowedMember(who, Read, d); err != nil {
			return err
		}
	}
	if s.consumers > 0 {
		return fmt.Errorf("%w: %s has a consumer; close it first", ErrInUse, describeKey(key))
	}
	b.endSubscription(s)
	return nil
}
