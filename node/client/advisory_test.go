package client_test

import (
	"testing"

	"github.com/skeinmq/skein/node/client"
)

func TestAdvisoryTopicsAreNamedAsTheBrokerNamesThem(t *testing.T) {
	for want, got := range map[client.Destination]client.Destination{
		"Expired.Topic.A.>":             client.ExpiredAdvisories.For(client.Topic("A.>")),
		"Consumer.Queue.A&sbquo;B":      client.ConsumerAdvisories.For(client.Queue("A,B")),
		"Consumer.Queue.c:1":            client.ConsumerAdvisories.For("temp-queue://c:1"),
		"MessageConsumed.TempQueue.c:1": client.ConsumedAdvisories.For("temp-queue://c:1"),
	} {
		if got != "topic://ActiveMQ.Advisory."+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
