// Command skein is a clustered message broker, and the tools to use and operate it.
// Each subcommand has one file, which holds its flags and wiring only.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
)

// version is set when a release is linked.
var version = "dev"

var subcommands []func() *cobra.Command

// register adds a subcommand. Each file calls it from its init function.
func register(newCommand func() *cobra.Command) { subcommands = append(subcommands, newCommand) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := execute(ctx, newRootCommand())
	if err != nil && !errors.Is(err, remote.ErrStuck) { // explain has said why
		text := strings.ReplaceAll(strings.TrimPrefix(err.Error(), "skein: "), context.Canceled.Error(), "interrupted")
		for line := range strings.Lines("skein: " + text) {
			fmt.Fprintln(os.Stderr, output.Clean(strings.TrimSuffix(line, "\n")))
		}
	}
	os.Exit(remote.ExitCode(err))
}

// sections order the help. A command that none names is listed after them.
var sections = []struct{ title, commands string }{
	{"Run a broker:", "dev run config tls follow"},
	{"Use it:", "send receive watch"},
	{"Look into it:", "status explain queues topics browse connections consumers subscriptions scheduled bridges health"},
	{"Change it:", "purge move copy retry virtual cluster backup restore"},
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "skein",
		Short: "A clustered message broker for applications written for ActiveMQ",
		Example: `  skein dev                      two bridged sites on this machine
  skein run --config activemq.xml
  skein send ORDERS 'hello'
  skein explain queue://ORDERS`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	for _, newCommand := range subcommands {
		root.AddCommand(newCommand())
	}
	for _, section := range sections {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range root.Commands() {
			if slices.Contains(strings.Fields(section.commands), cmd.Name()) {
				cmd.GroupID = section.title
			}
		}
	}
	return root
}

// execute marks as a usage error whatever fails before a command's own code begins.
func execute(ctx context.Context, root *cobra.Command) error {
	began := false
	var wrap func(*cobra.Command)
	wrap = func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				began = true
				return run(cmd, args)
			}
		}
		for _, sub := range cmd.Commands() {
			wrap(sub)
		}
	}
	wrap(root)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !began && !errors.Is(err, context.Canceled) {
		// Cobra indents its suggestions with tabs, which would be printed as escapes.
		return usageError("%s\nSee `%s --help`.", strings.ReplaceAll(strings.TrimSpace(err.Error()), "\t", "  "), cmd.CommandPath())
	}
	return err
}

func usageError(format string, args ...any) error {
	return adminapi.Errorf(adminapi.CodeInvalid, format, args...)
}
