package demand

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

func queues(names string) (list []message.Destination) {
	for name := range strings.FieldsSeq(names) {
		list = append(list, message.NewQueue(name))
	}
	return list
}

func TestAWildcardDrawsOnlyWhatCanReachItsConsumer(t *testing.T) {
	type onward struct{ link, included, excluded string }
	for _, tc := range []struct {
		name  string
		links []onward
		want  string
	}{
		{"no lists", []onward{{"b>z", "", ""}}, "S.A S.B S.B.C"},
		{"excluded", []onward{{"b>z", "", "S.A"}}, "S.B S.B.C"},
		{"excluded by a narrower wildcard", []onward{{"b>z", "", "S.*"}}, "S.B.C"},
		{"not included", []onward{{"b>z", "S.B.>", ""}}, "S.B S.B.C"},
		{"two lists in a row", []onward{{"b>c", "S.*", ""}, {"c>z", "", "S.A"}}, "S.B"},
		{"a detour for what the short way leaves out", []onward{{"b>z", "S.A", ""}, {"b>c", "S.B", ""}, {"c>z", "", ""}}, "S.A S.B"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			n := newNetwork(ttl(3), "a>b")
			for _, l := range tc.links {
				options := ttl(3)
				options.Included, options.Excluded = queues(l.included), queues(l.excluded)
				n.up(l.link, options)
			}
			n.subscribe("z", "1", Subscription{Destination: message.NewQueue("S.>")})
			opened := n.changes("a", Open)
			drawn := slices.DeleteFunc(queues("S.A S.B S.B.C"), func(d message.Destination) bool {
				return !slices.ContainsFunc(opened, func(c Change) bool {
					wanted, _ := n.at("a").Wants(c.Demand, &message.Message{Destination: d}, time.Now)
					return wanted
				})
			})
			if !slices.Equal(drawn, queues(tc.want)) {
				t.Errorf("drawn = %v, want %s", drawn, tc.want)
			}
			if n.unsubscribe("z", "1"); n.at("a").Len() > 0 {
				t.Error("demand outlived its consumer")
			}
		})
	}
}

func TestReconsiderTakesUpANewPolicyAndNewRights(t *testing.T) {
	n := newNetwork(ttl(1), "b>a")
	n.noReplay = true
	n.subscribe("a", "1", Subscription{Destination: orders})
	arrived := &message.Message{Destination: orders, Route: &message.Route{Path: []string{"a"}}}
	if wanted, _ := n.at("b").Wants(n.changes("b", Open)[0].Demand, arrived, time.Now); wanted {
		t.Fatal("a message goes back against the policy")
	}
	if n.at("b").Reconsider(); len(n.changes("b", Recheck)) != 1 {
		t.Error("what the old policy refused is not offered again")
	}

	allowed := false
	audience := n.at("a").Listen(Link{Peer: "c", Options: ttl(1), Allow: func(message.Destination) bool { return allowed }})
	if len(n.at("a").Updates(audience)) > 0 {
		t.Fatal("demand is told to a peer that may not write")
	}
	allowed = true
	if n.at("a").Reconsider(); len(n.at("a").Updates(audience)) != 1 {
		t.Error("demand is not told to a peer that may now write")
	}
}
