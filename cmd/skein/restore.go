package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/raftstore"
)

func init() { register(newRestoreCommand) }

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a new broker's data directory from a backup",
		Long: `Make a new broker's data directory from a backup; "-" is standard input.

The directory must be new or empty. The broker that starts from it has a new
identity and one node. Other nodes join it with empty directories.`,
		Example: `  skein restore east.skein --data /var/lib/skein
  skein run --data /var/lib/skein`,
		Args: cobra.ExactArgs(1),
	}
	out := output.AddFlags(cmd)
	dir := cmd.Flags().String("data", cmp.Or(os.Getenv("SKEIN_DATA"), "data"), "the data directory to make")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		stream := &meteredReader{Reader: cmd.InOrStdin(), progress: output.NewProgress(cmd)}
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			stream.Reader = file
		}
		usage, err := raftstore.Restore(*dir, stream)
		stream.progress.Close()
		if err != nil {
			return fmt.Errorf("restore %s: %w", args[0], err)
		}
		return out.Print(map[string]any{"data": *dir, "messages": usage.Bodies, "bytes": usage.Bytes}, func(t *output.Text) {
			t.Line("Restored %s (%s) into %s.", output.Count(usage.Bodies, "message"), output.Bytes(usage.Bytes), *dir)
			t.Line("Start the new broker with: skein run --data %s", *dir)
		})
	}
	return cmd
}
