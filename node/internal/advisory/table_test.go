package advisory

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// row is one advisory.
type row struct {
	topic string
	// enable is its switch, or nil if it is on by default. arrange is what else it takes.
	enable, arrange func(*config.Broker, *config.Policy)
	cause           func(r *rig)
	data            []string // the type of each advisory's Data, in order
	properties      []string // of the first, as name:type
}

func rowsAbout(d message.Destination, kind string) []row {
	about := func(family string) string { return family + "." + kind + "." + d.Name }
	subject, identified := []string{"Message"}, []string{"orignalMessageId:string", "orignalDestination:string"}
	settle := func(ack broker.AckKind, m message.Message) func(*rig) {
		return func(r *rig) {
			in := r.consume(message.ConsumerInfo{Destination: d, SubscriptionName: map[bool]string{true: "books"}[d.IsTopic()]}, broker.ConsumerOptions{})
			r.send(d, 1, m)
			r.must(in.Ack(broker.Ack{Kind: ack, Tag: in.take().Tag}))
		}
	}
	flood := func(r *rig) {
		r.consumer(d)
		r.send(d, 40, message.Message{})
	}
	small := func(_ *config.Broker, p *config.Policy) {
		p.MemoryLimit, p.VMQueueCursor, p.VMCursor = 20<<10, true, true
	}
	return []row{
		{topic: kind, data: []string{"DestinationInfo", "DestinationInfo"}, cause: func(r *rig) {
			r.must(r.client.AddDestination(d))
			r.must(r.client.RemoveDestination(d))
		}},
		{topic: "Temp" + kind, data: []string{"DestinationInfo", "DestinationInfo"}, cause: func(r *rig) {
			owner := r.connect(broker.ConnectOptions{})
			r.must(owner.AddDestination(message.Destination{Kind: d.Kind + message.TempQueue - message.Queue, Name: owner.Info().ID + ":1"}))
			owner.Close(broker.SeenAll)
		}},
		{topic: about("Producer"), data: []string{"ProducerInfo", "RemoveInfo"}, properties: []string{"producerCount:int32"},
			cause: func(r *rig) { r.producer(r.connect(broker.ConnectOptions{}), d).Close() }},
		{topic: about("Consumer"), data: []string{"ConsumerInfo", "RemoveInfo"}, properties: []string{"consumerCount:int32"},
			cause: func(r *rig) { r.consumer(d).Close(broker.SeenAll) }},
		{topic: about("Expired"), data: subject, properties: identified, cause: func(r *rig) {
			r.consume(message.ConsumerInfo{Destination: d}, broker.ConsumerOptions{Paused: true})
			r.send(d, 1, message.Message{Expiration: time.Now().Add(time.Second).UnixMilli()})
		}},
		{topic: about("MessageDLQd"), data: subject, properties: identified, cause: settle(broker.AckPoison, message.Message{Persistent: true})},
		{topic: about("NoConsumer"), data: subject, properties: identified,
			enable: func(_ *config.Broker, p *config.Policy) { p.SendAdvisoryIfNoConsumers = true },
			cause: func(r *rig) {
				r.send(d, 1, message.Message{Persistent: true})
				r.send(d, 1, message.Message{})
			}},
		{topic: about("MessageDelivered"), data: subject, properties: identified,
			enable: func(_ *config.Broker, p *config.Policy) { p.AdvisoryForDelivery = true },
			cause:  func(r *rig) { r.send(d, 1, message.Message{Persistent: true}) }},
		{topic: about("MessageConsumed"), data: subject, properties: identified,
			enable: func(_ *config.Broker, p *config.Policy) { p.AdvisoryForConsumed = true },
			cause:  settle(broker.AckConsumed, message.Message{Persistent: true})},
		{topic: about("MessageDiscarded"), data: subject, properties: append(identified, "discardedCount:int32"),
			enable: func(_ *config.Broker, p *config.Policy) { p.AdvisoryForDiscardingMessages = true },
			cause:  settle(broker.AckPoison, message.Message{})},
		{topic: about("SlowConsumer"), data: []string{"ConsumerInfo"}, properties: []string{"consumerId:string"},
			enable: func(_ *config.Broker, p *config.Policy) { p.AdvisoryForSlowConsumers = true }, cause: flood},
		{topic: about("FastProducer"), data: []string{"ProducerInfo"}, properties: []string{"producerId:string"},
			enable: func(_ *config.Broker, p *config.Policy) { p.AdvisoryForFastProducers = true }, arrange: small, cause: flood},
		{topic: about("FULL"), data: []string{"<nil>"}, properties: []string{"usageName:string"},
			enable: func(_ *config.Broker, p *config.Policy) { p.AdvisoryWhenFull = true }, arrange: small, cause: flood},
		{topic: about("VirtualDestination.Consumer"), data: []string{"ConsumerInfo", "RemoveInfo"}, properties: []string{"consumerCount:int32"},
			enable: func(b *config.Broker, _ *config.Policy) { b.UseVirtualDestSubs = true },
			cause: func(r *rig) {
				r.must(r.routes.Add(r.t.Context(), forwarding(d)))
				r.consumer(message.NewQueue("TARGET")).Close(broker.SeenAll)
			}},
		{topic: about("VirtualDestination.Consumer"), data: []string{"ConsumerInfo", "RemoveInfo"},
			enable:  func(b *config.Broker, _ *config.Policy) { b.UseVirtualDestSubsOnCreation = true },
			arrange: func(b *config.Broker, _ *config.Policy) { b.UseVirtualDestSubs = true },
			cause: func(r *rig) {
				r.must(r.routes.Add(r.t.Context(), forwarding(d)))
				r.must(r.routes.Remove(r.t.Context(), forwarding(d).Kind, d.Name))
			}},
	}
}

func forwarding(d message.Destination) config.VirtualDestination {
	return config.NewComposite(config.Destination{Topic: d.IsTopic(), Name: d.Name}, config.Forward{Destination: config.Queue("TARGET")})
}

func everyRow() []row {
	rows := []row{
		{topic: "Connection", data: []string{"ConnectionInfo", "RemoveInfo"},
			cause: func(r *rig) { r.connect(broker.ConnectOptions{}).Close(broker.SeenAll) }},
		{topic: "MasterBroker", data: []string{"<nil>"}, cause: func(*rig) {}},
		{topic: "NetworkBridge", data: []string{"BrokerInfo", "BrokerInfo"}, properties: []string{"started:bool", "createdByDuplex:bool"},
			cause: func(r *rig) { r.advisor.BridgeStarted(Bridge{Remote: message.BrokerInfo{Name: "west"}})() }},
	}
	return append(append(rows, rowsAbout(message.NewQueue("A"), "Queue")...), rowsAbout(message.NewTopic("A"), "Topic")...)
}

// advised returns all that a row's cause gives rise to within a minute of the fake clock.
func advised(t *testing.T, row row, cfg *config.Broker) (all []*message.Message) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, cfg)
		watcher := r.watch(row.topic)
		row.cause(r)
		time.Sleep(time.Minute)
		synctest.Wait()
		watcher.Close(broker.SeenAll)
		for _, d := range watcher.got {
			all = append(all, d.Message)
		}
	})
	return all
}

func TestEveryAdvisoryOnAndOff(t *testing.T) {
	noSupport := func(b *config.Broker, _ *config.Policy) { b.AdvisorySupport = false }
	for _, row := range everyRow() {
		t.Run(row.topic, func(t *testing.T) {
			if got := advised(t, row, configured(row.arrange, row.enable, noSupport)); len(got) > 0 {
				t.Errorf("%d advisories without advisorySupport", len(got))
			}
			if row.enable != nil {
				if got := advised(t, row, configured(row.arrange)); len(got) > 0 {
					t.Errorf("%d advisories without its switch", len(got))
				}
			}
			got := advised(t, row, configured(row.arrange, row.enable))
			var data []string
			for _, m := range got {
				data = append(data, strings.TrimPrefix(fmt.Sprintf("%T", m.Data), "*message."))
				checkCommon(t, row, m)
			}
			if fmt.Sprint(data) != fmt.Sprint(row.data) {
				t.Fatalf("the advisories carry %v, want %v", data, row.data)
			}
			for _, p := range row.properties {
				name, want, _ := strings.Cut(p, ":")
				if value, _ := got[0].Properties.Get(name); fmt.Sprintf("%T", value.Any()) != want {
					t.Errorf("%s is %#v, want a %s", name, value.Any(), want)
				}
			}
		})
	}
}

func checkCommon(t *testing.T, row row, m *message.Message) {
	t.Helper()
	if m.Destination != advisoryTopic(row.topic) || m.Type != "Advisory" || m.Persistent {
		t.Errorf("an advisory on %s has type %q and persistent = %v", m.Destination, m.Type, m.Persistent)
	}
	for name, want := range map[string]string{"originBrokerId": "east-id", "originBrokerName": "east", "originBrokerURL": "tcp://east:61616"} {
		if value, _ := m.Properties.Get(name); value.Any() != want {
			t.Errorf("%s = %v, want %s", name, value.Any(), want)
		}
	}
	if subject, ok := m.Data.(*message.Message); ok && subject.Body != nil {
		t.Error("the message's body is included unasked")
	}
	if hasBody := m.Body != nil; hasBody != strings.HasPrefix(row.topic, "NoConsumer") {
		t.Errorf("the advisory has a body of its own: %v", hasBody)
	}
}

func TestIncludeBodyForAdvisory(t *testing.T) {
	r := newRig(t, configured(func(_ *config.Broker, p *config.Policy) { p.AdvisoryForDelivery, p.IncludeBodyForAdvisory = true, true }))
	watcher := r.watch("MessageDelivered.>")
	r.send(message.NewQueue("A"), 1, message.Message{})
	if subject := watcher.take().Message.Data.(*message.Message); len(subject.Body) != 1024 {
		t.Errorf("the body has %d bytes, want 1024", len(subject.Body))
	}
}
