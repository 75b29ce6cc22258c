package membership

import (
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

func TestAWitnessBringsASlaveUpToDateAndStepsAside(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b", "witness")
	master, slave, witness := nodes[0], nodes[1], nodes[2]
	s.write(0, 10)
	slave.awaitNumbers(10)
	slave.stop()
	slaveEnd, _ := slave.logs.LastIndex()
	s.write(10, 110)
	if floor := max(master.CompactionFloor(), witness.CompactionFloor()); floor > slaveEnd {
		t.Errorf("the witness may compact to %d, though the slave has only %d", floor, slaveEnd)
	}
	master.stop()
	slave.start()
	s.master().awaitNumbers(110)

	master.start()
	eventually(t, "the witness may compact", func() bool { return witness.CompactionFloor() > slaveEnd+100 })
}

func TestAWitnessNeverShipsItsSnapshot(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b", "witness")
	master, slave, witness := nodes[0], nodes[1], nodes[2]
	s.write(0, 10)
	slave.stop()
	s.write(10, 110)
	witness.compact()
	master.stop()
	slave.start()
	eventually(t, "the witness leads", func() bool { return witness.Raft().State() == raft.Leader })
	never(t, "the slave was emptied, or leads without the confirmed writes", func() bool {
		return slave.isMaster() || len(slave.state.restores()) > 0
	})
	master.start()
	s.master().awaitNumbers(110)
	slave.awaitNumbers(110)
}

func TestAWitnessIsSentNoData(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b", "witness")
	witness := nodes[2]
	witness.stop()
	s.write(0, 100)
	for _, n := range nodes[:2] {
		n.awaitNumbers(100)
		n.compact()
	}
	witness.start()
	eventually(t, "the witness has a snapshot", func() bool { return len(witness.state.restores()) > 0 })
	if sizes := witness.state.restores(); slices.Max(sizes) != 0 {
		t.Errorf("the witness was sent snapshots of %v bytes", sizes)
	}
}
