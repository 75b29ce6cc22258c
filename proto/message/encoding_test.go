package message

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func everyField() *Message {
	return &Message{
		ID: ID{ProducerID{"ID:a", 1, 2}, 3, "t"}, Destination: NewQueue("Q"), OriginalDestination: NewTopic("O"),
		ReplyTo: Destination{TempQueue, "R"}, CorrelationID: "c", Type: "y", UserID: "u", GroupID: "g", GroupSequence: -1,
		Redeliveries: 2, Timestamp: 5, Expiration: 6, BrokerInTime: 7, Priority: 9, Persistent: true, Compressed: true,
		BodyType: BytesBody, Properties: Properties{0, 0, 0, 0}, Body: []byte{0xAB},
		Data:  &Message{Destination: NewQueue("I")},
		Route: &Route{Path: []string{"e"}, Journeys: 1, Targets: []Target{{"w", "q"}}},
	}
}

// The bytes are the stored format: data directories hold them.
const everyFieldEncoded = "ffff0109020449443a610204060a0e010151016303015201790c016701017502014f040174010101650101770171070c000000000000000000010149040000000001ab"

func TestTheStoredFormatIsFixed(t *testing.T) {
	m := everyField()
	for field, value := range reflect.ValueOf(*m).Fields() {
		if value.IsZero() {
			t.Errorf("everyField leaves out %s", field.Name)
		}
	}
	encoded := Append(nil, m)
	if got := hex.EncodeToString(encoded); got != everyFieldEncoded {
		t.Errorf("the encoding is %s", got)
	}
	if got, err := Decode(encoded); err != nil || !reflect.DeepEqual(got, m) {
		t.Errorf("decoded %+v, %v", got, err)
	}
	for size := range encoded {
		if _, err := Decode(encoded[:size]); !errors.Is(err, ErrMalformed) {
			t.Errorf("the first %d bytes give %v", size, err)
		}
	}
}

func TestAdvisoryDataSurvivesEncoding(t *testing.T) {
	consumer := ConsumerID{"c", 1, 2}
	for _, data := range []Data{
		&ConnectionInfo{ID: "c", ClientID: "me"}, &ProducerInfo{Destination: NewQueue("Q")},
		&ConsumerInfo{ID: consumer, NetworkConsumerPath: []ConsumerID{consumer}}, &DestinationInfo{Removed: true},
		&BrokerInfo{Name: "east"}, &RemoveInfo{Consumer: consumer},
	} {
		if got, err := Decode(Append(nil, &Message{Data: data})); err != nil || !reflect.DeepEqual(got.Data, data) {
			t.Errorf("%+v came back as %+v, %v", data, got, err)
		}
	}
}

func TestValuesKeepTheirTypes(t *testing.T) {
	values := map[string]any{
		"null": nil, "bool": true, "byte": int8(-1), "char": Char('é'), "short": int16(-2), "int": int32(-3), "long": int64(-4),
		"float": float32(1.5), "double": 2.5, "text": "nul\x00 and 😀", "long text": strings.Repeat("x", 70_000),
		"bytes": []byte{1}, "😀": map[string]any{"list": []any{int32(1), "two"}},
	}
	properties, err := NewProperties(values)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := properties.Map(); err != nil || !reflect.DeepEqual(got, values) {
		t.Fatalf("got %v, %v", got, err)
	}
	changed, err := properties.Without("bool").With("int", "now text")
	if err != nil {
		t.Fatal(err)
	}
	values["int"] = "now text"
	for name, want := range values {
		got, found := changed.Get(name)
		if found != (name != "bool") || (found && !reflect.DeepEqual(got.Any(), want)) {
			t.Errorf("%s is %v, %v", name, got.Any(), found)
		}
	}
	if _, err := NewProperties(map[string]any{"size": uint64(1)}); err == nil || !strings.Contains(err.Error(), `"size"`) {
		t.Errorf("an unsigned value gives %v", err)
	}
}

func TestModifiedUTF8(t *testing.T) {
	if got := hex.EncodeToString(AppendUTF(nil, "a\x00😀")); got != "61c080eda0bdedb880" {
		t.Errorf("encoded as %s", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		if got, err := (&Message{Body: EncodeText(text)}).Text(); err != nil || got != text {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestCompressedBodies(t *testing.T) {
	deflate := func(prefix, content []byte) []byte {
		out := bytes.NewBuffer(prefix)
		w := zlib.NewWriter(out)
		if _, err := w.Write(content); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	text := &Message{BodyType: TextBody, Compressed: true, Body: deflate(nil, EncodeText("hello"))}
	if got, err := text.Text(); err != nil || got != "hello" {
		t.Errorf("text: %q, %v", got, err)
	}
	raw := &Message{BodyType: BytesBody, Compressed: true, Body: deflate([]byte{0, 0, 0, 2}, []byte("hi"))}
	if got, err := raw.Content(); err != nil || string(got) != "hi" {
		t.Errorf("bytes: %q, %v", got, err)
	}
	raw.Body = raw.Body[:7]
	if _, err := raw.Content(); !errors.Is(err, ErrMalformed) {
		t.Errorf("a body that is cut short gives %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Append(nil, everyField()))
	properties, _ := NewProperties(map[string]any{"a": []any{"b", 1}})
	f.Add(Append(nil, &Message{BodyType: MapBody, Body: properties, Properties: properties}))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Decode(data)
		if err != nil {
			return
		}
		_, _ = m.Text()
		_, _ = m.Stream()
		if _, err := m.Properties.Map(); (err == nil) != (m.Properties.Validate() == nil) {
			t.Fatal("Map and Validate disagree")
		}
		once := Append(nil, m)
		if again, err := Decode(once); err != nil || !bytes.Equal(Append(nil, again), once) {
			t.Fatalf("a decoded message does not survive encoding: %v", err)
		}
	})
}

func BenchmarkAppendAndDecode(b *testing.B) {
	m := &Message{ID: ID{Producer: ProducerID{"ID:host-40000-1700000000000-1:1", 1, 1}}, Destination: NewQueue("ORDERS"), Body: make([]byte, 1024)}
	var buffer []byte
	b.ReportAllocs()
	for b.Loop() {
		buffer = Append(buffer[:0], m)
		if _, err := Decode(buffer); err != nil {
			b.Fatal(err)
		}
	}
}
