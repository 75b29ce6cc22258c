package broker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/message"
)

// AddConsumer adds a consumer, a browser or a subscriber. A SubscriptionName makes a
// topic subscription durable. A destination named ADDRESS::SUBSCRIPTION is a shared
// subscription of the topic ADDRESS: durable if it is given as a queue or with a SubscriptionName.
func (c *Connection) AddConsumer(info message.ConsumerInfo, opts ConsumerOptions, sink Sink) (*Consumer, error) {
	b := c.b
	if info.ClientID == "" || !c.opts.Trusted {
		info.ClientID = c.info.ClientID
	}
	key, err := nameSubscription(&info)
	if err != nil {
		return nil, err
	}
	consumer := &Consumer{conn: c, opts: opts, sink: sink, paused: opts.Paused}
	r := &consumer.reader
	r.b, r.info, r.who, r.consumer = b, &info, c.who, consumer
	if err := r.compile(); err != nil {
		return nil, err
	}
	if err := checkConsumer(r, key); err != nil {
		return nil, err
	}
	policy := b.policyFor(r.members[0])
	info.Prefetch = prefetchFor(&info, policy)
	consumer.prefetch, consumer.extendable = int(info.Prefetch), policy.UsePrefetchExtension
	consumer.urgent = !slices.ContainsFunc(r.members, func(d message.Destination) bool {
		return !d.IsAdvisory() || !strings.HasPrefix(d.Name, message.AdvisoryPrefix+"Temp")
	})

	b.mu.Lock()
	defer b.mu.Unlock()
	if err := c.admitConsumer(r); err != nil {
		return nil, err
	}
	if !info.Browser && slices.ContainsFunc(r.members, message.Destination.IsTopic) {
		if err := consumer.subscribe(key); err != nil {
			return nil, err
		}
	}
	c.consumers[consumer] = struct{}{}
	r.join(opts.Silent)
	if info.Browser {
		consumer.startBrowsing(key)
	} else {
		r.attachQueues()
	}
	return consumer, nil
}

// nameSubscription returns the key of the durable or shared subscription that info asks
// for, if any. It rewrites a shared one's destination to its topic.
func nameSubscription(info *message.ConsumerInfo) (message.SubscriptionKey, error) {
	d := info.Destination
	if isShared(d) {
		topic, name, _ := strings.Cut(d.Name, sharedSeparator)
		if topic == "" || name == "" || d.IsComposite() {
			return message.SubscriptionKey{}, fmt.Errorf("%w %s: write a shared subscription as ADDRESS::SUBSCRIPTION, and not in a composite", ErrInvalidDestination, d)
		}
		if d.IsQueue() || info.SubscriptionName != "" {
			info.SubscriptionName = d.Name
		}
		info.Destination, info.ClientID, info.NoLocal = message.NewTopic(topic), "", false
		return message.SubscriptionKey{Name: d.Name}, nil
	}
	if d.IsQueue() && !d.IsComposite() {
		info.SubscriptionName = ""
	}
	if info.SubscriptionName == "" {
		return message.SubscriptionKey{}, nil
	}
	if info.ClientID == "" {
		return message.SubscriptionKey{}, fmt.Errorf("%w: the durable subscription %q needs one; set a client ID on the connection", ErrInvalidClientID, info.SubscriptionName)
	}
	return message.SubscriptionKey{ClientID: info.ClientID, Name: info.SubscriptionName}, nil
}

// compile checks the reader's destination and selector.
func (r *reader) compile() (err error) {
	if r.members, err = r.b.members(r.info.Destination); err != nil {
		return err
	}
	limits := &r.b.Config().Limits
	if r.selector, err = selector.CompileWithin(r.info.Selector, limits.MaxSelectorLength, limits.MaxSelectorDepth); err != nil {
		return selectorError{err}
	}
	return nil
}

// selectorError is an ErrInvalidSelector in the selector's own words.
type selectorError struct{ error }

func (e selectorError) Unwrap() []error { return []error{ErrInvalidSelector, e.error} }

func checkConsumer(r *reader, key message.SubscriptionKey) error {
	info := r.info
	if info.Prefetch < 0 {
		return fmt.Errorf("%w: a prefetch of %d; use 0 or more", ErrIllegalState, info.Prefetch)
	}
	shared := key.Name != "" && key.ClientID == ""
	for _, d := range r.members {
		switch {
		case info.Browser && !d.IsQueue() && !shared:
			return fmt.Errorf("%w: %s cannot be browsed; only queues can", ErrInvalidDestination, d)
		case key.Name != "" && d.Kind != message.Topic:
			return fmt.Errorf("%w: %s cannot have a durable subscription; only a topic that is not temporary can", ErrInvalidDestination, d)
		}
	}
	return nil
}

// prefetchFor lets the policy replace a prefetch that the client left at its default.
func prefetchFor(info *message.ConsumerInfo, policy *config.Policy) int32 {
	clientDefault, replacement := int32(32767), policy.TopicPrefetch
	switch {
	case info.Browser:
		clientDefault, replacement = 500, policy.QueueBrowserPrefetch
	case info.Destination.IsQueue():
		clientDefault, replacement = 1000, policy.QueuePrefetch
	case info.SubscriptionName != "":
		clientDefault, replacement = 100, policy.DurableTopicPrefetch
	}
	if info.Prefetch == clientDefault && replacement >= 0 {
		return int32(min(replacement, 1<<31-1))
	}
	return info.Prefetch
}

// AskPrefetch is SetPrefetch for a number that the client chose: as in AddConsumer, the
// policy may replace it. It returns the prefetch in force.
func (c *Consumer) AskPrefetch(n int32) int32 {
	info := *c.reader.info
	info.Prefetch = max(0, n)
	n = prefetchFor(&info, c.conn.b.policyFor(c.reader.members[0]))
	// A failover client restores its consumers with no prefetch, which a pending limit may be a multiple of.
	if s := c.reader.sub; s != nil && len(s.topics) > 0 && n > 0 && c.reader.info.Prefetch == 0 {
		s.box.limit.Store(c.pendingLimit(s, n))
	}
	c.SetPrefetch(int(n))
	return n
}

// admitConsumer checks rights and creates what the reader names. The caller holds Broker.mu.
func (c *Connection) admitConsumer(r *reader) error {
	b := c.b
	if err := c.check(); err != nil {
		return err
	}
	if err := b.allowedEach(c.who, Read, r.members); err != nil {
		return err
	}
	for _, d := range r.members {
		if d.IsAdvisory() || d.IsWildcard() && !d.IsTemporary() {
			continue
		}
		a, err := b.ensureAddress(d, false)
		if err != nil {
			return err
		}
		if d.IsTemporary() && a.origin.owner != c && !c.opts.Network && !c.opts.Trusted && !r.info.NetworkSubscription {
			return fmt.Errorf("%w: %s belongs to another connection, which alone may consume from it", ErrInvalidDestination, d)
		}
	}
	return nil
}

// subscribe finds or makes the consumer's subscription. The caller holds Broker.mu.
func (c *Consumer) subscribe(key message.SubscriptionKey) error {
	r := &c.reader
	b, info := r.b, r.info
	durable := info.SubscriptionName != ""
	record := &queueRecord{
		role: roleSubscription, dest: info.Destination, key: key, selector: info.Selector,
		noLocal: info.NoLocal, network: info.NetworkSubscription, who: r.who,
	}
	s, err := b.reusable(r, record, durable)
	if err != nil {
		return err
	}
	fresh := s == nil
	if fresh {
		s = b.newSubscription(b.newQueueID(), record, r.members, r.selector, durable)
		if durable {
			b.saveQueue(s.box.id, record)
		}
		s.box.limit.Store(c.pendingLimit(s, info.Prefetch))
		if info.NetworkSubscription && !c.opts.Unlimited && !durable {
			s.cutOff.Store(bridgeBacklog)
		}
	}
	s.info.Store(info)
	s.consumers++
	r.sub = s
	r.attach(s.box)
	if fresh {
		s.retroactive = info.Retroactive || s.box.policy.Load().AlwaysRetroactive
		b.open(s)
		if slices.ContainsFunc(s.advisories, message.Destination.IsAdvisory) && b.observer != nil {
			b.observer.Watch(&Watcher{b, s}, State{b})
		}
	}
	return nil
}

func (c *Consumer) pendingLimit(s *subscription, prefetch int32) int64 {
	info := c.reader.info
	switch {
	case c.opts.Unlimited || (info.NetworkSubscription && !s.durable):
		return 0
	case len(s.topics) == 0:
		return advisoryBacklog
	case s.durable:
		return 0
	}
	limit := s.box.policy.Load().PendingLimit.For(int(prefetch))
	if own := int(info.MaxPendingMessages); own > 0 && (limit == 0 || own < limit) {
		limit = own
	}
	return int64(limit)
}
