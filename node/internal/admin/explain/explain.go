// Package explain answers "why is this message not moving?" in plain sentences.
// It is a pure function of the facts that it is given, and is not offered to users.
//
// Invariant: an explanation is stuck exactly if one of its findings is blocked,
// and a finding is blocked only if there are messages or producers that it holds up.
package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

// Facts are what a broker knows about one destination.
type Facts struct {
	broker.DestinationView
	DequeueRate   float64
	Totals        broker.Totals
	Consumers     []broker.ConsumerView
	Subscriptions []broker.SubscriptionView // of a topic
	Waiting       []*message.Message        // the first of a queue's that no consumer holds, if NeedsSample
	Routes        []adminapi.Route
	Parked        int                           // how many of its messages are among the bridges' unconfirmed transfers
	Definitions   []adminapi.VirtualDestination // the virtual destinations that match the name
}

// NeedsSample reports whether the other facts leave room for Waiting to matter:
// messages wait, and everybody who could take them has a selector.
func (f Facts) NeedsSample() bool {
	selectors := f.selectors()
	return f.Destination.IsQueue() && f.Depth > f.InFlight && len(selectors) > 0 && !slices.Contains(selectors, "")
}

func isLocal(c broker.ConsumerView) bool { return !c.Info.Browser && !c.Info.NetworkSubscription }

// report collects the findings.
type report struct {
	Facts
	local    []broker.ConsumerView // neither browsers nor bridges
	findings []adminapi.Finding
}

// Explain draws the conclusions, the gravest first.
func Explain(facts Facts) adminapi.Explanation {
	r := &report{Facts: facts, findings: []adminapi.Finding{}}
	r.local = slices.DeleteFunc(slices.Clone(facts.Consumers), func(c broker.ConsumerView) bool { return !isLocal(c) })
	slices.SortFunc(r.local, func(a, b broker.ConsumerView) int { return strings.Compare(a.Info.ID.String(), b.Info.ID.String()) })
	if facts.Destination.IsQueue() {
		r.queue()
	} else {
		r.topic()
	}
	r.producers()
	r.virtual()

	rank := []string{adminapi.SeverityBlocked, adminapi.SeverityInfo, adminapi.SeverityOK}
	slices.SortStableFunc(r.findings, func(a, b adminapi.Finding) int {
		return slices.Index(rank, a.Severity) - slices.Index(rank, b.Severity)
	})
	stuck := len(r.findings) > 0 && r.findings[0].Severity == adminapi.SeverityBlocked
	return adminapi.Explanation{Destination: facts.Destination.String(), Stuck: stuck, Summary: r.summary(stuck), Findings: r.findings}
}

func (r *report) summary(stuck bool) string {
	holds := fmt.Sprintf("%s holds %s", r.Destination, count(r.Depth, "message"))
	switch {
	case stuck && r.Depth == 0:
		return fmt.Sprintf("%s is empty, but messages for it are held up.", r.Destination)
	case stuck && r.DequeueRate > 0 && len(r.selectors()) > 0:
		return holds + ", and not all of them are moving."
	case stuck:
		return holds + ", and nothing is moving."
	case r.Depth == 0:
		return fmt.Sprintf("%s is empty: nothing is waiting.", r.Destination)
	case r.InFlight >= r.Depth:
		return holds + ", delivered and not yet acknowledged."
	}
	return holds + ", and nothing is in the way."
}

func (r *report) add(severity, reason, remedy, format string, args ...any) {
	r.findings = append(r.findings, adminapi.Finding{Reason: reason, Severity: severity, Text: fmt.Sprintf(format, args...), Remedy: remedy})
}

// blockedIf is the severity of an obstacle, which matters only if something is behind it.
func blockedIf(holdsUp bool) string {
	if holdsUp {
		return adminapi.SeverityBlocked
	}
	return adminapi.SeverityInfo
}

func (r *report) producers() {
	if r.Totals.DiskFull {
		r.add(blockedIf(r.HeldSends > 0), "disk_full", "Free space on the disk, or consume or purge a backlog.",
			"The broker's disk is full, so it stores no more persistent messages.")
	}
	if r.HeldSends == 0 {
		return
	}
	limit := "the destination's memoryLimit"
	switch t := r.Totals; {
	case t.DiskFull:
		limit = "the disk's size"
	case r.MemoryLimit > 0 && r.MemoryUsed >= r.MemoryLimit:
	case t.StoreLimit > 0 && t.StoreUsed >= t.StoreLimit:
		limit = "the broker's storeUsage"
	case t.TempLimit > 0 && t.TempUsed >= t.TempLimit:
		limit = "the broker's tempUsage"
	case r.MemoryLimit == 0 || t.MemoryLimit > 0 && t.MemoryUsed >= t.MemoryLimit:
		limit = "the broker's systemUsage"
	}
	r.add(blockedIf(r.DequeueRate == 0), "producers_held", "Consume or purge the backlog, or raise that limit.",
		"Producers are held back by %s, with %s waiting for space.", limit, count(int64(r.HeldSends), "send"))
}

func (r *report) virtual() {
	for _, v := range r.Definitions {
		if v.Kind == adminapi.VirtualTopic {
			r.add(adminapi.SeverityInfo, "virtual", "", "It is a virtual topic: each existing queue that matches %s%s%s gets a copy.", v.Prefix, r.Destination.Name, v.Postfix)
			continue
		}
		var targets []string
		for _, to := range v.ForwardTo {
			if to.Selector != "" {
				to.Destination += " where " + to.Selector
			}
			targets = append(targets, to.Destination)
		}
		keeps := "and keeps nothing itself"
		if v.ForwardOnly != nil && !*v.ForwardOnly {
			keeps = "and keeps a copy"
		}
		r.add(adminapi.SeverityInfo, "virtual", "", "It is a composite: it forwards to %s, %s.", some(targets), keeps)
	}
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some lists the first few of names.
func some(names []string) string {
	const shown = 4
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
