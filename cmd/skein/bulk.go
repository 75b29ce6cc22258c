package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

// purge, move, copy and retry differ only in their words and their path.
func init() {
	register(newPurgeCommand)
	register(newMoveCommand)
	register(newCopyCommand)
	register(newRetryCommand)
}

func newPurgeCommand() *cobra.Command {
	return bulkCommand(adminapi.PathPurge, "Deleted", 1, &cobra.Command{
		Use:   "purge QUEUE",
		Short: "Delete a queue's messages, or some of them",
		Long:  "Delete a queue's messages, or some of them. It asks first. Messages that a consumer holds stay.",
		Example: `  skein purge ORDERS
  skein purge ORDERS --selector "region = 'test'" --yes
  skein purge ORDERS --id ID:app1-40135-1700000000000-1:1:1:1:7`,
		Args: cobra.ExactArgs(1),
	})
}

func newMoveCommand() *cobra.Command {
	return bulkCommand(adminapi.PathMove, "Moved", 2, &cobra.Command{
		Use:   "move QUEUE TO",
		Short: "Move messages to another queue",
		Long:  "Move messages to another queue, each atomically. Messages that a consumer holds stay.",
		Example: `  skein move ORDERS ORDERS.PARKED
  skein move ORDERS ORDERS.WEST --selector "region = 'west'" --limit 1000`,
		Args: cobra.ExactArgs(2),
	})
}

func newCopyCommand() *cobra.Command {
	return bulkCommand(adminapi.PathCopy, "Copied", 2, &cobra.Command{
		Use:     "copy QUEUE TO",
		Short:   "Copy messages to another queue",
		Example: "  skein copy ActiveMQ.DLQ DEBUG --limit 10",
		Args:    cobra.ExactArgs(2),
	})
}

func newRetryCommand() *cobra.Command {
	return bulkCommand(adminapi.PathRetry, "Retried", 1, &cobra.Command{
		Use:   "retry [QUEUE]",
		Short: "Return dead letters to where they came from",
		Long:  "Return dead letters to where they came from. QUEUE is ActiveMQ.DLQ unless given. A message with no original destination stays.",
		Example: `  skein retry
  skein retry DLQ.ORDERS --limit 10`,
		Args: cobra.MaximumNArgs(1),
	})
}

func bulkCommand(path, verb string, queues int, cmd *cobra.Command) *cobra.Command {
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	cmd.ValidArgsFunction = conn.CompleteDestinations("queue", queues)
	request := adminapi.BulkRequest{Destination: "ActiveMQ.DLQ"}
	cmd.Flags().StringVar(&request.Selector, "selector", "", "only what matches this JMS `selector`")
	cmd.Flags().StringArrayVar(&request.IDs, "id", nil, "only the message with this `ID`; may be repeated")
	cmd.Flags().IntVar(&request.Limit, "limit", 0, "at most `N` messages (default all)")
	var yes *bool
	if path == adminapi.PathPurge {
		yes = output.AddYesFlag(cmd)
	}
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
		if cmd.Flags().Changed("selector") && request.Selector == "" { // most likely a shell variable that is not set
			return adminapi.Errorf(adminapi.CodeInvalid, "--selector is empty; leave it out to choose every message")
		}
		if len(args) > 0 {
			request.Destination = args[0]
		}
		if len(args) > 1 {
			request.To = args[1]
		}
		if yes != nil && !*yes {
			if err := confirmPurge(cmd, c, request); err != nil {
				return err
			}
		}
		progress := output.NewProgress(cmd)
		last, err := c.Bulk(cmd.Context(), path, request, func(p adminapi.Progress) { progress.Update("%s %d of up to %d", verb, p.Done, p.Of) })
		progress.Close()
		switch {
		case last.Error != nil:
			return fmt.Errorf("stopped after %s: %w", output.Count(last.Done, "message"), err)
		case errors.Is(err, context.Canceled):
			return fmt.Errorf("interrupted after at least %s (%w)", output.Count(last.Done, "message"), err)
		case err != nil:
			return err
		}
		return out.Print(last, func(t *output.Text) { t.Line("%s %s.", verb, output.Count(last.Done, "message")) })
	})
	return cmd
}

func confirmPurge(cmd *cobra.Command, c *remote.Client, request adminapi.BulkRequest) error {
	queue, err := c.Destination(cmd.Context(), request.Destination)
	if err != nil {
		return err
	}
	which := "all"
	if request.Selector != "" || len(request.IDs) > 0 || request.Limit > 0 {
		which = "the chosen ones"
	}
	return output.Confirm(cmd, false, fmt.Sprintf("%s holds %s. Delete %s?", queue.Destination, output.Count(queue.Depth, "message"), which))
}
