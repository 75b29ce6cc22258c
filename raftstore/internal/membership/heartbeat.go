package membership

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// heartbeatGate keeps a heartbeat from changing Raft's term.
//
// Raft handles a heartbeat on its connection's goroutine, so that a slow disk does
// not look like a dead node. In v1.7.3 that goroutine also adopts a newer term,
// behind the back of the main one. A deposed master then writes its next entries
// under its successor's term, the two logs pass for equal, and they differ for good.
//
// So only a heartbeat of the present term reaches Raft, and the term does not change
// meanwhile. A newer one arrives with the master's entries, on the main goroutine.
type heartbeatGate struct {
	group *Group

	mu     sync.RWMutex  // read-held while Raft handles a heartbeat
	term   atomic.Uint64 // changed under mu, before Raft's own
	closed bool
}

// admit wraps Raft's handler of heartbeats.
func (h *heartbeatGate) admit(handle func(raft.RPC)) func(raft.RPC) {
	return func(rpc raft.RPC) {
		h.mu.RLock()
		defer h.mu.RUnlock()
		if h.closed {
			return
		}
		term := h.group.Raft().CurrentTerm() // no connection is let in before there is a Raft
		if req, ok := rpc.Command.(*raft.AppendEntriesRequest); ok && req.Term == term && h.term.Load() == term {
			handle(rpc)
			return
		}
		// This shows that the node is there, and promises nothing.
		rpc.Respond(&raft.AppendEntriesResponse{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: term}, nil)
	}
}

// close keeps heartbeats from reaching stores that are about to be closed.
func (h *heartbeatGate) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
}

// guard wraps the store in which Raft saves a term before it adopts it.
func (h *heartbeatGate) guard(stable raft.StableStore) raft.StableStore {
	return gatedStable{stable, h}
}

type gatedStable struct {
	raft.StableStore
	gate *heartbeatGate
}

func (s gatedStable) SetUint64(key []byte, value uint64) error {
	// A heartbeat may save the present term again, and must not wait for itself.
	if h := s.gate; bytes.Equal(key, currentTermKey) && value != h.term.Load() {
		h.mu.Lock()
		h.term.Store(value)
		h.mu.Unlock()
	}
	return s.StableStore.SetUint64(key, value)
}
