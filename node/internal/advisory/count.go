package advisory

import (
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// wildcards counts the consumers of each pattern. They are consumers of every
// destination that it matches, so "consumerCount = 0" must not overlook them.
type wildcards struct {
	patterns message.Index[message.Destination]
	counts   map[message.Destination]int
}

// observe follows a consumer's start or end.
func (w *wildcards) observe(e *broker.Event) {
	switch d := e.Destination; {
	case !d.IsWildcard():
	case e.Count == 0:
		w.patterns.Remove(d, d)
		delete(w.counts, d)
	default:
		if w.counts == nil {
			w.counts = map[message.Destination]int{}
		}
		if w.counts[d] == 0 {
			w.patterns.Add(d, d)
		}
		w.counts[d] = e.Count
	}
}

// include adds to the count of an event about a consumer.
func (w *wildcards) include(e *broker.Event) {
	switch e.Kind {
	case broker.ConsumerAdded, broker.ConsumerRemoved, broker.SubscriptionRemoved:
		if !e.Destination.IsWildcard() {
			for _, pattern := range w.patterns.Match(e.Destination, nil) {
				e.Count += w.counts[pattern]
			}
		}
	}
}
