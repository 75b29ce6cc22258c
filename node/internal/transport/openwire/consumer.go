package openwire

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

// consumer is a broker.Sink that encodes deliveries straight into the socket's buffer.
type consumer struct {
	*broker.Consumer
	socket      *socket
	client      *client
	id          message.ConsumerID
	destination message.Destination
	prefetch    int32 // reader only
	starved     bool  // guarded by socket.mu: it is in socket.starved
}

func (c *socket) addConsumer(v *wire.ConsumerInfo) {
	who, err := c.client(v.ID.Connection)
	if err != nil || c.consumers[v.ID] != nil { // a failover client may repeat itself
		c.answer(v.Header, err)
		return
	}
	info := v.ConsumerInfo
	info.ClientID, info.Prefetch = who.Info().ClientID, max(info.Prefetch, 0)
	isBridge := c.bridging.peer != nil
	if !isBridge {
		info.NetworkSubscription, info.BrokerPath, info.NetworkConsumerPath = false, nil, nil
	}
	sink := &consumer{socket: c, client: who, id: v.ID, destination: v.Destination}
	// A bridge that missed an advisory would keep the wrong demand for good.
	options := broker.ConsumerOptions{Unlimited: isBridge && v.Destination.IsAdvisory(), Paused: true}
	if sink.Consumer, err = who.AddConsumer(info, options, sink); err != nil {
		c.answer(v.Header, err)
		return
	}
	c.consumers[v.ID] = sink
	sink.setPrefetch(info.Prefetch, sink.Info().Prefetch)
	// Deliveries go before the response, so a new connection knows of the
	// temporary destinations by the time that the application can use it.
	sink.Resume()
	if info.SubscriptionName != "" || v.Destination.Kind == message.Queue && isShared(v.Destination) {
		c.answerStored(who, v.Header, nil)
		return
	}
	c.answer(v.Header, nil)
}

// setPrefetch tells the client if the policy has replaced what it asked for.
func (s *consumer) setPrefetch(asked, granted int32) {
	if s.prefetch = granted; granted != asked {
		s.socket.Send(&wire.ConsumerControl{Consumer: s.id, Destination: s.destination, Prefetch: granted})
	}
}

func isShared(d message.Destination) bool { return strings.Contains(d.Name, "::") }

func (c *socket) consumer(id message.ConsumerID) *consumer {
	if last := c.lastConsumer; last == nil || last.id != id {
		c.lastConsumer = c.consumers[id]
	}
	return c.lastConsumer
}

// Deliver runs under the broker's locks.
func (s *consumer) Deliver(d broker.Delivery) bool {
	c, m, now := s.socket, d.Message, time.Now().UnixMilli()
	buf := c.writer.Begin()
	c.transfer = wire.Message{
		Value: m, Producer: m.ID.Producer, Destination: m.Destination, Redeliveries: d.Redeliveries,
		BrokerSequence: int64(d.Tag), BrokerOutTime: now, FirstInGroup: d.GroupFirst,
	}
	c.dispatch = wire.MessageDispatch{Consumer: s.id, Destination: m.Destination, Message: &c.transfer, Redeliveries: d.Redeliveries}
	buf = c.encoder.Append(buf, &c.dispatch)
	c.transfer.Value = nil
	c.writer.End(buf)
	if !c.writer.Full() {
		return true
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	// Asked again under the lock, so that the writer's call comes after the append.
	if !c.writer.Full() {
		return true
	}
	if !s.starved {
		s.starved = true
		c.starved = append(c.starved, s)
	}
	return false
}

// End closes a browse or answers an empty pull.
func (s *consumer) End() {
	s.socket.Send(&wire.MessageDispatch{Consumer: s.id, Destination: s.destination})
}

// resumeStarved runs on the writer's goroutine when it has room again.
func (c *socket) resumeStarved() {
	c.mu.Lock()
	waiting := c.starved
	c.starved = nil
	for _, s := range waiting {
		s.starved = false
	}
	c.mu.Unlock()
	for _, s := range waiting {
		s.Resume()
	}
}

// control restores the prefetch of a consumer that a failover client has reopened without one.
func (c *socket) control(v *wire.ConsumerControl) {
	if s := c.consumer(v.Consumer); s != nil {
		s.setPrefetch(v.Prefetch, s.AskPrefetch(v.Prefetch))
	}
	c.answer(v.Header, nil)
}

func (c *socket) pull(v *wire.MessagePull) {
	// The Java client may pull for a consumer that another thread has just closed.
	if s := c.consumer(v.Consumer); s != nil {
		s.Pull(wire.Milliseconds(v.Timeout))
	}
	c.answer(v.Header, nil)
}

func (c *socket) acknowledge(v *wire.MessageAck) {
	s := c.consumer(v.Consumer)
	if s == nil || v.Type == wire.AckRedelivered {
		// What a closed consumer held has gone back already, and a message that
		// the client redelivers itself stays where it is.
		c.answer(v.Header, nil)
		return
	}
	ack, err := s.translate(v)
	if err == nil {
		err = s.Ack(ack)
	}
	// After a failover a client acknowledges what the old master gave it.
	if errors.Is(err, broker.ErrUnknownDelivery) && (s.client.Info().FaultTolerant || !settles(v.Type) || s.Info().Browser) {
		err = nil
	}
	c.answerStored(s.client, v.Header, err)
}

// settles reports whether the application would want to know that an
// acknowledgement of this type had no effect.
func settles(t wire.AckType) bool { return t == wire.AckStandard || t == wire.AckIndividual }

func (s *consumer) translate(v *wire.MessageAck) (ack broker.Ack, err error) {
	// The ID decides, so a tag from before a failover cannot name another message.
	ack = broker.Ack{ID: v.Last, Tag: uint64(max(v.LastSequence, 0)), First: v.First, Destination: v.Destination}
	ranged := v.First != v.Last || v.Count > 1
	switch v.Type {
	case wire.AckStandard:
		ack.Kind, ack.Cumulative = broker.AckConsumed, ranged
	case wire.AckIndividual:
		ack.Kind = broker.AckConsumed
	case wire.AckDelivered:
		ack.Kind, ack.Cumulative = broker.AckReceived, ranged
		return ack, nil
	case wire.AckPoison:
		ack.Kind, ack.Cumulative = broker.AckPoison, v.Count > 1
		if v.PoisonCause != nil {
			ack.Cause = v.PoisonCause.Error()
		}
	case wire.AckExpired:
		ack.Kind, ack.Cumulative = broker.AckExpired, v.Count > 1
	case wire.AckUnmatched:
		ack.Kind = broker.AckDiscard
	default:
		return ack, fmt.Errorf("%w: there is no acknowledgement of type %d", broker.ErrIllegalState, v.Type)
	}
	if ack.Kind == broker.AckConsumed {
		ack.Transaction, err = s.client.transaction(v.Transaction)
	}
	return ack, err
}
