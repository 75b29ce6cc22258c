package gossip

import (
	"log/slog"
	"strings"

	"github.com/hashicorp/memberlist"
)

// delegate receives memberlist's calls. It copies what it is shown, which
// memberlist goes on changing.
type delegate struct{ pool *Pool }

func (d delegate) NodeMeta(int) []byte {
	self, _ := d.pool.view()
	meta, err := self.encode()
	if err != nil {
		d.pool.config.Logger.Error("this node cannot describe itself to the gossip pool", "error", err)
	}
	return meta
}

// A node's description is all that Skein gossips.
func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

func (d delegate) NotifyJoin(node *memberlist.Node) { d.NotifyUpdate(node) }

func (d delegate) NotifyUpdate(node *memberlist.Node) {
	m, err := decodeMember(node.Meta)
	if err != nil {
		d.pool.config.Logger.Warn("ignoring a member of the gossip pool", "address", node.Address(), "error", err)
		return
	}
	m.Address = node.Address()
	if known := d.record(node.Name, &m); !known {
		d.pool.config.Logger.Debug("a node is in the gossip pool", "peer", m.Node, "broker", m.Broker, "address", m.Address)
	}
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	if known := d.record(node.Name, nil); known {
		d.pool.config.Logger.Debug("a node has left the gossip pool", "peer", node.Name)
	}
}

// record stores a member, or removes it if m is nil, and wakes the watchers.
func (d delegate) record(name string, m *Member) (known bool) {
	p := d.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known = p.members[name]; m != nil {
		p.members[name] = *m
	} else {
		delete(p.members, name)
	}
	close(p.changed)
	p.changed = make(chan struct{})
	return known
}

// logWriter passes memberlist's lines on at debug level: they repeat for as long
// as a node is away. A failure to join is reported by joinSeeds.
type logWriter struct{ log *slog.Logger }

func (w logWriter) Write(line []byte) (int, error) {
	w.log.Debug(strings.TrimSpace(string(line)))
	return len(line), nil
}
