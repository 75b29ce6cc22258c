package transport

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// fullAt is how much may wait before Full asks dispatch to pause.
	fullAt = 256 << 10
	// backlogAt is how much may wait before AwaitRoom holds the reader back.
	backlogAt = 4 << 20
	// writeChunk keeps Written moving while a large frame goes out.
	writeChunk = 1 << 20
	// lingerTime bounds each half of Close: sending the rest, and waiting for the peer.
	lingerTime = 5 * time.Second
)

// outbox is bytes that wait for the socket. An idle connection holds none.
type outbox struct {
	bytes []byte
	ends  []int // WebSocket only: where each frame ends
}

var outboxes = sync.Pool{New: func() any { return &outbox{bytes: make([]byte, 0, 4<<10)} }}

func (o *outbox) recycle() {
	if cap(o.bytes) <= 4*fullAt {
		o.bytes, o.ends = o.bytes[:0], o.ends[:0]
		outboxes.Put(o)
	}
}

// Writer is a connection's one way out. Any goroutine encodes frames straight
// into its buffer without waiting for the socket, and one goroutine sends all
// that has gathered in a single call:
//
//	buf := w.Begin()
//	buf = appendFrame(buf, frame)
//	w.End(buf)
//
// The writer is locked from Begin to End, so that section may also use state
// that must follow the order of frames, such as an encoder's cache. The buffer
// is bounded by its users: dispatch stops while Full, and the reader calls
// AwaitRoom before taking on more requests. A failed write closes the
// connection, and later frames are discarded.
type Writer struct {
	conn    *Conn
	onRoom  func()
	wake    chan struct{}
	done    chan struct{}
	queued  atomic.Int64 // bytes in waiting
	written atomic.Uint64
	starved atomic.Bool // Full said yes, and onRoom is owed

	mu      sync.Mutex
	room    sync.Cond
	waiting *outbox
	busy    bool // the goroutine is awake, or has been told to wake
	closing bool

	raw       syscall.RawConn // nil unless the connection is plain TCP
	rawWrite  func(fd uintptr) bool
	rawResult int
}

// NewWriter starts conn's writer, which runs until conn is closed. onRoom,
// which may be nil, is called on the writer's goroutine with no lock held when
// there is room again after Full returned true.
func NewWriter(conn *Conn, onRoom func()) *Writer {
	w := &Writer{conn: conn, onRoom: onRoom, wake: make(chan struct{}, 1), done: make(chan struct{})}
	w.room.L = &w.mu
	if tcp, plain := conn.Conn.(*net.TCPConn); plain && canWriteDirectly {
		if raw, err := tcp.SyscallConn(); err == nil {
			w.raw = raw
			w.rawWrite = func(fd uintptr) bool {
				w.rawResult = writeDirectly(fd, w.waiting.bytes)
				return true
			}
		}
	}
	go w.run()
	return w
}

// Begin locks the writer and returns the buffer to append one frame to.
func (w *Writer) Begin() []byte {
	w.mu.Lock()
	if w.waiting == nil {
		w.waiting = outboxes.Get().(*outbox)
	}
	return w.waiting.bytes
}

// End queues what was appended since Begin, and unlocks the writer.
func (w *Writer) End(buf []byte) {
	if w.closing || len(buf) == len(w.waiting.bytes) {
		w.mu.Unlock()
		return
	}
	w.waiting.bytes = buf
	if w.conn.WebSocket {
		w.waiting.ends = append(w.waiting.ends, len(buf))
	}
	w.queued.Store(int64(len(buf)))
	asleep := !w.busy
	w.busy = true
	w.mu.Unlock()
	if asleep {
		w.signal()
	}
}

// EndNow is End for a frame that the client is waiting for and that nothing is
// likely to follow. If the writer is idle it offers the frame to the socket at
// once, which saves waking a goroutine. It never waits for the peer.
func (w *Writer) EndNow(buf []byte) {
	if w.raw == nil || w.busy || w.closing {
		w.End(buf)
		return
	}
	w.waiting.bytes, w.rawResult = buf, 0
	_ = w.raw.Write(w.rawWrite) // the goroutine meets any failure again, and reports it
	sent := w.rawResult
	w.written.Add(uint64(sent))
	if sent < len(buf) {
		w.waiting.bytes = buf[:0]
		w.End(append(buf[:0], buf[sent:]...))
		return
	}
	w.waiting.recycle()
	w.waiting = nil
	w.mu.Unlock()
}

// Write queues a frame that is already encoded.
func (w *Writer) Write(frame []byte) { w.End(append(w.Begin(), frame...)) }

// Full reports whether dispatch should pause. After it returns true, onRoom
// will be called. It takes no lock.
func (w *Writer) Full() bool {
	if w.queued.Load() < fullAt {
		return false
	}
	w.starved.Store(true)
	// If the goroutine took the buffer just now, it may have missed the flag.
	return w.queued.Load() >= fullAt
}

// Backlogged reports whether the peer leaves a large backlog unread.
func (w *Writer) Backlogged() bool { return w.queued.Load() >= backlogAt }

// AwaitRoom waits while the writer is Backlogged. Only the connection's reader calls it.
func (w *Writer) AwaitRoom() {
	if !w.Backlogged() {
		return
	}
	w.mu.Lock()
	for w.Backlogged() && !w.closing {
		w.room.Wait()
	}
	w.mu.Unlock()
}

// Written counts the bytes that the socket has taken. A keep-alive is due when
// it has not moved for a period.
func (w *Writer) Written() uint64 { return w.written.Load() }

// Close sends what is queued, closes the connection and waits for the writer's
// goroutine; a peer that does not read gets a few seconds. The reader calls it
// when it has finished reading. To send nothing more, close the Conn first.
func (w *Writer) Close() {
	giveUp := time.AfterFunc(lingerTime, func() { w.conn.Close() })
	defer giveUp.Stop()
	w.mu.Lock()
	w.closing = true
	w.mu.Unlock()
	w.signal()
	<-w.done

	// Closing a socket with unread input resets it, and the peer may then lose
	// the last frame, which is the one that says why.
	if half, ok := w.conn.Conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		giveUp.Reset(time.Second)
		_ = w.conn.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, w.conn)
	}
	w.conn.Close()
}

func (w *Writer) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Writer) run() {
	defer close(w.done)
	defer func() {
		w.mu.Lock()
		w.closing, w.waiting = true, nil
		w.room.Broadcast()
		w.mu.Unlock()
	}()
	for {
		w.mu.Lock()
		batch, closing := w.waiting, w.closing
		w.waiting = nil
		w.busy = batch != nil
		w.queued.Store(0)
		w.room.Broadcast()
		w.mu.Unlock()

		if batch == nil {
			if closing {
				return
			}
			select {
			case <-w.wake:
				continue
			case <-w.conn.closed:
				return
			}
		}
		if w.starved.Swap(false) && w.onRoom != nil {
			w.onRoom()
		}
		if err := w.send(batch); err != nil {
			w.conn.Close()
			return
		}
		batch.recycle()
	}
}

func (w *Writer) send(batch *outbox) error {
	for start, frame := 0, 0; start < len(batch.bytes); frame++ {
		end := min(start+writeChunk, len(batch.bytes))
		if w.conn.WebSocket {
			end = batch.ends[frame]
		}
		n, err := w.conn.Write(batch.bytes[start:end])
		w.written.Add(uint64(n))
		if err != nil {
			return err
		}
		start = end
	}
	return nil
}
