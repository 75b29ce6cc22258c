package network

import (
	"bufio"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
)

func TestABridgeCutAnywhereInItsHandshakeDialsAgain(t *testing.T) {
	const step, cuts = 24, 24
	east, west := harness.NewNode(t, "east"), harness.NewNode(t, "west").Start()
	// Each OpenWire probe, and each gRPC connection, hears a little more than the one before it.
	var probes, links atomic.Int64
	url := interpose(t, west.Address(), func(workers *sync.WaitGroup, near, far net.Conn) {
		workers.Go(func() {
			defer far.Close()
			request := bufio.NewReader(near)
			attempts := &probes
			if first, _ := request.Peek(1); string(first) == "P" { // of HTTP/2's preface
				attempts = &links
			}
			heard := (attempts.Add(1) - 1) * step
			if heard >= cuts*step {
				heard = math.MaxInt64
			}
			workers.Go(func() {
				_, _ = io.CopyN(near, far, heard)
				_ = near.Close()
			})
			_, _ = io.Copy(far, request)
		})
	})
	east.XML = connectors(connector("wan", "static:("+url+")?maxReconnectDelay=1", ""))
	producer := harness.Dial(t, east.Start().Address())
	consumer := harness.Consume(t, harness.Dial(t, west.Address()), orders)
	// Connections that get past the handshake are cut among the receipts.
	for _, text := range numbers(0, 2*cuts) {
		harness.Send(t, producer, orders, text)
		expect(t, consumer, []string{text})
	}
	if links.Load() < cuts/2 {
		t.Fatalf("only %d gRPC connections were made, so the handshake was hardly cut", links.Load())
	}
}
