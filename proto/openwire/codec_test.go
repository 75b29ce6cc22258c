package openwire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/skeinmq/skein/proto/message"
)

var usual = Format{Version: MaxVersion, Tight: true, CacheSize: 1024, MaxFrameSize: 100 << 20}

func encode(f Format, frames ...Structure) (stream []byte) {
	var e Encoder
	e.SetFormat(f)
	for _, s := range frames {
		stream = e.Append(stream, s)
	}
	return stream
}

func decoder(f Format, source io.Reader) *Decoder {
	d := NewDecoder(source)
	d.SetFormat(f)
	return d
}

func roundTrip[S Structure](t *testing.T, f Format, s S) S {
	t.Helper()
	got, err := decoder(f, bytes.NewReader(encode(f, s))).Next()
	if err != nil {
		t.Fatal(err)
	}
	return got.(S)
}

func TestAStreamOfAnyStructuresRoundTripsInEveryFormat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawFormat(t)
		var sent []Structure
		for range rapid.IntRange(1, 12).Draw(t, "frames") {
			sent = append(sent, source{t, f.Version}.structure(0))
		}
		var stream io.Reader = bytes.NewReader(encode(f, sent...))
		if rapid.Bool().Draw(t, "in pieces") {
			stream = iotest.DataErrReader(iotest.HalfReader(stream))
		}
		d := decoder(f, stream)
		for i, want := range sent {
			got, err := d.Next()
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("frame %d: %v\n got %+v\nwant %+v", i, err, got, want)
			}
		}
		if _, err := d.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last frame: %v, want EOF", err)
		}
	})
}

func TestAFrameCutShortAnywhereIsMalformed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawFormat(t)
		frame := encode(f, source{t, f.Version}.structure(0))
		frame = frame[:rapid.IntRange(5, len(frame)-1).Draw(t, "length")]
		bigEndian.PutUint32(frame, uint32(len(frame)-4))
		if got, err := decoder(f, bytes.NewReader(frame)).Next(); !errors.Is(err, ErrMalformed) {
			t.Fatalf("got %+v, %v; want ErrMalformed", got, err)
		}
	})
}

func TestAdvisoryDataSurvivesTheWire(t *testing.T) {
	consumer := message.ConsumerID{Connection: "c", Session: 1, Value: 2}
	producer := message.ProducerID{Connection: "c", Session: 1, Value: 3}
	for _, data := range []message.Data{
		&message.ConnectionInfo{ID: "c", ClientID: "shop", UserName: "ann", ClientIP: "tcp://127.0.0.1:1"},
		&message.ProducerInfo{ID: producer, Destination: message.NewQueue("A"), WindowSize: 9},
		&message.ConsumerInfo{ID: consumer, Destination: message.NewTopic("A"), Selector: "a = 1", Priority: -5, BrokerPath: []string{"b"}},
		&message.DestinationInfo{Connection: "c", Destination: message.Destination{Kind: message.TempQueue, Name: "c:1"}, Removed: true},
		&message.BrokerInfo{ID: "b", Name: "west", URL: "tcp://west:1", Network: true},
		&message.RemoveInfo{Connection: "c"},
		&message.RemoveInfo{Producer: producer},
		&message.RemoveInfo{Consumer: consumer},
		&message.RemoveInfo{Subscription: message.SubscriptionKey{ClientID: "shop", Name: "s"}},
		&message.Message{ID: message.ID{Producer: producer, Sequence: 4}, Destination: message.NewQueue("A"), BodyType: message.TextBody},
	} {
		advisory := NewMessage(&message.Message{Destination: message.NewTopic("ActiveMQ.Advisory.X"), Data: data})
		if got := roundTrip(t, usual, &advisory).Value.Data; !reflect.DeepEqual(got, data) {
			t.Errorf("got %+v, want %+v", got, data)
		}
	}
}

func TestBodiesOfEverySizeSurviveLaterFrames(t *testing.T) {
	sizes := []int{0, minBuffer - 60, minBuffer, maxBuffer - 60, maxBuffer, 1, 3 << 20, 3 << 20, 10}
	var frames []Structure
	for i, size := range sizes {
		m := NewMessage(&message.Message{BodyType: message.BytesBody, Body: bytes.Repeat([]byte{byte(i)}, size), Properties: []byte{byte(i)}})
		frames = append(frames, &m, &KeepAliveInfo{})
	}
	d := decoder(usual, bytes.NewReader(encode(usual, frames...)))
	var got []*message.Message
	for range frames {
		s, err := d.Next()
		if err != nil {
			t.Fatal(err)
		}
		if m, ok := s.(*Message); ok {
			got = append(got, m.Value)
		}
	}
	for i, m := range got {
		if !reflect.DeepEqual(m, frames[2*i].(*Message).Value) {
			t.Errorf("the message of %d bytes changed", sizes[i])
		}
	}
}

func TestTextThatJavaCannotReadIsRepaired(t *testing.T) {
	for text, want := range map[string]string{
		"bad \xff byte":             "bad \uFFFD byte",
		strings.Repeat("a", 40_000): strings.Repeat("a", 40_000),
		strings.Repeat("é", 40_000): strings.Repeat("é", 65_535/2),
	} {
		if got := roundTrip(t, usual, &ControlCommand{Text: text}).Text; got != want {
			t.Errorf("%.20q became %d bytes, %.20q; want %d bytes", text, len(got), got, len(want))
		}
	}
}

func TestMalformedFramesNameTheirCause(t *testing.T) {
	loose := Format{Version: MaxVersion, CacheSize: 8, MaxFrameSize: 1000}
	deep := &BrokerInfo{}
	for range maxDepth + 1 {
		deep = &BrokerInfo{Peers: []*BrokerInfo{deep}}
	}
	for _, tc := range []struct {
		frame string
		cause error
		says  string
	}{
		{"00000000", ErrMalformed, "length is zero"},
		{"000003e9", ErrFrameTooLarge, "maxFrameSize"},
		{"ffffffff", ErrFrameTooLarge, "4294967295 bytes"},
		{"00000001 c8", ErrMalformed, "unknown command type 200"},
		{"00000009 04 0000000100 00 0003", ErrMalformed, "slot 3, which was never filled"},
		{"0000000a 04 0000000100 01 0008 00", ErrMalformed, "agreed size is 8"},
		{"0000000c 04 0000000100 01 0000 01 64 00", ErrMalformed, "type 100 where one of type 121"},
		{"00000009 01 4163746976654d58", ErrMalformed, "magic"},
		{"00000005 0a 00", io.ErrUnexpectedEOF, ""},
		{hex.EncodeToString(encode(loose, deep)), ErrMalformed, "nest more than"},
	} {
		frame, _ := hex.DecodeString(strings.ReplaceAll(tc.frame, " ", ""))
		_, err := decoder(loose, bytes.NewReader(frame)).Next()
		if !errors.Is(err, tc.cause) || !strings.Contains(err.Error(), tc.says) {
			t.Errorf("%.40s: %v; want %v and %q", tc.frame, err, tc.cause, tc.says)
		}
	}
}

func TestAClaimedLengthAllocatesNothingUntilItsBytesArrive(t *testing.T) {
	const arrived = 10_000
	d := decoder(usual, bytes.NewReader(append(bigEndian.AppendUint32(nil, 100<<20), make([]byte, arrived)...)))
	if _, err := d.Next(); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %v, want an unexpected EOF", err)
	}
	if cap(d.buf) > 4*arrived {
		t.Errorf("the buffer grew to %d bytes after %d arrived", cap(d.buf), arrived)
	}
}

func TestNegotiationTakesWhatBothSidesAllow(t *testing.T) {
	theirs := &WireFormatInfo{Version: 10, Cache: true, CacheSize: 100, StackTraces: true, MaxFrameSize: 5, MaxInactivity: time.Second}
	opening, err := NewDecoder(bytes.NewReader(encode(Format{}, theirs))).Opening()
	if err != nil {
		t.Fatal(err)
	}
	got, silence, err := Negotiate(Offer(4096), opening)
	if want := (Format{Version: 10, CacheSize: 100, MaxFrameSize: 4096}); err != nil || got != want || silence != time.Second {
		t.Errorf("got %+v, %v, %v; want %+v and 1s", got, silence, err, want)
	}
	if _, _, err := Negotiate(Offer(4096), &WireFormatInfo{Version: 8}); !errors.Is(err, ErrVersion) {
		t.Errorf("version 8: %v, want ErrVersion", err)
	}
}

// FuzzDecoder checks that no input panics, and that whatever is accepted can be
// sent on and read back.
func FuzzDecoder(f *testing.F) {
	formatOf := func(choice byte) Format {
		return Format{Version: MinVersion + int32(choice&3), Tight: choice&4 != 0, CacheSize: int(choice & 8),
			StackTraces: choice&16 != 0, MaxFrameSize: 1 << 20}
	}
	for choice := range byte(32) {
		format := formatOf(choice)
		seeds := rapid.Custom(func(t *rapid.T) Structure { return source{t, format.Version}.structure(0) })
		seed := 4 * int(choice)
		f.Add(choice, encode(format, seeds.Example(seed), seeds.Example(seed+1), seeds.Example(seed+2), sampleDispatch(), sampleAck()))
	}
	f.Fuzz(func(t *testing.T, choice byte, stream []byte) {
		format := formatOf(choice)
		d := decoder(format, bytes.NewReader(stream))
		for s, err := d.Next(); err == nil; s, err = d.Next() {
			again := decoder(usual, bytes.NewReader(encode(usual, s)))
			if _, err := again.Next(); err != nil && !strings.Contains(err.Error(), "nest more than") {
				t.Fatalf("%+v was accepted, but its own encoding is not: %v", s, err)
			}
		}
	})
}
