package stomp

import (
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	wire "github.com/skeinmq/skein/proto/stomp"
	"github.com/skeinmq/skein/proto/store/storetest"
)

// rig is a broker whose clients are on pipes, under a fake clock.
type rig struct {
	t         *testing.T
	broker    *broker.Broker
	server    *Server
	connector transport.Connector
}

// scenario runs a test on a new broker. Queues named SMALL have room for a few messages.
func scenario(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		cfg, small := config.Default(), config.NewPolicy()
		small.Queue, small.MemoryLimit, small.VMQueueCursor = "SMALL", 4<<10, true
		cfg.Policies = []config.Policy{small}
		b, err := broker.New(broker.Options{Config: cfg, ID: "id", Store: storetest.New(), Spill: storetest.NewMemory()})
		if err == nil {
			err = b.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(b.Close)
		test(t, &rig{t: t, broker: b, server: NewServer(Options{Broker: b, Authenticate: authenticate})})
	})
}

func authenticate(user, password string, _ *x509.Certificate) (broker.Principal, error) {
	if user != "" && password != "sesame" {
		return broker.Principal{}, errors.New("wrong password")
	}
	return broker.Principal{Name: user}, nil
}

type client struct {
	t        *testing.T
	socket   net.Conn
	version  wire.Version
	frames   chan *wire.Frame // closed when the broker closes the connection
	early    []*wire.Frame    // messages that came before a receipt
	receipts int
}

// socket returns a connection on which nothing has been sent, and that nobody reads.
func (r *rig) socket() net.Conn {
	ours, theirs := net.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { r.server.Serve(transport.NewConn(theirs, r.connector)) })
	r.t.Cleanup(func() {
		ours.Close()
		serving.Wait()
	})
	return ours
}

func (r *rig) dial(v wire.Version) *client {
	c := &client{t: r.t, socket: r.socket(), version: v, frames: make(chan *wire.Frame, 2000)}
	go func() {
		defer close(c.frames)
		reader := wire.NewReader(c.socket, 1<<24, 100)
		reader.Version = v
		for {
			f := &wire.Frame{}
			if reader.Read(f) != nil {
				return
			}
			f.Body = append([]byte(nil), f.Body...)
			c.frames <- f
		}
	}()
	return c
}

func (r *rig) connectAs(v wire.Version, headers ...string) *client {
	r.t.Helper()
	c := r.dial(v)
	c.write("CONNECT", "", append(headers, "accept-version:"+v.String())...)
	if got := c.next("CONNECTED").Get("version"); got != v.String() {
		r.t.Fatalf("the version is %s, want %s", got, v)
	}
	return c
}

func (r *rig) connect(headers ...string) *client {
	r.t.Helper()
	return r.connectAs(wire.V12, headers...)
}

// drain takes all that is on a queue, which must be these texts.
func (r *rig) drain(queue string, texts ...string) {
	r.t.Helper()
	c := r.connect().subscribe("drain", queue)
	c.expect(texts...)
	c.call("DISCONNECT")
}

func (c *client) raw(text string) {
	c.t.Helper()
	if _, err := io.WriteString(c.socket, text); err != nil && !errors.Is(err, io.ErrClosedPipe) {
		c.t.Fatal(err)
	}
}

func (c *client) write(command, body string, headers ...string) {
	c.t.Helper()
	f := wire.Frame{Command: command, Body: []byte(body)}
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ":")
		f.Headers = append(f.Headers, wire.Header{Name: name, Value: value})
	}
	c.raw(string(wire.Append(nil, c.version, &f)))
}

// read returns nil once the connection is closed.
func (c *client) read() *wire.Frame {
	c.t.Helper()
	select {
	case f := <-c.frames:
		return f
	case <-time.After(time.Minute):
		c.t.Fatal("nothing arrived")
		return nil
	}
}

func (c *client) next(command string) (f *wire.Frame) {
	c.t.Helper()
	if len(c.early) > 0 {
		f, c.early = c.early[0], c.early[1:]
	} else {
		f = c.read()
	}
	if f == nil || f.Command != command {
		c.t.Fatalf("got %q, want %s", f, command)
	}
	return f
}

// exchange sends a frame and waits for its receipt.
func (c *client) exchange(command, body string, headers ...string) {
	c.t.Helper()
	c.receipts++
	c.write(command, body, append(headers, "receipt:"+strconv.Itoa(c.receipts))...)
	f := c.read()
	for ; f != nil && f.Command == "MESSAGE"; f = c.read() {
		c.early = append(c.early, f)
	}
	if f == nil || f.Command != "RECEIPT" || f.Get("receipt-id") != strconv.Itoa(c.receipts) {
		c.t.Fatalf("%s %v was answered by %q", command, headers, f)
	}
}

func (c *client) call(command string, headers ...string) {
	c.t.Helper()
	c.exchange(command, "", headers...)
}

func (c *client) send(destination, text string, headers ...string) {
	c.t.Helper()
	c.exchange("SEND", text, append(headers, "destination:"+destination)...)
}

func (c *client) fill(destination string, texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		c.send(destination, text, "persistent:true")
	}
}

func (c *client) subscribe(id, destination string, headers ...string) *client {
	c.t.Helper()
	c.call("SUBSCRIBE", append(headers, "id:"+id, "destination:"+destination)...)
	return c
}

func (c *client) settle(command string, m *wire.Frame, headers ...string) {
	c.t.Helper()
	c.call(command, append(headers, map[wire.Version][]string{
		wire.V10: {"message-id:" + m.Get("message-id")},
		wire.V11: {"message-id:" + m.Get("message-id"), "subscription:" + m.Get("subscription")},
		wire.V12: {"id:" + m.Get("ack")},
	}[c.version]...)...)
}

// expect takes messages with these texts, and checks that no more come.
func (c *client) expect(texts ...string) (messages []*wire.Frame) {
	c.t.Helper()
	for _, want := range texts {
		m := c.next("MESSAGE")
		if string(m.Body) != want {
			c.t.Fatalf("got %q, want %q", m.Body, want)
		}
		messages = append(messages, m)
	}
	synctest.Wait()
	if len(c.early)+len(c.frames) > 0 {
		c.t.Fatalf("after %q came %q", texts, c.next("MESSAGE"))
	}
	return messages
}

// failed expects an ERROR that mentions the cause.
func (c *client) failed(cause string) *wire.Frame {
	c.t.Helper()
	f := c.next("ERROR")
	if !strings.Contains(f.Get("message"), cause) {
		c.t.Errorf("the error is %q, want %q in it", f.Get("message"), cause)
	}
	return f
}

// refused is failed, and then the end of the connection.
func (c *client) refused(cause string) *wire.Frame {
	c.t.Helper()
	f := c.failed(cause)
	if after := c.read(); after != nil {
		c.t.Errorf("%q came after the error", after)
	}
	return f
}
