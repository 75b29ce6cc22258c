package transport

import (
	"net"
	"sync"
)

// Handoff is a net.Listener fed by a Handler, for servers that insist on
// accepting their own connections, such as gRPC's. Accept returns *Conn values.
type Handoff struct {
	conns     chan *Conn
	closeOnce sync.Once
	closed    chan struct{}
}

// NewHandoff returns an open Handoff.
func NewHandoff() *Handoff {
	return &Handoff{conns: make(chan *Conn), closed: make(chan struct{})}
}

// Serve is a Handler. It passes conn to Accept and waits until conn is closed.
// The accepting server must limit the time that its own handshake takes.
func (h *Handoff) Serve(conn *Conn) {
	conn.Established()
	select {
	case h.conns <- conn:
		<-conn.closed
	case <-conn.closed:
	case <-h.closed:
	}
}

// Accept waits for the next connection given to Serve.
func (h *Handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

// Close ends Accept. Connections already accepted stay open.
func (h *Handoff) Close() error {
	h.closeOnce.Do(func() { close(h.closed) })
	return nil
}

// Addr returns the zero address: a Handoff may be fed by several ports.
func (h *Handoff) Addr() net.Addr { return &net.TCPAddr{} }
