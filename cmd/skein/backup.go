package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/raftstore"
)

func init() { register(newBackupCommand) }

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a consistent copy of a running broker",
		Long: `Save a consistent copy of a running broker, which goes on serving meanwhile.

The copy holds all that the broker had confirmed when the command began. FILE
appears only once the copy is whole and checked; "-" is standard output.`,
		Example: `  skein backup east.skein
  skein backup --admin east-1:8161 - | gzip > east.skein.gz`,
		Args: cobra.ExactArgs(1),
	}
	conn, out := remote.AddFlags(cmd), output.AddFlags(cmd)
	force := cmd.Flags().Bool("force", false, "replace FILE if it exists")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := args[0]
		if _, err := os.Lstat(path); err == nil && !*force && path != "-" {
			return usageError("%s exists: name another file, or give --force", path)
		}
		client, err := conn.Client()
		if err != nil {
			return err
		}
		body, err := client.Open(cmd.Context(), http.MethodGet, adminapi.PathBackup, nil, nil)
		if err != nil {
			return err
		}
		defer body.Close()
		stream := &meteredReader{Reader: body, progress: output.NewProgress(cmd)}
		save := func(w io.Writer) error {
			defer stream.progress.Close()
			if err := raftstore.VerifyBackup(io.TeeReader(stream, w)); err != nil {
				return fmt.Errorf("the backup from %s failed: %w", client.URL(), err)
			}
			return nil
		}
		if path == "-" {
			return save(cmd.OutOrStdout())
		}
		if err := writeWhole(path, save); err != nil {
			return err
		}
		return out.Print(map[string]any{"file": path, "bytes": stream.bytes}, func(t *output.Text) {
			t.Line("Saved %s to %s.", output.Bytes(stream.bytes), path)
		})
	}
	return cmd
}

// writeWhole gives path its contents only if write succeeds, and durably.
func writeWhole(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-*")
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // not every system can sync a directory
		return dir.Close()
	}
	return nil
}

type meteredReader struct {
	io.Reader
	progress *output.Progress
	bytes    int64
}

func (r *meteredReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.bytes += int64(n)
	r.progress.Update("%s copied", output.Bytes(r.bytes))
	return n, err
}
