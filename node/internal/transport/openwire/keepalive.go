package openwire

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	wire "github.com/skeinmq/skein/proto/openwire"
)

// checksPerPeriod is how often, in the agreed period of silence, each side
// looks whether it should send a keep-alive.
const checksPerPeriod = 3

// keepAlive speaks up on an idle socket and closes one whose peer has fallen
// silent. It counts checks rather than reading a clock, so a broker that was
// itself frozen does not blame its clients, and messages cost it one store.
type keepAlive struct {
	socket *socket
	heard  atomic.Bool // bytes have arrived since the last check
	paused atomic.Bool // the reader is not listening, by its own choice

	mu      sync.Mutex
	timer   *time.Timer // nil before start and after stop
	silence time.Duration
	quiet   int // checks in a row that heard nothing
	written uint64
}

// start does nothing if silence is 0. The peer's own checks begin after delay.
func (k *keepAlive) start(silence, delay time.Duration) {
	if silence <= 0 {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.silence = max(silence, 30*time.Millisecond)
	k.quiet = -int(max(delay, 0) / k.interval())
	k.timer = time.AfterFunc(k.interval(), k.check)
}

func (k *keepAlive) interval() time.Duration { return k.silence / checksPerPeriod }

func (k *keepAlive) stop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.timer != nil {
		k.timer.Stop()
		k.timer = nil
	}
}

func (k *keepAlive) check() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.timer == nil {
		return
	}
	c := k.socket
	written := c.writer.Written()
	// A reader that waits for the writer hears nothing, but a peer that takes
	// what we write is alive.
	draining := written != k.written && c.writer.Backlogged()
	k.quiet++
	if k.heard.Swap(false) || k.paused.Load() || draining {
		k.quiet = min(k.quiet, 0)
	}
	if k.quiet > checksPerPeriod {
		c.Fail(fmt.Errorf("nothing heard for more than %v; if the peer pauses that long, raise wireFormat.maxInactivityDuration on both sides", k.silence))
		return
	}
	if written == k.written {
		c.Send(&wire.KeepAliveInfo{})
	}
	k.written = written
	k.timer.Reset(k.interval())
}
