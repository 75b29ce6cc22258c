package bridge

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	pb "github.com/skeinmq/skein/proto/bridge/v1"
)

// handshakeTimeout bounds each step before a session has its keep-alive.
const handshakeTimeout = 10 * time.Second

var errHandshake = fmt.Errorf("the handshake did not finish in %s", handshakeTimeout)

// Register lets other brokers dial this one through a gRPC server.
func (n *Network) Register(server grpc.ServiceRegistrar) {
	pb.RegisterBridgeServiceServer(server, service{network: n})
}

type service struct {
	pb.UnimplementedBridgeServiceServer
	network *Network
}

func (v service) Link(rpc pb.BridgeService_LinkServer) error {
	n := v.network
	if !n.enter() {
		return status.Error(codes.Unavailable, errStopped.Error())
	}
	defer n.workers.Done()
	// The reader, not the stream's context, reports that the peer has gone: it knows why.
	ctx, cancel := context.WithCancelCause(n.ctx)
	defer cancel(nil)
	address := ""
	if p, ok := peer.FromContext(rpc.Context()); ok {
		address = p.Addr.String()
	}
	st := newStream(rpc, cancel)
	s, code, err := n.admit(ctx, rpc, st, address)
	if err != nil {
		n.opts.Logger.Warn("bridge refused", "address", address, "error", err)
		return status.Error(code, err.Error())
	}
	return status.Error(codes.Unavailable, n.serve(ctx, s, st).Error())
}

func (n *Network) admit(ctx context.Context, rpc pb.BridgeService_LinkServer, st *stream, address string) (*session, codes.Code, error) {
	hello, err := n.awaitHello(ctx, rpc)
	if err != nil {
		return nil, codes.InvalidArgument, err
	}
	var guest Guest
	if n.opts.Admit != nil {
		login := Login{Broker: hello.GetBroker().GetName(), Connector: hello.GetConnector(), UserName: hello.GetUser(), Password: hello.GetPassword()}
		if guest, err = n.opts.Admit(rpc.Context(), login); err != nil {
			return nil, codes.PermissionDenied, fmt.Errorf("%s refuses the connector %q of %s: %w; check its userName and password",
				n.opts.Self.Name, login.Connector, login.Broker, err)
		}
	}
	hello.Password = ""
	var s *session
	err = n.begin(func() (err error) {
		s, err = n.engine.accept(hello, address, guest, st)
		return err
	})
	return s, codes.FailedPrecondition, err
}

func (n *Network) awaitHello(ctx context.Context, rpc frames) (*pb.Hello, error) {
	type result struct {
		frame *pb.Frame
		err   error
	}
	first := make(chan result, 1)
	n.workers.Go(func() {
		f, err := rpc.Recv()
		first <- result{f, err}
	})
	ctx, cancel := context.WithTimeoutCause(ctx, handshakeTimeout, errHandshake)
	defer cancel()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case r := <-first:
		if r.err != nil {
			return nil, plain(r.err)
		}
		if r.frame.GetHello() == nil {
			return nil, fmt.Errorf("%w: it did not begin with Hello", errProtocol)
		}
		return r.frame.GetHello(), nil
	}
}
