package openwire

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

// maxFrameBeforeLogin keeps a stranger from filling memory with large frames.
const maxFrameBeforeLogin = 1 << 20

// errGoodbye ends the read loop of a peer that sent ShutdownInfo.
var errGoodbye = errors.New("the peer shut the connection down")

// socket is one TCP connection. It usually carries one client, but OpenWire
// lets a peer open several in turn, or at once.
type socket struct {
	server    *Server
	broker    *broker.Broker
	conn      *transport.Conn
	log       *slog.Logger
	writer    *transport.Writer
	keepAlive keepAlive
	// unanswered counts requests in the broker's hands. The answer to the last
	// one is written at once, since the client is probably waiting for it.
	unanswered atomic.Int32

	// Reader only.
	decoder      *wire.Decoder
	version      int32
	pace         pace
	clients      map[string]*client
	producers    map[message.ProducerID]*producer
	consumers    map[message.ConsumerID]*consumer
	lastProducer *producer
	lastConsumer *consumer
	refusal      error // why a login failed; it answers all later requests
	bridging     bridging

	// Guarded by the writer, between Begin and End.
	encoder  wire.Encoder
	dispatch wire.MessageDispatch
	transfer wire.Message
	response wire.Response

	mu      sync.Mutex
	starved []*consumer // they found the writer full, and wait to be resumed
	cause   error       // why the socket was closed from our side
}

func newSocket(s *Server, conn *transport.Conn) *socket {
	c := &socket{
		server: s, broker: s.options.Broker, conn: conn,
		log:       s.options.Logger.With("protocol", "openwire", "remote", conn.RemoteAddr().String()),
		clients:   map[string]*client{},
		producers: map[message.ProducerID]*producer{},
		consumers: map[message.ConsumerID]*consumer{},
	}
	c.keepAlive.socket = c
	c.decoder = wire.NewDecoder(c)
	c.writer = transport.NewWriter(conn, c.resumeStarved)
	return c
}

// open exchanges WireFormatInfo and starts the keep-alives.
func (c *socket) open(offer *wire.WireFormatInfo) (*wire.WireFormatInfo, error) {
	c.Send(offer)
	theirs, err := c.decoder.Opening()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("no OpenWire handshake in time: %w", err)
	}
	if err != nil {
		return nil, err
	}
	format, silence, err := wire.Negotiate(offer, theirs)
	if err != nil {
		return nil, err
	}
	c.version = format.Version
	c.decoder.SetFormat(format)
	buf := c.writer.Begin()
	c.encoder.SetFormat(format)
	c.writer.End(buf)
	c.conn.Established()
	c.keepAlive.start(silence, min(offer.InitialDelay, theirs.InitialDelay))
	return theirs, nil
}

// Send queues a frame. Any goroutine may call it, and it never blocks.
func (c *socket) Send(s wire.Structure) {
	c.writer.End(c.encoder.Append(c.writer.Begin(), s))
}

// Fail closes the socket at once, from any goroutine, and remembers why.
func (c *socket) Fail(cause error) {
	c.mu.Lock()
	if c.cause == nil {
		c.cause = cause
	}
	c.mu.Unlock()
	c.conn.Close()
}

// Read is the decoder's source.
func (c *socket) Read(p []byte) (int, error) {
	if c.pace.shouldGather(time.Now) {
		c.conn.Gather(gatherTime)
	}
	n, err := c.conn.Read(p)
	c.pace.behind = n == len(p)
	c.keepAlive.heard.Store(true)
	return n, err
}

// read serves commands until the socket ends, and returns why it did.
func (c *socket) read() error {
	for {
		next, err := c.decoder.Next()
		if err == nil {
			c.pace.count(c.canWait(next))
			err = c.handle(next)
		}
		if err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.cause != nil {
				return c.cause
			}
			return err
		}
		if !c.bridging.mustListen(c.writer) {
			c.writer.AwaitRoom()
		}
	}
}

// handle returns an error only if the socket cannot go on.
func (c *socket) handle(next wire.Structure) error {
	if c.bridging.link != nil {
		if taken, err := c.bridging.link.Handle(next); taken || err != nil {
			return err
		}
	}
	command, ok := next.(wire.Command)
	if !ok {
		return fmt.Errorf("%w: a %T is no command", wire.ErrMalformed, next)
	}
	request := *command.Head()
	if _, goodbye := command.(*wire.ShutdownInfo); goodbye {
		c.answer(request, nil)
		return errGoodbye
	}
	if c.refusal != nil {
		if request.ResponseRequired {
			c.answer(request, c.refusal)
		}
		return nil
	}

	switch v := command.(type) {
	case *wire.Message:
		c.send(v)
	case *wire.MessageAck:
		c.acknowledge(v)
	case *wire.MessagePull:
		c.pull(v)
	case *wire.TransactionInfo:
		c.transact(v)
	case *wire.ConnectionInfo:
		return c.connect(v)
	case *wire.SessionInfo:
		_, err := c.client(v.ID.Name)
		c.answer(request, err)
	case *wire.ProducerInfo:
		c.answer(request, c.addProducer(v))
	case *wire.ConsumerInfo:
		c.addConsumer(v)
	case *wire.ConsumerControl:
		c.control(v)
	case *wire.RemoveInfo:
		c.remove(v)
	case *wire.DestinationInfo:
		c.changeDestination(v)
	case *wire.RemoveSubscriptionInfo:
		c.unsubscribe(v)
	case *wire.BrokerInfo:
		return c.meetBroker(v)
	case *wire.BrokerSubscriptionInfo:
		c.bridging.durables = v
		c.answer(request, nil)
	case *wire.KeepAliveInfo:
		if request.ResponseRequired {
			c.Send(&wire.KeepAliveInfo{})
		}
	case *wire.ConnectionControl, *wire.ControlCommand, *wire.FlushCommand, *wire.ProducerAck, *wire.ConnectionError:
		c.answer(request, nil)
	case *wire.Response:
		// A failover client that reconnects sends one for each transaction request
		// that it is waiting on.
	default:
		c.answer(request, fmt.Errorf("%w: only a broker sends a %T", broker.ErrIllegalState, command))
	}
	return nil
}

// answer reports the outcome of a request, if the peer asked or it is a failure.
func (c *socket) answer(request wire.Header, err error) {
	switch {
	case err != nil:
		c.refuse(request, err, exceptionFor(err))
	case request.ResponseRequired:
		buf := c.writer.Begin()
		c.response.Correlation = request.CommandID
		c.writer.End(c.encoder.Append(buf, &c.response))
	}
}

func (c *socket) refuse(request wire.Header, err error, exception *wire.Exception) {
	switch {
	case errors.Is(err, broker.ErrClosed):
		c.Fail(err)
	case request.ResponseRequired:
		c.log.Debug("refused a request", "error", err)
		c.Send(&wire.ExceptionResponse{Response: wire.Response{Correlation: request.CommandID}, Exception: exception})
	default:
		c.log.Debug("refused an asynchronous request", "error", err)
		c.Send(&wire.ConnectionError{Exception: exception})
	}
}

// later returns the callback that answers a request when the broker has finished it.
func (c *socket) later(request wire.Header) func(error) {
	c.unanswered.Add(1)
	return func(err error) {
		if c.unanswered.Add(-1) > 0 || err != nil || !request.ResponseRequired {
			c.answer(request, err)
			return
		}
		buf := c.writer.Begin()
		c.response.Correlation = request.CommandID
		c.writer.EndNow(c.encoder.Append(buf, &c.response))
	}
}

// answerStored is answer for a request whose success must be committed first.
func (c *socket) answerStored(who *client, request wire.Header, err error) {
	if err != nil || !request.ResponseRequired {
		c.answer(request, err)
		return
	}
	who.Flush(c.later(request))
}

// report logs why a client's socket ended, and tells the peer if it was at fault.
func (c *socket) report(err error) {
	switch {
	case errors.Is(err, errGoodbye), errors.Is(err, broker.ErrClosed), c.refusal != nil, transport.IsDisconnect(err):
	case errors.Is(err, io.ErrUnexpectedEOF):
		c.log.Info("the peer went away in the middle of a frame")
	default:
		c.log.Warn("closed a connection", "error", err)
		if c.version != 0 {
			c.Send(&wire.ConnectionError{Exception: &wire.Exception{Class: "java.io.IOException", Message: err.Error()}})
		}
	}
}

// finish releases all that the socket held. Clients that are still there did
// not say goodbye.
func (c *socket) finish(cause error) {
	c.keepAlive.stop()
	if c.bridging.link != nil {
		c.bridging.link.Close(cause)
	}
	for _, who := range c.clients {
		who.Abort()
	}
	c.writer.Close()
}
