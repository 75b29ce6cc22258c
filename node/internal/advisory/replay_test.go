package advisory

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// summary lists the advisories' topics, with "-" before each that reports an end.
func summary(all []*message.Message) string {
	var topics []string
	for _, m := range all {
		topic := strings.TrimPrefix(m.Destination.Name, message.AdvisoryPrefix)
		if _, removal := m.Data.(*message.RemoveInfo); removal {
			topic = "-" + topic
		}
		topics = append(topics, topic)
	}
	return strings.Join(topics, " ")
}

func TestALateWatcherAloneIsToldWhatExists(t *testing.T) {
	r := newRig(t, configured(func(b *config.Broker, _ *config.Policy) {
		b.UseVirtualDestSubs, b.VirtualDestinations = true, []config.VirtualDestination{forwarding(message.NewTopic("V"))}
	}))
	early, target := r.watch(">"), message.NewQueue("TARGET")
	r.connect(broker.ConnectOptions{}).Close(broker.SeenAll)
	r.consumer(target).Close(broker.SeenAll)
	r.advisor.BridgeStarted(Bridge{})()
	c := r.connect(broker.ConnectOptions{})
	r.producer(c, target)
	r.consumer(target)
	r.must(c.AddDestination(message.Destination{Kind: message.TempQueue, Name: c.Info().ID + ":1"}))
	r.advisor.BridgeStarted(Bridge{})
	r.until(early, "Marker")

	for _, tc := range []struct{ pattern, marker, want string }{
		{">", "Marker", "MasterBroker Connection Queue TempQueue Producer.Queue.TARGET Consumer.Queue.TARGET " +
			"VirtualDestination.Consumer.Topic.V NetworkBridge"},
		{"Consumer..>", "Consumer.Marker", "Consumer.Queue.TARGET"},
		{"*.Queue.*", "Marker.Queue.A", "Producer.Queue.TARGET Consumer.Queue.TARGET"},
		{"TempQueue," + message.AdvisoryPrefix + "TempTopic", "TempTopic", "TempQueue"},
		{"Consumer.Queue.OTHER", "Consumer.Queue.OTHER", ""},
	} {
		if got := summary(r.until(r.watch(tc.pattern), tc.marker)); got != tc.want {
			t.Errorf("%s was told of %q, want %q", tc.pattern, got, tc.want)
		}
		if extra := early.take().Message; extra.Type != "marker" {
			t.Fatalf("an earlier watcher heard %s again", extra.Destination)
		}
	}
}

func TestOnlyABridgeIsToldOfDurableSubscribersThatAreAway(t *testing.T) {
	r := newRig(t, configured())
	r.consume(message.ConsumerInfo{Destination: message.NewTopic("A"), SubscriptionName: "books"}, broker.ConsumerOptions{}).Close(broker.SeenAll)
	ordinary := r.watch("Consumer.>")
	bridge := r.consume(message.ConsumerInfo{Destination: advisoryTopic("Consumer.>"), NetworkSubscription: true}, broker.ConsumerOptions{AutoAck: true})
	r.must(r.client.Unsubscribe("books"))

	all := r.until(bridge, "Consumer.Marker")
	if got := summary(all); got != "Consumer.Topic.A -Consumer.Topic.A -Consumer.Topic.A" {
		t.Fatalf("the bridge heard %q", got)
	}
	if info := all[0].Data.(*message.ConsumerInfo); info.SubscriptionName != "books" || info.ID != all[1].Data.(*message.RemoveInfo).Consumer {
		t.Errorf("the subscriber is described as %+v and ends as %+v", info, all[1].Data)
	}
	if first, _ := ordinary.take().Message.Data.(*message.RemoveInfo); first == nil || first.Subscription.Name != "books" {
		t.Errorf("an ordinary watcher first heard %+v, want the end of the subscription", first)
	}
}

func TestASelectorPicksTheLastConsumerLeaving(t *testing.T) {
	r := newRig(t, configured())
	first, last := r.consumer(message.NewQueue("A")), r.consumer(message.NewQueue("A"))
	watcher := r.consume(message.ConsumerInfo{Destination: advisoryTopic("Consumer.>"), Selector: "consumerCount = 0"}, broker.ConsumerOptions{})
	first.Close(broker.SeenAll)
	last.Close(broker.SeenAll)
	if got, _ := watcher.take().Message.Data.(*message.RemoveInfo); got == nil || got.Consumer != last.Info().ID {
		t.Errorf("the watcher heard %+v, want the end of %v", got, last.Info().ID)
	}
}

func TestTheCountIncludesConsumersOfWildcards(t *testing.T) {
	r := newRig(t, configured())
	const topic = "Consumer.Queue.A.B"
	wide, watcher := r.consumer(message.NewQueue("A.>")), r.watch(topic)
	r.consumer(message.NewTopic("A.>"))
	r.consumer(message.NewQueue("A.B")).Close(broker.SeenAll)
	wide.Close(broker.SeenAll)
	r.consumer(message.NewQueue("A.B")).Close(broker.SeenAll)
	var counts []any
	for _, m := range r.until(watcher, topic) {
		count, _ := m.Properties.Get("consumerCount")
		counts = append(counts, count.Any())
	}
	if got := fmt.Sprint(counts); got != "[2 1 1 0]" {
		t.Errorf("the counts are %s, want [2 1 1 0]", got)
	}
}

func TestAProducerOfACompositeIsAdvisedAsOneOfEachMember(t *testing.T) {
	r := newRig(t, configured())
	watcher := r.watch("Producer.Topic.B")
	r.producer(r.connect(broker.ConnectOptions{}), message.NewQueue("A,topic://B"))
	if got := watcher.take().Message.Data.(*message.ProducerInfo).Destination; got != message.NewTopic("B") {
		t.Errorf("the producer's destination is %v", got)
	}
}

func TestAConsumerOfACompositeIsAdvisedOnceUnderItsWholeName(t *testing.T) {
	r := newRig(t, configured())
	const whole = "Consumer.Queue.A&sbquo;topic://B"
	early, wide := r.watch(whole), r.watch("Consumer.>")
	consumer := r.consumer(message.NewQueue("A,topic://B"))
	late := r.watch(whole)
	consumer.Close(broker.SeenAll)
	for _, watcher := range []*inbox{early, late} {
		if got := summary(r.until(watcher, whole)); got != whole+" -"+whole {
			t.Errorf("a watcher of the composite heard %q", got)
		}
	}
	if got := summary(r.until(wide, whole)); got != "Consumer.Queue.A Consumer.Topic.B -Consumer.Queue.A -Consumer.Topic.B" {
		t.Errorf("a wildcard heard %q", got)
	}
}

func TestReplayAndLiveEventsNeitherOverlapNorLeaveAGap(t *testing.T) {
	r := newRig(t, configured())
	const rounds = 300
	var churn sync.WaitGroup
	halfway := make(chan struct{})
	churn.Go(func() {
		for i := range rounds {
			c, err := r.broker.Connect(message.ConnectionInfo{ID: fmt.Sprint("churn", i)}, broker.ConnectOptions{})
			if err != nil {
				t.Error(err)
			} else if i%2 == 0 {
				c.Close(broker.SeenAll)
			}
			if i == rounds/10 {
				close(halfway)
			}
		}
	})
	<-halfway
	var watchers []*inbox
	for range 20 {
		watchers = append(watchers, r.watch("Connection"))
	}
	churn.Wait()
	for _, watcher := range watchers {
		open := map[string]bool{}
		for _, m := range r.until(watcher, "Connection") {
			switch data := m.Data.(type) {
			case *message.ConnectionInfo:
				if open[data.ID] {
					t.Fatalf("%s was advised twice", data.ID)
				}
				open[data.ID] = true
			case *message.RemoveInfo:
				if !open[data.Connection] {
					t.Fatalf("%s ended without having begun", data.Connection)
				}
				delete(open, data.Connection)
			}
		}
		if len(open) != rounds/2 {
			t.Fatalf("a watcher knows of %d connections, want %d", len(open), rounds/2)
		}
	}
}
