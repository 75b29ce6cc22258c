package membership

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// A master that thaws finds its clients' sends and its successor's heartbeats
// waiting side by side.
func TestADeposedMasterWritesNoEntryInItsSuccessorsTerm(t *testing.T) {
	s := newSite(t)
	n := s.node("a", 1)
	n.options.Timeout = time.Hour // so that only the entry wakes Raft
	n.start()
	s.write(0, 3)
	successor := n.Raft().CurrentTerm() + 1
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("b#1"), Addr: []byte("b#1")}
	eventually(t, "a heartbeat is answered", func() bool {
		heartbeat := &raft.AppendEntriesRequest{RPCHeader: header, Term: successor}
		return n.transport.NetworkTransport.AppendEntries(n.self, addressOf(n.self), heartbeat, new(raft.AppendEntriesResponse)) == nil
	})
	_ = n.Raft().Apply([]byte("late"), 0).Error() // what matters is what it leaves in the log
	if last, err := lastEntry(Stores{Logs: n.logs, Snapshots: n.snaps}); err != nil || last.term >= successor {
		t.Errorf("the log ends with %+v (%v), which the master of term %d would take for its own entry", last, err, successor)
	}
}

func TestTheTermDoesNotChangeUnderAHeartbeat(t *testing.T) {
	n := newSite(t).form("a")[0]
	term := n.Raft().CurrentTerm()
	stable := raft.NewInmemStore()
	gate := &heartbeatGate{group: n.Group}
	guarded := gate.guard(stable)
	must(t, guarded.SetUint64(currentTermKey, term))

	handled := 0
	saved := make(chan error, 1)
	handle := gate.admit(func(raft.RPC) {
		if handled++; handled > 1 {
			return
		}
		must(t, guarded.SetUint64(currentTermKey, term)) // as a candidate that gives up does
		go func() { saved <- guarded.SetUint64(currentTermKey, term+1) }()
		never(t, "a newer term was saved during a heartbeat", func() bool { return len(saved) > 0 })
	})
	answers := make(chan raft.RPCResponse, 1)
	heartbeat := raft.RPC{Command: &raft.AppendEntriesRequest{Term: term}, RespChan: answers}
	handle(heartbeat)
	must(t, <-saved)
	if handle(heartbeat); handled != 1 || len(answers) != 1 {
		t.Errorf("Raft was given %d heartbeats of the old term, want only the one from before the change", handled)
	}
}

// Raft's transfer blocks for good, and every later commit with it, if it is
// begun twice while the calls that carry entries are stuck.
func TestASlaveThatAnswersOnlyHeartbeatsIsNotFitToLead(t *testing.T) {
	s := newSite(t)
	n := s.node("a", 1)
	n.options.Timeout = time.Hour
	n.start()
	s.master()
	for current, want := range map[time.Duration]bool{time.Minute: true, 2 * time.Hour: false} {
		g := &Group{options: n.options, started: time.Now().Add(-3 * time.Hour)}
		g.raft.Store(n.Raft())
		g.progress.group, g.progress.term = g, n.Raft().CurrentTerm()
		g.progress.followers = map[raft.ServerID]follower{"b#1": {match: n.Raft().LastIndex(), heard: g.clock(), current: g.clock() - current}}
		if got := g.fitToLead("b#1"); got != want {
			t.Errorf("with entries last taken %v ago, fitToLead = %v", current, got)
		}
	}
}
