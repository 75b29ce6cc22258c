// Package activemq is the outbound half of a bridge to a real ActiveMQ: it
// subscribes to the peer's consumer advisories, hands them to the bridge as
// demand, and forwards messages in OpenWire. The inbound half needs nothing
// special, since ActiveMQ's own bridge behaves as a client.
//
// Invariant: a message is reported as sent only after ActiveMQ has confirmed
// it. One whose confirmation is lost is sent again, so across this link
// delivery is at least once, as it is between two ActiveMQ brokers.
//
// The package does no I/O of its own, and is not offered to users.
package activemq

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"github.com/skeinmq/skein/bridge"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/openwire"
)

// ErrRefused is the cause when ActiveMQ answers the link with an exception.
var ErrRefused = errors.New("refused by ActiveMQ")

// Wire is the socket under a Link. Neither method may block.
type Wire interface {
	Send(openwire.Structure)
	Fail(cause error)
}

// Demand takes what the peer's advisories say. *bridge.ForeignLink is one.
type Demand interface {
	Advise(data message.Data, virtual bool)
	Durables([]*message.ConsumerInfo)
	Close(cause error)
}

// Attach joins a link to the local broker.
type Attach func(peer message.BrokerInfo, out bridge.Outlet) (Demand, error)

// Link is one bridge. The socket's reader calls its methods; its outlet may be
// used from any goroutine.
type Link struct {
	wire      Wire
	local     message.BrokerInfo
	connector bridge.Connector
	attach    Attach
	producer  message.ProducerID
	consumer  message.ConsumerID

	// Reader only.
	demand         Demand // nil until the peer is known
	unacknowledged int32  // advisories

	mu          sync.Mutex
	lastCommand int32
	unconfirmed map[int32]*batch // by command ID
	closed      error
}

// Dialled returns the link for a socket that this broker opened. It starts when
// Handle sees the peer's BrokerInfo.
func Dialled(wire Wire, local message.BrokerInfo, connector bridge.Connector, attach Attach) *Link {
	connection := "ID:skein-bridge-" + rand.Text()
	return &Link{
		wire: wire, local: local, connector: connector, attach: attach,
		producer:    message.ProducerID{Connection: connection, Session: 1, Value: 1},
		consumer:    message.ConsumerID{Connection: connection, Session: 1, Value: 1},
		unconfirmed: map[int32]*batch{},
	}
}

// Accepted starts the return half of a duplex bridge that ActiveMQ opened.
func Accepted(wire Wire, peer message.BrokerInfo, connector bridge.Connector, attach Attach) (*Link, error) {
	l := Dialled(wire, message.BrokerInfo{}, connector, attach)
	return l, l.start(peer)
}

// start joins the local broker, which may send at once, and asks for demand.
func (l *Link) start(peer message.BrokerInfo) error {
	peer.Network, peer.Duplex = true, l.connector.Duplex
	demand, err := l.attach(peer, (*outlet)(l))
	if err != nil {
		return err
	}
	l.demand = demand
	if !l.connector.Options.StaticOnly {
		l.wire.Send(&openwire.ConsumerInfo{ConsumerInfo: message.ConsumerInfo{
			ID: l.consumer, Destination: advisoryTopics(l.connector.Options), Prefetch: advisoryPrefetch, DispatchAsync: true,
		}})
	}
	return nil
}

// logIn asks for no responses: the duplex half that ActiveMQ runs gives none.
// A refusal arrives as a ConnectionError, or as a closed socket.
func (l *Link) logIn() {
	self, c := l.local, l.connector
	self.Network, self.Duplex = true, c.Duplex
	l.wire.Send(&openwire.BrokerInfo{BrokerInfo: self, NetworkProperties: Properties(self.Name, c)})
	l.wire.Send(&openwire.ConnectionInfo{
		ConnectionInfo: message.ConnectionInfo{
			ID: l.producer.Connection, ClientID: c.Name + "_" + self.Name + "_outbound", UserName: c.UserName,
		},
		Password: c.Password,
	})
	l.wire.Send(&openwire.SessionInfo{ID: openwire.Object{Kind: openwire.KindSession, Name: l.producer.Connection, Session: l.producer.Session}})
	l.wire.Send(&openwire.ProducerInfo{ProducerInfo: message.ProducerInfo{ID: l.producer}})
}

// Handle offers the link a frame from the peer. What it does not take belongs to
// the inbound half. An error ends the socket.
func (l *Link) Handle(frame openwire.Structure) (taken bool, err error) {
	if info, ok := frame.(*openwire.BrokerInfo); ok {
		if l.demand == nil {
			l.logIn()
			err = l.start(info.BrokerInfo)
		}
		return true, err
	}
	if l.demand == nil {
		return true, nil // ActiveMQ says who it is before anything that matters
	}
	switch v := frame.(type) {
	case *openwire.Response:
		l.confirm(v.Correlation)
	case *openwire.ExceptionResponse:
		if !isVanishedTemporary(v.Exception) {
			return true, fmt.Errorf("a message was %w: %w", ErrRefused, v.Exception)
		}
		l.confirm(v.Correlation)
	case *openwire.ConnectionError:
		return true, fmt.Errorf("the bridge was %w: %w", ErrRefused, v.Exception)
	case *openwire.MessageDispatch:
		if v.Message != nil {
			l.advise(v.Message)
		}
	case *openwire.Message: // how the duplex half of ActiveMQ forwards advisories
		if !isDemandAdvisory(v.Destination) {
			return !l.connector.Duplex, nil
		}
		l.advise(v)
		if v.ResponseRequired {
			l.wire.Send(&openwire.Response{Correlation: v.CommandID})
		}
	case *openwire.BrokerSubscriptionInfo:
		l.syncDurables(v)
	default:
		return !l.connector.Duplex && !isHousekeeping(frame), nil
	}
	return true, nil
}

func isHousekeeping(frame openwire.Structure) bool {
	switch frame.(type) {
	case *openwire.KeepAliveInfo, *openwire.ShutdownInfo:
		return true
	}
	return false
}

// Close ends the link. Messages that are not confirmed go back to their queues.
func (l *Link) Close(cause error) {
	l.abandon(cause)
	if l.demand != nil {
		l.demand.Close(cause)
	}
}
