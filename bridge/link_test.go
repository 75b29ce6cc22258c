package bridge

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/proto/adminapi"
	pb "github.com/skeinmq/skein/proto/bridge/v1"
	"github.com/skeinmq/skein/proto/message"
)

var (
	orders = message.NewQueue("ORDERS")
	news   = message.NewTopic("NEWS")
)

// pair is east, which dials, and west.
type pair struct {
	*world
	east, west *fakeBroker
	cable      *cable
}

func newPair(t *testing.T, duplex bool, change func(*demand.Options)) *pair {
	w, options := newWorld(t, 1, 2), defaultOptions()
	if change != nil {
		change(&options)
	}
	return &pair{w, w.brokers[0], w.brokers[1], w.connect(0, 1, duplex, options)}
}

func numbers(from, to int) []string {
	var texts []string
	for i := from; i < to; i++ {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

func (b *fakeBroker) sendAll(to message.Destination, ids []string) {
	for _, id := range ids {
		b.send(&message.Message{Destination: to, Persistent: true, CorrelationID: id}, nil)
	}
}

func (p *pair) expect(c *consumer, want []string) {
	p.t.Helper()
	if p.run(5 * time.Second); !slices.Equal(c.got, want) {
		p.t.Fatalf("the consumer at %s got %v, want %v", c.broker.id, c.got, want)
	}
}

func (p *pair) status() adminapi.Bridge {
	p.t.Helper()
	bridges := p.east.term.engine.bridges()
	if len(bridges) != 1 {
		p.t.Fatalf("east shows %+v, want one bridge", bridges)
	}
	return bridges[0]
}

func (p *pair) release(forget bool) (count int64, err error) {
	id := p.status().ID
	p.east.term.do(func() { count, err = p.east.term.engine.release(id, forget, func() {}) })
	return count, err
}

// inDoubt leaves ten messages that west has consumed, and that east has not heard of.
func (p *pair) inDoubt() *consumer {
	remote := p.west.consume(&consumer{destination: orders})
	p.run(time.Second)
	p.cable.loseReplies()
	p.east.sendAll(orders, numbers(0, 10))
	p.run(time.Second)
	p.cable.sever()
	p.expect(remote, numbers(0, 10))
	return remote
}

func TestTransfersInDoubtWaitForThePeerThroughBothCrashes(t *testing.T) {
	p := newPair(t, false, nil)
	remote := p.inDoubt()
	local := p.east.consume(&consumer{destination: orders})
	p.east.restart()
	p.west.restart()
	p.expect(local, nil)
	if s := p.status(); s.InDoubt != 10 || s.State != adminapi.BridgeDown {
		t.Fatalf("status = %+v, want down with 10 in doubt", s)
	}
	p.cable.mend()
	p.expect(remote, numbers(0, 10))
	if len(local.got) > 0 || len(p.east.items()) > 0 || p.status().State != adminapi.BridgeUp {
		t.Fatalf("east delivered %v and holds %d", local.got, len(p.east.items()))
	}
}

func TestReleaseReturnsTransfersInDoubt(t *testing.T) {
	p := newPair(t, false, nil)
	remote := p.inDoubt()
	if count, err := p.release(false); count != 10 || err != nil {
		t.Fatalf("released %d: %v", count, err)
	}
	local := p.east.consume(&consumer{destination: orders})
	p.expect(local, numbers(0, 10))
	local.close()
	p.cable.mend()
	p.east.sendAll(orders, numbers(10, 12))
	p.expect(remote, numbers(0, 12))
	if _, err := p.release(false); err == nil {
		t.Fatal("a bridge that is up was released")
	}
}

func TestAReceiverOnOldDataHaltsTheLinkUntilItIsReleased(t *testing.T) {
	p := newPair(t, false, nil)
	remote := p.west.consume(&consumer{destination: orders})
	p.run(time.Second)
	old := maps.Clone(p.west.records)
	p.east.sendAll(orders, numbers(0, 5))
	p.expect(remote, numbers(0, 5))
	p.west.crash()
	p.west.records = old
	p.west.restart()
	p.run(5 * time.Second)
	p.east.sendAll(orders, numbers(5, 10))
	p.expect(remote, numbers(0, 5))
	if s := p.status(); s.State != adminapi.BridgeHalted || !slices.Equal(p.east.announced, []bool{true, false}) {
		t.Fatalf("status = %+v after announcing %v, want halted", s, p.east.announced)
	}
	if _, err := p.release(false); err != nil {
		t.Fatal(err)
	}
	p.expect(remote, numbers(0, 10))
}

func TestForgettingALinkDropsAllThatWasKeptForIt(t *testing.T) {
	p := newPair(t, false, nil)
	p.west.consume(&consumer{destination: news, durable: true})
	p.run(time.Second)
	p.cable.sever()
	p.run(time.Second)
	p.east.sendAll(news, numbers(0, 3))
	if p.run(2 * forgetAfter); len(p.east.items()) != 3 {
		t.Fatalf("east holds %d messages for the durable subscriber, want 3", len(p.east.items()))
	}
	if _, err := p.release(true); err != nil {
		t.Fatal(err)
	}
	if p.run(time.Second); len(p.east.items())+len(p.east.records)+len(p.east.taps) > 0 {
		t.Fatalf("east still has %d messages, the records %q and %d consumers", len(p.east.items()), p.east.records, len(p.east.taps))
	}
}

func TestDemandEndsWithASilentLink(t *testing.T) {
	p := newPair(t, false, nil)
	p.west.consume(&consumer{destination: orders})
	if p.run(10 * simIdle); !slices.Equal(p.east.announced, []bool{true}) {
		t.Fatalf("an idle link announced %v, want it to stay up", p.east.announced)
	}
	p.cable.cut = true
	p.cable.loseReplies()
	if p.run(simIdle * 8 / 10); p.east.demands() != 1 {
		t.Fatal("the link was given up early")
	}
	if p.run(simIdle * 4 / 10); p.east.demands() != 0 || !errors.Is(p.cable.link().lastError, errSilent) {
		t.Fatalf("%d consumers remain; the link ended with %v", p.east.demands(), p.cable.link().lastError)
	}
}

func TestAFullDestinationHoldsUpNoOther(t *testing.T) {
	p := newPair(t, false, nil)
	other := message.NewQueue("OTHER")
	p.west.limits = map[message.Destination]int64{orders: 100 * message.Overhead}
	stalled := p.west.consume(&consumer{destination: orders, stalled: true})
	lively := p.west.consume(&consumer{destination: other})
	p.east.sendAll(orders, numbers(0, 500))
	p.run(time.Second)
	p.east.sendAll(other, numbers(0, 500))
	p.expect(lively, numbers(0, 500))
	if held := len(p.west.items()); held != 100 || !p.status().Demand[0].Blocked {
		t.Fatalf("west holds %d, want its limit of 100; status = %+v", held, p.status())
	}
	if route, _ := p.east.term.engine.judge(row{link: p.cable.link()}, orders); route.Verdict != adminapi.VerdictRemoteFull {
		t.Fatalf("verdict = %s", route.Verdict)
	}
	stalled.resume()
	p.expect(stalled, numbers(0, 500))
}

func TestDynamicOnlyHoldsMessagesUntilTheSubscriberReturns(t *testing.T) {
	p := newPair(t, false, func(o *demand.Options) { o.DynamicOnly = true })
	subscriber := p.west.consume(&consumer{destination: news, durable: true, away: true})
	p.run(time.Second)
	p.east.sendAll(news, numbers(0, 5))
	p.expect(subscriber, nil)
	subscriber.away = false
	subscriber.advise()
	p.expect(subscriber, numbers(0, 5))
}

func TestRightsHoldInBothDirections(t *testing.T) {
	pushed, secret := message.NewQueue("PUSHED"), message.NewQueue("SECRET")
	p := newPair(t, true, func(o *demand.Options) { o.Static = []message.Destination{pushed} })
	p.cable.may = func(d message.Destination, _ bool) bool { return d == orders }
	allowed, unwritable := p.west.consume(&consumer{destination: orders}), p.west.consume(&consumer{destination: message.NewQueue("PAY")})
	unreadable := p.east.consume(&consumer{destination: secret})
	p.east.sendAll(orders, numbers(0, 1))
	p.east.sendAll(unwritable.destination, numbers(1, 2))
	p.east.sendAll(pushed, numbers(2, 3))
	p.west.sendAll(secret, numbers(3, 4))
	p.expect(allowed, numbers(0, 1))
	p.expect(unwritable, nil)
	p.expect(unreadable, nil)
	if !slices.Equal(p.west.dead, numbers(2, 3)) || len(p.east.items()) != 1 {
		t.Fatalf("west dead-lettered %v and east kept %d; want the pushed message, and the one without demand", p.west.dead, len(p.east.items()))
	}
}

func TestARequestBringsNewsOfItsReplyDestination(t *testing.T) {
	p := newPair(t, true, nil)
	server := p.west.consume(&consumer{destination: orders})
	replyTo := message.Destination{Kind: message.TempQueue, Name: "ID:1"}
	p.run(time.Second)
	p.east.send(&message.Message{Destination: orders, ReplyTo: replyTo, CorrelationID: "0"}, nil)
	if p.expect(server, numbers(0, 1)); !slices.Equal(p.west.mirrors, []message.Destination{replyTo}) {
		t.Fatalf("west mirrors %v", p.west.mirrors)
	}
	if p.run(borrowFor); len(p.west.mirrors) > 0 {
		t.Fatal("a destination that nobody vouched for is mirrored for ever")
	}
}

func TestABridgeToItselfIsRefused(t *testing.T) {
	w := newWorld(t, 1, 1)
	e := w.brokers[0].term.engine
	_, err := e.accept(e.greeting(&Connector{Name: "loop"}, 0, 0), "", Guest{}, &end{})
	if !errors.Is(err, errSelf) || len(e.links) > 0 {
		t.Fatalf("accept = %v", err)
	}
}

func TestABadFrameEndsOnlyItsSession(t *testing.T) {
	transfer := func(t *pb.Transfer) *pb.Frame { return &pb.Frame{Kind: &pb.Frame_Transfer{Transfer: t}} }
	valid := [][]byte{message.Append(nil, &message.Message{Destination: orders, Persistent: true, CorrelationID: "bad"})}
	for name, frame := range map[string]*pb.Frame{
		"an older epoch":        transfer(&pb.Transfer{Epoch: 0, First: 1, Messages: valid}),
		"a gap":                 transfer(&pb.Transfer{Epoch: 1, First: 2, Messages: valid}),
		"a malformed message":   transfer(&pb.Transfer{Epoch: 1, First: 1, Messages: [][]byte{valid[0], {0xff}}}),
		"a receipt for nothing": {Kind: &pb.Frame_Receipt{Receipt: &pb.Receipt{Batches: 1, Receipt: 9}}},
		"a second epoch":        {Kind: &pb.Frame_Opened{Opened: &pb.Opened{Epoch: 2}}},
		"an empty subscription": {Kind: &pb.Frame_Demand{Demand: &pb.Demand{Subscriptions: []*pb.Subscription{{}}}}},
		"a second greeting":     {Kind: &pb.Frame_Hello{}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, true, nil)
			remote := p.west.consume(&consumer{destination: orders})
			p.run(500 * time.Millisecond)
			victim := p.cable.dialler.other.session
			p.west.term.do(func() { victim.receive(frame, func() {}) })
			if !victim.closed || !errors.Is(victim.link.lastError, errProtocol) {
				t.Fatalf("the session went on, or ended with %v", victim.link.lastError)
			}
			p.east.sendAll(orders, numbers(0, 3))
			p.expect(remote, numbers(0, 3))
		})
	}
}

// outlet stands for ActiveMQ.
type outlet struct {
	got     []string
	pending []func(error)
}

func (o *outlet) Close(error) {}

func (o *outlet) Send(messages []*message.Message, done func(error)) {
	o.got = append(o.got, convertAll(messages, func(m *message.Message) string { return m.CorrelationID })...)
	o.pending = append(o.pending, done)
}

func (b *fakeBroker) attachOutlet(peerID string) (*ForeignLink, *outlet) {
	out := &outlet{}
	link, err := b.term.engine.attach(message.BrokerInfo{ID: peerID, Name: "amq"}, &Connector{Options: defaultOptions()}, true, "", nil, out)
	if err != nil {
		b.t.Fatal(err)
	}
	return link, out
}

func TestALinkToActiveMQSendsAgainWhatWasNotConfirmed(t *testing.T) {
	w := newWorld(t, 1, 1)
	b := w.brokers[0]
	b.sendAll(orders, numbers(0, 3))
	for _, outcome := range []error{errCut, nil} {
		link, out := b.attachOutlet("first")
		link.Advise(&message.ConsumerInfo{Destination: orders}, false)
		if w.run(time.Second); !slices.Equal(out.got, numbers(0, 3)) {
			t.Fatalf("sent %v", out.got)
		}
		for _, done := range out.pending {
			done(outcome)
		}
		w.run(time.Second)
	}
	if len(b.items()) > 0 {
		t.Fatal("confirmed messages stay in their queue")
	}
}

func TestDurableDemandOfActiveMQOutlivesItsRestart(t *testing.T) {
	w := newWorld(t, 1, 1)
	b := w.brokers[0]
	durable := &message.ConsumerInfo{ID: message.ConsumerID{Value: 1}, Destination: news, ClientID: "c", SubscriptionName: "s"}
	link, _ := b.attachOutlet("first")
	link.Advise(durable, false)
	link.Advise(&message.RemoveInfo{Consumer: durable.ID}, false)
	link.Close(errCut)
	w.run(time.Second)
	b.restart()
	b.sendAll(news, numbers(0, 3))
	link, out := b.attachOutlet("second")
	if w.run(time.Second); !slices.Equal(out.got, numbers(0, 3)) {
		t.Fatalf("sent %v", out.got)
	}
	link.Advise(&message.RemoveInfo{Subscription: message.SubscriptionKey{ClientID: "c", Name: "s"}}, false)
	if w.run(time.Second); b.demands() > 0 {
		t.Fatal("demand outlived the unsubscribe")
	}
}

func TestBackoffGrowsToItsLimit(t *testing.T) {
	b, wait := Backoff{Initial: time.Second, Max: 5 * time.Second, Multiplier: 2}, time.Duration(0)
	for _, want := range []time.Duration{1, 2, 4, 5, 5} {
		if wait = b.after(wait); wait != want*time.Second {
			t.Fatalf("waits %s, want %s", wait, want*time.Second)
		}
	}
}
