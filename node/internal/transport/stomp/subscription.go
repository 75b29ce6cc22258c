package stomp

import (
	"cmp"
	"container/list"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/stomp"
)

// The values of a SUBSCRIBE frame's ack header.
const (
	ackAuto       = "auto"
	ackClient     = "client"
	ackIndividual = "client-individual"
)

// subscription is one SUBSCRIBE, and the sink of its consumer.
type subscription struct {
	session        *session
	key            string // in session.subscriptions
	id             string // a STOMP 1.0 client may give none
	destination    string // as the client wrote it
	mode           string
	transformation string
	consumer       *broker.Consumer // set before it is first resumed
	held           list.List        // of *heldMessage, oldest first; guarded by heldMessages.mu
}

func (s *session) subscribe(f *wire.Frame) (err error) {
	s.subscribed++
	sub := &subscription{session: s, id: f.Get("id"), mode: cmp.Or(f.Get("ack"), ackAuto), transformation: f.Get("transformation")}
	sub.key = cmp.Or(sub.id, "\x00"+strconv.FormatInt(s.subscribed, 10)) // no header holds a NUL
	if sub.destination, err = f.Require("destination"); err != nil {
		return err
	}
	switch {
	case sub.id == "" && s.version > wire.V10:
		return wire.Errorf("SUBSCRIBE has no id header; add one")
	case s.subscriptions[sub.key] != nil:
		return wire.Errorf("the subscription id %.100q is in use; choose another or unsubscribe first", sub.id)
	case sub.mode != ackAuto && sub.mode != ackClient && sub.mode != ackIndividual:
		return wire.Errorf("ack is %.40q; it must be auto, client or client-individual", sub.mode)
	case len(s.subscriptions) >= maxSubscriptions:
		return fmt.Errorf("%w: a connection has at most %d subscriptions; use a wildcard or another connection", broker.ErrLimit, maxSubscriptions)
	}
	info, err := s.consumerInfo(f)
	if err != nil {
		return err
	}
	options := broker.ConsumerOptions{AutoAck: sub.mode == ackAuto, Paused: true}
	if sub.consumer, err = s.connection.AddConsumer(info, options, sub); err != nil {
		return err
	}
	s.subscriptions[sub.key] = sub
	receipt := f.Get("receipt")
	if receipt == "" {
		sub.consumer.Resume()
		return nil
	}
	reply := s.replies.expect(receipt)
	s.connection.Flush(func(err error) {
		reply.finish(err)
		sub.consumer.Resume()
	})
	return nil
}

func (s *session) consumerInfo(f *wire.Frame) (info message.ConsumerInfo, err error) {
	info = message.ConsumerInfo{
		ID:       message.ConsumerID{Connection: s.id, Session: 1, Value: s.subscribed},
		ClientID: s.connection.Info().ClientID, SubscriptionName: durableName(f), DispatchAsync: true,
	}
	if info.Destination, err = wire.ParseDestination(f.Get("destination"), &s.temporaries); err != nil {
		return info, err
	}
	if text := f.Get("selector"); strings.TrimSpace(text) != "" {
		info.Selector = selector.ConvertStrings + text
	}
	info.Prefetch = defaultPrefetch(info.Destination, info.SubscriptionName)
	for i := len(f.Headers) - 1; i >= 0 && err == nil; i-- { // so that the first of a repeated header wins
		err = applyOption(&info, f.Headers[i])
	}
	switch {
	case err != nil:
	case info.Prefetch < 1:
		err = wire.Errorf("activemq.prefetchSize is %d; STOMP cannot ask for a message, so it must be at least 1", info.Prefetch)
	case info.SubscriptionName != "" && info.Destination.Kind != message.Topic && !strings.Contains(info.Destination.Name, "::"):
		err = wire.Errorf("only a topic has durable subscriptions; leave out activemq.subscriptionName")
	}
	return info, err
}

// defaultPrefetch is the Java client's, as in ActiveMQ, so that a policyEntry can replace it.
func defaultPrefetch(d message.Destination, durable string) int32 {
	switch {
	case d.IsQueue():
		return 1000
	case durable != "":
		return 100
	}
	return 32767
}

func applyOption(info *message.ConsumerInfo, h wire.Header) (err error) {
	var n int64
	switch h.Name {
	case "activemq.prefetchSize":
		n, err = h.Int(32)
		info.Prefetch = int32(n)
	case "activemq.maximumPendingMessageLimit":
		n, err = h.Int(32)
		info.MaxPendingMessages = int32(n)
	case "activemq.priority":
		n, err = h.Int(8)
		info.Priority = int8(n)
	case "activemq.exclusive":
		info.Exclusive = h.IsTrue()
	case "activemq.noLocal":
		info.NoLocal = h.IsTrue()
	case "activemq.retroactive":
		info.Retroactive = h.IsTrue()
	case "activemq.dispatchAsync":
		info.DispatchAsync = h.IsTrue()
	case "browser", "activemq.browser":
		info.Browser = h.IsTrue()
	}
	return err
}

// durableName also reads the spelling of ActiveMQ's early versions, and Artemis's header.
func durableName(f *wire.Frame) string {
	return cmp.Or(f.Get("activemq.subscriptionName"), f.Get("activemq.subcriptionName"), f.Get("durable-subscription-name"))
}

func (s *session) unsubscribe(f *wire.Frame) error {
	id, destination, durable := f.Get("id"), f.Get("destination"), durableName(f)
	sub := s.subscriptions[id]
	if id == "" {
		for _, each := range s.subscriptions {
			if each.destination == destination && (sub == nil || each.key < sub.key) {
				sub = each
			}
		}
	}
	// Some clients repeat SUBSCRIBE's headers here. ActiveMQ refuses that, and their backlog survives.
	if sub != nil && f.Get("activemq.subscriptionName") != "" {
		return fmt.Errorf("%w: the subscription %.100q is open; first send UNSUBSCRIBE without activemq.subscriptionName", broker.ErrInUse, durable)
	}
	if sub != nil {
		s.closeSubscription(sub)
	} else if durable == "" {
		return wire.Errorf("there is no subscription %.100q; give the id of a SUBSCRIBE on this connection", cmp.Or(id, destination))
	}
	if durable != "" {
		if err := s.connection.Unsubscribe(durable); err != nil {
			return err
		}
	}
	s.confirm(f.Get("receipt"))
	return nil
}

func (s *session) closeSubscription(sub *subscription) {
	sub.consumer.Close(broker.SeenAll)
	s.held.dropAll(sub)
	delete(s.subscriptions, sub.key)
}

// Deliver implements broker.Sink.
func (sub *subscription) Deliver(d broker.Delivery) bool {
	s := sub.session
	out := wire.Delivery{Message: d.Message, Subscription: sub.id, Redeliveries: int(d.Redeliveries), Transformation: sub.transformation}
	if d.GroupFirst {
		out.Message = d.Message.Clone()
		out.Message.Properties, _ = d.Message.Properties.With("JMSXGroupFirstForConsumer", true) // a boolean cannot fail
	}
	switch {
	case sub.mode == ackAuto:
	case s.version == wire.V12:
		out.Ack = d.Tag
		s.held.add(sub, strconv.FormatUint(d.Tag, 10), d.Tag)
	default:
		s.held.add(sub, d.Message.ID.String(), d.Tag)
	}
	s.writer.End(wire.AppendMessage(s.writer.Begin(), s.version, &out, &s.temporaries))
	return !s.starved.addIf(s.writer.Full, sub)
}

// End implements broker.Sink: it tells a browser that it has seen everything.
func (sub *subscription) End() {
	s := sub.session
	s.writer.End(wire.Append(s.writer.Begin(), s.version, &wire.Frame{Command: "MESSAGE", Headers: []wire.Header{
		{Name: "destination", Value: sub.destination}, {Name: "message-id", Value: "0"},
		{Name: "subscription", Value: sub.id}, {Name: "browser", Value: "end"},
	}}))
}

// starvedSet is the subscriptions that wait for room in the connection's writer.
type starvedSet struct {
	mu      sync.Mutex
	waiting []*subscription
}

// addIf asks full under the lock, so that the resume that a yes promises finds sub in the set.
func (set *starvedSet) addIf(full func() bool, sub *subscription) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	if !full() {
		return false
	}
	set.waiting = append(set.waiting, sub)
	return true
}

func (set *starvedSet) resume() {
	set.mu.Lock()
	waiting := set.waiting
	set.waiting = nil
	set.mu.Unlock()
	for _, sub := range waiting {
		sub.consumer.Resume()
	}
}
