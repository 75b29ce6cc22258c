// Package faults proves Skein's promises on real processes while they are
// killed, frozen, wiped and partitioned. It is not offered to users.
//
// Clients record what they tried and what they were told in a [History], and
// [History.Check] says whether any correct broker could have told them that.
// The checker knows nothing of the faults, and trusts nothing that a broker
// says about itself.
package faults

import (
	"sync"
	"time"
)

// Outcome is what a client was told about a step.
type Outcome uint8

const (
	// Unknown means that the step may have taken effect or not.
	Unknown Outcome = iota
	// Confirmed means that it took effect.
	Confirmed
	// Refused means that it did not, and never will.
	Refused
)

// Step is something atomic that a client asked for: a send, an acknowledgement,
// or a transaction of both. Messages are named by texts that are never sent twice.
type Step struct {
	Sends, Acks []string
	Outcome     Outcome
}

// Probe is a send that one node confirmed on one connection. A node closes its
// connections when it stops being master, so a session lies within one term.
type Probe struct {
	Broker, Node string
	Session      int
	// Sent is before the send left the client, and Confirmed after the answer came.
	Sent, Confirmed time.Time
}

// History is safe for concurrent use. Its zero value is empty.
type History struct {
	mu        sync.Mutex
	steps     []Step
	delivered map[string]int
	probes    []Probe
}

// Begin records a step before it is attempted, and returns how to record its outcome.
func (h *History) Begin(sends, acks []string) (end func(Outcome)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := len(h.steps)
	h.steps = append(h.steps, Step{Sends: sends, Acks: acks})
	return func(outcome Outcome) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.steps[i].Outcome = outcome
	}
}

// Delivered records that a consumer received a message.
func (h *History) Delivered(message string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.delivered == nil {
		h.delivered = map[string]int{}
	}
	h.delivered[message]++
}

// Probed records a confirmed probe.
func (h *History) Probed(p Probe) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.probes = append(h.probes, p)
}

// Totals says how much a history holds.
type Totals struct {
	// Sends and Transactions count the confirmed steps of each kind, and InDoubt all unknown ones.
	Sends, Transactions, InDoubt int
	Deliveries, Redeliveries     int
	Probes                       int
}

// Totals counts the history.
func (h *History) Totals() Totals {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := Totals{Probes: len(h.probes)}
	for _, s := range h.steps {
		switch {
		case s.Outcome == Unknown:
			t.InDoubt++
		case s.Outcome == Confirmed && len(s.Sends)+len(s.Acks) > 1:
			t.Transactions++
		case s.Outcome == Confirmed:
			t.Sends += len(s.Sends)
		}
	}
	for _, n := range h.delivered {
		t.Deliveries += n
		t.Redeliveries += n - 1
	}
	return t
}
