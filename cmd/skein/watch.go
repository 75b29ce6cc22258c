package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/describe"
	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/message"
)

func init() { register(newWatchCommand) }

func newWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [ADVISORY...]",
		Short: "Print advisories, one line each",
		Long: `Print the broker's present state and then its advisories as they are raised, through failovers.
An ADVISORY is what follows "ActiveMQ.Advisory." in a topic's name, and takes in all below it.`,
		Example: `  skein watch
  skein watch MasterBroker NetworkBridge
  skein watch Consumer.Queue.ORDERS --selector 'consumerCount = 0'`,
	}
	f := addReceiveFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return f.receive(cmd, advisoryTopics(args), func(d *client.Delivery) string {
			return time.Now().Format("15:04:05.000 ") + output.Clean(describe.Advisory(d)) + "\n"
		})
	}
	return cmd
}

func advisoryTopics(names []string) client.Destination {
	if len(names) == 0 {
		return client.AllAdvisories
	}
	topics := make([]string, len(names))
	for i, name := range names {
		name = strings.TrimPrefix(strings.TrimPrefix(name, "topic://"), message.AdvisoryPrefix)
		if topics[i] = message.AdvisoryPrefix + name; !strings.HasSuffix(name, ">") {
			topics[i] += ".>"
		}
	}
	return client.Topic(strings.Join(topics, ","))
}
