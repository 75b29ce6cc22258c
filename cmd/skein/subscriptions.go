package main

import (
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() { register(newSubscriptionsCommand) }

func newSubscriptionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "subscriptions [FILTER]",
		Short: "List and remove durable subscriptions",
		Example: `  skein subscriptions
  skein subscriptions PRICES`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
		list, err := remote.List[adminapi.Subscription](cmd.Context(), c, adminapi.PathSubscriptions, url.Values{"filter": args}, 0)
		if err != nil {
			return err
		}
		return out.Print(list, func(t *output.Text) {
			t.Row("CLIENT ID", "NAME", "TOPIC", "ACTIVE", "DEPTH", "ENQUEUED", "DEQUEUED", "SELECTOR")
			for _, s := range list {
				t.Row(s.ClientID, s.Name, s.Destination, output.YesNo(s.Active), s.Depth, s.Enqueued, s.Dequeued, s.Selector)
			}
		})
	})

	remove := &cobra.Command{
		Use:               "remove NAME",
		Short:             "Remove a subscription that has no consumer, with its messages",
		Example:           "  skein subscriptions remove prices --client-id billing",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	clientID := remove.Flags().String("client-id", "", "the client `ID` that owns it; a shared subscription has none")
	yes := output.AddYesFlag(remove)
	remove.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
		if err := output.Confirm(cmd, *yes, fmt.Sprintf("Remove subscription %s and its messages?", args[0])); err != nil {
			return err
		}
		var done adminapi.Done
		if err := c.Delete(cmd.Context(), adminapi.PathSubscriptions, url.Values{"clientId": {*clientID}, "name": args}, &done); err != nil {
			return err
		}
		return out.Done(done)
	})
	cmd.AddCommand(remove)
	return cmd
}
