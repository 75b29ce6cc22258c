package membership

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

const (
	testTimeout = 200 * time.Millisecond
	testWait    = 90 * time.Second
)

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testWait); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// never watches for several election timeouts.
func never(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for end := time.Now().Add(6 * testTimeout); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		if condition() {
			t.Fatal(what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a set of nodes that can discover each other. A node gets a new port at
// every start, so every restart is also a change of address.
type site struct {
	t     *testing.T
	nodes []*testNode

	mu        sync.Mutex
	addresses map[string]string
	blind     map[[2]string]bool // the first does not discover the second
	changed   chan struct{}
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{t: t, addresses: map[string]string{}, blind: map[[2]string]bool{}, changed: make(chan struct{})}
}

func (s *site) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

type siteView struct {
	*site
	node string
}

func (v siteView) Announce(_, address string) { v.edit(func() { v.addresses[v.node] = address }) }
func (v siteView) Host() string               { return "127.0.0.1" }

func (v siteView) Settled() <-chan struct{} {
	settled := make(chan struct{})
	close(settled)
	return settled
}

func (v siteView) Changed() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.changed
}

func (v siteView) RaftAddresses() (addresses []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for node, address := range v.addresses {
		if node != v.node && !v.blind[[2]string{v.node, node}] {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

type testNode struct {
	*Group  // nil while it is stopped
	site    *site
	key     string // in the site
	options Options
	files   vfs.FS
	logs    *raft.InmemStore
	snaps   raft.SnapshotStore
	state   *numberSet
}

func (s *site) node(name string, replicas int) *testNode {
	n := &testNode{site: s, key: fmt.Sprint(name, len(s.nodes))}
	// The broker is named for the test, because tests are given each other's former ports.
	n.options = Options{
		Broker: s.t.Name(), Node: name, Listen: "127.0.0.1:0", Replicas: replicas, Timeout: testTimeout, Discovery: siteView{s, n.key},
	}
	n.wipe()
	s.nodes = append(s.nodes, n)
	s.t.Cleanup(n.stop)
	return n
}

// form starts a broker, of which a node called "witness" is one, and waits until
// every node knows every other.
func (s *site) form(names ...string) (nodes []*testNode) {
	for _, name := range names {
		n := s.node(name, len(names))
		n.options.Witness = name == "witness"
		nodes = append(nodes, n.start())
	}
	s.awaitVoters(names...)
	return nodes
}

func (n *testNode) wipe() {
	n.files = vfs.NewMem()
	n.loseLog()
}

func (n *testNode) loseLog() {
	snaps, err := raft.NewFileSnapshotStore(n.site.t.TempDir(), 1, io.Discard)
	must(n.site.t, err)
	n.logs, n.snaps = raft.NewInmemStore(), snaps
	n.site.t.Cleanup(n.stop) // before the directory goes
}

func (n *testNode) tryStart() (err error) {
	config := raft.DefaultConfig()
	config.TrailingLogs, config.CommitTimeout = 1, 20*time.Millisecond
	n.state = &numberSet{numbers: map[string]bool{}, witness: n.options.Witness}
	logger := slog.New(slog.NewTextHandler(n.site.t.Output(), nil)).With("node", n.key)
	n.Group, err = Start(Config{Options: n.options, FS: n.files, Dir: "/", Logger: logger},
		Stores{Config: config, FSM: n.state, Logs: n.logs, Stable: n.logs, Snapshots: n.snaps})
	if err != nil {
		n.stop()
	}
	return err
}

func (n *testNode) start() *testNode {
	n.site.t.Helper()
	must(n.site.t, n.tryStart())
	return n
}

func (n *testNode) stop() {
	if n.Group != nil {
		must(n.site.t, n.Close())
		n.Group = nil
	}
	n.site.edit(func() { delete(n.site.addresses, n.key) })
}

func (n *testNode) isMaster() bool {
	return n.Group != nil && !n.options.Witness && n.Raft().State() == raft.Leader
}

func (s *site) master() (master *testNode) {
	s.t.Helper()
	eventually(s.t, "there is a master", func() bool {
		for _, master = range s.nodes {
			if master.isMaster() && master.Raft().Barrier(0).Error() == nil {
				return true
			}
		}
		return false
	})
	return master
}

func without(nodes []*testNode, n *testNode) []*testNode {
	return slices.DeleteFunc(slices.Clone(nodes), func(other *testNode) bool { return other == n })
}

// awaitVoters waits until these are the voters, and each of them that runs has
// that on its disk.
func (s *site) awaitVoters(names ...string) {
	s.t.Helper()
	want := slices.Sorted(slices.Values(names))
	eventually(s.t, fmt.Sprint("the voters are ", want), func() bool {
		master := s.master()
		var voters []string
		for _, id := range master.roster().voters() {
			voters = append(voters, firstName(id))
		}
		slices.Sort(voters)
		return slices.Equal(voters, want) && !slices.ContainsFunc(s.nodes, func(n *testNode) bool {
			if n.Group == nil || !master.roster().hasVoter(n.self) {
				return false
			}
			id := n.identity.get()
			return !id.Admitted || !slices.Equal(n.roster(), master.roster()) || len(id.Peers) != len(n.roster())-1
		})
	})
}

// write commits the numbers from first up to end, across any elections.
func (s *site) write(first, end int) {
	s.t.Helper()
	eventually(s.t, "a write is committed", func() bool {
		r := s.master().Raft()
		for ; first < end; first++ {
			if r.Apply([]byte(strconv.Itoa(first)), 0).Error() != nil {
				return false
			}
		}
		return true
	})
}

func (n *testNode) awaitNumbers(count int) {
	n.site.t.Helper()
	eventually(n.site.t, fmt.Sprint(n.key, " has ", count, " numbers"), func() bool { return n.state.size() == count })
}

// compact drops all of the node's log but its last entry.
func (n *testNode) compact() {
	n.site.t.Helper()
	eventually(n.site.t, n.key+" has a snapshot", func() bool {
		return n.Raft().AppliedIndex() == n.Raft().LastIndex() && n.Raft().Snapshot().Error() == nil
	})
}

// insist repeats an operator's request, which an election may interrupt.
func (s *site) insist(what string, request func(context.Context) error) {
	s.t.Helper()
	eventually(s.t, what, func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), testWait/3)
		defer cancel()
		err := request(ctx)
		if err != nil {
			s.t.Logf("%s: %v", what, err)
		}
		return err == nil
	})
}

// numberSet is a state machine. A witness's keeps nothing, and an empty snapshot
// restores it to nothing.
type numberSet struct {
	witness  bool
	mu       sync.Mutex
	numbers  map[string]bool
	restored []int // the size of each snapshot
}

func (f *numberSet) size() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.numbers)
}

func (f *numberSet) restores() []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.restored)
}

func (f *numberSet) Apply(entry *raft.Log) any {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.witness {
		f.numbers[string(entry.Data)] = true
	}
	return nil
}

func (f *numberSet) Snapshot() (raft.FSMSnapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return numberSnapshot(maps.Clone(f.numbers)), nil
}

func (f *numberSet) Restore(r io.ReadCloser) error {
	data, err := io.ReadAll(r)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.numbers, f.restored = map[string]bool{}, append(f.restored, len(data))
	if err != nil || len(data) == 0 {
		return err
	}
	return json.Unmarshal(data, &f.numbers)
}

type numberSnapshot map[string]bool

func (s numberSnapshot) Persist(sink raft.SnapshotSink) error { return json.NewEncoder(sink).Encode(s) }
func (numberSnapshot) Release()                               {}
