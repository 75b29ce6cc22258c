package main

import (
	"net/url"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() { register(newConnectionsCommand) }

func newConnectionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connections [FILTER]",
		Short: "List and close client connections",
		Long:  "List connections, oldest first. FILTER is a part of an ID, a client ID, a user, an address or a protocol.",
		Example: `  skein connections
  skein connections 10.0.4.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
		list, err := remote.List[adminapi.Connection](cmd.Context(), c, adminapi.PathConnections, url.Values{"filter": args}, 0)
		if err != nil {
			return err
		}
		return out.Print(list, func(t *output.Text) {
			t.Row("ID", "CLIENT ID", "USER", "PROTOCOL", "ADDRESS", "AGE", "CONSUMERS", "PRODUCERS")
			for _, each := range list {
				t.Row(each.ID, each.ClientID, each.User, each.Protocol, each.Address, output.Age(each.Since), each.Consumers, each.Producers)
			}
		})
	})
	cmd.AddCommand(&cobra.Command{
		Use:               "close ID",
		Short:             "Close a connection; what it has not acknowledged is delivered again",
		Example:           "  skein connections close ID:app1-40135-1700000000000-1:1",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
			var done adminapi.Done
			if err := c.Delete(cmd.Context(), adminapi.PathConnections, url.Values{"id": args}, &done); err != nil {
				return err
			}
			return out.Done(done)
		}),
	})
	return cmd
}
