package raftstore

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/raftstore/internal/membership"
)

const bedPatience = 90 * time.Second

var smallSizes = sizes{segment: 16 << 10, snapshot: 48 << 10, lagging: 96 << 10, holding: 2 << 20, unapplied: 64 << 10, overlay: 32 << 10, garbage: 256 << 10}

// bed is the nodes of one broker in this process, each on a file system that can crash.
type bed struct {
	tb    testing.TB
	nodes []*bedNode
	logs  lockedBuffer
	// No file operation begins on any node while power is locked.
	power sync.RWMutex

	mu        sync.Mutex
	addresses map[*bedNode]string
	changed   chan struct{}
}

type bedNode struct {
	bed   *bed
	opts  Options
	store *Store // nil while it is stopped
	term  atomic.Pointer[Term]
	terms sync.WaitGroup
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func newBed(tb testing.TB, size int) *bed {
	b := &bed{tb: tb, addresses: map[*bedNode]string{}, changed: make(chan struct{})}
	for range size {
		b.add(size)
	}
	tb.Cleanup(func() {
		b.stop()
		if tb.Failed() {
			tb.Log(b.logs.String())
		}
	})
	return b
}

func (b *bed) add(replicas int) *bedNode {
	name := fmt.Sprintf("n%d", len(b.nodes)+1)
	n := &bedNode{bed: b, opts: Options{
		Dir: "/data", FS: vfs.NewCrashableMem(), sizes: smallSizes,
		Logger: slog.New(slog.NewTextHandler(&b.logs, nil)).With("node", name),
		Group:  membership.Options{Broker: "test", Node: name, Replicas: replicas, Timeout: 400 * time.Millisecond},
	}}
	if replicas > 1 {
		n.opts.Group.Listen, n.opts.Group.Discovery = "127.0.0.1:0", bedDiscovery{n}
	}
	b.nodes = append(b.nodes, n)
	return n
}

func (b *bed) start() *bed {
	for _, n := range b.nodes {
		if n.store == nil {
			n.start()
		}
	}
	return b
}

func (b *bed) stop() {
	for _, n := range b.nodes {
		n.stop()
	}
}

func (n *bedNode) start() {
	n.bed.tb.Helper()
	opts := n.opts
	if opts.FS != vfs.Default {
		opts.FS = errorfs.Wrap(opts.FS, errorfs.InjectorFunc(func(errorfs.Op) error {
			n.bed.power.RLock()
			defer n.bed.power.RUnlock()
			return nil
		}))
	}
	s, err := Open(opts)
	if err != nil {
		n.bed.tb.Fatalf("open %s: %v", n.opts.Group.Node, err)
	}
	n.store = s
	n.terms.Go(func() {
		for {
			term, err := s.NextTerm(context.Background())
			if n.term.Store(term); err != nil {
				return
			}
		}
	})
}

// stop is as good as a kill: a store writes nothing on its way out.
func (n *bedNode) stop() {
	if n.store == nil {
		return
	}
	failed := n.store.Err() != nil
	if err := n.store.Close(); err != nil && !failed {
		n.bed.tb.Errorf("close %s: %v", n.opts.Group.Node, err)
	}
	n.terms.Wait()
	n.store = nil
	n.bed.announce(n, "")
}

func (b *bed) eventually(what string, condition func() bool) {
	b.tb.Helper()
	for deadline := time.Now().Add(bedPatience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

// master returns a node with a term that has just committed something.
func (b *bed) master() (master *bedNode, term *Term) {
	b.tb.Helper()
	b.eventually("there is a master", func() bool {
		for _, n := range b.nodes {
			if t := n.term.Load(); t != nil && commitAndWait(t, nil) == nil {
				master, term = n, t
				return true
			}
		}
		return false
	})
	return master, term
}

// slave returns a running node that stores messages and is not master.
func (b *bed) slave() *bedNode {
	b.tb.Helper()
	master, _ := b.master()
	for _, n := range b.nodes {
		if n != master && n.store != nil && !n.opts.Group.Witness {
			return n
		}
	}
	b.tb.Fatal("there is no slave")
	return nil
}

// commit repeats a unit, which must bear repeating, until a master confirms it.
func (b *bed) commit(unit *store.Unit) {
	b.tb.Helper()
	b.eventually("a unit commits", func() bool {
		_, term := b.master()
		return commitAndWait(term, unit) == nil
	})
}

// send commits the messages from..to of queue 1, a few to an entry.
func (b *bed) send(from, to uint64) {
	b.tb.Helper()
	for from <= to {
		var unit store.Unit
		for end := min(to, from+7); from <= end; from++ {
			addMessage(&unit, from, bodyOf(from))
		}
		b.commit(&unit)
	}
}

// expect waits until the node's own state holds exactly the messages from..to.
func (n *bedNode) expect(from, to uint64) {
	n.bed.tb.Helper()
	n.bed.eventually(fmt.Sprintf("%s holds messages %d to %d", n.opts.Group.Node, from, to), func() bool {
		st := n.store.data.state.Load()
		if q := st.Queue(1); q.Count != int64(to-from+1) || q.Last != to {
			return false
		}
		entries, err := st.Scan(nil, store.Key{Queue: 1}, store.Limit{})
		for i, e := range entries {
			if want := from + uint64(i); e.Seq != want || !bytes.Equal(e.Data, bodyOf(want)) {
				n.bed.tb.Fatalf("%s has message %d, or a wrong body, in place of %d", n.opts.Group.Node, e.Seq, want)
			}
		}
		return err == nil
	})
}

func commitAndWait(term *Term, unit *store.Unit) error {
	result := make(chan error, 1)
	term.Commit(unit, func(err error) { result <- err })
	return <-result
}

func addMessage(unit *store.Unit, seq uint64, body []byte) {
	unit.PutBody(store.BodyID(seq), body)
	unit.AddRef(store.Ref{Key: store.Key{Queue: 1, Seq: seq}, Body: store.BodyID(seq), Size: uint32(len(body))})
}

func bodyOf(seq uint64) []byte { return fillBody(make([]byte, 1024), seq) }

// fillBody makes a body that does not compress.
func fillBody(body []byte, seq uint64) []byte {
	var random rand.PCG
	random.Seed(seq, seq)
	for i := 0; i+8 <= len(body); i += 8 {
		binary.LittleEndian.PutUint64(body[i:], random.Uint64())
	}
	return body
}

func (b *bed) announce(n *bedNode, address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.addresses[n] = address
	close(b.changed)
	b.changed = make(chan struct{})
}

// bedDiscovery stands in for gossip.
type bedDiscovery struct{ node *bedNode }

func (d bedDiscovery) Announce(_, address string) { d.node.bed.announce(d.node, address) }

func (bedDiscovery) Host() string { return "127.0.0.1" }

func (bedDiscovery) Settled() <-chan struct{} {
	settled := make(chan struct{})
	close(settled)
	return settled
}

func (d bedDiscovery) Changed() <-chan struct{} {
	d.node.bed.mu.Lock()
	defer d.node.bed.mu.Unlock()
	return d.node.bed.changed
}

func (d bedDiscovery) RaftAddresses() (others []string) {
	d.node.bed.mu.Lock()
	defer d.node.bed.mu.Unlock()
	for n, address := range d.node.bed.addresses {
		if n != d.node && address != "" {
			others = append(others, address)
		}
	}
	return others
}
