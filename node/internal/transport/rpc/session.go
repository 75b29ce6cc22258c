package rpc

import (
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	"github.com/skeinmq/skein/proto/message"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

// session is one Connect stream. All but out belongs to its reader.
type session struct {
	server *Server
	socket *transport.Conn
	who    broker.Principal
	out    *outbox

	*sender      // nil before Hello
	consumers    map[int64]*consumer
	transactions map[int64]*transaction
	leaving      bool // it has said goodbye
}

// Connect serves one client connection.
func (s *Server) Connect(stream skeinv1.BrokerService_ConnectServer) error {
	who, err := s.login(stream.Context())
	if err != nil {
		return err
	}
	c := &session{server: s, socket: Socket(stream.Context()), who: who, out: newOutbox(),
		consumers: map[int64]*consumer{}, transactions: map[int64]*transaction{}}
	s.running.Go(func() { c.read(stream) }) // it ends soon after this handler
	if err := c.out.send(stream); err != nil {
		c.logEnd(err)
		return statusOf(err).Err()
	}
	return nil
}

func (c *session) logEnd(cause error) {
	if code := statusOf(cause).Code(); code != codes.Canceled && code != codes.Unavailable {
		c.server.options.Logger.Warn("closed a gRPC client's stream", "remote", c.socket.RemoteAddr().String(), "cause", cause)
	}
}

func (c *session) read(stream skeinv1.BrokerService_ConnectServer) {
	ctx, patience := stream.Context(), c.socket.Connector.HandshakeTimeout
	hello := time.AfterFunc(patience, func() {
		c.out.end(status.Errorf(codes.DeadlineExceeded, "no command came within %s; send Hello first", patience))
	})
	defer func() {
		// The stream outlasts a goodbye only while its client waits for the sends that are held back.
		if <-ctx.Done(); c.sender != nil {
			c.conn.Withdraw()
		}
	}()
	for !c.leaving {
		request, err := stream.Recv()
		hello.Stop()
		if err != nil {
			c.lost(err)
			return
		}
		for _, command := range request.GetCommands() {
			if err := c.execute(command); err != nil {
				c.abort()
				c.out.end(err)
				return
			}
			if c.leaving {
				break
			}
			if throttle := c.conn.Throttle(); throttle != nil {
				select {
				case <-throttle:
				case <-ctx.Done():
					c.abort()
					return
				}
			}
		}
		c.out.awaitRoom(ctx)
	}
}

// lost ends a session whose client has half-closed, gone, or sent what gRPC cannot read.
func (c *session) lost(err error) {
	if errors.Is(err, io.EOF) {
		if c.sender == nil {
			c.out.end(nil)
		} else {
			c.goodbye(0)
		}
		return
	}
	c.logEnd(err) // gRPC has told the client already
	c.abort()
	c.out.end(nil)
}

func (c *session) abort() {
	if c.sender != nil {
		c.conn.Abort()
	}
}

// execute returns an error only for what ends the stream; other failures go into the reply.
func (c *session) execute(command *skeinv1.Command) error {
	id := command.GetId()
	if hello := command.GetHello(); hello != nil || c.sender == nil {
		if hello == nil || c.sender != nil {
			return invalid("Hello must be the stream's first command, and come once")
		}
		return c.hello(id, hello)
	}
	switch action := command.GetAction().(type) {
	case *skeinv1.Command_Send:
		c.send(id, action.Send)
	case *skeinv1.Command_Acknowledge:
		c.acknowledge(id, action.Acknowledge)
	case *skeinv1.Command_OpenConsumer:
		c.answerStored(id, c.openConsumer(action.OpenConsumer))
	case *skeinv1.Command_CloseConsumer:
		c.answerStored(id, c.closeConsumer(action.CloseConsumer))
	case *skeinv1.Command_EndTransaction:
		c.endTransaction(id, action.EndTransaction)
	case *skeinv1.Command_Unsubscribe:
		c.answerStored(id, c.unsubscribe(action.Unsubscribe))
	case *skeinv1.Command_CreateTemporary:
		c.out.answer(id, withTemporary(action.CreateTemporary.GetDestination(), c.conn.AddDestination))
	case *skeinv1.Command_DeleteTemporary:
		c.out.answer(id, withTemporary(action.DeleteTemporary.GetDestination(), c.conn.RemoveDestination))
	case *skeinv1.Command_Goodbye:
		c.goodbye(id)
	default:
		c.out.answer(id, status.Error(codes.Unimplemented, "the command has no action that this broker knows; upgrade the broker"))
	}
	return nil
}

// answerStored answers a success only once all that the connection has done so far is replicated.
func (c *session) answerStored(id uint64, err error) {
	if err != nil || id == 0 {
		c.out.answer(id, err)
		return
	}
	c.conn.Flush(func(err error) { c.out.answer(id, err) })
}

func (c *session) hello(id uint64, hello *skeinv1.Hello) (err error) {
	c.sender, err = c.server.connect(c.socket, hello, broker.ConnectOptions{
		Principal: c.who,
		Evicted:   func(cause error) { c.out.end(status.Error(codes.Unavailable, cause.Error())) },
		Failed:    c.out.end,
	})
	if err == nil && id != 0 {
		c.out.reply(&skeinv1.Reply{Id: id, ConnectionId: c.id.Connection, MaxRequestBytes: int64(c.maxSize)})
	}
	return err
}

// goodbye lets the sends that are already submitted finish before the connection closes.
func (c *session) goodbye(id uint64) {
	c.leaving = true
	c.conn.Close(broker.SeenAll)
	c.conn.Flush(func(err error) {
		c.out.answer(id, err)
		c.out.end(nil)
	})
}

func (c *session) send(id uint64, send *skeinv1.Send) {
	tx, err := c.transaction(send.GetTransaction())
	if err != nil {
		c.out.end(err)
		return
	}
	m, err := c.convert(send.GetMessage(), send.GetSequence())
	if err == nil && send.GetSequence() <= 0 {
		err = invalid("the send's sequence is %d; number sends from 1", send.GetSequence())
	}
	if err != nil {
		c.out.answer(id, tx.note(err))
		return
	}
	var done func(error)
	if id != 0 {
		done = func(err error) { c.out.answer(id, err) }
	}
	c.producer.Send(m, tx.inBroker(), done)
}

func withTemporary(name string, use func(message.Destination) error) error {
	d, err := message.ParseDestination(name, message.TempQueue)
	if err != nil {
		return err
	}
	if !d.IsTemporary() {
		return invalid("%s is not temporary; write temp-queue://NAME or temp-topic://NAME", d)
	}
	return use(d)
}
