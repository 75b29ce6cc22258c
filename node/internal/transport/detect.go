package transport

import (
	"errors"
	"fmt"
	"io"
)

// ErrUnknownProtocol is the cause when a client's first bytes belong to no
// protocol that the port serves.
var ErrUnknownProtocol = errors.New("unsupported protocol")

// detect reads as few bytes as tell the protocols apart, and leaves them to be
// read again.
func detect(conn *Conn, handlers Handlers) (Handler, error) {
	head := make([]byte, 1, 4)
	if _, err := io.ReadFull(conn.Conn, head); err != nil {
		return nil, err
	}
	if first := head[0]; first == 'P' || first == 'G' || first == 'A' {
		head = head[:4]
		if _, err := io.ReadFull(conn.Conn, head[1:]); err != nil {
			return nil, err
		}
	}
	conn.sniffed = head

	var remedy string
	switch first := head[0]; {
	case first == 0: // the high byte of a WireFormatInfo's length
		return handlers.OpenWire, nil
	case string(head) == "PRI ": // the HTTP/2 preface
		return handlers.GRPC, nil
	case string(head) == "GET " || string(head) == "POST":
		remedy = "the client speaks HTTP; use the admin port, or a ws:// connector for WebSocket"
	case string(head) == "AMQP":
		remedy = "the client speaks AMQP; use OpenWire, STOMP or gRPC"
	case first == 0x10:
		remedy = "the client speaks MQTT; use OpenWire, STOMP or gRPC"
	case first == 0x16:
		remedy = "the client speaks TLS to a plain port; use tcp:// in the client or ssl:// in the connector"
	case first >= 'A' && first <= 'Z' || first == '\n' || first == '\r':
		return handlers.Stomp, nil
	default:
		remedy = fmt.Sprintf("first byte %#02x is not OpenWire, STOMP or gRPC", first)
	}
	return nil, fmt.Errorf("%w: %s", ErrUnknownProtocol, remedy)
}
