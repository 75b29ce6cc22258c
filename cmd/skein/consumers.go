package main

import (
	"cmp"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() { register(newConsumersCommand) }

func newConsumersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consumers [DESTINATION]",
		Short: "List consumers, and why each is not receiving",
		Example: `  skein consumers
  skein consumers topic://PRICES`,
		Args: cobra.MaximumNArgs(1),
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	cmd.ValidArgsFunction = conn.CompleteDestinations("", 1)
	all := cmd.Flags().Bool("all", false, "include those of advisory topics")
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
		query := url.Values{"destination": args, "all": {strconv.FormatBool(*all)}}
		list, err := remote.List[adminapi.Consumer](cmd.Context(), c, adminapi.PathConsumers, query, 0)
		if err != nil {
			return err
		}
		return out.Print(list, func(t *output.Text) {
			t.Row("DESTINATION", "CLIENT", "BRIDGE", "PREFETCH", "IN FLIGHT", "ACKNOWLEDGED", "SELECTOR", "STALLED BECAUSE")
			for _, each := range list {
				t.Row(each.Destination, cmp.Or(each.ClientID, each.Connection), output.YesNo(each.Network),
					each.Prefetch, each.InFlight, each.Acknowledged, each.Selector, each.Stall)
			}
		})
	})
	return cmd
}
