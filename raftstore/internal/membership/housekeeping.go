package membership

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// The pace of housekeeping: while something is to be done, and otherwise.
	busyPace = 50 * time.Millisecond
	calmPace = time.Second
	// calmSurveys is how many calm rounds pass between two surveys.
	calmSurveys = 5
)

// housekeeper is the state of keepHouse's goroutine.
type housekeeper struct {
	*Group
	// listedAt is the log's end when this node first saw itself as a member.
	listedAt uint64
	away     map[raft.ServerID]bool // as last logged
}

// keepHouse finds the other nodes, forms or joins the group, and keeps the
// address book. A state that lasts is looked at less and less often.
func (g *Group) keepHouse() {
	h := housekeeper{Group: g, away: map[raft.ServerID]bool{}}
	pace, stirred := busyPace, true
	for round := 0; g.ctx.Err() == nil; round++ {
		var changed <-chan struct{}
		if d := g.options.Discovery; d != nil {
			changed = d.Changed()
		}
		if stirred || !h.settled() || g.options.Witness || round%calmSurveys == 0 {
			h.step()
		}
		h.record()
		h.reportAbsences()
		if pace = min(pace+pace/8, calmPace); h.settled() {
			pace = calmPace
		}
		timer := time.NewTimer(pace)
		select {
		case <-changed:
			stirred, pace = true, busyPace
		case <-timer.C:
			stirred = false
		case <-g.ctx.Done():
		}
		timer.Stop()
	}
}

// settled says whether this node has nothing to ask of the others.
func (h *housekeeper) settled() bool {
	members := h.roster()
	if h.leader() == "" || !h.identity.get().Admitted || !members.hasVoter(h.self) || len(h.namesakes(members, h.self)) > 0 {
		return false
	}
	return h.leader() != h.self || !slices.ContainsFunc(members, func(s raft.Server) bool { return !h.reachable(s.ID) })
}

func (h *housekeeper) step() {
	id := h.identity.get()
	s := h.survey(h.ctx)
	h.checkStanding(s)
	var err error
	if id.Group == "" {
		err = h.form(id.Proposal, s)
	} else if !id.Admitted && h.Raft().LastIndex() == 0 {
		err = h.adopt(s)
	}
	if err == nil {
		err = h.apply(s)
	}
	if err != nil && h.ctx.Err() == nil {
		h.notices.say(slog.LevelWarn, err.Error(), "this node cannot take its place in the broker yet", "error", err)
	}
}

// apply asks the leader for the next step towards being a voter.
func (h *housekeeper) apply(s survey) error {
	members, group := h.roster(), h.GroupID()
	if h.leader() == h.self && len(h.namesakes(members, h.self)) > 0 {
		return h.lead(h.ctx, request{Op: opApply, From: h.asCaller()}).err()
	}
	for _, d := range s.nodes {
		if d.Group != group || d.Leader != d.Server || isWitness(d.Server) {
			continue
		}
		if _, listed := d.Members[h.self]; listed && members.hasVoter(h.self) && len(h.namesakes(members, h.self)) == 0 {
			return nil
		}
		ctx, cancel := context.WithTimeout(h.ctx, handshakeTimeout)
		_, err := h.call(ctx, d.Address, request{Op: opApply, To: d.Server})
		cancel()
		return err
	}
	return nil
}

// record saves the address book, and the fact of having been a member.
func (h *housekeeper) record() {
	members, id := h.roster(), h.identity.get()
	if len(members) == 0 || id.Founders != nil {
		return
	}
	h.progress.forget(members)
	if !members.has(h.self) {
		h.listedAt = 0
	} else if h.listedAt == 0 {
		h.listedAt = h.Raft().LastIndex()
	}
	admitted := id.Admitted || (h.listedAt > 0 && h.Raft().CommitIndex() >= h.listedAt)
	peers := h.book.peers(members, h.self)
	if admitted == id.Admitted && maps.Equal(peers, id.Peers) {
		return
	}
	if err := h.identity.set(func(id *identity) { id.Admitted, id.Peers = admitted, peers }); err != nil {
		h.notices.say(slog.LevelWarn, "", "cannot save the other nodes' addresses", "error", err)
	}
}

func (h *housekeeper) reportAbsences() {
	members := h.roster()
	maps.DeleteFunc(h.away, func(id raft.ServerID, _ bool) bool { return !members.has(id) })
	if h.leader() != h.self {
		if h.leader() == "" && members.hasVoter(h.self) && h.clock() > probation && time.Since(h.Raft().LastContact()) > 2*h.patience() {
			h.notices.say(slog.LevelWarn, "", "the broker has no master: a majority of its voters must be running and able to reach each other",
				"voters", len(members.voters()))
		}
		return
	}
	for _, s := range members {
		switch name := h.book.lookup(s.ID).Node; {
		case !h.away[s.ID] && h.absent(s.ID):
			h.away[s.ID] = true
			h.log.Warn("a node of this broker does not answer", "peer", name, "error", h.progress.of(s.ID).failure)
		case h.away[s.ID] && h.reachable(s.ID):
			delete(h.away, s.ID)
			h.log.Info("a node of this broker answers again", "peer", name)
		}
	}
}
