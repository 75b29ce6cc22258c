package state

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/proto/store/storetest"
)

// rig feeds a state as Raft would, and keeps the log to replay it.
type rig struct {
	*State
	tb   testing.TB
	fs   *vfs.MemFS
	opts Options
	log  []*raft.Log
	next Header
}

func newRig(tb testing.TB, overlayBytes int) *rig {
	r := &rig{tb: tb, fs: vfs.NewCrashableMem()}
	r.opts = Options{FS: r.fs, Dir: "/state", Logger: slog.New(slog.DiscardHandler), OverlayBytes: overlayBytes, GarbageBytes: 1 << 20, Fail: func(error) {}}
	r.must(Create(r.opts))
	r.open()
	tb.Cleanup(func() { r.must(r.Close()) })
	r.openSession(1)
	return r
}

func (r *rig) must(err error) {
	r.tb.Helper()
	if err != nil {
		r.tb.Fatal(err)
	}
}

func (r *rig) open() {
	var err error
	r.State, err = Open(r.opts)
	r.must(err)
}

func (r *rig) flush() Position {
	at, err := r.Flush()
	r.must(err)
	return at
}

// crash loses all that was not synced, and replays the log from index on.
func (r *rig) crash(from uint64) {
	r.fs = r.fs.CrashClone(vfs.CrashCloneCfg{})
	r.must(r.Close())
	r.opts.FS = r.fs
	r.open()
	for _, entry := range r.log[from-1:] {
		_, err := r.ApplyEntry(entry)
		r.must(err)
	}
}

func (r *rig) raw(term uint64, data []byte) bool {
	entry := &raft.Log{Index: uint64(len(r.log) + 1), Term: term, Data: data}
	r.log = append(r.log, entry)
	applied, err := r.ApplyEntry(entry)
	r.must(err)
	return applied
}

func (r *rig) openSession(term uint64) {
	r.raw(term, Header{Kind: EntryOpen}.Append(nil))
	r.next = Header{Term: term, Session: uint64(len(r.log))}
}

func (r *rig) entry(kind EntryKind, payload []byte) {
	r.tb.Helper()
	r.next.Kind = kind
	if !r.raw(r.next.Term, append(r.next.Append(nil), payload...)) {
		r.tb.Fatal("an entry was skipped")
	}
	r.next.Counter++
}

func (r *rig) unit(build func(*store.Unit)) {
	var u store.Unit
	build(&u)
	r.entry(EntryUnits, AppendUnit(nil, u.Bytes()))
}

func send(u *store.Unit, seq uint64, body []byte) {
	u.PutBody(store.BodyID(seq), body)
	u.AddRef(store.Ref{Key: store.Key{Queue: 1, Seq: seq}, Body: store.BodyID(seq), Size: uint32(len(body))})
}

const (
	modelQueues = 3
	modelLanes  = 2
	modelSeqs   = 24
	modelBodies = 40
)

func randomUnit(rng *rand.Rand, u *store.Unit, newest store.BodyID) {
	for range rng.IntN(6) {
		key := store.Key{Queue: store.QueueID(rng.IntN(modelQueues)), Lane: uint8(rng.IntN(modelLanes)), Seq: rng.Uint64N(modelSeqs)}
		id := store.BodyID(rng.Uint64N(uint64(newest) + 1))
		name := []byte{0xff, 'a', 0}[rng.IntN(3):][:rng.IntN(2)]
		name = append(slices.Clone(name), []byte{0xff, 'b', 0}[rng.IntN(3):]...)
		meta := fmt.Append(nil, rng.IntN(100))[rng.IntN(2):]
		switch n := rng.IntN(100); {
		case n < 35:
			u.PutBody(id, bytes.Repeat([]byte{byte(id)}, int(id)))
			fallthrough
		case n < 45:
			u.AddRef(store.Ref{Key: key, Body: id, Size: rng.Uint32N(50), Meta: meta})
		case n < 75:
			u.RemoveRef(key)
		case n < 80:
			u.SetMeta(key, meta)
		case n < 90:
			u.PutRecord(store.Table(254+rng.IntN(2)), name, meta)
		case n < 98:
			u.DeleteRecord(store.Table(254+rng.IntN(2)), name)
		case n < 99:
			u.PutBody(id, bytes.Repeat([]byte{byte(id)}, int(id)))
		default:
			u.DropQueue(key.Queue)
			return // the two differ on a body that only a dropped queue held, until the unit ends
		}
	}
}

// describeAll prints all that a reader shows, asking as seed dictates.
func describeAll(tb testing.TB, r store.Reader, seed uint64) string {
	rng := rand.New(rand.NewPCG(seed, 0))
	var out bytes.Buffer
	fmt.Fprintln(&out, r.Usage(), r.LastBodyID())
	for _, q := range r.Queues() {
		for _, l := range q.Lanes {
			key := store.Key{Queue: q.Queue, Lane: l.Lane}
			all, err := r.Scan(nil, key, store.Limit{})
			if len(all) > 0 && l.Head > all[0].Seq {
				tb.Fatalf("the head of %v is %d, above its first reference %d", key, l.Head, all[0].Seq)
			}
			key.Seq = rng.Uint64N(modelSeqs)
			some, err2 := r.Scan(nil, key, store.Limit{Count: rng.IntN(4), Bytes: rng.IntN(80), SkipBodies: rng.IntN(2) == 0})
			fmt.Fprintln(&out, key, q.Count, q.Bytes, q.Last, l.Count, l.Bytes, l.Last, all, some, err, err2)
		}
	}
	body, err := r.Body(store.BodyID(rng.IntN(modelBodies)))
	fmt.Fprintln(&out, string(body), errors.Is(err, store.ErrNotFound))
	for _, table := range []store.Table{254, 255} {
		all, err := r.Records(table, nil, nil, 0)
		some, err2 := r.Records(table, []byte{0xff, 'a', 0}[rng.IntN(3):][:1], [][]byte{nil, {}, {'a', 0}, {0xff, 'b', 0}}[rng.IntN(4)], rng.IntN(3))
		one, err3 := r.Record(table, []byte{'a', 0})
		fmt.Fprintln(&out, all, some, string(one), err, err2, err3)
	}
	return out.String()
}

// One workload must give one result wherever the data lies: in the active
// overlay, in the frozen one, in Pebble, or replayed after a crash.
func TestStateMatchesTheModel(t *testing.T) {
	for _, overlayBytes := range []int{1, 2000, 1 << 30} {
		t.Run(fmt.Sprint("overlay=", overlayBytes), func(t *testing.T) {
			seed := rand.Uint64()
			t.Log("seed", seed)
			rng := rand.New(rand.NewPCG(seed, 0))
			r, model := newRig(t, overlayBytes), storetest.NewMemory()
			var flushed Position
			for step := range 200 {
				var u store.Unit
				randomUnit(rng, &u, store.BodyID(min(step/3, modelBodies)))
				r.must(model.Apply(&u))
				encoded, kind := AppendUnit(nil, u.Bytes()), EntryUnits
				if rng.IntN(8) == 0 {
					cut := rng.IntN(u.Len() + 1)
					r.entry(EntryPart, u.Bytes()[:cut])
					encoded, kind = u.Bytes()[cut:], EntryLastPart
				}
				switch n := rng.IntN(100); {
				case n < 3 || (n < 15 && kind == EntryLastPart):
					flushed = r.flush()
				case n > 97:
					r.crash(flushed.Index + 1)
				}
				r.entry(kind, encoded)
				if step%5 != 4 { // reading is what takes the time, and a wrong state stays wrong
					continue
				}
				if got, want := describeAll(t, r, seed+uint64(step)), describeAll(t, model, seed+uint64(step)); got != want {
					t.Fatalf("after step %d the state shows\n%s\nand the model\n%s", step, got, want)
				}
			}
		})
	}
}

func TestEntriesOutOfTurnAreSkipped(t *testing.T) {
	var u store.Unit
	send(&u, 1, []byte("body"))
	for name, tc := range map[string]struct {
		term   uint64
		header Header
		want   bool
	}{
		"in turn":               {2, Header{EntryUnits, 2, 2, 0}, true},
		"after a lost entry":    {2, Header{EntryUnits, 2, 2, 1}, false},
		"of an earlier session": {2, Header{EntryUnits, 2, 1, 0}, false},
		"in a later term":       {3, Header{EntryUnits, 2, 2, 0}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1<<20)
			r.openSession(2)
			applied := r.raw(tc.term, AppendUnit(tc.header.Append(nil), u.Bytes()))
			if stored := r.Usage().Bodies == 1; applied != tc.want || stored != tc.want {
				t.Errorf("applied = %v and stored = %v, want %v", applied, stored, tc.want)
			}
		})
	}
}

func TestReplayDoesNotRepeatWhatWasFlushed(t *testing.T) {
	r := newRig(t, 1<<20)
	r.unit(func(u *store.Unit) { send(u, 1, []byte("body")) })
	r.unit(func(u *store.Unit) { u.RemoveRef(store.Key{Queue: 1, Seq: 1}) })
	r.flush()
	r.log = r.log[:2] // a replay that has got as far as the send
	r.crash(1)
	if q := r.Queue(1); q.Count != 0 || r.Position().Index != 3 {
		t.Errorf("the queue has %d messages at entry %d, want the acknowledged message to stay away", q.Count, r.Position().Index)
	}
}

func TestAnUnfinishedLargeUnitEndsWithItsSession(t *testing.T) {
	r := newRig(t, 1<<20)
	var lost, kept store.Unit
	send(&lost, 1, []byte("lost"))
	send(&kept, 2, []byte("kept"))
	r.entry(EntryPart, lost.Bytes())
	r.flush()
	r.openSession(2)
	r.crash(r.flush().Index + 1)
	r.entry(EntryLastPart, kept.Bytes())
	if entries, err := r.Scan(nil, store.Key{Queue: 1}, store.Limit{}); err != nil || len(entries) != 1 || entries[0].Seq != 2 {
		t.Errorf("the queue holds %v (%v), want only message 2", entries, err)
	}
}

func TestAMessageConsumedSoonNeverReachesPebble(t *testing.T) {
	r := newRig(t, 1<<20)
	for seq := uint64(1); seq <= 200; seq++ {
		r.unit(func(u *store.Unit) { send(u, seq, make([]byte, 1024)) })
		r.unit(func(u *store.Unit) { u.RemoveRef(store.Key{Queue: 1, Seq: seq}) })
	}
	r.flush()
	levels, err := r.db.Load().SSTables(pebble.WithProperties())
	r.must(err)
	var keys uint64
	for _, table := range slices.Concat(levels...) {
		keys += table.Properties.NumEntries
	}
	if keys != 2 {
		t.Errorf("Pebble was given %d keys, want only the lane and the summary", keys)
	}
}

// Priorities share one sequence, so a lane's numbers have gaps.
func TestHeadPassesRemovedReferences(t *testing.T) {
	r := newRig(t, 1<<20)
	r.unit(func(u *store.Unit) {
		for seq := uint64(2); seq <= 400; seq += 2 {
			send(u, seq, nil)
		}
	})
	r.flush()
	r.unit(func(u *store.Unit) {
		for seq := uint64(2); seq < 300; seq += 2 {
			u.RemoveRef(store.Key{Queue: 1, Seq: seq})
		}
	})
	r.crash(r.flush().Index + 1)
	if head := r.Queue(1).Lanes[0].Head; head != 300 {
		t.Errorf("the stored head is %d, so a scan wades through tombstones up to 300", head)
	}
}

func TestADeepQueueIsDroppedAtOnceAndSweptByLaterEntries(t *testing.T) {
	r := newRig(t, 1<<20)
	r.unit(func(u *store.Unit) {
		for seq := range uint64(3 * sweepStep) {
			send(u, seq+1, []byte("old"))
		}
	})
	r.flush()
	r.unit(func(u *store.Unit) {
		u.DropQueue(1)
		u.PutBody(9999, []byte("new"))
		u.AddRef(store.Ref{Key: store.Key{Queue: 1, Seq: 1}, Body: 9999})
	})
	if q := r.Queue(1); q.Count != 1 || !r.Sweeping() {
		t.Fatalf("count = %d and sweeping = %v, want only the new message and a sweep under way", q.Count, r.Sweeping())
	}
	r.crash(r.flush().Index + 1)
	r.entry(EntryUnits, nil)
	r.entry(EntryUnits, nil)
	entries, err := r.Scan(nil, store.Key{Queue: 1}, store.Limit{})
	if r.Sweeping() || r.Usage().Bodies != 1 || err != nil || len(entries) != 1 || string(entries[0].Data) != "new" {
		t.Errorf("sweeping = %v, usage = %v, queue = %v (%v); want only the new message", r.Sweeping(), r.Usage(), entries, err)
	}
}

func TestADrainedQueueGivesItsSpaceBack(t *testing.T) {
	r := newRig(t, 1<<20)
	const messages, size = 64, 64 << 10
	random := rand.NewChaCha8([32]byte{})
	for seq := uint64(1); seq <= messages; seq++ {
		body := make([]byte, size)
		_, _ = random.Read(body)
		r.unit(func(u *store.Unit) { send(u, seq, body) })
	}
	r.flush()
	r.must(r.db.Load().Compact(t.Context(), []byte{0}, []byte{0xff}, false)) // where an old backlog lies
	if got := r.DiskBytes(); got < messages*size {
		t.Fatalf("the backlog takes only %d bytes", got)
	}
	r.unit(func(u *store.Unit) {
		for seq := uint64(1); seq <= messages; seq++ {
			if seq%30 != 0 {
				u.RemoveRef(store.Key{Queue: 1, Seq: seq})
			}
		}
	})
	for deadline := time.Now().Add(time.Minute); r.DiskBytes() > messages*size/8; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("an idle state holds %d bytes for %d that are live", r.DiskBytes(), r.Usage().Bytes)
		}
	}
}

// Each unit moves the queue's window by one, so every scan must see it whole.
func TestScansSeeWholeUnitsWhileOverlaysDrain(t *testing.T) {
	const window, last = 20, 1500
	s := OpenScratch(Options{FS: vfs.NewMem(), Dir: "/spill", Logger: slog.New(slog.DiscardHandler), OverlayBytes: 2000, GarbageBytes: 1 << 20, Fail: func(err error) { t.Error(err) }})
	defer s.Close()
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for seq := uint64(1); seq <= last; seq++ {
			var u store.Unit
			u.RemoveRef(store.Key{Queue: 1, Seq: seq - window})
			send(&u, seq, fmt.Append(nil, seq))
			if err := s.Apply(&u); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for newest := uint64(0); newest < last; {
		entries, err := s.Scan(nil, store.Key{Queue: 1}, store.Limit{})
		if err != nil {
			t.Fatal(err)
		}
		for i, e := range entries {
			if newest = e.Seq; e.Seq != entries[0].Seq+uint64(i) || string(e.Data) != fmt.Sprint(e.Seq) {
				t.Fatalf("a scan returned %v", entries)
			}
		}
		if len(entries) != int(min(newest, window)) {
			t.Fatalf("a scan up to %d returned %d messages", newest, len(entries))
		}
	}
}

// FuzzStoredRecords gives the same bytes to every decoder of something stored.
func FuzzStoredRecords(f *testing.F) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 12 {
		var u store.Unit
		for range 4 {
			randomUnit(rng, &u, 3)
		}
		f.Add(u.Bytes())
		f.Add(u.Bytes()[:u.Len()/2])
	}
	f.Add((&summary{lastBody: 1 << 40}).append(nil))
	f.Add((&lane{dropped: true}).append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, summaryErr := parseSummary(data)
		_, laneErr := parseLane(1, data)
		_, refErr := parseRef(1, data)
		errs := []error{summaryErr, laneErr, refErr}
		for _, entry := range [][]byte{data, append(Header{Kind: EntryUnits}.Append(nil), data...), append(Header{Kind: EntryLastPart}.Append(nil), data...)} {
			s := OpenScratch(Options{Logger: slog.New(slog.DiscardHandler), OverlayBytes: 1 << 30, GarbageBytes: 1 << 30, Fail: func(error) {}})
			_, err := s.ApplyEntry(&raft.Log{Index: 1, Data: entry})
			errs = append(errs, err)
			for _, q := range s.Queues() {
				for _, l := range q.Lanes {
					entries, scanErr := s.Scan(nil, store.Key{Queue: q.Queue, Lane: l.Lane}, store.Limit{})
					if err == nil && (scanErr != nil || int64(len(entries)) != l.Count) {
						t.Errorf("a lane counts %d references and holds %d (%v)", l.Count, len(entries), scanErr)
					}
				}
			}
			errs = append(errs, s.Close())
		}
		for _, err := range errs {
			if err != nil && !errors.Is(err, store.ErrDamaged) {
				t.Errorf("%v is not reported as damage", err)
			}
		}
	})
}
