package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/raftstore"
)

const recoveryRisks = `Node %[1]s will be the only node of broker %[2]s, without: %[3]s.
What may be lost:
  - Messages and transactions that the others confirmed while this node was down or behind.
    A voter of a bare pair has every confirmed message.
  - Acknowledgements of the same time, so those messages are delivered again.
  - The broker's identity. Messages that were crossing a bridge may arrive twice.
The other nodes must stay stopped until their data directories have been emptied.
`

func newClusterRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Force a stopped node into service when the majority is gone for good",
		Long: "Make the node in --data the only voter of its broker, under a new identity.\n" +
			"Stop it first, and start it as usual afterwards. It says what may be lost before it changes anything.",
		Example: "  skein cluster recover --data /var/lib/skein",
		Args:    cobra.NoArgs,
	}
	out := output.AddFlags(cmd)
	data := cmd.Flags().String("data", "", "the surviving node's data `directory` (SKEIN_DATA; default ./data)")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var survivor raftstore.Survivor
		err := raftstore.Recover(cmp.Or(*data, os.Getenv("SKEIN_DATA"), "data"), func(found raftstore.Survivor) error {
			survivor = found
			others := cmp.Or(strings.Join(found.Peers, ", "), "no other that it knows of")
			fmt.Fprintf(cmd.ErrOrStderr(), recoveryRisks, output.Clean(found.Node), output.Clean(found.Broker), output.Clean(others))
			return output.Confirm(cmd, *yes, "Recover from this node?")
		})
		if err != nil {
			return err
		}
		result := map[string]any{"broker": survivor.Broker, "node": survivor.Node, "formerId": survivor.GroupID, "removed": survivor.Peers}
		return out.Print(result, func(t *output.Text) {
			t.Line("Recovered. Start node %s as usual; nodes with empty data directories can then join it.", survivor.Node)
		})
	}
	return cmd
}
