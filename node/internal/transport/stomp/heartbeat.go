package stomp

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/node/internal/transport"
	wire "github.com/skeinmq/skein/proto/stomp"
)

const (
	// shortestPeriod bounds the work that a client can ask for.
	shortestPeriod = 100 * time.Millisecond
	// checksPerPeriod is how often each direction is looked at. Silence is
	// noticed within two checks, so the broker's never lasts a whole period.
	checksPerPeriod = 3
)

// agreeHeartBeat returns how often the client sends a beat and how often it wants one. Zero is never.
func agreeHeartBeat(f *wire.Frame, periods [2]time.Duration) (sends, wants time.Duration, err error) {
	if header, stated := f.Lookup("heart-beat"); stated {
		first, second, _ := strings.Cut(header, ",")
		for i, text := range []string{first, second} {
			ms, err := strconv.ParseUint(strings.TrimSpace(text), 10, 40)
			if err != nil {
				return 0, 0, wire.Errorf("heart-beat is %.40q; write two times in milliseconds, such as 10000,10000", header)
			}
			periods[i] = time.Duration(ms) * time.Millisecond
		}
	}
	for i, period := range periods {
		if period > 0 {
			periods[i] = max(period, shortestPeriod)
		}
	}
	return periods[0], periods[1], nil
}

// heartBeat speaks up on an idle connection, and ends one whose client is more
// than a period late. It counts checks and reads no clock, so a broker that was
// itself frozen does not blame its clients.
type heartBeat struct {
	conn   *transport.Conn
	writer *transport.Writer
	silent func(cause error)
	heard  atomic.Bool // bytes have arrived since the last check
	paused atomic.Bool // the reader is not listening, by its own choice

	mu      sync.Mutex // held during a check
	stopped bool
	timers  []*time.Timer
}

// Read is the frame reader's source.
func (h *heartBeat) Read(p []byte) (int, error) {
	n, err := h.conn.Read(p)
	h.heard.Store(true)
	return n, err
}

func (h *heartBeat) start(sends, wants time.Duration) {
	var written uint64
	h.every(wants/checksPerPeriod, func() {
		now := h.writer.Written()
		if now == written && !h.writer.Full() {
			h.writer.Write([]byte{'\n'})
		}
		written = now
	})

	var quiet int
	var taken uint64
	h.every(sends/checksPerPeriod, func() {
		// A reader that waits for the writer hears nothing, but a peer that reads is alive.
		now := h.writer.Written()
		draining := now != taken && h.writer.Backlogged()
		taken = now
		if quiet++; h.heard.Swap(false) || h.paused.Load() || draining {
			quiet = 0
		}
		if quiet > 2*checksPerPeriod {
			h.silent(fmt.Errorf("no heart-beat for more than %v; send one every %v, or offer a longer period", 2*sends, sends))
		}
	})
}

// every runs check at an interval until stop, unless the interval is zero.
func (h *heartBeat) every(interval time.Duration, check func()) {
	if interval == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(interval, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if !h.stopped {
			check()
			timer.Reset(interval)
		}
	})
	h.timers = append(h.timers, timer)
}

func (h *heartBeat) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopped = true
	for _, timer := range h.timers {
		timer.Stop()
	}
}
