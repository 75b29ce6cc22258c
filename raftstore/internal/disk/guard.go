package disk

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	retryPause = 20 * time.Millisecond
	// compactionCategory is how Pebble labels the output of a compaction.
	compactionCategory vfs.DiskWriteCategory = "pebble-compaction"
)

// Guard is a file system with the store's two rules for a failing disk.
//
// A write that finds no space waits for some, because neither Raft nor Pebble
// can undo one. Any other failed write, and any failed sync, is final: the
// kernel may have dropped the pages, so a second sync that succeeds proves
// nothing. The guard reports it and refuses every later change.
type Guard struct {
	vfs.FS
	noSpace func(waited time.Duration) (retry bool)
	fail    func(error)
	failure atomic.Pointer[error]
}

// NewGuard wraps fsys. It calls noSpace each time that a write finds the disk
// full, and fail with the first final error.
func NewGuard(fsys vfs.FS, noSpace func(waited time.Duration) (retry bool), fail func(error)) *Guard {
	return &Guard{FS: fsys, noSpace: noSpace, fail: fail}
}

// Unwrap implements [vfs.FS].
func (g *Guard) Unwrap() vfs.FS { return g.FS }

func (g *Guard) stop(err error) error {
	if g.failure.CompareAndSwap(nil, &err) {
		g.fail(err)
	}
	return err
}

func (g *Guard) stopped() error {
	if err := g.failure.Load(); err != nil {
		time.Sleep(retryPause) // Pebble retries a failed flush at once
		return *err
	}
	return nil
}

// patiently repeats change while it fails for lack of space. A compaction gives
// up instead, since its unfinished output holds space that the log may need.
func (g *Guard) patiently(category vfs.DiskWriteCategory, change func() error) error {
	for waited := time.Duration(0); ; waited += retryPause {
		if err := g.stopped(); err != nil {
			return err
		}
		err := change()
		switch {
		case !IsNoSpace(err):
			return err
		case category == compactionCategory:
			time.Sleep(10 * retryPause)
			return err
		case !g.noSpace(waited):
			return g.stop(fmt.Errorf("%w; free some space and start the node again", err))
		}
		time.Sleep(retryPause)
	}
}

// IsNoSpace reports whether err says that a disk or a quota is used up.
func IsNoSpace(err error) bool {
	return err != nil && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT))
}

func (g *Guard) open(path string, category vfs.DiskWriteCategory, open func() (vfs.File, error)) (vfs.File, error) {
	file := &guardedFile{guard: g, path: path, category: category}
	err := g.patiently(category, func() (err error) {
		file.File, err = open()
		return err
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Create implements [vfs.FS].
func (g *Guard) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return g.open(path, category, func() (vfs.File, error) { return g.FS.Create(path, category) })
}

// OpenReadWrite implements [vfs.FS].
func (g *Guard) OpenReadWrite(path string, category vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	return g.open(path, category, func() (vfs.File, error) { return g.FS.OpenReadWrite(path, category, opts...) })
}

// OpenDir implements [vfs.FS].
func (g *Guard) OpenDir(path string) (vfs.File, error) {
	return g.open(path, vfs.WriteCategoryUnspecified, func() (vfs.File, error) { return g.FS.OpenDir(path) })
}

// Rename implements [vfs.FS].
func (g *Guard) Rename(from, to string) error {
	return g.patiently(vfs.WriteCategoryUnspecified, func() error { return g.FS.Rename(from, to) })
}

// Remove implements [vfs.FS].
func (g *Guard) Remove(path string) error {
	if err := g.stopped(); err != nil {
		return err
	}
	return g.FS.Remove(path)
}

type guardedFile struct {
	vfs.File
	guard    *Guard
	path     string
	category vfs.DiskWriteCategory
}

func (f *guardedFile) Write(p []byte) (written int, err error) {
	err = f.guard.patiently(f.category, func() error {
		n, err := f.File.Write(p[written:])
		written += n
		return err
	})
	return written, f.wrote(err)
}

func (f *guardedFile) WriteAt(p []byte, offset int64) (written int, err error) {
	err = f.guard.patiently(f.category, func() (err error) {
		written, err = f.File.WriteAt(p, offset)
		return err
	})
	return written, f.wrote(err)
}

func (f *guardedFile) wrote(err error) error {
	if err == nil || IsNoSpace(err) {
		return err
	}
	return f.guard.stop(fmt.Errorf("writing %s failed, so the node stops; check the disk: %w", f.path, err))
}

func (f *guardedFile) Sync() error { return f.sync(f.File.Sync) }

func (f *guardedFile) SyncData() error { return f.sync(f.File.SyncData) }

func (f *guardedFile) SyncTo(length int64) (full bool, err error) {
	err = f.sync(func() (err error) {
		full, err = f.File.SyncTo(length)
		return err
	})
	return full, err
}

func (f *guardedFile) sync(sync func() error) error {
	if err := f.guard.stopped(); err != nil {
		return err
	}
	if err := sync(); err != nil {
		return f.guard.stop(fmt.Errorf("syncing %s failed, so the node stops; check the disk: %w", f.path, err))
	}
	return nil
}
