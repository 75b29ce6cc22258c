package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/bcrypt"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/node"
	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/adminapi"
)

func init() { register(newConfigCommand) }

func newConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Check, convert and reload a configuration file",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newConfigCheckCommand(), newConfigConvertCommand(), newConfigReloadCommand(), newConfigHashCommand())
	return cmd
}

func newConfigCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE",
		Short: "Report every problem in an activemq.xml or a YAML file",
		Long: `Check reads the file, and the users' files and key stores that it names, and opens no socket.
It exits with 0 if the file can run, notices and warnings notwithstanding, and otherwise with 1.`,
		Example: "  skein config check conf/activemq.xml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, problems, err := config.Load(args[0], node.Check)
			if err := printProblems(cmd.OutOrStdout(), args[0], problems, err); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), output.Clean(args[0]), "can run")
			return err
		},
	}
}

func newConfigConvertCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "convert FILE",
		Short: "Print the same configuration as YAML",
		Long: `Convert prints YAML that loads to the same configuration, and its problems on standard error.
A value that comes from a variable is printed as that variable.`,
		Example: "  skein config convert conf/activemq.xml > skein.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			yaml, problems, err := config.Convert(args[0])
			if err := printProblems(cmd.ErrOrStderr(), args[0], problems, err); err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(yaml)
			return err
		},
	}
}

// printProblems lists the problems, and sums up an error that would repeat them.
func printProblems(w io.Writer, path string, problems []config.Problem, err error) error {
	var failures int64
	for _, p := range problems {
		fmt.Fprintln(w, output.Clean(p.String()))
		if p.Severity == config.Error {
			failures++
		}
	}
	if failures > 0 {
		return fmt.Errorf("%s cannot run: %s", path, output.Count(failures, "error"))
	}
	return err
}

func newConfigReloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Make a running node read its configuration file again",
		Long: `Reload does what SIGHUP does, and shows the outcome. A bad file leaves the running configuration in force.
Each node reads its own file, so reload every node of a broker.`,
		Example: "  skein config reload --admin 127.0.0.1:8161",
		Args:    cobra.NoArgs,
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := conn.Client()
		if err != nil {
			return err
		}
		var reload adminapi.Reload
		if err := c.Post(cmd.Context(), adminapi.PathReload, nil, &reload); err != nil {
			return err
		}
		return out.Print(reload, func(t *output.Text) {
			for _, notice := range reload.Notices {
				t.Line("%s", notice)
			}
			if len(reload.Applied) == 0 {
				t.Line("Reloaded.")
			} else {
				t.Line("Reloaded. Now in force: %s.", strings.Join(reload.Applied, ", "))
			}
			if len(reload.NeedsRestart) > 0 {
				t.Line("Waiting for a restart: %s.", strings.Join(reload.NeedsRestart, ", "))
			}
		})
	}
	return cmd
}

func newConfigHashCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "hash",
		Short:   "Print the bcrypt hash of the password on standard input",
		Example: `  read -rs password && printf %s "$password" | skein config hash`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			input, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), 1024))
			if err != nil {
				return err
			}
			password := strings.TrimRight(string(input), "\r\n")
			if password == "" {
				return errors.New("the password is empty; give it on standard input")
			}
			hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", hash)
			return err
		},
	}
}
