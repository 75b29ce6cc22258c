package openwire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/skeinmq/skein/bridge"
	"github.com/skeinmq/skein/bridge/activemq"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

// Network starts the return half of a duplex bridge that ActiveMQ has dialled.
// *bridge.Network is one.
type Network interface {
	AttachForeign(peer message.BrokerInfo, c bridge.Connector, address string, may bridge.Permit, out bridge.Outlet) (*bridge.ForeignLink, error)
}

// SetNetwork must be called before Serve for duplex bridges to be accepted.
func (s *Server) SetNetwork(network Network) {
	s.attach = func(peer message.BrokerInfo, c bridge.Connector, address string, may bridge.Permit, out bridge.Outlet) (activemq.Demand, error) {
		return network.AttachForeign(peer, c, address, may, out)
	}
}

type attachFunc func(message.BrokerInfo, bridge.Connector, string, bridge.Permit, bridge.Outlet) (activemq.Demand, error)

// bridging is the state of a socket whose other end is a broker.
type bridging struct {
	peer      *message.BrokerInfo // nil while the other end is a client
	connector bridge.Connector    // of whichever side dialled
	dialled   bool                // this broker did, so its own configuration vouches for the peer
	loggedIn  bool
	durables  *wire.BrokerSubscriptionInfo // ActiveMQ 5 sends these before it logs in
	link      *activemq.Link               // our messages' way out; nil on a one-way bridge towards us

	unheeded int    // frames read since the peer last took anything of a backlog
	written  uint64 // by the writer, at that time
}

// maxUnheeded bounds the answers that gather for a peer that does not read.
const maxUnheeded = 1 << 16

// mustListen reports whether the reader goes on although the writer has a
// backlog. On a link that backlog is our own forwarded messages, and ActiveMQ
// reads no more of them while it is blocked writing to us.
func (b *bridging) mustListen(w *transport.Writer) bool {
	if b.link == nil || !w.Backlogged() {
		return false
	}
	if written := w.Written(); written != b.written {
		b.unheeded, b.written = 0, written
	}
	b.unheeded++
	return b.unheeded <= maxUnheeded
}

// maxDurablesFrame is room, before the login, for tens of thousands of subscriptions.
const maxDurablesFrame = 16 << 20

var errNoNetwork = errors.New("this broker accepts no duplex bridges; give each side a one-way connector")

// Dial is the bridge.Foreign: it finds out who has been dialled and, unless that
// is Skein, runs the bridge in OpenWire.
func (s *Server) Dial(ctx context.Context, socket net.Conn, d bridge.Dial) error {
	conn := transport.NewConn(socket, transport.Connector{
		Name: d.Connector.Name, MaxFrameSize: int(s.options.Broker.Config().Limits.MaxFrameSize),
	})
	c := newSocket(s, conn)
	defer context.AfterFunc(ctx, func() { c.Fail(context.Cause(ctx)) })()

	offer := s.offer(conn.Connector.MaxFrameSize)
	offer.MaxInactivity = d.Address.Idle
	theirs, err := c.open(offer)
	switch {
	case err != nil:
	case theirs.ProviderName == wire.ProviderName:
		err = bridge.ErrSkein
	default:
		err = c.runDialled(d)
	}
	conn.Close()
	c.finish(err)
	return err
}

func (c *socket) runDialled(d bridge.Dial) error {
	unnamed := time.AfterFunc(c.conn.Connector.HandshakeTimeout, func() {
		c.Fail(errors.New("the peer speaks OpenWire but has not said which broker it is"))
	})
	defer unnamed.Stop()
	c.bridging.dialled, c.bridging.connector = true, d.Connector
	c.bridging.link = activemq.Dialled(c, d.Local, d.Connector, func(peer message.BrokerInfo, out bridge.Outlet) (activemq.Demand, error) {
		unnamed.Stop()
		c.bridging.peer = &peer
		return d.Attach(peer, out)
	})
	return c.read()
}

// meetBroker notes that the other end is ActiveMQ's bridge. Nothing follows from
// that until it has logged in.
func (c *socket) meetBroker(v *wire.BrokerInfo) error {
	if c.bridging.peer != nil || len(c.clients) > 0 {
		return fmt.Errorf("%w: a BrokerInfo must come once, before any ConnectionInfo", wire.ErrMalformed)
	}
	connector, err := activemq.ParseProperties(v.NetworkProperties)
	if err != nil {
		return fmt.Errorf("bridge from %q: %w", v.Name, err)
	}
	connector.Duplex = v.Duplex
	c.bridging.peer, c.bridging.connector = &v.BrokerInfo, connector
	if connector.SyncDurable {
		c.decoder.SetMaxFrameSize(min(c.conn.Connector.MaxFrameSize, maxDurablesFrame))
	}
	c.answer(v.Header, nil)
	return nil
}

// bridgeLoggedIn does what the peer's connector asks of this side, with the
// rights of the first user to log in.
func (c *socket) bridgeLoggedIn(who *client) error {
	b := &c.bridging
	if b.peer == nil || b.loggedIn {
		return nil
	}
	b.loggedIn = true
	may := func(d message.Destination, write bool) bool {
		right := broker.Read
		if write {
			right = broker.Write
		}
		return b.dialled || c.broker.Authorize(who.principal, right, d) == nil
	}
	if b.connector.SyncDurable && c.version >= 12 {
		c.Send(c.durableSubscriptions(may))
	}
	if b.dialled || !b.connector.Duplex {
		return nil
	}
	if c.server.attach == nil {
		return errNoNetwork
	}
	var err error
	b.link, err = activemq.Accepted(c, *b.peer, b.connector, func(peer message.BrokerInfo, out bridge.Outlet) (activemq.Demand, error) {
		return c.server.attach(peer, b.connector, "tcp://"+c.conn.RemoteAddr().String(), may, out)
	})
	if err == nil && b.durables != nil {
		_, err = b.link.Handle(b.durables)
		b.durables = nil
	}
	return err
}

// durableSubscriptions lists those of the topics that the peer may learn the consumers of.
func (c *socket) durableSubscriptions(may bridge.Permit) *wire.BrokerSubscriptionInfo {
	var found []message.ConsumerInfo
	c.broker.WithState(func(state broker.State) {
		for e := range state.Consumers() {
			if e.Consumer.SubscriptionName != "" {
				found = append(found, *e.Consumer)
			}
		}
		for e := range state.Subscriptions() {
			found = append(found, *e.Consumer)
		}
	})
	list := &wire.BrokerSubscriptionInfo{BrokerID: c.broker.ID(), BrokerName: c.broker.Config().BrokerName}
	for _, info := range found {
		if may(message.NewTopic(message.AdvisoryPrefix+"Consumer.Topic."+info.Destination.Name), false) {
			list.Subscriptions = append(list.Subscriptions, &wire.ConsumerInfo{ConsumerInfo: info})
		}
	}
	return list
}

// forgiving adapts the callback of a send that came over a bridge. ActiveMQ ends
// its bridge at any refusal and then sends the same message again, so a reply
// whose requester has gone is dropped instead.
func (c *socket) forgiving(done func(error)) func(error) {
	return func(err error) {
		if errors.Is(err, broker.ErrInvalidDestination) {
			err = nil
		}
		if done != nil {
			done(err)
		} else {
			c.answer(wire.Header{}, err)
		}
	}
}
