// Package network joins the broker to its bridges for one term: it is the bridge.Host,
// feeds them the advisories of demand, and turns configuration into connectors.
//
// Invariant: the broker asks the bridges about every topic message from before a client can
// connect, and they know all of its subscriptions before they tell a neighbour of any.
//
// This package is not offered to users.
package network

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"sync/atomic"

	"github.com/skeinmq/skein/bridge"
	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/advisory"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/gossip"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

// Guard knows the users and their rights.
type Guard interface {
	broker.Authorizer
	Login(name, password string, certificate *x509.Certificate) (broker.Principal, error)
}

// Options are what a Network works with. The first five are required.
type Options struct {
	Broker  *broker.Broker
	Advisor *advisory.Advisor
	Guard   Guard
	Logger  *slog.Logger
	// TopicsOf returns the virtual topics that feed a queue. It must not block.
	TopicsOf func(queue string) []message.Destination
	// URL is where this broker tells others that it listens.
	URL string
	// Certificate returns the verified client certificate of a gRPC call, or nil.
	Certificate func(ctx context.Context) *x509.Certificate
	// MaxFrameSize returns the limit of the transport connector that a gRPC call came through.
	MaxFrameSize func(ctx context.Context) int
	// TLS returns the settings for dialling an ssl:// address.
	TLS func(config.Endpoint) *tls.Config
	// Pool is nil on a node without gossip.
	Pool    *gossip.Pool
	Foreign bridge.Foreign
	Atlas   bridge.Atlas
}

// Network is the bridges of one term. Register and AttachForeign let other brokers in.
type Network struct {
	*bridge.Network
	opts    Options
	host    *host
	watcher atomic.Pointer[broker.Connection] // nil until the first link
}

// New brings back the stored links. Call it before the broker starts, and Reconfigure
// once the broker is ready to serve: nothing is dialled until then.
func New(opts Options) (*Network, error) {
	b := opts.Broker
	n := &Network{opts: opts, host: newHost(b, opts.Advisor, opts.Logger)}
	options := bridge.Options{
		Self:   message.BrokerInfo{ID: b.ID(), Name: b.Config().BrokerName, URL: opts.URL},
		Silent: !b.Config().AdvisorySupport,
		Host:   n.host, Logger: opts.Logger, Watch: n.watch, Admit: n.admit, Foreign: opts.Foreign, Atlas: opts.Atlas,
	}
	if opts.TLS != nil {
		options.TLS = func(a bridge.Address) (*tls.Config, error) {
			return opts.TLS(config.Endpoint{Addr: a.HostPort, TLS: true, VerifyHostName: a.VerifyHostName}), nil
		}
	}
	if opts.Pool != nil {
		options.Discover = func() []bridge.Member { return members(opts.Pool.Brokers()) }
	}
	var err error
	if n.Network, err = bridge.New(options); err != nil {
		return nil, err
	}
	b.SetForwarder(n.forward)
	return n, nil
}

// Reconfigure runs the configuration's network connectors. Those that have not changed keep their links.
func (n *Network) Reconfigure(cfg *config.Broker) error {
	all, err := connectors(cfg, n.opts.Pool != nil)
	if err != nil {
		return err
	}
	n.host.config.Store(cfg)
	n.Configure(all)
	return nil
}

// Close ends every link. Call it before closing the broker, and before waiting for the gRPC server.
func (n *Network) Close() {
	n.Network.Close()
	if watcher := n.watcher.Load(); watcher != nil {
		watcher.Close(broker.SeenNone)
	}
}

// Routes gives each bridge's verdict on a destination.
func (n *Network) Routes(ctx context.Context, d message.Destination) []adminapi.Route {
	return n.Explain(ctx, d)
}

func (n *Network) forward(m *message.Message, served []message.Destination) []broker.Copy {
	routed := n.Forward(m, served)
	if len(routed) == 0 {
		return nil
	}
	copies := make([]broker.Copy, len(routed))
	for i, c := range routed {
		copies[i] = broker.Copy{Outbox: c.Link, Message: c.Message}
	}
	return copies
}

func (n *Network) admit(ctx context.Context, login bridge.Login) (bridge.Guest, error) {
	var certificate *x509.Certificate
	if n.opts.Certificate != nil {
		certificate = n.opts.Certificate(ctx)
	}
	who, err := n.opts.Guard.Login(login.UserName, login.Password, certificate)
	if err != nil {
		return bridge.Guest{}, err
	}
	guest := bridge.Guest{User: &who, MaxFrameSize: n.host.Limits().MaxFrameSize}
	if n.opts.MaxFrameSize != nil {
		guest.MaxFrameSize = n.opts.MaxFrameSize(ctx)
	}
	guest.May = func(d message.Destination, write bool) bool {
		right := broker.Read
		if write {
			right = broker.Write
		}
		return n.opts.Guard.Authorize(who, right, d) == nil
	}
	return guest, nil
}
