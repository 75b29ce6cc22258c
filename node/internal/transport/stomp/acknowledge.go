package stomp

import (
	"container/list"
	"fmt"
	"slices"
	"sync"

	"github.com/skeinmq/skein/node/internal/broker"
	wire "github.com/skeinmq/skein/proto/stomp"
)

// nackCause becomes the dead letter's dlqDeliveryFailureCause.
const nackCause = "a STOMP client sent NACK"

// heldMessages finds the deliveries that await an ACK, by the name that the
// client knows them by. Prefetch bounds them. It is safe for concurrent use.
type heldMessages struct {
	mu sync.Mutex
	// byName has several under one message ID when several subscriptions got that message.
	byName map[string][]*heldMessage
}

type heldMessage struct {
	sub   *subscription
	name  string
	tag   uint64
	place *list.Element // in sub.held; nil once dropped
}

func (h *heldMessages) add(sub *subscription, name string, tag uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byName == nil {
		h.byName = map[string][]*heldMessage{}
	}
	m := &heldMessage{sub: sub, name: name, tag: tag}
	m.place = sub.held.PushBack(m)
	h.byName[name] = append(h.byName[name], m)
}

// find returns the oldest delivery of that name, to the given subscription unless
// that is "". One that tx has acknowledged is returned only if there is no other.
func (h *heldMessages) find(name, subscription string, tx *transaction) (found *heldMessage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, m := range h.byName[name] {
		if subscription == "" || m.sub.id == subscription {
			if found = m; !tx.has(m) {
				break
			}
		}
	}
	return found
}

// coveredBy returns what an ACK of m acknowledges that tx has not settled, oldest first.
func (h *heldMessages) coveredBy(m *heldMessage, tx *transaction) []*heldMessage {
	h.mu.Lock()
	defer h.mu.Unlock()
	if m.sub.mode != ackClient {
		return []*heldMessage{m}
	}
	var covered []*heldMessage
	for place := m.place; place != nil; place = place.Prev() {
		each := place.Value.(*heldMessage)
		if tx.consumes(each) { // and so all before it
			break
		}
		if !tx.has(each) {
			covered = append(covered, each)
		}
	}
	slices.Reverse(covered)
	return covered
}

// drop forgets m and, if cumulative, the deliveries to its subscription before it.
func (h *heldMessages) drop(m *heldMessage, cumulative bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for cumulative && m.place != nil {
		h.remove(m.sub.held.Front().Value.(*heldMessage))
	}
	if m.place != nil {
		h.remove(m)
	}
}

func (h *heldMessages) dropAll(sub *subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for sub.held.Len() > 0 {
		h.remove(sub.held.Front().Value.(*heldMessage))
	}
}

func (h *heldMessages) remove(m *heldMessage) {
	m.sub.held.Remove(m.place)
	m.place = nil
	if rest := slices.DeleteFunc(h.byName[m.name], func(other *heldMessage) bool { return other == m }); len(rest) > 0 {
		h.byName[m.name] = rest
	} else {
		delete(h.byName, m.name)
	}
}

func (s *session) acknowledge(f *wire.Frame) error {
	tx, err := s.transactionOf(f)
	if err != nil {
		return err
	}
	header := "message-id"
	if s.version == wire.V12 {
		header = "id"
	}
	name, err := f.Require(header)
	if err != nil {
		return err
	}
	m := s.held.find(name, f.Get("subscription"), tx)
	switch {
	case m == nil:
		return fmt.Errorf("%w: no message %.100q awaits one; acknowledge each message once, in ack mode client or client-individual",
			broker.ErrUnknownDelivery, name)
	case tx != nil:
		err = tx.acknowledge(&s.held, m, f.Command == "NACK")
	case f.Command == "NACK":
		err = m.reject()
		s.held.drop(m, false)
	default:
		err = m.sub.consumer.Ack(broker.Ack{Kind: broker.AckConsumed, Tag: m.tag, Cumulative: m.sub.mode == ackClient})
		s.held.drop(m, m.sub.mode == ackClient)
	}
	if err == nil {
		s.confirm(f.Get("receipt"))
	}
	return err
}

// reject dead-letters this message alone, in every ack mode, as ActiveMQ does.
func (m *heldMessage) reject() error {
	return m.sub.consumer.Ack(broker.Ack{Kind: broker.AckPoison, Tag: m.tag, Cause: nackCause})
}
