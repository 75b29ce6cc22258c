package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/node/client"
)

func init() { register(newSendCommand) }

const (
	maxInputBytes = 1 << 30 // of one message from standard input
	sendsInFlight = 1000
)

type sendFlags struct {
	template       client.Message
	replyTo        string
	properties     []string
	priority       uint32
	count          int
	ttl, delay     time.Duration
	lines, asBytes bool
}

func newSendCommand() *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send DESTINATION [TEXT...]",
		Short: "Send messages, and wait until they are confirmed",
		Long:  "Send one persistent message for each TEXT, or standard input if there is none. A bare name is a queue.",
		Example: `  skein send ORDERS 'order 17' --property region=EU
  skein send topic://PRICES < quote.json
  seq 1000 | skein send ORDERS --lines`,
		Args: cobra.MinimumNArgs(1),
	}
	connection, out, set := addClientFlags(cmd), output.AddFlags(cmd), cmd.Flags()
	set.StringArrayVarP(&f.properties, "property", "p", nil, "a string property, as `NAME=VALUE`; may be repeated")
	set.IntVarP(&f.count, "count", "n", 1, "how many times to send each message")
	set.BoolVar(&f.lines, "lines", false, "send each line of standard input as a message")
	set.BoolVar(&f.asBytes, "bytes", false, "send bytes messages in place of text")
	set.BoolVar(&f.template.NonPersistent, "non-persistent", false, "do not store the messages")
	set.Uint32Var(&f.priority, "priority", 4, "from 0 to 9")
	set.DurationVar(&f.ttl, "ttl", 0, "how long the messages may wait for a consumer")
	set.DurationVar(&f.delay, "delay", 0, "how long the broker holds the messages back")
	set.StringVar(&f.template.GroupID, "group", "", "the JMSXGroupID")
	set.StringVar(&f.template.Type, "type", "", "the JMSType")
	set.StringVar(&f.template.CorrelationID, "correlation-id", "", "the JMSCorrelationID")
	set.StringVar(&f.replyTo, "reply-to", "", "the `destination` for replies")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.lines && len(args) > 1 {
			return usageError("--lines reads standard input; leave out either it or the TEXT")
		}
		if err := f.complete(); err != nil {
			return err
		}
		return connection.use(cmd.Context(), func(c *client.Client) error {
			sent, err := f.send(cmd.Context(), c, client.Destination(args[0]), f.bodies(cmd.Context(), args[1:], cmd.InOrStdin()))
			if err != nil {
				if sent > 0 {
					cmd.PrintErrf("The first %s had been confirmed.\n", output.Count(sent, "message"))
				}
				return err
			}
			return out.Print(map[string]any{"destination": args[0], "sent": sent}, func(t *output.Text) {
				t.Line("Sent %s to %s.", output.Count(sent, "message"), args[0])
			})
		})
	}
	return cmd
}

func (f *sendFlags) complete() error {
	if f.count < 1 || f.ttl < 0 || f.delay < 0 {
		return usageError("--count, --ttl and --delay must be positive")
	}
	f.template.Priority, f.template.ReplyTo, f.template.Properties = &f.priority, client.Destination(f.replyTo), map[string]any{}
	for _, property := range f.properties {
		name, value, found := strings.Cut(property, "=")
		if !found || name == "" {
			return usageError("--property %q has no name and value; write NAME=VALUE", property)
		}
		f.template.Properties[name] = value
	}
	if f.delay > 0 {
		f.template.Properties["AMQ_SCHEDULED_DELAY"] = f.delay.Milliseconds()
	}
	return nil
}

// interruptible ends a read of input when ctx ends. A read of a terminal or a pipe cannot be
// cancelled, so the goroutine that makes it may last until the process exits.
func interruptible(ctx context.Context, input io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, input)
		w.CloseWithError(err)
	}()
	return r
}

func (f *sendFlags) bodies(ctx context.Context, texts []string, input io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		switch {
		case len(texts) > 0:
			for _, text := range texts {
				if !yield(text, nil) {
					return
				}
			}
		case f.lines:
			lines := bufio.NewScanner(interruptible(ctx, input))
			lines.Buffer(nil, maxInputBytes)
			for lines.Scan() && lines.Err() == nil { // after a failed read the last line is not whole
				if !yield(lines.Text(), nil) {
					return
				}
			}
			if err := lines.Err(); err != nil {
				yield("", err)
			}
		default:
			all, err := io.ReadAll(io.LimitReader(interruptible(ctx, input), maxInputBytes+1))
			if len(all) > maxInputBytes {
				err = fmt.Errorf("it holds more than %s; split it", output.Bytes(maxInputBytes))
			}
			yield(string(all), err)
		}
	}
}

// send pipelines the messages, and returns how many were confirmed before the first failure.
func (f *sendFlags) send(ctx context.Context, c *client.Client, to client.Destination, bodies iter.Seq2[string, error]) (sent int64, err error) {
	var waiting []*client.Confirmation
	settle := func(leave int) error {
		for ; len(waiting) > leave; waiting = waiting[1:] {
			if err := waiting[0].Wait(ctx); err != nil {
				return err
			}
			sent++
		}
		return nil
	}
	for body, err := range bodies {
		if err != nil {
			_ = settle(0)
			return sent, fmt.Errorf("read standard input: %w", err)
		}
		if !f.asBytes && !utf8.ValidString(body) {
			_ = settle(0)
			return sent, usageError("%.20q is not UTF-8 text; add --bytes", body)
		}
		for range f.count {
			confirmation, err := c.SendAsync(ctx, to, f.message(body))
			if err != nil {
				_ = settle(0)
				return sent, err
			}
			waiting = append(waiting, confirmation)
			if err := settle(sendsInFlight); err != nil {
				return sent, err
			}
		}
	}
	err = settle(0)
	return sent, err
}

func (f *sendFlags) message(body string) client.Message {
	m := f.template
	if m.Body = body; f.asBytes {
		m.Body = []byte(body)
	}
	if f.ttl > 0 {
		m.Expires = time.Now().Add(f.ttl)
	}
	return m
}
