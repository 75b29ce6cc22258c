package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/auth"
	"github.com/skeinmq/skein/node/internal/certs"
	"github.com/skeinmq/skein/node/internal/network"
	"github.com/skeinmq/skein/node/internal/virtual"
)

// Options are the settings of one process. The zero value is the broker of config.Default,
// on one node, with no admin port.
type Options struct {
	// Config is the broker's configuration, and must not be changed afterwards.
	Config *config.Broker
	// ConfigFile is an activemq.xml or YAML file, which Reload reads again. It excludes Config.
	ConfigFile string
	// DataDir overrides the configuration's data directory.
	DataDir string
	// Name is unique in the gossip pool. The default is made from the host's and the broker's names.
	Name string
	// HTTP is the host:port of the console, the admin API, health checks and metrics. Empty is none.
	HTTP string
	// Pprof serves Go's profiles below /debug/pprof/ on the admin port.
	Pprof bool
	// Cluster places the node among others.
	Cluster ClusterOptions
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Version is what clients and operators are told that the broker runs.
	Version string
}

// ClusterOptions say how a node finds others, and replicates with those of its broker.
// The zero value is a broker of one node that opens no port for either.
type ClusterOptions struct {
	// Gossip is the host:port for discovery, over TCP and UDP. Join lists the seeds.
	Gossip string
	Join   []string
	// Raft is the host:port for replication.
	Raft string
	// GossipAdvertise and RaftAdvertise are where other nodes reach those ports, if not at the same address.
	GossipAdvertise, RaftAdvertise string
	// Replicas is how many voters form the broker the first time, witnesses included. Zero is one.
	Replicas int
	// Witness makes this voter one that keeps no messages and never serves clients.
	Witness bool
	// ElectionTimeout is how long slaves wait for a silent master. Zero is 250 ms.
	ElectionTimeout time.Duration
	// TLSDir holds ca.pem, node.pem, node-key.pem and gossip.key, as `skein tls init` makes them.
	TLSDir string
	// Insecure allows Raft and gossip beyond loopback without those files.
	Insecure bool
}

// Check reports what would keep a configuration from running, unreadable certificates
// and users' files included. It opens no socket. Pass it to config.Load to get lines.
func Check(cfg *config.Broker) error {
	_, users := auth.New(cfg)
	_, certificates := certs.New(cfg.SSLContext)
	return errors.Join(cfg.Validate(), users, certificates, virtual.Check(cfg))
}

// configure reads and checks the configuration, and fills in the defaults of the options.
func (n *Node) configure(options Options) (err error) {
	n.options, n.log = options, cmp.Or(options.Logger, slog.Default())
	switch {
	case options.ConfigFile == "":
		n.config = cmp.Or(options.Config, config.Default())
	case options.Config != nil:
		return errors.New("both Options.Config and Options.ConfigFile are set; give one")
	default:
		if n.config, _, err = n.load(options.ConfigFile); err != nil {
			return err
		}
	}
	if err := n.config.Validate(); err != nil {
		return err
	}
	if err := n.checkRoutes(n.config); err != nil {
		return err
	}
	if n.listeners, err = n.config.Listeners(); err != nil {
		return err
	}
	if n.guard, err = auth.New(n.config); err != nil {
		return err
	}
	if n.certs, err = certs.New(n.config.SSLContext); err != nil {
		return err
	}
	n.options.DataDir = cmp.Or(options.DataDir, n.config.DataDirectory)
	n.options.Name = cmp.Or(options.Name, defaultName(n.config.BrokerName))
	n.options.Version = cmp.Or(options.Version, "embedded")
	return nil
}

// checkRoutes checks the virtual destinations, and that this node can find the brokers that cfg bridges to.
func (n *Node) checkRoutes(cfg *config.Broker) error {
	return errors.Join(virtual.Check(cfg), network.Check(cfg, n.options.Cluster.Gossip != ""))
}

func defaultName(broker string) string {
	host, _ := os.Hostname() // without one, the broker's name must do
	host, _, _ = strings.Cut(host, ".")
	return strings.TrimPrefix(host+"-"+broker, "-")
}

// load reads a file, and logs and returns what it has to say about one that can run.
func (n *Node) load(path string) (*config.Broker, []string, error) {
	cfg, problems, err := config.Load(path, Check)
	if err != nil {
		return nil, nil, err
	}
	notices := make([]string, len(problems))
	for i, problem := range problems {
		level := slog.LevelInfo
		if problem.Severity == config.Warning {
			level = slog.LevelWarn
		}
		notices[i] = problem.String()
		n.log.Log(context.Background(), level, "configuration", "problem", notices[i])
	}
	return cfg, notices, nil
}
