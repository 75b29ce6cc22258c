package openwire

import (
	"fmt"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

type producer struct {
	*broker.Producer
	id       message.ProducerID
	client   *client
	windowed bool // it waits for ProducerAcks
}

func (c *socket) addProducer(v *wire.ProducerInfo) error {
	if c.producers[v.ID] != nil { // a failover client may repeat itself
		return nil
	}
	who, err := c.client(v.ID.Connection)
	if err != nil {
		return err
	}
	added, err := who.AddProducer(v.ProducerInfo)
	if err != nil {
		return err
	}
	c.producers[v.ID] = &producer{Producer: added, id: v.ID, client: who, windowed: v.WindowSize > 0}
	return nil
}

// producer finds a message's sender. A failover client resends messages of
// producers that it has closed since, so an unknown one is no error.
func (c *socket) producer(id message.ProducerID) (*producer, error) {
	if p := c.lastProducer; p != nil && p.id == id {
		return p, nil
	}
	if p := c.producers[id]; p != nil {
		c.lastProducer = p
		return p, nil
	}
	who, err := c.client(id.Connection)
	if err != nil {
		return nil, err
	}
	if who.anonymous == nil {
		info := message.ProducerInfo{ID: message.ProducerID{Connection: id.Connection, Session: -1, Value: -1}}
		added, err := who.AddProducer(info)
		if err != nil {
			return nil, err
		}
		who.anonymous = &producer{Producer: added, id: info.ID, client: who}
	}
	return who.anonymous, nil
}

func (c *socket) send(v *wire.Message) {
	p, err := c.producer(v.Producer)
	if err != nil {
		c.answer(v.Header, err)
		return
	}
	var done func(error)
	if v.ResponseRequired {
		done = c.later(v.Header)
	} else if p.windowed {
		done = c.returnWindow(p.id, v.Value.Size())
	}
	// A wildcard draws ActiveMQ's advisories across a bridge too. Nobody may
	// publish those here, and a refusal would end the bridge.
	if c.bridging.peer != nil && v.Destination.IsAdvisory() || p.client.repeats(v.Transaction) {
		if done != nil {
			done(nil)
		}
		return
	}
	if c.bridging.peer != nil && v.Destination.IsTemporary() {
		done = c.forgiving(done)
	}
	tx, err := p.client.transaction(v.Transaction)
	if err == nil {
		err = c.accept(v, p.client)
	}
	switch {
	case err == nil:
		p.Send(v.Value, tx, done)
	case tx != nil:
		// The broker refuses a message with no destination too, and that is
		// what makes the transaction rollback-only.
		v.Value.Destination = message.Destination{}
		p.Send(v.Value, tx, func(error) {})
		fallthrough
	default:
		if done == nil {
			done = c.later(v.Header)
		}
		done(err)
	}

	if budget := p.client.Throttle(); budget != nil {
		c.keepAlive.paused.Store(true)
		select {
		case <-budget:
		case <-c.conn.Closed():
		}
		c.keepAlive.paused.Store(false)
	}
}

// accept checks a message and sets what the sender has no say in.
func (c *socket) accept(v *wire.Message, who *client) error {
	m := v.Value
	if _, nested := m.Data.(*message.Message); nested {
		m.Data = nil // its body would count against no limit
	}
	switch {
	case v.Blob:
		return fmt.Errorf("%w: BlobMessage is not supported; send the content in a BytesMessage, or its URL in a TextMessage", broker.ErrInvalidMessage)
	case m.ID == message.ID{}:
		return fmt.Errorf("%w: it has no message ID; give it one", broker.ErrInvalidMessage)
	case m.Destination.IsZero():
		return fmt.Errorf("%w: the message has no destination; give it one", broker.ErrInvalidDestination)
	case c.bridging.peer == nil:
		m.Route = nil
		return nil
	}
	m.Redeliveries = max(v.Redeliveries, 0)
	// Anyone can claim to be a bridge, so the claim does not vouch for a user.
	if name := who.principal.Name; name != "" && (m.UserID != "" || c.broker.Config().PopulateJMSXUserID) {
		m.UserID = name
	}
	return nil
}

// returnWindow returns the callback of an asynchronous send by a producer with a
// window. The bytes are owed even if the send fails.
func (c *socket) returnWindow(id message.ProducerID, size int) func(error) {
	return func(err error) {
		c.answer(wire.Header{}, err)
		c.Send(&wire.ProducerAck{Producer: id, Size: int32(size)})
	}
}
