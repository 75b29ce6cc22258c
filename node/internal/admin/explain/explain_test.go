package explain

import (
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

func consumer(selector string, stall broker.Stall) broker.ConsumerView {
	return broker.ConsumerView{Info: message.ConsumerInfo{ClientID: "app", Selector: selector}, Prefetch: 1, InFlight: 1, Stall: stall}
}

func route(verdict adminapi.Verdict) adminapi.Route {
	return adminapi.Route{Bridge: "b1", Connector: "to-west", Remote: "west", Verdict: verdict}
}

func TestExplanations(t *testing.T) {
	type consumers = []broker.ConsumerView
	type routes = []adminapi.Route
	topic := func(f *Facts) { f.Destination, f.Waiting = message.NewTopic("PRICES"), nil }
	// Each case changes a queue in which two messages wait, of priorities 1 and 9.
	for _, tc := range []struct {
		name    string
		change  func(*Facts)
		blocked []string // the reasons
		says    string
	}{
		{"no consumer anywhere", func(*Facts) {}, []string{"no_consumer"}, "no consumer anywhere"},
		{"empty", func(f *Facts) { f.Depth, f.Waiting = 0, nil }, nil, "is empty"},
		{"a consumer has only just left", func(f *Facts) { f.DequeueRate = 5 }, []string{"no_consumer"}, "no consumer anywhere"},
		{"a browser is no consumer", func(f *Facts) {
			f.Consumers = consumers{{Info: message.ConsumerInfo{Browser: true}}}
		}, []string{"no_consumer"}, "no consumer anywhere"},
		{"dead letters", func(f *Facts) { f.DeadLetter = true }, []string{"no_consumer"}, "skein retry"},
		{"no demand", func(f *Facts) { f.Routes = routes{route(adminapi.VerdictNoDemand)} }, []string{"no_consumer"}, "no demand over any bridge"},
		{"beyond the TTL", func(f *Facts) {
			f.Routes = routes{route(adminapi.VerdictBeyondTTL)}
			f.Routes[0].Hops, f.Routes[0].TTL = 2, 1
		}, []string{"beyond_ttl"}, "2 hops away through west, beyond connector to-west's TTL of 1"},
		{"excluded", func(f *Facts) { f.Routes = routes{route(adminapi.VerdictExcluded)} }, []string{"excluded"}, "excluded by connector to-west"},
		{"not included", func(f *Facts) { f.Routes = routes{route(adminapi.VerdictNotIncluded)} }, []string{"not_included"}, "connector to-west includes"},
		{"excluded, but consumed here", func(f *Facts) {
			f.Routes, f.Consumers = routes{route(adminapi.VerdictExcluded)}, consumers{consumer("", "")}
		}, nil, "1 consumer is ready"},
		{"forwarding", func(f *Facts) { f.Routes = routes{route(adminapi.VerdictForwarding)} }, nil, "forwards to west"},
		{"remote full", func(f *Facts) { f.Routes = routes{route(adminapi.VerdictRemoteFull)} }, []string{"remote_full"}, "full at west"},
		{"remote full, but draining", func(f *Facts) { f.Routes, f.DequeueRate = routes{route(adminapi.VerdictRemoteFull)}, 3 }, nil, "full at west"},
		{"link down", func(f *Facts) { f.Routes = routes{route(adminapi.VerdictLinkDown)} }, []string{"link_down"}, "to west is down."},
		{"transfers in doubt", func(f *Facts) {
			f.Depth, f.Waiting, f.Routes = 0, nil, routes{route(adminapi.VerdictLinkDown)}
			f.Routes[0].InDoubt, f.Parked = 7, 1
		}, []string{"link_down"}, "down with 7 transfers in doubt."},
		{"another destination's transfers in doubt", func(f *Facts) {
			f.Depth, f.Waiting, f.Routes = 0, nil, routes{route(adminapi.VerdictLinkDown)}
			f.Routes[0].InDoubt = 7
		}, nil, "none from this destination"},
		{"a certain cause comes before a link that is down", func(f *Facts) {
			f.Routes = routes{route(adminapi.VerdictLinkDown), route(adminapi.VerdictExcluded)}
			f.Routes[0].InDoubt = 7
		}, []string{"excluded", "link_down"}, "none from this destination. `skein bridges` shows the last error."},
		{"every selector rejects all", func(f *Facts) {
			f.Consumers, f.Routes = consumers{consumer("JMSPriority = 4", broker.StallNoMatch)}, routes{route(adminapi.VerdictForwarding)}
			f.Routes[0].Selector = "JMSPriority = 5"
		}, []string{"rejected_by_selectors"}, `rejects 2 of the first 2 waiting messages: "JMSPriority = 4", "JMSPriority = 5"`},
		{"every selector rejects some", func(f *Facts) {
			f.Consumers, f.DequeueRate = consumers{consumer("JMSPriority = 9", broker.StallPrefetch)}, 10
		}, []string{"rejected_by_selectors"}, "rejects 1 of the first 2"},
		{"prefetch full", func(f *Facts) {
			f.Consumers = consumers{consumer("", broker.StallPrefetch), consumer("", broker.StallStandby)}
		}, []string{"prefetch_full"}, "app (holds 1, prefetch 1) gets no more"},
		{"prefetch full, but working", func(f *Facts) { f.Consumers, f.DequeueRate = consumers{consumer("", broker.StallPrefetch)}, 10 }, nil, "prefetch is full"},
		{"a group's owner is stalled", func(f *Facts) {
			f.Consumers = consumers{consumer("", broker.StallSinkFull), consumer("", broker.StallNoMatch)}
		}, []string{"not_reading", "nothing_for_consumer"}, "JMSXGroupID"},
		{"all in flight", func(f *Facts) {
			f.InFlight, f.Waiting, f.Consumers = 2, nil, consumers{consumer("", "")}
		}, nil, "not yet acknowledged"},
		{"producers held", func(f *Facts) {
			f.HeldSends, f.Totals.StoreUsed, f.Totals.StoreLimit = 3, 10, 10
		}, []string{"no_consumer", "producers_held"}, "storeUsage, with 3 sends"},
		{"composite", func(f *Facts) {
			f.Depth, f.Waiting = 0, nil
			f.Definitions = []adminapi.VirtualDestination{{Kind: adminapi.CompositeQueue, ForwardTo: []adminapi.Forward{{Destination: "queue://B"}}}}
		}, nil, "forwards to queue://B, and keeps nothing"},
		{"topic without subscribers", func(f *Facts) { topic(f); f.Depth = 0 }, nil, "keeps nothing for those who come later"},
		{"durable subscriber away", func(f *Facts) {
			topic(f)
			f.Subscriptions = []broker.SubscriptionView{{Key: message.SubscriptionKey{ClientID: "app", Name: "sub"}, Depth: 2}}
		}, []string{"subscriber_offline"}, "app:sub (2)"},
		{"subscriber stalled", func(f *Facts) {
			topic(f)
			f.Consumers = consumers{consumer("", broker.StallPrefetch), consumer("", "")}
			f.Consumers[0].Pending = 1
		}, []string{"prefetch_full"}, "prefetch is full"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			facts := Facts{Waiting: []*message.Message{{Priority: 1}, {Priority: 9}}}
			facts.Destination, facts.Depth = message.NewQueue("ORDERS"), 2
			tc.change(&facts)
			got := Explain(facts)
			var blocked []string
			said := got.Summary
			for _, finding := range got.Findings {
				said += "\n" + finding.Text + " " + finding.Remedy
				if finding.Severity == adminapi.SeverityBlocked {
					blocked = append(blocked, finding.Reason)
				}
			}
			if !slices.Equal(blocked, tc.blocked) || got.Stuck != (len(tc.blocked) > 0) || !strings.Contains(said, tc.says) {
				t.Errorf("stuck %v because of %v, want %v and the words %q; it says:\n%s", got.Stuck, blocked, tc.blocked, tc.says, said)
			}
		})
	}
}
