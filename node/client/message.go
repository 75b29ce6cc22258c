package client

import (
	"bytes"
	"fmt"
	"time"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
	"github.com/skeinmq/skein/proto/skeinwire"
)

// Destination is "queue://NAME" or "topic://NAME"; a bare name is a queue. A name may be a
// composite ("A,topic://B") and, for a consumer, a wildcard ("ORDERS.>").
type Destination string

// Queue returns the queue of that name.
func Queue(name string) Destination { return Destination("queue://" + name) }

// Topic returns the topic of that name.
func Topic(name string) Destination { return Destination("topic://" + name) }

// Shared returns a subscription to a topic whose messages its consumers share among them.
// It ends with its last consumer.
func Shared(topic, subscription string) Destination { return Topic(topic + "::" + subscription) }

// SharedDurable is Shared for a subscription that collects messages while it has no
// consumer, until [Client.UnsubscribeShared].
func SharedDurable(topic, subscription string) Destination { return Queue(topic + "::" + subscription) }

// Object is the body of a JMS ObjectMessage: a serialized Java object.
type Object []byte

// Message is what is sent. Its zero value is a persistent message with no body.
type Message struct {
	// Body is a string, a []byte, a map[string]any, a []any (a JMS stream), an Object or nil.
	// In a Delivery it is an error if the broker could not decode what another protocol sent.
	Body any
	// Properties hold bool, int8, int16, int32, int64 (or int), float32, float64 and string
	// values. Map and stream bodies may also hold []byte, and uint16 for Java's char.
	Properties    map[string]any
	ReplyTo       Destination
	CorrelationID string
	Type          string
	// GroupID keeps messages with one consumer, in order. A negative GroupSequence closes the group.
	GroupID       string
	GroupSequence int32
	NonPersistent bool
	// Priority is from 0 to 9, and 4 if nil.
	Priority *uint32
	// Expires is when the message is no longer delivered; zero is never.
	Expires time.Time
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// checkText refuses what protobuf would refuse later, at the cost of the whole stream.
func checkText(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return invalid("%.40q is not UTF-8; send such data as a []byte body", text)
		}
	}
	return nil
}

// encode copies m, so that the caller may reuse it at once.
func (m Message) encode(to Destination) (*skeinv1.Message, error) {
	text, _ := m.Body.(string)
	if err := checkText(text, string(to), string(m.ReplyTo), m.CorrelationID, m.Type, m.GroupID); err != nil {
		return nil, err
	}
	out := &skeinv1.Message{
		Destination: string(to), ReplyTo: string(m.ReplyTo), CorrelationId: m.CorrelationID, Type: m.Type,
		GroupId: m.GroupID, GroupSequence: m.GroupSequence, NonPersistent: m.NonPersistent, Timestamp: time.Now().UnixMilli(),
	}
	if m.Priority != nil {
		out.Priority = new(*m.Priority)
	}
	if !m.Expires.IsZero() {
		out.Expiration = m.Expires.UnixMilli()
	}
	var err error
	if out.Properties, err = skeinwire.ToValues(m.Properties); err != nil {
		return nil, invalid("property %v", err)
	}
	if err := encodeBody(out, m.Body); err != nil {
		return nil, invalid("body: %v", err)
	}
	return out, nil
}

func encodeBody(out *skeinv1.Message, body any) error {
	switch b := body.(type) {
	case nil:
	case string:
		out.Body = &skeinv1.Message_Text{Text: b}
	case []byte:
		out.Body = &skeinv1.Message_Bytes{Bytes: bytes.Clone(b)}
	case Object:
		out.Body = &skeinv1.Message_Object{Object: bytes.Clone(b)}
	case map[string]any:
		entries, err := skeinwire.ToValues(b)
		out.Body = &skeinv1.Message_Map{Map: &skeinv1.ValueMap{Entries: entries}}
		return err
	case []any:
		list, err := skeinwire.ToList(b)
		out.Body = &skeinv1.Message_Stream{Stream: list}
		return err
	default:
		return fmt.Errorf("a %T cannot be sent; use a string, a []byte, a map[string]any or a []any", body)
	}
	return nil
}

func decode(in *skeinv1.Message) Message {
	m := Message{
		ReplyTo: Destination(in.GetReplyTo()), CorrelationID: in.GetCorrelationId(), Type: in.GetType(),
		GroupID: in.GetGroupId(), GroupSequence: in.GetGroupSequence(), NonPersistent: in.GetNonPersistent(),
	}
	if in != nil {
		m.Priority = in.Priority
	}
	if in.GetExpiration() != 0 {
		m.Expires = time.UnixMilli(in.GetExpiration())
	}
	var err error
	if m.Properties, err = skeinwire.FromValues(in.GetProperties()); err == nil {
		m.Body, err = decodeBody(in)
	}
	if err != nil {
		m.Body = err
	}
	return m
}

func decodeBody(in *skeinv1.Message) (any, error) {
	switch b := in.GetBody().(type) {
	case *skeinv1.Message_Text:
		return b.Text, nil
	case *skeinv1.Message_Bytes:
		return b.Bytes, nil
	case *skeinv1.Message_Object:
		return Object(b.Object), nil
	case *skeinv1.Message_Map:
		return skeinwire.FromValues(b.Map.GetEntries())
	case *skeinv1.Message_Stream:
		return skeinwire.FromList(b.Stream)
	case *skeinv1.Message_Unreadable:
		return nil, status.Error(codes.DataLoss, b.Unreadable)
	}
	return nil, nil
}

// Text returns a text or bytes body as a string, and "" for any other.
func (m Message) Text() string {
	if raw, ok := m.Body.([]byte); ok {
		return string(raw)
	}
	text, _ := m.Body.(string)
	return text
}
