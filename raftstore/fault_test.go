package raftstore

import (
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/disk"
	"github.com/skeinmq/skein/raftstore/internal/membership"
)

// losePower leaves every node with what it had synced at one instant, and with
// some of the rest if rng is set.
func (b *bed) losePower(rng *rand.Rand) {
	var disks []vfs.FS
	b.power.Lock()
	for _, n := range b.nodes {
		var config vfs.CrashCloneCfg
		if rng != nil {
			config = vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * rng.IntN(2), RNG: rng}
		}
		disks = append(disks, n.opts.FS.(*vfs.MemFS).CrashClone(config))
	}
	b.power.Unlock()
	b.stop()
	for i, n := range b.nodes {
		n.opts.FS = disks[i]
	}
}

// Each unit sends a message and acknowledges an old one, so one that is lost or
// split shows in the queue's count.
func TestPowerLossOnAllNodesLosesNothingConfirmed(t *testing.T) {
	const window, inFlight = 50, 16
	for name, size := range map[string]int{"one node": 1, "three nodes": 3} {
		t.Run(name, func(t *testing.T) {
			seed := rand.Uint64()
			t.Log("seed", seed)
			rng := rand.New(rand.NewPCG(seed, 0))
			b := newBed(t, size)
			var promised uint64
			for round := range 4/size + 1 {
				_, term := b.start().master()
				q := term.Queue(1)
				if q.Last < promised || q.Count != int64(min(q.Last, window)) || uint64(term.LastBodyID()) != q.Last {
					t.Fatalf("round %d: %d was confirmed, and the queue has %d messages up to %d", round, promised, q.Count, q.Last)
				}
				if strings.Contains(b.logs.String(), "damaged") {
					t.Fatal("a power loss was taken for damage")
				}

				var confirmed atomic.Uint64
				var sender sync.WaitGroup
				sender.Go(func() {
					slots := make(chan struct{}, inFlight)
					for seq := q.Last + 1; term.Err() == nil && seq < q.Last+600; seq++ {
						var unit store.Unit
						addMessage(&unit, seq, bodyOf(seq))
						unit.RemoveRef(store.Key{Queue: 1, Seq: seq - window})
						slots <- struct{}{}
						term.Commit(&unit, func(err error) {
							if <-slots; err == nil {
								confirmed.Store(seq)
							}
						})
					}
				})
				goal := q.Last + 100 + rng.Uint64N(300)
				b.eventually("enough is confirmed", func() bool { return confirmed.Load() >= goal || term.Err() != nil })
				promised = max(promised, confirmed.Load())
				b.losePower(rng)
				sender.Wait()
			}
			master, term := b.start().master()
			last := term.Queue(1).Last
			if last < promised {
				t.Fatalf("%d was confirmed, and the queue ends at %d", promised, last)
			}
			master.expect(max(last, window)-window+1, last)
		})
	}
}

// failing makes the node's disk return err from the operations that match.
func (n *bedNode) failing(err error, match func(errorfs.Op) bool) {
	n.opts.FS = errorfs.Wrap(n.opts.FS, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if match(op) {
			return err
		}
		return nil
	}))
}

func (n *bedNode) awaitFailure(want error, naming string) {
	n.bed.tb.Helper()
	n.bed.eventually("the node stops", func() bool { return n.store.Err() != nil })
	if err := n.store.Err(); !errors.Is(err, want) || !strings.Contains(err.Error(), naming) {
		n.bed.tb.Fatalf("the node stopped with %v, want %v naming %s", err, want, naming)
	}
}

func TestOneFailedSyncStopsTheNode(t *testing.T) {
	for _, place := range []string{logDir, statePrefix, snapshotFile} {
		t.Run(place, func(t *testing.T) {
			b := newBed(t, 1)
			n, healthy := b.nodes[0], b.nodes[0].opts.FS
			var armed atomic.Bool
			n.failing(syscall.EIO, func(op errorfs.Op) bool {
				isSync := op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
				return isSync && strings.HasPrefix(op.Path, "/data/"+place) && armed.CompareAndSwap(true, false)
			})
			b.start().send(1, 8)
			_, term := b.master()
			armed.Store(true)
			confirmed := uint64(8)
			for ; confirmed < 200; confirmed++ {
				var unit store.Unit
				addMessage(&unit, confirmed+1, bodyOf(confirmed+1))
				if commitAndWait(term, &unit) != nil {
					break
				}
			}
			n.awaitFailure(syscall.EIO, place)
			if place == logDir && confirmed != 8 {
				t.Errorf("%d messages were confirmed after the log's sync failed", confirmed-8)
			}
			<-term.Done()

			n.opts.FS = healthy
			b.losePower(nil)
			if _, term = b.start().master(); term.Queue(1).Count < int64(confirmed) {
				t.Errorf("%d messages are left of %d that were confirmed", term.Queue(1).Count, confirmed)
			}
		})
	}
}

// meteredFS is a volume of 4 GiB with as much free as the test says.
type meteredFS struct {
	vfs.FS
	free *atomic.Uint64
}

func (m meteredFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{TotalBytes: 4 << 30, AvailBytes: m.free.Load()}, nil
}

func TestAFullDiskRefusesSendsKeepsDeliveringAndRecovers(t *testing.T) {
	b := newBed(t, 1)
	n := b.nodes[0]
	var free atomic.Uint64
	var refusals atomic.Int64
	free.Store(1 << 30)
	n.failing(syscall.ENOSPC, func(op errorfs.Op) bool {
		writes := op.Kind == errorfs.OpFileWriteAt || op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpCreate
		return writes && free.Load() == 0 && refusals.Add(1) > 0
	})
	n.opts.FS = meteredFS{n.opts.FS, &free}
	b.start().send(1, 16)
	_, term := b.master()
	ack := func(seq uint64) *store.Unit {
		var unit store.Unit
		unit.RemoveRef(store.Key{Queue: 1, Seq: seq})
		return &unit
	}

	free.Store(headroom - 1)
	b.eventually("sends are refused", func() bool { return errors.Is(term.Full(), store.ErrDiskFull) })
	var overflow store.Unit
	addMessage(&overflow, 1, nil)
	if err := term.Spill().Apply(&overflow); !errors.Is(err, store.ErrDiskFull) {
		t.Errorf("the spill gave %v, want ErrDiskFull", err)
	}
	if err := commitAndWait(term, ack(1)); err != nil {
		t.Fatalf("an acknowledgement gave %v", err)
	}

	// Something else takes the last byte: the reserve goes, and commits wait.
	free.Store(0)
	result := make(chan error, 1)
	term.Commit(ack(2), func(err error) { result <- err })
	b.eventually("the reserve is given up", func() bool { return refusals.Load() > 2 && !n.store.dir.has(reserveFile) })
	if entries, err := term.Scan(nil, store.Key{Queue: 1}, store.Limit{}); err != nil || len(entries) != 15 || len(result) != 0 {
		t.Fatalf("a scan gave %d messages (%v) and %d commits returned, want 15 and none", len(entries), err, len(result))
	}

	free.Store(1 << 30)
	if err := <-result; err != nil {
		t.Fatalf("the commit that waited gave %v", err)
	}
	b.eventually("sends are accepted", func() bool { return term.Full() == nil && n.store.dir.has(reserveFile) })
	b.send(17, 24)
	n.expect(3, 24)
}

// largest returns the largest file under dir with that suffix.
func (n *bedNode) largest(dir, suffix string) (path string, data []byte) {
	names, _ := n.opts.FS.List(dir)
	for _, name := range names {
		if d, _ := disk.ReadFile(n.opts.FS, dir+"/"+name); strings.HasSuffix(name, suffix) && len(d) > len(data) {
			path, data = dir+"/"+name, d
		}
	}
	return path, data
}

func (n *bedNode) flip(dir, suffix string, at int) (path string) {
	n.bed.tb.Helper()
	path, data := n.largest(dir, suffix)
	if len(data) <= at {
		n.bed.tb.Fatalf("%s has no %s file to damage", dir, suffix)
	}
	data[at] ^= 1
	if err := disk.ReplaceFile(n.opts.FS, path, data); err != nil {
		n.bed.tb.Fatal(err)
	}
	return path
}

func TestALoneNodeNamesItsDamageAndDoesNotStart(t *testing.T) {
	b := newBed(t, 1).start()
	n := b.nodes[0]
	b.send(1, 100)
	n.awaitTrim(3)
	b.send(101, 108)
	n.stop()
	whole := n.opts.FS.(*vfs.MemFS)
	remove := func(path string) func() string {
		return func() string {
			if err := n.opts.FS.RemoveAll(path); err != nil {
				t.Fatal(err)
			}
			return path
		}
	}
	for name, damage := range map[string]func() string{
		"a bit in the log":      func() string { return n.flip("/data/log", ".log", 100) },
		"a bit in the vote":     func() string { return n.flip("/data", voteFile, 5) },
		"a bit in the snapshot": func() string { return n.flip("/data", snapshotFile, 5) },
		"no log":                remove("/data/log"),
		"no vote":               remove("/data/vote"),
		"no snapshot":           remove("/data/snapshot"),
		"no state":              remove("/data/state-1"),
		"a state that is behind the snapshot": func() string {
			d := n.stoppedData()
			m := d.manifest
			m.Applied += 1000
			if err := errors.Join(d.close(), disk.WriteJSON(n.opts.FS, "/data/snapshot", m)); err != nil {
				t.Fatal(err)
			}
			return "/data/state-1"
		},
	} {
		n.opts.FS = whole.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
		path := damage()
		s, err := Open(n.opts)
		if !errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "skein restore") {
			t.Errorf("%s: got %v, want damage that names %s and the remedy", name, err, path)
		}
		if s != nil {
			s.Close()
		}
	}
}

func TestADamagedTableIsNeitherServedNorCopied(t *testing.T) {
	b := newBed(t, 1).start()
	n := b.nodes[0]
	n.stop()
	n.opts.sizes = defaultSizes // so that there is one table of bodies, and no compaction
	b.start().send(1, 100)
	if err := n.store.Backup(t.Context(), io.Discard); err != nil {
		t.Fatal(err)
	}
	n.stop()
	n.flip("/data/state-1", ".sst", 40_000)
	damaged := n.opts.FS.(*vfs.MemFS)

	for name, use := range map[string]func(*Term) error{
		"scan": func(term *Term) error {
			_, err := term.Scan(nil, store.Key{Queue: 1}, store.Limit{})
			return err
		},
		"backup": func(*Term) error { return n.store.Backup(t.Context(), io.Discard) },
	} {
		n.opts.FS = damaged.CrashClone(vfs.CrashCloneCfg{})
		_, term := b.start().master()
		if err := use(term); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("%s: got %v, want damage", name, err)
		}
		n.awaitFailure(store.ErrDamaged, ".sst")
		n.stop()
		if _, err := Open(n.opts); !errors.Is(err, store.ErrDamaged) {
			t.Fatalf("%s: the next start gave %v, want damage", name, err)
		}
	}
}

func TestADamagedNodeIsRebuiltFromItsPeers(t *testing.T) {
	b := newBed(t, 3).start()
	b.send(1, 100)
	slave := b.slave()
	slave.expect(1, 100)
	b.eventually("the slave knows its peers", func() bool { return membership.HasPeers(slave.opts.FS, slave.opts.Dir) })
	slave.stop()
	path := slave.flip("/data/log", ".log", 20)
	slave.start()
	b.send(101, 108)
	slave.expect(1, 108)
	if !slave.store.dir.has(quarantineDir+"/"+logDir) || !strings.Contains(b.logs.String(), path) {
		t.Errorf("%s was not both named and kept", path)
	}
}

func TestASecondNodeOnOneDirectoryIsRefused(t *testing.T) {
	b := newRealBed(t, 1)
	b.send(1, 8)
	if _, err := Open(b.nodes[0].opts); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), b.nodes[0].opts.Dir) {
		t.Errorf("got %v, want ErrLocked with the directory", err)
	}
	b.send(9, 16)
	b.nodes[0].expect(1, 16)
}

func TestADirectoryThatIsNotOursIsRefusedUntouched(t *testing.T) {
	for name, tc := range map[string]struct {
		files map[string]string
		want  string
	}{
		"newer":     {map[string]string{formatFile: formatPrefix + "2\n", logDir: "?"}, "version 2"},
		"not Skein": {map[string]string{formatFile: "ext4"}, "does not name a format"},
	} {
		mem := vfs.NewMem()
		for file, text := range tc.files {
			if err := disk.ReplaceFile(mem, "/"+file, []byte(text)); err != nil {
				t.Fatal(err)
			}
		}
		_, err := Open(Options{FS: mem, Dir: "/"})
		after, _ := mem.List("/")
		slices.Sort(after)
		if err == nil || !strings.Contains(err.Error(), tc.want) || !slices.Equal(after, slices.Sorted(maps.Keys(tc.files))) {
			t.Errorf("%s: got %v and the files %v, want %q and no change", name, err, after, tc.want)
		}
	}
}
