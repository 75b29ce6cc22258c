package harness

import (
	"fmt"
	"strings"
	"testing"
)

// Group is the nodes of one replicated broker.
type Group struct {
	Nodes []*Node

	t        testing.TB
	broker   string
	replicas int
}

// NewGroup returns a broker of several nodes, named BROKER-1 and so on, that is not yet started.
func NewGroup(t testing.TB, broker string, size int) *Group {
	t.Helper()
	g := &Group{t: t, broker: broker, replicas: size}
	for range size {
		g.Add()
	}
	return g
}

// Add makes one more node, with the first node's XML, and gives all nodes its gossip address.
// Under the race detector its election timeout is raised; a later flag overrides that.
func (g *Group) Add() *Node {
	g.t.Helper()
	n := NewNode(g.t, g.broker)
	n.Name = fmt.Sprintf("%s-%d", g.broker, len(g.Nodes)+1)
	n.RaftPort, n.GossipPort, n.Replicas = Port(g.t), Port(g.t), g.replicas
	if Race {
		n.Flags = []string{"--election-timeout", "750ms"}
	}
	g.Nodes = append(g.Nodes, n)
	n.XML, n.Attributes = g.Nodes[0].XML, g.Nodes[0].Attributes
	seeds := strings.Join(g.each(func(n *Node) string { return Address(n.GossipPort) }), ",")
	for _, member := range g.Nodes {
		member.Join = seeds
	}
	return n
}

// XML sets the children of every node's broker element.
func (g *Group) XML(xml string) *Group {
	for _, n := range g.Nodes {
		n.XML = xml
	}
	return g
}

// Start launches every node that is not running, and waits for a master.
func (g *Group) Start() *Group {
	g.t.Helper()
	for _, n := range g.Nodes {
		n.Launch()
	}
	g.Master()
	return g
}

// Master waits for a node that serves clients, and returns it.
func (g *Group) Master() (master *Node) {
	g.t.Helper()
	Eventually(g.t, g.broker+" has a master", func() bool {
		for _, master = range g.Nodes {
			if master.Ready() {
				return true
			}
		}
		return false
	})
	return master
}

// Addresses returns every node's client address.
func (g *Group) Addresses() []string { return g.each((*Node).Address) }

// URLs returns every node's client URL, separated by commas, for masterslave:(...) and failover:(...).
func (g *Group) URLs() string { return strings.Join(g.each((*Node).URL), ",") }

func (g *Group) each(field func(*Node) string) []string {
	values := make([]string, len(g.Nodes))
	for i, n := range g.Nodes {
		values[i] = field(n)
	}
	return values
}
