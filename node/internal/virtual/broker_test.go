package virtual

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sendThrough sends one message on a broker that has these queues, and returns the depth of each queue that is not empty.
func sendThrough(t *testing.T, cfg *config.Broker, queues []string, to string) string {
	b, err := broker.New(broker.Options{Config: cfg, ID: "id", Store: storetest.New(), Router: start(t, cfg, newRecords())})
	must(t, err)
	t.Cleanup(b.Close)
	must(t, b.Start())
	c, err := b.Connect(message.ConnectionInfo{ID: "c"}, broker.ConnectOptions{})
	must(t, err)
	for _, name := range queues {
		must(t, c.AddDestination(message.NewQueue(name)))
	}
	p, err := c.AddProducer(message.ProducerInfo{})
	must(t, err)
	sent := make(chan error, 1)
	p.Send(&message.Message{ID: message.ID{Sequence: 1}, Destination: destination(to), Persistent: true}, nil, func(err error) { sent <- err })
	must(t, <-sent)
	var depths []string
	for _, d := range b.Destinations() {
		if d.Depth > 0 {
			depths = append(depths, fmt.Sprintf("%s=%d", d.Destination.Name, d.Depth))
		}
	}
	slices.Sort(depths)
	return strings.Join(depths, " ")
}

func TestQueuesThatAPatternStandsForFollowTheirOwnRoutes(t *testing.T) {
	topics := config.NewVirtualTopic("VT.>")
	mirrored := declaring(topics, composite("topic://M.>", "TAP"))
	mirrored.MirroredQueue = &config.MirroredQueue{Prefix: "M."}
	single := declaring(config.VirtualDestination{Kind: config.VirtualTopic, Name: ">", Prefix: "Only."})
	for name, tc := range map[string]struct {
		cfg              *config.Broker
		queues, to, want string
	}{
		"a group that forwards": {
			declaring(topics, composite("Consumer.a.>", "OUT")), "Consumer.a.VT.A Consumer.b.VT.A", "topic://VT.A", "Consumer.b.VT.A=1 OUT=1",
		},
		"a group that is mirrored": {mirrored, "Consumer.a.VT.A", "topic://VT.A", "Consumer.a.VT.A=1 TAP=1"},
		"a loop through a group": {
			declaring(topics, keeping(composite(">", "topic://VT.A"))), "Consumer.a.VT.A", "IN", "Consumer.a.VT.A=1 IN=1",
		},
		"a member that matches its composite": {declaring(composite("Q.ALL", "Q.*")), "Q.1 Q.2", "Q.ALL", "Q.1=1 Q.2=1"},
		"a single group that exists":          {single, "Only.A", "topic://A", "Only.A=1"},
		"a single group that does not":        {single, "Only.A", "topic://B", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := sendThrough(t, tc.cfg, strings.Fields(tc.queues), tc.to); got != tc.want {
				t.Errorf("the queues hold %q, want %q", got, tc.want)
			}
		})
	}
}
