package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// Handler serves one connection on that connection's own goroutine. It must
// return soon after the connection is closed.
type Handler func(*Conn)

// Handlers holds the adapter of each protocol. A nil one refuses its clients.
type Handlers struct {
	OpenWire Handler
	Stomp    Handler // over TCP and over WebSocket
	GRPC     Handler // usually Handoff.Serve
}

// Listeners is a set of open client ports and their connections.
type Listeners struct {
	handlers Handlers
	log      *slog.Logger
	ports    []*port
	running  sync.WaitGroup

	mu     sync.Mutex
	closed bool
}

type port struct {
	connector *Connector
	listener  net.Listener
	tls       *tls.Config
	webSocket *webSocketServer

	conns   map[*Conn]struct{} // guarded by Listeners.mu
	refused time.Time          // accept loop only: when a refusal was last logged
}

// Listen binds every connector, or none, and starts accepting.
func Listen(connectors []Connector, handlers Handlers, log *slog.Logger) (*Listeners, error) {
	l := &Listeners{handlers: handlers, log: log}
	for _, each := range connectors {
		connector := each.withDefaults()
		listener, err := net.Listen("tcp", connector.Address)
		if err != nil {
			l.Close()
			if errors.Is(err, syscall.EADDRINUSE) {
				return nil, fmt.Errorf("transport connector %q: %w; stop what uses that port or change the connector's uri", connector.Name, err)
			}
			return nil, fmt.Errorf("transport connector %q: %w; check the host and port in its uri", connector.Name, err)
		}
		if connector.URL == "" {
			connector.URL = connector.scheme() + "://" + reachable(listener.Addr().(*net.TCPAddr))
		}
		p := &port{connector: connector, listener: listener, conns: map[*Conn]struct{}{}}
		if connector.TLS != nil {
			p.tls = withALPN(connector.TLS, connector.Protocol)
		}
		l.ports = append(l.ports, p)
	}
	for _, p := range l.ports {
		if p.connector.Protocol == StompWebSocket {
			p.webSocket = newWebSocketServer(p, l.handlers.Stomp, log)
			l.running.Go(p.webSocket.run)
		}
		l.running.Go(func() { l.accept(p) })
	}
	return l, nil
}

// reachable replaces a wildcard address with this machine's name.
func reachable(addr *net.TCPAddr) string {
	if host, err := os.Hostname(); err == nil && addr.IP.IsUnspecified() {
		return net.JoinHostPort(host, strconv.Itoa(addr.Port))
	}
	return addr.String()
}

// withALPN offers what gRPC clients and browsers insist on negotiating.
func withALPN(secure *tls.Config, protocol Protocol) *tls.Config {
	secure = secure.Clone()
	switch protocol {
	case Detect:
		secure.NextProtos = []string{"h2"}
	case StompWebSocket:
		secure.NextProtos = []string{"http/1.1"}
	}
	if choose := secure.GetConfigForClient; choose != nil {
		secure.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen == nil {
				return nil, err
			}
			return withALPN(chosen, protocol), err
		}
	}
	return secure
}

// Addrs returns the bound address of each connector, in the order given to Listen.
func (l *Listeners) Addrs() []net.Addr {
	addrs := make([]net.Addr, len(l.ports))
	for i, p := range l.ports {
		addrs[i] = p.listener.Addr()
	}
	return addrs
}

// URLs returns the URL of each connector, in the order given to Listen.
func (l *Listeners) URLs() []string {
	urls := make([]string, len(l.ports))
	for i, p := range l.ports {
		urls[i] = p.connector.URL
	}
	return urls
}

// Drop closes every port and connection without another byte being sent. It
// does not wait, and may be called from any goroutine, more than once.
func (l *Listeners) Drop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, p := range l.ports {
		p.listener.Close()
		for conn := range p.conns {
			conn.Close()
		}
		if p.webSocket != nil {
			p.webSocket.handoff.Close()
		}
	}
}

// Close is Drop, and then waits for every handler to return.
func (l *Listeners) Close() {
	l.Drop()
	l.running.Wait()
}

func (l *Listeners) accept(p *port) {
	const pauseAfterFailure = 100 * time.Millisecond
	for {
		socket, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			l.logRefusal(p, "cannot accept a connection; if files ran out, raise the open-file limit", "error", err)
			time.Sleep(pauseAfterFailure)
			continue
		}
		conn := newConn(socket, p.connector)
		if !l.admit(p, conn) {
			conn.Close()
			continue
		}
		l.running.Go(func() {
			defer l.release(p, conn)
			l.serve(p, conn)
		})
	}
}

func (l *Listeners) admit(p *port, conn *Conn) bool {
	l.mu.Lock()
	closed, full := l.closed, len(p.conns) >= p.connector.MaxConnections
	if !closed && !full {
		p.conns[conn] = struct{}{}
	}
	l.mu.Unlock()
	if full && !closed {
		l.logRefusal(p, "refusing connections over the limit; raise maximumConnections in the connector's uri",
			"limit", p.connector.MaxConnections)
	}
	return !closed && !full
}

// logRefusal logs at most once a second, so a flood of clients is not a flood of lines.
func (l *Listeners) logRefusal(p *port, text string, args ...any) {
	if now := time.Now(); now.Sub(p.refused) >= time.Second {
		p.refused = now
		l.log.Warn(text, append(args, "connector", p.connector.Name)...)
	}
}

func (l *Listeners) release(p *port, conn *Conn) {
	l.mu.Lock()
	delete(p.conns, conn)
	l.mu.Unlock()
	conn.Close()
}

func (l *Listeners) serve(p *port, conn *Conn) {
	handler, err := l.open(p, conn)
	switch {
	case err == nil:
		handler(conn)
	case IsDisconnect(err): // a port probe, or a health check
	case errors.Is(err, os.ErrDeadlineExceeded):
		l.log.Warn("closed a connection that did not finish its handshake in time",
			"connector", p.connector.Name, "remote", conn.RemoteAddr(), "limit", p.connector.HandshakeTimeout)
	default:
		l.log.Warn("closed a connection", "connector", p.connector.Name, "remote", conn.RemoteAddr(), "error", err)
	}
}

// open does TLS and picks the handler.
func (l *Listeners) open(p *port, conn *Conn) (handler Handler, err error) {
	if err := conn.SetDeadline(time.Now().Add(p.connector.HandshakeTimeout)); err != nil {
		return nil, err
	}
	if p.tls != nil {
		secure := tls.Server(conn.socket, p.tls)
		if err := secure.Handshake(); err != nil {
			return nil, fmt.Errorf("TLS handshake: %w", err)
		}
		state := secure.ConnectionState()
		conn.Conn, conn.TLS = secure, &state
	}
	switch p.connector.Protocol {
	case Detect:
		if handler, err = detect(conn, l.handlers); err != nil {
			return nil, err
		}
	case Stomp:
		handler = l.handlers.Stomp
	case StompWebSocket:
		if l.handlers.Stomp != nil {
			handler = p.webSocket.serve
		}
	}
	if handler == nil {
		return nil, fmt.Errorf("%w: this broker does not serve it", ErrUnknownProtocol)
	}
	return handler, nil
}

// IsDisconnect reports whether err only says that one side closed the
// connection, which does not deserve a warning.
func IsDisconnect(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, io.ErrClosedPipe) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
