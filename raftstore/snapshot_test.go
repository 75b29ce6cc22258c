package raftstore

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/proto/store"
)

// awaitTrim waits until the node's log no longer holds index.
func (n *bedNode) awaitTrim(index uint64) {
	n.bed.tb.Helper()
	n.bed.eventually(n.opts.Group.Node+" has trimmed its log", func() bool { return n.store.Stats().FirstIndex > index })
}

// Pebble drops what it has not flushed, so a snapshot that does not flush loses
// whatever is then trimmed from the log.
func TestTheTrimmedLogIsNotNeededAfterPowerLoss(t *testing.T) {
	b := newBed(t, 1).start()
	n := b.nodes[0]
	b.send(1, 200)
	n.awaitTrim(10)
	if size := n.store.Stats().DiskBytes; size == 0 {
		t.Error("the store reports no disk use")
	}
	b.losePower(nil)
	b.start().master()
	n.expect(1, 200)
}

func TestASlaveFarBehindCatchesUpBySnapshot(t *testing.T) {
	b := newBed(t, 3).start()
	b.send(1, 8)
	slave := b.slave()
	left := slave.store.Stats().LastIndex
	slave.stop()
	b.send(9, 400)
	for _, n := range b.nodes {
		if n != slave {
			n.awaitTrim(left + 5)
		}
	}
	slave.start()
	b.send(401, 440)
	slave.expect(1, 440)
	if slave.store.data.snapshot().State == 1 {
		t.Fatal("the slave received no snapshot")
	}

	b.losePower(nil)
	b.start().send(441, 448)
	slave.expect(1, 448)
}

// ship does what Raft does to send a snapshot, up to the closing of the sink.
func ship(from, to *data) error {
	meta, source, err := from.Open("")
	if err != nil {
		return err
	}
	defer source.Close()
	sink, err := to.Create(meta.Version, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, nil)
	if err != nil {
		return err
	}
	if n, err := io.Copy(sink, source); err != nil || n != meta.Size {
		return errors.Join(errors.New("the snapshot is not of the size that was promised"), err, sink.Cancel())
	}
	return sink.Close()
}

// stoppedData opens a node's files without Raft.
func (n *bedNode) stoppedData() *data {
	n.bed.tb.Helper()
	n.stop()
	d := &data{dir: directory{n.opts.FS, n.opts.Dir}, sizes: n.opts.sizes, logger: n.opts.Logger, fail: func(error) {}}
	if err := d.open(); err != nil {
		n.bed.tb.Fatal(err)
	}
	return d
}

// shipped returns a node that has just been given a snapshot of messages 1 to
// 120 and lost power, before Raft could tell the state machine. As the master
// flushed again in between, the state is ahead of the snapshot.
func shipped(t *testing.T) (*bed, *bedNode) {
	source := newBed(t, 1).start()
	source.send(1, 100)
	source.nodes[0].awaitTrim(3)
	source.send(101, 120)
	if err := source.nodes[0].store.Backup(t.Context(), io.Discard); err != nil {
		t.Fatal(err)
	}
	from := source.nodes[0].stoppedData()
	defer from.close()
	from.manifest.Index = 5

	b := newBed(t, 1).start()
	b.master()
	n := b.nodes[0]
	to := n.stoppedData()
	defer to.close()
	if err := ship(from, to); err != nil {
		t.Fatal(err)
	}
	n.opts.FS = n.opts.FS.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
	return b, n
}

func TestAReceivedSnapshotIsTheStateAfterACrash(t *testing.T) {
	_, n := shipped(t)
	d := n.stoppedData()
	defer d.close()
	first, next := d.log.Bounds()
	if count := d.state.Load().Queue(1).Count; count != 120 || first != 6 || next != 6 {
		t.Errorf("the state has %d messages and the log is [%d, %d), want 120 and an empty log after entry 5", count, first, next)
	}
}

func TestRecoveryNumbersNewEntriesBeyondTheState(t *testing.T) {
	_, n := shipped(t)
	if err := settleForRecovery(n.opts.FS, n.opts.Dir); err != nil {
		t.Fatal(err)
	}
	d := n.stoppedData()
	defer d.close()
	if _, next := d.log.Bounds(); next != d.state.Load().Position().Index+1 {
		t.Errorf("the next entry is %d, and the state would skip all up to %d", next, d.state.Load().Position().Index)
	}
}

func TestAnEmptySnapshotNeverReplacesMessages(t *testing.T) {
	b := newBed(t, 1).start()
	b.send(1, 8)
	sink, err := b.nodes[0].store.data.Create(1, 1000, 9, raft.Configuration{}, 1, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := sink.Close(); err == nil {
		t.Error("a node that stores messages accepted a witness's snapshot")
	}
	b.nodes[0].expect(1, 8)
}

func TestAWitnessKeepsWhatASlaveLacksUpToItsCap(t *testing.T) {
	b := newBed(t, 3)
	witness := b.nodes[2]
	witness.opts.Group.Witness, witness.opts.sizes.holding = true, 640<<10
	b.start().send(1, 120)
	witness.awaitTrim(5)
	if names, _ := witness.store.dir.contents(); strings.Contains(strings.Join(names, " "), statePrefix) {
		t.Errorf("the witness keeps a message store: %v", names)
	}

	slave := b.slave()
	slave.expect(1, 120)
	slave.stop()
	b.send(121, 360) // more than a slave keeps, and less than the cap
	master, _ := b.master()
	master.awaitTrim(witness.store.group.CompactionFloor() + 1)
	b.eventually("the witness has all of it and a snapshot", func() bool {
		stats := witness.store.Stats()
		return stats.LastIndex >= master.store.Stats().LastIndex && stats.SnapshotIndex > witness.store.group.CompactionFloor()+10
	})

	// Now only the witness can give the slave what was confirmed.
	master.stop()
	slave.start()
	b.send(361, 368)
	slave.expect(1, 368)

	b.send(369, 1300)
	b.eventually("the witness says that there is one copy", func() bool {
		return witness.store.Stats().Outrun && strings.Contains(b.logs.String(), "one copy of its newer messages")
	})
}

func TestARestoredBackupIsANewBrokerThatCanGrow(t *testing.T) {
	old := newBed(t, 1).start()
	old.send(1, 100)
	var backup bytes.Buffer
	if err := old.nodes[0].store.Backup(t.Context(), &backup); err != nil {
		t.Fatal(err)
	}
	old.send(101, 108)

	b := newBed(t, 3)
	first := b.nodes[0]
	dir := directory{first.opts.FS, first.opts.Dir}
	if _, err := restore(dir, bytes.NewReader(backup.Bytes()[:backup.Len()-1])); !errors.Is(err, ErrNotBackup) {
		t.Fatalf("restoring a backup that is cut short gave %v", err)
	}
	if usage, err := restore(dir, bytes.NewReader(backup.Bytes())); err != nil || usage != (store.Usage{Bodies: 100, Bytes: 100 << 10}) {
		t.Fatalf("restored %+v (%v), want 100 messages", usage, err)
	}
	if _, err := restore(dir, bytes.NewReader(backup.Bytes())); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Fatalf("restoring over a data directory gave %v", err)
	}
	witness := first.opts
	witness.Group.Witness = true
	if _, err := Open(witness); err == nil || !strings.Contains(err.Error(), "--witness") {
		t.Fatalf("starting a witness from a backup gave %v", err)
	}
	first.start()
	b.send(101, 104)
	if id := first.store.group.GroupID(); id == "" || id == old.nodes[0].store.group.GroupID() {
		t.Errorf("the restored broker's identity is %q, want a new one", id)
	}
	for _, n := range b.start().nodes {
		n.expect(1, 104)
	}
}

// The master repeats entries whose answer was lost. Were the first after a
// snapshot refused then, it would send that snapshot again, and again.
func TestEntriesThatFollowAReceivedSnapshotMayBeRepeated(t *testing.T) {
	_, n := shipped(t)
	d := n.stoppedData()
	defer d.close()
	_, master := raft.NewInmemTransportWithTimeout("master", bedPatience)
	_, slave := raft.NewInmemTransport("slave")
	master.Connect("slave", slave)
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput, config.NoSnapshotRestoreOnStart = "slave", io.Discard, true
	s := &Store{data: d}
	r, err := raft.NewRaft(config, machine{d}, haltingLog{d.log, s}, d.stable, d, slave)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.Shutdown().Error() }()
	at := d.snapshot()
	request := &raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: 100, PrevLogEntry: at.Index, PrevLogTerm: at.Term,
		Entries: []*raft.Log{{Index: at.Index + 1, Term: 100, Type: raft.LogNoop}},
	}
	for try := range 2 {
		var answer raft.AppendEntriesResponse
		if err := master.AppendEntries("slave", "slave", request, &answer); err != nil || !answer.Success {
			t.Fatalf("try %d gave %+v (%v)", try, answer, err)
		}
	}
}
