package node

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/admin"
	"github.com/skeinmq/skein/node/internal/advisory"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/network"
	"github.com/skeinmq/skein/node/internal/transport"
	"github.com/skeinmq/skein/node/internal/transport/openwire"
	"github.com/skeinmq/skein/node/internal/transport/rpc"
	"github.com/skeinmq/skein/node/internal/transport/stomp"
	"github.com/skeinmq/skein/node/internal/virtual"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/raftstore"
)

// master is all that exists only during one term. A part is nil until it has been started.
type master struct {
	routes   *virtual.Router
	advisor  *advisory.Advisor
	broker   *broker.Broker
	network  *network.Network
	openwire *openwire.Server
	rpc      *rpc.Server
	ports    *transport.Listeners
	resign   func() // from the admin port
}

// openMaster runs under n.mu. The client ports open last, when all else is ready to serve.
func (n *Node) openMaster(m *master, term *raftstore.Term) (err error) {
	connectors, firstURL := n.connectors()
	if err := n.openBroker(m, term, firstURL); err != nil {
		return err
	}
	m.openwire = openwire.NewServer(openwire.Options{Broker: m.broker, Authenticate: n.guard.Login, Logger: n.log, Version: n.options.Version})
	stomps := stomp.NewServer(stomp.Options{Broker: m.broker, Authenticate: n.guard.Login, Logger: n.log, Version: n.options.Version})
	m.rpc = rpc.New(n.rpcOptions(m.broker))
	if err := n.openNetwork(m, firstURL); err != nil {
		return err
	}
	if err := m.broker.Start(); err != nil {
		return err
	}
	m.rpc.Start()
	if m.ports, err = transport.Listen(connectors, transport.Handlers{OpenWire: m.openwire.Serve, Stomp: stomps.Serve, GRPC: m.rpc.Serve}, n.log); err != nil {
		return err
	}
	n.announce(m)
	return m.network.Reconfigure(n.config)
}

func (n *Node) openBroker(m *master, term *raftstore.Term, url string) (err error) {
	if m.routes, err = virtual.New(n.config); err != nil {
		return err
	}
	m.advisor = advisory.New(n.config, m.routes)
	m.broker, err = broker.New(broker.Options{
		Config: n.config, ID: n.store.Cluster().GroupID(), Store: term, Spill: term.Spill(),
		Logger: n.log, Authorizer: n.guard, Router: m.routes, Observer: m.advisor,
	})
	if err != nil {
		return fmt.Errorf("recover the broker from its store: %w", err)
	}
	if err := m.routes.Attach(m.broker, n.log); err != nil {
		return err
	}
	m.advisor.Attach(m.broker, url)
	return nil
}

// openNetwork recovers the bridges and lets peers reach them. It dials nobody yet.
func (n *Node) openNetwork(m *master, url string) (err error) {
	options := network.Options{
		Broker: m.broker, Advisor: m.advisor, TopicsOf: m.routes.TopicsOf, Guard: n.guard, Logger: n.log, URL: url,
		Pool: n.pool, TLS: n.certs.Client, Foreign: m.openwire.Dial,
		Certificate:  func(ctx context.Context) *x509.Certificate { return rpc.Socket(ctx).PeerCertificate() },
		MaxFrameSize: func(ctx context.Context) int { return rpc.Socket(ctx).Connector.MaxFrameSize },
	}
	if n.admin != nil {
		options.Atlas = n.admin
	}
	if m.network, err = network.New(options); err != nil {
		return fmt.Errorf("recover the bridges from the store: %w", err)
	}
	m.network.Register(m.rpc.GRPC())
	m.openwire.SetNetwork(m.network)
	return nil
}

func (n *Node) connectors() (connectors []transport.Connector, firstURL string) {
	for i, l := range n.listeners {
		var secure *tls.Config
		if l.TLS {
			secure = n.certs.Server(l)
		}
		connectors = append(connectors, transport.NewConnector(l, secure))
		if i == 0 {
			firstURL = l.Scheme + "://" + l.Addr
		}
	}
	return connectors, firstURL
}

func (n *Node) rpcOptions(b *broker.Broker) rpc.Options {
	options := rpc.Options{Broker: b, Login: n.guard.Login, Logger: n.log, HandshakeTimeout: time.Second}
	for _, l := range n.listeners {
		options.MaxFrameSize = max(options.MaxFrameSize, int(l.MaxFrameSize))
		options.HandshakeTimeout = max(options.HandshakeTimeout, l.HandshakeTimeout)
	}
	return options
}

// announce tells advisories, the gossip pool and the admin port where this master serves.
func (n *Node) announce(m *master) {
	urls := m.ports.URLs()
	if len(urls) > 0 {
		m.advisor.SetURL(urls[0])
	}
	var listeners []adminapi.Listener
	var bridgeable []string
	for i, l := range n.listeners {
		listeners = append(listeners, adminapi.Listener{Name: l.Name, URL: urls[i]})
		if l.Protocol == config.ProtocolAuto {
			bridgeable = append(bridgeable, urls[i])
		}
	}
	if n.pool != nil {
		n.pool.SetMaster(true, bridgeable)
	}
	if n.admin != nil {
		m.resign = n.admin.Serve(admin.Term{Broker: m.broker, Bridges: m.network, Virtual: admin.NewVirtual(m.routes), Listeners: listeners})
	}
}

// reconfigure applies a configuration that the routes have already accepted.
func (m *master) reconfigure(cfg *config.Broker, authorizer broker.Authorizer) error {
	m.advisor.Reconfigure(cfg)
	return errors.Join(m.broker.Reconfigure(cfg, authorizer), m.network.Reconfigure(cfg))
}

// close drops the sockets first, so that nothing more is said to any client.
func (m *master) close() {
	if m.ports != nil {
		m.ports.Drop()
	}
	if m.resign != nil {
		m.resign()
	}
	if m.network != nil {
		m.network.Close()
	}
	if m.broker != nil {
		m.broker.Close()
	}
	if m.rpc != nil {
		m.rpc.Close()
	}
	if m.ports != nil {
		m.ports.Close()
	}
}
