package bridge

import (
	"bytes"
	"compress/flate"
	"io"
	"time"

	pb "github.com/skeinmq/skein/proto/bridge/v1"
)

const (
	atlasEvery  = 5 * time.Second
	atlasSettle = 250 * time.Millisecond // lets a new link come up before it is described
	maxAtlas    = 256 << 10
)

// Atlas draws the map of the whole network for operators. Bridges carry its descriptions
// to each neighbour, in both directions, and do not read them.
type Atlas interface {
	Describe() []byte
	Heard(description []byte)
}

func (n *Network) shareAtlas() {
	ticker := time.NewTicker(atlasEvery)
	defer ticker.Stop()
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-n.linked:
			sleep(n.ctx, atlasSettle)
		case <-ticker.C:
		}
		var neighbours []*session
		n.loop.call(func() { neighbours = n.engine.neighbours() })
		if len(neighbours) == 0 || n.ctx.Err() != nil {
			continue
		}
		description := n.opts.Atlas.Describe()
		if len(description) == 0 || len(description) > maxAtlas {
			continue
		}
		frame := &pb.Frame{Kind: &pb.Frame_Atlas{Atlas: deflate(description)}}
		for _, s := range neighbours {
			s.wire.send(frame)
		}
	}
}

// neighbours returns one session with each Skein broker that this one is linked to.
func (e *engine) neighbours() []*session {
	var sessions []*session
	seen := map[string]bool{}
	for _, l := range e.links {
		if id := l.record.GetPeer().GetId(); l.session != nil && l.session.wire != nil && !seen[id] {
			sessions, seen[id] = append(sessions, l.session), true
		}
	}
	return sessions
}

func deflate(plain []byte) []byte {
	var packed bytes.Buffer
	// The level is valid and a bytes.Buffer takes every write, so none of these can fail.
	w, _ := flate.NewWriter(&packed, flate.BestSpeed)
	_, _ = w.Write(plain)
	_ = w.Close()
	return packed.Bytes()
}

func (n *Network) hearAtlas(packed []byte) {
	if n.opts.Atlas == nil {
		return
	}
	description, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), maxAtlas+1))
	if err == nil && len(description) <= maxAtlas {
		n.opts.Atlas.Heard(description)
	}
}
