package broker

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

// bury ends an entry that has expired or failed, by its queue's dead-letter strategy.
func (w *batch) bury(e *entry, by *message.ConsumerInfo, how outcome, cause string) {
	m := e.Data.box
	policy, msg := m.policy.Load(), m.whole(e)
	if msg.Destination.IsAdvisory() {
		w.settle(e, nil, discarded)
		return
	}
	subscriber := ""
	if m.sub != nil && m.sub.durable {
		subscriber = strings.TrimPrefix(m.sub.key.ClientID+"."+m.sub.key.Name, ".")
	}
	target, keep := deadLetterTarget(policy, msg.Destination, subscriber)
	keep = keep && (msg.Persistent || policy.DeadLetter.ProcessNonPersistent)
	if how == expired {
		// Subscribers that come and go share one dead letter, however many they are.
		if c := e.Data.charge; m.sub != nil && !m.sub.durable && c != nil && c.buried.Swap(true) {
			w.settle(e, nil, expired)
			return
		}
		keep = keep && policy.DeadLetter.ProcessExpired && target != msg.Destination
		cause = fmt.Sprintf("Message Expired. Expiration:%d", msg.Expiration)
		w.raise(Event{Kind: MessageExpired, Destination: msg.Destination, Message: msg, Policy: policy})
	}
	event := Event{Destination: msg.Destination, Message: msg, Consumer: by, Policy: policy, Cause: cause}
	switch {
	case keep:
		w.deadLetter(msg, target, policy, cause)
		event.Kind = MessageDeadLettered
		w.raise(event)
	case how != expired:
		how = discarded
		if policy.AdvisoryForDiscardingMessages {
			event.Kind, event.Count = MessageDiscarded, 1
			w.raise(event)
		}
	}
	w.settle(e, nil, how)
}

func deadLetterTarget(policy *config.Policy, from message.Destination, subscriber string) (message.Destination, bool) {
	target, keep := policy.DeadLetter.Target(configured(from), subscriber)
	if target.Topic {
		return message.NewTopic(target.Name), keep
	}
	return message.NewQueue(target.Name), keep
}

// deadLetter sends a copy of msg that says where it came from and why.
func (w *batch) deadLetter(msg *message.Message, to message.Destination, policy *config.Policy, cause string) {
	dead := msg.Clone()
	if to != msg.Destination {
		dead.Destination, dead.OriginalDestination = to, msg.Destination
	} else if strings.Contains(cause, suppressedDuplicate) {
		// Copies of one message can all end here, and the client would reject this ID for ever.
		dead.ID = message.ID{Producer: message.ProducerID{Connection: "ID:" + w.b.id + "-dead"}, Sequence: int64(w.b.newBodyID())}
		setProperty(dead, "originalMessageId", msg.ID.String())
		w.routeAlways(dead)
		return
	}
	dead.Persistent, dead.Expiration, dead.Redeliveries, dead.Route = true, 0, 0, nil
	if ttl := policy.DeadLetter.Expiration; ttl > 0 {
		dead.Expiration = unixMilli() + ttl.Milliseconds()
	}
	setProperty(dead, "originalExpiration", msg.Expiration)
	setProperty(dead, "dlqDeliveryFailureCause", cmp.Or(cause, "rejected by its consumer"))
	if !msg.Persistent {
		setProperty(dead, "originalDeliveryMode", "NON_PERSISTENT")
	}
	w.routeAlways(dead)
}

// setProperty takes a string or an int64, which can always be encoded.
func setProperty[V string | int64](m *message.Message, name string, value V) {
	if properties, err := m.Properties.With(name, value); err == nil {
		m.Properties = properties
	}
}

// isDeadLetterQueue reports whether some strategy sends to d.
func isDeadLetterQueue(cfg *config.Broker, d message.Destination) bool {
	names := func(s *config.DeadLetterStrategy) bool {
		between := func(prefix, suffix string) bool {
			return prefix+suffix != "" && strings.HasPrefix(d.Name, prefix) && strings.HasSuffix(d.Name, suffix)
		}
		if s.Kind == config.DeadLetterIndividual {
			return between(s.QueuePrefix, s.QueueSuffix) || between(s.TopicPrefix, s.TopicSuffix)
		}
		return s.Kind == config.DeadLetterShared && d.Name == s.DeadLetterQueue
	}
	for i := range cfg.Policies {
		if names(&cfg.Policies[i].DeadLetter) {
			return true
		}
	}
	fallback := config.NewPolicy()
	return names(&fallback.DeadLetter)
}
