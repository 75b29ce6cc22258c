// Package transport opens a master's client ports and hands each connection
// to the adapter for its protocol.
//
// Invariants: a connection reaches a handler only after TLS and protocol
// detection, counts against its connector's limit until the handler returns,
// and is closed by then. Once Listeners.Close returns, no port is open and no
// handler runs.
//
// The package is not offered to users.
package transport

import (
	"crypto/tls"
	"time"

	"github.com/skeinmq/skein/node/config"
)

// Defaults for the zero values of a Connector.
const (
	DefaultMaxConnections   = 20_000
	DefaultMaxFrameSize     = 100 << 20
	DefaultHandshakeTimeout = 30 * time.Second
)

// Protocol says what a connector's clients speak.
type Protocol uint8

const (
	// Detect tells OpenWire, STOMP and gRPC apart by their first bytes (tcp://, ssl://).
	Detect Protocol = iota
	// Stomp is STOMP alone (stomp://, stomp+ssl://).
	Stomp
	// StompWebSocket is STOMP inside WebSocket messages (ws://, wss://).
	StompWebSocket
)

// Connector describes one client port. It must not change after Listen.
type Connector struct {
	Name     string
	Address  string // host:port to bind; port 0 picks a free one
	Protocol Protocol
	TLS      *tls.Config // nil for plain TCP

	// URL is where clients are told that they reached the broker. Listen fills
	// it in from the bound address when it is empty.
	URL string

	MaxConnections   int           // open at once; further ones are closed on arrival
	MaxFrameSize     int           // bytes in one frame, enforced by the adapters
	HandshakeTimeout time.Duration // from accept until Conn.Established

	// AllowedOrigins lists the hosts (path.Match patterns) of the web pages
	// that may open a WebSocket. When it is empty any page may, except that a
	// port bound to loopback admits only pages served from loopback.
	AllowedOrigins []string

	// Settings is the configuration that the connector was made from. Each
	// adapter reads the options of its own protocol there.
	Settings config.Listener
}

// NewConnector describes a configured port. secure is nil unless l.TLS is set.
func NewConnector(l config.Listener, secure *tls.Config) Connector {
	c := Connector{
		Name: l.Name, Address: l.Addr, TLS: secure, Settings: l,
		MaxConnections: l.MaximumConnections, MaxFrameSize: int(l.MaxFrameSize), HandshakeTimeout: l.HandshakeTimeout,
	}
	switch l.Protocol {
	case config.ProtocolSTOMP:
		c.Protocol = Stomp
	case config.ProtocolWebSocket:
		c.Protocol = StompWebSocket
	}
	return c
}

func (c Connector) withDefaults() *Connector {
	if c.MaxConnections <= 0 {
		c.MaxConnections = DefaultMaxConnections
	}
	if c.MaxFrameSize <= 0 {
		c.MaxFrameSize = DefaultMaxFrameSize
	}
	if c.HandshakeTimeout <= 0 {
		c.HandshakeTimeout = DefaultHandshakeTimeout
	}
	return &c
}

func (c *Connector) scheme() string {
	plain, secure := "tcp", "ssl"
	switch c.Protocol {
	case Stomp:
		plain, secure = "stomp", "stomp+ssl"
	case StompWebSocket:
		plain, secure = "ws", "wss"
	}
	if c.TLS != nil {
		return secure
	}
	return plain
}
