package stomp

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	wire "github.com/skeinmq/skein/proto/stomp"
)

const (
	// overtakeAfter is how long a reply waits for an earlier one. Replies keep
	// the order of their frames, but a send that waits for space must not hold
	// up the receipts of the acknowledgements that would make room for it.
	overtakeAfter = time.Second
	// lingerTime is how long a failed connection has to take its last frames.
	lingerTime = 5 * time.Second
)

// fatal marks an error that ends the connection. A refused frame otherwise
// leaves it open, because applications written for ActiveMQ rely on that.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

func isFatal(err error) bool {
	return errors.As(err, &fatal{}) || errors.Is(err, broker.ErrDenied) || errors.Is(err, broker.ErrClosed)
}

// replies sends a connection's RECEIPT and ERROR frames. It is safe for concurrent use.
type replies struct {
	conn   *transport.Conn
	writer *transport.Writer
	log    *slog.Logger
	ended  chan struct{} // closed when nothing more will be sent

	mu       sync.Mutex
	version  wire.Version
	over     bool
	line     []*reply // oldest first; the head has no outcome yet
	open     int      // replies that are not sent yet, in line or not
	idle     chan struct{}
	overtake *time.Timer // runs while a finished reply waits behind the head
	giveUp   *time.Timer
}

// reply is the answer that one frame is owed.
type reply struct {
	to        *replies
	receipt   string // with none, only a failure is reported
	err       error
	finished  bool
	overtaken bool // it has left the line, and is sent when it finishes
}

func newReplies(conn *transport.Conn, writer *transport.Writer, log *slog.Logger) *replies {
	return &replies{conn: conn, writer: writer, log: log, ended: make(chan struct{})}
}

func (r *replies) setVersion(v wire.Version) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.version = v
}

// expect takes the next place in line.
func (r *replies) expect(receipt string) *reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := &reply{to: r, receipt: receipt}
	r.line = append(r.line, p)
	r.open++
	return p
}

// finish gives the reply its outcome. It is called once.
func (p *reply) finish(err error) {
	r := p.to
	r.mu.Lock()
	defer r.mu.Unlock()
	p.err, p.finished = err, true
	switch {
	case p.overtaken:
		r.send(p)
	case p == r.line[0]:
		for len(r.line) > 0 && r.line[0].finished {
			r.send(r.line[0])
			r.line[0], r.line = nil, r.line[1:]
		}
		if len(r.line) == 0 && r.overtake != nil {
			r.overtake.Stop()
			r.overtake = nil
		}
	case r.overtake == nil && !r.over:
		r.watchHead()
	}
}

func (r *replies) watchHead() {
	head := r.line[0]
	r.overtake = time.AfterFunc(overtakeAfter, func() { r.breakLine(head) })
}

// breakLine, if head still holds up the line, sends the replies that are
// finished, and lets the others follow when they are.
func (r *replies) breakLine(head *reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.line) > 0 && r.line[0] != head && !r.over {
		r.watchHead()
		return
	}
	for _, p := range r.line {
		if p.overtaken = true; p.finished {
			r.send(p)
		}
	}
	r.line, r.overtake = nil, nil
}

// fail reports an error that belongs to no receipt, after the replies that are owed.
func (r *replies) fail(err error) { r.expect("").finish(err) }

// abort ends the connection at once. The client is told why even if the cause
// is broker.ErrClosed, as that of an eviction is.
func (r *replies) abort(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sendError("", fatal{errors.New(err.Error())})
}

func (r *replies) send(p *reply) {
	switch {
	case p.err != nil:
		r.sendError(p.receipt, p.err)
	case p.receipt != "" && !r.over:
		frame := wire.Frame{Command: "RECEIPT", Headers: []wire.Header{{Name: "receipt-id", Value: p.receipt}}}
		if buf := wire.Append(r.writer.Begin(), r.version, &frame); r.open == 1 {
			r.writer.EndNow(buf)
		} else {
			r.writer.End(buf)
		}
	}
	if r.open--; r.open == 0 && r.idle != nil {
		close(r.idle)
		r.idle = nil
	}
}

func (r *replies) sendError(receipt string, err error) {
	if r.over {
		return
	}
	if errors.Is(err, broker.ErrClosed) {
		r.end()
		r.conn.Close()
		return
	}
	frame := wire.Frame{
		Command: "ERROR",
		Headers: []wire.Header{{Name: "message", Value: err.Error()}, {Name: "content-type", Value: "text/plain"}},
		Body:    []byte(strings.ReplaceAll(err.Error(), "\x00", "\uFFFD") + "\n"),
	}
	if receipt != "" {
		frame.Headers = append(frame.Headers, wire.Header{Name: "receipt-id", Value: receipt})
	}
	if r.version == wire.V10 { // also when no version could be agreed
		frame.Headers = append(frame.Headers, wire.Header{Name: "version", Value: wire.Versions})
	}
	r.writer.End(wire.Append(r.writer.Begin(), r.version, &frame))
	if !isFatal(err) {
		r.log.Debug("refused a frame", "error", err)
		return
	}
	r.log.Warn("closing a client's connection", "error", err)
	r.end()
	// This wakes the reader, which sends what is queued and closes. One that
	// waits for a peer to read is woken by the timer.
	_ = r.conn.SetReadDeadline(time.Unix(1, 0))
	r.giveUp = time.AfterFunc(lingerTime, func() { r.conn.Close() })
}

func (r *replies) end() {
	if !r.over {
		r.over = true
		close(r.ended)
	}
}

// await reports whether all replies were sent before the time ran out or the
// connection ended. Only the reader calls it.
func (r *replies) await(patience time.Duration) bool {
	r.mu.Lock()
	if r.open == 0 {
		r.mu.Unlock()
		return true
	}
	idle := make(chan struct{})
	r.idle = idle
	r.mu.Unlock()
	select {
	case <-idle:
		return true
	case <-r.ended:
	case <-r.conn.Closed():
	case <-time.After(patience):
	}
	return false
}

// close drops the replies that finish later.
func (r *replies) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end()
	for _, timer := range []*time.Timer{r.overtake, r.giveUp} {
		if timer != nil {
			timer.Stop()
		}
	}
}
