package bridge

import (
	"context"
	"slices"
	"time"

	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/proto/adminapi"
	pb "github.com/skeinmq/skein/proto/bridge/v1"
	"github.com/skeinmq/skein/proto/message"
)

// answerWithin is how long Explain waits for peers.
const answerWithin = 2 * time.Second

// Explain says what each bridge that sends does with a destination's messages. Demand
// beyond a link's TTL is never told, so a peer that shows none is asked whether it knows of any.
func (n *Network) Explain(ctx context.Context, d message.Destination) []adminapi.Route {
	// All but answered belong to the engine's goroutine until the second call returns.
	var routes []*adminapi.Route
	var cancels []func()
	waiting, answered := 0, make(chan struct{}, 1)
	asked := false
	n.loop.call(func() {
		for _, r := range n.engine.rows() {
			if r.link != nil && !r.link.sends() {
				continue
			}
			route, options := n.engine.judge(r, d)
			routes = append(routes, route)
			if route.Verdict == adminapi.VerdictNoDemand && r.link.session.wire != nil {
				waiting, asked = waiting+1, true
				cancels = append(cancels, r.link.session.ask(d, func(hops int) {
					judgeDistance(route, options, hops)
					if waiting--; waiting == 0 {
						signal(answered)
					}
				}))
			}
		}
	})
	if asked {
		ctx, cancel := context.WithTimeout(ctx, answerWithin)
		defer cancel()
		select {
		case <-answered:
		case <-ctx.Done():
		}
	}
	n.loop.call(func() {
		for _, cancel := range cancels {
			cancel()
		}
	})
	return convertAll(routes, func(r *adminapi.Route) adminapi.Route { return *r })
}

func (e *engine) judge(r row, d message.Destination) (*adminapi.Route, demand.Options) {
	b := r.describe()
	route := &adminapi.Route{Bridge: b.ID, Connector: b.Connector, Remote: b.Remote, InDoubt: b.InDoubt}
	var options demand.Options
	var drawing demand.Summary
	drawn := false
	if r.link != nil {
		options = r.link.route(nil).Options
		drawing, drawn = e.table.Drawing(r.link.name, d)
		route.Hops, route.Selector = drawing.Hops, drawing.Selector
	} else {
		options, route.Remote = r.slot.connector.Options, b.Address
	}
	switch {
	case options.Excludes(d):
		route.Verdict = adminapi.VerdictExcluded
	case !options.Carries(d):
		route.Verdict = adminapi.VerdictNotIncluded
	case !r.up():
		route.Verdict = adminapi.VerdictLinkDown
	case !drawn:
		route.Verdict = adminapi.VerdictNoDemand
	case slices.Contains(r.full(), d):
		route.Verdict = adminapi.VerdictRemoteFull
	default:
		route.Verdict = adminapi.VerdictForwarding
	}
	return route, options
}

// judgeDistance blames the lower TTL if a consumer is further away than that.
func judgeDistance(route *adminapi.Route, options demand.Options, hops int) {
	for _, ttl := range [...]int{options.ConsumerTTL, options.MessageTTL} {
		if ttl >= 0 && hops > ttl && (route.Verdict != adminapi.VerdictBeyondTTL || ttl < route.TTL) {
			route.Verdict, route.Hops, route.TTL = adminapi.VerdictBeyondTTL, hops, ttl
		}
	}
}

// ask has the peer say how far away it knows a consumer of d to be. answered runs at most once.
func (s *session) ask(d message.Destination, answered func(hops int)) (cancel func()) {
	s.asked++
	id := s.asked
	cancel = func() { delete(s.questions, id) }
	s.questions[id] = func(hops int) {
		cancel()
		answered(hops)
	}
	s.wire.send(&pb.Frame{Kind: &pb.Frame_Question{Question: &pb.Question{Id: id, Destination: encodeDestination(d)}}})
	return cancel
}
