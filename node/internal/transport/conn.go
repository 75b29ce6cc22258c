package transport

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync"
	"time"
)

// Conn is a client's connection, after TLS and any WebSocket upgrade. Reads
// start at the first byte of the client's protocol, and fail once the
// connector's handshake time has passed unless Established was called.
type Conn struct {
	net.Conn
	Connector *Connector
	// TLS is the outcome of the TLS handshake, or nil on a plain port.
	TLS *tls.ConnectionState
	// WebSocket reports that each Write is sent as one WebSocket message.
	WebSocket bool

	socket    net.Conn // the lowest layer; closing it never waits for the peer
	sniffed   []byte   // reader only: read by detection and not yet returned
	closeOnce sync.Once
	closed    chan struct{}
}

// NewConn wraps a connection that did not come from Listen, such as one that a
// bridge has dialled. The connector's zero values take their defaults.
func NewConn(socket net.Conn, connector Connector) *Conn {
	conn := newConn(socket, connector.withDefaults())
	if secure, ok := socket.(*tls.Conn); ok {
		conn.socket = secure.NetConn()
	}
	return conn
}

func newConn(socket net.Conn, connector *Connector) *Conn {
	return &Conn{Conn: socket, Connector: connector, socket: socket, closed: make(chan struct{})}
}

// Read returns the bytes that detection looked at, and then the rest.
func (c *Conn) Read(p []byte) (int, error) {
	if len(c.sniffed) > 0 {
		n := copy(p, c.sniffed)
		c.sniffed = c.sniffed[n:]
		return n, nil
	}
	return c.Conn.Read(p)
}

// Gather waits while input collects, so that the next Read takes many frames at
// once. Meanwhile arrivals do not wake the runtime's poller, which costs more
// than handling a frame. Only the connection's reader calls it.
func (c *Conn) Gather(wait time.Duration) {
	const plenty = 256 << 10
	if tcp, ok := c.socket.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil { // Control fails only on a closed socket
			_ = raw.Control(func(fd uintptr) { setLowWater(fd, plenty) })
			defer func() { _ = raw.Control(func(fd uintptr) { setLowWater(fd, 1) }) }()
		}
	}
	time.Sleep(wait)
}

// Established lifts the handshake deadline. An adapter calls it when the
// client has completed its protocol's opening exchange.
func (c *Conn) Established() {
	// The only failure is a closed socket, which the next Read reports.
	_ = c.SetDeadline(time.Time{})
}

// PeerCertificate returns the client's verified certificate, or nil.
func (c *Conn) PeerCertificate() *x509.Certificate {
	if c.TLS == nil || len(c.TLS.VerifiedChains) == 0 {
		return nil
	}
	return c.TLS.VerifiedChains[0][0]
}

// Close drops the connection at once and sends nothing more, so it is safe to
// call under a lock and from any goroutine. Writer.Close is the polite way.
func (c *Conn) Close() error {
	var err error
	c.closeOnce.Do(func() {
		err = c.socket.Close()
		close(c.closed)
	})
	return err
}

// Closed is closed once Close has been called.
func (c *Conn) Closed() <-chan struct{} { return c.closed }
