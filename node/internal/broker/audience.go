package broker

import (
	"sync/atomic"

	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/message"
)

const (
	// indexedFrom is how many subscriptions a topic needs before an index beats asking each.
	indexedFrom = 16
	// indexedAfter is how many messages one set of subscriptions must have seen, so that
	// subscribers who come and go do not have the index built for every message.
	indexedAfter = 8
)

// audience is one set of a topic's subscriptions, indexed by their selectors, so that a
// message does not pay for subscribers who have selected other values.
type audience struct {
	of       *[]*subscription
	messages atomic.Int32
	index    atomic.Pointer[selector.Index[*subscription]]
}

// candidates returns those of all of a's subscriptions that may want m, valid until the plan's next call.
func (p *plan) candidates(a *address, all *[]*subscription, m *message.Message) []*subscription {
	if all == nil {
		return nil
	}
	if len(*all) < indexedFrom {
		return *all
	}
	known := a.audience.Load()
	if known == nil || known.of != all {
		known = &audience{of: all}
		a.audience.Store(known)
	}
	if index := known.index.Load(); index != nil {
		p.narrowed = index.Candidates(m, emptied(p.narrowed))
		return p.narrowed
	}
	if known.messages.Add(1) == indexedAfter {
		index := &selector.Index[*subscription]{}
		for _, s := range *all {
			index.Add(s.selector, s)
		}
		known.index.Store(index)
	}
	return *all
}
