package main

import (
	"net/url"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() { register(newExplainCommand) }

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain DESTINATION",
		Short: "Say why a destination's messages are not moving",
		Long: `Say why a destination's messages are not moving, from the state of its consumers,
selectors, limits and bridges. It exits with 6 if something is stuck.`,
		Example: `  skein explain queue://ORDERS
  skein explain topic://PRICES --json | jq -r '.findings[].reason'`,
		Args: cobra.ExactArgs(1),
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	cmd.ValidArgsFunction = conn.CompleteDestinations("", 1)
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
		var answer adminapi.Explanation
		if err := c.Get(cmd.Context(), adminapi.PathExplain, url.Values{"destination": args}, &answer); err != nil {
			return err
		}
		err := out.Print(answer, func(t *output.Text) {
			t.Line("%s", answer.Summary)
			for _, finding := range answer.Findings {
				t.Line("  %-8s %s", finding.Severity, finding.Text)
				if finding.Remedy != "" && finding.Severity == adminapi.SeverityBlocked {
					t.Line("  %-8s %s", "", finding.Remedy)
				}
			}
		})
		if err == nil && answer.Stuck {
			return remote.ErrStuck
		}
		return err
	})
	return cmd
}
