// Command skein is a clustered message broker, and the tools to use and operate it.
// Each subcommand has one file, which holds its flags and wiring only.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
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
		for line := range strings.Lines("skein: " + strings.TrimPrefix(err.Error(), "skein: ")) {
			fmt.Fprintln(os.Stderr, output.Clean(strings.TrimSuffix(line, "\n")))
		}
	}
	os.Exit(remote.ExitCode(err))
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
		return usageError("%v; see `%s --help`", strings.TrimSpace(err.Error()), cmd.CommandPath())
	}
	return err
}

func usageError(format string, args ...any) error {
	return adminapi.Errorf(adminapi.CodeInvalid, format, args...)
}
