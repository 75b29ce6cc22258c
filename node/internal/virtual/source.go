package virtual

import (
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

// source is a virtual destination whose messages reach some target.
type source struct {
	from     message.Destination // may be a pattern
	selector string              // which of them do; "" is all
}

// sources follows the routes backwards from a target, which may be a pattern.
// Mirrors are left out: listening in on a queue is no reason to drain it.
func (t *table) sources(target message.Destination) []source {
	var found []source
	var visit func(d message.Destination, filter string, direct bool)
	reach := func(from message.Destination, filter string) {
		// One that is reached again by another filter is asked for everything.
		at := slices.IndexFunc(found, func(s source) bool { return s.from == from })
		switch {
		case at < 0:
			found = append(found, source{from, filter})
		case found[at].selector == filter || found[at].selector == "":
			return
		default:
			found[at].selector, filter = "", ""
		}
		visit(from, filter, false)
	}
	visit = func(d message.Destination, filter string, direct bool) {
		own := t.matching(d)
		hears := !direct || keeps(own) || len(fallbacks(own)) > 0
		for _, r := range t.rules {
			if hears && r.Kind == config.VirtualTopic && !r.Local && d.Kind == message.Queue {
				if topic, ok := r.topicOf(d.Name); ok {
					reach(message.NewTopic(topic), filter)
				}
			}
			if either, ok := r.filterTo(d); ok && hears {
				reach(r.from, both(either, filter))
			}
		}
	}
	visit(target, "", true)
	return found
}

// filterTo returns the selector that is true of what r forwards to d, if it forwards anything there.
func (r *rule) filterTo(d message.Destination) (filter string, forwards bool) {
	var filters []string
	for _, m := range r.members {
		if m.to.Kind != d.Kind || !message.Overlap(m.to.Name, d.Name) {
			continue
		}
		if m.filter == nil {
			return "", true
		}
		filters = append(filters, m.filter.String())
	}
	if len(filters) > 1 {
		return "(" + strings.Join(filters, ") OR (") + ")", true
	}
	return strings.Join(filters, ""), len(filters) == 1
}

// both joins two selectors by AND.
func both(a, b string) string {
	if strings.TrimSpace(a) == "" {
		return b
	}
	if strings.TrimSpace(b) == "" {
		return a
	}
	return "(" + a + ") AND (" + b + ")"
}

// topicOf returns the topics of a virtual topic that feed a queue, or a pattern of queues.
func (r *rule) topicOf(queue string) (topic string, ok bool) {
	name := strings.Split(queue, ".")
	prefix, postfix := strings.Split(r.Prefix, "."), strings.Split(r.Postfix, ".")
	// The prefix's last piece and the postfix's first are parts of the topic's own segments.
	lead, trail := prefix[len(prefix)-1], postfix[0]
	for _, want := range prefix[:len(prefix)-1] {
		if name[0] == ">" {
			return r.Name, true
		}
		if len(name) == 1 || !segmentsOverlap(want, name[0]) {
			return "", false
		}
		name = name[1:]
	}
	if name[len(name)-1] != ">" {
		for _, want := range slices.Backward(postfix[1:]) {
			if len(name) == 1 || !segmentsOverlap(want, name[len(name)-1]) {
				return "", false
			}
			name = name[:len(name)-1]
		}
	}
	if first := &name[0]; !isWild(*first) {
		if *first, ok = strings.CutPrefix(*first, lead); !ok {
			return "", false
		}
	}
	if last := &name[len(name)-1]; !isWild(*last) {
		if *last, ok = strings.CutSuffix(*last, trail); !ok {
			return "", false
		}
	}
	return intersect(name, strings.Split(r.Name, "."))
}

func isWild(segment string) bool { return segment == "*" || segment == ">" }

func segmentsOverlap(a, b string) bool { return a == b || a == "*" || b == "*" }

// intersect returns the pattern that matches what both a and b match.
func intersect(a, b []string) (string, bool) {
	var common []string
	for ; len(a) > 0 || len(b) > 0; a, b = a[1:], b[1:] {
		switch {
		case len(a) > 0 && a[0] == ">":
			return strings.Join(append(common, b...), "."), true
		case len(b) > 0 && b[0] == ">":
			return strings.Join(append(common, a...), "."), true
		case len(a) == 0 || len(b) == 0 || !segmentsOverlap(a[0], b[0]):
			return "", false
		case a[0] == "*":
			common = append(common, b[0])
		default:
			common = append(common, a[0])
		}
	}
	return strings.Join(common, "."), true
}

// TopicsOf returns the virtual topics, other than local ones, that feed a consumer queue. It takes no lock.
func (r *Router) TopicsOf(queue string) (topics []message.Destination) {
	for _, rule := range r.table.Load().rules {
		if rule.Kind != config.VirtualTopic || rule.Local {
			continue
		}
		if topic, ok := rule.topicOf(queue); ok {
			topics = append(topics, message.NewTopic(topic))
		}
	}
	return topics
}
