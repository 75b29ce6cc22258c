package openwire

import (
	"time"

	wire "github.com/skeinmq/skein/proto/openwire"
)

// The Java client writes each frame on its own. Reading them one by one costs
// several system calls and a wake-up each, on both sides, which is far more than
// the frame's own work. So the reader of a fast stream that nobody is waiting on
// lets frames gather for a moment; the deliveries that they cause then leave
// together too. Slower streams and all requests are read at once.
const (
	gatherTime = time.Millisecond
	// minGathered is how many frames must arrive in gatherTime for waiting to pay.
	minGathered = 8
	// maxSample bounds how long a stream that once failed to gather is left alone.
	maxSample = 1 << 14
	// roomyPrefetch outlasts gatherTime at any rate that a consumer reaches.
	roomyPrefetch = 500
)

// pace decides when the reader waits before it reads. Only the reader uses it.
type pace struct {
	streak   int       // frames in a row that could wait, since the last decision
	since    time.Time // of the last decision
	sample   int       // the streak that the next decision needs, beyond minGathered
	gathered bool      // the last read came after a wait
	behind   bool      // the last read left input in the socket
}

func (p *pace) count(canWait bool) {
	if p.streak++; !canWait {
		p.streak = 0
	}
}

// shouldGather is asked before each read.
func (p *pace) shouldGather(now func() time.Time) bool {
	if p.behind {
		return false
	}
	if p.gathered {
		p.gathered = false
		if p.streak < minGathered {
			// The peer may have been waiting for us after all. Try less and less often.
			p.sample = min(2*p.sample+8*minGathered, maxSample)
		} else {
			p.sample = 0
		}
	}
	if p.streak < minGathered+p.sample {
		return false
	}
	at := now()
	p.gathered = at.Sub(p.since) <= time.Duration(p.streak)*gatherTime/minGathered
	p.streak, p.since = 0, at
	return p.gathered
}

// canWait reports whether the peer goes on at full speed although frames like
// this one are handled late: no response, window, commit or reply hangs on them.
func (c *socket) canWait(frame wire.Structure) bool {
	switch v := frame.(type) {
	case *wire.Message:
		p := c.lastProducer
		return !v.ResponseRequired && v.Transaction.Kind == 0 && p != nil && !p.windowed &&
			v.Value.ReplyTo.IsZero() && v.Value.CorrelationID == "" && !v.Destination.IsTemporary()
	case *wire.MessageAck:
		s := c.consumer(v.Consumer)
		return !v.ResponseRequired && v.Transaction.Kind == 0 && v.Count == 1 && s != nil && s.prefetch >= roomyPrefetch
	}
	return false
}
