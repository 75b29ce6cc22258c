// Package openwire serves ActiveMQ's clients, and ActiveMQ's own bridges, by
// turning OpenWire commands into calls on the broker.
//
// Invariants: a socket has one reader, which owns its sessions, producers and
// consumers and never waits for a commit or for space; everything else reaches
// the socket through its writer. A request whose outcome is unknown, because
// the term has ended, is never answered: the socket closes, and a failover
// client asks again.
//
// The package is not offered to users.
package openwire

import (
	"crypto/x509"
	"log/slog"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

// Options are the parts that a Server works with. Broker and Logger are required.
type Options struct {
	Broker *broker.Broker
	// Authenticate checks a login; the certificate is nil unless TLS verified
	// one. A nil function admits everyone as nobody.
	Authenticate func(user, password string, certificate *x509.Certificate) (broker.Principal, error)
	Logger       *slog.Logger
	// Version is Skein's own, which peers are told.
	Version string
}

// Server is the OpenWire adapter of one term.
type Server struct {
	options Options
	attach  attachFunc // nil until SetNetwork
	commits commits
}

// NewServer returns a Server. It starts nothing.
func NewServer(options Options) *Server {
	return &Server{options: options, commits: commits{broker: options.Broker}}
}

// Serve is the transport.Handler for OpenWire.
func (s *Server) Serve(conn *transport.Conn) {
	settings := conn.Connector.Settings
	offer := s.offer(conn.Connector.MaxFrameSize)
	offer.Tight, offer.Cache, offer.MaxInactivity = settings.TightEncoding, settings.CacheEnabled, settings.MaxInactivityDuration

	c := newSocket(s, conn)
	_, err := c.open(offer)
	if err == nil {
		c.decoder.SetMaxFrameSize(min(conn.Connector.MaxFrameSize, maxFrameBeforeLogin))
		// ActiveMQ's bridge says nothing until it has heard who we are.
		c.Send(&wire.BrokerInfo{BrokerInfo: message.BrokerInfo{
			ID: c.broker.ID(), Name: c.broker.Config().BrokerName, URL: conn.Connector.URL,
		}})
		err = c.read()
	}
	c.report(err)
	c.finish(err)
}

func (s *Server) offer(maxFrameSize int) *wire.WireFormatInfo {
	offer := wire.Offer(maxFrameSize)
	offer.ProviderVersion = s.options.Version
	return offer
}
