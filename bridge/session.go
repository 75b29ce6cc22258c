package bridge

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/skeinmq/skein/proto/bridge/v1"
)

const (
	protocolVersion = 1
	// beatsPerIdle keep-alives fit in the time that a link may be silent. Silence is counted
	// in beats, not by the clock, so a process that was paused does not blame its peers.
	beatsPerIdle = 10
	shortestIdle = 100 * time.Millisecond
	longestIdle  = 24 * time.Hour
)

var (
	errSelf     = errors.New("a broker cannot bridge to itself")
	errSilent   = errors.New("the link has fallen silent")
	errReplaced = errors.New("a newer session of the link has replaced this one")
	errRemoved  = errors.New("its network connector was changed or removed")
)

// wire carries one session's frames, in order. Neither method blocks.
type wire interface {
	send(f *pb.Frame)
	close(cause error)
}

// session is a link for as long as one connection lasts.
type session struct {
	engine *engine
	link   *link
	may    Permit
	hangUp func(cause error)
	closed bool

	feed      *feed // nil if this end does not send
	announced bool

	// The rest is unset on a link to ActiveMQ.
	wire      wire
	hello     *pb.Hello
	takes     sizeLimit // what this end has told the peer
	peerTakes sizeLimit
	out       *sender
	in        *receiver
	silence   int // beats since the last frame
	questions map[uint64]func(hops int)
	asked     uint64
}

// greeting returns the Hello of a connector that has dialled the address in one of its slots.
func (e *engine) greeting(c *Connector, slot uint32, idle time.Duration) *pb.Hello {
	return &pb.Hello{
		Version: protocolVersion, Broker: e.self, Connector: c.Name, Duplex: c.Duplex, Options: encodeOptions(&c.Options),
		User: c.UserName, Password: c.Password, IdleMillis: uint64(idle.Milliseconds()), Incarnation: e.incarnation, Slot: slot,
		MaxFrameSize: uint64(e.host.Limits().MaxFrameSize),
	}
}

// accept starts a session that another broker has dialled.
func (e *engine) accept(hello *pb.Hello, address string, guest Guest, w wire) (*session, error) {
	record := &pb.LinkRecord{Peer: hello.GetBroker(), Connector: hello.GetConnector(), Duplex: hello.GetDuplex(), Options: hello.GetOptions(), Address: address}
	if hello.GetVersion() != protocolVersion {
		return nil, fmt.Errorf("%w: it speaks version %d and %s speaks %d; upgrade the older broker", errProtocol, hello.GetVersion(), e.self.GetName(), protocolVersion)
	}
	if l := e.byName[linkName(record)]; l != nil && l.session != nil {
		if old := l.session.hello; old.GetIncarnation() == hello.GetIncarnation() && old.GetSlot() != hello.GetSlot() {
			return nil, fmt.Errorf("the connector %q already has a bridge to %s through another address; list one broker's addresses in masterslave:(...)",
				hello.GetConnector(), e.self.GetName())
		}
	}
	s, err := e.begin(record, guest.May, w.close)
	if err != nil {
		return nil, err
	}
	s.link.user, s.takes, s.peerTakes = guest.User, sizeLimit(guest.MaxFrameSize), sizeLimit(hello.GetMaxFrameSize())
	w.send(&pb.Frame{Kind: &pb.Frame_Welcome{Welcome: &pb.Welcome{Broker: e.self, MaxFrameSize: uint64(s.takes)}}})
	s.start(hello, w)
	return s, nil
}

// welcomed starts a session that this broker has dialled.
func (e *engine) welcomed(hello *pb.Hello, welcome *pb.Welcome, address string, w wire) (*session, error) {
	s, err := e.begin(&pb.LinkRecord{
		Peer: welcome.GetBroker(), Connector: hello.GetConnector(), Dialled: true, Duplex: hello.GetDuplex(), Options: hello.GetOptions(), Address: address,
	}, nil, w.close)
	if err == nil {
		s.takes, s.peerTakes = sizeLimit(hello.GetMaxFrameSize()), sizeLimit(welcome.GetMaxFrameSize())
		s.start(hello, w)
	}
	return s, err
}

// begin makes a new session the only one of its link.
func (e *engine) begin(record *pb.LinkRecord, may Permit, hangUp func(error)) (*session, error) {
	switch id := record.GetPeer().GetId(); {
	case e.stopped:
		return nil, errStopped
	case id == "":
		return nil, fmt.Errorf("%w: it did not say which broker it is", errProtocol)
	case id == e.self.GetId():
		return nil, fmt.Errorf("%w: the connector %q leads back to %q; remove that address from it", errSelf, record.GetConnector(), e.self.GetName())
	}
	l := e.link(linkName(record))
	if l.session != nil {
		l.session.close(errReplaced)
	}
	sent := l.sends()
	if !proto.Equal(l.record, record) {
		l.record = record
		w := e.host.Begin()
		put(w, linkKey+l.name, record)
		e.commit(w, nil)
	}
	if sent && !l.sends() { // it is duplex no longer
		e.table.RemoveLink(l.name)
	}
	l.session = &session{engine: e, link: l, may: may, hangUp: hangUp}
	return l.session, nil
}

func (s *session) start(hello *pb.Hello, w wire) {
	s.wire, s.hello, s.questions = w, hello, map[uint64]func(int){}
	if s.link.sends() {
		s.out = &sender{session: s}
		s.startFeed(s.out, firstWindow)
	} else {
		s.up()
	}
	if s.link.receives() {
		s.in = newReceiver(s)
	} else if s.link.receiver.GetEpoch() > 0 { // it was duplex once, and the peer may have transfers in doubt
		s.openEpoch(func() {})
	}
	if millis := min(hello.GetIdleMillis(), uint64(longestIdle.Milliseconds())); millis > 0 {
		s.beat(max(time.Duration(millis)*time.Millisecond, shortestIdle))
	}
}

func (s *session) send(f *pb.Frame) {
	if !s.closed {
		s.wire.send(f)
	}
}

// up runs once the session is ready for messages.
func (s *session) up() {
	l := s.link
	l.since, l.lastError, s.announced = s.engine.clock.now(), nil, true
	s.engine.log.Info("bridge started", "connector", l.record.GetConnector(), "remote", l.record.GetPeer().GetName(),
		"address", l.record.GetAddress(), "dialled", l.record.GetDialled(), "duplex", l.record.GetDuplex())
	if s.feed != nil {
		s.engine.host.Announce(l.info(), true)
		s.feed.start()
	}
}

func (s *session) beat(idle time.Duration) {
	s.engine.clock.after(idle/beatsPerIdle, func() {
		switch s.silence++; {
		case s.closed:
		case s.silence > beatsPerIdle:
			s.close(fmt.Errorf("%w: nothing came for %s", errSilent, idle))
		default:
			s.wire.send(&pb.Frame{})
			s.beat(idle)
		}
	})
}

// receive takes the peer's next frame. done is called when the frame holds no more memory.
func (s *session) receive(f *pb.Frame, done func()) {
	s.silence = 0
	var err error
	switch {
	case s.closed:
	case f.GetTransfer() != nil && s.in != nil:
		if err = s.in.store(f.GetTransfer(), done); err == nil {
			return
		}
	default:
		err = s.control(f)
	}
	done()
	if err != nil {
		s.close(err)
	}
}

func (s *session) control(f *pb.Frame) error {
	switch kind := f.GetKind().(type) {
	case nil, *pb.Frame_Atlas:
		return nil
	case *pb.Frame_Question:
		if s.in != nil {
			s.in.answer(kind.Question)
			return nil
		}
	case *pb.Frame_Answer:
		if answered := s.questions[kind.Answer.GetId()]; answered != nil {
			answered(int(kind.Answer.GetHops()))
		}
		return nil
	case *pb.Frame_Opened:
		if s.out != nil {
			return s.out.resync(kind.Opened)
		}
		if s.link.inDoubt() == 0 {
			return nil
		}
		return s.settleHold(kind.Opened.GetReceipt(), nil) // what it sent while the link was duplex
	case *pb.Frame_Demand:
		if s.out != nil {
			return s.out.learn(kind.Demand)
		}
	case *pb.Frame_Receipt:
		if s.out != nil {
			return s.out.confirm(kind.Receipt)
		}
	}
	return fmt.Errorf("%w: it sent %T, which this end of the link does not take", errProtocol, f.GetKind())
}

// close ends the session. Transfers that are unconfirmed stay in the hold, in doubt.
func (s *session) close(cause error) {
	if s.closed {
		return
	}
	e, l := s.engine, s.link
	s.closed, l.session, l.lastError = true, nil, cause
	s.hangUp(cause)
	if s.in != nil {
		e.table.Unlisten(s.in.audience)
	}
	if s.feed != nil {
		s.feed.stop()
	}
	if !s.announced {
		return
	}
	l.since = e.clock.now()
	e.log.Info("bridge stopped", "connector", l.record.GetConnector(), "remote", l.record.GetPeer().GetName(), "inDoubt", l.inDoubt(), "cause", cause)
	if s.feed != nil {
		e.host.Announce(l.info(), false)
	}
}
