package log

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/disk"
)

const dir = "/log"

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(tb testing.TB, fsys vfs.FS, segmentBytes int64) *Log {
	tb.Helper()
	if !disk.Exists(fsys, dir) {
		must(tb, Create(fsys, dir, 1))
	}
	l, err := Open(fsys, dir, segmentBytes)
	must(tb, err)
	return l
}

func entry(index, term uint64, size int) *raft.Log {
	return &raft.Log{Index: index, Term: term, Type: raft.LogCommand, Data: bytes.Repeat([]byte{byte(index*7 + term)}, size), Extensions: []byte("x")[:index%2]}
}

func same(a, b *raft.Log) bool {
	return a.Index == b.Index && a.Term == b.Term && a.Type == b.Type && bytes.Equal(a.Data, b.Data) && bytes.Equal(a.Extensions, b.Extensions)
}

func contents(tb testing.TB, l *Log) (entries []*raft.Log) {
	tb.Helper()
	for index, next := l.Bounds(); index < next; index++ {
		var e raft.Log
		must(tb, l.GetLog(index, &e))
		entries = append(entries, &e)
	}
	return entries
}

func from(entries []*raft.Log, index uint64) []*raft.Log {
	return slices.DeleteFunc(slices.Clone(entries), func(e *raft.Log) bool { return e.Index < index })
}

// The power fails before a random file operation, keeping any of the unsynced
// blocks. The log must come back as it was before the call or after it, or with
// a prefix of an append.
func TestPowerLossAtAnyMoment(t *testing.T) {
	seed := rand.Uint64()
	t.Log("seed", seed)
	rng := rand.New(rand.NewPCG(seed, 0))
	mem := vfs.NewCrashableMem()
	must(t, Create(mem, dir, 1))
	var model []*raft.Log
	next, term := uint64(1), uint64(1)
	for range 150 {
		var crashed *vfs.MemFS
		countdown := 1 + rng.IntN(60)
		l := open(t, errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
				if countdown--; countdown == 0 {
					crashed = mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * rng.IntN(3), RNG: rng})
				}
			}
			return nil
		})), 16<<10)
		before := model
		for crashed == nil {
			before = model
			switch n := rng.IntN(100); {
			case n < 10 && len(model) > 0:
				cut := len(model) - 1 - rng.IntN(min(len(model), 8))
				must(t, l.DeleteRange(model[cut].Index, next-1))
				model, next, term = slices.Clone(model[:cut]), model[cut].Index, term+1
			case n < 25 && len(model) > 0:
				keep := model[rng.IntN(len(model))].Index
				must(t, l.Trim(keep))
				first, _ := l.Bounds()
				if model = from(model, first); first > keep {
					t.Fatalf("a trim below %d left the log starting at %d", keep, first)
				}
			case n < 27:
				model, next = nil, next+5
				must(t, l.Reset(next))
			default:
				var batch []*raft.Log
				for range 1 + rng.IntN(4) {
					batch, next = append(batch, entry(next, term, 1500*rng.IntN(4))), next+1
				}
				must(t, l.StoreLogs(batch))
				model = slices.Concat(model, batch)
			}
			if !slices.EqualFunc(contents(t, l), model, same) {
				t.Fatal("the running log differs from the model")
			}
		}
		must(t, l.Close())

		mem = crashed
		l = open(t, mem, 16<<10)
		got := contents(t, l)
		first, end := l.Bounds()
		must(t, l.Close())
		short, long := from(before, first), from(model, first)
		if len(short) > len(long) {
			short, long = long, short
		}
		lostHead := len(before) > 0 && len(model) > 0 && first > model[0].Index
		if lostHead || len(got) < len(short) || len(got) > len(long) || !slices.EqualFunc(got, long[:len(got)], same) {
			t.Fatalf("the log came back with entries %d to %d, from %d entries before the call and %d after", first, end-1, len(before), len(model))
		}
		model, next, term = got, end, term+1
	}
}

// filled returns a closed log of several segments, and their paths.
func filled(t *testing.T) (*vfs.MemFS, []*segment) {
	mem := vfs.NewMem()
	l := open(t, mem, 256)
	for index := uint64(1); index <= 12; index += 2 {
		must(t, l.StoreLogs([]*raft.Log{entry(index, 1, 20), entry(index+1, 1, 20)}))
	}
	must(t, l.Close())
	if len(l.segments) < 3 {
		t.Fatalf("the log has only %d segments", len(l.segments))
	}
	return mem, l.segments
}

func expectDamage(t *testing.T, what string, err error, path string) {
	t.Helper()
	if !errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), path) {
		t.Fatalf("%s: got %v, want damage that names %s", what, err, path)
	}
}

func TestAnyFlippedByteIsAnErrorAndNeverAShorterLog(t *testing.T) {
	mem, segments := filled(t)
	for _, s := range segments {
		data, err := mem.UnsafeGetFileDataBuffer(s.path)
		must(t, err)
		for at := range s.end() {
			data[at] ^= 0x10
			_, err := Open(mem, dir, 256)
			expectDamage(t, fmt.Sprint("byte ", at), err, s.path)
			data[at] ^= 0x10
		}
	}
	if got := len(contents(t, open(t, mem, 256))); got != 12 {
		t.Errorf("the failed opens left %d entries of 12", got)
	}
}

func TestAMissingSegmentIsAnError(t *testing.T) {
	for _, lost := range []int{1, 2} {
		mem, segments := filled(t)
		must(t, mem.Remove(segments[len(segments)-lost].path))
		_, err := Open(mem, dir, 256)
		expectDamage(t, fmt.Sprint("segment from the end ", lost), err, dir)
	}
}

func TestDamageAfterOpenIsNotReturnedAsData(t *testing.T) {
	mem, segments := filled(t)
	l := open(t, mem, 256)
	data, err := mem.UnsafeGetFileDataBuffer(segments[0].path)
	must(t, err)
	data[segments[0].bounds[1]-2] ^= 1
	expectDamage(t, "GetLog", l.GetLog(1, new(raft.Log)), segments[0].path)
}

func TestATornTailIsDroppedAndNeverComesBack(t *testing.T) {
	mem := vfs.NewMem()
	l := open(t, mem, 1<<20)
	must(t, l.StoreLog(entry(1, 1, 100)))
	must(t, l.StoreLogs([]*raft.Log{entry(2, 1, 100), entry(3, 1, 100), entry(4, 1, 100)}))
	s := l.tail()
	must(t, l.Close())
	data, err := mem.UnsafeGetFileDataBuffer(s.path)
	must(t, err)
	clear(data[s.bounds[1]+50 : s.bounds[2]]) // entry 2 is half there, 3 and 4 are whole,
	clear(data[s.end():])                     // and the sync never returned

	l = open(t, mem, 1<<20)
	if got := contents(t, l); len(got) != 1 || !l.Repaired() {
		t.Fatalf("the log has %d entries and repaired = %v, want the one that was synced", len(got), l.Repaired())
	}
	must(t, l.StoreLog(entry(2, 2, 100)))
	must(t, l.Close())
	if got := contents(t, open(t, mem, 1<<20)); len(got) != 2 || got[1].Term != 2 {
		t.Errorf("the log has %d entries, want 1 and the new 2", len(got))
	}
}

func TestAnAppendBeyondTheEndReplacesTheLog(t *testing.T) {
	mem, _ := filled(t)
	l := open(t, mem, 256)
	must(t, l.StoreLog(entry(100, 2, 10)))
	must(t, l.Close())
	if got := contents(t, open(t, mem, 256)); len(got) != 1 || got[0].Index != 100 {
		t.Errorf("the log has %d entries, want only entry 100", len(got))
	}
}

func TestBytesBetweenSpansSegments(t *testing.T) {
	mem, _ := filled(t)
	l := open(t, mem, 256)
	const pair = 2*(headerSize+20) + 1
	if some, all := l.BytesBetween(3, 11), l.BytesBetween(0, 99); some != 4*pair || all != 6*pair {
		t.Errorf("8 entries take %d bytes and all 12 take %d, want %d and %d", some, all, 4*pair, 6*pair)
	}
}

func TestStableSurvivesPowerLossAndReportsDamage(t *testing.T) {
	mem := vfs.NewCrashableMem()
	must(t, CreateStable(mem, "/vote"))
	s, err := OpenStable(mem, "/vote")
	must(t, err)
	must(t, s.SetUint64([]byte("term"), 7))
	mem = mem.CrashClone(vfs.CrashCloneCfg{})
	s, err = OpenStable(mem, "/vote")
	must(t, err)
	if term, err := s.GetUint64([]byte("term")); term != 7 || err != nil {
		t.Errorf("term = %d (%v), want 7", term, err)
	}
	data, err := mem.UnsafeGetFileDataBuffer("/vote")
	must(t, err)
	data[12] ^= 1
	_, err = OpenStable(mem, "/vote")
	expectDamage(t, "OpenStable", err, "/vote")
}

func FuzzSegment(f *testing.F) {
	seed := (&record{kind: kindRestart, entry: raft.Log{Index: 1}}).append(nil, 5)
	seed = (&record{kind: kindEntry, synced: 1, entry: *entry(1, 1, 9)}).append(seed, 5)
	f.Add(seed)
	f.Add(seed[:len(seed)-3])
	f.Add((&record{kind: kindEnd, synced: 9}).append(seed, 5))
	f.Fuzz(func(t *testing.T, data []byte) {
		mem := vfs.NewMem()
		must(t, mem.MkdirAll(dir, 0o700))
		must(t, disk.ReplaceFile(mem, dir+"/"+segmentName(1), data))
		l, err := Open(mem, dir, 256)
		if err != nil {
			expectDamage(t, "Open", err, dir)
			return
		}
		contents(t, l)
	})
}
