package virtual

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

func TestSources(t *testing.T) {
	cfg := declaring(
		composite("topic://PRICES", "ARCHIVE if n > 1", "RELAY"),
		composite("RELAY", "topic://LIVE if n < 9"),
		config.NewVirtualTopic("VT.>"),
		config.VirtualDestination{Kind: config.VirtualTopic, Name: "E.*", Prefix: "Q_", Postfix: ".*.IN"},
		composite("FEED", "topic://VT.A"),
		composite("Consumer.z.VT.Z", "OUT"),
	)
	cfg.UseMirroredQueues = true
	routes := start(t, cfg, newRecords()).table.Load()
	for target, want := range map[string]string{
		"ARCHIVE":                       "[{topic://PRICES n > 1}]",
		"topic://LIVE":                  "[{queue://RELAY n < 9} {topic://PRICES n < 9}]",
		"RELAY":                         "[]", // it only forwards, so its consumers get nothing
		"Consumer.a.VT.A":               "[{topic://VT.A } {queue://FEED }]",
		"Consumer.a.VT.B":               "[{topic://VT.B }]",
		"Consumer.*.*.B":                "[{topic://VT.B }]",
		"Consumer.>":                    "[{topic://VT.> } {queue://FEED }]",
		"OUT":                           "[{queue://Consumer.z.VT.Z } {topic://VT.Z }]",
		"Consumer.z.VT.Z":               "[]",
		"Consumer.a":                    "[]",
		"Consumer.a.OTHER":              "[]",
		"topic://Consumer.a.VT.B":       "[]",
		"Q_E.A.x.IN":                    "[{topic://E.A }]",
		"Q_E.A.x.OUT":                   "[]",
		"topic://VirtualTopic.Mirror.A": "[]",
	} {
		var got []string
		for _, s := range routes.sources(destination(target)) {
			got = append(got, fmt.Sprintf("{%s %s}", s.from, s.selector))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("the sources of %s are %v, want %s", target, got, want)
		}
	}
}

func TestTopicsOfLeavesOutLocalVirtualTopics(t *testing.T) {
	local := config.NewVirtualTopic("HOME.>")
	local.Local = true
	r := start(t, declaring(local, config.NewVirtualTopic("VT.>")), newRecords())
	for queue, want := range map[string]string{"Consumer.a.VT.A": "[topic://VT.A]", "Consumer.a.HOME.A": "[]", "VT.A": "[]"} {
		if got := fmt.Sprint(r.TopicsOf(queue)); got != want {
			t.Errorf("TopicsOf(%s) = %s, want %s", queue, got, want)
		}
	}
}

// present is a State with these consumers and queues.
type present struct{ consumers, queues []broker.Event }

func (p present) Consumers() iter.Seq[broker.Event]                { return slices.Values(p.consumers) }
func (p present) Destinations(message.Kind) iter.Seq[broker.Event] { return slices.Values(p.queues) }

func expectChanges(t *testing.T, changes []Change, want string) {
	t.Helper()
	var got []string
	for _, c := range changes {
		sign := map[bool]string{false: "+", true: "-"}[c.Removed]
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s%s#%d=%d %s", sign, c.Consumer.Destination.Name, c.Consumer.ID.Value, c.Count, c.Consumer.Selector)))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("changes: %q, want %q", got, want)
	}
}

func TestDemandFollowsConsumersAndRoutes(t *testing.T) {
	cfg := declaring(composite("topic://PRICES", "ARCHIVE if n > 1"))
	r := start(t, cfg, newRecords())
	d := NewDemand(r)
	consumer := broker.Event{Kind: broker.ConsumerAdded, Destination: destination("ARCHIVE"),
		Consumer: &message.ConsumerInfo{ID: message.ConsumerID{Connection: "c"}, Selector: "n < 9"}}
	state := present{consumers: []broker.Event{consumer}}
	expectChanges(t, d.Reset(cfg, state), "")

	cfg.UseVirtualDestSubs = true
	expectChanges(t, d.Reset(cfg, present{}), "")
	expectChanges(t, d.Observe(&consumer), "+PRICES#1=1 (n > 1) AND (n < 9)")
	expectChanges(t, d.Observe(&broker.Event{Kind: broker.ConsumerAdded, Destination: destination("ARCHIVE"), Consumer: &message.ConsumerInfo{Browser: true}}), "")

	if err := r.Add(t.Context(), composite("RATES", "ARCHIVE")); err != nil {
		t.Fatal(err)
	}
	expectChanges(t, d.Reset(cfg, state), "+RATES#2=1 n < 9")
	if err := r.Reconfigure(config.Default()); err != nil {
		t.Fatal(err)
	}
	expectChanges(t, d.Reset(cfg, state), "-PRICES#1=0 (n > 1) AND (n < 9)")
	expectChanges(t, d.Present(), "+RATES#2=1 n < 9")

	consumer.Kind = broker.ConsumerRemoved
	expectChanges(t, d.Observe(&consumer), "-RATES#2=0 n < 9")
	if len(d.standIns)+len(d.counts) != 0 {
		t.Errorf("left behind: %v, %v", d.standIns, d.counts)
	}
}

func TestDemandOnCreationLastsAsLongAsATargetQueue(t *testing.T) {
	cfg := declaring(composite("topic://PRICES", "ARCHIVE"), composite("JOBS", "topic://LIVE"), config.NewVirtualTopic("VT.>"))
	cfg.UseVirtualDestSubs, cfg.UseVirtualDestSubsOnCreation = true, true
	d := NewDemand(start(t, cfg, newRecords()))
	queue := func(kind broker.EventKind, name string) *broker.Event {
		return &broker.Event{Kind: kind, Destination: destination(name)}
	}
	state := present{queues: []broker.Event{*queue(broker.DestinationAdded, "Consumer.a.VT.A")}}
	expectChanges(t, d.Reset(cfg, state), "+PRICES#1=1, +VT.A#2=1")
	expectChanges(t, d.Observe(queue(broker.DestinationAdded, "ARCHIVE")), "")
	expectChanges(t, d.Observe(queue(broker.DestinationRemoved, "ARCHIVE")), "-PRICES#1=0")
	expectChanges(t, d.Reset(cfg, state), "")
	expectChanges(t, d.Observe(queue(broker.DestinationAdded, "ARCHIVE")), "+PRICES#3=1")
	expectChanges(t, d.Reset(config.Default(), state), "-VT.A#2=0, -PRICES#3=0")
}
