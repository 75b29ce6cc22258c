package faults

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/e2e/internal/relay"
	"github.com/skeinmq/skein/proto/adminapi"
)

// site is a broker of three nodes that reach each other's Raft ports through relays.
type site struct {
	*harness.Group
	name string
	raft map[*harness.Node]*relay.Relay
}

// network is two sites, and the relays through which east's duplex bridge dials west.
type network struct {
	east, west *site
	wan        []*relay.Relay
}

func newSite(t *testing.T, name string) *site {
	s := &site{Group: harness.NewGroup(t, name, 3), name: name, raft: map[*harness.Node]*relay.Relay{}}
	for _, n := range s.Nodes {
		s.raft[n] = relay.New(t, harness.Address(n.RaftPort))
		n.Flags = append(n.Flags, "--raft-advertise", s.raft[n].Address())
	}
	return s
}

func startNetwork(t *testing.T) *network {
	w := &network{east: newSite(t, "east"), west: newSite(t, "west")}
	var urls []string
	for _, n := range w.west.Nodes {
		r := relay.New(t, n.Address())
		w.wan, urls = append(w.wan, r), append(urls, r.URL())
		n.Launch()
	}
	w.east.XML(harness.Connector("masterslave:("+strings.Join(urls, ",")+")", `duplex="true"`)).Start()
	w.west.Master()
	return w
}

// partition stalls or drops what victim says to its peers, what it hears from
// them, or both, whichever side opened the connection. Gossip is left alone.
func (s *site) partition(victim *harness.Node, mute, deaf, drop bool) {
	caller := []byte(`"server":"` + victim.Name + "#")
	for n, r := range s.raft {
		says, hears := relay.ToTarget, relay.FromTarget
		fault := relay.Fault{Only: func(opening []byte) bool { return bytes.Contains(opening, caller) }}
		if n == victim {
			says, hears, fault.Only = hears, says, nil
		}
		if mute {
			fault.Hold |= says
		}
		if deaf {
			fault.Hold |= hears
		}
		if drop {
			fault.Drop, fault.Hold = fault.Hold, 0
		}
		r.Set(fault)
	}
}

func (s *site) heal() {
	for _, r := range s.raft {
		r.Heal()
	}
}

var adminClient = &http.Client{Timeout: 5 * time.Second}

// clusterOf returns a node's view of its broker, which is empty if it does not answer.
func clusterOf(n *harness.Node) (cluster adminapi.Cluster) {
	response, err := adminClient.Get("http://" + n.Admin() + adminapi.PathCluster)
	if err != nil {
		return cluster
	}
	defer response.Body.Close()
	if json.NewDecoder(response.Body).Decode(&cluster) != nil {
		return adminapi.Cluster{}
	}
	return cluster
}

// awaitWhole waits until the site has exactly three voters, all of which answer.
// A wiped node's old ID answers no more, though it counts as reachable for a
// moment, so it is named in gone.
func (s *site) awaitWhole(t *testing.T, gone string) (ids map[string]string) {
	t.Helper()
	harness.Eventually(t, s.name+" has three voters that answer", func() bool {
		members := clusterOf(s.Master()).Nodes
		ids = map[string]string{}
		for _, m := range members {
			if m.Voter && m.Reachable && m.ID != gone {
				ids[m.Name] = m.ID
			}
		}
		return len(members) == 3 && len(ids) == 3
	})
	return ids
}
