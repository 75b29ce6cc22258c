package membership

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestOneNodeGrowsToThreeByWayOfASnapshot(t *testing.T) {
	s := newSite(t)
	first := s.node("a", 1)
	first.options.Listen, first.options.Discovery = "", nil
	first.start()
	s.write(0, 50)
	first.compact()
	first.stop()

	first.options.Listen, first.options.Discovery = "127.0.0.1:0", siteView{s, first.key}
	first.start()
	b, c := s.node("b", 3).start(), s.node("c", 3).start()
	s.write(50, 60)
	s.awaitVoters("a", "b", "c")
	first.stop()
	s.write(60, 70)
	b.awaitNumbers(70)
	c.awaitNumbers(70)

	first.options.Listen, first.options.Discovery = "", nil
	if err := first.tryStart(); err == nil || !strings.Contains(err.Error(), "give --raft") {
		t.Errorf("a member started without --raft: %v", err)
	}
}

func TestAStandbyTakesTheVoteOfARemovedNode(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b", "c")
	s.write(0, 5)
	standby := s.node("d", 3).start()
	standby.awaitNumbers(5)
	if role := standby.Local().Role; role != RoleStandby {
		t.Errorf("a fourth node is a %s", role)
	}
	nodes[2].stop()
	s.remove(standby, "c")
	s.awaitVoters("a", "b", "d")
}

// remove tolerates an answer that was lost in an election.
func (s *site) remove(via *testNode, node string) {
	s.insist("remove "+node, func(ctx context.Context) error {
		if err := via.Remove(ctx, node); !errors.Is(err, ErrUnknownNode) {
			return err
		}
		return nil
	})
}

func TestARemovedMasterStaysOutUntilItIsAdded(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b", "c")
	master := s.master()
	rest := without(nodes, master)
	s.remove(master, master.options.Node)
	s.awaitVoters(rest[0].options.Node, rest[1].options.Node)
	never(t, "the removed node came back by itself", func() bool { return rest[0].roster().has(master.self) })
	if warnings := rest[0].Local().Warnings; !slices.Contains(warnings, pairWarning) {
		t.Errorf("warnings of a pair = %q", warnings)
	}
	s.insist("add", func(ctx context.Context) error { return rest[0].Add(ctx, master.options.Node) })
	s.awaitVoters("a", "b", "c")
}

func TestHarmfulChangesAreRefused(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b", "witness")
	a := nodes[0]
	nodes[1].stop()
	eventually(t, "b is missed", func() bool { return a.isMaster() && !a.Local().Members[1].Reachable })
	for _, tc := range []struct {
		call func(context.Context, string) error
		node string
		want error
		text string
	}{
		{a.Remove, "witness", ErrRefused, "no majority"},
		{a.Remove, "nobody", ErrUnknownNode, "[a b witness]"},
		{a.Add, "nobody", ErrUnknownNode, "no such node"},
		{a.Transfer, "witness", ErrRefused, "cannot serve"},
		{nodes[2].Transfer, "b", ErrRefused, "does not answer"},
		{nodes[2].Transfer, "", ErrRefused, "no other voter"},
	} {
		var err error
		eventually(t, "a master answers", func() bool { err = tc.call(t.Context(), tc.node); return !errors.Is(err, ErrNoMaster) })
		if !errors.Is(err, tc.want) || !strings.Contains(err.Error(), tc.text) {
			t.Errorf("a change to %q: %v, want %v with %q", tc.node, err, tc.want, tc.text)
		}
	}
	s.remove(a, "b")
	eventually(t, "the last full node is kept", func() bool {
		err := a.Remove(t.Context(), "a")
		return errors.Is(err, ErrRefused) && strings.Contains(err.Error(), "last voter")
	})
}

func TestASecondNodeWithAMembersNameIsKeptOut(t *testing.T) {
	s := newSite(t)
	a := s.form("a")[0]
	twin := s.node("a", 3).start()
	eventually(t, "the twin is refused", func() bool {
		_, err := twin.call(t.Context(), a.Address(), request{Op: opApply, To: a.self})
		return errors.Is(err, ErrRefused) && strings.Contains(err.Error(), "already called")
	})
	if len(a.roster()) != 1 {
		t.Errorf("members = %v", a.roster())
	}
}

func TestAPairSwitchesOverByPlan(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b")
	for i, target := range []*testNode{nodes[0], nodes[1], nodes[0]} {
		s.write(i, i+1)
		eventually(t, "the named node is master, with a lease", func() bool {
			return nodes[1].Transfer(t.Context(), target.options.Node) == nil && target.Leased()
		})
	}
	eventually(t, "the master hands over", func() bool {
		master := s.master()
		return master.HandOver(t.Context()) == nil && without(nodes, master)[0].isMaster()
	})
	nodes[1].awaitNumbers(3)
}

func TestTheLeaseEndsBeforeAnyoneIsInvitedToTakeOver(t *testing.T) {
	s := newSite(t)
	s.form("a", "b", "c")
	var master *testNode
	var term uint64
	eventually(t, "a master holds the lease", func() bool {
		master = s.master()
		term = master.Raft().CurrentTerm()
		return master.Leased()
	})
	if err := master.transport.TimeoutNow("gone#1", "gone#1", nil, nil); err == nil {
		t.Fatal("an unknown server answered")
	}
	never(t, "the lease came back in the same term", func() bool { return master.Leased() && master.Raft().CurrentTerm() == term })
}

func TestTheLeaseRunsOutWithinATimeoutOfTheLastAnswer(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b", "c")
	var master *testNode
	eventually(t, "a master holds the lease", func() bool { master = s.master(); return master.Leased() })
	for _, slave := range without(nodes, master) {
		slave.stop()
	}
	limit := master.clock() + testTimeout
	never(t, "the lease outlives the slaves' promise", func() bool { return master.clock() > limit && master.Leased() })
	if l := master.progress.lease.Load(); l.until > limit {
		t.Errorf("the lease runs until %v, past %v", l.until, limit)
	}
}

func TestStatusShowsLagFromAnyNode(t *testing.T) {
	s := newSite(t)
	nodes := s.form("a", "b", "witness")
	nodes[1].stop()
	s.write(0, 20)
	eventually(t, "the status shows b behind, and one copy", func() bool {
		status := nodes[2].Status(t.Context())
		b := status.Members[1]
		return status.FromLeader && status.Master == "a" && status.Role == RoleWitness && !b.Reachable && b.Lag >= 20 &&
			status.Copies == 1 && strings.Contains(strings.Join(status.Warnings, "\n"), "one copy")
	})
	nodes[1].start()
	eventually(t, "all is well", func() bool {
		status := nodes[1].Status(t.Context())
		return status.Copies == 2 && len(status.Warnings) == 0 && status.Members[1].Lag == 0
	})
}

func TestAnInvitationToAFrozenNodeIsGivenUp(t *testing.T) {
	n := newSite(t).form("a")[0]
	frozen, err := net.Listen("tcp", "127.0.0.1:0") // it never accepts
	must(t, err)
	defer frozen.Close()
	n.book.learn("b#1", contact{"b", frozen.Addr().String()})
	// Dialling has a far longer limit of its own, and fails with another error.
	eventually(t, "the call ends at the election timeout", func() bool {
		return errors.Is(n.transport.TimeoutNow("b#1", "b#1", nil, nil), os.ErrDeadlineExceeded)
	})
}
