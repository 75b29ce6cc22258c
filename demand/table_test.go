package demand

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

var (
	orders = message.NewQueue("ORDERS")
	news   = message.NewTopic("NEWS")
	epoch  = time.UnixMilli(1_700_000_000_000)
)

func ttl(hops int) Options {
	return Options{MessageTTL: hops, ConsumerTTL: hops, Conduit: true, Temporary: true}
}

// network is tables that hear of each other's changes at once. A link is named "a>b".
type network struct {
	tables   map[string]*Table
	links    []*testLink
	noReplay bool
	updates  int
}

type testLink struct {
	name, from, to string
	audience       *Audience
}

func (n *network) at(broker string) *Table {
	if n.tables[broker] == nil {
		n.tables[broker] = NewTable(broker, Rules{
			Selector: func(text string) (func(*message.Message) bool, error) {
				return func(m *message.Message) bool { return m.Type == text }, nil
			},
			Replay: func(message.Destination) (bool, time.Duration) { return !n.noReplay, 0 },
		})
	}
	return n.tables[broker]
}

func newNetwork(options Options, links ...string) *network {
	n := &network{tables: map[string]*Table{}}
	for _, name := range links {
		n.up(name, options)
	}
	return n
}

func (n *network) up(name string, options Options) {
	from, to, _ := strings.Cut(name, ">")
	n.at(from).LinkUp(Link{Name: name, Peer: to, Options: options})
	n.links = append(n.links, &testLink{name, from, to, n.at(to).Listen(Link{Peer: from, Options: options})})
	n.settle()
	n.at(from).Synced(name)
	n.settle()
}

func (n *network) down(name string) {
	i := slices.IndexFunc(n.links, func(l *testLink) bool { return l.name == name })
	l := n.links[i]
	n.links = slices.Delete(n.links, i, i+1)
	n.at(l.to).Unlisten(l.audience)
	n.at(l.from).LinkDown(name)
	n.settle()
}

func (n *network) settle() {
	for before := -1; before != n.updates; {
		before = n.updates
		for _, l := range n.links {
			updates := n.at(l.to).Updates(l.audience)
			n.updates += len(updates)
			n.at(l.from).Apply(l.name, updates...)
		}
	}
}

func (n *network) subscribe(broker, id string, s Subscription) {
	s.ID = id
	n.at(broker).SetLocal(s)
	n.settle()
}

func (n *network) unsubscribe(broker, id string) {
	n.at(broker).RemoveLocal(id)
	n.settle()
}

// publish returns the brokers that a topic message is delivered at, each with what it skips.
func (n *network) publish(broker string, m *message.Message, served ...message.Destination) string {
	var delivered []string
	var cross func(from string, copies []Copy)
	cross = func(from string, copies []Copy) {
		for _, c := range copies {
			_, to, _ := strings.Cut(c.Link, ">")
			route, arrived := n.at(from).Depart(nil, c.Message), c.Message.Clone()
			arrived.Route = &route
			arrival := n.at(to).Split(arrived)
			if arrival.Local {
				delivered = append(delivered, strings.TrimSuffix(fmt.Sprint(to, arrival.Skip), "[]"))
			}
			cross(to, arrival.Onward)
		}
	}
	cross(broker, n.at(broker).Forward(m, served))
	slices.Sort(delivered)
	return strings.Join(delivered, " ")
}

func (n *network) changes(broker string, kind ChangeKind) []Change {
	return slices.DeleteFunc(n.at(broker).Changes(), func(c Change) bool { return c.Kind != kind })
}

func fullMesh(size int) []string {
	var links []string
	for a := range size {
		for b := range size {
			if a != b {
				links = append(links, fmt.Sprintf("%d>%d", a, b))
			}
		}
	}
	return links
}

func TestWhatDrawsMessages(t *testing.T) {
	shop, secret := message.NewQueue("SHOP.>"), message.NewQueue("SHOP.SECRET")
	temp := message.Destination{Kind: message.TempQueue, Name: "ID:1"}
	for _, tc := range []struct {
		name   string
		change func(*Options)
		at     string
		wish   Subscription
		to     message.Destination
		want   bool
	}{
		{"a neighbour", func(*Options) {}, "b", Subscription{Destination: orders}, orders, true},
		{"two hops", func(*Options) {}, "c", Subscription{Destination: orders}, orders, true},
		{"beyond the TTL", func(*Options) {}, "d", Subscription{Destination: orders}, orders, false},
		{"no limit", func(o *Options) { *o = ttl(-1) }, "d", Subscription{Destination: orders}, orders, true},
		{"beyond messageTTL", func(o *Options) { o.MessageTTL = 1 }, "c", Subscription{Destination: orders}, orders, false},
		{"beyond consumerTTL", func(o *Options) { o.ConsumerTTL = 1 }, "c", Subscription{Destination: orders}, orders, false},
		{"not included", func(o *Options) { o.Included = []message.Destination{shop} }, "b", Subscription{Destination: orders}, orders, false},
		{"the included part of a wildcard", func(o *Options) { o.Included = []message.Destination{secret} }, "b", Subscription{Destination: shop}, secret, true},
		{"the rest of it", func(o *Options) { o.Included = []message.Destination{secret} }, "b", Subscription{Destination: shop}, message.NewQueue("SHOP.X"), false},
		{"the excluded part of a wildcard", func(o *Options) { o.Excluded = []message.Destination{secret} }, "b", Subscription{Destination: shop}, secret, false},
		{"a static bridge", func(o *Options) { o.StaticOnly = true }, "b", Subscription{Destination: orders}, orders, false},
		{"a static include", func(o *Options) { o.Static = []message.Destination{shop} }, "b", Subscription{Destination: orders}, secret, true},
		{"virtual demand by default", func(*Options) {}, "b", Subscription{Destination: orders, Virtual: true}, orders, false},
		{"virtual demand", func(o *Options) { o.VirtualDemand = true }, "c", Subscription{Destination: orders, Virtual: true}, orders, true},
		{"a temporary queue despite a list", func(o *Options) { o.Included = []message.Destination{shop} }, "b", Subscription{Destination: temp}, temp, true},
		{"temporary queues off", func(o *Options) { o.Temporary = false }, "b", Subscription{Destination: temp}, temp, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			options := ttl(2)
			tc.change(&options)
			n := newNetwork(options, "a>b", "b>c", "c>d")
			n.subscribe(tc.at, "1", tc.wish)
			got := slices.ContainsFunc(n.changes("a", Open), func(c Change) bool {
				wanted, _ := n.at("a").Wants(c.Demand, &message.Message{Destination: tc.to}, time.Now)
				return c.Demand.Destination.Matches(tc.to) && wanted
			})
			if got != tc.want {
				t.Errorf("drawn = %v, want %v", got, tc.want)
			}
		})
	}
}

func TestAConduitIsOneConsumerWithEverySelector(t *testing.T) {
	for conduit, consumers := range map[bool]int{true: 1, false: 2} {
		options := ttl(1)
		options.Conduit, options.DecreasePriority, options.PriorityBase = conduit, true, -5
		n := newNetwork(options, "a>b")
		n.subscribe("b", "1", Subscription{Destination: orders, Selector: "red"})
		n.subscribe("b", "2", Subscription{Destination: orders, Selector: "blue"})
		opened := n.changes("a", Open)
		if len(opened) != consumers || opened[0].Demand.Priority != -5 {
			t.Fatalf("conduit %v opened %+v, want %d with priority -5", conduit, opened, consumers)
		}
		for colour, want := range map[string]bool{"red": true, "blue": conduit, "green": false} {
			if got, _ := n.at("a").Wants(opened[0].Demand, &message.Message{Destination: orders, Type: colour}, time.Now); got != want {
				t.Errorf("conduit %v wants %s = %v", conduit, colour, got)
			}
		}
		if got := n.at("a").Summaries("a>b"); len(got) != 1 || got[0].Selector != "(blue) OR (red)" || got[0].Consumers != 2 {
			t.Errorf("summaries = %+v", got)
		}
		n.unsubscribe("b", "1")
		if closed := n.changes("a", Close); len(closed) != consumers-1 {
			t.Errorf("conduit %v closed %d consumers when one of two left", conduit, len(closed))
		}
	}
}

func TestANewJourney(t *testing.T) {
	n := newNetwork(ttl(1), "b>a")
	n.subscribe("a", "1", Subscription{Destination: orders})
	n.subscribe("b", "local", Subscription{Destination: orders})
	back := n.changes("b", Open)[0].Demand
	wants := func(journeys uint32, after time.Duration) (bool, time.Duration) {
		m := &message.Message{Destination: orders, BrokerInTime: epoch.UnixMilli(), Route: &message.Route{Path: []string{"a"}, Journeys: journeys}}
		return n.at("b").Wants(back, m, func() time.Time { return epoch.Add(after) })
	}
	if wanted, wait := wants(0, time.Hour); wanted || wait != 0 {
		t.Fatal("a message leaves although a local consumer wants it")
	}
	n.unsubscribe("b", "local")
	if len(n.changes("b", Recheck)) != 1 {
		t.Fatal("what waited for the local consumer is not offered again")
	}
	for journeys, want := range map[uint32]time.Duration{0: firstRestartWait, 3: 8 * firstRestartWait, 1000: longestRestartWait} {
		if wanted, wait := wants(journeys, 0); wanted || wait != want {
			t.Errorf("after %d journeys it waits %s, want %s", journeys, wait, want)
		}
		if wanted, _ := wants(journeys, want); !wanted {
			t.Errorf("after %d journeys and %s it stays", journeys, want)
		}
	}
	route := n.at("b").Depart(back, &message.Message{Destination: orders, Route: &message.Route{Path: []string{"a"}}})
	if route.Journeys != 1 || !slices.Equal(route.Path, []string{"b"}) {
		t.Errorf("it leaves with %+v, want a fresh path", route)
	}
	n.noReplay = true
	if wanted, wait := wants(0, time.Hour); wanted || wait != 0 {
		t.Error("it leaves although replayWhenNoConsumers is false")
	}
}

func TestAStaticIncludeStartsNoJourney(t *testing.T) {
	options := ttl(5)
	options.Static = []message.Destination{orders}
	n := newNetwork(options, "b>a")
	m := &message.Message{Destination: orders, Route: &message.Route{Path: []string{"a"}}}
	if wanted, wait := n.at("b").Wants(n.changes("b", Open)[0].Demand, m, time.Now); wanted || wait != 0 {
		t.Error("a static include sends a message back where it came from")
	}
}

func TestOneSubscriptionCostsAFullMeshOneUpdateForEachNeighbour(t *testing.T) {
	for _, size := range []int{3, 5, 10} {
		n := newNetwork(ttl(1), fullMesh(size)...)
		if n.subscribe("0", "1", Subscription{Destination: news}); n.updates != size-1 {
			t.Errorf("%d brokers exchanged %d updates, want %d", size, n.updates, size-1)
		}
	}
}

func TestDurableDemandEndsOnlyByAnUnsubscribeOrAResync(t *testing.T) {
	n := newNetwork(ttl(1), "a>b")
	for _, id := range []string{"stays", "goes"} {
		n.subscribe("b", id, Subscription{Destination: news})
		n.subscribe("b", id, Subscription{Key: Key{Kept: true}, Destination: news})
	}
	if kept := n.changes("a", Keep); len(kept) != 2 {
		t.Fatalf("stored %d subscriptions, want 2", len(kept))
	}
	n.down("a>b")
	n.unsubscribe("b", "goes")
	if len(n.at("a").Kept("a>b")) != 2 || n.publish("a", &message.Message{Destination: news}) != "b" || !n.at("a").Held("a>b", news) {
		t.Fatal("durable demand ended with its link")
	}
	n.up("a>b", ttl(1))
	if ended := n.changes("a", Unkeep); len(ended) != 1 || ended[0].Subscription.ID != "goes" || n.at("a").Held("a>b", news) {
		t.Fatalf("the resync ended %+v", ended)
	}
	if n.unsubscribe("b", "stays"); n.at("a").Len() != 0 {
		t.Fatal("demand outlived the unsubscribe")
	}
}

func TestATemporaryDestinationIsMirroredWhileItIsKnown(t *testing.T) {
	temp := message.Destination{Kind: message.TempQueue, Name: "ID:1"}
	n := newNetwork(ttl(2), "a>b", "b>c")
	a := n.at("a")
	if !a.Borrow(temp, nil) || len(n.changes("a", Mirror)) != 1 {
		t.Fatal("an unknown destination was not borrowed")
	}
	n.subscribe("c", "t", Subscription{Destination: temp, Exists: true})
	if a.GiveBack(temp); len(a.Changes()) != 0 || n.at("c").Borrow(temp, nil) {
		t.Fatal("the loan affected a destination that is known to exist")
	}
	if n.unsubscribe("c", "t"); len(n.changes("a", Unmirror)) != 1 || len(n.changes("c", Unmirror)) != 0 {
		t.Fatal("the mirror, and only the mirror, must end with the destination")
	}
}

func TestATemporaryDestinationFollowsItsClientToAnotherBroker(t *testing.T) {
	exists := Subscription{Destination: message.Destination{Kind: message.TempQueue, Name: "ID:1"}, Exists: true}
	n := newNetwork(ttl(1), "a>b", "b>a")
	n.subscribe("a", "t", exists)
	n.subscribe("b", "t", exists)
	if n.unsubscribe("a", "t"); len(n.changes("a", Mirror)) != 1 {
		t.Fatal("the broker that the client left does not mirror its destination")
	}
	if n.unsubscribe("b", "t"); len(n.changes("a", Unmirror)) != 1 {
		t.Fatal("the mirror outlived the destination")
	}
}
