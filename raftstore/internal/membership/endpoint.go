package membership

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	dialTimeout      = 2 * time.Second
	handshakeTimeout = 5 * time.Second
	// idleTimeout ends a silent inbound connection. Without it, a master that
	// froze while sending a snapshot would keep this node from voting.
	idleTimeout = 10 * time.Second
	maxInbound  = 256
)

// endpoint owns the Raft port and every connection to or from it, so that
// closing it interrupts whatever Raft is waiting for.
type endpoint struct {
	listener net.Listener // nil for a node without a Raft address
	tls      *credentials // nil for clear text
	slots    chan struct{}
	handlers sync.WaitGroup

	mu    sync.Mutex
	conns map[*link]struct{} // nil once closed
}

// link is one connection.
type link struct {
	net.Conn          // TLS, if that is in use
	socket   net.Conn // closing this never waits for the peer
	owner    *endpoint
	// to is the server that was dialled, if any was named.
	to      raft.ServerID
	inbound bool
}

func newEndpoint(o Options) (*endpoint, error) {
	e := &endpoint{conns: map[*link]struct{}{}, slots: make(chan struct{}, maxInbound)}
	if o.Listen == "" {
		return e, nil
	}
	var err error
	if e.tls, err = newCredentials(o.TLS); err != nil {
		return nil, err
	}
	if e.listener, err = net.Listen("tcp", o.Listen); err != nil {
		return nil, fmt.Errorf("open the Raft port: %w; give --raft a free address of this machine", err)
	}
	return e, nil
}

// serve runs handle for each inbound connection, which handle must close or
// pass on. It returns at once.
func (e *endpoint) serve(ctx context.Context, handle func(*link)) {
	e.handlers.Go(func() {
		for {
			socket, err := e.listener.Accept()
			if err != nil {
				if !sleep(ctx, 50*time.Millisecond) { // closed, or out of descriptors
					return
				}
				continue
			}
			select {
			case e.slots <- struct{}{}:
			default:
				_ = socket.Close()
				continue
			}
			e.handlers.Go(func() {
				l := &link{Conn: socket, socket: socket, owner: e, inbound: true}
				if e.tls != nil {
					l.Conn = tls.Server(socket, e.tls.config())
				}
				if e.track(l) {
					handle(l)
				}
			})
		}
	})
}

// open dials address and exchanges one request and its reply, within ctx.
func (e *endpoint) open(ctx context.Context, address string, req request) (*link, reply, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	socket, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, reply{}, err
	}
	l := &link{Conn: socket, socket: socket, owner: e, to: req.To}
	if e.tls != nil {
		l.Conn = tls.Client(socket, e.tls.config())
	}
	if !e.track(l) {
		return nil, reply{}, net.ErrClosed
	}
	stop := context.AfterFunc(ctx, func() { _ = l.Close() })
	var answer reply
	if err = writeFrame(l, req); err == nil {
		err = readFrame(l, &answer)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		err = fmt.Errorf("call %s: %w", address, err)
	} else {
		err = answer.err()
	}
	if err != nil {
		_ = l.Close()
		return nil, reply{}, err
	}
	return l, answer, nil
}

func (e *endpoint) track(l *link) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.conns == nil {
		_ = l.socket.Close()
		return false
	}
	e.conns[l] = struct{}{}
	return true
}

// hangUp interrupts every connection that was dialled to a server.
func (e *endpoint) hangUp(to raft.ServerID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for l := range e.conns {
		if l.to == to {
			_ = l.socket.Close()
		}
	}
}

// close is called after the context given to serve has ended.
func (e *endpoint) close() {
	if e.listener != nil {
		_ = e.listener.Close()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for l := range e.conns {
		_ = l.socket.Close()
	}
	e.conns = nil
}

func (l *link) Close() error {
	l.owner.mu.Lock()
	_, open := l.owner.conns[l]
	delete(l.owner.conns, l)
	l.owner.mu.Unlock()
	if open && l.inbound {
		<-l.owner.slots
	}
	return l.socket.Close()
}

// impatient is an inbound connection that ends after idleTimeout of silence.
type impatient struct{ *link }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(idleTimeout)); err != nil {
		return 0, err
	}
	return c.link.Read(p)
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
