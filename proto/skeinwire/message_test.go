package skeinwire

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/proto/message"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

var scalars = rapid.OneOf(rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int8().AsAny(), rapid.Uint16().AsAny(), rapid.Int16().AsAny(),
	rapid.Int32().AsAny(), rapid.Int64().AsAny(), rapid.Float32().AsAny(), rapid.Float64().AsAny(), rapid.String().AsAny(),
	rapid.SliceOf(rapid.Byte()).AsAny())

func TestAMessageSurvivesTheBroker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values, err := ToValues(rapid.MapOf(rapid.String(), scalars).Draw(t, "values"))
		if err != nil {
			t.Fatal(err)
		}
		list, err := ToList(rapid.SliceOf(scalars).Draw(t, "list"))
		if err != nil {
			t.Fatal(err)
		}
		sent := &skeinv1.Message{
			Id: ":0:0:0", Destination: "topic://T", ReplyTo: "temp-queue://R", CorrelationId: rapid.String().Draw(t, "correlation"),
			NonPersistent: rapid.Bool().Draw(t, "transient"), Priority: new(uint32(0)), Expiration: 9, GroupId: "g", Properties: values,
		}
		switch rapid.IntRange(0, 5).Draw(t, "body") {
		case 1:
			sent.Body = &skeinv1.Message_Text{Text: rapid.String().Draw(t, "text")}
		case 2:
			sent.Body = &skeinv1.Message_Bytes{Bytes: rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")}
		case 3:
			sent.Body = &skeinv1.Message_Object{Object: []byte{0xAC, 0xED}}
		case 4:
			sent.Body = &skeinv1.Message_Map{Map: &skeinv1.ValueMap{Entries: values}}
		case 5:
			sent.Body = &skeinv1.Message_Stream{Stream: list}
		}
		m, err := FromMessage(sent)
		if err != nil {
			t.Fatal(err)
		}
		if got := ToMessage(m); !proto.Equal(got, sent) {
			t.Fatalf("sent %v\ngot  %v", sent, got)
		}
	})
}

func TestBadMessagesAreRefusedWithTheirCause(t *testing.T) {
	for cause, sent := range map[string]*skeinv1.Message{
		"name is empty": nil,
		"reply_to":      {Destination: "Q", ReplyTo: "mail://me"},
		"priority 10":   {Destination: "Q", Priority: new(uint32(10))},
		"does not fit":  {Destination: "Q", Properties: map[string]*skeinv1.Value{"b": {Kind: &skeinv1.Value_Byte{Byte: 200}}}},
	} {
		if _, err := FromMessage(sent); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%v gives %v, want %q", sent, err, cause)
		}
	}
}

func TestWhateverWasStoredCanBeDelivered(t *testing.T) {
	loneSurrogate := "\xed\xa0\xbd"
	got := ToMessage(&message.Message{
		Destination: message.NewQueue(loneSurrogate), CorrelationID: loneSurrogate, BodyType: message.MapBody, Body: []byte{0, 0, 0, 9},
	})
	if _, err := proto.Marshal(got); err != nil || got.GetUnreadable() == "" {
		t.Errorf("got %v, which encodes with %v", got, err)
	}
}
