package bridge

import (
	"testing"
	"time"

	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/proto/message"
)

func TestTransfersInDoubtAreSettledWhenALinkStopsBeingDuplex(t *testing.T) {
	p := newPair(t, true, nil)
	atEast := p.east.consume(&consumer{destination: orders})
	p.run(time.Second)
	p.cable.loseRequests()
	p.west.sendAll(orders, numbers(0, 3))
	p.run(time.Second)
	p.cable.loseReplies()
	p.west.sendAll(orders, numbers(3, 6))
	p.run(time.Second)
	p.cable.sever()
	p.cable.connector.Duplex = false
	p.cable.mend()
	p.expect(atEast, numbers(0, 3))
	if p.expect(p.west.consume(&consumer{destination: orders}), numbers(3, 6)); len(p.west.items()) > 0 {
		t.Fatalf("west still holds %d", len(p.west.items()))
	}
}

func TestADeposedMasterCannotEndDurableDemand(t *testing.T) {
	p := newPair(t, false, nil)
	subscriber := p.west.consume(&consumer{destination: news, durable: true})
	p.run(time.Second)
	// This master has not heard of the subscription, and none of its commits succeeds.
	p.west.consumers, p.west.lastCommit = nil, p.clock.Add(time.Hour)
	p.west.restart()
	p.run(5 * time.Second)
	p.east.sendAll(news, numbers(0, 3))
	p.run(time.Second)
	p.west.consumers, p.west.lastCommit = []*consumer{subscriber}, time.Time{}
	p.west.restart()
	p.expect(subscriber, numbers(0, 3))
}

func TestStaticAndVirtualTopicDemandOutlastAShortOutage(t *testing.T) {
	for name, begin := range map[string]func(*testing.T) *pair{
		"static": func(t *testing.T) *pair {
			return newPair(t, false, func(o *demand.Options) { o.StaticOnly, o.Static = true, []message.Destination{news} })
		},
		"virtual": func(t *testing.T) *pair {
			p := newPair(t, false, func(o *demand.Options) { o.VirtualDemand = true })
			for _, kept := range []bool{false, true} {
				p.west.term.engine.table.SetLocal(demand.Subscription{Key: demand.Key{ID: "v", Kept: kept}, Destination: news, Virtual: true})
			}
			return p
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := begin(t)
			unadvised := &consumer{broker: p.west, destination: news}
			p.west.consumers = append(p.west.consumers, unadvised)
			p.run(time.Second)
			p.cable.sever()
			p.run(time.Second)
			p.east.sendAll(news, numbers(0, 2))
			p.run(time.Second)
			p.east.restart()
			p.east.sendAll(news, numbers(2, 4))
			if p.run(forgetAfter / 2); p.east.demands() > 0 {
				t.Fatal("a link that is down shows as a consumer")
			}
			p.cable.mend()
			p.expect(unadvised, numbers(0, 4))

			p.cable.sever()
			p.run(time.Second)
			p.east.sendAll(news, numbers(4, 6))
			p.run(forgetAfter + 2*sweepEvery)
			p.east.sendAll(news, numbers(6, 8))
			if p.run(time.Second); len(p.east.items()) > 0 {
				t.Fatalf("east holds %d messages after a long outage", len(p.east.items()))
			}
		})
	}
}

func TestAnAmplePrefetchLeavesTheWindowToCredit(t *testing.T) {
	const backlog = amplePrefetch + 100
	for prefetch, want := range map[int]int{10: 10, amplePrefetch: backlog} {
		p := newPair(t, false, func(o *demand.Options) { o.Prefetch = prefetch })
		remote := p.west.consume(&consumer{destination: orders})
		p.east.sendAll(orders, numbers(0, 1)) // its receipt brings the first grant
		p.expect(remote, numbers(0, 1))
		p.cable.loseReplies()
		p.east.sendAll(orders, numbers(1, 1+backlog))
		p.expect(remote, numbers(0, 1+want))
	}
}
