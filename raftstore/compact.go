package raftstore

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

const upkeepInterval = 100 * time.Millisecond

// compact takes snapshots and trims the log, both by bytes, until the store stops.
func (s *Store) compact() {
	tick := time.NewTicker(upkeepInterval)
	defer tick.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-tick.C:
		}
		if err := s.snapshotIfDue(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
			// The usual cause is a change of members under way. A failed disk stops the node by itself.
			s.opts.Logger.Debug("no snapshot yet", "error", err)
		}
		if err := s.trim(); err != nil {
			s.fail(err)
		}
	}
}

func (s *Store) snapshotIfDue() error {
	budget := s.opts.sizes.snapshot
	if s.space.Full() != nil {
		budget = 0
	}
	at := s.data.snapshot().Index
	if r := s.group.Raft(); s.data.log.StartWithin(budget) > at+1 && r.AppliedIndex() > at {
		return r.Snapshot().Error()
	}
	return nil
}

// trim drops the log below the snapshot, except what another node may yet need.
func (s *Store) trim() error {
	log, sizes := s.data.log, s.opts.sizes
	floor, budget := s.group.CompactionFloor(), sizes.lagging
	if s.opts.Group.Witness {
		// Above the floor, this may be the only copy besides the master's.
		budget = sizes.holding
	}
	keep := max(floor, log.StartWithin(budget))
	if sent, ok := s.data.sending.oldest(); ok {
		keep = min(keep, max(sent, log.StartWithin(sizes.holding)))
	}
	// The snapshot's own entry stays, for the master to match its log against.
	if at := s.data.snapshot().Index; at < keep || s.space.Full() != nil {
		keep = at
	}
	if err := log.Trim(keep); err != nil {
		return err
	}
	first, _ := log.Bounds()
	outrun := floor > 0 && first > floor+1
	if s.counters.outrun.Swap(outrun) != outrun && outrun && s.opts.Group.Witness {
		s.opts.Logger.Warn("a node has been away for longer than this witness keeps the log, so the broker has one copy of its newer messages; bring the node back")
	}
	return nil
}
