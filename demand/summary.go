package demand

import (
	"slices"
	"strings"

	"github.com/skeinmq/skein/proto/message"
)

// Summary is what the consumers beyond one link want from one destination.
type Summary struct {
	Destination              message.Destination
	Selector                 string // theirs, joined by OR; empty if one of them wants everything
	Consumers                int
	Hops                     int // to the nearest
	Durable, Static, Virtual bool
}

// Summaries describes a link's demand, oldest first.
func (t *Table) Summaries(link string) []Summary {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var order []message.Destination
	groups := map[message.Destination][]*route{}
	for _, r := range t.routesOf(link) {
		if r.demand == nil {
			continue
		}
		if groups[r.Destination] == nil {
			order = append(order, r.Destination)
		}
		groups[r.Destination] = append(groups[r.Destination], r)
	}
	summaries := make([]Summary, len(order))
	for i, d := range order {
		summaries[i] = summarize(d, groups[d])
	}
	return summaries
}

// Drawing describes the demand that draws d's messages over a link, and reports whether there is any.
func (t *Table) Drawing(link string, d message.Destination) (Summary, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	routes := slices.DeleteFunc(t.remote.Match(d, nil), func(r *route) bool {
		return r.link.Name != link || r.demand == nil || !r.covers(d)
	})
	return summarize(d, routes), len(routes) > 0
}

func summarize(d message.Destination, routes []*route) Summary {
	s := Summary{Destination: d}
	consumers, selectors := map[Key]bool{}, []string{}
	for _, r := range routes {
		if !r.Static {
			consumers[Key{Origin: r.Origin, ID: r.ID}] = true
		}
		if s.Hops == 0 || len(r.Path) < s.Hops {
			s.Hops = len(r.Path)
		}
		s.Durable, s.Static, s.Virtual = s.Durable || r.Kept, s.Static || r.Static, s.Virtual || r.Virtual
		selectors = append(selectors, r.Selector)
	}
	s.Consumers = len(consumers)
	slices.Sort(selectors)
	switch selectors = slices.Compact(selectors); {
	case len(selectors) == 1:
		s.Selector = selectors[0]
	case len(selectors) > 1 && selectors[0] != "":
		s.Selector = "(" + strings.Join(selectors, ") OR (") + ")"
	}
	return s
}

// Nearest returns how many hops from a neighbour the closest consumer of d is that this
// broker knows of on other paths, or 0. It tells the neighbour what its TTL hides.
func (t *Table) Nearest(d message.Destination, neighbour string) int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	nearest := 0
	for _, e := range t.entries {
		for _, r := range e.routes {
			if !r.Exists && !r.Virtual && r.Destination.Matches(d) && !slices.Contains(r.Path, neighbour) &&
				(nearest == 0 || len(r.Path)+1 < nearest) {
				nearest = len(r.Path) + 1
			}
		}
	}
	return nearest
}
