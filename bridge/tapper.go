package bridge

import (
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/proto/message"
)

// recheckGrain is how far apart a tap's timed rechecks are at least: each rereads a backlog.
const recheckGrain = 50 * time.Millisecond

// tapper is a link's consumer in the local broker. Its exported methods run on the
// broker's goroutines; the others run on the engine's, and accept a nil tapper.
type tapper struct {
	engine *engine
	demand *demand.Demand // nil on an outbox
	feed   *feed          // nil on topic demand, which is only advised
	tap    Tap            // engine only

	closed atomic.Bool
	due    atomic.Int64 // when the next timed recheck is, in Unix nanoseconds; 0 if there is none
}

func (t *tapper) Ready(d message.Destination) bool {
	if t.feed == nil || (t.demand == nil && t.feed.lazy && t.engine.table.Held(t.feed.session.link.name, d)) {
		return false
	}
	return t.feed.ready(t, d)
}

func (t *tapper) Wants(m *message.Message) bool {
	if t.feed != nil && t.feed.session.staysBehind(m) {
		return false
	}
	if t.demand == nil {
		return true
	}
	wanted, wait := t.engine.table.Wants(t.demand, m, t.engine.clock.now)
	if wait > 0 {
		t.recheckAfter(max(wait, recheckGrain))
	}
	return wanted
}

func (t *tapper) Deliver(p Parcel) { t.feed.take(t, p) }

func (t *tapper) recheckAfter(wait time.Duration) {
	at := t.engine.clock.now().Add(wait).UnixNano()
	for {
		due := t.due.Load()
		if due != 0 && due < at+int64(recheckGrain) {
			return
		}
		if t.due.CompareAndSwap(due, at) {
			break
		}
	}
	t.engine.clock.after(wait, func() {
		if t.due.CompareAndSwap(at, 0) {
			t.recheck()
		}
	})
}

func (t *tapper) live() bool { return t != nil && t.tap != nil && !t.closed.Load() }

func (t *tapper) recheck() {
	if t.live() {
		t.tap.Recheck()
	}
}

func (t *tapper) wake(d message.Destination) {
	if t.live() {
		t.tap.Wake(d)
	}
}

func (t *tapper) wakeAll() { t.wake(message.Destination{}) }

func (t *tapper) close() {
	if t.live() {
		t.closed.Store(true)
		t.tap.Close()
	}
}
