package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() { register(newStatusCommand) }

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a broker's nodes, load and limits",
		Long: `Show a broker's nodes, load and limits, as its master sees them.

With no master it shows what the asked node knows, and exits with 3.`,
		Example: `  skein status
  skein status --admin node1:8161,node2:8161
  skein status --json | jq .totals.depth`,
		Args: cobra.NoArgs,
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	local := cmd.Flags().Bool("local", false, "ask only the given node, even if it is a slave")
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, _ []string) error {
		var noMaster error
		if !*local {
			noMaster = c.FindMaster(cmd.Context())
		}
		var status adminapi.Status
		if err := c.Get(cmd.Context(), adminapi.PathStatus, nil, &status); err != nil {
			return err
		}
		if err := out.Print(status, func(t *output.Text) { printStatus(t, status, c.URL()) }); err != nil {
			return err
		}
		if status.Ready {
			return nil
		}
		return noMaster
	})
	return cmd
}

func printStatus(t *output.Text, s adminapi.Status, url string) {
	t.Row("Broker", s.Cluster.Broker)
	t.Row("Node", fmt.Sprintf("%s, %s, up %s, version %s", s.Node, s.Role, output.Age(s.Started), s.Version))
	t.Row("Console", url)
	for _, listener := range s.Listeners {
		t.Row("Listening", listener.URL+" ("+listener.Name+")")
	}
	if sum := s.Totals; sum != nil {
		t.Row("Clients", output.Count(int64(sum.Connections), "connection")+", "+output.Count(int64(sum.Consumers), "consumer"))
		t.Row("Destinations", output.Count(int64(sum.Queues), "queue")+", "+output.Count(int64(sum.Topics), "topic"))
		t.Row("Messages", fmt.Sprintf("%d held, %d scheduled; %d in and %d out under this master", sum.Depth, sum.Scheduled, sum.Enqueued, sum.Dequeued))
		if sum.PreparedXA > 0 {
			t.Row("Prepared XA", sum.PreparedXA)
		}
		t.Row("Memory", usageText(sum.Memory))
		t.Row("Store", usageText(sum.Store))
		t.Row("Temp", usageText(sum.Temp))
	}
	t.Row("On disk", output.Bytes(s.Store.DiskBytes)+", with "+output.Bytes(s.Store.FreeBytes)+" free")
	if len(s.Cluster.Nodes) > 1 {
		t.Line("")
		t.Row("NODE", "ROLE", "REACHABLE", "LAG", "ADMIN")
		for _, node := range s.Cluster.Nodes {
			if s.Ready {
				t.Row(node.Name, node.Role, output.YesNo(node.Reachable), node.Lag, node.AdminURL)
			} else { // only the master knows
				t.Row(node.Name, node.Role, "", "", node.AdminURL)
			}
		}
	}
	if s.Store.Full {
		t.Line("Warning: the disk is full.")
	}
	for _, warning := range s.Cluster.Warnings {
		t.Line("Warning: %s", warning)
	}
}

func usageText(u adminapi.Usage) string {
	if u.Limit <= 0 {
		return output.Bytes(u.Used)
	}
	return fmt.Sprintf("%s of %s (%.0f%%)", output.Bytes(u.Used), output.Bytes(u.Limit), 100*float64(u.Used)/float64(u.Limit))
}
