// Package disk is how the store touches files. It is not offered to users.
//
// Invariant: a small file is replaced whole or not at all and is never read
// back altered, and after one failed sync nothing more is written (see [Guard]).
package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/proto/store"
)

// Castagnoli is the polynomial of every checksum in the data directory.
var Castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Damaged returns an error that wraps [store.ErrDamaged] and names the file.
func Damaged(path, format string, args ...any) error {
	return fmt.Errorf("%w: %s: %s", store.ErrDamaged, path, fmt.Sprintf(format, args...))
}

// Exists reports whether path exists. It errs towards yes, so that the caller
// goes on to meet the real error instead of starting afresh.
func Exists(fsys vfs.FS, path string) bool {
	_, err := fsys.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// SyncDir makes the creations, renames and removals in dir durable.
func SyncDir(fsys vfs.FS, dir string) error {
	d, err := fsys.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// MakeDir durably creates dir and any missing parents.
func MakeDir(fsys vfs.FS, dir string) error {
	parent := fsys.PathDir(dir)
	if Exists(fsys, dir) || parent == dir {
		return nil
	}
	if err := MakeDir(fsys, parent); err != nil {
		return err
	}
	if err := fsys.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return SyncDir(fsys, parent)
}

// ReadFile returns the contents of a file.
func ReadFile(fsys vfs.FS, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(f)
	return data, errors.Join(err, f.Close())
}

// ReplaceFile durably and atomically sets the contents of a file.
func ReplaceFile(fsys vfs.FS, path string, data []byte) error {
	next := path + ".new"
	f, err := fsys.Create(next, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := fsys.Rename(next, path); err != nil {
		return err
	}
	return SyncDir(fsys, fsys.PathDir(path))
}

// WriteJSON replaces a file with one line of JSON and one line of checksum.
func WriteJSON(fsys vfs.FS, path string, value any) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return ReplaceFile(fsys, path, fmt.Appendf(nil, "%s\n%s", line, checksumLine(line)))
}

// ReadJSON reads what WriteJSON wrote. A missing file counts as damage.
func ReadJSON(fsys vfs.FS, path string, value any) error {
	data, err := ReadFile(fsys, path)
	if errors.Is(err, fs.ErrNotExist) {
		return Damaged(path, "the file is missing")
	} else if err != nil {
		return err
	}
	line, sum, _ := bytes.Cut(data, []byte("\n"))
	if string(sum) != checksumLine(line) {
		return Damaged(path, "the checksum does not match")
	}
	if err := json.Unmarshal(line, value); err != nil {
		return Damaged(path, "%v", err)
	}
	return nil
}

func checksumLine(data []byte) string {
	return fmt.Sprintf("%08x\n", crc32.Checksum(data, Castagnoli))
}
