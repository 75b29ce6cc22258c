//go:build soak

package raftstore

import (
	"flag"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/skeinmq/skein/proto/store"
)

var throughMiB = flag.Int("through-mib", 5<<10, "how many MiB TestDiskUseFollowsLiveData passes through the store")

// directoryBytes adds the reserve, which holds blocks and has no length.
func directoryBytes(dir string) int64 {
	total := int64(reserveBytes)
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil { // files come and go meanwhile
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

func TestDiskUseFollowsLiveData(t *testing.T) {
	b := newRealBed(t, 1)
	n, term := b.master()
	settles := func(after string) {
		t.Helper()
		t.Logf("right after %s: %d MiB on disk", after, directoryBytes(n.opts.Dir)>>20)
		b.eventually("the directory is within 256 MiB of the live data after "+after, func() bool {
			return !n.store.data.state.Load().Sweeping() && directoryBytes(n.opts.Dir)-term.Usage().Bytes < 256<<20
		})
		time.Sleep(3 * time.Second) // only so that the figure is that of an idle node
		t.Logf("idle after %s: %d MiB on disk for %d MiB live", after, directoryBytes(n.opts.Dir)>>20, term.Usage().Bytes>>20)
	}
	straggler := func(seq uint64) bool { return seq%10_000 == 0 }
	messages := *throughMiB << 10

	// The consumer is so far behind that everything goes through Pebble.
	pump(t, term, messages, 1000, 50_000, straggler)
	settles("the flow")

	pump(t, term, messages/5, 1000, 0, keepAll)
	settles("a backlog")
	var purge store.Unit
	purge.DropQueue(1)
	b.commit(&purge)
	settles("a purge")
	if usage := term.Usage(); usage.Bodies != 0 {
		t.Errorf("the purge left %+v", usage)
	}
}
