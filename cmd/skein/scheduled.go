package main

import (
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() { register(newScheduledCommand) }

func newScheduledCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "scheduled",
		Short:   "List and remove messages that wait for their time",
		Long:    "List the 500 scheduled messages that are due first.",
		Example: "  skein scheduled",
		Args:    cobra.NoArgs,
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, _ []string) error {
		list, err := remote.List[adminapi.Scheduled](cmd.Context(), c, adminapi.PathScheduled, nil, 0)
		if err != nil {
			return err
		}
		return out.Print(list, func(t *output.Text) {
			t.Row("DUE", "DESTINATION", "ID", "BODY")
			for _, s := range list {
				t.Row(s.Due.Format(time.RFC3339), s.Message.Destination, s.Message.ID, bodyPreview(s.Message))
			}
		})
	})

	remove := &cobra.Command{
		Use:   "remove",
		Short: "Remove scheduled messages, with their repeats",
		Example: `  skein scheduled remove --id ID:app1-40135-1700000000000-1:1:1:1:7
  skein scheduled remove --destination queue://REMINDERS --yes`,
		Args: cobra.NoArgs,
	}
	id := remove.Flags().String("id", "", "the message with this `ID`")
	destination := remove.Flags().String("destination", "", "all that are bound for this `destination`")
	remove.MarkFlagsOneRequired("id", "destination")
	yes := output.AddYesFlag(remove)
	remove.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, _ []string) error {
		if err := output.Confirm(cmd, *yes, "They will never be delivered. Remove them?"); err != nil {
			return err
		}
		var done adminapi.Done
		if err := c.Delete(cmd.Context(), adminapi.PathScheduled, url.Values{"id": {*id}, "destination": {*destination}}, &done); err != nil {
			return err
		}
		return out.Done(done)
	})
	cmd.AddCommand(remove)
	return cmd
}
