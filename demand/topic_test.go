package demand

import (
	"strconv"
	"testing"

	"github.com/skeinmq/skein/proto/message"
)

var diamond = []string{"a>b", "a>c", "b>d", "c>d"}

func TestEachBrokerGetsOneCopy(t *testing.T) {
	ridesAlong := ttl(1)
	ridesAlong.MessageTTL = -1
	static := ttl(2)
	static.StaticOnly, static.Static = true, []message.Destination{news}
	for _, tc := range []struct {
		name        string
		options     Options
		links       []string
		subscribers string
		want        string
	}{
		{"a mesh with detours", ttl(3), []string{"a>b", "a>c", "b>c", "c>b", "b>a", "c>a"}, "abc", "b c"},
		{"a ring", ttl(5), []string{"a>b", "b>c", "c>a"}, "abc", "b c"},
		{"a diamond", ttl(2), diamond, "bcd", "b c d"},
		{"only in transit", ttl(2), diamond, "d", "d"},
		{"beyond consumerTTL, riding along", ridesAlong, diamond, "bcd", "b c d"},
		{"beyond consumerTTL, with nothing to ride", ridesAlong, diamond, "d", ""},
		{"static bridges", static, diamond, "", "b c d"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			n := newNetwork(tc.options, tc.links...)
			for _, broker := range tc.subscribers {
				n.subscribe(string(broker), "exact", Subscription{Destination: news})
				n.subscribe(string(broker), "wildcard", Subscription{Destination: message.NewTopic(">")})
			}
			if got := n.publish("a", &message.Message{Destination: news}); got != tc.want {
				t.Errorf("delivered at %q, want %q", got, tc.want)
			}
		})
	}
}

func TestATopicMessageTakesADetourAndCrossesOnlyIfSelected(t *testing.T) {
	n := newNetwork(ttl(2), diamond...)
	n.subscribe("d", "1", Subscription{Destination: news, Selector: "red"})
	n.down("b>d")
	red := &message.Message{Destination: news, Type: "red"}
	if copies := n.at("a").Forward(red, nil); len(copies) != 1 || copies[0].Link != "a>c" || n.publish("a", red) != "d" {
		t.Errorf("forwarded as %+v, want one copy through c", copies)
	}
	if got := n.publish("a", &message.Message{Destination: news, Type: "blue"}); got != "" {
		t.Errorf("a message that nobody selects went to %q", got)
	}
}

func TestAConsumerQueueOfAVirtualTopicGetsOneCopy(t *testing.T) {
	queue := message.NewQueue("Consumer.A.NEWS")
	apart := ttl(2)
	apart.Excluded = []message.Destination{message.NewQueue("Consumer.>")}
	for _, tc := range []struct {
		name    string
		options Options
		served  []message.Destination
		want    string
	}{
		{"served where it was published", ttl(2), []message.Destination{queue}, "c[queue://Consumer.A.NEWS] d[queue://Consumer.A.NEWS]"},
		{"known only to two other brokers", ttl(2), nil, "c d[queue://Consumer.A.NEWS]"},
		{"not bridged, so each broker's own", apart, []message.Destination{queue}, "c d"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			n := newNetwork(tc.options, "a>b", "a>c", "b>d")
			for _, broker := range []string{"c", "d"} {
				n.subscribe(broker, "1", Subscription{Destination: news})
				n.subscribe(broker, "q", Subscription{Destination: news, Exists: true, Queue: queue.Name})
			}
			if got := n.publish("a", &message.Message{Destination: news}, tc.served...); got != tc.want {
				t.Errorf("delivered at %q, want %q", got, tc.want)
			}
		})
	}
}

func BenchmarkForward(b *testing.B) {
	for _, topics := range []int{1_000, 10_000} {
		b.Run(strconv.Itoa(topics), func(b *testing.B) {
			n := newNetwork(ttl(1), "a>b")
			for i := range topics {
				n.subscribe("b", strconv.Itoa(i), Subscription{Destination: message.NewTopic("T." + strconv.Itoa(i))})
			}
			table, m := n.at("a"), &message.Message{Destination: message.NewTopic("T.7")}
			b.ReportAllocs()
			for b.Loop() {
				table.Forward(m, nil)
			}
		})
	}
}
