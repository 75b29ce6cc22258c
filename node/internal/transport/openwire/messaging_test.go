package openwire

import (
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

func TestEachKindOfAcknowledgementSettlesWhatItNames(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		p := r.connect("c")
		p.fill(orders, "0", "1", "2", "3", "4", "5")
		p.write(p.consumer(orders, 3))
		m0, m1, m2 := p.receive("0", 0), p.receive("1", 0), p.receive("2", 0)
		p.quiet()
		p.write(p.ack(wire.AckDelivered, m0, m2, 3))
		m3, _, _ := p.receive("3", 0), p.receive("4", 0), p.receive("5", 0)

		p.must(p.ack(wire.AckStandard, m1, m2, 2))
		poison := p.ack(wire.AckPoison, m3, m3, 1)
		poison.PoisonCause = &wire.Exception{Class: "java.lang.Throwable", Message: "too often"}
		p.must(poison)
		p.must(p.ack(wire.AckRedelivered, m0, m0, 1))
		p.must(&wire.RemoveInfo{ID: wire.ConsumerObject(p.consumerID()), LastDelivered: m3.BrokerSequence + 1})

		p.write(p.consumer(orders, 3))
		p.receive("0", 1)
		p.receive("4", 1)
		p.receive("5", 0)
		undertaker := r.connect("u")
		undertaker.write(undertaker.consumer(message.NewQueue("ActiveMQ.DLQ"), 1))
		cause, _ := next[*wire.MessageDispatch](undertaker).Message.Value.Properties.Get("dlqDeliveryFailureCause")
		if text, _ := cause.Text(); text != "java.lang.Throwable: too often" {
			r.Errorf("the dead letter's cause is %q", text)
		}
	})
}

func TestClosingASessionMarksNothingThatWasNotSeen(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		p := r.connect("c")
		p.fill(orders, "0")
		p.write(p.consumer(orders, 5))
		p.receive("0", 0)
		sibling := p.consumer(orders, 5)
		sibling.ID.Value++
		p.must(sibling)
		p.must(&wire.RemoveInfo{ID: wire.Object{Kind: wire.KindSession, Name: "c", Session: 1}, LastDelivered: wire.NoneDelivered})

		p.write(p.consumer(orders, 5))
		p.receive("0", 0)
		p.conn.Close()
		successor := r.connect("d")
		successor.write(successor.consumer(orders, 5))
		successor.receive("0", 1)
	})
}

func TestPullsAndBrowsesEndWithAnEmptyDispatch(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		p := r.connect("c")
		empty := func() {
			r.Helper()
			if d := next[*wire.MessageDispatch](p); d.Message != nil || d.Consumer.Connection != "c" {
				r.Fatalf("got %+v, want an empty dispatch", d)
			}
		}
		p.must(p.consumer(orders, 0))
		p.write(&wire.MessagePull{Consumer: p.consumerID(), Timeout: -1})
		empty()
		p.write(&wire.MessagePull{Consumer: p.consumerID(), Timeout: 500})
		p.quiet()
		time.Sleep(time.Second)
		empty()

		p.fill(orders, "0", "1")
		browser := p.consumer(orders, 10)
		browser.ID.Value, browser.Browser = 2, true
		p.write(browser)
		p.receive("0", 0)
		p.receive("1", 0)
		empty()

		p.write(&wire.MessagePull{Consumer: p.consumerID()})
		p.receive("0", 0)
		p.quiet()
	})
}

func TestMoreThanTheSocketHoldsIsDeliveredInOrder(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		p, padding := r.connect("c"), strings.Repeat("x", 100_000)
		for letter := range 26 {
			p.fill(orders, string(rune('a'+letter))+padding)
		}
		p.write(p.consumer(orders, 1000))
		for letter := range 26 {
			p.receive(string(rune('a'+letter))+padding, 0)
		}
	})
}

func TestAWindowIsReturnedWhetherOrNotTheSendSucceeds(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		p := r.connect("c")
		p.must(&wire.ProducerInfo{ProducerInfo: message.ProducerInfo{ID: p.producerID(), WindowSize: 10_000}})
		p.write(p.message(message.NewTopic("UNHEARD"), "12345"))
		if ack := next[*wire.ProducerAck](p); ack.Size != 1024+4+5 || ack.Producer != p.producerID() {
			r.Errorf("got %+v", ack)
		}
		p.write(p.message(message.Destination{}, ""))
		next[*wire.ConnectionError](p)
		next[*wire.ProducerAck](p)
		p.fill(orders, "a synchronous send uses no window")
		p.quiet()
	})
}

func TestAProducerThatIsHeldBackIsNotReadAndNotTakenForDead(t *testing.T) {
	small := func(cfg *config.Broker) { cfg.SystemUsage.MemoryUsage = config.MiB }
	scenario(t, small, func(r *rig) {
		const count = 100
		p, body := r.connect("c"), strings.Repeat("x", 1<<19)
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			for range count {
				m := p.message(orders, body)
				m.Value.Persistent = false
				p.write(m)
			}
		}()
		select {
		case <-sent:
			r.Fatal("the broker read everything, with room for two messages")
		case <-time.After(5 * time.Minute):
		}
		consumer := r.connect("d")
		consumer.write(consumer.consumer(orders, 1))
		for range count {
			m := consumer.receive(body, 0)
			consumer.write(consumer.ack(wire.AckStandard, m, m, 1))
		}
		<-sent
	})
}

func TestATransactionTakesEffectAtCommitAndARefusedSendSpoilsIt(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		p := r.connect("c")
		step := func(number int64, op wire.TransactionOp) *wire.TransactionInfo {
			return &wire.TransactionInfo{Connection: "c", ID: wire.Object{Kind: wire.KindLocalTx, Name: "c", Value: number}, Op: op}
		}
		send := func(number int64, blob bool) {
			m := p.message(orders, "")
			m.Transaction, m.Blob = step(number, wire.Begin).ID, blob
			p.write(m)
		}
		for number := range int64(3) {
			p.write(step(number, wire.Begin))
			send(number, false)
		}
		send(2, true)
		next[*wire.ConnectionError](p)
		if depth := r.depth(orders); depth != 0 {
			r.Fatalf("%d messages before any commit", depth)
		}
		p.must(step(0, wire.CommitOnePhase))
		p.must(step(1, wire.Rollback))
		p.refused(step(2, wire.CommitOnePhase), "TransactionRolledBackException", "")
		p.refused(step(9, wire.CommitOnePhase), "TransactionRolledBackException", "has not been started")
		if depth := r.depth(orders); depth != 1 {
			r.Errorf("%d messages, want 1", depth)
		}
	})
}

func TestAnXABranchIsRecoveredAndFinishedByAnotherConnection(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		xid := wire.Object{Kind: wire.KindXATx, Value: 7, Name: "\x00\xff", Branch: "b"}
		step := func(p *peer, op wire.TransactionOp) *wire.TransactionInfo {
			return &wire.TransactionInfo{Connection: p.id, ID: xid, Op: op}
		}
		vote := func(p *peer, want int32) {
			r.Helper()
			if p.ask(step(p, wire.Prepare)); next[*wire.IntegerResponse](p).Result != want {
				r.Errorf("the vote is not %d", want)
			}
		}
		p := r.connect("c")
		p.must(step(p, wire.Begin))
		vote(p, voteReadOnly)
		p.must(step(p, wire.Begin))
		m := p.message(orders, "")
		m.Transaction = xid
		p.write(m)
		p.must(step(p, wire.End))
		vote(p, voteCommit)
		p.conn.Close()

		manager := r.connect("m")
		manager.ask(&wire.TransactionInfo{Connection: "m", Op: wire.Recover})
		if got := next[*wire.DataArrayResponse](manager).Transactions; len(got) != 1 || got[0] != xid {
			r.Fatalf("recovered %+v", got)
		}
		manager.must(step(manager, wire.CommitTwoPhase))
		manager.refused(step(manager, wire.Rollback), "XAException", "xaErrorCode:-4")
		if depth := r.depth(orders); depth != 1 {
			r.Errorf("%d messages, want 1", depth)
		}
	})
}
