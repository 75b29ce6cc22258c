package bridge

import (
	"context"
	"errors"
	"net"

	"github.com/skeinmq/skein/proto/message"
)

// ErrSkein is what a Foreign returns when the peer turns out to be Skein.
var ErrSkein = errors.New("the peer is Skein")

// Foreign opens a link in OpenWire on a connection that has been dialled, and that has a
// deadline for the handshake. If the peer is Skein it returns ErrSkein at once. Otherwise
// it clears the deadline and runs the link until that fails or ctx ends. The caller closes conn.
type Foreign func(ctx context.Context, conn net.Conn, d Dial) error

// Dial is what a Foreign needs to know.
type Dial struct {
	Local     message.BrokerInfo
	Connector Connector
	Address   Address
	// Attach starts the link once the peer has said who it is. The link is closed when the Foreign returns.
	Attach func(peer message.BrokerInfo, out Outlet) (*ForeignLink, error)
}

// Outlet carries messages to a broker that is not Skein. Neither method may block.
type Outlet interface {
	// Send sends messages in order; their Route is set. It calls done once: when the peer
	// has confirmed them all, or with the error that ends the link.
	Send(messages []*message.Message, done func(error))
	// Close ends the connection.
	Close(cause error)
}
