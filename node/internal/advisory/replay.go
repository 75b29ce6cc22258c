package advisory

import (
	"iter"
	"slices"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// Watch implements broker.Observer: it tells w alone what exists. Only what w's
// patterns can match is walked, so the watcher of temporary destinations that
// every JMS connection opens costs nothing for each consumer or queue.
func (a *Advisor) Watch(w *broker.Watcher, state broker.State) {
	if !a.cfg.Load().AdvisorySupport {
		return
	}
	o := a.origin.Load()
	wants := func(t topic) bool { return t.satisfies(w.Wants) }
	wantsSome := func(family string) bool {
		all := message.AdvisoryPrefix + family + ".>"
		return slices.ContainsFunc(w.Patterns(), func(p message.Destination) bool { return message.Overlap(p.Name, all) })
	}
	tell := func(e broker.Event) {
		if t := topicOf(e.Kind, e.Destination); wants(t) {
			w.Publish(a.advisory(t, e))
		}
	}
	tellAll := func(events iter.Seq[broker.Event]) {
		for e := range events {
			tell(e)
		}
	}

	if wants(masterTopic) {
		w.Publish(o.message(masterTopic, nil))
	}
	if wants(connectionTopic) {
		tellAll(state.Connections())
	}
	// Destinations come before those who use them: a bridge needs a temporary
	// destination before its consumer.
	for kind := message.Queue; kind <= message.TempTopic; kind++ {
		if wants(topicOf(broker.DestinationAdded, message.Destination{Kind: kind})) {
			tellAll(state.Destinations(kind))
		}
	}
	if wantsSome(producerFamily) {
		tellAll(state.Producers())
	}
	if wantsSome(consumerFamily) {
		if w.Info().NetworkSubscription {
			// A bridge must hold messages for durable subscribers that are away. It
			// hears what it would have heard had it been there: they came, and left.
			for e := range state.Subscriptions() {
				tell(e)
				e.Kind = broker.ConsumerRemoved
				tell(e)
			}
		}
		var joined composite
		for e := range state.Consumers() {
			tell(e)
			if whole, complete := joined.add(e); complete {
				if t := topicOf(whole.Kind, whole.Destination); slices.Contains(w.Patterns(), t.destination()) {
					w.Publish(o.event(t, &whole))
				}
			}
		}
	}
	if wantsSome(demandFamily) {
		for _, c := range a.demand.Present() {
			if t := demandTopic(c.Consumer.Destination); wants(t) {
				w.Publish(o.demand(t, c))
			}
		}
	}
	if wants(bridgeTopic) {
		for _, bridge := range a.bridges {
			w.Publish(o.bridge(bridge, true))
		}
	}
}
