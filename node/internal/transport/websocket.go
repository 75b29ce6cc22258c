package transport

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// webSocketServer upgrades the connections of one ws:// or wss:// port. The
// HTTP server only does the upgrade: the adapter runs on the connection's own
// goroutine, like that of any other protocol.
type webSocketServer struct {
	handoff  *Handoff
	server   *http.Server
	options  websocket.AcceptOptions
	stomp    Handler
	log      *slog.Logger
	upgrades sync.Map // *Conn to chan *websocket.Conn, while serve waits
}

type connKey struct{}

func newWebSocketServer(p *port, stomp Handler, log *slog.Logger) *webSocketServer {
	s := &webSocketServer{handoff: NewHandoff(), stomp: stomp, log: log}
	s.options.Subprotocols = []string{"v12.stomp", "v11.stomp", "v10.stomp", "stomp"}
	switch {
	case len(p.connector.AllowedOrigins) > 0:
		s.options.OriginPatterns = p.connector.AllowedOrigins
	case p.listener.Addr().(*net.TCPAddr).IP.IsLoopback():
		// Otherwise any web page could use the broker on a developer's machine.
		s.options.OriginPatterns = []string{"localhost", "localhost:*", "127.0.0.1", "127.0.0.1:*", `\[::1\]`, `\[::1\]:*`}
	default:
		s.options.OriginPatterns = []string{"*"}
	}
	s.server = &http.Server{
		Handler:        http.HandlerFunc(s.upgrade),
		ReadTimeout:    p.connector.HandshakeTimeout,
		WriteTimeout:   p.connector.HandshakeTimeout,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	return s
}

func (s *webSocketServer) run() {
	_ = s.server.Serve(s.handoff) // returns only when the handoff is closed
}

func (s *webSocketServer) upgrade(w http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(connKey{}).(*Conn)
	w.Header().Set("Connection", "close") // replaced by a successful upgrade
	socket, err := websocket.Accept(w, r, &s.options)
	if err != nil {
		s.log.Warn("refused a WebSocket upgrade", "connector", conn.Connector.Name, "remote", conn.RemoteAddr(), "error", err)
		return
	}
	if upgraded, waiting := s.upgrades.Load(conn); waiting {
		select {
		case upgraded.(chan *websocket.Conn) <- socket:
			return
		case <-conn.closed:
		}
	}
	_ = socket.CloseNow()
}

func (s *webSocketServer) serve(conn *Conn) {
	upgraded := make(chan *websocket.Conn)
	s.upgrades.Store(conn, upgraded)
	defer s.upgrades.Delete(conn)
	select {
	case s.handoff.conns <- conn:
	case <-conn.closed:
		return
	}
	select {
	case socket := <-upgraded:
		defer func() { _ = socket.CloseNow() }()
		socket.SetReadLimit(-1) // messages are streamed, and the adapter limits frames
		inner := newConn(&webSocketConn{Conn: conn, socket: socket}, conn.Connector)
		inner.socket, inner.TLS, inner.WebSocket = conn, conn.TLS, true
		stop := make(chan struct{})
		defer close(stop)
		go func() {
			select {
			case <-conn.closed:
				inner.Close()
			case <-stop:
			}
		}()
		if conn.SetDeadline(time.Now().Add(conn.Connector.HandshakeTimeout)) == nil {
			s.stomp(inner)
		}
	case <-conn.closed:
	}
}

// webSocketConn reads text and binary messages as one stream. Deadlines are
// those of the socket underneath, and one that passes ends the connection.
type webSocketConn struct {
	net.Conn
	socket  *websocket.Conn
	message io.Reader
}

func (c *webSocketConn) Read(p []byte) (int, error) {
	for len(p) > 0 {
		if c.message == nil {
			_, message, err := c.socket.Reader(context.Background())
			if websocket.CloseStatus(err) != -1 {
				return 0, io.EOF
			}
			if err != nil {
				return 0, err
			}
			c.message = message
		}
		n, err := c.message.Read(p)
		if err == io.EOF { //nolint:errorlint // only a bare EOF ends a message; a wrapped one is a cut socket
			c.message, err = nil, nil
		}
		if n > 0 || err != nil {
			return n, err
		}
	}
	return 0, nil
}

// Write sends text where it can, since browsers drop a connection whose text
// is not UTF-8 and old clients understand nothing else.
func (c *webSocketConn) Write(p []byte) (int, error) {
	kind := websocket.MessageBinary
	if utf8.Valid(p) {
		kind = websocket.MessageText
	}
	if err := c.socket.Write(context.Background(), kind, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// CloseWrite performs WebSocket's closing handshake.
func (c *webSocketConn) CloseWrite() error {
	return c.socket.Close(websocket.StatusNormalClosure, "")
}
