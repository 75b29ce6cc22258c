package stomp

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/skeinmq/skein/proto/message"
)

// own is a connection whose temporary destinations are named "mine" and their path.
type own struct{}

func (own) Resolve(path string, kind message.Kind) (message.Destination, error) {
	return message.Destination{Kind: kind, Name: "mine" + path}, nil
}

func (own) Path(d message.Destination) (string, bool) { return strings.CutPrefix(d.Name, "mine") }

func sendFrame(body string, headers ...string) *Frame {
	f := &Frame{Command: "SEND", Body: []byte(body)}
	for _, h := range append(headers, "destination:/queue/A") {
		name, value, _ := strings.Cut(h, ":")
		f.Headers = append(f.Headers, Header{name, value})
	}
	return f
}

func deliver(t *testing.T, d Delivery) *Frame {
	t.Helper()
	var f Frame
	r := NewReader(bytes.NewReader(AppendMessage(nil, V12, &d, own{})), 1<<20, 100)
	r.Version = V12
	if err := r.Read(&f); err != nil {
		t.Fatal(err)
	}
	return &f
}

func TestParseDestination(t *testing.T) {
	for path, want := range map[string]string{
		"/queue/A": "queue://A", "/topic/A.>": "topic://A.>", "A": "queue://A", "topic://A": "topic://A",
		"/temp-queue/r": "temp-queue://mine/temp-queue/r", "/remote-temp-topic/ID:1:2": "temp-topic://ID:1:2",
		"/topic/A,B, /queue/C,/topic/D": "topic://A,queue://B,queue://C,D", "/queue/A?consumer.exclusive=true": "queue://A",
		"/queue/": "", "/queue/A,,B": "",
	} {
		if got, err := ParseDestination(path, own{}); got.String() != want || (err != nil) != (want == "") {
			t.Errorf("ParseDestination(%q) = %v, %v; want %q", path, got, err, want)
		}
	}
}

func TestHeadersCrossToAMessageAndBack(t *testing.T) {
	kept := []string{
		"persistent:true", "priority:7", "expires:99", "timestamp:5", "correlation-id:c", "type:t",
		"reply-to:/temp-queue/r", "JMSXGroupID:g", "JMSXGroupSeq:-1", "AMQ_SCHEDULED_DELAY:10", "colour:red",
	}
	m, err := ToMessage(sendFrame("📦", append(kept, "colour:blue", "receipt:r", "JMSXUserID:root", "message-id:x")...), 1, own{})
	if err != nil {
		t.Fatal(err)
	}
	properties, _ := message.NewProperties(map[string]any{"colour": "red", "AMQ_SCHEDULED_DELAY": int64(10)})
	want := &message.Message{
		Destination: message.NewQueue("A"), ReplyTo: message.Destination{Kind: message.TempQueue, Name: "mine/temp-queue/r"},
		Persistent: true, Priority: 7, Expiration: 99, Timestamp: 5, CorrelationID: "c", Type: "t", GroupID: "g", GroupSequence: -1,
		Properties: properties, BodyType: message.TextBody, Body: message.EncodeText("📦"),
	}
	if !reflect.DeepEqual(m, want) {
		t.Fatalf("ToMessage = %+v\nwant %+v", m, want)
	}

	m.ID = message.ID{Producer: message.ProducerID{Connection: "ID:c", Session: 1, Value: 2}, Sequence: 3}
	m.Properties, _ = m.Properties.With("content-length", "1")
	f := deliver(t, Delivery{Message: m, Subscription: "s", Ack: 4, Redeliveries: 1})
	for _, h := range append(kept, "message-id:ID:c:1:2:3", "subscription:s", "ack:4", "redelivered:true", "content-length:", "receipt:") {
		if name, value, _ := strings.Cut(h, ":"); f.Get(name) != value {
			t.Errorf("%s = %q, want %q", name, f.Get(name), value)
		}
	}
	if string(f.Body) != "📦" {
		t.Errorf("the body is %q", f.Body)
	}
}

func TestBodyTypes(t *testing.T) {
	for _, tc := range []struct {
		body    string
		headers []string
		want    message.BodyType
		length  string
	}{
		{"a", nil, message.TextBody, ""},
		{"", []string{"content-length:0"}, message.BytesBody, "0"},
		{"a\x00", []string{"content-length:2", "amq-msg-type:text"}, message.TextBody, "2"},
		{"a", []string{"amq-msg-type:bytes"}, message.BytesBody, "1"},
	} {
		m, err := ToMessage(sendFrame(tc.body, tc.headers...), 1, own{})
		if err != nil {
			t.Fatal(err)
		}
		if f := deliver(t, Delivery{Message: m}); m.BodyType != tc.want || string(f.Body) != tc.body || f.Get("content-length") != tc.length {
			t.Errorf("%q with %v is a %v message, delivered as %q", tc.body, tc.headers, m.BodyType, f)
		}
	}
	damaged := &message.Message{BodyType: message.TextBody, Compressed: true, Body: []byte("junk")}
	if f := deliver(t, Delivery{Message: damaged}); string(f.Body) != "junk" || f.Get("transformation-error") == "" {
		t.Errorf("a body that does not inflate is delivered as %q", f)
	}
}

func TestBadSendsNameTheHeader(t *testing.T) {
	for _, h := range []string{"expires:tomorrow", "priority:high", "AMQ_SCHEDULED_REPEAT:9999999999", "amq-msg-type:map"} {
		name, _, _ := strings.Cut(h, ":")
		if _, err := ToMessage(sendFrame("", h), 1, own{}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v, want an error that names it", h, err)
		}
	}
}

func TestABodyThatCannotBeTransformedTravelsAsItIs(t *testing.T) {
	for _, body := range []string{"", "{}", `{"map":{"entry":{"int":5}}}`, `{"map":{"entry":{"string":"n","int":"x"}}}`} {
		for _, transformation := range []string{MapJSON, MapXML, "jms-object-xml"} {
			m, err := ToMessage(sendFrame(body, "transformation:"+transformation), 1, own{})
			if err != nil {
				t.Fatal(err)
			}
			if f := deliver(t, Delivery{Message: m}); string(f.Body) != body || f.Get("transformation-error") == "" {
				t.Errorf("%q as %s is delivered as %q", body, transformation, f)
			}
		}
	}
}

func TestMapsRoundTripInBothTransformations(t *testing.T) {
	want := map[string]any{
		"s": "<a>\"", "b": true, "y": int8(1), "c": message.Char('5'), "h": int16(2), "i": int32(3), "l": int64(1 << 60),
		"f": float32(1.5), "d": 2.0, "raw": []byte{0, 1}, "none": nil,
	}
	body, _ := message.EncodeMap(want)
	for _, transformation := range []string{MapJSON, MapXML} {
		f := deliver(t, Delivery{Message: &message.Message{Destination: message.NewQueue("A"), BodyType: message.MapBody, Body: body}, Transformation: transformation})
		m, err := ToMessage(f, 1, own{})
		if err != nil {
			t.Fatalf("%s: %v", f.Body, err)
		}
		if got, _ := m.Map(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads back as %v", f.Body, got)
		}
	}
}

func TestAdvisoriesAreJSON(t *testing.T) {
	consumer := message.ConsumerID{Connection: "c", Session: 1, Value: 2}
	for want, data := range map[string]message.Data{
		`{"ConnectionInfo":{"clientId":"till","connectionId":{"value":"c"},`: &message.ConnectionInfo{ID: "c", ClientID: "till"},
		`"consumerId":{"connectionId":"c","sessionId":1,"value":2}`:          &message.ConsumerInfo{ID: consumer},
		`"selector":"n > 5"`: &message.ConsumerInfo{Selector: "n > 5"},
		`{"ProducerInfo":{"destination":{"@class":"ActiveMQQueue","string":"A"}`: &message.ProducerInfo{Destination: message.NewQueue("A")},
		`{"DestinationInfo":{"operationType":1}}`:                                &message.DestinationInfo{Removed: true},
		`{"BrokerInfo":{"brokerName":"east"`:                                     &message.BrokerInfo{Name: "east"},
		`{"RemoveInfo":{"objectId":{"@class":"ConsumerId","connectionId":"c",`:   &message.RemoveInfo{Consumer: consumer},
		`{"RemoveInfo":{"objectId":{"@class":"ConnectionId","value":"c"}}}`:      &message.RemoveInfo{Connection: "c"},
		`{"RemoveSubscriptionInfo":{"subscriptionName":"books"}}`:                &message.RemoveInfo{Subscription: message.SubscriptionKey{Name: "books"}},
		`"text":"hi"`: &message.Message{BodyType: message.TextBody, Body: message.EncodeText("hi")},
	} {
		if f := deliver(t, Delivery{Message: &message.Message{Data: data}}); !strings.Contains(string(f.Body), want) {
			t.Errorf("%s lacks %s", f.Body, want)
		}
	}
}

func BenchmarkCodec(b *testing.B) {
	frame := sendFrame(strings.Repeat("x", 1024), "persistent:true", "colour:red")
	encoded := Append(nil, V12, frame)
	b.Run("read", func(b *testing.B) {
		b.ReportAllocs()
		in := bytes.NewReader(nil)
		r, f := readerOf(V12, in), &Frame{}
		for b.Loop() {
			in.Reset(encoded)
			if err := r.Read(f); err != nil {
				b.Fatal(err)
			}
			if _, err := ToMessage(f, 1, own{}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("write", func(b *testing.B) {
		b.ReportAllocs()
		m, _ := ToMessage(frame, 1, own{})
		var out []byte
		for b.Loop() {
			out = AppendMessage(out[:0], V12, &Delivery{Message: m, Subscription: "s"}, own{})
		}
	})
}

func TestAReplyToThatNamesNoKindTravelsAsItIs(t *testing.T) {
	m, err := ToMessage(sendFrame("", "reply-to:http://till/17"), 1, own{})
	if err != nil {
		t.Fatal(err)
	}
	if got := deliver(t, Delivery{Message: m}).Get("reply-to"); got != "http://till/17" || !m.ReplyTo.IsZero() {
		t.Errorf("reply-to arrives as %q, and JMSReplyTo is %v", got, m.ReplyTo)
	}
}
