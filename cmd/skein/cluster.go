package main

import (
	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() { register(newClusterCommand) }

func newClusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Show and change the nodes of a broker",
		Example: `  skein cluster status
  skein cluster transfer east-2`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newClusterStatusCommand(),
		newClusterRecoverCommand(),
		clusterChange(adminapi.PathClusterTransfer, &cobra.Command{
			Use:     "transfer [NODE]",
			Short:   "Make another node the master",
			Long:    "Make NODE the master, or else the slave that is furthest ahead. Clients are disconnected, and failover: clients reconnect.",
			Example: "  skein cluster transfer\n  skein cluster transfer east-2",
			Args:    cobra.MaximumNArgs(1),
		}),
		clusterChange(adminapi.PathClusterAdd, &cobra.Command{
			Use:     "add NODE",
			Short:   "Give a running node a vote",
			Long:    "Make a standby, or a node that was removed, a voter once it has caught up.\nStart it first, with the broker's name, --raft, --gossip and --join.",
			Example: "  skein cluster add east-3",
			Args:    cobra.ExactArgs(1),
		}),
		clusterChange(adminapi.PathClusterRemove, &cobra.Command{
			Use:     "remove NODE",
			Short:   "Take a node out of the broker",
			Long:    "Take NODE out, whether it runs or not. A master hands over first.\nIt is refused if the voters that remain would have no running majority.",
			Example: "  skein cluster remove east-0",
			Args:    cobra.ExactArgs(1),
		}),
	)
	return cmd
}

func newClusterStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the nodes, their roles and how far each is behind",
		Example: "  skein cluster status --admin mq1:8161",
		Args:    cobra.NoArgs,
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := conn.Client()
		if err != nil {
			return err
		}
		var cluster adminapi.Cluster
		if err := client.Get(cmd.Context(), adminapi.PathCluster, nil, &cluster); err != nil {
			return err
		}
		return printCluster(out, cluster)
	}
	return cmd
}

// clusterChange makes cmd post its argument to path, and print the outcome.
func clusterChange(path string, cmd *cobra.Command) *cobra.Command {
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := conn.Client()
		if err != nil {
			return err
		}
		var request adminapi.NodeRequest
		if len(args) > 0 {
			request.Node = args[0]
		}
		var cluster adminapi.Cluster
		if err := client.Post(cmd.Context(), path, request, &cluster); err != nil {
			return err
		}
		return printCluster(out, cluster)
	}
	return cmd
}

func printCluster(out *output.Printer, cluster adminapi.Cluster) error {
	yesNo := map[bool]string{true: "yes", false: "no"}
	return out.Print(cluster, func(t *output.Text) {
		if cluster.ID == "" {
			t.Line("Broker %s has not formed yet.", cluster.Broker)
		} else {
			t.Line("Broker %s, identity %s, term %d, committed to entry %d", cluster.Broker, cluster.ID, cluster.Term, cluster.CommitIndex)
			t.Row("NODE", "ROLE", "VOTES", "ANSWERS", "LAG", "RAFT", "ADMIN")
		}
		for _, n := range cluster.Nodes {
			var answers, lag any = yesNo[n.Reachable], n.Lag
			if cluster.Master == "" && !n.Reachable { // only a master knows
				answers = "unknown"
			}
			if cluster.Master == "" || !n.Reachable {
				lag = ""
			}
			t.Row(n.Name, n.Role, yesNo[n.Voter], answers, lag, n.Raft, n.AdminURL)
		}
		for _, warning := range cluster.Warnings {
			t.Line("Warning: %s", warning)
		}
	})
}
