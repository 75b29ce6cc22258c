package admin

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
)

const (
	maxSites       = 256
	maxDescription = 256 << 10
	// siteLifetime must cover the time that a report takes across the widest
	// network, at up to five seconds a hop.
	siteLifetime = 90 * time.Second
	// hopCost is added to a report's age at each hop, so that one that goes
	// round a loop never seems newer than it was.
	hopCost = 250 * time.Millisecond
)

// Describe returns what this broker knows of the network, for a bridge to hand
// to the other end's Heard. It calls nothing outside this package.
func (s *Server) Describe() []byte { return s.atlas.describe(time.Now()) }

// Heard takes in what another broker's Describe returned. What cannot be read
// is ignored: it only draws the map.
func (s *Server) Heard(description []byte) { s.atlas.hear(time.Now(), description) }

// atlas holds the newest report of each broker. Reports travel with their age
// rather than a time, so that the brokers' clocks need not agree.
type atlas struct {
	mu      sync.Mutex
	self    string
	reports map[string]report // by Site.ID
}

type report struct {
	site adminapi.Site // immutable
	made time.Time
}

func newAtlas() *atlas { return &atlas{reports: map[string]report{}} }

// tell records this broker's own report.
func (a *atlas) tell(now time.Time, site adminapi.Site) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.self, a.reports[site.ID] = site.ID, report{site, now}
}

func (a *atlas) hear(now time.Time, description []byte) {
	var sites []adminapi.Site
	if len(description) > maxDescription || json.Unmarshal(description, &sites) != nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.forget(now)
	for _, site := range sites {
		if site.ID == "" || site.ID == a.self || site.AgeMillis < 0 || site.AgeMillis >= siteLifetime.Milliseconds() {
			continue
		}
		made := now.Add(-time.Duration(site.AgeMillis)*time.Millisecond - hopCost)
		if held, known := a.reports[site.ID]; known && made.After(held.made) || !known && len(a.reports) < maxSites {
			a.reports[site.ID] = report{site, made}
		}
	}
}

func (a *atlas) forget(now time.Time) {
	maps.DeleteFunc(a.reports, func(_ string, r report) bool { return now.Sub(r.made) > siteLifetime })
}

// sites returns the reports, newest first.
func (a *atlas) sites(now time.Time) []adminapi.Site {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.forget(now)
	sites := make([]adminapi.Site, 0, len(a.reports))
	for _, r := range a.reports {
		r.site.AgeMillis = max(0, now.Sub(r.made).Milliseconds())
		sites = append(sites, r.site)
	}
	slices.SortFunc(sites, func(a, b adminapi.Site) int {
		return cmp.Or(cmp.Compare(a.AgeMillis, b.AgeMillis), strings.Compare(a.ID, b.ID))
	})
	return sites
}

func (a *atlas) describe(now time.Time) []byte {
	var fitting []json.RawMessage
	room := maxDescription - len("[]")
	for _, site := range a.sites(now) {
		if text, err := json.Marshal(site); err == nil && len(text) < room {
			fitting, room = append(fitting, text), room-len(text)-len(",")
		}
	}
	description, _ := json.Marshal(orEmpty(fitting)) // its parts are JSON already
	return description
}

// ownSite describes this broker; t is nil on a slave.
func (s *Server) ownSite(t *term, destinations []adminapi.Destination) adminapi.Site {
	cluster := s.options.Cluster.Local()
	site := adminapi.Site{ID: cmp.Or(cluster.ID, cluster.Broker), Broker: cluster.Broker, Provider: "skein", Nodes: cluster.Nodes}
	for i := range site.Nodes {
		site.Nodes[i].ID, site.Nodes[i].Raft = "", ""
	}
	if t != nil {
		totals := t.totals(destinations)
		site.Reported = true
		site.Depth, site.Clients, site.Bridges = totals.Depth, totals.Connections, t.bridges()
		for i := range site.Bridges {
			site.Bridges[i].Demand = nil
		}
	}
	return site
}

func (s *Server) network(_ http.ResponseWriter, _ *http.Request) (any, error) {
	var destinations []adminapi.Destination
	t := s.term.Load()
	if t != nil {
		destinations = t.destinations()
	}
	return chart(s.ownSite(t, destinations), s.atlas.sites(time.Now()), s.options.Cluster.Pool()), nil
}

// chart joins the sources of a map. A broker's own word goes before gossip, and
// gossip before what a neighbour says. Afterwards each bridge's RemoteID is a site's.
func chart(own adminapi.Site, reported, gossiped []adminapi.Site) adminapi.Network {
	network := adminapi.Network{Self: own.ID}
	known, byName := map[string]bool{}, map[string]string{}
	add := func(site adminapi.Site) {
		if site.ID = cmp.Or(site.ID, site.Broker); !known[site.ID] {
			site.Provider = cmp.Or(site.Provider, "skein")
			site.Nodes, site.Bridges = orEmpty(site.Nodes), orEmpty(slices.Clone(site.Bridges))
			known[site.ID], byName[site.Broker] = true, cmp.Or(byName[site.Broker], site.ID)
			network.Sites = append(network.Sites, site)
		}
	}
	for _, site := range slices.Concat([]adminapi.Site{own}, reported, gossiped) {
		add(site)
	}
	for _, site := range network.Sites {
		for i := range site.Bridges {
			b := &site.Bridges[i]
			name := cmp.Or(b.Remote, b.Address, b.Connector)
			b.RemoteID = cmp.Or(b.RemoteID, byName[name], name)
			add(adminapi.Site{ID: b.RemoteID, Broker: name, Provider: cmp.Or(b.Provider, "unknown")})
		}
	}
	slices.SortFunc(network.Sites, func(a, b adminapi.Site) int {
		return cmp.Or(strings.Compare(a.Broker, b.Broker), strings.Compare(a.ID, b.ID))
	})
	return network
}
