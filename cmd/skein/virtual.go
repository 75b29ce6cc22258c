package main

import (
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() { register(newVirtualCommand) }

func completeVirtualKind(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return []string{adminapi.CompositeQueue, adminapi.CompositeTopic, adminapi.VirtualTopic}, cobra.ShellCompDirectiveNoFileComp
}

func newVirtualCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "virtual",
		Short: "List, add and remove virtual destinations",
		Long:  "List, add and remove virtual destinations. Changes are replicated, and survive a restart and a failover.",
		Example: `  skein virtual list
  skein virtual add compositeQueue ORDERS --to queue://BILLING --to topic://AUDIT
  skein virtual remove compositeQueue ORDERS`,
		Args: cobra.NoArgs,
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, _ []string) error {
		list, err := remote.List[adminapi.VirtualDestination](cmd.Context(), c, adminapi.PathVirtual, nil, 0)
		if err != nil {
			return err
		}
		return out.Print(list, func(t *output.Text) { printVirtual(t, list) })
	})
	cmd.AddCommand(
		&cobra.Command{Use: "list", Short: "List the virtual destinations in force", Example: "  skein virtual list", Args: cobra.NoArgs, RunE: cmd.RunE},
		newVirtualAddCommand(conn, out),
		&cobra.Command{
			Use:               "remove KIND NAME",
			Short:             "Remove a virtual destination that was added at run time",
			Example:           "  skein virtual remove compositeQueue ORDERS",
			Args:              cobra.ExactArgs(2),
			ValidArgsFunction: completeVirtualKind,
			RunE: conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
				var done adminapi.Done
				if err := c.Delete(cmd.Context(), adminapi.PathVirtual, url.Values{"kind": {args[0]}, "name": {args[1]}}, &done); err != nil {
					return err
				}
				return out.Done(done)
			}),
		})
	return cmd
}

func printVirtual(t *output.Text, list []adminapi.VirtualDestination) {
	t.Row("KIND", "NAME", "SOURCE", "GOES TO")
	for _, v := range list {
		var targets []string
		if v.Kind == adminapi.VirtualTopic {
			targets = append(targets, "queue://"+v.Prefix+v.Name+v.Postfix)
		} else if v.ForwardOnly != nil && !*v.ForwardOnly {
			targets = append(targets, "itself")
		}
		for _, to := range v.ForwardTo {
			if to.Selector != "" {
				to.Destination += " where " + to.Selector
			}
			targets = append(targets, to.Destination)
		}
		source := "configuration"
		if v.Runtime {
			source = "added"
		}
		if v.Dormant != "" {
			targets = []string{"not in force: " + v.Dormant}
		}
		t.Row(v.Kind, v.Name, source, strings.Join(targets, "; "))
	}
}

func newVirtualAddCommand(conn *remote.Flags, out *output.Printer) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add KIND NAME",
		Short: "Add a compositeQueue, a compositeTopic or a virtualTopic",
		Example: `  skein virtual add compositeQueue ORDERS --to queue://BILLING --to topic://AUDIT
  skein virtual add compositeTopic PRICES --to "queue://BIG where amount > 1000" --forward-only=false
  skein virtual add virtualTopic 'EVENTS.>' --prefix 'Reader.*.'`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeVirtualKind,
	}
	var v adminapi.VirtualDestination
	targets := cmd.Flags().StringArray("to", nil, "a composite's `target`, optionally followed by \" where SELECTOR\"; may be repeated")
	forwardOnly := cmd.Flags().Bool("forward-only", true, "a composite keeps no copy itself")
	cmd.Flags().StringVar(&v.Prefix, "prefix", "", "what a virtual topic's consumer queues begin with (default \"Consumer.*.\")")
	cmd.Flags().StringVar(&v.Postfix, "postfix", "", "what they end with")
	cmd.Flags().BoolVar(&v.SelectorAware, "selector-aware", false, "skip a consumer queue where no selector matches")
	cmd.Flags().BoolVar(&v.Local, "local", false, "leave out messages that came over a bridge")
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
		v.Kind, v.Name = args[0], args[1]
		if cmd.Flags().Changed("forward-only") {
			v.ForwardOnly = forwardOnly
		}
		for _, target := range *targets {
			destination, selector, _ := strings.Cut(target, " where ")
			v.ForwardTo = append(v.ForwardTo, adminapi.Forward{Destination: strings.TrimSpace(destination), Selector: selector})
		}
		var done adminapi.Done
		if err := c.Post(cmd.Context(), adminapi.PathVirtual, v, &done); err != nil {
			return err
		}
		return out.Done(done)
	})
	return cmd
}
