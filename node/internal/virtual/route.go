package virtual

import (
	"slices"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/message"
)

// route is every destination that a message may pass through, ordered so that
// each comes after all that forward to it. One pass then routes a message, and
// a destination that is reached in several ways is visited once.
type route []*stop

type stop struct {
	index   int
	targets []broker.Target
	local   []broker.Target // only for messages that have crossed no bridge
	onward  []hop
	// own takes the messages that no member of one of these rules does.
	own       broker.Target
	fallbacks []*rule
}

type hop struct {
	to     *stop
	filter *selector.Selector
}

// route returns nil if d is an ordinary destination.
func (t *table) route(d message.Destination) broker.Route {
	if d.IsTemporary() || d.IsAdvisory() || len(t.matching(d)) == 0 && (t.mirror == nil || d.Kind != message.Queue) {
		return nil
	}
	var r route
	stops := map[message.Destination]*stop{}
	var visit func(d message.Destination) *stop
	visit = func(d message.Destination) *stop {
		// A mirror can lead back to its own queue; that hop finds the stop already passed.
		if s := stops[d]; s != nil {
			return s
		}
		s, rules := &stop{own: broker.Target{Destination: d}}, t.matching(d)
		stops[d] = s
		if keeps(rules) {
			s.targets = append(s.targets, s.own)
		} else {
			s.fallbacks = fallbacks(rules)
		}
		if t.mirror != nil && d.Kind == message.Queue && !d.IsWildcard() {
			s.onward = append(s.onward, hop{to: visit(message.NewTopic(t.mirror.Prefix + d.Name + t.mirror.Postfix))})
		}
		for _, rule := range rules {
			for _, m := range slices.Backward(rule.members) { // so that the reversal below restores their order
				s.onward = append(s.onward, hop{visit(m.to), m.filter})
			}
			if rule.Kind != config.VirtualTopic {
				continue
			}
			queues := broker.Target{Destination: rule.queuesOf(d), Pattern: true, SelectorAware: rule.SelectorAware}
			if rule.Local {
				s.local = append(s.local, queues)
			} else {
				s.targets = append(s.targets, queues)
			}
		}
		r = append(r, s)
		return s
	}
	visit(d)
	slices.Reverse(r)
	for i, s := range r {
		s.index = i
	}
	return r
}

// Targets implements broker.Route.
func (r route) Targets(m *message.Message, out []broker.Target) []broker.Target {
	var usual [128]bool
	reached := usual[:]
	if len(r) > len(usual) {
		reached = make([]bool, len(r))
	}
	reached[0] = true
	for i, s := range r {
		if !reached[i] {
			continue
		}
		out = append(out, s.targets...)
		if len(m.Path()) == 0 {
			out = append(out, s.local...)
		}
		if slices.ContainsFunc(s.fallbacks, func(r *rule) bool { return !r.forwards(m) }) {
			out = append(out, s.own)
		}
		for _, h := range s.onward {
			reached[h.to.index] = reached[h.to.index] || h.filter.Matches(m)
		}
	}
	return out
}
