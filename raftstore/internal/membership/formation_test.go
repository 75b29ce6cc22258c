package membership

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestALoneVoterDoesNotWaitForAnElectionTimeout(t *testing.T) {
	s := newSite(t)
	n := s.node("a", 1)
	n.options.Listen, n.options.Discovery, n.options.Timeout = "", nil, time.Hour
	n.start()
	s.write(0, 3)
	group := n.GroupID()
	if !n.Leased() || group == "" {
		t.Errorf("Leased = %v, GroupID = %q", n.Leased(), group)
	}
	n.stop()
	n.start().awaitNumbers(3)
	if n.GroupID() != group {
		t.Errorf("a restart changed the identity from %s to %s", group, n.GroupID())
	}
}

func TestNodesWithoutRaftNeverMerge(t *testing.T) {
	s := newSite(t)
	a, b := s.node("a", 1), s.node("b", 1)
	a.options.Listen, b.options.Listen = "", ""
	a.start()
	b.start()
	eventually(t, "both serve", func() bool { return a.isMaster() && b.isMaster() })
	if a.GroupID() == b.GroupID() {
		t.Error("two brokers with one name have one identity")
	}
}

func TestFourNodesThatWantThreeFormOneGroup(t *testing.T) {
	s := newSite(t)
	a, b, c, d := s.node("a", 3), s.node("b", 3), s.node("c", 3), s.node("d", 3)
	s.blind[[2]string{a.key, b.key}], s.blind[[2]string{b.key, a.key}] = true, true // so both propose to c and d
	for _, n := range []*testNode{a, b, c, d} {
		n.start()
	}
	master := s.master()
	s.edit(func() { clear(s.blind) })
	s.write(0, 5)
	for _, n := range s.nodes {
		n.awaitNumbers(5)
		if n.GroupID() != master.GroupID() {
			t.Errorf("%s is in group %s, and the master in %s", n.key, n.GroupID(), master.GroupID())
		}
	}
	if members := s.master().roster(); len(members) != 4 || len(members.voters()) != 3 {
		t.Errorf("members = %v, want three voters and a standby", members)
	}
}

func TestANodeIsBoundToOneProposalAcrossARestart(t *testing.T) {
	s := newSite(t)
	n := s.node("c", 3).start()
	first := &proposal{Group: "one", Members: []raft.ServerID{"a#1", "b#1", n.self}}
	must(t, n.accept(first))
	n.stop()
	n.start()
	if err := n.accept(&proposal{Group: "two", Members: []raft.ServerID{"b#1", n.self, "d#1"}}); !errors.Is(err, ErrRefused) {
		t.Errorf("a second proposal: %v, want a refusal", err)
	}
	must(t, n.accept(first))
}

func TestFormationOutlivesAProposerThatCrashed(t *testing.T) {
	for _, wiped := range []bool{false, true} {
		t.Run(map[bool]string{false: "restarted", true: "wiped"}[wiped], func(t *testing.T) {
			s := newSite(t)
			a, b, c := s.node("a", 3).start(), s.node("b", 3), s.node("c", 3)
			proposer := a.self
			a.stop()
			abandoned := &proposal{Group: "abandoned", Members: []raft.ServerID{proposer, b.start().self, "c#lost"}}
			must(t, b.accept(abandoned))
			ids, err := openIdentity(a.files, "/")
			must(t, err)
			must(t, ids.set(func(id *identity) { id.Proposal = abandoned }))
			if wiped {
				a.wipe()
			}
			a.start()
			c.start()
			s.awaitVoters("a", "b", "c")
			if b.GroupID() == abandoned.Group {
				t.Error("a proposal that was never decided became the group")
			}
		})
	}
}

func TestNodesThatAllReturnWithNewAddressesCarryOn(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b", "c")
	s.write(0, 10)
	moved := without(nodes, s.master())[0]
	moved.stop()
	s.write(10, 20)
	moved.start().awaitNumbers(20)
	for _, n := range nodes {
		n.stop()
	}
	for _, n := range nodes {
		n.start()
	}
	s.write(20, 30)
	for _, n := range nodes {
		n.awaitNumbers(30)
	}
}

func TestTheAddressBookWorksWithoutDiscovery(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b", "c")
	n := nodes[0]
	n.stop()
	s.edit(func() {
		for _, other := range nodes {
			s.blind[[2]string{n.key, other.key}], s.blind[[2]string{other.key, n.key}] = true, true
		}
	})
	s.write(0, 5)
	n.start().awaitNumbers(5)
}

func TestAWipedNodeCannotElectAStaleOne(t *testing.T) {
	for name, lose := range map[string]func(*testNode){"disk": (*testNode).wipe, "log": (*testNode).loseLog} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			nodes := s.form("a", "b", "c")
			master, stale, wiped := nodes[0], nodes[1], nodes[2]
			s.write(0, 10)
			stale.stop()
			s.write(10, 110)
			old := wiped.self
			master.stop()
			wiped.stop()
			lose(wiped)

			stale.start()
			wiped.start()
			stale.book.learn(old, contact{"c", wiped.Address()}) // as if it had kept its port
			var vote raft.RequestVoteResponse
			err := stale.transport.RequestVote(old, addressOf(old), &raft.RequestVoteRequest{Term: 99}, &vote)
			if err == nil || !strings.Contains(err.Error(), "is now server") {
				t.Errorf("a vote for the old ID: %v, want a refusal", err)
			}
			never(t, "a node leads without the confirmed writes", func() bool { return stale.isMaster() || wiped.isMaster() })

			master.start()
			eventually(t, "the new ID replaces the old", func() bool {
				members := s.master().roster()
				return members.hasVoter(wiped.self) && !members.has(old)
			})
			for _, n := range nodes {
				n.awaitNumbers(110)
			}
		})
	}
}

func TestACallFromAnotherGroupIsRefused(t *testing.T) {
	s := newSite(t)
	n := s.form("a")[0]
	for _, change := range []func(*caller){func(c *caller) { c.Group = "other" }, func(c *caller) { c.Broker = "west" }} {
		for _, op := range []operation{opAppend, opVote, opApply, opRemove} {
			req := request{Op: op, To: n.self, From: n.asCaller()}
			change(&req.From)
			if _, _, err := n.endpoint.open(t.Context(), n.Address(), req); err == nil || !strings.Contains(err.Error(), "not") {
				t.Errorf("%s from %+v: %v, want a refusal", op, req.From, err)
			}
		}
	}
}

func TestAnotherBrokersDataIsRefused(t *testing.T) {
	s := newSite(t)
	stranger := s.node("c", 1)
	stranger.options.Discovery = nil
	stranger.start()
	s.write(100, 101)
	stranger.stop()

	stranger.options.Broker = "west"
	if err := stranger.tryStart(); !errors.Is(err, ErrForeignData) {
		t.Errorf("under another brokerName: %v, want ErrForeignData", err)
	}

	s.form("a", "b", "c")[2].stop()
	s.write(0, 3)
	stranger.options.Broker, stranger.options.Replicas, stranger.options.Discovery = t.Name(), 3, siteView{s, stranger.key}
	if err := stranger.awaitRefusal(); !errors.Is(err, ErrForeignData) {
		t.Errorf("in the place of a member: %v, want ErrForeignData", err)
	}
}

// awaitRefusal starts the node, and returns why it may not run. On a slow machine
// it may find out only after it has started.
func (n *testNode) awaitRefusal() error {
	if err := n.tryStart(); err != nil {
		return err
	}
	defer n.stop()
	select {
	case err := <-n.Failed():
		return err
	case <-time.After(testWait):
		return nil
	}
}

func TestACopiedDirectoryIsRefused(t *testing.T) {
	s := newSite(t)
	original := s.form("a")[0]
	twin := s.node("b", 1)
	ids, err := openIdentity(twin.files, "/")
	must(t, err)
	must(t, ids.set(func(id *identity) { *id = original.identity.get() }))
	must(t, appendRoster(Stores{Logs: twin.logs, Stable: twin.logs}, position{1, 1}, original.roster()))
	eventually(t, "the copy is refused", func() bool {
		err := twin.tryStart()
		twin.stop()
		return err != nil && strings.Contains(err.Error(), "is a copy")
	})
}

func TestChooseFounders(t *testing.T) {
	node := func(id raft.ServerID, replicas int) description {
		return description{caller: caller{contact: contact{Node: firstName(id)}, Server: id, Replicas: replicas}}
	}
	for name, tc := range map[string]struct {
		nodes []description // the first is the one that chooses
		want  []raft.ServerID
	}{
		"too few":           {[]description{node("a#1", 3), node("b#1", 3)}, nil},
		"other --replicas":  {[]description{node("a#1", 3), node("b#1", 3), node("c#1", 5)}, nil},
		"one name twice":    {[]description{node("a#1", 3), node("b#1", 3), node("b#2", 3)}, nil},
		"only witnesses":    {[]description{node("a#1#witness", 2), node("b#1#witness", 2)}, nil},
		"witness not first": {[]description{node("a#1#witness", 3), node("c#1", 3), node("b#1", 3)}, []raft.ServerID{"b#1", "c#1", "a#1#witness"}},
	} {
		if got := chooseFounders(tc.nodes[0].caller, tc.nodes[1:]); !slices.Equal(got, tc.want) {
			t.Errorf("%s: %v, want %v", name, got, tc.want)
		}
	}
}
