package membership

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

const (
	rpcTimeout = 5 * time.Second
	// pooledConns is one for heartbeats and one for entries.
	pooledConns = 2
	// redialInterval is how often entries are offered to a server that is away.
	redialInterval = 25 * time.Millisecond
)

var errWitnessSnapshot = errors.New("a witness has no store to send")

// transport is Raft's network transport, with the rules that it lacks.
//
// Pipelining is off: a request carries all the entries that are waiting, at
// fewer hand-offs between goroutines, and every answer passes through here.
type transport struct {
	*raft.NetworkTransport
	group      *Group
	stream     *stream
	heartbeats *heartbeatGate
}

var _ raft.WithPreVote = (*transport)(nil)

func newTransport(g *Group) *transport {
	s := &stream{group: g, accepted: make(chan net.Conn)}
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: s, Logger: newRaftLogger(g.log), MaxPool: pooledConns, MaxRPCsInFlight: 1,
		Timeout: max(rpcTimeout, 2*g.options.Timeout), MsgpackUseNewTimeFormat: true,
	})
	return &transport{NetworkTransport: network, group: g, stream: s, heartbeats: &heartbeatGate{group: g}}
}

// SetHeartbeatHandler puts the gate before heartbeats, which bypass Raft's goroutines.
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(t.heartbeats.admit(handle))
}

func (t *transport) stop() {
	t.heartbeats.close()
	_ = t.Close()
}

// AppendEntries holds entries for a server that is away until it returns. Raft
// would back off for up to ten seconds, and for that long a node that is back
// could neither complete a majority nor take over.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	g := t.group
	heartbeat := req.PrevLogEntry == 0 && len(req.Entries) == 0 && req.LeaderCommitIndex == 0
	for {
		sent := g.clock()
		err := pastStaleConns(func() error { return t.NetworkTransport.AppendEntries(id, target, req, resp) })
		if err == nil {
			g.progress.answered(id, req, resp, sent)
			return nil
		}
		g.progress.failed(id, req.Term, err)
		if heartbeat {
			if isTimeout(err) {
				g.endpoint.hangUp(id) // a snapshot's deadline may be hours away
			}
			return err
		}
		for {
			if !sleep(g.ctx, redialInterval) || !g.leads(req.Term) || !g.roster().has(id) {
				return err
			}
			if g.progress.of(id).failure == nil { // a heartbeat got through
				break
			}
		}
	}
}

// InstallSnapshot sends nothing from a witness, whose snapshot would empty its
// receiver, and no data to one.
func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	if t.group.options.Witness && !isWitness(id) {
		return errWitnessSnapshot
	}
	if isWitness(id) {
		empty := *req
		empty.Size = 0
		req, data = &empty, bytes.NewReader(nil)
	} else {
		t.group.log.Info("sending a snapshot to a node that is far behind", "to", t.group.book.lookup(id).Node, "bytes", req.Size)
	}
	return t.NetworkTransport.InstallSnapshot(id, target, req, resp, data)
}

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, votePrefix+target, req, resp) })
}

// RequestPreVote asks a second time after a refusal. A voter refuses until its
// own timeout has passed, and Raft would not ask again for one or two more. A
// witness asks later than others, so it wins only when no other can.
func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	ask := func() error { return t.NetworkTransport.RequestPreVote(id, votePrefix+target, req, resp) }
	if err := pastStaleConns(ask); err != nil || resp.Granted || resp.Term > req.Term {
		return err
	}
	pause := t.group.options.Timeout / 3
	if t.group.options.Witness {
		pause *= 2
	}
	if !sleep(t.group.ctx, pause) {
		return nil
	}
	return pastStaleConns(ask)
}

// TimeoutNow lets its receiver be elected at once, so the lease ends first. Raft
// commits nothing until the call returns, so a frozen receiver is soon given up.
func (t *transport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) error {
	t.group.progress.surrender()
	deadline := time.Now().Add(t.group.options.Timeout)
	defer time.AfterFunc(t.group.options.Timeout, func() { t.group.endpoint.hangUp(id) }).Stop()
	return pastStaleConns(func() error {
		if !time.Now().Before(deadline) {
			return os.ErrDeadlineExceeded
		}
		return t.NetworkTransport.TimeoutNow(id, target, req, resp)
	})
}

// pastStaleConns repeats a call that may have failed only because a pooled
// connection was closed while it lay idle.
func pastStaleConns(call func() error) error {
	err := call()
	for range pooledConns {
		var refusal remoteError
		var network *net.OpError
		if err == nil || isTimeout(err) || errors.As(err, &refusal) || (errors.As(err, &network) && network.Op == "dial") {
			break
		}
		err = call()
	}
	return err
}

// isTimeout also reads the text, because Raft's codec does not wrap errors.
func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) ||
		strings.HasSuffix(err.Error(), os.ErrDeadlineExceeded.Error())
}
