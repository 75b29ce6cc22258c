package harness

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Node is one `skein run` with its data directory, across any number of starts.
// Its fields are read at each Launch. It is for one goroutine.
type Node struct {
	*Process // the latest; nil before the first Launch

	Name, Broker              string
	Dir                       string // holds activemq.xml, the data directory and the output
	Port, StompPort, HTTPPort int
	Attributes                string // of the broker element
	XML                       string // children of the broker element, other than transportConnectors
	Connectors                string // if set, replaces the two transportConnector elements
	Flags                     []string
	Env                       []string

	// A member of a group has these too.
	RaftPort, GossipPort int
	Replicas             int
	Join                 string

	t testing.TB
}

// NewNode returns a broker of one node that is not yet started.
func NewNode(t testing.TB, broker string) *Node {
	t.Helper()
	return &Node{t: t, Name: broker, Broker: broker, Dir: t.TempDir(), Port: Port(t), StompPort: Port(t), HTTPPort: Port(t)}
}

// Address is where OpenWire and gRPC clients connect.
func (n *Node) Address() string { return Address(n.Port) }

// URL is Address as a network connector or a Java client names it.
func (n *Node) URL() string { return "tcp://" + n.Address() }

// Admin is the address of the admin API.
func (n *Node) Admin() string { return Address(n.HTTPPort) }

// Data is the data directory.
func (n *Node) Data() string { return filepath.Join(n.Dir, "data") }

// Config is the path of the configuration file.
func (n *Node) Config() string { return filepath.Join(n.Dir, "activemq.xml") }

// WriteConfig writes the configuration file from the node's fields, as Launch does.
func (n *Node) WriteConfig() {
	n.t.Helper()
	connectors := n.Connectors
	if connectors == "" {
		connectors = fmt.Sprintf(`<transportConnector name="openwire" uri="%s"/><transportConnector name="stomp" uri="stomp://%s"/>`,
			n.URL(), Address(n.StompPort))
	}
	xml := fmt.Sprintf("<broker brokerName=%q %s>\n%s\n<transportConnectors>%s</transportConnectors>\n</broker>\n",
		n.Broker, n.Attributes, n.XML, connectors)
	if err := os.WriteFile(n.Config(), []byte(xml), 0o600); err != nil {
		n.t.Fatal(err)
	}
}

// Args returns the command line that Launch uses.
func (n *Node) Args() []string {
	args := []string{"run", "--config", n.Config(), "--data", n.Data(), "--http", n.Admin(), "--node", n.Name}
	if n.GossipPort != 0 {
		args = append(args, "--gossip", Address(n.GossipPort))
	}
	if n.Join != "" {
		args = append(args, "--join", n.Join)
	}
	if n.RaftPort != 0 {
		args = append(args, "--raft", Address(n.RaftPort), "--replicas", fmt.Sprint(max(1, n.Replicas)))
	}
	return append(args, n.Flags...)
}

// Launch starts the process, unless it is running, and does not wait.
func (n *Node) Launch() *Node {
	n.t.Helper()
	if !n.Running() {
		n.WriteConfig()
		n.Process = Spawn(n.t, n.Name, n.Dir, n.Env, n.Args()...)
	}
	return n
}

// Start is Launch, and then waits until the node is a master that serves clients.
func (n *Node) Start() *Node {
	n.t.Helper()
	n.Launch()
	Eventually(n.t, n.Name+" serves clients", func() bool {
		if !n.Running() {
			n.t.Fatalf("%s exited with %d", n.Name, n.Wait())
		}
		return n.Ready()
	})
	return n
}

// Wipe removes the data directory of a node that is not running.
func (n *Node) Wipe() {
	n.t.Helper()
	if err := os.RemoveAll(n.Data()); err != nil {
		n.t.Fatal(err)
	}
}

// Ready reports whether the node is a master that serves clients.
func (n *Node) Ready() bool { return n.answers("/readyz") }

// Alive reports whether the node answers its health check.
func (n *Node) Alive() bool { return n.answers("/healthz") }

var probe = &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (n *Node) answers(path string) bool {
	if !n.Running() {
		return false
	}
	response, err := probe.Get("http://" + n.Admin() + path)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// Connector returns a networkConnectors element with one connector, for Node.XML.
func Connector(uri, attributes string) string {
	return fmt.Sprintf(`<networkConnectors><networkConnector name="wan" uri=%q %s/></networkConnectors>`, uri, attributes)
}
