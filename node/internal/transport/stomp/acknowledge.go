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
	// claimed is the transaction that has acknowledged or rejected it, until that has an outcome.
	claimed  *transaction
	rejected bool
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

// find returns the oldest unclaimed delivery of that name, to the given subscription
// unless that is "". Failing that, repeated says whether tx has claimed one.
func (h *heldMessages) find(name, subscription string, tx *transaction) (found *heldMessage, repeated bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, m := range h.byName[name] {
		switch {
		case subscription != "" && m.sub.id != subscription:
		case m.claimed == nil:
			return m, false
		case m.claimed == tx:
			repeated = true
		}
	}
	return nil, repeated
}

// take returns what an ACK or a NACK of m covers, oldest first, and gives it to tx
// or, with none, forgets it. It passes over what any transaction has claimed, since
// a client need not wait for one commit before it acknowledges more.
func (h *heldMessages) take(m *heldMessage, reject bool, tx *transaction, covered []*heldMessage) []*heldMessage {
	h.mu.Lock()
	defer h.mu.Unlock()
	covered = append(covered, m)
	if !reject && m.sub.mode == ackClient {
		for place := m.place.Prev(); place != nil; place = place.Prev() {
			if each := place.Value.(*heldMessage); each.claimed == nil {
				covered = append(covered, each)
			} else if each.claimed == tx && !each.rejected { // and so all before it
				break
			}
		}
		slices.Reverse(covered)
	}
	for _, each := range covered {
		if each.claimed, each.rejected = tx, reject; tx == nil {
			h.remove(each)
		}
	}
	return covered
}

// release ends a transaction's claims. Unless it has committed, they can be acknowledged again.
func (h *heldMessages) release(claims []*heldMessage, committed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, m := range claims {
		if m.claimed = nil; committed && m.place != nil {
			h.remove(m)
		}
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
	m, repeated := s.held.find(name, f.Get("subscription"), tx)
	switch {
	case m != nil:
		err = s.settle(m, f.Command == "NACK", tx)
	case !repeated:
		err = fmt.Errorf("%w: no message %.100q awaits one; acknowledge each message once, in ack mode client or client-individual",
			broker.ErrUnknownDelivery, name)
	}
	if err == nil {
		s.confirm(f.Get("receipt"))
	}
	return err
}

// settle acknowledges up to m, or dead-letters m alone in every ack mode, as ActiveMQ does.
func (s *session) settle(m *heldMessage, reject bool, tx *transaction) error {
	ack := broker.Ack{Kind: broker.AckConsumed, Tag: m.tag, Transaction: tx.inBroker()}
	if reject {
		ack.Kind, ack.Cause = broker.AckPoison, nackCause
	}
	var few [8]*heldMessage
	covered := s.held.take(m, reject, tx, few[:0])
	if tx == nil {
		ack.Cumulative = len(covered) > 1
		return m.sub.consumer.Ack(ack)
	}
	tx.claims = append(tx.claims, covered...)
	// One by one, since a cumulative one would walk all that the transaction has claimed.
	for _, each := range covered {
		ack.Tag = each.tag
		if err := m.sub.consumer.Ack(ack); err != nil {
			return err
		}
	}
	return nil
}
