package config

import (
	"maps"

	"github.com/skeinmq/skein/node/config/internal/tree"
)

func (r *reader) readPolicy(e *tree.Element) {
	n := len(r.problems)
	p := NewPolicy()
	var named []Destination
	// holding reads an element that holds one of several strategies.
	holding := func(choices sections, others []ignored) func(*tree.Element) {
		return func(e *tree.Element) {
			if len(e.Children) > 1 {
				r.report(Error, e.Children[1], "%s holds one strategy, with its settings inside it; keep one", e.Name)
			}
			r.read(e, scope{sections: choices, ignored: others, strict: true})
		}
	}
	turningOn := func(flag *bool) func(*tree.Element) {
		return func(e *tree.Element) {
			*flag = true
			r.read(e, scope{})
		}
	}
	s := scope{
		values: fields(&p),
		sections: sections{
			"destination":                    r.destinationList(&named),
			"deadLetterStrategy":             holding(r.deadLetterStrategies(&p.DeadLetter), nil),
			"subscriptionRecoveryPolicy":     holding(r.recoveryPolicies(&p.Recovery), ignoredRecovery),
			"pendingMessageLimitStrategy":    holding(r.pendingLimits(&p.PendingLimit), nil),
			"pendingQueuePolicy":             holding(sections{"vmQueueCursor": turningOn(&p.VMQueueCursor)}, ignoredCursors),
			"pendingSubscriberPolicy":        holding(sections{"vmCursor": turningOn(&p.VMCursor)}, ignoredCursors),
			"pendingDurableSubscriberPolicy": holding(nil, ignoredCursors),
			"dispatchPolicy":                 holding(nil, ignoredDispatch),
			"messageEvictionStrategy":        holding(nil, ignoredEviction),
			"networkBridgeFilterFactory": holding(sections{"conditionalNetworkBridgeFilterFactory": func(e *tree.Element) {
				r.read(e, scope{values: fields(&p.Replay), ignored: ignoredInReplay, strict: true})
			}}, ignoredInReplay),
		},
		ignored: ignoredInPolicy,
	}
	// ActiveMQ's own misspellings are in its users' files.
	maps.Copy(s.values, values{
		"advisdoryForFastProducers": &p.AdvisoryForFastProducers,
		"inactiveTimoutBeforeGC":    &p.InactiveTimeoutBeforeGC,
	})
	r.read(e, s)
	for _, d := range named {
		switch {
		case d.Temporary:
			p.TempTopic, p.TempQueue = p.TempTopic || d.Topic, p.TempQueue || !d.Topic
		case d.Topic:
			p.Topic += "," + d.Name
		default:
			p.Queue += "," + d.Name
		}
	}
	for _, pair := range r.patterns(e, p.Queue, p.Topic) {
		p.Queue, p.Topic = pair[0], pair[1]
		add(r, n, e, "destinationPolicy", &r.broker.Policies, p)
	}
}

// patterns splits an entry's comma-separated queue and topic into one
// {queue, topic} pair for each pattern, or one empty pair when it has none.
func (r *reader) patterns(e *tree.Element, queues, topics string) [][2]string {
	var pairs [][2]string
	for side, list := range []string{queues, topics} {
		patterns := splitList(list)
		for _, pattern := range patterns {
			var pair [2]string
			pair[side] = pattern
			pairs = append(pairs, pair)
		}
		if given := e.Child([]string{"queue", "topic"}[side]); given != nil && len(patterns) == 0 {
			r.report(Error, given, `%s is empty; give a name, or ">" for all`, given.Name)
		}
	}
	if len(pairs) == 0 {
		return [][2]string{{}}
	}
	return pairs
}

// deadLetterSettings lists, by DeadLetterKind, each strategy's element and its settings.
var deadLetterSettings = [...]struct {
	element  string
	settings []string
}{
	DeadLetterShared: {"sharedDeadLetterStrategy", []string{"processExpired", "processNonPersistent", "expiration", "deadLetterQueue"}},
	DeadLetterIndividual: {"individualDeadLetterStrategy", []string{
		"processExpired", "processNonPersistent", "expiration", "queuePrefix", "queueSuffix", "topicPrefix", "topicSuffix",
		"useQueueForQueueMessages", "useQueueForTopicMessages", "destinationPerDurableSubscriber",
	}},
	DeadLetterDiscard: {"discarding", []string{"processExpired", "processNonPersistent"}},
}

func (r *reader) deadLetterStrategies(into *DeadLetterStrategy) sections {
	all := sections{}
	for kind, strategy := range deadLetterSettings {
		all[strategy.element] = func(e *tree.Element) {
			*into = defaultPolicy.DeadLetter
			into.Kind = DeadLetterKind(kind)
			s := scope{values: fields(into, strategy.settings...), ignored: ignoredInDeadLetter, strict: true}
			if into.Kind == DeadLetterShared {
				s.sections = sections{"deadLetterQueue": func(e *tree.Element) { r.readDeadLetterQueue(e, into) }}
			}
			r.read(e, s)
		}
	}
	return all
}

func (r *reader) readDeadLetterQueue(e *tree.Element, into *DeadLetterStrategy) {
	if e.Scalar {
		r.setValue(e, &into.DeadLetterQueue)
		return
	}
	n := len(r.problems)
	var named []Destination
	r.destinationList(&named)(e)
	if len(named) == 1 && named[0] == Queue(named[0].Name) {
		into.DeadLetterQueue = named[0].Name
	} else if !r.errorsSince(n) {
		r.report(Error, e, "deadLetterQueue must be one queue; name a compositeQueue to reach several, or a topic")
	}
}

func (r *reader) recoveryPolicies(into *RecoveryPolicy) sections {
	fixed := func(size int) func(*tree.Element) {
		return func(e *tree.Element) {
			into.MaximumSize = size
			r.read(e, scope{})
		}
	}
	return sections{
		"noSubscriptionRecoveryPolicy":        fixed(0),
		"lastImageSubscriptionRecoveryPolicy": fixed(1),
		"fixedCountSubscriptionRecoveryPolicy": func(e *tree.Element) {
			into.MaximumSize = 100
			r.read(e, scope{values: fields(into)})
			if into.MaximumSize < 0 {
				r.report(Error, e, "maximumSize is negative; give the number of messages to keep")
			}
		},
	}
}

func (r *reader) pendingLimits(into *PendingLimit) sections {
	return sections{
		"constantPendingMessageLimitStrategy": func(e *tree.Element) {
			*into = PendingLimit{}
			r.read(e, scope{values: fields(into, "limit")})
		},
		"prefetchRatePendingMessageLimitStrategy": func(e *tree.Element) {
			*into = PendingLimit{Multiplier: 0.5}
			r.read(e, scope{values: fields(into, "multiplier")})
		},
	}
}
