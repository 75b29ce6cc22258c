package raftstore

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/membership"
)

const (
	// The disk counts as full below headroom, or below a quarter of a small disk.
	// The rest is for acknowledgements, and for the compactions that free space.
	headroom = 256 << 20
	// reserveBytes are held in a file, for when something else takes the headroom.
	reserveBytes = 32 << 20
	// spaceWait is how long a node with peers waits for space before it stops,
	// and so lets one of them take over.
	spaceWait = 10 * time.Second
)

// space decides when the disk is full.
type space struct {
	dir    directory // not through the guard, which calls back here
	logger *slog.Logger
	full   atomic.Pointer[error]
	free   atomic.Int64

	mu       sync.Mutex
	reserved bool
}

// Full implements part of store.Store.
func (s *space) Full() error {
	if err := s.full.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *space) measure() {
	usage, err := s.dir.fs.GetDiskUsage(s.dir.path)
	if err != nil || usage.TotalBytes == 0 { // the system cannot tell, so only a failing write can
		s.full.Store(nil)
		return
	}
	free, need := int64(usage.AvailBytes), min(headroom, int64(usage.TotalBytes/4))
	reserve := min(reserveBytes, need/8)
	s.free.Store(free)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case free < need:
		s.declareFull(fmt.Sprintf("has less than %d MiB free", need>>20))
	case free >= need+2*reserve: // well clear of the limit, so that sends do not flap
		if !s.reserved {
			s.reserved = true
			if err := s.reserve(reserve); err != nil {
				s.logger.Debug("no space is held in reserve", "error", err)
			}
		}
		if s.full.Swap(nil) != nil {
			s.logger.Info("the disk has room again, and sends are accepted")
		}
	}
}

func (s *space) reserve(bytes int64) error {
	file, err := s.dir.fs.OpenReadWrite(s.dir.join(reserveFile), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(file.Preallocate(0, bytes), file.Close())
}

func (s *space) declareFull(how string) {
	if s.full.Load() == nil {
		err := fmt.Errorf("%w: the volume of %s %s; consume or purge messages, or free some space", store.ErrDiskFull, s.dir.path, how)
		s.full.Store(&err)
		s.logger.Error("persistent sends are refused until there is room", "error", err)
	}
}

// exhausted gives up the reserve.
func (s *space) exhausted() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.declareFull("has no space left")
	s.reserved = false
	if err := s.dir.fs.RemoveAll(s.dir.join(reserveFile)); err != nil {
		s.logger.Warn("cannot release the space held in reserve", "error", err)
	}
}

// outOfSpace is told of every write that finds no space, and says whether to try it again.
func (s *Store) outOfSpace(waited time.Duration) bool {
	s.space.exhausted()
	if s.ctx.Err() != nil {
		return false
	}
	return waited < spaceWait || (s.running.Load() && !membership.HasPeers(s.opts.FS, s.opts.Dir))
}
