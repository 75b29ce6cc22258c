package network

import (
	"math"
	"sync/atomic"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/e2e/internal/relay"
)

func TestABridgeCutAnywhereInItsHandshakeDialsAgain(t *testing.T) {
	const step, cuts = 24, 24
	east, west := harness.NewNode(t, "east"), harness.NewNode(t, "west").Start()
	// Each OpenWire probe, and each gRPC connection, hears a little more than the one before it.
	var probes, links atomic.Int64
	wan := relay.New(t, west.Address())
	wan.Set(relay.Fault{Allowance: func(opening []byte) int {
		attempts := &probes
		if opening[0] == 'P' { // of HTTP/2's preface
			attempts = &links
		}
		if earlier := int(attempts.Add(1) - 1); earlier < cuts {
			return earlier * step
		}
		return math.MaxInt
	}})
	east.XML = connectors(connector("wan", "static:("+wan.URL()+")?maxReconnectDelay=1", ""))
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
