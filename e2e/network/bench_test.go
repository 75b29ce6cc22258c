package network

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/e2e/internal/relay"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/adminapi"
)

// BenchmarkBacklog drains persistent 1 KiB messages over one bridge. Give the size of the
// backlog as -benchtime 50000x.
func BenchmarkBacklog(b *testing.B) {
	for _, roundTrip := range []time.Duration{0, 50 * time.Millisecond} {
		b.Run("rtt="+roundTrip.String(), func(b *testing.B) {
			east, west := harness.NewNode(b, "east"), harness.NewNode(b, "west")
			wan := relay.New(b, west.Address())
			wan.Set(relay.Fault{Delay: roundTrip / 2})
			east.XML = connectors(connector("wan", static(wan.URL()), ""))
			start(west, east)
			var body strings.Builder
			for body.Len() < 1024 {
				body.WriteString(rand.Text())
			}
			harness.Send(b, harness.Dial(b, east.Address()), orders, slices.Repeat([]string{body.String()[:1024]}, b.N)...)
			awaitBridge(b, east, "is up", func(b adminapi.Bridge) bool { return b.State == adminapi.BridgeUp })
			atWest := harness.Dial(b, west.Address())

			b.ResetTimer()
			harness.Receive(b, harness.Consume(b, atWest, orders), b.N)
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
		})
	}
}

// BenchmarkMeshControlTraffic counts the bytes that one subscription puts on all links of
// a full mesh at the default TTL. The median leaves keep-alives out. Run it with -benchtime 50x.
func BenchmarkMeshControlTraffic(b *testing.B) {
	for _, size := range []int{3, 5, 10} {
		b.Run("brokers="+strconv.Itoa(size), func(b *testing.B) {
			nodes, relays := mesh(b, size)
			passed := func() (total int64) {
				for _, r := range relays {
					total += r.Passed(relay.ToTarget) + r.Passed(relay.FromTarget)
				}
				return total
			}
			subscriber, costs := harness.Dial(b, nodes[0].Address()), []int64{}
			b.ResetTimer()
			for i := range b.N {
				before, topic := passed(), client.Topic("NEWS."+strconv.Itoa(i))
				harness.Consume(b, subscriber, topic)
				for _, n := range nodes[1:] {
					awaitDemand(b, n, topic)
				}
				costs = append(costs, passed()-before)
			}
			b.StopTimer()
			slices.Sort(costs)
			b.ReportMetric(float64(costs[len(costs)/2]), "bytes/subscription")
		})
	}
}

// mesh starts brokers that each reach every other through that one's relay.
func mesh(b *testing.B, size int) (nodes []*harness.Node, relays []*relay.Relay) {
	var urls []string
	for i := range size {
		nodes = append(nodes, harness.NewNode(b, "b"+strconv.Itoa(i)))
		relays = append(relays, relay.New(b, nodes[i].Address()))
		urls = append(urls, relays[i].URL())
	}
	for i, n := range nodes {
		n.XML = connectors(connector("mesh", static(strings.Join(slices.Delete(slices.Clone(urls), i, i+1), ",")), ""))
	}
	start(nodes...)
	for _, n := range nodes {
		harness.Eventually(b, n.Name+" is linked to all others, both ways", func() bool {
			up := slices.DeleteFunc(bridges(b, n), func(b adminapi.Bridge) bool { return b.State != adminapi.BridgeUp })
			return len(up) == 2*(size-1)
		})
	}
	return nodes, relays
}
