package main

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() {
	register(func() *cobra.Command { return newDestinationsCommand("queue") })
	register(func() *cobra.Command { return newDestinationsCommand("topic") })
}

// newDestinationsCommand makes `skein queues` or `skein topics`.
func newDestinationsCommand(kind string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   kind + "s [FILTER]",
		Short: "List, create and remove " + kind + "s",
		Long:  "List " + kind + "s with their depth and rates. FILTER is a part of a name, or a wildcard.",
		Example: fmt.Sprintf(`  skein %[1]ss
  skein %[1]ss 'ORDERS.>'
  skein %[1]ss --sort depth --limit 10
  skein %[1]ss --json | jq -r '.[] | select(.consumers == 0) | .name'`, kind),
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	orders := []string{"name", "depth", "bytes", "consumers", "enqueued", "dequeued", "rate"}
	order := cmd.Flags().String("sort", "name", "`order`: "+strings.Join(orders, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("sort", cobra.FixedCompletions(orders, cobra.ShellCompDirectiveNoFileComp)))
	limit := cmd.Flags().Uint16("limit", 0, "show at most `N` (default all)")
	all := cmd.Flags().Bool("all", false, "include temporary destinations and advisory topics")
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
		query := url.Values{"kind": {kind}, "filter": args, "sort": {*order}, "all": {strconv.FormatBool(*all)}}
		list, err := remote.List[adminapi.Destination](cmd.Context(), c, adminapi.PathDestinations, query, int(*limit))
		if err != nil {
			return err
		}
		return out.Print(list, func(t *output.Text) {
			t.Row("NAME", "DEPTH", "IN FLIGHT", "SIZE", "CONSUMERS", "ENQUEUED", "DEQUEUED", "IN/S", "OUT/S")
			for _, d := range list {
				name := d.Name
				if d.Kind != kind {
					name = d.Destination
				}
				t.Row(name, d.Depth, d.InFlight, output.Bytes(d.Bytes), d.Consumers, d.Enqueued, d.Dequeued, output.Rate(d.EnqueueRate), output.Rate(d.DequeueRate))
			}
		})
	})
	cmd.AddCommand(newCreateDestinationCommand(kind, conn, out), newRemoveDestinationCommand(kind, conn, out))
	return cmd
}

func newCreateDestinationCommand(kind string, conn *remote.Flags, out *output.Printer) *cobra.Command {
	return &cobra.Command{
		Use:               "create NAME",
		Short:             "Create a " + kind,
		Example:           "  skein " + kind + "s create ORDERS",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
			var done adminapi.Done
			if err := c.Post(cmd.Context(), adminapi.PathDestinations, adminapi.DestinationRequest{Destination: qualified(kind, args[0])}, &done); err != nil {
				return err
			}
			return out.Done(done)
		}),
	}
}

func newRemoveDestinationCommand(kind string, conn *remote.Flags, out *output.Printer) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "remove NAME",
		Short:             "Remove a " + kind + " that has no consumer, with its messages",
		Example:           "  skein " + kind + "s remove ORDERS --yes",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: conn.CompleteDestinations(kind, 1),
	}
	yes := output.AddYesFlag(cmd)
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
		d, err := c.Destination(cmd.Context(), qualified(kind, args[0]))
		if err != nil {
			return err
		}
		if err := output.Confirm(cmd, *yes, fmt.Sprintf("Remove %s and its %s?", d.Destination, output.Count(d.Depth, "message"))); err != nil {
			return err
		}
		var done adminapi.Done
		if err := c.Delete(cmd.Context(), adminapi.PathDestinations, url.Values{"destination": {d.Destination}}, &done); err != nil {
			return err
		}
		return out.Done(done)
	})
	return cmd
}

// qualified gives a bare name its scheme.
func qualified(kind, name string) string {
	if strings.Contains(name, "://") {
		return name
	}
	return kind + "://" + name
}
