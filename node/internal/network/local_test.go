package network

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

type subscriptions map[demand.Key]demand.Subscription

func (s subscriptions) Subscribe(each demand.Subscription) { s[each.Key] = each }

func (s subscriptions) Unsubscribe(id string) {
	delete(s, demand.Key{ID: id})
	delete(s, demand.Key{ID: id, Kept: true})
}

func (s subscriptions) String() string {
	var all []string
	for _, each := range s {
		text := each.Destination.String()
		words := map[string]bool{" kept": each.Kept, " away": each.Away, " virtual": each.Virtual, " exists " + each.Queue: each.Exists}
		for _, word := range slices.Sorted(maps.Keys(words)) {
			if words[word] {
				text += word
			}
		}
		all = append(all, strings.TrimSpace(text))
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

func TestAdvisoriesBecomeSubscriptions(t *testing.T) {
	id := func(n int64) message.ConsumerID { return message.ConsumerID{Connection: "client", Value: n} }
	temp := message.Destination{Kind: message.TempQueue, Name: "ID:1"}
	composite := &message.ConsumerInfo{ID: id(1), Destination: message.NewQueue("A,topic://B")}
	durable := func(n int64) *message.ConsumerInfo {
		return &message.ConsumerInfo{ID: id(n), Destination: message.NewTopic("T"), ClientID: "c", SubscriptionName: "s"}
	}
	got := subscriptions{}
	sink := newLocal(got, "ours", func(queue string) []message.Destination {
		if topic, ok := strings.CutPrefix(queue, "Consumer.A."); ok {
			return []message.Destination{message.NewTopic(topic)}
		}
		return nil
	})
	for i, step := range []struct {
		topic string
		data  message.Data
		want  string
	}{
		{"Consumer.Queue.A", &message.ConsumerInfo{ID: id(9), Destination: message.NewQueue("A"), Browser: true}, ""},
		{"Consumer.Queue.A", &message.ConsumerInfo{ID: message.ConsumerID{Connection: "ours"}, Destination: message.NewQueue("A")}, ""},
		{"Consumer.Queue.A", composite, "queue://A"},
		{"Consumer.Topic.B", composite, "queue://A, topic://B"},
		{"Consumer.Queue.A", &message.RemoveInfo{Consumer: id(1)}, "topic://B"},
		{"Consumer.Topic.B", &message.RemoveInfo{Consumer: id(1)}, ""},

		{"Consumer.Topic.T", durable(2), "topic://T, topic://T kept"},
		{"Consumer.Topic.T", durable(3), "topic://T, topic://T kept"},
		{"Consumer.Topic.T", &message.RemoveInfo{Consumer: id(2)}, "topic://T, topic://T kept"},
		{"Consumer.Topic.T", &message.RemoveInfo{Consumer: id(3)}, "topic://T away, topic://T kept"},
		{"Consumer.Topic.T", &message.RemoveInfo{Subscription: message.SubscriptionKey{ClientID: "c", Name: "s"}}, ""},

		{"TempQueue", &message.DestinationInfo{Connection: "client", Destination: temp, BrokerPath: []string{"far"}}, ""},
		{"TempQueue", &message.DestinationInfo{Connection: "client", Destination: temp}, "temp-queue://ID:1 exists"},
		{"Consumer.Queue.ID:1", &message.ConsumerInfo{ID: id(4), Destination: temp}, "temp-queue://ID:1, temp-queue://ID:1 exists"},
		{"Consumer.Queue.ID:1", &message.RemoveInfo{Consumer: id(4)}, "temp-queue://ID:1 exists"},
		{"TempQueue", &message.DestinationInfo{Connection: "client", Destination: temp, Removed: true}, ""},

		{"Queue", &message.DestinationInfo{Destination: message.NewQueue("PLAIN")}, ""},
		{"Queue", &message.DestinationInfo{Destination: message.NewQueue("Consumer.A.V")}, "topic://V exists Consumer.A.V"},
		{"Queue", &message.DestinationInfo{Destination: message.NewQueue("Consumer.A.V"), Removed: true}, ""},

		{"VirtualDestination.Consumer.Topic.V", &message.ConsumerInfo{ID: id(5), Destination: message.NewTopic("V")}, "topic://V kept virtual, topic://V virtual"},
		{"VirtualDestination.Consumer.Topic.V", &message.RemoveInfo{Consumer: id(5)}, ""},
	} {
		sink.Deliver(broker.Delivery{Message: &message.Message{Destination: message.NewTopic(message.AdvisoryPrefix + step.topic), Data: step.data}})
		if got.String() != step.want {
			t.Fatalf("after step %d, %T on %s: %q, want %q", i, step.data, step.topic, got, step.want)
		}
	}
}

func TestDiscoveryByGossipNeedsGossip(t *testing.T) {
	for _, scheme := range []string{"gossip", "multicast"} {
		cfg := &config.Broker{NetworkConnectors: []config.NetworkConnector{config.NewNetworkConnector("pool", scheme+"://default")}}
		if err := Check(cfg, false); !strings.Contains(fmt.Sprint(err), "--gossip") {
			t.Errorf("%s without gossip: %v, want the remedy", scheme, err)
		}
		if all, err := connectors(cfg, true); err != nil || !all[0].Gossip {
			t.Errorf("%s with gossip: %+v, %v", scheme, all, err)
		}
	}
}
