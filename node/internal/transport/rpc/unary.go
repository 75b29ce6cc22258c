package rpc

import (
	"context"

	"google.golang.org/grpc/status"

	"github.com/skeinmq/skein/node/internal/broker"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

// Send stores one message through a connection that lasts for the call, and raises no advisory.
func (s *Server) Send(ctx context.Context, request *skeinv1.SendRequest) (*skeinv1.SendResponse, error) {
	who, err := s.login(ctx)
	if err != nil {
		return nil, err
	}
	sender, err := s.connect(Socket(ctx), &skeinv1.Hello{}, broker.ConnectOptions{Principal: who, Silent: true})
	if err != nil {
		return nil, statusOf(err).Err()
	}
	defer sender.conn.Close(broker.SeenNone)
	m, err := sender.convert(request.GetMessage(), 1)
	if err != nil {
		return nil, err
	}
	id, confirmed := m.ID.String(), make(chan error, 1)
	sender.producer.Send(m, nil, func(err error) { confirmed <- err })
	select {
	case err := <-confirmed:
		if err != nil {
			return nil, statusOf(err).Err()
		}
		return &skeinv1.SendResponse{MessageId: id}, nil
	case <-ctx.Done():
		sender.conn.Withdraw()
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}
