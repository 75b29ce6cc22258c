// Package rpc adapts the public gRPC API to the broker, and owns the gRPC server
// that bridges share with it.
//
// Invariant: a stream is one broker connection, which has ended by the time that
// Server.Close returns. A command whose outcome is unknown gets no reply: its stream
// ends as unavailable, and the client resends.
//
// This package is not offered to users.
package rpc

import (
	"crypto/x509"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

const (
	maxStreams     = 1000    // on one socket
	maxHeaderBytes = 1 << 16 // of one call's metadata
	minFrameLimit  = 4 << 20 // bridges need this much, whatever a connector allows its clients
	// A window that gRPC sizes by itself costs a ping and its answer for every synchronous
	// send. This one covers a bridge's credit, and is no more than gRPC would grow to.
	window = 8 << 20
)

// Login tells who a client is, or why it may not connect.
type Login func(user, password string, certificate *x509.Certificate) (broker.Principal, error)

// Options are what a Server works with. All are required.
type Options struct {
	Broker *broker.Broker
	Login  Login
	// MaxFrameSize is the largest that any connector allows. Each connection is held to its own.
	MaxFrameSize     int
	HandshakeTimeout time.Duration
	Logger           *slog.Logger
}

// Server serves gRPC for one term of a master.
type Server struct {
	skeinv1.UnimplementedBrokerServiceServer

	options Options
	grpc    *grpc.Server
	handoff *transport.Handoff
	running sync.WaitGroup // the accepting goroutine and every session's reader
}

// New returns a server with the client API, health and reflection registered.
func New(options Options) *Server {
	s := &Server{options: options, handoff: transport.NewHandoff(), grpc: grpc.NewServer(
		grpc.Creds(handedOver{}), grpc.WaitForHandlers(true), grpc.ConnectionTimeout(options.HandshakeTimeout),
		grpc.MaxRecvMsgSize(max(options.MaxFrameSize, minFrameLimit)),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.MaxConcurrentStreams(maxStreams), grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: 5 * time.Minute, Time: 15 * time.Second, Timeout: 15 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)}
	skeinv1.RegisterBrokerServiceServer(s.grpc, s)
	checks := health.NewServer()
	checks.SetServingStatus(skeinv1.BrokerService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(s.grpc, checks)
	reflection.Register(s.grpc)
	return s
}

// GRPC returns the server, for other services to register with before Start.
func (s *Server) GRPC() *grpc.Server { return s.grpc }

// Start begins to serve the connections that Serve is given.
func (s *Server) Start() {
	s.running.Go(func() { _ = s.grpc.Serve(s.handoff) }) // it fails only by being closed
}

// Serve is a transport.Handler.
func (s *Server) Serve(conn *transport.Conn) { s.handoff.Serve(conn) }

// Close ends every stream, and waits until the broker has been told of each.
func (s *Server) Close() {
	s.grpc.Stop()
	_ = s.handoff.Close() // Stop does so only after Start
	s.running.Wait()
}
