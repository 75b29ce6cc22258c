package raftstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/archive"
	"github.com/skeinmq/skein/raftstore/internal/state"
)

// ErrNotBackup means that a stream is not a whole, unaltered backup.
var ErrNotBackup = archive.ErrInvalid

// Backup writes a copy of the state as it is at one point of the log, while
// commits go on. On the master it holds all that was confirmed before the call.
func (s *Store) Backup(ctx context.Context, w io.Writer) error {
	st := s.data.state.Load()
	if st == nil {
		return errors.New("a witness holds no messages: take the backup from the master")
	}
	if _, err := st.Flush(); err != nil {
		return fmt.Errorf("flush for a backup: %w", err)
	}
	c, err := s.data.checkpoint(st)
	if err != nil {
		return err
	}
	return errors.Join(c.pack(cancellable{ctx, w}), c.remove())
}

type cancellable struct {
	ctx context.Context
	w   io.Writer
}

func (c cancellable) Write(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.w.Write(p)
}

// VerifyBackup reads a backup to its end, and checks that it is whole.
func VerifyBackup(r io.Reader) error { return archive.Verify(r) }

// Restore makes dir, which must be new or empty, a data directory with a backup's
// contents, and returns how much that is. The directory has no identity, so the
// node that opens it founds a new broker: to its bridges' peers it is a stranger,
// and no receipt that they hold can be taken for one of its own.
func Restore(dir string, backup io.Reader) (store.Usage, error) {
	return restore(directory{vfs.Default, dir}, backup)
}

func restore(d directory, backup io.Reader) (usage store.Usage, err error) {
	if err := d.checkEmpty(); err != nil {
		return usage, err
	}
	lock, err := lockDir(d.fs, d.path)
	if err != nil {
		return usage, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := d.checkEmpty(); err != nil { // a node may have come and gone meanwhile
		return usage, err
	}
	if usage, err = d.unpack(backup); err != nil {
		names, _ := d.contents() // whatever is left makes a second try refuse the directory
		for _, name := range names {
			err = errors.Join(err, d.fs.RemoveAll(d.join(name)))
		}
	}
	return usage, err
}

func (d directory) checkEmpty() error {
	names, _ := d.fs.List(d.path) // what cannot be listed cannot be locked either
	slices.Sort(names)
	for _, name := range names {
		if name != lockFile && name != "lost+found" {
			return fmt.Errorf("%s is not empty (it holds %q), and a restore overwrites nothing: give --data a new directory", d.path, name)
		}
	}
	return nil
}

// unpack writes the format file last, so that no node starts from half a restore.
func (d directory) unpack(backup io.Reader) (store.Usage, error) {
	path := d.join(stateName(1))
	if err := archive.Unpack(d.fs, path, backup); err != nil {
		return store.Usage{}, err
	}
	st, err := state.Open(state.Options{
		FS: d.fs, Dir: path, Logger: slog.New(slog.DiscardHandler),
		OverlayBytes: defaultSizes.overlay, GarbageBytes: defaultSizes.garbage, Fail: func(error) {},
	})
	if err != nil {
		return store.Usage{}, err
	}
	usage, at := st.Usage(), st.Position()
	if err := st.Close(); err != nil {
		return usage, err
	}
	if err := d.createAround(manifest{Index: at.Index, Term: at.Term, State: 1, Applied: at.Index}); err != nil {
		return usage, err
	}
	return usage, d.writeFormat()
}
