package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/skeinmq/skein/cmd/skein/internal/process"
	"github.com/skeinmq/skein/node"
	"github.com/skeinmq/skein/raftstore"
)

func init() { register(newRunCommand) }

func newRunCommand() *cobra.Command {
	options := node.Options{Version: version}
	var logFormat string
	var logLevel slog.Level
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run one node of a broker",
		Long: `Run one node until SIGTERM or Ctrl-C; a master hands over to a slave first. SIGHUP reloads the configuration.
With no configuration it serves OpenWire and gRPC on 61616, STOMP on 61613 and the console on 8161, all on loopback.
Every flag can be given as a variable: --raft-advertise is SKEIN_RAFT_ADVERTISE. Flags win over variables, and both over the file.`,
		Example: `  skein run
  skein run --config activemq.xml --data /var/lib/skein
  skein run --config activemq.xml --replicas 3 --cluster-tls /etc/skein/tls \
    --raft 0.0.0.0:7000 --gossip 0.0.0.0:7946 --join mq-1,mq-2,mq-3`,
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return applyEnvironment(cmd.Flags()) },
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Logger, err = process.NewLogger(cmd.ErrOrStderr(), logFormat, logLevel); err != nil {
				return usageError("%v", err)
			}
			go process.TuneCollector(cmd.Context())
			return runNode(cmd.Context(), options)
		},
	}
	set, cluster := cmd.Flags(), &options.Cluster
	set.StringVar(&options.ConfigFile, "config", "", "activemq.xml or YAML `file`")
	set.StringVar(&options.DataDir, "data", "", "data `directory` (default the configuration's, or ./data)")
	set.StringVar(&options.HTTP, "http", "127.0.0.1:8161", "`address` of the console, admin API, health checks and metrics")
	set.StringVar(&options.Name, "node", "", "this node's `name`, unique in the gossip pool (default HOST-BROKER)")
	set.StringVar(&cluster.Gossip, "gossip", "", "`address` for finding other nodes, TCP and UDP")
	set.StringVar(&cluster.GossipAdvertise, "gossip-advertise", "", "`address` at which others reach --gossip")
	set.StringSliceVar(&cluster.Join, "join", nil, "gossip `addresses` to try until one answers; may include this node's")
	set.StringVar(&cluster.Raft, "raft", "", "`address` for replication")
	set.StringVar(&cluster.RaftAdvertise, "raft-advertise", "", "`address` at which others reach --raft")
	set.IntVar(&cluster.Replicas, "replicas", 1, "how many voters form this broker the first time, witnesses included")
	set.BoolVar(&cluster.Witness, "witness", false, "vote, but keep no messages and never serve clients")
	set.DurationVar(&cluster.ElectionTimeout, "election-timeout", raftstore.DefaultElectionTimeout, "how long slaves wait for a silent master")
	set.StringVar(&cluster.TLSDir, "cluster-tls", "", "`directory` from 'skein tls init' that secures Raft and gossip")
	set.BoolVar(&cluster.Insecure, "cluster-insecure", false, "allow Raft and gossip in clear text beyond loopback")
	set.BoolVar(&options.Pprof, "pprof", false, "serve Go's profiles below /debug/pprof/ on the admin port")
	set.StringVar(&logFormat, "log-format", "text", "text or json")
	set.TextVar(&logLevel, "log-level", slog.LevelInfo, "debug, info, warn or error")
	return cmd
}

// applyEnvironment gives each flag that is not set the value of its SKEIN_ variable.
func applyEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "SKEIN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed {
			if err := flag.Value.Set(value); err != nil {
				errs = append(errs, usageError("%s=%q is no value for --%s: %v", name, value, flag.Name, err))
			}
		}
	})
	return errors.Join(errs...)
}

func runNode(ctx context.Context, options node.Options) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	n, err := node.Start(options)
	if err != nil {
		return err
	}
	for {
		select {
		case <-hangups:
			_ = n.Reload() // it logs its outcome
		case <-n.Done():
			return n.Close()
		case <-ctx.Done():
			return n.Close()
		}
	}
}
