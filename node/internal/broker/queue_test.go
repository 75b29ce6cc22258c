package broker

import (
	"testing"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

func TestAPersistentSendIsNeitherConfirmedNorDeliveredBeforeItsCommit(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		in := c.consume(orders)
		r.disk.Pause()
		first := c.post(nil, c.message(orders, "stored"))
		c.post(nil, c.message(orders, "behind it", transient))
		r.refused(first.get(), errUnanswered)
		in.expect()
		r.disk.Resume()
		r.must(first.get())
		in.expect("stored", "behind it")
	})
}

func TestAMasterThatMayBeDeposedConfirmsNothing(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.send(orders, "leased", transient)
		r.disk.Pause()
		r.disk.SetLeased(false)
		tx := c.Begin()
		answers := []*answer{c.post(nil, c.message(orders, "doubtful", transient)), ask(tx.Commit), ask(c.Flush)}
		for _, a := range answers {
			r.refused(a.get(), errUnanswered)
		}
		old := r.Broker
		r.crash()
		for _, a := range answers {
			r.refused(a.get(), ErrClosed)
		}
		if old.Err() == nil {
			r.t.Error("the old broker has not failed")
		}
	})
}

func TestWhatAConsumerLeavesGoesBackInOrderAndOnlyWhatItSawIsMarked(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(orders, 0, 6)
		in := c.open(want{Destination: orders, Prefetch: 4})
		got := in.expect("0", "1", "2", "3")
		in.ack(AckConsumed, got[1])
		in.expect("4")
		in.Close(got[2].Tag)
		r.refused(in.Ack(Ack{Tag: got[0].Tag}), ErrUnknownDelivery)
		r.holds(orders, "0*", "2*", "3", "4", "5")
		r.empty()
	})
}

func TestKindsOfAcknowledgement(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(orders, 0, 4)
		in := c.open(want{Destination: orders, Prefetch: 1})
		in.ack(AckRelease, in.expect("0")[0])
		in.ack(AckRequeue, in.expect("0")[0])
		zero := in.expect("0*")[0]
		in.ack(AckReceived, zero)
		one := in.expect("1")[0]
		in.ack(AckReceived, one)
		two := in.expect("2")[0]
		r.must(in.Ack(Ack{ID: two.Message.ID, First: one.Message.ID, Cumulative: true}))
		in.expect("3")
		r.refused(in.Ack(Ack{ID: one.Message.ID}), ErrUnknownDelivery)
		r.refused(in.Ack(Ack{Kind: 99, Tag: zero.Tag}), ErrIllegalState)
		in.Close(SeenNone)
		r.holds(orders, "0**", "3")
	})
}

func TestAnAcknowledgementTellsApartCopiesThatShareAnID(t *testing.T) {
	scenario(t, func(r *rig) {
		c, both := r.connect(), message.NewQueue("ORDERS,OTHER")
		in := c.consume(both)
		c.send(both, "twin")
		got := in.expect("twin", "twin")
		r.must(in.Ack(Ack{ID: got[1].Message.ID, Destination: other}))
		in.Close(SeenNone)
		r.holds(other)
		r.holds(orders, "twin")
	})
}

func TestAFullSinkGetsNothingUntilItResumes(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(orders, 0, 3)
		in, err := c.tryOpen(want{Destination: orders}, ConsumerOptions{AutoAck: true, Paused: true})
		r.must(err)
		in.expect()
		in.full = true
		in.Resume()
		in.expect("0")
		r.equal(r.Consumers(orders)[0].Stall, StallSinkFull)
		in.full = false
		in.Resume()
		in.expect("1", "2")
		r.empty()
	})
}

func TestPulls(t *testing.T) {
	scenario(t, func(r *rig) {
		r.connect().send(orders, "on disk")
		r.crash()
		c := r.connect()
		in := c.open(want{Destination: orders})
		in.Pull(-1)
		in.expect("on disk")
		r.equal(in.ended(), 0)
		in.Pull(-1)
		r.equal(in.ended(), 1)
		in.Pull(time.Second)
		r.pass(900 * time.Millisecond)
		r.equal(in.ended(), 1)
		r.pass(100 * time.Millisecond)
		r.equal(in.ended(), 2)
		c.fill(orders, 0, 2)
		in.expect()
		in.Pull(time.Second)
		in.expect("0")
		r.pass(time.Minute)
		r.equal(in.ended(), 2)
	})
}

func TestPriorityIsHonouredUnlessTurnedOff(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		for _, d := range []message.Destination{orders, other} {
			c.send(d, "usual")
			c.send(d, "urgent", func(m *message.Message) { m.Priority = 200 })
		}
		r.crash()
		r.holds(orders, "urgent", "usual")
		r.holds(other, "usual", "urgent")
	}, policy(func(p *config.Policy) { p.Queue, p.PrioritizedMessages = "OTHER", false }))
}

func TestAStandbyTakesOverWithWhatTheExclusiveConsumerHeld(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		active := r.connect().open(want{Destination: orders, Prefetch: 2, Exclusive: true})
		standby := c.consume(orders)
		c.fill(orders, 0, 3)
		active.expect("0", "1")
		standby.expect()
		views := r.Consumers(orders)
		r.equal([]Stall{views[0].Stall, views[1].Stall}, []Stall{StallPrefetch, StallStandby})
		active.conn.Abort()
		standby.expect("0*", "1*", "2")
	})
}

func TestNeitherARejectedBacklogNorAStalledGroupStarvesAConsumer(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		group := func(id string) option { return func(m *message.Message) { m.GroupID = id } }
		stalled := c.open(want{Destination: orders, Prefetch: 1})
		c.fill(orders, 0, 200, group("slow"), padded(20_000))
		c.send(orders, "red", with("colour", "red"))
		c.send(orders, "quick", group("quick"))
		c.open(want{Destination: orders, Prefetch: 1, Selector: "colour = 'red'"}).expect("red")
		second := c.consume(orders)
		r.equal(second.expect("quick")[0].GroupFirst, true)
		if used := r.view(orders).MemoryUsed; used > 1<<20 {
			r.t.Errorf("%d bytes are in memory", used)
		}
		stalled.Close(SeenNone)
		second.expect(numbers(0, 200)...)
	}, policy(func(p *config.Policy) { p.MemoryLimit = 256 << 10 }))
}

func TestAWildcardConsumerServesItsQueuesInTurn(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(message.NewQueue("A.busy"), 0, 5)
		in := c.open(want{Destination: message.NewQueue("A.*"), Prefetch: 1})
		c.send(message.NewQueue("A.late"), "late")
		c.send(message.NewQueue("A.too.deep"), "unmatched")
		r.equal(labels(in.drain()), []string{"0", "1", "late", "2", "3", "4"})
	})
}

func TestABrowserSeesAllThatIsThereAndTakesNothing(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		for i := 0; i < 600; i += 100 {
			c.fill(orders, i, i+50, padded(3000))
			c.fill(orders, i+50, i+100, padded(3000), transient)
		}
		busy := c.open(want{Destination: orders, Prefetch: 3})
		browser := c.open(want{Destination: orders, Prefetch: 40, Browser: true})
		c.send(orders, "too late")
		r.equal(browser.ended(), 0)
		r.equal(labels(browser.drain()), numbers(0, 600))
		r.equal(browser.ended(), 1)
		busy.Close(SeenNone)
		r.holds(orders, append(numbers(0, 600), "too late")...)
		r.empty()
	}, policy(func(p *config.Policy) { p.MemoryLimit = 300 << 10 }))
}

func TestTemporaryDestinationsBelongToTheirConnection(t *testing.T) {
	scenario(t, func(r *rig) {
		owner, server := r.connect(), r.connect()
		replies := message.Destination{Kind: message.TempQueue, Name: "ID:::1-5:1"}
		r.refused(server.try(replies, "early"), ErrInvalidDestination)
		r.must(owner.AddDestination(replies))
		server.send(replies, "reply")
		_, err := server.tryOpen(want{Destination: replies}, ConsumerOptions{})
		r.refused(err, ErrInvalidDestination)
		r.refused(server.RemoveDestination(replies), ErrInvalidDestination)
		owner.consume(replies).expect("reply")
		r.refused(owner.RemoveDestination(replies), ErrInUse)
		owner.Abort()
		r.refused(server.try(replies, "late"), ErrInvalidDestination)
		r.empty()
	})
}

func TestAFailoverClientTakesOverItsOwnClientIDAndNobodyElses(t *testing.T) {
	scenario(t, func(r *rig) {
		info := message.ConnectionInfo{ID: "first", ClientID: "shop"}
		var evicted error
		old := r.connectAs(info, ConnectOptions{Evicted: func(cause error) { evicted = cause }})
		_, err := r.Connect(message.ConnectionInfo{ID: "second", ClientID: "shop"}, ConnectOptions{})
		r.refused(err, ErrInvalidClientID)
		_, err = r.Connect(info, ConnectOptions{Principal: Principal{Name: "stranger"}})
		r.refused(err, ErrInvalidClientID)
		r.must(evicted)
		r.connectAs(info, ConnectOptions{})
		r.refused(evicted, ErrClosed)
		r.refused(old.try(orders, "stale"), ErrClosed)
		old.Abort()
		r.equal(len(r.Connections()), 1)
	})
}
