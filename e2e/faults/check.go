package faults

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Kind is a way of breaking a promise.
type Kind string

// The kinds. Lost and Split are final only once the consumers have drained the queues.
const (
	Lost       Kind = "lost"
	Split      Kind = "split"
	Invented   Kind = "invented"
	Twice      Kind = "consumed twice"
	TwoMasters Kind = "two masters"
)

// Violation is one broken promise.
type Violation struct {
	Kind   Kind
	Detail string
}

func (v Violation) String() string { return string(v.Kind) + ": " + v.Detail }

// Check returns every violation, in a fixed order.
func (h *History) Check() []Violation {
	h.mu.Lock()
	defer h.mu.Unlock()
	found := append(h.checkMessages(), h.checkMasters()...)
	slices.SortFunc(found, func(a, b Violation) int { return cmp.Compare(a.String(), b.String()) })
	return found
}

func violation(kind Kind, format string, args ...any) Violation {
	return Violation{kind, fmt.Sprintf(format, args...)}
}

// checkMessages allows a message to be delivered again, as JMS does. It does not
// allow it to be consumed again: that takes a second stored copy, or an
// acknowledgement or transaction that was undone.
func (h *History) checkMessages() (found []Violation) {
	sent := map[string]bool{}
	consumed, mayBeConsumed := map[string]int{}, map[string]bool{}
	for _, s := range h.steps {
		arrived := 0
		for _, m := range s.Sends {
			sent[m] = true
			arrived += min(h.delivered[m], 1)
		}
		switch {
		case s.Outcome == Refused && arrived > 0:
			found = append(found, violation(Invented, "%v was refused, and yet delivered", s.Sends))
		case arrived > 0 && arrived < len(s.Sends):
			found = append(found, violation(Split, "only %d of %v was delivered", arrived, s.Sends))
		case s.Outcome == Confirmed && arrived < len(s.Sends):
			found = append(found, violation(Lost, "%v was confirmed, and never delivered", s.Sends))
		}
		for _, m := range s.Acks {
			// A transaction in doubt shows by its sends whether it took effect.
			if s.Outcome == Confirmed || arrived > 0 {
				consumed[m]++
			} else if s.Outcome == Unknown && len(s.Sends) == 0 {
				mayBeConsumed[m] = true
			}
		}
	}
	for m := range h.delivered {
		switch {
		case !sent[m]:
			found = append(found, violation(Invented, "%s was never sent", m))
		case consumed[m] > 1:
			found = append(found, violation(Twice, "%s was consumed %d times", m, consumed[m]))
		case consumed[m] == 0 && !mayBeConsumed[m]:
			found = append(found, violation(Lost, "%s went away, though no step that acknowledged it took effect", m))
		}
	}
	return found
}

// checkMasters looks for a node that was master before and after another one,
// within one term. Only the order of events on the clients' clock is used: a
// probe was confirmed at some moment between its two times.
func (h *History) checkMasters() (found []Violation) {
	type session struct {
		broker, node string
		number       int
	}
	type span struct{ from, to time.Time } // throughout which the session's term went on
	spans := map[session]span{}
	for _, p := range h.probes {
		key := session{p.Broker, p.Node, p.Session}
		s, seen := spans[key]
		if !seen || p.Confirmed.Before(s.from) {
			s.from = p.Confirmed
		}
		if p.Sent.After(s.to) {
			s.to = p.Sent
		}
		spans[key] = s
	}
	for key, s := range spans {
		for _, p := range h.probes {
			if p.Broker == key.broker && p.Node != key.node && p.Sent.After(s.from) && p.Confirmed.Before(s.to) {
				found = append(found, violation(TwoMasters, "%s confirmed a send made %v after %s had confirmed one",
					key.node, s.to.Sub(p.Confirmed), p.Node))
				break
			}
		}
	}
	return found
}
