package raftstore

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/raftstore/internal/membership"
)

// Cluster returns the means to see and change the broker's nodes.
func (s *Store) Cluster() *Cluster { return &Cluster{s.group} }

// Recover makes the stopped node in dir, from its next start, the only voter of
// a broker with a new identity. Whatever the other nodes confirmed without it is
// lost. It changes nothing unless confirm, which is told what it found, returns nil.
func Recover(dir string, confirm func(Survivor) error) (err error) {
	files := vfs.Default
	if _, err := membership.Inspect(files, dir); err != nil { // before lockDir creates a misspelt one
		return err
	}
	lock, err := lockDir(files, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	survivor, err := membership.Inspect(files, dir)
	if err != nil {
		return err
	}
	if err := confirm(survivor); err != nil {
		return err
	}
	if err := settleForRecovery(files, dir); err != nil {
		return err
	}
	return membership.Recover(files, dir)
}
