// Package routing_test checks routing across real processes.
package routing_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
)

func TestARouteAddedAtRunTimeSurvivesAFailover(t *testing.T) {
	group := harness.NewGroup(t, "east", 3).Start()
	var admins []string
	for _, node := range group.Nodes {
		admins = append(admins, node.Admin())
	}
	virtual := func(args ...string) harness.Result {
		return harness.Run(t, append([]string{"virtual", "--admin", strings.Join(admins, ",")}, args...)...)
	}
	listed := func() bool { return strings.Contains(virtual("list").Stdout, "ORDERS") }
	// An election may cost a command its answer, so its effect is what is waited for.
	harness.Eventually(t, "the route is added", func() bool {
		virtual("add", "compositeQueue", "ORDERS", "--to", "queue://BILLING", "--to", "queue://SHIPPING")
		return listed()
	})
	harness.Eventually(t, "a cycle is refused by name", func() bool {
		refusal := virtual("add", "compositeQueue", "BILLING", "--to", "queue://ORDERS")
		return refusal.Code != 0 && strings.Contains(refusal.Stderr, "queue://ORDERS -> queue://BILLING -> queue://ORDERS")
	})

	c := harness.Dial(t, group.Addresses()...)
	harness.Send(t, c, client.Queue("ORDERS"), "before")
	group.Master().Kill()
	harness.Send(t, c, client.Queue("ORDERS"), "after")
	for _, member := range []string{"BILLING", "SHIPPING"} {
		consumer := harness.Consume(t, c, client.Queue(member))
		var got []string
		for !slices.Contains(got, "after") { // a further election may repeat a delivery
			delivery, err := consumer.Receive(harness.Context(t))
			if err != nil {
				t.Fatalf("%s has %q: %v", member, got, err)
			}
			got = append(got, delivery.Text())
		}
		if got[0] != "before" {
			t.Errorf("%s has %q, want both messages in order", member, got)
		}
	}
}
