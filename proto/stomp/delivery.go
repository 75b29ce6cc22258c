package stomp

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/proto/message"
)

// Delivery is a message on its way to one subscription.
type Delivery struct {
	Message        *message.Message
	Subscription   string // the SUBSCRIBE frame's id; a 1.0 client may have none
	Ack            uint64 // the ack header of STOMP 1.2, or 0 for none
	Redeliveries   int
	Transformation string // the SUBSCRIBE frame's header of that name
}

// reserved are the headers that a property of the same name must not forge.
var reserved = map[string]bool{
	"destination": true, "message-id": true, "subscription": true, "ack": true, "content-length": true,
	"redelivered": true, "expires": true, "priority": true, "timestamp": true, "persistent": true,
	"receipt": true, "transaction": true, "browser": true, "JMSXDeliveryCount": true, "": true,
}

// AppendMessage appends a MESSAGE frame. It cannot fail: a body that cannot be
// decoded is sent as the bytes that it is, with a transformation-error header.
func AppendMessage(out []byte, v Version, d *Delivery, own Temporaries) []byte {
	m := d.Message
	optional := func(name, value string) {
		if value != "" {
			out = appendHeader(out, v, name, value)
		}
	}
	number := func(name string, n int64) {
		out = append(strconv.AppendInt(append(append(out, name...), ':'), n, 10), '\n')
	}
	out = append(out, "MESSAGE\n"...)
	out = appendDestination(out, v, "destination", m.Destination, own)
	out = appendID(out, v, m.ID)
	optional("subscription", d.Subscription)
	if d.Ack != 0 {
		number("ack", int64(d.Ack))
	}
	number("expires", m.Expiration)
	number("priority", int64(m.Priority))
	number("timestamp", m.Timestamp)
	if m.Persistent {
		optional("persistent", "true")
	}
	if d.Redeliveries > 0 {
		optional("redelivered", "true")
		number("JMSXDeliveryCount", int64(d.Redeliveries)+1)
	}
	optional("correlation-id", m.CorrelationID)
	optional("type", m.Type)
	optional("JMSXUserID", m.UserID)
	optional("JMSXGroupID", m.GroupID)
	if m.GroupSequence != 0 {
		number("JMSXGroupSeq", int64(m.GroupSequence))
	}
	out = appendDestination(out, v, "reply-to", m.ReplyTo, own)
	out = appendDestination(out, v, "original-destination", m.OriginalDestination, own)

	b, err := render(m, d.Transformation)
	if err != nil {
		b = body{bytes: m.Body, binary: true}
		optional("transformation-error", err.Error())
	}
	optional("transformation", b.transformation)
	if b.binary || strings.IndexByte(b.text, 0) >= 0 {
		number("content-length", int64(len(b.bytes)+len(b.text)))
	}
	// Properties come last: where a name is repeated, clients take the first.
	for name, value := range m.Properties.All() {
		if !reserved[strings.TrimSpace(name)] && value.Type != message.NullValue {
			out = appendHeader(out, v, name, formatProperty(value))
		}
	}
	return append(append(append(append(out, '\n'), b.bytes...), b.text...), 0)
}

// appendID appends the message-id header without building the ID's string.
func appendID(out []byte, v Version, id message.ID) []byte {
	if id.Text != "" {
		return appendHeader(out, v, "message-id", id.String())
	}
	out = appendEscaped(append(out, "message-id:"...), v, id.Producer.Connection, false)
	for _, n := range [...]int64{id.Producer.Session, id.Producer.Value, id.Sequence} {
		out = strconv.AppendInt(appendEscaped(out, v, ":", false), n, 10)
	}
	return append(out, '\n')
}

// body is a frame's body, as either bytes or text.
type body struct {
	bytes          []byte
	text           string
	binary         bool // it needs a content-length, which also marks a BytesMessage
	transformation string
}

func render(m *message.Message, transformation string) (b body, err error) {
	switch {
	case m.BodyType == message.TextBody:
		b.text, err = m.Text()
	case m.BodyType == message.BytesBody, m.BodyType == message.ObjectBody:
		b.binary = true
		b.bytes, err = m.Content()
	case m.BodyType == message.MapBody:
		b.transformation = MapJSON
		if transformation == MapXML || transformation == "jms-xml" {
			b.transformation = MapXML
		}
		b.bytes, err = formatMap(b.transformation, m)
	case m.BodyType == message.StreamBody:
		var items []any
		if items, err = m.Stream(); err == nil {
			b.bytes, err = json.Marshal(items)
		}
	case m.Data != nil:
		b.transformation = "jms-advisory-json"
		b.bytes, err = formatData(m.Data)
	}
	return b, err
}

func formatProperty(value message.Value) string {
	if text, ok := value.Text(); ok {
		return text
	}
	return formatValue(value.Any())
}

// formatValue renders a property, or an entry of a map, as text.
func formatValue(value any) string {
	float := func(f float64, bits int) string {
		s := strconv.FormatFloat(f, 'g', -1, bits)
		if !strings.ContainsAny(s, ".eNI") {
			s += ".0"
		}
		return s
	}
	switch v := value.(type) {
	case string:
		return v
	case message.Char:
		return string(rune(v))
	case float32:
		return float(float64(v), 32)
	case float64:
		return float(v, 64)
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	}
	text, err := json.Marshal(value)
	if err != nil {
		return err.Error() // a list or map that holds a NaN
	}
	return string(text)
}
