package rpc

import (
	"context"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	"github.com/skeinmq/skein/proto/message"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
	"github.com/skeinmq/skein/proto/store/storetest"
)

// script is a stream whose client sends one request and half-closes.
type script struct {
	skeinv1.BrokerService_ConnectServer
	ctx     context.Context
	request *skeinv1.ConnectRequest
}

func (s *script) Context() context.Context          { return s.ctx }
func (*script) Send(*skeinv1.ConnectResponse) error { return nil }

func (s *script) Recv() (*skeinv1.ConnectRequest, error) {
	request := s.request
	if s.request = nil; request == nil {
		return nil, io.EOF
	}
	return request, nil
}

func TestAClientThatStopsWaitingLeavesNoSendBehind(t *testing.T) {
	m := &skeinv1.Message{Destination: "FULL"}
	for name, send := range map[string]func(context.Context, *Server){
		"unary": func(ctx context.Context, s *Server) { _, _ = s.Send(ctx, &skeinv1.SendRequest{Message: m}) },
		"after a goodbye": func(ctx context.Context, s *Server) {
			_ = s.Connect(&script{ctx: ctx, request: &skeinv1.ConnectRequest{Commands: []*skeinv1.Command{
				{Action: &skeinv1.Command_Hello{Hello: &skeinv1.Hello{}}},
				{Action: &skeinv1.Command_Send{Send: &skeinv1.Send{Message: m, Sequence: 1}}},
			}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cfg, full := config.Default(), config.NewPolicy()
				full.Queue, full.MemoryLimit, full.VMQueueCursor = "FULL", 1, true
				cfg.Policies = append(cfg.Policies, full)
				b, err := broker.New(broker.Options{Config: cfg, Store: storetest.New()})
				if err != nil {
					t.Fatal(err)
				}
				defer b.Close()
				s := &Server{options: Options{Broker: b, Logger: slog.New(slog.DiscardHandler),
					Login: func(string, string, *x509.Certificate) (broker.Principal, error) { return broker.Principal{}, nil }}}
				pipe, _ := net.Pipe()
				socket := &transport.Conn{Conn: pipe, Connector: &transport.Connector{MaxFrameSize: 1 << 20, HandshakeTimeout: time.Minute}}

				// The first send fills the queue, and the second waits.
				for waiting := range 2 {
					ctx, cancel := context.WithCancel(peer.NewContext(t.Context(), &peer.Peer{AuthInfo: socketInfo{socket}}))
					go send(ctx, s)
					for _, want := range []int{waiting, 0} {
						synctest.Wait()
						if v, _ := b.Destination(message.NewQueue("FULL")); v.Depth != 1 || v.HeldSends != want {
							t.Errorf("%d messages are queued and %d sends wait, want 1 and %d", v.Depth, v.HeldSends, want)
						}
						cancel()
					}
					cancel()
				}
			})
		})
	}
}
