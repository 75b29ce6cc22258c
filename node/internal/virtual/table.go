package virtual

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/node/internal/setting"
	"github.com/skeinmq/skein/proto/message"
)

// table is a set of routes that has been checked. It never changes.
type table struct {
	rules  []*rule
	byName message.Index[*rule]
	mirror *config.MirroredQueue
}

// rule is one virtual destination, compiled.
type rule struct {
	config.VirtualDestination
	index   int                 // among the virtual destinations, those declared first
	from    message.Destination // may be a pattern
	members []member            // none for a virtual topic
}

type member struct {
	to     message.Destination
	filter *selector.Selector
}

// compile checks what cfg declares together with added, and reports every fault.
func compile(cfg *config.Broker, added []config.VirtualDestination) (*table, error) {
	t := &table{mirror: cfg.Mirror()}
	var faults []error
	for i, v := range slices.Concat(cfg.Virtual(), added) {
		r, err := compileRule(v, cfg.Limits)
		if err != nil {
			faults = append(faults, setting.Item("virtualDestinations", i, fmt.Errorf("%w: %s: %w", ErrInvalid, title(v), err)))
			continue
		}
		r.index = i
		t.rules = append(t.rules, r)
		t.byName.Add(r.from, r)
	}
	if m := t.mirror; m != nil {
		if topic := message.NewTopic(m.Prefix + "A" + m.Postfix); topic.IsWildcard() || topic.IsComposite() || topic.IsAdvisory() {
			faults = append(faults, setting.At("mirroredQueue", fmt.Errorf("%w: mirroredQueue: %q is not the name of an ordinary topic; change prefix or postfix",
				ErrInvalid, m.Prefix+"QUEUE"+m.Postfix)))
		}
	}
	if err := errors.Join(append(faults, t.checkCycles())...); err != nil {
		return nil, err
	}
	return t, nil
}

func compileRule(v config.VirtualDestination, limits config.Limits) (*rule, error) {
	r := &rule{VirtualDestination: v, from: message.NewTopic(v.Name)}
	if v.Kind == config.CompositeQueue {
		r.from.Kind = message.Queue
	}
	if err := checkName(r.from, limits); err != nil {
		return nil, err
	}
	switch {
	case v.Kind == config.VirtualTopic && len(v.ForwardTo) > 0:
		return nil, errors.New("it takes no forwardTo; use a compositeTopic")
	case v.Kind == config.VirtualTopic && strings.ContainsAny(v.Prefix+v.Postfix, ",>"):
		return nil, errors.New(`its prefix or postfix holds "," or ">"; use * for a part of the name that varies`)
	case v.Kind == config.VirtualTopic:
		return r, nil
	case v.Kind != config.CompositeQueue && v.Kind != config.CompositeTopic:
		return nil, errors.New("unknown kind; use compositeQueue, compositeTopic or virtualTopic")
	case len(v.ForwardTo) == 0:
		return nil, errors.New("forwardTo is empty; name at least one queue or topic")
	case len(v.ForwardTo) > limits.MaxCompositeMembers:
		return nil, fmt.Errorf("it has more than %d members; raise maxCompositeMembers", limits.MaxCompositeMembers)
	}
	for i, f := range v.ForwardTo {
		m, err := compileMember(f, limits)
		if err != nil {
			return nil, fmt.Errorf("member %d (%.200s): %w", i+1, f.Destination, err)
		}
		r.members = append(r.members, m)
	}
	return r, nil
}

func compileMember(f config.Forward, limits config.Limits) (m member, err error) {
	m.to = message.NewQueue(f.Name)
	if f.Topic {
		m.to.Kind = message.Topic
	}
	if err := checkName(m.to, limits); err != nil {
		return m, err
	}
	if f.Temporary || f.Topic && m.to.IsWildcard() {
		return m, errors.New("a member cannot be temporary or a topic wildcard; name a queue or one topic")
	}
	m.filter, err = selector.CompileWithin(f.Selector, limits.MaxSelectorLength, limits.MaxSelectorDepth)
	return m, err
}

func checkName(d message.Destination, limits config.Limits) error {
	switch {
	case strings.TrimSpace(d.Name) == "":
		return errors.New("the name is empty; name a queue or a topic")
	case len(d.Name) > limits.MaxDestinationNameLength:
		return fmt.Errorf("the name is over %d bytes; raise maxDestinationNameLength", limits.MaxDestinationNameLength)
	case d.IsComposite():
		return errors.New("the name holds a comma; list each destination by itself")
	case d.IsAdvisory():
		return errors.New("advisory topics are not routed; subscribe to them instead")
	}
	return nil
}

// matching returns the rules for what is sent to d. A wildcard member stands
// for queues that exist, whose own routes the broker asks for.
func (t *table) matching(d message.Destination) []*rule {
	if d.IsWildcard() {
		return nil
	}
	return t.byName.Match(d, nil)
}

// queuesOf returns the pattern of the queues that a virtual topic feeds from a topic.
func (r *rule) queuesOf(topic message.Destination) message.Destination {
	return message.NewQueue(r.Prefix + topic.Name + r.Postfix)
}

// onward returns the composites that what is forwarded to d goes through next: those
// of d, and those that name consumer queues of d. A wider pattern, such as ">", may
// never meet such a queue; if it does, the broker ends the loop.
func (t *table) onward(d message.Destination) (next []*rule) {
	for _, r := range t.matching(d) {
		if r.Kind != config.VirtualTopic {
			next = append(next, r)
			continue
		}
		queues := r.queuesOf(d)
		for _, other := range t.rules {
			if other.from.Kind == message.Queue && message.Match(queues.Name, other.from.Name) {
				next = append(next, other)
			}
		}
	}
	return next
}

// checkCycles names a chain of composites that leads back to its start, if
// there is one. Filters do not excuse it.
func (t *table) checkCycles() error {
	const onPath, finished = 1, 2
	state := map[*rule]int{}
	var path []*rule
	var visit func(r *rule) error
	visit = func(r *rule) error {
		switch state[r] {
		case finished:
			return nil
		case onPath:
			var names []string
			for _, step := range append(path[slices.Index(path, r):], r) {
				names = append(names, step.from.String())
			}
			return setting.Item("virtualDestinations", r.index,
				fmt.Errorf("%w: %s: forwarding cycle %s; remove one of its steps, or set forwardOnly to false to keep the original",
					ErrInvalid, title(r.VirtualDestination), strings.Join(names, " -> ")))
		}
		state[r], path = onPath, append(path, r)
		for _, m := range r.members {
			for _, next := range t.onward(m.to) {
				if err := visit(next); err != nil {
					return err
				}
			}
		}
		state[r], path = finished, path[:len(path)-1]
		return nil
	}
	for _, r := range t.rules {
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

// keeps reports whether a destination with these rules takes all that is sent to it.
func keeps(rules []*rule) bool {
	return len(rules) == 0 || slices.ContainsFunc(rules, func(r *rule) bool {
		return r.Kind == config.VirtualTopic || !r.ForwardOnly && !r.SendWhenNotMatched
	})
}

// fallbacks returns the rules that leave their destination what they do not forward.
func fallbacks(rules []*rule) []*rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r *rule) bool { return !r.SendWhenNotMatched })
}

func (r *rule) forwards(m *message.Message) bool {
	return slices.ContainsFunc(r.members, func(to member) bool { return to.filter.Matches(m) })
}
