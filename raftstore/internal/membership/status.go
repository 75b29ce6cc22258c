package membership

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// Role is what a node does for its broker.
type Role string

// The roles. A standby receives the log and has no vote; an outsider is not a
// member, either yet or any more.
const (
	RoleMaster   Role = "master"
	RoleSlave    Role = "slave"
	RoleWitness  Role = "witness"
	RoleStandby  Role = "standby"
	RoleOutsider Role = "outsider"
)

const pairWarning = "this broker has two voters, so it stops when either is lost; add a third node or a witness for automatic failover"

// Status describes a broker's nodes.
type Status struct {
	Broker  string `json:"broker"`
	GroupID string `json:"groupId"`
	// Node and Role are those of the node that was asked.
	Node string `json:"node"`
	Role Role   `json:"role"`
	// Master is empty while there is none.
	Master      string `json:"master"`
	Term        uint64 `json:"term"`
	CommitIndex uint64 `json:"commitIndex"`
	// FromLeader is whether the leader supplied Copies, and each member's
	// reachability and lag. No other node knows them.
	FromLeader bool `json:"fromLeader"`
	// Copies counts the nodes that store messages, answer and are up to date.
	Copies   int      `json:"copies"`
	Members  []Member `json:"members"`
	Warnings []string `json:"warnings,omitempty"`
}

// Member is one node in a [Status].
type Member struct {
	Node      string `json:"node"`
	ID        string `json:"id"`
	Address   string `json:"address"`
	Role      Role   `json:"role"`
	Voter     bool   `json:"voter"`
	Reachable bool   `json:"reachable"`
	// MatchIndex is how far it has the log, and Lag is how many committed
	// entries it lacks.
	MatchIndex uint64 `json:"matchIndex"`
	Lag        uint64 `json:"lag"`
	// LastContactMs is the age of its last answer, or -1 if there was none.
	LastContactMs int64 `json:"lastContactMs"`
}

// Status returns the leader's view if it can be had, and else this node's.
func (g *Group) Status(ctx context.Context) Status {
	local := g.Local()
	if local.FromLeader {
		return local
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	answer, err := g.askLeader(ctx, request{Op: opStatus})
	if err != nil || answer.Status == nil {
		return local
	}
	status := *answer.Status
	status.Node, status.Role = local.Node, RoleOutsider
	for _, m := range status.Members {
		if m.ID == string(g.self) {
			status.Role = m.Role
		}
	}
	return status
}

// Local returns this node's view, without using the network.
func (g *Group) Local() Status {
	r, members, leader := g.Raft(), g.roster(), g.leader()
	s := Status{
		Broker: g.options.Broker, GroupID: g.GroupID(), Node: g.options.Node, Role: roleOf(members, leader, g.self),
		Term: r.CurrentTerm(), CommitIndex: r.CommitIndex(), FromLeader: leader == g.self, Members: []Member{},
	}
	for _, server := range members {
		c := g.book.lookup(server.ID)
		m := Member{
			Node: c.Node, ID: string(server.ID), Address: c.Address,
			Role: roleOf(members, leader, server.ID), Voter: server.Suffrage == raft.Voter, LastContactMs: -1,
		}
		switch {
		case server.ID == g.self:
			m.Reachable, m.MatchIndex, m.LastContactMs = true, r.LastIndex(), 0
		case s.FromLeader:
			f := g.progress.of(server.ID)
			m.Reachable, m.MatchIndex, m.Lag = g.reachable(server.ID), f.match, s.CommitIndex-min(f.match, s.CommitIndex)
			if f.heard > 0 {
				m.LastContactMs = (g.clock() - f.heard).Milliseconds()
			}
			if !m.Reachable {
				s.Warnings = append(s.Warnings, fmt.Sprintf("node %s does not answer", m.Node))
			}
		case server.ID == leader:
			m.Reachable, m.LastContactMs = true, time.Since(r.LastContact()).Milliseconds()
		}
		if m.Role == RoleMaster {
			s.Master = m.Node
		}
		if s.FromLeader && !isWitness(server.ID) && g.caughtUp(server.ID) {
			s.Copies++
		}
		s.Members = append(s.Members, m)
	}
	slices.SortFunc(s.Members, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.ID, b.ID)) })
	s.Warnings = append(s.Warnings, groupWarnings(s, members, leader)...)
	return s
}

func roleOf(members roster, leader, id raft.ServerID) Role {
	switch {
	case !members.has(id):
		return RoleOutsider
	case isWitness(id):
		return RoleWitness
	case id == leader:
		return RoleMaster
	case members.hasVoter(id):
		return RoleSlave
	}
	return RoleStandby
}

func groupWarnings(s Status, members roster, leader raft.ServerID) []string {
	var warnings []string
	switch {
	case len(members) == 0:
		warnings = append(warnings, "this node has not formed or joined a broker yet")
	case leader == "":
		warnings = append(warnings, "there is no master: a majority of the voters must be running and able to reach each other")
	case isWitness(leader):
		warnings = append(warnings, "there is no master: only the witness has the newest entries, and no node that stores messages has caught up with it")
	case s.FromLeader && s.Copies == 1 && len(members.voters()) > 1:
		warnings = append(warnings, "the broker has one copy of its messages: no other node that stores them is up to date")
	}
	if len(members.voters()) == 2 {
		warnings = append(warnings, pairWarning)
	}
	return warnings
}
