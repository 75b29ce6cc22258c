package membership

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

// DefaultTimeout is how long slaves wait for a silent master.
const DefaultTimeout = 250 * time.Millisecond

const (
	minTimeout  = 20 * time.Millisecond
	maxReplicas = 9
	maxNodeName = 200
	// maxMembers bounds voters and standbys together.
	maxMembers = 32
)

var (
	// ErrNoMaster means that no master could be reached.
	ErrNoMaster = errors.New("the broker has no master")
	// ErrUnknownNode means that no node has the given name.
	ErrUnknownNode = errors.New("unknown node")
	// ErrRefused means that a change would harm the group, or cannot be made now.
	ErrRefused = errors.New("refused")
	// ErrForeignData means that the data directory belongs to another broker.
	ErrForeignData = errors.New("the data directory belongs to another broker")
	// ErrInsecure means that Raft would talk in clear text beyond loopback.
	ErrInsecure = errors.New("raft connections would be unauthenticated beyond loopback")
)

// Discovery tells a node where other nodes of its broker may be. What it says
// is only a hint: who is at an address is learned by calling it.
type Discovery interface {
	// Announce publishes this node's group, which is empty until it has one,
	// and its Raft address.
	Announce(groupID, raftAddress string)
	// RaftAddresses lists the other live nodes that have this broker's name.
	RaftAddresses() []string
	// Host is the host at which other nodes reach this one.
	Host() string
	// Settled is closed once every seed has been tried and one has answered.
	Settled() <-chan struct{}
	// Changed is closed when RaftAddresses may have changed.
	Changed() <-chan struct{}
}

// Options place a node in its group. The zero value is a lone voter that opens
// no socket.
type Options struct {
	// Broker is the broker's name, and Node is this node's.
	Broker, Node string
	// Listen is Raft's host:port. Advertise, if set, is the one that other
	// nodes dial; a host name in it is resolved anew for every connection.
	Listen, Advertise string
	// Replicas is how many voters form the broker the first time. A node that
	// comes later is made a voter if the broker has fewer.
	Replicas int
	// Witness makes this node a voter that never serves.
	Witness bool
	// Timeout is how long slaves wait for a silent master.
	Timeout time.Duration
	// TLS authenticates and encrypts Raft's connections.
	TLS TLSFiles
	// Insecure allows clear text beyond loopback.
	Insecure bool
	// Discovery finds the other nodes. It is nil without gossip.
	Discovery Discovery
}

// Config is what [Start] needs besides the stores.
type Config struct {
	Options
	// FS and Dir are the data directory, which the caller has locked.
	FS     vfs.FS
	Dir    string
	Logger *slog.Logger
}

// Stores are what Raft runs on. [Start] copies Config, and sets the copy's
// identity, logger and election timeouts.
type Stores struct {
	Config    *raft.Config
	FSM       raft.FSM
	Logs      raft.LogStore
	Stable    raft.StableStore
	Snapshots raft.SnapshotStore
}

func (o Options) withDefaults() Options {
	if o.Node == "" {
		o.Node = "node"
	}
	if o.Replicas == 0 {
		o.Replicas = 1
	}
	if o.Timeout == 0 {
		o.Timeout = DefaultTimeout
	}
	return o
}

func (o Options) validate() error {
	switch {
	case len(o.Node) > maxNodeName || strings.Contains(o.Node, idSeparator):
		return fmt.Errorf("node name %q is not usable: give --node at most %d bytes, without %q", o.Node, maxNodeName, idSeparator)
	case o.Replicas < 1 || o.Replicas > maxReplicas:
		return fmt.Errorf("--replicas is %d: give a number from 1 to %d, usually 3 or 5", o.Replicas, maxReplicas)
	case o.Timeout < minTimeout:
		return fmt.Errorf("--election-timeout is %v: give at least %v", o.Timeout, minTimeout)
	case o.Replicas > 1 && (o.Listen == "" || o.Discovery == nil):
		return fmt.Errorf("--replicas %d needs nodes that can find each other: give --raft and --gossip too", o.Replicas)
	case o.Witness && o.Replicas == 1:
		return errors.New("a witness cannot be a broker by itself: give --replicas 3, which counts the witness")
	case o.Listen == "" && o.Advertise != "":
		return errors.New("--raft-advertise names a port that nothing listens behind: give --raft too")
	case o.Listen == "":
		return nil
	}
	if _, _, err := net.SplitHostPort(o.Listen); err != nil {
		return fmt.Errorf("--raft: %w; give host:port", err)
	}
	if o.Advertise != "" {
		if _, _, err := net.SplitHostPort(o.Advertise); err != nil {
			return fmt.Errorf("--raft-advertise: %w; give host:port", err)
		}
	}
	if o.TLS == (TLSFiles{}) && !o.Insecure && !isLoopback(o.Listen) {
		return fmt.Errorf("--raft %s: %w; run `skein tls init` and give --cluster-tls, or accept the risk with --cluster-insecure",
			o.Listen, ErrInsecure)
	}
	return nil
}

// isLoopback judges without a name server, so any name but localhost is not.
func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
