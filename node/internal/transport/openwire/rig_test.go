package openwire

import (
	"bytes"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
	"github.com/skeinmq/skein/proto/store/storetest"
)

var orders = message.NewQueue("ORDERS")

// rig is a real broker behind the adapter, on pipes and a fake clock. Once
// synctest.Wait returns, everything that will happen without time passing has.
type rig struct {
	*testing.T
	store     *storetest.Store
	broker    *broker.Broker
	server    *Server
	connector transport.Connector
	running   sync.WaitGroup

	logMu sync.Mutex
	log   bytes.Buffer
}

func scenario(t *testing.T, configure func(*config.Broker), play func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		cfg := config.Default()
		if configure != nil {
			configure(cfg)
		}
		listeners, _ := cfg.Listeners()
		r := &rig{T: t, connector: transport.NewConnector(listeners[0], nil)}
		r.start(cfg, storetest.New())
		t.Cleanup(func() {
			r.running.Wait()
			r.broker.Close()
		})
		play(r)
	})
}

func (r *rig) start(cfg *config.Broker, store *storetest.Store) {
	log := slog.New(slog.NewTextHandler(r, nil))
	b, err := broker.New(broker.Options{Config: cfg, ID: "broker-id", Store: store, Logger: log})
	if err == nil {
		err = b.Start()
	}
	if err != nil {
		r.Fatal(err)
	}
	r.store, r.broker, r.server = store, b, NewServer(Options{Broker: b, Logger: log})
}

// takeOver starts a new term on what has been committed.
func (r *rig) takeOver() {
	synctest.Wait()
	successor := r.store.Crash()
	r.broker.Close()
	r.start(r.broker.Config(), successor)
}

func (r *rig) Write(p []byte) (int, error) {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	return r.log.Write(p)
}

func (r *rig) logged(text string) {
	r.Helper()
	synctest.Wait()
	r.logMu.Lock()
	defer r.logMu.Unlock()
	if !strings.Contains(r.log.String(), text) {
		r.Errorf("the log lacks %q:\n%s", text, &r.log)
	}
}

func (r *rig) depth(d message.Destination) int64 {
	synctest.Wait()
	view, _ := r.broker.Destination(d)
	return view.Depth
}

// peer is a client that writes frames as given, and collects what it is sent.
type peer struct {
	*rig
	id       string
	conn     net.Conn
	encoder  wire.Encoder
	frames   chan wire.Structure // closed when the broker closes the socket
	deaf     chan struct{}       // after a send here it reads nothing, until the next
	command  int32
	sequence int64
}

// dial completes the opening exchange.
func (r *rig) dial(id string) *peer {
	ours, theirs := net.Pipe()
	server := r.server
	r.running.Go(func() { server.Serve(transport.NewConn(theirs, r.connector)) })
	p := r.newPeer(id, ours, "ActiveMQ")
	if info := next[*wire.BrokerInfo](p); info.ID != "broker-id" {
		r.Fatalf("the broker introduced itself as %+v", info)
	}
	return p
}

func (r *rig) newPeer(id string, conn net.Conn, provider string) *peer {
	p := &peer{rig: r, id: id, conn: conn, frames: make(chan wire.Structure, 10_000), deaf: make(chan struct{}, 1)}
	r.Cleanup(func() { conn.Close() })
	offer, decoder := wire.Offer(1<<30), wire.NewDecoder(conn)
	offer.ProviderName = provider
	theirs, err := decoder.Opening()
	if err != nil || theirs.ProviderName != "Skein" {
		r.Fatalf("the opening frame: %+v, %v", theirs, err)
	}
	p.write(offer)
	format, _, _ := wire.Negotiate(offer, theirs)
	decoder.SetFormat(format)
	p.encoder.SetFormat(format)
	r.running.Go(func() {
		defer close(p.frames)
		for frame, err := decoder.Next(); err == nil; frame, err = decoder.Next() {
			switch reused := frame.(type) {
			case *wire.Response:
				frame = new(*reused)
			case *wire.Message:
				frame = new(*reused)
			}
			p.frames <- frame
			if len(p.deaf) > 0 {
				<-p.deaf
				<-p.deaf
			}
		}
	})
	return p
}

func (r *rig) connect(id string) *peer {
	p := r.dial(id)
	p.must(p.login(message.ConnectionInfo{}))
	return p
}

func (p *peer) login(info message.ConnectionInfo) *wire.ConnectionInfo {
	info.ID = p.id
	return &wire.ConnectionInfo{ConnectionInfo: info}
}

func (p *peer) write(s wire.Structure) {
	_, _ = p.conn.Write(p.encoder.Append(nil, s)) // a closed socket shows in what is read
}

func (p *peer) ask(c wire.Command) {
	p.command++
	*c.Head() = wire.Header{CommandID: p.command, ResponseRequired: true}
	p.write(c)
}

// next returns the next frame, which must have arrived and be a T.
func next[T wire.Structure](p *peer) T {
	p.Helper()
	synctest.Wait()
	var frame wire.Structure
	select {
	case frame = <-p.frames:
	default:
	}
	got, ok := frame.(T)
	if refusal, refused := frame.(*wire.ExceptionResponse); !ok && refused {
		p.Fatalf("got %v, want a %T", refusal.Exception, got)
	} else if !ok {
		p.Fatalf("got %T %+v, want a %T", frame, frame, got)
	}
	return got
}

func (p *peer) quiet() {
	p.Helper()
	if synctest.Wait(); len(p.frames) > 0 {
		p.Fatalf("got %+v, want nothing", <-p.frames)
	}
}

// closed lets time pass until the broker closes the socket, with no frame but keep-alives.
func (p *peer) closed() {
	p.Helper()
	for limit := time.After(time.Hour); ; {
		select {
		case frame, open := <-p.frames:
			if !open {
				return
			}
			if _, ok := frame.(*wire.KeepAliveInfo); !ok {
				p.Fatalf("got %+v, want a closed socket", frame)
			}
		case <-limit:
			p.Fatal("the socket stayed open")
		}
	}
}

func (p *peer) must(c wire.Command) {
	p.Helper()
	p.ask(c)
	if got := next[*wire.Response](p); got.Correlation != p.command {
		p.Fatalf("the response is to command %d, want %d", got.Correlation, p.command)
	}
}

func (p *peer) refused(c wire.Command, class, says string) {
	p.Helper()
	p.ask(c)
	if got := next[*wire.ExceptionResponse](p).Exception; !strings.HasSuffix(got.Class, "."+class) || !strings.Contains(got.Message, says) {
		p.Errorf("a %T got %v; want %s with %q", c, got, class, says)
	}
}

func (p *peer) producerID() message.ProducerID {
	return message.ProducerID{Connection: p.id, Session: 1, Value: 1}
}

func (p *peer) consumerID() message.ConsumerID {
	return message.ConsumerID{Connection: p.id, Session: 1, Value: 1}
}

func (p *peer) message(to message.Destination, text string) *wire.Message {
	p.sequence++
	return new(wire.NewMessage(&message.Message{
		ID: message.ID{Producer: p.producerID(), Sequence: p.sequence}, Destination: to, Persistent: true,
		Priority: message.DefaultPriority, BodyType: message.TextBody, Body: message.EncodeText(text),
	}))
}

func (p *peer) fill(to message.Destination, texts ...string) {
	p.Helper()
	for _, text := range texts {
		p.must(p.message(to, text))
	}
}

func (p *peer) consumer(from message.Destination, prefetch int32) *wire.ConsumerInfo {
	return &wire.ConsumerInfo{ConsumerInfo: message.ConsumerInfo{ID: p.consumerID(), Destination: from, Prefetch: prefetch}}
}

func (p *peer) receive(text string, redeliveries int32) *wire.Message {
	p.Helper()
	m := next[*wire.MessageDispatch](p).Message
	if m == nil {
		p.Fatalf("got an empty dispatch, want %q", text)
	}
	if got, _ := m.Value.Text(); got != text || m.Redeliveries != redeliveries {
		p.Fatalf("got %.20q redelivered %d times, want %.20q and %d", got, m.Redeliveries, text, redeliveries)
	}
	return m
}

func (p *peer) ack(kind wire.AckType, first, last *wire.Message, count int32) *wire.MessageAck {
	return &wire.MessageAck{Type: kind, Consumer: p.consumerID(), Destination: last.Destination, Count: count,
		First: first.Value.ID, FirstSequence: first.BrokerSequence, Last: last.Value.ID, LastSequence: last.BrokerSequence}
}
