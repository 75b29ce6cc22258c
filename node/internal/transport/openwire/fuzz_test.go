package openwire

import (
	"testing"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

// FuzzCommands feeds a logged-in connection any bytes, and checks that the broker
// still serves another client. Loose encoding without the cache lets most
// mutations reach the broker as commands.
func FuzzCommands(f *testing.F) {
	p := &peer{id: "c"}
	topic, temporary := message.NewTopic("NEWS.A"), message.Destination{Kind: message.TempQueue, Name: "c:1"}
	local, xa := wire.Object{Kind: wire.KindLocalTx, Name: "c", Value: 1}, wire.Object{Kind: wire.KindXATx, Name: "g", Branch: "b"}
	step := func(id wire.Object, op wire.TransactionOp) wire.Structure {
		return &wire.TransactionInfo{Connection: "c", ID: id, Op: op}
	}
	plain, transacted, durable := p.message(orders, "a"), p.message(orders, "b"), p.consumer(message.NewTopic("NEWS.>"), 0)
	transacted.Transaction, durable.SubscriptionName, durable.Selector = xa, "s", "JMSPriority > 1"
	transactedAck := p.ack(wire.AckStandard, plain, plain, 1)
	transactedAck.Transaction = local
	for _, session := range [][]wire.Structure{
		{p.consumer(orders, 2), plain, p.ack(wire.AckDelivered, plain, plain, 1), p.ack(wire.AckPoison, plain, plain, 1), &wire.ConsumerControl{Consumer: p.consumerID()}},
		{plain, p.consumer(orders, 2), step(local, wire.Begin), transactedAck, &wire.RemoveInfo{ID: wire.ConsumerObject(p.consumerID())}, step(local, wire.Rollback)},
		{step(xa, wire.Begin), transacted, step(xa, wire.Prepare), step(xa, wire.Recover), step(xa, wire.CommitTwoPhase)},
		{durable, p.message(topic, "c"), &wire.MessagePull{Consumer: p.consumerID(), Timeout: 5}, &wire.RemoveSubscriptionInfo{Connection: "c"}},
		{&wire.DestinationInfo{DestinationInfo: message.DestinationInfo{Connection: "c", Destination: temporary}},
			&wire.ProducerInfo{ProducerInfo: message.ProducerInfo{ID: p.producerID(), Destination: temporary, WindowSize: 1}},
			p.message(temporary, "d"), p.message(message.NewQueue("A,topic://B"), "e"), &wire.RemoveInfo{ID: wire.Object{Kind: wire.KindConnection, Name: "c"}}},
	} {
		var stream []byte
		p.encoder.SetFormat(wire.Format{Version: wire.MaxVersion})
		for _, frame := range session {
			stream = p.encoder.Append(stream, frame)
		}
		f.Add(stream)
	}
	loose := func(cfg *config.Broker) {
		cfg.TransportConnectors[0].URI += "?wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false"
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		scenario(t, loose, func(r *rig) {
			p := r.dial("c")
			p.must(p.login(message.ConnectionInfo{ClientID: "shop"}))
			_, _ = p.conn.Write(stream[:min(len(stream), 8<<10)])
			p.conn.Close()
			r.connect("a bystander with a long name").fill(message.NewQueue("UNTOUCHED"), "served")
		})
	})
}
