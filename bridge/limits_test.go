package bridge

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/skeinmq/skein/proto/bridge/v1"
	"github.com/skeinmq/skein/proto/message"
)

func (b *fakeBroker) sendWith(to message.Destination, id string, body int, properties ...string) {
	m := &message.Message{Destination: to, Persistent: true, CorrelationID: id, Body: make([]byte, body)}
	for _, name := range properties {
		var err error
		if m.Properties, err = m.Properties.With(name, "x"); err != nil {
			b.t.Fatal(err)
		}
	}
	b.send(m, nil)
}

func TestAMessageThatIsTooLargeForThePeerNeverCrosses(t *testing.T) {
	for _, d := range []message.Destination{orders, news} {
		for _, back := range []bool{false, true} {
			p := newPair(t, true, nil)
			from, to := p.east, p.west
			if back {
				from, to = to, from
			}
			to.maxFrameSize = 1000
			remote := to.consume(&consumer{destination: d})
			p.run(time.Second)
			from.sendWith(d, "large", 1001)
			from.sendWith(d, "dead already", 1001, "dlqDeliveryFailureCause")
			p.run(time.Second)
			from.sendWith(d, "0", 1000)
			p.expect(remote, numbers(0, 1))
			if !slices.Equal(from.dead, []string{"large"}) || len(from.items()) != 1 || p.transfers != 1 {
				t.Fatalf("%s dead-lettered %v, kept %d and sent %d of %s", from.id, from.dead, len(from.items()), p.transfers, d)
			}
		}
	}
}

func TestTheReceiverDeadLettersOnceWhatIsPastItsLimits(t *testing.T) {
	p := newPair(t, false, nil)
	p.west.maxFrameSize = 1000
	remote := p.west.consume(&consumer{destination: orders})
	p.run(time.Second)
	p.cable.dialler.session.peerTakes = 0 // a sender that takes no notice
	p.cable.loseReplies()
	p.east.sendWith(orders, "large", 1001)
	p.east.sendWith(orders, "wordy", 0, "a", "b", "c", "d")
	p.east.sendWith(orders, "0", 0, "a", "b", "c")
	p.run(time.Second)
	p.cable.sever()
	p.cable.mend()
	p.expect(remote, numbers(0, 1))
	if !slices.Equal(p.west.dead, []string{"large", "wordy"}) || len(p.east.items())+len(p.east.dead) > 0 {
		t.Fatalf("west dead-lettered %v; east %v, and holds %d", p.west.dead, p.east.dead, len(p.east.items()))
	}
}

func TestAQueueThatCannotBeCreatedWaitsAtTheSender(t *testing.T) {
	p := newPair(t, false, nil)
	missing := message.NewQueue("MISSING")
	p.west.barred = missing
	late, lively := p.west.consume(&consumer{destination: missing}), p.west.consume(&consumer{destination: orders})
	p.east.sendAll(missing, numbers(0, 200))
	p.east.sendAll(orders, numbers(0, 200))
	p.expect(lively, numbers(0, 200))
	const first = firstWindow / message.Overhead
	p.west.barred = message.Destination{}
	if p.expect(late, numbers(first, 200)); !slices.Equal(p.west.dead, numbers(0, first)) {
		t.Fatalf("west dead-lettered %v, want the first window", p.west.dead)
	}
}

func TestLongHeadersAndSelectorsKeepWithinThePeersFrames(t *testing.T) {
	p := newPair(t, false, nil)
	p.east.maxFrameSize, p.west.maxFrameSize = 1000, 1000
	long := strings.Repeat("x", 256<<10)
	remote := p.west.consume(&consumer{destination: orders})
	for _, id := range numbers(0, 40) {
		p.west.consume(&consumer{destination: message.NewQueue(id), selector: long})
		p.east.send(&message.Message{Destination: orders, Persistent: true, CorrelationID: id, Type: long}, nil)
	}
	if p.expect(remote, numbers(0, 40)); p.largestFrame > frameLimit(1000) {
		t.Fatalf("a frame had %d bytes", p.largestFrame)
	}
}

// endlessFrame sends parts, and never the last.
type endlessFrame struct {
	frames
	sent int
}

func (e *endlessFrame) Recv() (*pb.Frame, error) {
	if e.sent += partSize; e.sent > 2*frameAllowance {
		return nil, io.EOF
	}
	return &pb.Frame{Kind: &pb.Frame_Part{Part: &pb.Part{Data: make([]byte, partSize)}}}, nil
}

func TestReassemblyStopsAtTheLimit(t *testing.T) {
	peer := &endlessFrame{}
	err := newStream(peer, nil).read(t.Context(), frameLimit(1000), func(_ *pb.Frame, done func()) { done() })
	if !errors.Is(err, errProtocol) || peer.sent > frameLimit(1000)+partSize {
		t.Fatalf("read %d bytes, and ended with %v", peer.sent, err)
	}
}
