package rpc

import (
	"context"
	"errors"
	"net"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
)

// handedOver is the credentials of connections whose TLS the listener has already done.
type handedOver struct{}

// socketInfo lets a call find its connection.
type socketInfo struct{ *transport.Conn }

func (socketInfo) AuthType() string { return "skein" }

func (handedOver) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, ok := raw.(*transport.Conn)
	if !ok {
		return nil, nil, errors.New("the connection did not come from a transport connector")
	}
	// From here gRPC limits its own handshake and idle time, and a session limits Hello.
	conn.Established()
	return conn, socketInfo{conn}, nil
}

func (handedOver) ClientHandshake(context.Context, string, net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return nil, nil, errors.New("these credentials are for a server")
}

func (handedOver) Info() credentials.ProtocolInfo            { return credentials.ProtocolInfo{} }
func (h handedOver) Clone() credentials.TransportCredentials { return h }
func (handedOver) OverrideServerName(string) error           { return nil }

// Socket returns the connection that a call to this server came over.
func Socket(ctx context.Context) *transport.Conn {
	p, _ := peer.FromContext(ctx)
	return p.AuthInfo.(socketInfo).Conn
}

func (s *Server) login(ctx context.Context) (broker.Principal, error) {
	header := http.Header{"Authorization": metadata.ValueFromIncomingContext(ctx, "authorization")}
	user, password, basic := (&http.Request{Header: header}).BasicAuth()
	if !basic && len(header["Authorization"]) > 0 {
		return broker.Principal{}, status.Error(codes.Unauthenticated,
			`the authorization metadata is unreadable; send "Basic " and the Base64 of "user:password"`)
	}
	socket := Socket(ctx)
	who, err := s.options.Login(user, password, socket.PeerCertificate())
	if err != nil {
		s.options.Logger.Warn("refused a gRPC client", "remote", socket.RemoteAddr().String(), "cause", err)
		return who, status.Error(codes.Unauthenticated, err.Error())
	}
	return who, nil
}
