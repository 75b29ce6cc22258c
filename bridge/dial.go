package bridge

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"

	pb "github.com/skeinmq/skein/proto/bridge/v1"
	"github.com/skeinmq/skein/proto/message"
)

// socketBuffer lets a whole small batch leave in one write.
const socketBuffer = 128 << 10

// dial runs one session to an address, and returns why it ended or never began.
func (n *Network) dial(ctx context.Context, s *slot, address Address) (linked bool, err error) {
	// A link that has receipts is never downgraded: OpenWire would repeat or strand what is in doubt.
	numbered := ""
	n.loop.call(func() {
		for _, l := range n.engine.links {
			if s.leadsTo(l) && (l.sender.GetSent() > 0 || l.receiver.GetReceipt() > 0) {
				numbered = shortID(l.name)
			}
		}
	})
	if n.opts.Foreign != nil && s.member == "" && numbered == "" {
		if linked, err = n.dialForeign(ctx, s, address); !errors.Is(err, ErrSkein) {
			return linked, err
		}
	}
	conn, err := n.open(ctx, address)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	linked, err = n.dialSkein(ctx, s, address, conn)
	if !linked && numbered != "" && s.member == "" {
		err = fmt.Errorf("%w (Skein was here; if ActiveMQ has replaced it, run `skein bridges release %s --forget`)", err, numbered)
	}
	return linked, err
}

// open connects to an address, with TLS if it asks for that.
func (n *Network) open(ctx context.Context, address Address) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: address.Timeout}
	if !address.TLS {
		return dialer.DialContext(ctx, "tcp", address.HostPort)
	}
	if n.opts.TLS == nil {
		return nil, errors.New("this broker has no TLS settings; give it an sslContext")
	}
	config, err := n.opts.TLS(address)
	if err != nil {
		return nil, err
	}
	if dialer.Timeout == 0 {
		dialer.Timeout = handshakeTimeout
	}
	return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", address.HostPort)
}

func (n *Network) dialForeign(ctx context.Context, s *slot, address Address) (linked bool, err error) {
	conn, err := n.open(ctx, address)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return false, err
	}
	var link *ForeignLink // engine only
	err = n.opts.Foreign(ctx, conn, Dial{
		Local: n.opts.Self, Connector: *s.connector, Address: address,
		Attach: func(peer message.BrokerInfo, out Outlet) (attached *ForeignLink, err error) {
			err = n.begin(func() (err error) {
				if attached, err = n.engine.attach(peer, s.connector, true, address.String(), nil, out); err == nil {
					link, s.link = attached, attached.session.link
				}
				return err
			})
			return attached, err
		},
	})
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if err == nil {
		err = errHungUp
	}
	n.loop.call(func() {
		if linked = link != nil; linked {
			link.session.close(err)
		}
	})
	return linked, err
}

func (n *Network) dialSkein(ctx context.Context, s *slot, address Address, conn net.Conn) (linked bool, err error) {
	client, err := newClient(conn)
	if err != nil {
		return false, err
	}
	defer client.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := time.AfterFunc(handshakeTimeout, func() { cancel(errHandshake) })
	hello := n.engine.greeting(s.connector, s.number, address.Idle)
	rpc, welcome, err := greet(ctx, client, hello, s.connector.Compress)
	timeout.Stop()
	switch {
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case err != nil:
		return false, plain(err)
	case s.member != "" && welcome.GetBroker().GetId() != s.member:
		return false, fmt.Errorf("%s answered, which is not the broker that gossip has at this address", welcome.GetBroker().GetName())
	}
	st := newStream(rpc, cancel)
	var session *session
	err = n.begin(func() (err error) {
		if session, err = n.engine.welcomed(hello, welcome, address.String(), st); err == nil {
			s.link = session.link
		}
		return err
	})
	if err != nil {
		return false, err
	}
	return true, n.serve(ctx, session, st)
}

// newClient runs gRPC over conn and no other connection: redialling is the slot's business.
func newClient(conn net.Conn) (*grpc.ClientConn, error) {
	var used atomic.Bool
	return grpc.NewClient("passthrough:///skein",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, errHungUp
			}
			return conn, nil
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // conn has done TLS if it is to
		grpc.WithDisableRetry(), grpc.WithIdleTimeout(0), grpc.WithWriteBufferSize(socketBuffer),
	)
}

func greet(ctx context.Context, client *grpc.ClientConn, hello *pb.Hello, compress bool) (frames, *pb.Welcome, error) {
	var options []grpc.CallOption
	if compress {
		options = append(options, grpc.UseCompressor(gzip.Name))
	}
	rpc, err := pb.NewBridgeServiceClient(client).Link(ctx, options...)
	if err != nil {
		return nil, nil, err
	}
	if err := rpc.Send(&pb.Frame{Kind: &pb.Frame_Hello{Hello: hello}}); err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	first, err := rpc.Recv()
	if err != nil {
		return nil, nil, err
	}
	if first.GetWelcome() == nil {
		return nil, nil, fmt.Errorf("%w: it did not begin with Welcome", errProtocol)
	}
	return rpc, first.GetWelcome(), nil
}
