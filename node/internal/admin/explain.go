package admin

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/node/internal/admin/explain"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

const (
	// sampleSize is how many waiting messages are tried against the selectors.
	sampleSize = 100
	// samplePages and sampleBytes bound the search for them among those that are in flight.
	sampleBytes   = 16 << 20
	samplePages   = 50
	routesTimeout = 3 * time.Second
)

// explainDestination gathers the facts; package explain draws the conclusions.
func explainDestination(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	d, err := t.named(r.URL.Query().Get("destination"))
	if err != nil {
		return nil, err
	}
	facts := explain.Facts{Totals: t.Broker.Totals(), Consumers: t.consumersAsMatched(d)}
	for _, v := range t.Virtual.List() {
		if v.Dormant == "" && message.Match(v.Name, d.Name) && d.IsQueue() == (v.Kind == adminapi.CompositeQueue) {
			facts.Definitions = append(facts.Definitions, v)
		}
	}
	var exists bool
	if facts.DestinationView, exists = t.Broker.Destination(d); !exists && len(facts.Definitions) == 0 {
		return nil, t.noSuchDestination(d)
	}
	facts.Destination = d

	state := []adminapi.Destination{destinationOf(facts.DestinationView)}
	t.rates.fillDestinations(time.Now(), state)
	facts.DequeueRate = state[0].DequeueRate

	if d.IsTopic() {
		facts.Subscriptions = slices.DeleteFunc(t.Broker.Subscriptions(), func(s broker.SubscriptionView) bool { return !s.Topic.Matches(d) })
	}
	ctx, cancel := context.WithTimeout(r.Context(), routesTimeout)
	defer cancel()
	facts.Routes = t.Bridges.Routes(ctx, d)
	if slices.ContainsFunc(facts.Routes, func(route adminapi.Route) bool { return route.InDoubt > 0 }) {
		for _, hold := range t.Broker.Holds() {
			facts.Parked += hold.Destinations[d]
		}
	}
	if facts.NeedsSample() {
		if facts.Waiting, err = t.sampleWaiting(d); err != nil {
			return nil, err
		}
	}
	return explain.Explain(facts), nil
}

// consumersAsMatched gives each selector the meaning that the broker does: one
// of a STOMP client compares strings as numbers.
func (t *term) consumersAsMatched(d message.Destination) []broker.ConsumerView {
	consumers := t.Broker.Consumers(d)
	if !slices.ContainsFunc(consumers, func(c broker.ConsumerView) bool { return c.Info.Selector != "" }) {
		return consumers
	}
	stomp := map[string]bool{}
	for _, c := range t.Broker.Connections() {
		stomp[c.Info.ID] = c.Protocol == "stomp"
	}
	for i := range consumers {
		if info := &consumers[i].Info; info.Selector != "" && stomp[info.ID.Connection] {
			info.Selector = selector.ConvertStrings + strings.TrimPrefix(info.Selector, selector.ConvertStrings)
		}
	}
	return consumers
}

func (t *term) sampleWaiting(queue message.Destination) ([]*message.Message, error) {
	var waiting []*message.Message
	cursor, read := "", 0
	for range samplePages {
		found, next, err := t.Broker.Browse(queue, cursor, sampleSize, nil)
		if err != nil {
			return nil, err
		}
		for _, b := range found {
			if read += b.Message.Size(); !b.InFlight && len(waiting) < sampleSize {
				waiting = append(waiting, b.Message)
			}
		}
		if cursor = next; next == "" || len(waiting) == sampleSize || read > sampleBytes {
			break
		}
	}
	return waiting, nil
}
