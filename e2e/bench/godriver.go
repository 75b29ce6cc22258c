package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const maxUndelivered = 20_000

// protocol is what differs between the Go clients. Each call opens a connection, which
// ends with ctx; wg counts those that are open.
type protocol interface {
	prepare(ctx context.Context, w workload) error
	consume(ctx context.Context, wg *sync.WaitGroup, w workload, received func(body []byte), failed func(error)) error
	produce(ctx context.Context, wg *sync.WaitGroup, w workload) (send, error)
}

// send queues a message, and returns the function that waits for its confirmation.
type send func(body []byte) (confirm func() error, err error)

// goDriver is java/Driver.java for a Go client.
type goDriver struct {
	protocol       protocol
	began          time.Time
	sent, received atomic.Int64
	stopping       atomic.Bool
	senders        errgroup.Group
	connections    sync.WaitGroup
	life           context.Context
	end            context.CancelCauseFunc

	mu   sync.Mutex
	seen []time.Duration
}

func (d *goDriver) start(ctx context.Context, w workload) error {
	d.life, d.end = context.WithCancelCause(ctx)
	d.began = time.Now()
	d.sent.Store(0)
	d.received.Store(0)
	d.stopping.Store(false)
	if err := d.protocol.prepare(d.life, w); err != nil {
		return err
	}
	received := func(body []byte) {
		if w.rate > 0 {
			d.mu.Lock()
			d.seen = append(d.seen, time.Since(d.began)-time.Duration(binary.BigEndian.Uint64(body)))
			d.mu.Unlock()
		}
		d.received.Add(1)
	}
	for range w.consumers {
		if err := d.protocol.consume(d.life, &d.connections, w, received, d.end); err != nil {
			return err
		}
	}
	for range w.producers {
		send, err := d.protocol.produce(d.life, &d.connections, w)
		if err != nil {
			return err
		}
		d.senders.Go(func() error { return d.sendUntilStopped(w, send) })
	}
	return nil
}

// newBody returns 1 KiB that does not compress.
func newBody() []byte {
	body := make([]byte, 1024)
	for i := range body {
		body[i] = byte(rand.Uint32())
	}
	return body
}

func (d *goDriver) sendUntilStopped(w workload, send send) error {
	var waiting []func() error
	for body, due := newBody(), time.Since(d.began); !d.stopping.Load() || len(waiting) > 0; {
		if len(waiting) >= max(1, w.window) || (len(waiting) > 0 && d.stopping.Load()) {
			if err := waiting[0](); err != nil {
				return err
			}
			waiting = waiting[1:]
			continue
		}
		if d.sent.Load()-d.received.Load() > maxUndelivered {
			time.Sleep(time.Millisecond)
			continue
		}
		if body = append([]byte(nil), body...); w.rate > 0 { // a client may keep the last body until it is confirmed
			due += time.Second / time.Duration(w.rate)
			sleepExactly(due - time.Since(d.began))
			binary.BigEndian.PutUint64(body, uint64(due))
		}
		confirm, err := send(body)
		if err != nil {
			return err
		}
		d.sent.Add(1)
		waiting = append(waiting, confirm)
	}
	return nil
}

// sleepExactly goes to the kernel, because Go's timers wake an idle program up to a millisecond late.
func sleepExactly(d time.Duration) {
	for left := unix.NsecToTimespec(int64(d)); d > 0 && errors.Is(unix.Nanosleep(&left, &left), unix.EINTR); {
	}
}

func (d *goDriver) count() (int64, error) { return d.received.Load(), context.Cause(d.life) }

func (d *goDriver) latencies() (seen []time.Duration, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	seen, d.seen = d.seen, nil
	return seen, nil
}

func (d *goDriver) stop(context.Context) error {
	d.stopping.Store(true)
	err := d.senders.Wait()
	if err == nil {
		err = await(d.life, "all that was sent arrives", func() bool { return d.received.Load() >= d.sent.Load() })
	}
	d.close()
	if d.received.Load() != d.sent.Load() {
		return errors.Join(err, fmt.Errorf("%d messages were sent, and %d arrived", d.sent.Load(), d.received.Load()))
	}
	return err
}

func (d *goDriver) close() {
	if d.end != nil {
		d.stopping.Store(true)
		d.end(nil)
		_ = d.senders.Wait() // stop reports their failures
		d.connections.Wait()
	}
}
