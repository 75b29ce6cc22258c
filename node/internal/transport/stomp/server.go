// Package stomp adapts STOMP 1.0, 1.1 and 1.2 clients, over TCP or WebSocket,
// to the broker. It is not offered to users.
//
// Invariants: a RECEIPT is sent only once its frame has taken effect and, where
// that is stored, has been committed. When the broker cannot tell the outcome,
// the socket closes with no reply. The reader never waits for a commit or for
// space while the connection is within its budget.
package stomp

import (
	"crypto/rand"
	"crypto/x509"
	"log/slog"
	"strconv"
	"sync/atomic"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
)

// Limits on what one connection may have at a time.
const (
	maxSubscriptions = 100_000
	maxTransactions  = 10_000
	maxTemporaries   = 100_000
	// maxLoginSize bounds a frame from a client that has not logged in.
	maxLoginSize = 64 << 10
)

// Options are what a Server works with. Broker is required.
type Options struct {
	Broker *broker.Broker
	// Authenticate checks a login; nil admits everybody. Its error is sent to the client.
	Authenticate func(user, password string, certificate *x509.Certificate) (broker.Principal, error)
	Logger       *slog.Logger
	// Version is Skein's, for the server header.
	Version string
}

// Server serves the STOMP clients of one broker.
type Server struct {
	options  Options
	idPrefix string
	sessions atomic.Int64
}

// NewServer returns a Server.
func NewServer(options Options) *Server {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	return &Server{options: options, idPrefix: "ID:stomp-" + rand.Text()[:16] + "-"}
}

// Serve is a transport.Handler. It returns when the client has gone.
func (s *Server) Serve(conn *transport.Conn) {
	newSession(s, conn, s.idPrefix+strconv.FormatInt(s.sessions.Add(1), 10)).run()
}
