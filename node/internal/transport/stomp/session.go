package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/stomp"
)

// goodbyeTime is how long a connection that is ending waits for sends that have no outcome yet.
const goodbyeTime = 30 * time.Second

// session is one client's connection.
type session struct {
	server *Server
	id     string
	conn   *transport.Conn
	writer *transport.Writer
	log    *slog.Logger

	// These lock for themselves.
	replies     *replies
	heartBeat   *heartBeat
	held        heldMessages
	temporaries temporaries
	starved     starvedSet

	// Set by CONNECT, before anything else can read them.
	version    wire.Version
	connection *broker.Connection
	producer   *broker.Producer

	// Reader only.
	reader        *wire.Reader
	sent          int64 // the last message's sequence number
	subscribed    int64 // the last consumer's number
	subscriptions map[string]*subscription
	transactions  map[string]*transaction
}

func newSession(server *Server, conn *transport.Conn, id string) *session {
	s := &session{
		server: server, id: id, conn: conn,
		log:           server.options.Logger.With("protocol", "stomp", "remote", conn.RemoteAddr().String()),
		subscriptions: map[string]*subscription{}, transactions: map[string]*transaction{},
	}
	s.writer = transport.NewWriter(conn, s.starved.resume)
	s.replies = newReplies(conn, s.writer, s.log)
	s.heartBeat = &heartBeat{conn: conn, writer: s.writer, silent: s.replies.abort}
	s.reader = wire.NewReader(s.heartBeat, min(maxLoginSize, conn.Connector.MaxFrameSize),
		server.options.Broker.Config().Limits.MaxHeaders)
	return s
}

func (s *session) run() {
	receipt, goodbye := s.readFrames()
	s.heartBeat.stop()
	for _, sub := range s.subscriptions {
		s.closeSubscription(sub)
	}
	if goodbye {
		s.disconnect(receipt)
	} else {
		if s.connection != nil {
			s.connection.Abort()
		}
		// A client that has only shut its sending half still waits for its receipts.
		s.replies.await(lingerTime)
	}
	s.replies.close()
	s.writer.Close()
}

// readFrames returns when the connection is over, or at a DISCONNECT with its receipt header.
func (s *session) readFrames() (receipt string, goodbye bool) {
	var f wire.Frame
	for s.awaitRoom() {
		err := s.reader.Read(&f)
		switch {
		case errors.Is(err, wire.ErrProtocol):
			err = fatal{err} // there is no telling where the next frame begins
		case err != nil:
			return "", false
		case s.connection == nil:
			if err = s.connect(&f); err != nil {
				err = fatal{err}
			}
		case f.Command == "DISCONNECT":
			return f.Get("receipt"), true
		default:
			err = s.handle(&f)
		}
		if err != nil {
			s.transactions[f.Get("transaction")].spoil(f.Command, err)
			if s.replies.expect(f.Get("receipt")).finish(err); isFatal(err) {
				break
			}
		}
	}
	return "", false
}

// awaitRoom holds the reader back while the connection is over its budget. It
// reports whether the connection goes on.
func (s *session) awaitRoom() bool {
	s.writer.AwaitRoom()
	if s.connection != nil {
		if room := s.connection.Throttle(); room != nil {
			s.heartBeat.paused.Store(true)
			defer s.heartBeat.paused.Store(false)
			select {
			case <-room:
			case <-s.replies.ended:
			case <-s.conn.Closed():
				return false
			}
		}
	}
	select {
	case <-s.replies.ended:
		return false
	default:
		return true
	}
}

func (s *session) handle(f *wire.Frame) error {
	switch f.Command {
	case "SEND":
		return s.send(f)
	case "SUBSCRIBE":
		return s.subscribe(f)
	case "UNSUBSCRIBE":
		return s.unsubscribe(f)
	case "ACK", "NACK":
		return s.acknowledge(f)
	case "BEGIN":
		return s.begin(f)
	case "COMMIT", "ABORT":
		return s.endTransaction(f)
	case "CONNECT", "STOMP":
		return wire.Errorf("the client is connected already; send CONNECT once")
	}
	return wire.Errorf("unknown command %.40q; use SEND, SUBSCRIBE, UNSUBSCRIBE, ACK, NACK, BEGIN, COMMIT, ABORT or DISCONNECT", f.Command)
}

func (s *session) connect(f *wire.Frame) (err error) {
	if f.Command != "CONNECT" && f.Command != "STOMP" {
		return wire.Errorf("%.40q came before CONNECT; connect first", f.Command)
	}
	if s.version, err = wire.Negotiate(f.Get("accept-version")); err != nil {
		return err
	}
	sends, wants, err := agreeHeartBeat(f, s.conn.Connector.Settings.DefaultHeartBeat)
	if err != nil {
		return err
	}
	if err := s.admit(f); err != nil {
		return err
	}
	if s.producer, err = s.connection.AddProducer(message.ProducerInfo{ID: s.producerID()}); err != nil {
		return err
	}
	s.temporaries.connection = s.connection
	s.reader.Version, s.reader.MaxFrameSize = s.version, s.conn.Connector.MaxFrameSize
	s.conn.Established()

	connected := wire.Frame{Command: "CONNECTED", Headers: []wire.Header{
		{Name: "version", Value: s.version.String()},
		{Name: "session", Value: s.connection.Info().ClientID},
		{Name: "server", Value: "Skein/" + s.server.options.Version},
		{Name: "heart-beat", Value: fmt.Sprintf("%d,%d", wants.Milliseconds(), sends.Milliseconds())},
	}}
	if request := cmp.Or(f.Get("request-id"), f.Get("receipt")); request != "" {
		connected.Headers = append(connected.Headers, wire.Header{Name: "response-id", Value: request}, wire.Header{Name: "receipt-id", Value: request})
	}
	s.writer.End(wire.Append(s.writer.Begin(), s.version, &connected))
	s.replies.setVersion(s.version)
	s.heartBeat.start(sends, wants)
	return nil
}

// admit logs the client in and connects it to the broker.
func (s *session) admit(f *wire.Frame) (err error) {
	b := s.server.options.Broker
	info := message.ConnectionInfo{
		ID: s.id, ClientID: f.Get("client-id"), UserName: f.Get("login"), ClientIP: "tcp://" + s.conn.RemoteAddr().String(),
	}
	if info.ClientID == "" {
		info.ClientID = s.id
	}
	options := broker.ConnectOptions{Protocol: "stomp", Evicted: s.replies.abort, Failed: s.replies.fail}
	if authenticate := s.server.options.Authenticate; authenticate != nil {
		if options.Principal, err = authenticate(info.UserName, f.Get("passcode"), s.conn.PeerCertificate()); err != nil {
			return fmt.Errorf("%w: %w", broker.ErrDenied, err)
		}
	}
	s.connection, err = b.Connect(info, options)
	if errors.Is(err, broker.ErrInvalidClientID) && s.conn.Connector.Settings.AllowLinkStealing {
		for _, other := range b.Connections() {
			if other.Info.ClientID == info.ClientID && other.Info.UserName == info.UserName {
				b.CloseConnection(other.Info.ID)
			}
		}
		s.connection, err = b.Connect(info, options)
	}
	return err
}

func (s *session) producerID() message.ProducerID {
	return message.ProducerID{Connection: s.id, Session: 1, Value: 1}
}

// disconnect confirms a goodbye only when all that came before it is safe.
func (s *session) disconnect(receipt string) {
	settled := s.replies.await(goodbyeTime)
	s.connection.Close(broker.SeenAll)
	if !settled {
		s.replies.abort(fmt.Errorf("%w: earlier sends still wait for space and may be lost; wait for their receipts before DISCONNECT", broker.ErrNoSpace))
		return
	}
	s.confirm(receipt)
	s.replies.await(goodbyeTime)
}

// confirm sends a receipt, if one was asked for, once all that was done so far is committed.
func (s *session) confirm(receipt string) {
	if receipt != "" {
		s.connection.Flush(s.replies.expect(receipt).finish)
	}
}

func (s *session) send(f *wire.Frame) error {
	tx, err := s.transactionOf(f)
	if err != nil {
		return err
	}
	m, err := wire.ToMessage(f, time.Now().UnixMilli(), &s.temporaries)
	if err != nil {
		return err
	}
	s.sent++
	m.ID = message.ID{Producer: s.producerID(), Sequence: s.sent}
	var done func(error)
	if receipt := f.Get("receipt"); receipt != "" || m.Persistent {
		done = s.replies.expect(receipt).finish
	}
	s.producer.Send(m, tx.inBroker(), done)
	return nil
}
