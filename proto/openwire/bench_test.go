package openwire

import (
	"testing"

	"github.com/skeinmq/skein/proto/message"
)

const sampleConnection = "ID:orders-7f9c-41873-1767225600000-1:1"

func sampleSend() *Message {
	m := NewMessage(&message.Message{
		ID:          message.ID{Producer: message.ProducerID{Connection: sampleConnection, Session: 1, Value: 1}, Sequence: 123_456},
		Destination: message.NewQueue("ORDERS"), Timestamp: 1_767_225_600_000, Priority: 4, Persistent: true,
		BodyType: message.BytesBody, Body: make([]byte, 1024),
	})
	return &m
}

func sampleDispatch() *MessageDispatch {
	m := sampleSend()
	return &MessageDispatch{Consumer: message.ConsumerID{Connection: sampleConnection, Session: 2, Value: 1}, Destination: m.Destination, Message: m}
}

func sampleAck() *MessageAck {
	d := sampleDispatch()
	id := d.Message.Value.ID
	return &MessageAck{Destination: d.Destination, Consumer: d.Consumer, Type: AckStandard, First: id, Last: id, LastSequence: 9, Count: 1}
}

// repeater reads its first frame once, to fill the cache, and the second for ever.
type repeater struct{ pending, frame []byte }

func (r *repeater) Read(p []byte) (n int, _ error) {
	for n < len(p) {
		if len(r.pending) == 0 {
			r.pending = r.frame
		}
		copied := copy(p[n:], r.pending)
		r.pending, n = r.pending[copied:], n+copied
	}
	return n, nil
}

func decoding(tb testing.TB, f Format, s Structure) func() {
	first, both := encode(f, s), encode(f, s, s)
	d := decoder(f, &repeater{first, both[len(first):]})
	step := func() {
		if _, err := d.Next(); err != nil {
			tb.Fatal(err)
		}
	}
	for range 10_000 { // until the buffer has stopped growing
		step()
	}
	return step
}

func encoding(f Format, s Structure) func() {
	var e Encoder
	e.SetFormat(f)
	buf := e.Append(nil, s)
	return func() { buf = e.Append(buf[:0], s) }
}

func TestTheMessagePathAllocatesOnlyTheMessageAndItsBytes(t *testing.T) {
	uncached := usual
	uncached.Tight, uncached.CacheSize = false, 0
	for _, f := range []Format{usual, uncached} {
		for name, tc := range map[string]struct {
			step func()
			want float64
		}{
			"decoding a send":     {decoding(t, f, sampleSend()), 2},
			"decoding an ack":     {decoding(t, f, sampleAck()), 0},
			"encoding a dispatch": {encoding(f, sampleDispatch()), 0},
			"encoding a response": {encoding(f, &Response{Correlation: 1}), 0},
		} {
			if got := testing.AllocsPerRun(200, tc.step); got > tc.want {
				t.Errorf("%s in %+v: %v allocations, want %v", name, f, got, tc.want)
			}
		}
	}
}

func benchmark(b *testing.B, step func()) {
	b.ReportAllocs()
	for b.Loop() {
		step()
	}
}

func BenchmarkDecodeSend(b *testing.B)     { benchmark(b, decoding(b, usual, sampleSend())) }
func BenchmarkDecodeAck(b *testing.B)      { benchmark(b, decoding(b, usual, sampleAck())) }
func BenchmarkEncodeDispatch(b *testing.B) { benchmark(b, encoding(usual, sampleDispatch())) }
