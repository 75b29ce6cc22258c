package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/describe"
	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/node/client"
)

func init() { register(newReceiveCommand) }

// receiveFlags are shared by receive and watch.
type receiveFlags struct {
	connection *clientFlags
	options    client.ConsumeOptions
	count      int
	idle       time.Duration
	asJSON     bool
}

func addReceiveFlags(cmd *cobra.Command) *receiveFlags {
	f, set := &receiveFlags{connection: addClientFlags(cmd)}, cmd.Flags()
	set.IntVarP(&f.count, "count", "n", 0, "stop after this many messages; 0 goes on until Ctrl-C")
	set.DurationVar(&f.idle, "timeout", 0, "stop when nothing has come for this long; a failure if --count is not reached")
	set.StringVar(&f.options.Selector, "selector", "", "a JMS `selector`")
	set.BoolVar(&f.asJSON, "json", false, "print each message, with its headers, as one line of JSON")
	return f
}

func newReceiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "receive DESTINATION",
		Short: "Consume messages and print their bodies",
		Long:  "Print each message's body on a line, and then acknowledge it. A bare name is a queue.",
		Example: `  skein receive ORDERS --count 1
  skein receive 'topic://PRICES.>' --selector "currency = 'EUR'" --json
  skein receive topic://PRICES --client-id audit --durable all`,
		Args: cobra.ExactArgs(1),
	}
	f := addReceiveFlags(cmd)
	cmd.Flags().StringVar(&f.options.DurableName, "durable", "", "`name` of a durable subscription; needs --client-id")
	raw := cmd.Flags().Bool("raw", false, "write bodies as they are, with no line end and no escapes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.options.DurableName != "" && !strings.HasPrefix(args[0], "topic://") {
			return usageError("--durable is for topics, and %s would be consumed as a queue; write topic://NAME", args[0])
		}
		if *raw {
			return f.receive(cmd, client.Destination(args[0]), describe.Body)
		}
		return f.receive(cmd, client.Destination(args[0]), func(d *client.Delivery) string { return output.Clean(describe.Body(d)) + "\n" })
	}
	return cmd
}

// receive acknowledges a message only after it is written, so a closed pipe loses none.
func (f *receiveFlags) receive(cmd *cobra.Command, from client.Destination, format func(*client.Delivery) string) error {
	if f.count < 0 || f.idle < 0 {
		return usageError("--count and --timeout cannot be negative")
	}
	if f.asJSON {
		format = func(d *client.Delivery) string { return describe.JSON(d) + "\n" }
	}
	f.options.Prefetch = int32(min(f.count, 1000))
	ctx := cmd.Context()
	return f.connection.use(ctx, func(c *client.Client) error {
		consumer, err := c.Consume(ctx, from, f.options)
		if err != nil {
			return err
		}
		for received := 0; f.count == 0 || received < f.count; received++ {
			delivery, err := f.next(ctx, consumer)
			switch {
			case f.count == 0 && (ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded)) && err != nil:
				return nil
			case errors.Is(err, context.DeadlineExceeded):
				return fmt.Errorf("received %d of %d messages, and then none for %s", received, f.count, f.idle)
			case err != nil:
				return err
			}
			if _, err := fmt.Fprint(cmd.OutOrStdout(), format(delivery)); err != nil {
				return err
			}
			if err := delivery.AckAsync(); err != nil && !errors.Is(err, client.ErrInterrupted) {
				return err
			}
		}
		return nil
	})
}

func (f *receiveFlags) next(ctx context.Context, consumer *client.Consumer) (*client.Delivery, error) {
	if f.idle == 0 {
		return consumer.Receive(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, f.idle)
	defer cancel()
	return consumer.Receive(ctx)
}
