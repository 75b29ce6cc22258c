package bridge

import (
	"errors"
	"slices"
	"strings"

	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

// row is one line of what operators see: a link, or a slot that has never had one.
type row struct {
	link *link
	slot *slot // nil if nothing here dials it
}

func (e *engine) rows() []row {
	var rows []row
	shown := map[*slot]bool{}
	for _, l := range e.links {
		r := row{link: l}
		for _, s := range e.slots {
			if s.link == l || (s.link == nil && s.leadsTo(l)) {
				r.slot, shown[s] = s, true
			}
		}
		if r.slot != nil || e.matters(l) {
			rows = append(rows, r)
		}
	}
	for _, s := range e.slots {
		if !shown[s] {
			rows = append(rows, row{slot: s})
		}
	}
	return rows
}

// matters reports whether a link that no connector dials is worth an operator's attention.
func (e *engine) matters(l *link) bool {
	recent := l.lastError != nil && !l.retired && e.clock.now().Sub(l.since) < forgetAfter
	return l.session != nil || recent || errors.Is(l.lastError, errHalted) || l.inDoubt() > 0 ||
		len(e.table.Kept(l.name)) > 0 || len(e.host.Outboxes(l.name)) > 0
}

func (r row) up() bool { return r.link != nil && r.link.session != nil && r.link.session.announced }

func (r row) describe() adminapi.Bridge {
	b := adminapi.Bridge{State: adminapi.BridgeDown}
	var lastError error
	if s := r.slot; s != nil {
		b.Address = strings.Join(convertAll(s.addresses, Address.String), ",")
		b.ID, b.Connector, b.Outbound, b.Duplex = shortID(s.connector.Name+separator+b.Address), s.connector.Name, true, s.connector.Duplex
		b.Since, lastError = s.since, s.lastError
		if lastError == nil {
			b.State = adminapi.BridgeConnecting
		}
	}
	if l := r.link; l != nil {
		record := l.record
		b.ID, b.Connector, b.Outbound, b.Duplex = shortID(l.name), record.GetConnector(), record.GetDialled(), record.GetDuplex()
		b.Remote, b.RemoteID, b.Address, b.Provider = record.GetPeer().GetName(), record.GetPeer().GetId(), record.GetAddress(), "skein"
		if record.GetForeign() {
			b.Provider = "activemq"
		}
		b.Since, b.Sent, b.Received, b.InDoubt = l.since, l.sent, l.received, l.inDoubt()
		switch {
		case r.up(): // what is unconfirmed is on its way, not in doubt
			b.State, b.InDoubt, lastError = adminapi.BridgeUp, 0, nil
		case errors.Is(l.lastError, errHalted):
			b.State, lastError = adminapi.BridgeHalted, l.lastError
		case l.session != nil:
			b.State = adminapi.BridgeConnecting
		case lastError == nil:
			lastError = l.lastError
		}
	}
	if lastError != nil {
		b.LastError = lastError.Error()
	}
	return b
}

// full lists the destinations that the peer has no room in.
func (r row) full() []message.Destination {
	if !r.up() || r.link.session.feed == nil {
		return nil
	}
	return r.link.session.feed.full()
}

// Bridges describes every link, and every address that has not answered yet.
func (n *Network) Bridges() []adminapi.Bridge {
	bridges := []adminapi.Bridge{}
	n.loop.call(func() { bridges = n.engine.bridges() })
	return bridges
}

func (e *engine) bridges() []adminapi.Bridge {
	bridges := []adminapi.Bridge{}
	for _, r := range e.rows() {
		b := r.describe()
		if r.link != nil {
			full := r.full()
			b.Demand = convertAll(e.table.Summaries(r.link.name), func(s demand.Summary) adminapi.Demand {
				return adminapi.Demand{
					Destination: s.Destination.String(), Selector: s.Selector, Consumers: s.Consumers, Hops: s.Hops,
					Durable: s.Durable, Static: s.Static, Virtual: s.Virtual, Blocked: slices.ContainsFunc(full, s.Destination.Matches),
				}
			})
		}
		bridges = append(bridges, b)
	}
	return bridges
}
