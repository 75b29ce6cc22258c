package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/remote"
)

func init() { register(newHealthCommand) }

func newHealthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Check that a node is alive, for a container's health check",
		Long: `Check that a node is alive. It needs no credentials, never follows a slave to
the master, and exits only with 0 or 1, as container engines expect.`,
		Example: `  skein health
  skein health --ready --admin 127.0.0.1:8162`,
		Args: cobra.NoArgs,
	}
	conn := remote.AddFlags(cmd)
	ready := cmd.Flags().Bool("ready", false, "succeed only on a master that serves clients")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		path, verdict := "/healthz", "alive"
		if *ready {
			path, verdict = "/readyz", "ready"
		}
		c, err := conn.Client()
		if err == nil {
			err = c.Probe(cmd.Context(), path)
		}
		if err != nil {
			return errors.New(err.Error()) // without its code, which would choose another exit code
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), verdict)
		return err
	}
	return cmd
}
