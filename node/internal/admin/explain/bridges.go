package explain

import (
	"fmt"
	"slices"

	"github.com/skeinmq/skein/proto/adminapi"
)

func (r *report) hasVerdict(v adminapi.Verdict) bool {
	return slices.ContainsFunc(r.Routes, func(route adminapi.Route) bool { return route.Verdict == v })
}

// bridges reports each route. stranded says that messages wait and no consumer
// is within reach; halted, that they wait and none is leaving.
func (r *report) bridges(stranded, halted bool) {
	var idle []string
	var down []adminapi.Route
	for _, route := range r.Routes {
		reason, to, connector := string(route.Verdict), route.Remote, route.Connector
		switch route.Verdict {
		case adminapi.VerdictForwarding:
			where := ""
			if route.Selector != "" {
				where = " what matches \"" + route.Selector + "\""
			}
			r.add(adminapi.SeverityOK, reason, "", "Connector %s forwards%s to %s.", connector, where, to)
		case adminapi.VerdictNoDemand:
			idle = append(idle, to)
		case adminapi.VerdictExcluded:
			r.add(blockedIf(stranded), reason, "Take it out of that connector's excludedDestinations.",
				"It is excluded by connector %s, so nothing goes to %s.", connector, to)
		case adminapi.VerdictNotIncluded:
			r.add(blockedIf(stranded), reason, "Add it to that connector's dynamicallyIncludedDestinations or staticallyIncludedDestinations.",
				"It is not among the destinations that connector %s includes, so nothing goes to %s.", connector, to)
		case adminapi.VerdictBeyondTTL:
			r.add(blockedIf(stranded), reason, fmt.Sprintf("Raise networkTTL to %d on each connector along the way.", route.Hops),
				"There is a consumer %s away through %s, beyond connector %s's TTL of %d.", count(int64(route.Hops), "hop"), to, connector, route.TTL)
		case adminapi.VerdictRemoteFull:
			r.add(blockedIf(halted), reason, "Run `skein explain` on "+to+".",
				"The destination is full at %s, which gives connector %s no credit.", to, connector)
		case adminapi.VerdictLinkDown:
			down = append(down, route)
		}
	}
	// These come last: a link that is down only may lead to a consumer, and the other causes are certain.
	for _, route := range down {
		r.linkDown(route, stranded || halted)
	}
	if len(idle) > 0 && (len(idle) < len(r.Routes) || len(r.local) > 0) { // or else it has been said
		r.add(adminapi.SeverityInfo, string(adminapi.VerdictNoDemand), "", "No consumer asks for it at or beyond %s.", some(idle))
	}
}

func (r *report) linkDown(route adminapi.Route, holdsUp bool) {
	remedy, doubt := "`skein bridges` shows the last error.", ""
	if route.InDoubt > 0 {
		doubt = " with " + count(route.InDoubt, "transfer") + " in doubt"
		if r.Parked == 0 { // a release would risk duplicates elsewhere, and free nothing here
			doubt += ", none from this destination"
		} else {
			holdsUp = true
			remedy = "They are settled when that broker returns. If it never will, `skein bridges release " + route.Bridge + "` frees them, at the risk of duplicates."
		}
	}
	r.add(blockedIf(holdsUp), string(route.Verdict), remedy, "The link of connector %s to %s is down%s.", route.Connector, route.Remote, doubt)
}
