package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

func (r *report) queue() {
	waiting := r.Depth > r.InFlight
	selectors := r.selectors()
	if len(selectors) == 0 {
		r.noConsumer(waiting)
		r.bridges(waiting, waiting)
		return
	}
	rejected := r.rejected(selectors)
	if rejected > 0 {
		r.add(adminapi.SeverityBlocked, "rejected_by_selectors",
			"Start a consumer that wants them, or look at them with `skein browse` and move or purge them.",
			"Every selector rejects %d of the first %s: %s.", rejected, count(int64(len(r.Waiting)), "waiting message"), some(quoted(selectors)))
	}

	// Back-pressure is in the way only if no path is open and nothing has left of late.
	open := slices.ContainsFunc(r.local, func(c broker.ConsumerView) bool { return c.Stall == "" }) || r.hasVerdict(adminapi.VerdictForwarding)
	allRejected := rejected > 0 && rejected == len(r.Waiting)
	halted := waiting && !open && r.DequeueRate == 0 && !allRejected
	r.stalls(func(c broker.ConsumerView) bool { return halted && c.Stall != broker.StallStandby }, waiting && rejected == 0)
	r.bridges(false, halted)
	if r.InFlight > 0 && !waiting {
		r.add(adminapi.SeverityInfo, "unacknowledged", "A consumer that never acknowledges or commits keeps them until it disconnects.",
			"Consumers or bridges hold %s and have not acknowledged yet.", count(r.InFlight, "message"))
	}
}

func (r *report) noConsumer(waiting bool) {
	switch {
	case r.DeadLetter:
		r.add(blockedIf(waiting), "no_consumer", "Look with `skein browse`, then `skein retry` or `skein purge`.",
			"It is a dead-letter queue, and has no consumer.")
	case len(r.Routes) == 0:
		r.add(blockedIf(waiting), "no_consumer", "Start a consumer, and check that it spells the name alike.",
			"It has no consumer anywhere: none on this broker, and there is no bridge to another.")
	case !slices.ContainsFunc(r.Routes, func(route adminapi.Route) bool { return route.Verdict != adminapi.VerdictNoDemand }):
		r.add(blockedIf(waiting), "no_consumer", "Start a consumer, and check that it spells the name alike.",
			"It has no consumer anywhere: none on this broker, and no demand over any bridge.")
	default:
		r.add(adminapi.SeverityInfo, "no_local_consumer", "", "It has no consumer on this broker.")
	}
}

// selectors returns the distinct selectors of all that could take a message,
// here or over a bridge. The empty one takes everything.
func (f Facts) selectors() []string {
	var texts []string
	for _, c := range f.Consumers {
		if isLocal(c) {
			texts = append(texts, c.Info.Selector)
		}
	}
	for _, route := range f.Routes {
		if route.Verdict == adminapi.VerdictForwarding || route.Verdict == adminapi.VerdictRemoteFull {
			texts = append(texts, route.Selector)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// rejected counts the sampled messages that match none of the selectors.
func (r *report) rejected(texts []string) int {
	rest := slices.Clone(r.Waiting)
	for _, text := range texts {
		compiled, err := selector.Compile(text)
		if err != nil { // a bridge's joined selectors may pass the limits
			return 0
		}
		rest = slices.DeleteFunc(rest, func(m *message.Message) bool { return compiled.Matches(m) })
	}
	return len(rest)
}

func quoted(texts []string) []string {
	shown := make([]string, len(texts))
	for i, text := range texts {
		shown[i] = `"` + strings.TrimPrefix(text, selector.ConvertStrings) + `"`
	}
	return shown
}

var stallKinds = []struct {
	stall          broker.Stall
	reason, remedy string
}{
	{broker.StallPrefetch, "prefetch_full", "Check that the application acknowledges or commits; if it is only slow, add consumers."},
	{broker.StallSinkFull, "not_reading", "Check that the application is running, and the network to it."},
	{broker.StallNoPull, "not_pulling", "Check that the application calls receive."},
	{broker.StallNoMatch, "nothing_for_consumer", "Check the consumer that owns the messages' JMSXGroupID, and the selectors."},
	{broker.StallStandby, "standby", ""},
}

// stalls reports the local consumers, grouped by why they do not receive.
func (r *report) stalls(holdsUp func(broker.ConsumerView) bool, withNoMatch bool) {
	var ready []string
	for _, c := range r.local {
		if c.Stall == "" || c.Stall == broker.StallNoMatch && r.Depth == r.InFlight {
			ready = append(ready, consumerName(c))
		}
	}
	if len(ready) > 0 {
		r.add(adminapi.SeverityOK, "consumer_ready", "", "%s ready to receive: %s.", consumers(len(ready)), some(ready))
	}
	for _, kind := range stallKinds {
		var names []string
		blocked := false
		for _, c := range r.local {
			if c.Stall == kind.stall && (withNoMatch || c.Stall != broker.StallNoMatch) {
				name := consumerName(c)
				if c.Stall == broker.StallPrefetch {
					name += fmt.Sprintf(" (holds %d, prefetch %d)", c.InFlight, c.Prefetch)
				}
				names, blocked = append(names, name), blocked || holdsUp(c)
			}
		}
		switch {
		case len(names) == 1:
			r.add(blockedIf(blocked), kind.reason, kind.remedy, "Consumer %s gets no more, because %s.", names[0], kind.stall)
		case len(names) > 1:
			r.add(blockedIf(blocked), kind.reason, kind.remedy, "%d consumers get no more, each because %s: %s.", len(names), kind.stall, some(names))
		}
	}
}

func consumers(n int) string {
	if n == 1 {
		return "1 consumer is"
	}
	return fmt.Sprintf("%d consumers are", n)
}

func consumerName(c broker.ConsumerView) string { return cmp.Or(c.Info.ClientID, c.Info.ID.String()) }

func (r *report) topic() {
	var away []string
	var kept int64
	for _, s := range r.Subscriptions {
		if s.Consumers == 0 && !s.Network {
			away, kept = append(away, fmt.Sprintf("%s:%s (%d)", s.Key.ClientID, s.Key.Name, s.Depth)), kept+s.Depth
		}
	}
	slices.Sort(away)
	switch {
	case len(away) > 0:
		r.add(blockedIf(kept > 0), "subscriber_offline", "Start the subscriber, or remove the subscription with `skein subscriptions remove`.",
			"Durable subscriptions with no subscriber keep %s: %s.", count(kept, "message"), some(away))
	case len(r.selectors()) == 0 && len(r.Definitions) == 0:
		r.add(adminapi.SeverityInfo, "no_consumer", "Subscribe before sending, use a durable subscription, or use a queue.",
			"It has no subscriber that this broker can reach now, and a topic keeps nothing for those who come later.")
	}
	r.stalls(func(c broker.ConsumerView) bool { return c.Pending > 0 && r.DequeueRate == 0 }, false)
	r.bridges(false, r.Depth > r.InFlight && r.DequeueRate == 0)
}
