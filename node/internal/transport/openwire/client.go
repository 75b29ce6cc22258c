package openwire

import (
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

const (
	maxClientsPerSocket = 64
	// refusalLinger is how long a refused client has to read why. Closing at
	// once would show it a broken socket in place of the exception.
	refusalLinger = 2 * time.Second
)

// client is one OpenWire connection ID. Only the socket's reader uses its fields.
type client struct {
	*broker.Connection
	principal    broker.Principal
	transactions map[int64]*broker.Transaction // the open local ones
	repeated     map[broker.XID]bool           // branches that were prepared before it reconnected
	anonymous    *producer                     // for messages whose producer is unknown
}

func (c *socket) client(id string) (*client, error) {
	if who := c.clients[id]; who != nil {
		return who, nil
	}
	return nil, fmt.Errorf("%w: connection %q is not open on this socket; send its ConnectionInfo first", broker.ErrIllegalState, id)
}

// connect returns an error only if the socket cannot go on.
func (c *socket) connect(v *wire.ConnectionInfo) error {
	if c.clients[v.ID] != nil { // a failover client may repeat itself
		c.answer(v.Header, nil)
		return nil
	}
	who, err := c.admit(v)
	if err != nil {
		if !errors.Is(err, broker.ErrClosed) {
			c.log.Warn("refused a client", "user", v.UserName, "clientID", v.ClientID, "error", err)
		}
		c.answer(v.Header, err)
		c.refusal = err
		return c.conn.SetReadDeadline(time.Now().Add(refusalLinger))
	}
	c.clients[v.ID] = who
	c.decoder.SetMaxFrameSize(c.conn.Connector.MaxFrameSize)
	c.answer(v.Header, nil)
	return c.bridgeLoggedIn(who)
}

func (c *socket) admit(v *wire.ConnectionInfo) (*client, error) {
	if v.ID == "" {
		return nil, fmt.Errorf("%w: the ConnectionInfo has no connection ID", broker.ErrIllegalState)
	}
	if len(c.clients) >= maxClientsPerSocket {
		return nil, fmt.Errorf("%w: one socket carries at most %d connections; open another", broker.ErrLimit, maxClientsPerSocket)
	}
	options := broker.ConnectOptions{
		Protocol: "openwire",
		Network:  c.bridging.peer != nil,
		Trusted:  c.bridging.dialled,
		Evicted:  c.Fail,
		Failed:   func(err error) { c.answer(wire.Header{}, err) },
	}
	if authenticate := c.server.options.Authenticate; authenticate != nil && !options.Trusted {
		var err error
		if options.Principal, err = authenticate(v.UserName, v.Password, c.conn.PeerCertificate()); err != nil {
			return nil, fmt.Errorf("%w: %w", broker.ErrDenied, err)
		}
	}

	info := v.ConnectionInfo
	info.ClientIP = "tcp://" + c.conn.RemoteAddr().String()
	connection, err := c.broker.Connect(info, options)
	if errors.Is(err, broker.ErrInvalidClientID) && c.conn.Connector.Settings.AllowLinkStealing && c.evictHolder(info) {
		connection, err = c.broker.Connect(info, options)
	}
	if err != nil {
		return nil, err
	}
	return &client{Connection: connection, principal: options.Principal}, nil
}

// evictHolder closes the connection of the same user that holds info's client ID.
func (c *socket) evictHolder(info message.ConnectionInfo) bool {
	for _, other := range c.broker.Connections() {
		if other.Info.ClientID == info.ClientID && other.Info.UserName == info.UserName {
			return c.broker.CloseConnection(other.Info.ID)
		}
	}
	return false
}

// remove closes what the command names. Closing what is not open succeeds, since
// a failover client may repeat itself.
func (c *socket) remove(v *wire.RemoveInfo) {
	id, seen := v.ID, lastSeen(v.LastDelivered)
	who := c.clients[id.Name]
	if who == nil {
		c.answer(v.Header, nil)
		return
	}
	c.lastProducer, c.lastConsumer = nil, nil
	switch id.Kind {
	case wire.KindProducer:
		if p := c.producers[id.Producer()]; p != nil {
			delete(c.producers, p.id)
			p.Close()
		}
	case wire.KindConsumer:
		if consumer := c.consumers[id.Consumer()]; consumer != nil {
			delete(c.consumers, consumer.id)
			consumer.Close(seen)
		}
	case wire.KindSession:
		c.closeMembers(func(connection string, session int64) bool { return connection == id.Name && session == id.Session }, seen)
	case wire.KindConnection:
		c.closeMembers(func(connection string, _ int64) bool { return connection == id.Name }, seen)
		delete(c.clients, id.Name)
		who.Close(seen)
		c.server.commits.forget(id.Name)
	}
	c.answerStored(who, v.Header, nil)
}

// closeMembers closes the producers and consumers of the chosen sessions.
func (c *socket) closeMembers(chosen func(connection string, session int64) bool, seen uint64) {
	var closing []*consumer
	for id, consumer := range c.consumers {
		if chosen(id.Connection, id.Session) {
			delete(c.consumers, id)
			// Otherwise what one returns could go to the next, only to be returned again.
			consumer.SetPrefetch(0)
			closing = append(closing, consumer)
		}
	}
	for _, consumer := range closing {
		consumer.Close(seen)
	}
	for id, p := range c.producers {
		if chosen(id.Connection, id.Session) {
			delete(c.producers, id)
			p.Close()
		}
	}
}

func lastSeen(lastDelivered int64) uint64 {
	switch {
	case lastDelivered > 0:
		return uint64(lastDelivered)
	case lastDelivered == wire.NoneDelivered:
		return broker.SeenNone
	}
	return broker.SeenAll
}

func (c *socket) changeDestination(v *wire.DestinationInfo) {
	who, err := c.client(v.Connection)
	switch {
	case err != nil:
	case v.Removed:
		err = who.RemoveDestination(v.Destination)
	default:
		err = who.AddDestination(v.Destination)
	}
	if v.Destination.IsTemporary() { // nothing is stored
		c.answer(v.Header, err)
		return
	}
	c.answerStored(who, v.Header, err)
}

func (c *socket) unsubscribe(v *wire.RemoveSubscriptionInfo) {
	who, err := c.client(v.Connection)
	if err == nil {
		err = who.Unsubscribe(v.Name)
	}
	c.answerStored(who, v.Header, err)
}
