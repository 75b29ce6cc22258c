package network

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"
	"time"
)

// distant returns the URL of a relay that puts target a round trip away. Unlike a
// relay.Fault's delay, which stalls each read in turn, it leaves the bandwidth alone.
func distant(t testing.TB, target string, roundTrip time.Duration) string {
	t.Helper()
	return interpose(t, target, func(workers *sync.WaitGroup, near, far net.Conn) {
		carry(workers, near, far, roundTrip/2)
		carry(workers, far, near, roundTrip/2)
	})
}

// interpose returns the URL of a port that hands each of its connections to join, with one to target.
func interpose(t testing.TB, target string, join func(workers *sync.WaitGroup, near, far net.Conn)) string {
	t.Helper()
	ctx := t.Context()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var workers sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		workers.Wait()
	})
	workers.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(ctx, "tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			context.AfterFunc(ctx, func() { _, _ = near.Close(), far.Close() })
			join(&workers, near, far)
		}
	})
	return "tcp://" + listener.Addr().String()
}

func carry(workers *sync.WaitGroup, from, to net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan chunk, 1024)
	workers.Go(func() {
		defer close(underWay)
		for buffer := make([]byte, 256<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			underWay <- chunk{slices.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	})
	workers.Go(func() {
		defer to.Close()
		for c := range underWay {
			time.Sleep(time.Until(c.due))
			if _, err := to.Write(c.data); err != nil {
				_ = from.Close()
			}
		}
	})
}
