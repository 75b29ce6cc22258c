package devnet

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Options say where the network listens and keeps its files.
type Options struct {
	Port, HTTPPort, ClusterPort int
	Dir                         string // empty is a temporary directory
}

const (
	eastNodes = 3
	allNodes  = eastNodes + 1
)

// site is one broker.
type site struct {
	name  string
	nodes []*process
}

func (s site) urls() []string {
	urls := make([]string, len(s.nodes))
	for i, n := range s.nodes {
		urls[i] = n.url
	}
	return urls
}

func address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// checkPorts finds a port that is taken before any node has to.
func (o Options) checkPorts() error {
	claimed := map[int]string{}
	for _, span := range []struct {
		flag         string
		first, count int
	}{{"--port", o.Port, allNodes}, {"--http-port", o.HTTPPort, allNodes}, {"--cluster-port", o.ClusterPort, 2 * allNodes}} {
		for port := span.first; port < span.first+span.count; port++ {
			if port < 1 || port > 65535 {
				return fmt.Errorf("%s %d needs %d ports from 1 to 65535; choose another", span.flag, span.first, span.count)
			}
			if other := claimed[port]; other != "" {
				return fmt.Errorf("%s and %s both need port %d; move one of them", other, span.flag, port)
			}
			claimed[port] = span.flag
			if err := probe(port, span.flag == "--cluster-port"); err != nil {
				return fmt.Errorf("port %d is in use or not allowed (%w); stop what holds it, or choose %d free ports with %s",
					port, err, span.count, span.flag)
			}
		}
	}
	return nil
}

func probe(port int, udp bool) error {
	listener, err := net.Listen("tcp", address(port))
	if err != nil {
		return err
	}
	defer listener.Close()
	if !udp {
		return nil
	}
	packets, err := net.ListenPacket("udp", address(port))
	if err != nil {
		return err
	}
	return packets.Close()
}

const configTemplate = `<broker brokerName=%q>
  <transportConnectors><transportConnector name="clients" uri=%q/></transportConnectors>
  %s
</broker>
`

const bridgeTemplate = `<networkConnectors><networkConnector name="wan" duplex="true" uri="static:(%s)?initialReconnectDelay=100&amp;maxReconnectDelay=500"/></networkConnectors>`

// plan lays out the two sites. All four nodes share a gossip pool, so each console shows them all.
func (o Options) plan() (east, west site) {
	east, west = site{name: "east"}, site{name: "west"}
	seeds := make([]string, allNodes)
	for i := range seeds {
		seeds[i] = address(o.ClusterPort + i)
	}
	for i := range allNodes {
		s, replicas, bridge := &east, eastNodes, fmt.Sprintf(bridgeTemplate, "tcp://"+address(o.Port+eastNodes))
		if i == eastNodes {
			s, replicas, bridge = &west, 1, ""
		}
		n := &process{name: fmt.Sprintf("%s-%d", s.name, len(s.nodes)+1), url: "tcp://" + address(o.Port+i), admin: address(o.HTTPPort + i)}
		n.config = fmt.Sprintf(configTemplate, s.name, n.url, bridge)
		n.args = []string{"run", "--config", configFile, "--data", "data", "--node", n.name, "--http", n.admin,
			"--gossip", seeds[i], "--join", strings.Join(seeds, ","),
			"--raft", address(o.ClusterPort + allNodes + i), "--replicas", strconv.Itoa(replicas)}
		s.nodes = append(s.nodes, n)
	}
	return east, west
}
