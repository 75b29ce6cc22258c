package main

import (
	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/devnet"
)

func init() { register(newDevCommand) }

func newDevCommand() *cobra.Command {
	var options devnet.Options
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run two bridged sites on this machine, until Ctrl-C",
		Long: `Start site east (three nodes) and site west (one node) on loopback, with a duplex bridge between
them, prove the path with a few messages, and print what to try next. A node that you kill is started again.`,
		Example: `  skein dev
  skein dev --port 62616 --http-port 9161 --cluster-port 8946`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return devnet.Run(cmd.Context(), options, cmd.OutOrStdout())
		},
	}
	set := cmd.Flags()
	set.IntVar(&options.Port, "port", 61616, "the first of 4 client ports")
	set.IntVar(&options.HTTPPort, "http-port", 8161, "the first of 4 console ports")
	set.IntVar(&options.ClusterPort, "cluster-port", 7946, "the first of 8 ports for gossip and Raft")
	set.StringVar(&options.Dir, "data", "", "keep data and logs in this `directory`; by default they are removed at the end")
	return cmd
}
