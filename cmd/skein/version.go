package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
)

func init() { register(newVersionCommand) }

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Long:  "Print this program's version. `skein status` shows a running broker's.",
		Example: `  skein version
  skein version --json`,
		Args: cobra.NoArgs,
	}
	out := output.AddFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		return out.Print(map[string]string{"version": version, "go": runtime.Version(), "platform": platform}, func(t *output.Text) {
			t.Line("skein %s (%s, %s)", version, runtime.Version(), platform)
		})
	}
	return cmd
}
