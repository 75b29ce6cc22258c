package broker

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

// advisoryBacklog is how many advisories wait for a slow watcher, on top of its
// replay, before the oldest is discarded.
const advisoryBacklog = 10_000

// bridgeBacklog is the same for another broker's bridge. It must miss none, so it is
// disconnected instead, and learns the present state when it comes back.
const bridgeBacklog = 10 * advisoryBacklog

// advisoryBytes is how much a watcher may have unacknowledged, delivered or not, and still
// be advised of messages. Those advisories can hold bodies, which no count bounds.
const advisoryBytes = 64 << 20

// watchers are the subscriptions to advisory topics, which exist only as names here.
type watchers struct {
	mu      sync.RWMutex
	index   message.Index[*subscription]
	version atomic.Uint64

	once     sync.Once
	producer message.ProducerID
	lastID   atomic.Int64
}

// coversAdvisories reports whether a wildcard matches some advisory topics.
func coversAdvisories(d message.Destination) bool {
	return d.Kind == message.Topic && d.IsWildcard() && message.Overlap(d.Name, message.AdvisoryPrefix+"*.>")
}

var matchBuffers = sync.Pool{New: func() any { return new([]*subscription) }}

func (ws *watchers) change(s *subscription, add bool) {
	if len(s.advisories) == 0 {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, pattern := range s.advisories {
		if add {
			ws.index.Add(pattern, s)
		} else {
			ws.index.Remove(pattern, s)
		}
	}
	ws.version.Add(1)
}

// match returns a buffer, which the caller gives to releaseMatches.
func (ws *watchers) match(topic message.Destination) *[]*subscription {
	found := matchBuffers.Get().(*[]*subscription)
	ws.mu.RLock()
	defer ws.mu.RUnlock()
	*found = ws.index.Match(topic, *found)
	return found
}

func releaseMatches(found *[]*subscription) {
	*found = emptied(*found)
	matchBuffers.Put(found)
}

// Watched reports, without allocating, whether an advisory topic has a subscriber.
func (b *Broker) Watched(topic message.Destination) bool {
	found := b.watchers.match(topic)
	defer releaseMatches(found)
	return len(*found) > 0
}

// WatchVersion changes whenever an advisory subscriber comes or goes, so that answers
// of Watched can be remembered. It is one atomic load.
func (b *Broker) WatchVersion() uint64 { return b.watchers.version.Load() }

// Publish hands an advisory to the subscribers of m.Destination. It gives m an ID
// if it has none, creates no destination, raises no event and never blocks.
func (b *Broker) Publish(m *message.Message) {
	found := b.watchers.match(m.Destination)
	defer releaseMatches(found)
	b.identify(m)
	var served map[*subscription]bool // those that two of their patterns could match
	for _, s := range *found {
		if s.overlapping {
			if served[s] {
				continue
			}
			if served == nil {
				served = map[*subscription]bool{}
			}
			served[s] = true
		}
		// Where ordinary messages wait too, the oldest may not be discarded to make room.
		if len(s.topics) == 0 || s.cutOff.Load() > 0 || s.box.waiting() < advisoryBacklog {
			b.advise(s, m)
		}
	}
}

// PublishByName is Publish for the subscribers that name m.Destination with no wildcard.
func (b *Broker) PublishByName(m *message.Message) {
	found := b.watchers.match(m.Destination)
	defer releaseMatches(found)
	b.identify(m)
	for i, s := range *found {
		if slices.Contains(s.advisories, m.Destination) && !slices.Contains((*found)[:i], s) {
			b.advise(s, m)
		}
	}
}

// identify gives an advisory an ID that no other term uses, since failover clients drop what they have seen.
func (b *Broker) identify(m *message.Message) {
	ws := &b.watchers
	if m.ID == (message.ID{}) {
		ws.once.Do(func() {
			ws.producer.Connection = "ID:" + b.id + "-advisory-" + strconv.FormatInt(time.Now().UnixNano(), 36)
		})
		m.ID = message.ID{Producer: ws.producer, Sequence: ws.lastID.Add(1)}
	}
}

func (b *Broker) advise(s *subscription, m *message.Message) {
	if !s.selector.Matches(m) || b.allowed(s.who.Load(), Read, m.Destination) != nil {
		return
	}
	if waiting, limit := s.box.inject(m), s.cutOff.Load(); limit > 0 && waiting > limit && s.cutOff.CompareAndSwap(limit, 0) {
		b.spawn(func() {
			var behind []*Connection
			s.box.anyReader(func(r *reader) bool {
				behind = append(behind, r.consumer.conn)
				return false
			})
			for _, c := range behind {
				b.log.Warn("disconnecting a bridge that does not keep up with advisories", "connection", c.info.ID, "waiting", waiting)
				c.evict(fmt.Errorf("%w: %d advisories wait for it; acknowledge them as they come", ErrLimit, waiting))
			}
		})
	}
}

// inject adds a message that is never stored, and never waits for space. It returns how many were waiting.
func (m *mailbox) inject(msg *message.Message) (waiting int64) {
	e := &entry{Message: msg, Size: int64(msg.Size()), Lane: message.DefaultPriority, Data: entryData{box: m}}
	subject, _ := msg.Data.(*message.Message)
	if subject != nil {
		e.Size += int64(len(subject.Properties) + len(subject.Body))
	}
	m.mu.Lock()
	if !m.dropped && (subject == nil || m.q.Bytes() < advisoryBytes) {
		m.q.Append(e)
		m.publish(e)
	}
	waiting = m.q.Waiting()
	m.dispatchAndUnlock()
	return waiting
}

// Watcher is a new subscriber of advisory topics.
type Watcher struct {
	b   *Broker
	sub *subscription
}

// Info describes the subscriber.
func (w *Watcher) Info() *message.ConsumerInfo { return w.sub.info.Load() }

// Patterns returns the advisory topics and wildcards that it has asked for.
func (w *Watcher) Patterns() []message.Destination { return w.sub.advisories }

// Wants reports whether one of its patterns matches the topic.
func (w *Watcher) Wants(topic message.Destination) bool {
	return slices.ContainsFunc(w.sub.advisories, func(pattern message.Destination) bool { return pattern.Matches(topic) })
}

// Publish hands an advisory to this subscriber alone, if its patterns, selector and
// rights allow. No limit drops it.
func (w *Watcher) Publish(m *message.Message) {
	if !w.Wants(m.Destination) {
		return
	}
	for _, limit := range [...]*atomic.Int64{&w.sub.box.limit, &w.sub.cutOff} {
		if limit.Load() > 0 {
			limit.Add(1)
		}
	}
	w.b.identify(m)
	w.b.advise(w.sub, m)
}
