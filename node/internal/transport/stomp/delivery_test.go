package stomp

import (
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	wire "github.com/skeinmq/skein/proto/stomp"
)

const queue, topic = "/queue/A", "/topic/A"

func TestAcknowledgementInEveryVersionAndMode(t *testing.T) {
	for v := wire.V10; v <= wire.V12; v++ {
		for mode, left := range map[string][]string{ackClient: {"3"}, ackIndividual: {"1", "3"}} {
			scenario(t, func(t *testing.T, r *rig) {
				r.connect().fill(queue, "1", "2", "3")
				c := r.connectAs(v).subscribe("s", queue, "ack:"+mode)
				c.settle("ACK", c.expect("1", "2", "3")[1])
				c.socket.Close()
				synctest.Wait()
				for _, m := range r.connect().subscribe("s", queue).expect(left...) {
					if m.Get("redelivered") != "true" {
						t.Errorf("STOMP %s, %s: %q is not marked as redelivered", v, mode, m)
					}
				}
			})
		}
	}
}

func TestNackDeadLettersOneMessage(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		c := r.connect().subscribe("s", queue, "ack:client")
		c.fill(queue, "good", "poison")
		c.settle("NACK", c.expect("good", "poison")[1])
		c.call("UNSUBSCRIBE", "id:s")
		if dead := c.subscribe("d", "/queue/ActiveMQ.DLQ").expect("poison")[0]; dead.Get("original-destination") != queue {
			t.Errorf("the dead letter is %q", dead)
		}
		r.drain(queue, "good")
	})
}

func TestASecondAckIsAnError(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		c := r.connect().subscribe("s", queue, "ack:client")
		c.fill(queue, "1", "2")
		messages := c.expect("1", "2")
		c.settle("ACK", messages[1])
		c.write("ACK", "", "id:"+messages[0].Get("ack"))
		c.next("ERROR")
		c.fill(queue, "3")
		c.expect("3")
	})
}

func TestTransactions(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		c := r.connect().subscribe("s", queue, "ack:client-individual")
		c.fill(queue, "done", "poison", "kept")
		messages := c.expect("done", "poison", "kept")
		for _, end := range []string{"ABORT", "COMMIT"} {
			c.call("BEGIN", "transaction:t")
			c.send("/queue/OUT", end, "transaction:t")
			c.settle("ACK", messages[0], "transaction:t")
			c.settle("NACK", messages[1], "transaction:t")
			r.drain("/queue/OUT,ActiveMQ.DLQ")
			c.call(end, "transaction:t")
		}
		c.call("BEGIN", "transaction:abandoned")
		c.send("/queue/OUT", "abandoned", "transaction:abandoned")
		c.settle("ACK", messages[2], "transaction:abandoned")
		c.call("DISCONNECT")
		r.drain("/queue/OUT", "COMMIT")
		r.drain("/queue/ActiveMQ.DLQ", "poison")
		r.drain(queue, "kept")
	})
}

func TestACumulativeAckInATransactionPassesOverItsNack(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		c := r.connect().subscribe("s", queue, "ack:client")
		c.fill(queue, "1", "poison", "3", "4")
		messages := c.expect("1", "poison", "3", "4")
		c.call("BEGIN", "transaction:t")
		c.settle("NACK", messages[1], "transaction:t")
		c.settle("ACK", messages[2], "transaction:t")
		c.call("COMMIT", "transaction:t")
		c.call("DISCONNECT")
		r.drain("/queue/ActiveMQ.DLQ", "poison")
		r.drain(queue, "4")
	})
}

// holdBack makes the transaction's commit wait, until the returned function makes room for its send.
func (r *rig) holdBack(c *client, transaction string) (proceed func()) {
	filler := r.connect()
	for range 10 {
		filler.write("SEND", strings.Repeat("x", 1000), "destination:/queue/SMALL")
	}
	synctest.Wait()
	c.write("SEND", "held", "destination:/queue/SMALL", "transaction:"+transaction)
	return func() {
		r.connect().subscribe("s", "/queue/SMALL")
		synctest.Wait()
	}
}

func TestFramesMayFollowACommitThatHasNoOutcomeYet(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		c := r.connect().subscribe("s", queue, "ack:client")
		c.fill(queue, "1", "poison", "3", "4", "5")
		messages := c.expect("1", "poison", "3", "4", "5")
		c.call("BEGIN", "transaction:first")
		c.settle("ACK", messages[0], "transaction:first")
		c.settle("NACK", messages[1], "transaction:first")
		proceed := r.holdBack(c, "first")
		c.write("COMMIT", "", "transaction:first")
		c.call("BEGIN", "transaction:second")
		c.settle("ACK", messages[2], "transaction:second")
		c.call("COMMIT", "transaction:second")
		c.settle("ACK", messages[3])
		c.call("UNSUBSCRIBE", "id:s")
		r.drain("/queue/ActiveMQ.DLQ")
		proceed()
		r.drain("/queue/ActiveMQ.DLQ", "poison")
		r.drain(queue, "5")
	})
}

func TestATopicSubscriberThatNeverAcknowledgesHasTheJavaClientsPrefetch(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		c, sender := r.connect().subscribe("s", topic, "ack:client"), r.connect()
		texts := make([]string, 1001)
		for range texts {
			sender.write("SEND", "", "destination:"+topic)
		}
		c.expect(texts...)
	})
}

func TestARefusedSendSpoilsItsTransaction(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		c := r.connect()
		c.call("BEGIN", "transaction:t")
		c.send(queue, "half", "transaction:t")
		c.write("SEND", "other half", "destination:"+queue, "transaction:t", "priority:high")
		c.write("COMMIT", "", "transaction:t")
		c.failed("priority")
		c.failed("rolled back")
		r.drain(queue)
	})
}

func TestSelectorsPrefetchAndBrowsing(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		c := r.connect()
		for _, amount := range []string{"9", "100", "200"} {
			c.send(queue, amount, "amount:"+amount)
		}
		if end := c.subscribe("b", queue, "browser:true").expect("9", "100", "200", "")[3]; end.Get("browser") != "end" {
			t.Errorf("the browser's last frame is %q", end)
		}
		c.subscribe("s", queue, "selector:amount > 99", "ack:client", "activemq.prefetchSize:1")
		c.settle("ACK", c.expect("100")[0])
		c.expect("200")
		r.drain(queue, "9")
	})
}

func TestDurableSubscriptionsCollectUntilRemoved(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		const durable = "activemq.subscriptionName:books"
		r.connect("client-id:till").subscribe("s", topic, durable).call("DISCONNECT")
		c := r.connect("client-id:till")
		c.fill(topic, "while away")
		c.subscribe("s", topic, durable).expect("while away")
		c.write("UNSUBSCRIBE", "", "id:s", durable)
		c.failed("first send UNSUBSCRIBE without")
		c.call("UNSUBSCRIBE", "id:s")
		c.call("UNSUBSCRIBE", "id:s", durable)
		c.fill(topic, "after removal")
		c.subscribe("s", topic, durable).expect()
	})
}

func TestASharedSubscriptionSplitsATopic(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		options := []string{"ack:client", "activemq.prefetchSize:1"}
		first := r.connect().subscribe("s", topic+"::work", options...)
		first.fill(topic, "1", "2")
		first.expect("1")
		r.connect().subscribe("s", topic+"::work", options...).expect("2")
	})
}

func TestTemporaryQueuesArePrivate(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		const replies = "/temp-queue/replies"
		alice, bob := r.connect().subscribe("s", replies), r.connect().subscribe("s", replies)
		alice.send(queue, "ping", "reply-to:"+replies)
		server := r.connect().subscribe("s", queue)
		replyTo := server.expect("ping")[0].Get("reply-to")
		server.send(replyTo, "pong")
		if got := alice.expect("pong")[0].Get("destination"); got != replies || !strings.HasPrefix(replyTo, "/remote-temp-queue/") {
			t.Errorf("the reply went to %s and came from %s", replyTo, got)
		}
		bob.expect()
	})
}

func TestAClientWithNoSubscriptionIDUnsubscribesByDestination(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		c := r.connectAs(wire.V10)
		c.call("SUBSCRIBE", "destination:"+queue)
		c.fill(queue, "1")
		c.expect("1")
		c.call("UNSUBSCRIBE", "destination:"+queue)
		c.fill(queue, "2")
		r.drain(queue, "2")
	})
}

func TestAClientThatDoesNotReadLeavesTheBacklogOnItsQueue(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		const count = 200
		sender, padding := r.connect(), strings.Repeat("x", 10_000)
		for i := range count {
			sender.send(queue, padding, "n:"+strconv.Itoa(i))
		}
		socket := r.socket()
		if _, err := io.WriteString(socket, "CONNECT\n\n\x00SUBSCRIBE\ndestination:"+queue+"\n\n\x00"); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if depth := r.broker.Destinations()[0].Depth; depth < count/2 {
			t.Errorf("only %d of %d messages are left on the queue", depth, count)
		}
		reader, f := wire.NewReader(socket, 1<<20, 100), &wire.Frame{}
		for i := -1; i < count; i++ { // CONNECTED comes first
			if err := reader.Read(f); err != nil || i >= 0 && f.Get("n") != strconv.Itoa(i) {
				t.Fatalf("frame %d has %q, %v", i, f.Headers, err)
			}
		}
	})
}
