package rpc

import (
	"cmp"
	"crypto/rand"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	"github.com/skeinmq/skein/proto/message"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
	"github.com/skeinmq/skein/proto/skeinwire"
)

// maxName bounds the IDs and JMS headers that OpenWire, with its two-byte lengths, must carry on.
const maxName = 16 << 10

// sender is a client's connection to the broker, with the one producer that serves all its destinations.
type sender struct {
	conn     *broker.Connection
	producer *broker.Producer
	id       message.ProducerID
	maxSize  int
}

func (s *Server) connect(socket *transport.Conn, hello *skeinv1.Hello, options broker.ConnectOptions) (*sender, error) {
	if max(len(hello.GetConnectionId()), len(hello.GetClientId())) > maxName {
		return nil, invalid("a connection ID or client ID has more than %d bytes; shorten it", maxName)
	}
	id := cmp.Or(hello.GetConnectionId(), "ID:grpc-"+rand.Text()[:16])
	options.Protocol = "grpc"
	conn, err := s.options.Broker.Connect(message.ConnectionInfo{
		ID: id, ClientID: hello.GetClientId(), UserName: options.Principal.Name, ClientIP: "tcp://" + socket.RemoteAddr().String(),
		FaultTolerant: hello.GetResends(), FailoverReconnect: hello.GetReconnect(),
	}, options)
	if err != nil {
		return nil, err
	}
	out := &sender{conn: conn, id: message.ProducerID{Connection: id, Session: 1, Value: 1}, maxSize: socket.Connector.MaxFrameSize}
	if out.producer, err = conn.AddProducer(message.ProducerInfo{ID: out.id}); err != nil {
		conn.Abort()
		return nil, err
	}
	return out, nil
}

func (s *sender) convert(wire *skeinv1.Message, sequence int64) (*message.Message, error) {
	m, err := skeinwire.FromMessage(wire)
	switch {
	case err != nil:
		return nil, invalid("%v", err)
	case max(len(m.CorrelationID), len(m.Type), len(m.GroupID), len(m.ReplyTo.Name)) > maxName:
		return nil, invalid("a correlation ID, type, group ID or reply-to name has more than %d bytes; put such data in the body", maxName)
	case len(m.Body)+len(m.Properties) > s.maxSize:
		return nil, status.Errorf(codes.ResourceExhausted,
			"the message is larger than %d bytes; split it, or raise the connector's maxFrameSize", s.maxSize)
	}
	m.ID = message.ID{Producer: s.id, Sequence: sequence}
	if m.Timestamp == 0 {
		m.Timestamp = time.Now().UnixMilli()
	}
	return m, nil
}
