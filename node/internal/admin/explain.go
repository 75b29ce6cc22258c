package admin

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/skeinmq/skein/node/internal/admin/explain"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

const (
	// sampleSize is how many waiting messages are tried against the selectors.
	sampleSize = 100
	// samplePages bounds the search for them among those that are in flight.
	samplePages   = 50
	routesTimeout = 3 * time.Second
)

// explainDestination gathers the facts; package explain draws the conclusions.
func explainDestination(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	text := r.URL.Query().Get("destination")
	d, err := oneDestination(text)
	if err != nil {
		return nil, err
	}
	facts := explain.Facts{Totals: t.Broker.Totals(), Consumers: t.Broker.Consumers(d)}
	for _, v := range t.Virtual.List() {
		if v.Dormant == "" && message.Match(v.Name, d.Name) && d.IsQueue() == (v.Kind == adminapi.CompositeQueue) {
			facts.Virtual = append(facts.Virtual, v)
		}
	}
	var exists bool
	if facts.DestinationView, exists = t.Broker.Destination(d); !exists && len(facts.Virtual) == 0 {
		return nil, noSuchDestination(d)
	}
	facts.Destination = d

	state := []adminapi.Destination{destinationOf(facts.DestinationView)}
	t.rates.fillDestinations(time.Now(), state)
	facts.DequeueRate = state[0].DequeueRate

	if d.IsTopic() {
		facts.Subscriptions = slices.DeleteFunc(t.Broker.Subscriptions(), func(s broker.SubscriptionView) bool { return !s.Topic.Matches(d) })
	} else if facts.Depth > facts.InFlight {
		if facts.Waiting, err = t.sampleWaiting(d); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), routesTimeout)
	defer cancel()
	facts.Routes = t.Bridges.Routes(ctx, d)
	return explain.Explain(facts), nil
}

func (t *term) sampleWaiting(queue message.Destination) ([]*message.Message, error) {
	var waiting []*message.Message
	cursor := ""
	for range samplePages {
		found, next, err := t.Broker.Browse(queue, cursor, sampleSize-len(waiting), nil)
		if err != nil {
			return nil, err
		}
		for _, b := range found {
			if !b.InFlight {
				headers := b.Message.Clone()
				headers.Body = nil // no selector reads it, and it may be large
				waiting = append(waiting, headers)
			}
		}
		if cursor = next; next == "" || len(waiting) == sampleSize {
			break
		}
	}
	return waiting, nil
}
