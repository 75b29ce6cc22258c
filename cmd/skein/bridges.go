package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() { register(newBridgesCommand) }

func newBridgesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bridges",
		Short: "Show each bridge's state, demand, rate and transfers in doubt",
		Example: `  skein bridges
  skein bridges --demand`,
		Args: cobra.NoArgs,
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	demand := cmd.Flags().Bool("demand", false, "also list what consumers beyond each bridge want")
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, _ []string) error {
		list, err := remote.List[adminapi.Bridge](cmd.Context(), c, adminapi.PathBridges, nil, 0)
		if err != nil {
			return err
		}
		return out.Print(list, func(t *output.Text) {
			printBridges(t, list)
			if *demand {
				printDemand(t, list)
			}
		})
	})
	cmd.AddCommand(newReleaseCommand(conn, out))
	return cmd
}

func printBridges(t *output.Text, list []adminapi.Bridge) {
	t.Row("ID", "REMOTE", "DIRECTION", "STATE", "FOR", "DEMAND", "SENT", "RECEIVED", "OUT/S", "IN/S", "IN DOUBT")
	for _, b := range list {
		direction := "in"
		if b.Duplex {
			direction = "duplex"
		} else if b.Outbound {
			direction = "out"
		}
		t.Row(b.ID, cmp.Or(b.Remote, b.Address), direction, b.State, output.Age(b.Since), len(b.Demand),
			b.Sent, b.Received, output.Rate(b.SendRate), output.Rate(b.ReceiveRate), b.InDoubt)
	}
	for _, b := range list {
		if b.State != adminapi.BridgeUp && b.LastError != "" {
			t.Line("%s: %s", b.ID, b.LastError)
		}
	}
}

func printDemand(t *output.Text, list []adminapi.Bridge) {
	t.Line("")
	t.Row("BRIDGE", "DESTINATION", "CONSUMERS", "HOPS", "NOTES", "SELECTOR")
	for _, b := range list {
		for _, d := range b.Demand {
			var notes []string
			for _, note := range []struct {
				text string
				set  bool
			}{{"durable", d.Durable}, {"static", d.Static}, {"virtual", d.Virtual}, {"remote full", d.Blocked}} {
				if note.set {
					notes = append(notes, note.text)
				}
			}
			t.Row(b.ID, d.Destination, d.Consumers, d.Hops, strings.Join(notes, ", "), d.Selector)
		}
	}
}

func newReleaseCommand(conn *remote.Flags, out *output.Printer) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release ID",
		Short: "Return a bridge's transfers in doubt to their queues",
		Long: `Return a bridge's transfers in doubt to their queues, and clear a halt.

The other broker may have stored some of them, and those are then delivered twice.
If it will come back, wait: the bridge settles them by itself.`,
		Example: `  skein bridges release ID
  skein bridges release ID --forget --yes`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: conn.CompleteBridges,
	}
	forget := cmd.Flags().Bool("forget", false, "the other broker is gone for good: also drop its durable demand and the topic messages kept for it")
	yes := output.AddYesFlag(cmd)
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
		question := "Released messages may be delivered twice. Release them?"
		if *forget {
			question = "Released messages may be delivered twice, and topic messages kept for that broker are deleted. Go ahead?"
		}
		if err := output.Confirm(cmd, *yes, question); err != nil {
			return err
		}
		var released adminapi.Released
		if err := c.Post(cmd.Context(), adminapi.PathRelease, adminapi.ReleaseRequest{Bridge: args[0], Forget: *forget}, &released); err != nil {
			return err
		}
		return out.Print(released, func(t *output.Text) { t.Line("Released %s.", output.Count(released.Transfers, "transfer")) })
	})
	return cmd
}
