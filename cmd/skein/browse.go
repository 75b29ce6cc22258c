package main

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() { register(newBrowseCommand) }

func newBrowseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "browse QUEUE",
		Short: "Show a queue's messages without consuming them",
		Example: `  skein browse ORDERS
  skein browse ActiveMQ.DLQ --full --limit 1
  skein browse ORDERS --selector "region = 'west'" --json`,
		Args: cobra.ExactArgs(1),
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	cmd.ValidArgsFunction = conn.CompleteDestinations("queue", 1)
	selector := cmd.Flags().String("selector", "", "show only what matches this JMS `selector`")
	limit := cmd.Flags().Uint32("limit", 50, "show at most `N`; 0 is all")
	full := cmd.Flags().Bool("full", false, "show headers, properties and bodies instead of a table")
	bodyBytes := cmd.Flags().Uint32("body-bytes", 64<<10, "fetch at most `N` bytes of each body")
	cmd.RunE = conn.Run(func(cmd *cobra.Command, c *remote.Client, args []string) error {
		query := url.Values{"destination": args, "selector": {*selector}, "bodyBytes": {strconv.Itoa(int(*bodyBytes))}}
		progress := output.NewProgress(cmd)
		list, more, err := c.Browse(cmd.Context(), query, int(*limit), func(found int) { progress.Update("searching; %d found", found) })
		progress.Close()
		if err != nil {
			return err
		}
		return out.Print(list, func(t *output.Text) {
			if *full {
				for _, m := range list {
					printFullMessage(t, m)
				}
			} else {
				printMessageTable(t, list)
			}
			if more {
				t.Line("There may be more; raise --limit.")
			}
		})
	})
	return cmd
}

func printMessageTable(t *output.Text, list []adminapi.Message) {
	t.Row("ID", "AGE", "PRIORITY", "REDELIVERIES", "TYPE", "SIZE", "BODY")
	for _, m := range list {
		t.Row(m.ID, output.Age(m.Timestamp), m.Priority, m.Redeliveries, m.Type, output.Bytes(int64(m.Size)), bodyPreview(m))
	}
}

func bodyPreview(m adminapi.Message) string {
	if m.Encoding != "text" {
		return "(binary)"
	}
	return output.Shorten(strings.Join(strings.Fields(m.Body), " "), 60)
}

func printFullMessage(t *output.Text, m adminapi.Message) {
	stamp := func(at time.Time) string {
		if at.IsZero() {
			return ""
		}
		return at.Format(time.RFC3339Nano)
	}
	for _, header := range [][2]string{
		{"JMSMessageID", m.ID}, {"JMSDestination", m.Destination}, {"Original destination", m.OriginalDestination},
		{"JMSTimestamp", stamp(m.Timestamp)}, {"JMSExpiration", stamp(m.Expires)}, {"JMSPriority", strconv.Itoa(m.Priority)},
		{"JMSCorrelationID", m.CorrelationID}, {"JMSReplyTo", m.ReplyTo}, {"JMSType", m.JMSType}, {"JMSXGroupID", m.Group},
		{"Persistent", output.YesNo(m.Persistent)}, {"Redeliveries", strconv.Itoa(m.Redeliveries)}, {"In flight", output.YesNo(m.InFlight)},
	} {
		if header[1] != "" {
			t.Row(header[0], header[1])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		t.Row(name, m.Properties[name])
	}
	t.Row("Body", m.Type+", "+output.Bytes(int64(m.Size))+", shown as "+m.Encoding)
	for line := range strings.Lines(m.Body) {
		t.Line("  %s", strings.TrimRight(line, "\r\n"))
	}
	if m.Truncated {
		t.Line("  (cut short; raise --body-bytes)")
	}
	t.Line("")
}
