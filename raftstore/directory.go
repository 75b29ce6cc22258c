package raftstore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/raftstore/internal/disk"
)

// FormatVersion is the version of the data directory that this program writes,
// and the newest that it opens.
const FormatVersion = 1

// What a data directory holds, besides the node's identity.
const (
	formatFile    = "FORMAT"
	lockFile      = "LOCK"
	damageFile    = "DAMAGED"
	snapshotFile  = "snapshot"
	voteFile      = "vote"
	reserveFile   = "reserve"
	logDir        = "log"
	statePrefix   = "state-"
	tempDir       = "tmp"
	quarantineDir = "set-aside"

	formatPrefix = "skein data format "
)

var (
	// ErrLocked means that another node is using the data directory.
	ErrLocked = errors.New("the data directory is in use")
	// ErrNewerFormat means that a newer Skein wrote the data directory.
	ErrNewerFormat = errors.New("the data directory has a newer format")
)

type directory struct {
	fs   vfs.FS
	path string
}

func (d directory) join(names ...string) string {
	return d.fs.PathJoin(append([]string{d.path}, names...)...)
}

func (d directory) has(name string) bool { return disk.Exists(d.fs, d.join(name)) }

// lockDir creates a data directory if need be, and keeps every other node out of
// it. It does not touch one whose format it does not know.
func lockDir(fsys vfs.FS, path string) (io.Closer, error) {
	if path == "" {
		return nil, errors.New("no data directory is named: give --data")
	}
	d := directory{fsys, path}
	if err := d.checkFormat(); err != nil {
		return nil, err
	}
	if err := disk.MakeDir(fsys, path); err != nil {
		return nil, fmt.Errorf("create the data directory: %w; give --data a place that this user may write", err)
	}
	lock, err := fsys.Lock(d.join(lockFile))
	var unusable *fs.PathError
	if errors.As(err, &unusable) {
		return nil, fmt.Errorf("lock the data directory: %w; give --data a place that this user may write", err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w and locked by another process (%w); stop that one, or give --data another directory", path, ErrLocked, err)
	}
	return lock, nil
}

func (d directory) checkFormat() error {
	path := d.join(formatFile)
	text, err := disk.ReadFile(d.fs, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the data directory: %w; check --data", err)
	}
	digits, ours := strings.CutPrefix(strings.TrimSpace(string(text)), formatPrefix)
	version, err := strconv.Atoi(digits)
	switch {
	case !ours || err != nil || version < 1:
		return disk.Damaged(path, "it does not name a format, so this may not be Skein's directory; check --data")
	case version > FormatVersion:
		return fmt.Errorf("%s: %w: it is version %d, and this Skein reads up to %d; run the newer Skein that wrote it",
			d.path, ErrNewerFormat, version, FormatVersion)
	}
	return nil
}

func (d directory) writeFormat() error {
	return disk.ReplaceFile(d.fs, d.join(formatFile), fmt.Appendf(nil, "%s%d\n", formatPrefix, FormatVersion))
}

func (d directory) noteDamage(cause error) error {
	return disk.ReplaceFile(d.fs, d.join(damageFile), []byte(cause.Error()+"\n"))
}

func (d directory) forgetDamage() error {
	return errors.Join(d.fs.RemoveAll(d.join(damageFile)), disk.SyncDir(d.fs, d.path))
}

// contents lists the log, the vote, the snapshot and the states: all that is
// rebuilt from peers.
func (d directory) contents() ([]string, error) {
	names, err := d.fs.List(d.path)
	var ours []string
	for _, name := range names {
		if name == logDir || name == voteFile || name == snapshotFile || isStateName(name) {
			ours = append(ours, name)
		}
	}
	return ours, err
}

func stateName(generation uint64) string { return statePrefix + strconv.FormatUint(generation, 10) }

func isStateName(name string) bool {
	digits, ok := strings.CutPrefix(name, statePrefix)
	_, err := strconv.ParseUint(digits, 10, 64)
	return ok && err == nil
}

// setAside moves the contents out of the way, in place of any set aside before.
// The note of damage goes last, so that a crash repeats the move.
func (d directory) setAside(cause error) error {
	names, err := d.contents()
	if err != nil {
		return err
	}
	if err := d.noteDamage(cause); err != nil {
		return err
	}
	if err := errors.Join(d.fs.RemoveAll(d.join(quarantineDir)), disk.MakeDir(d.fs, d.join(quarantineDir))); err != nil {
		return err
	}
	for _, name := range names {
		if err := d.fs.Rename(d.join(name), d.join(quarantineDir, name)); err != nil {
			return err
		}
	}
	if err := errors.Join(disk.SyncDir(d.fs, d.join(quarantineDir)), disk.SyncDir(d.fs, d.path)); err != nil {
		return err
	}
	return d.forgetDamage()
}
