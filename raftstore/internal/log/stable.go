package log

import (
	"bytes"
	"encoding/binary"
	"maps"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/raftstore/internal/disk"
)

// Stable is a raft.StableStore in one small file, which holds the current term
// and the last vote. A missing key reads as nil or zero.
type Stable struct {
	fs   vfs.FS
	path string

	mu     sync.Mutex
	values map[string][]byte
}

// CreateStable makes an empty file for OpenStable.
func CreateStable(fsys vfs.FS, path string) error {
	return disk.WriteJSON(fsys, path, map[string][]byte{})
}

// OpenStable reads the file at path.
func OpenStable(fsys vfs.FS, path string) (*Stable, error) {
	s := &Stable{fs: fsys, path: path}
	if err := disk.ReadJSON(fsys, path, &s.values); err != nil {
		return nil, err
	}
	return s, nil
}

// Empty reports whether nothing was ever set.
func (s *Stable) Empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.values) == 0
}

// Set durably stores value under key.
func (s *Stable) Set(key, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old, ok := s.values[string(key)]; ok && bytes.Equal(old, value) {
		return nil
	}
	next := map[string][]byte{}
	maps.Copy(next, s.values)
	next[string(key)] = bytes.Clone(value)
	if err := disk.WriteJSON(s.fs, s.path, next); err != nil {
		return err
	}
	s.values = next
	return nil
}

// Get returns the value under key.
func (s *Stable) Get(key []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.Clone(s.values[string(key)]), nil
}

// SetUint64 durably stores a number under key.
func (s *Stable) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 returns the number under key.
func (s *Stable) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if len(value) == 0 {
		return 0, err
	}
	if len(value) != 8 {
		return 0, disk.Damaged(s.path, "%s is not a number", key)
	}
	return binary.BigEndian.Uint64(value), nil
}
