package faults

import (
	"net"
	"testing"
	"time"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/openwire"
)

// failoverClient speaks just enough OpenWire for what the Go client cannot do:
// XA, and resending a message to a broker that is not the one it was sent to.
type failoverClient struct {
	t       *testing.T
	id      string
	conn    net.Conn
	encoder openwire.Encoder
	decoder *openwire.Decoder
	command int32
}

func dialOpenWire(t *testing.T, n *harness.Node, id string) *failoverClient {
	t.Helper()
	conn, err := net.Dial("tcp", n.Address())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	c := &failoverClient{t: t, id: id, conn: conn, decoder: openwire.NewDecoder(conn)}
	c.must(conn.SetDeadline(time.Now().Add(harness.Patience)))
	offer := openwire.Offer(1 << 20)
	offer.ProviderName = "ActiveMQ"
	_, err = conn.Write(c.encoder.Append(nil, offer))
	c.must(err)
	theirs, err := c.decoder.Opening()
	c.must(err)
	format, _, err := openwire.Negotiate(offer, theirs)
	c.must(err)
	c.decoder.SetFormat(format)
	c.encoder.SetFormat(format)
	c.ask(&openwire.ConnectionInfo{ConnectionInfo: message.ConnectionInfo{ID: id, FaultTolerant: true}})
	c.ask(&openwire.ProducerInfo{ProducerInfo: message.ProducerInfo{ID: c.producer()}})
	return c
}

func (c *failoverClient) producer() message.ProducerID {
	return message.ProducerID{Connection: c.id, Session: 1, Value: 1}
}

func (c *failoverClient) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *failoverClient) ask(command openwire.Command) {
	c.t.Helper()
	c.command++
	*command.Head() = openwire.Header{CommandID: c.command, ResponseRequired: true}
	_, err := c.conn.Write(c.encoder.Append(nil, command))
	c.must(err)
	for {
		frame, err := c.decoder.Next()
		c.must(err)
		switch frame := frame.(type) {
		case *openwire.ExceptionResponse:
			c.t.Fatalf("a %T was refused: %v", command, frame.Exception)
		case *openwire.Response, *openwire.IntegerResponse:
			return
		}
	}
}

func (c *failoverClient) send(sequence int64, queue, text string, in openwire.Object) {
	c.t.Helper()
	m := openwire.NewMessage(&message.Message{
		ID:          message.ID{Producer: c.producer(), Sequence: sequence},
		Destination: message.Destination{Kind: message.Queue, Name: queue},
		Persistent:  true, Priority: message.DefaultPriority, BodyType: message.TextBody, Body: message.EncodeText(text),
	})
	m.Transaction = in
	c.ask(&m)
}

func (c *failoverClient) transaction(id openwire.Object, op openwire.TransactionOp) {
	c.t.Helper()
	c.ask(&openwire.TransactionInfo{Connection: c.id, ID: id, Op: op})
}
