package config

import (
	"time"

	"github.com/skeinmq/skein/proto/message"
)

// Policy is a policyEntry: how the destinations that it names behave. Exactly
// one entry applies to a destination; entries are not merged.
type Policy struct {
	// Queue and Topic are patterns. An entry with neither, and with TempQueue
	// and TempTopic false, is the default entry for whatever no other names.
	Queue     string `config:"queue"`
	Topic     string `config:"topic"`
	TempQueue bool   `config:"tempQueue"`
	TempTopic bool   `config:"tempTopic"`

	ProducerFlowControl bool `config:"producerFlowControl"`
	// MemoryLimit of zero leaves only SystemUsage.MemoryUsage.
	MemoryLimit Size `config:"memoryLimit"`
	// VMQueueCursor and VMCursor keep a queue's, or a topic subscriber's, whole
	// backlog within MemoryLimit: producers are held back where it would
	// otherwise overflow to disk.
	VMQueueCursor bool `config:"vmQueueCursor"`
	VMCursor      bool `config:"vmCursor"`
	// SendFailIfNoSpace and its timeout add to those of SystemUsage.
	SendFailIfNoSpace             bool          `config:"sendFailIfNoSpace"`
	SendFailIfNoSpaceAfterTimeout time.Duration `config:"sendFailIfNoSpaceAfterTimeout"`

	PrioritizedMessages bool `config:"prioritizedMessages"`
	UseConsumerPriority bool `config:"useConsumerPriority"`
	// StrictOrderDispatch fills one consumer's prefetch before the next one's.
	StrictOrderDispatch            bool `config:"strictOrderDispatch"`
	AllConsumersExclusiveByDefault bool `config:"allConsumersExclusiveByDefault"`
	// AlwaysRetroactive treats every topic subscriber as retroactive.
	AlwaysRetroactive bool `config:"alwaysRetroactive"`
	// UsePrefetchExtension lets unacknowledged batches exceed the prefetch.
	UsePrefetchExtension bool `config:"usePrefetchExtension"`
	// These replace the prefetch of a consumer that left its client's default
	// (1000, 32767, 100 and 500). Negative means no replacement.
	QueuePrefetch        int `config:"queuePrefetch"`
	TopicPrefetch        int `config:"topicPrefetch"`
	DurableTopicPrefetch int `config:"durableTopicPrefetch"`
	QueueBrowserPrefetch int `config:"queueBrowserPrefetch"`

	// ExpireMessagesPeriod is how often a backlog is searched for expired
	// messages. Zero leaves expiry to the moment of dispatch.
	ExpireMessagesPeriod    time.Duration `config:"expireMessagesPeriod"`
	GCInactiveDestinations  bool          `config:"gcInactiveDestinations"`
	GCWithNetworkConsumers  bool          `config:"gcWithNetworkConsumers"`
	InactiveTimeoutBeforeGC time.Duration `config:"inactiveTimeoutBeforeGC"`

	AdvisoryForConsumed           bool `config:"advisoryForConsumed"`
	AdvisoryForDelivery           bool `config:"advisoryForDelivery"`
	AdvisoryForDiscardingMessages bool `config:"advisoryForDiscardingMessages"`
	AdvisoryForFastProducers      bool `config:"advisoryForFastProducers"`
	AdvisoryForSlowConsumers      bool `config:"advisoryForSlowConsumers"`
	AdvisoryWhenFull              bool `config:"advisoryWhenFull"`
	SendAdvisoryIfNoConsumers     bool `config:"sendAdvisoryIfNoConsumers"`
	IncludeBodyForAdvisory        bool `config:"includeBodyForAdvisory"`

	DeadLetter   DeadLetterStrategy `config:"deadLetterStrategy"`
	Recovery     RecoveryPolicy     `config:"subscriptionRecoveryPolicy"`
	PendingLimit PendingLimit       `config:"pendingMessageLimitStrategy"`
	Replay       ReplayPolicy       `config:"networkBridgeFilterFactory"`
}

// NewPolicy returns the default entry, with every setting at its default.
func NewPolicy() Policy {
	return Policy{
		ProducerFlowControl:     true,
		PrioritizedMessages:     true,
		UseConsumerPriority:     true,
		UsePrefetchExtension:    true,
		QueuePrefetch:           -1,
		TopicPrefetch:           -1,
		DurableTopicPrefetch:    -1,
		QueueBrowserPrefetch:    -1,
		ExpireMessagesPeriod:    30 * time.Second,
		InactiveTimeoutBeforeGC: time.Minute,
		DeadLetter: DeadLetterStrategy{
			ProcessExpired:           true,
			DeadLetterQueue:          "ActiveMQ.DLQ",
			QueuePrefix:              "ActiveMQ.DLQ.Queue.",
			TopicPrefix:              "ActiveMQ.DLQ.Topic.",
			UseQueueForQueueMessages: true,
			UseQueueForTopicMessages: true,
		},
		Replay: ReplayPolicy{ReplayWhenNoConsumers: true},
	}
}

var defaultPolicy = NewPolicy()

// QueuePolicy returns the policy of the named queue; see PolicyFor.
func (b *Broker) QueuePolicy(name string) *Policy { return b.PolicyFor(Queue(name)) }

// TopicPolicy returns the policy of the named topic; see PolicyFor.
func (b *Broker) TopicPolicy(name string) *Policy { return b.PolicyFor(Topic(name)) }

// PolicyFor returns the most specific entry that names d (the later of equals),
// else the default entry, else the defaults. The result is never nil and must
// not be changed. The search is linear, so keep the result with the destination.
func (b *Broker) PolicyFor(d Destination) *Policy {
	var best *Policy
	var bestPattern string
	fallback := &defaultPolicy
	for i := range b.Policies {
		p := &b.Policies[i]
		if p.Queue == "" && p.Topic == "" && !p.TempQueue && !p.TempTopic {
			fallback = p
		}
		pattern := p.pattern(d)
		if pattern != "" && message.Match(pattern, d.Name) && (best == nil || !narrower(bestPattern, pattern)) {
			best, bestPattern = p, pattern
		}
	}
	if best == nil {
		return fallback
	}
	return best
}

// pattern returns the entry's pattern for destinations of d's kind, if it has one.
func (p *Policy) pattern(d Destination) string {
	switch {
	case d.Temporary && (d.Topic && p.TempTopic || !d.Topic && p.TempQueue):
		return ">"
	case d.Temporary:
		return ""
	case d.Topic:
		return p.Topic
	}
	return p.Queue
}

// DeadLetterKind says where dead letters go.
type DeadLetterKind uint8

// The dead-letter strategies.
const (
	DeadLetterShared     DeadLetterKind = iota // one queue for all destinations
	DeadLetterIndividual                       // one destination for each
	DeadLetterDiscard                          // nowhere
)

// DeadLetterStrategy says what becomes of poisoned and expired messages.
type DeadLetterStrategy struct {
	Kind                 DeadLetterKind
	ProcessExpired       bool `config:"processExpired"`
	ProcessNonPersistent bool `config:"processNonPersistent"`
	// Expiration is a dead letter's time to live. Zero means for ever.
	Expiration time.Duration `config:"expiration"`
	// DeadLetterQueue is the shared strategy's queue.
	DeadLetterQueue string `config:"deadLetterQueue"`
	// The rest belong to the individual strategy.
	QueuePrefix                     string `config:"queuePrefix"`
	QueueSuffix                     string `config:"queueSuffix"`
	TopicPrefix                     string `config:"topicPrefix"`
	TopicSuffix                     string `config:"topicSuffix"`
	UseQueueForQueueMessages        bool   `config:"useQueueForQueueMessages"`
	UseQueueForTopicMessages        bool   `config:"useQueueForTopicMessages"`
	DestinationPerDurableSubscriber bool   `config:"destinationPerDurableSubscriber"`
}

// Target returns where a dead letter from the given destination goes, or false
// if it is discarded. subscriber is "clientID.subscriptionName" for a durable
// subscription, and otherwise empty.
func (s *DeadLetterStrategy) Target(from Destination, subscriber string) (Destination, bool) {
	switch {
	case s.Kind == DeadLetterDiscard:
		return Destination{}, false
	case s.Kind == DeadLetterShared:
		return Queue(s.DeadLetterQueue), true
	case !from.Topic:
		return Destination{Topic: !s.UseQueueForQueueMessages, Name: s.QueuePrefix + from.Name + s.QueueSuffix}, true
	}
	name := s.TopicPrefix + from.Name
	if s.DestinationPerDurableSubscriber && subscriber != "" {
		name += "." + subscriber
	}
	return Destination{Topic: !s.UseQueueForTopicMessages, Name: name + s.TopicSuffix}, true
}

// RecoveryPolicy says which past messages a topic keeps for retroactive
// consumers: the last MaximumSize. The last-image policy is a MaximumSize of 1.
type RecoveryPolicy struct {
	MaximumSize int `config:"maximumSize"`
}

// PendingLimit bounds the messages that wait, beyond its prefetch, for one
// non-durable topic subscriber. The oldest are discarded.
type PendingLimit struct {
	Limit      int     `config:"limit"`      // a constant bound
	Multiplier float64 `config:"multiplier"` // or a multiple of the prefetch
}

// For returns the bound for a subscriber with that prefetch. Zero means none.
func (l PendingLimit) For(prefetch int) int {
	if l.Multiplier > 0 {
		return max(1, int(l.Multiplier*float64(prefetch)))
	}
	return max(0, l.Limit)
}

// ReplayPolicy says whether a queue message that came over a bridge may start a
// new journey when nobody here or further on wants it.
type ReplayPolicy struct {
	ReplayWhenNoConsumers bool `config:"replayWhenNoConsumers"`
	// ReplayDelay is the least time that it stays here first.
	ReplayDelay time.Duration `config:"replayDelay"`
}
