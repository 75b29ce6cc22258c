package skeinwire

import (
	"testing"

	"github.com/skeinmq/skein/proto/message"
)

func TestAdvisoriesArePutIntoWords(t *testing.T) {
	type properties = map[string]any
	consumer := message.ConsumerID{Connection: "c", Session: 1, Value: 2}
	for _, tc := range []struct {
		topic      string
		data       message.Data
		properties properties
		want       string
	}{
		{"MasterBroker", nil, properties{"originBrokerURL": "tcp://a:1"}, "the master is at tcp://a:1"},
		{"NetworkBridge", &message.BrokerInfo{Name: "west"}, properties{"started": false}, "the bridge to west is down"},
		{"Connection", &message.ConnectionInfo{ID: "c", ClientID: "billing"}, nil, "connection c opened, client ID billing"},
		{"Connection", &message.RemoveInfo{Connection: "c"}, nil, "connection c closed"},
		{"Topic", &message.DestinationInfo{Destination: message.NewTopic("T"), Removed: true}, nil, "topic://T removed"},
		{"Consumer.Queue.A.B", &message.ConsumerInfo{ID: consumer, Selector: "n > 1"}, properties{"consumerCount": int32(3)},
			"consumer c:1:2 joined queue://A.B, selector n > 1 (3 now)"},
		{"Consumer.Queue.VirtualDestination.Consumer", &message.RemoveInfo{Consumer: consumer}, nil,
			"consumer c:1:2 left queue://VirtualDestination.Consumer"},
		{"VirtualDestination.Consumer.Topic.T", &message.ConsumerInfo{ID: consumer}, nil, "virtual demand c:1:2 joined topic://T"},
		{"FULL.TempQueue.X", nil, properties{"usageName": "memory"}, "temp-queue://X is full: memory"},
		{"MessageDLQd.Queue.A", &message.Message{}, properties{"orignalMessageId": "m"}, "message m was dead-lettered from queue://A"},
		{"Unheard.Of", nil, nil, "Unheard.Of"},
	} {
		m := &message.Message{Destination: message.NewTopic(message.AdvisoryPrefix + tc.topic), Data: tc.data}
		for name, value := range tc.properties {
			var err error
			if m.Properties, err = m.Properties.With(name, value); err != nil {
				t.Fatal(err)
			}
		}
		if got := SummaryOf(m); got != tc.want {
			t.Errorf("%s reads %q, want %q", tc.topic, got, tc.want)
		}
	}
}
