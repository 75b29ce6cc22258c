package stomp

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func readerOf(v Version, in io.Reader) *Reader {
	r := NewReader(in, 1<<16, 20)
	r.Version = v
	return r
}

func TestNegotiate(t *testing.T) {
	for offer, want := range map[string]Version{"": V10, "1.0": V10, "1.0, 1.1": V11, "1.2,1.0,9.9": V12} {
		if got, err := Negotiate(offer); got != want || err != nil {
			t.Errorf("Negotiate(%q) = %v, %v; want %v", offer, got, err, want)
		}
	}
	if _, err := Negotiate("9.9"); !errors.Is(err, ErrProtocol) {
		t.Errorf("Negotiate(9.9) = %v, want ErrProtocol", err)
	}
}

func TestRead(t *testing.T) {
	for _, tc := range []struct {
		version Version
		text    string
		want    Frame
	}{
		{V12, "\r\n\nSEND\r\na:1\r\n\r\nbody\r\n\x00", Frame{"SEND", []Header{{"a", "1"}}, []byte("body\r\n")}},
		{V12, "SEND\nk\\c: \\r\\n\\\\c\\t:\n\n\x00", Frame{"SEND", []Header{{"k:", " \r\n\\c\\t:"}}, []byte{}}},
		{V10, "SEND\na: x\\n \n\n\x00", Frame{"SEND", []Header{{"a", `x\n`}}, []byte{}}},
		{V12, "CONNECT\npasscode:a\\c:\n\n\x00", Frame{"CONNECT", []Header{{"passcode", `a\c:`}}, []byte{}}},
		{V10, "STOMP\npasscode:a\\c\n\n\x00", Frame{"STOMP", []Header{{"passcode", "a:"}}, []byte{}}},
		{V11, "SEND\ncontent-length:2\n\n\x00\x00\x00", Frame{"SEND", []Header{{"content-length", "2"}}, []byte{0, 0}}},
	} {
		var got Frame
		if err := readerOf(tc.version, strings.NewReader(tc.text)).Read(&got); err != nil || !reflect.DeepEqual(got, tc.want) {
			t.Errorf("Read(%q) = %q, %v; want %q", tc.text, got, err, tc.want)
		}
	}
}

var badFrames = map[string]string{
	"JUMP\x00":                               "blank line",
	"SEND\nsecret\n\n\x00":                   "header 1 is not of the form",
	"SEND\ncontent-length:many\n\n\x00":      "not a number",
	"SEND\ncontent-length:-1\n\n\x00":        "not a number",
	"SEND\ncontent-length:1\n\nlonger\x00":   "no NUL follows",
	"SEND\ncontent-length:99999999\n\n":      "maxFrameSize",
	"SEND\n\n" + strings.Repeat("x", 70_000): "maxFrameSize",
	"SEND\na:" + strings.Repeat("x", 70_000): "maxFrameSize",
	"SEND\n" + strings.Repeat("a:b\n", 21):   "more than 20 headers",
	strings.Repeat("x", maxCommandSize+1):    "not a command",
}

func TestBadFramesAreRefusedWithoutWaitingForTheirEnd(t *testing.T) {
	for text, want := range badFrames {
		err := readerOf(V12, strings.NewReader(text)).Read(&Frame{})
		if !errors.Is(err, ErrProtocol) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("Read(%.40q) = %v, want ErrProtocol with %q", text, err, want)
		}
	}
}

func TestAStatedLengthAllocatesNothingAhead(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := NewReader(strings.NewReader("SEND\ncontent-length:1000000000\n\nabc"), 1<<30, 10).Read(&Frame{})
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || allocated > 10<<20 {
		t.Errorf("Read = %v after allocating %d bytes, want an unexpected EOF and next to nothing", err, allocated)
	}
}

func drawFrame(t *rapid.T, v Version) Frame {
	letters := map[Version]string{V10: `aé\c`, V11: "aé\\cn: \n", V12: "aé\\cnr: \n\r"}[v]
	text := func(least int) *rapid.Generator[string] {
		return rapid.StringOfN(rapid.SampledFrom([]rune(letters)), least, 8, -1)
	}
	f := Frame{Command: "SEND"}
	for range rapid.IntRange(0, 5).Draw(t, "headers") {
		f.Headers = append(f.Headers, Header{text(1).Draw(t, "name"), text(0).Draw(t, "value")})
	}
	f.Body = bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 0, 9).Draw(t, "body"), rapid.SampledFrom([]int{1, 1000}).Draw(t, "repeat"))
	if bytes.IndexByte(f.Body, 0) >= 0 || rapid.Bool().Draw(t, "sized") {
		f.Headers = append(f.Headers, Header{"content-length", strconv.Itoa(len(f.Body))})
	}
	return f
}

func TestFramesRoundTripHoweverTheyAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.SampledFrom([]Version{V10, V11, V12}).Draw(t, "version")
		var frames []Frame
		var stream []byte
		for range rapid.IntRange(1, 3).Draw(t, "frames") {
			f := drawFrame(t, v)
			frames = append(frames, f)
			stream = append(Append(stream, v, &f), rapid.SampledFrom([]string{"", "\n", "\r\n"}).Draw(t, "beat")...)
		}
		cuts := []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader}
		r := readerOf(v, cuts[rapid.IntRange(0, 2).Draw(t, "cut")](bytes.NewReader(stream)))
		var got Frame
		for _, want := range frames {
			if err := r.Read(&got); err != nil || !slices.Equal(got.Headers, want.Headers) || !bytes.Equal(got.Body, want.Body) {
				t.Fatalf("read %.100q, %v; want %.100q", got, err, want)
			}
		}
		if err := r.Read(&got); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last frame: %v, want EOF", err)
		}
	})
}

// FuzzReader also checks that whatever is accepted comes out again as exactly one frame.
func FuzzReader(f *testing.F) {
	for text := range badFrames {
		f.Add([]byte(text[:min(len(text), 200)]), uint8(V12))
	}
	for _, text := range []string{
		"SEND\ndestination:/queue/A,/topic/B\nreply-to:/temp-queue/r\npriority:7\nk\\n:v\\n\n\ntext\x00",
		"SEND\ndestination:A\ncontent-length:1\n\n\x00\x00",
		"SEND\ndestination:A\ntransformation:jms-map-json\n\n" + `{"map":{"entry":{"string":"n","int":5}}}` + "\x00",
		"SEND\ndestination:A\ntransformation:jms-map-xml\n\n<map><entry><string>n</string><int>5</int></entry></map>\x00",
	} {
		f.Add([]byte(text), uint8(V12))
	}
	f.Fuzz(func(t *testing.T, stream []byte, version uint8) {
		var in, out Frame
		for r := readerOf(Version(version%3), bytes.NewReader(stream)); r.Read(&in) == nil; {
			m, err := ToMessage(&in, 1, own{})
			if err != nil {
				continue
			}
			for v := V10; v <= V12; v++ {
				back := NewReader(bytes.NewReader(AppendMessage(nil, v, &Delivery{Message: m}, own{})), 1<<24, 100)
				back.Version = v
				if err := back.Read(&out); err != nil || out.Command != "MESSAGE" || back.in.Buffered() > 0 {
					t.Fatalf("%q in STOMP %v reads back as %q, %v", in, v, out, err)
				}
			}
		}
	})
}
