package broker

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/skeinmq/skein/proto/message"
)

type tapper struct {
	mu      sync.Mutex
	credit  int
	refuses string
	parcels []Parcel
}

func (t *tapper) Ready(message.Destination) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.parcels) < t.credit
}

func (t *tapper) Wants(m *message.Message) bool { return m.CorrelationID != t.refuses }

func (t *tapper) Deliver(p Parcel) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.parcels = append(t.parcels, p)
}

func (t *tapper) labels() (got []string) {
	synctest.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.parcels {
		got = append(got, p.Message.CorrelationID)
	}
	return got
}

func TestATapFollowsItsCreditAndItsMind(t *testing.T) {
	scenario(t, func(r *rig) {
		r.connect().fill(orders, 0, 4)
		bridge := &tapper{credit: 1, refuses: "0"}
		tap, err := r.Tap(nil, &want{Destination: orders}, "", bridge)
		r.must(err)
		r.equal(bridge.labels(), []string{"1"})
		r.equal(r.Consumers(orders)[0].Stall, StallNoCredit)
		bridge.credit, bridge.refuses = 3, ""
		tap.Recheck()
		tap.Wake(orders)
		r.equal(bridge.labels(), []string{"1", "0", "2"})
		tap.Close()
		w := r.NewWork()
		w.Ack(bridge.parcels[0])
		r.must(ask(w.Commit).get())
		r.Release(bridge.parcels[1:])
		r.holds(orders, "0", "2", "3")
		r.empty()
	})
}

func TestParkedMessagesOutliveTheMasterAndReturnToTheirPlace(t *testing.T) {
	for _, takeover := range []bool{false, true} {
		scenario(t, func(r *rig) {
			r.connect().fill(orders, 0, 6)
			r.crash()
			bridge := &tapper{credit: 4, refuses: "2"}
			tap, err := r.Tap(nil, &want{Destination: orders}, "", bridge)
			r.must(err)
			r.equal(bridge.labels(), []string{"0", "1", "3", "4"})
			tap.Close()
			r.disk.Pause()
			for i, p := range bridge.parcels {
				w := r.NewWork()
				w.Park("link", uint64(i+1), p)
				w.Drop("link", 1)
				w.Commit(nil)
			}
			r.disk.Resume()
			r.settle()
			if takeover {
				r.crash()
			}
			r.equal(r.Holds(), []HoldView{{"link", 3, 2, 4, map[message.Destination]int{orders: 3}}})
			page, _, err := r.Browse(orders, "", 9, nil)
			r.equal([]any{len(page), err}, []any{2, nil})
			w := r.NewWork()
			w.Drop("link", 2)
			w.Return("link")
			w.Return("unknown")
			r.must(ask(w.Commit).get())
			r.equal(r.Hold("link").Count, 0)
			r.holds(orders, "2", "3", "4", "5")
			r.empty()
		})
	}
}

func TestOutboxesShareTheBodyAndAreReplicated(t *testing.T) {
	scenario(t, func(r *rig) {
		r.SetForwarder(func(m *message.Message, _ []message.Destination) []Copy { return []Copy{{"west", m}, {"north", m}} })
		c := r.connect()
		c.send(message.NewQueue("ORDERS,topic://PRICES"), "local")
		r.equal(r.disk.Usage().Bodies, 1)
		w := r.NewWork()
		w.Send(nil, c.message(prices, "arrived"), nil)
		w.PutOutbox("west", c.message(prices, "onward"))
		r.must(ask(w.Commit).get())
		r.crash()
		r.equal(r.Outboxes(""), []OutboxView{{"north", prices, 1}, {"west", prices, 2}})
		r.DropOutbox("north", prices, true)
		r.equal(len(r.Outboxes("north")), 1)
		r.DropOutbox("north", message.Destination{}, false)
		bridge := &tapper{credit: 9}
		_, err := r.Tap(nil, nil, "west", bridge)
		r.must(err)
		r.equal(bridge.labels(), []string{"local", "onward"})
		w = r.NewWork()
		for _, p := range bridge.parcels {
			r.equal(p.Message.Destination, prices)
			w.Ack(p)
		}
		r.must(ask(w.Commit).get())
		r.holds(orders, "local")
		r.empty()
	})
}

func TestAClientThatMovesHereAdoptsTheMirrorOfItsTemporaryQueue(t *testing.T) {
	scenario(t, func(r *rig) {
		replies := message.Destination{Kind: message.TempQueue, Name: "ID:far:1"}
		r.must(r.MirrorTemp(message.DestinationInfo{Destination: replies, Connection: "far"}))
		stranger := r.connect()
		stranger.send(replies, "reply")
		r.refused(stranger.AddDestination(replies), ErrInvalidDestination)
		owner := r.connectAs(message.ConnectionInfo{ID: "far"}, ConnectOptions{})
		r.must(owner.AddDestination(replies))
		r.UnmirrorTemp(replies)
		owner.consume(replies).expect("reply")
		owner.Abort()
		r.equal(len(r.Destinations()), 0)
	})
}

func TestWorkNeverWaitsAndIsStoredWithItsRecord(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		remote := message.Destination{Kind: message.TempQueue, Name: "remote"}
		r.must(r.MirrorTemp(message.DestinationInfo{Destination: remote, Connection: "far"}))
		c.send(remote, "reply")
		r.UnmirrorTemp(remote)
		w := r.NewWork()
		for _, label := range numbers(0, 5) {
			w.Send(nil, c.message(message.NewQueue("ORDERS,OTHER"), label), []message.Destination{other})
		}
		w.Send(nil, c.message(remote, "gone"), nil)
		w.Send(nil, c.message(message.NewTopic("ActiveMQ.Advisory.Queue"), "forged"), nil)
		w.PutRecord(TableBridge, []byte("receipt"), []byte("7"))
		r.must(ask(w.Commit).get())
		r.crash()
		records, err := r.Records(TableBridge, nil)
		r.equal([]any{len(records), err}, []any{1, nil})
		r.holds(orders, numbers(0, 5)...)
		r.holds(other)
		r.holds(dlq, "forged")
	}, small)
}
