package stomp

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/proto/message"
)

// ToMessage returns the message that a SEND frame carries, with no ID. It is
// sent at now, in Unix milliseconds, and shares no bytes with f.Body.
func ToMessage(f *Frame, now int64, own Temporaries) (*message.Message, error) {
	if _, err := f.Require("destination"); err != nil {
		return nil, err
	}
	m := &message.Message{Priority: message.DefaultPriority, Timestamp: now}
	properties := map[string]any{}
	// Last to first, so that the first of a repeated header wins.
	for i := len(f.Headers) - 1; i >= 0; i-- {
		h := f.Headers[i]
		property, err := applyHeader(m, h, own)
		if err != nil {
			return nil, err
		}
		if property != nil {
			properties[h.Name] = property
		}
	}
	var err error
	if !transform(m, f, properties) {
		if err = setBody(m, f); err != nil {
			return nil, err
		}
	}
	if m.Properties, err = message.NewProperties(properties); err != nil {
		return nil, Errorf("%v", err)
	}
	return m, nil
}

// applyHeader sets the field of m that h stands for, or returns h's value as a property.
func applyHeader(m *message.Message, h Header, own Temporaries) (property any, err error) {
	var n int64
	switch h.Name {
	case "destination":
		m.Destination, err = ParseDestination(h.Value, own)
	case "reply-to":
		if !hasPrefix(h.Value) { // ActiveMQ passes it on as it is
			m.ReplyTo = message.Destination{}
			return h.Value, nil
		}
		m.ReplyTo, err = ParseDestination(h.Value, own)
	case "correlation-id", "JMSCorrelationID":
		m.CorrelationID = h.Value
	case "type", "JMSType":
		m.Type = h.Value
	case "persistent":
		m.Persistent = h.IsTrue()
	case "JMSDeliveryMode":
		m.Persistent = h.IsTrue() || h.Value == "2" || strings.EqualFold(h.Value, "PERSISTENT")
	case "priority", "JMSPriority":
		n, err = h.Int(64)
		m.Priority = uint8(min(max(n, 0), message.MaxPriority))
	case "expires", "JMSExpiration":
		m.Expiration, err = h.Int(64)
	case "timestamp", "JMSTimestamp":
		m.Timestamp, err = h.Int(64)
	case "JMSXGroupID":
		m.GroupID = h.Value
	case "JMSXGroupSeq":
		n, err = h.Int(32)
		m.GroupSequence = int32(n)
	case "AMQ_SCHEDULED_DELAY", "AMQ_SCHEDULED_PERIOD":
		return h.Int(64)
	case "AMQ_SCHEDULED_REPEAT":
		n, err = h.Int(32)
		return int32(n), err
	case "receipt", "transaction", "content-length", "amq-msg-type", "transformation":
		// About the frame, not the message.
	case "message-id", "subscription", "ack", "redelivered", "JMSXUserID", "JMSXDeliveryCount":
		// The broker's to set; a client that forwards a message echoes them.
	default:
		return h.Value, nil
	}
	return nil, err
}

// Int reads the value as an integer of the given size in bits.
func (h Header) Int(bits int) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(h.Value), 10, bits)
	if err != nil {
		return 0, Errorf("the %s header is %.40q; it must be a whole number of at most %d bits", h.Name, h.Value, bits)
	}
	return n, nil
}

// IsTrue reads the value as a boolean, which is false unless it is "true".
func (h Header) IsTrue() bool { return strings.EqualFold(strings.TrimSpace(h.Value), "true") }

// transform reports whether it has made m a MapMessage. As in ActiveMQ, a body
// that cannot be transformed travels as it is, with properties that say why.
func transform(m *message.Message, f *Frame, properties map[string]any) bool {
	transformation := f.Get("transformation")
	cause := "only " + MapJSON + " and " + MapXML + " are supported"
	switch transformation {
	case "", "jms-byte":
		return false
	case MapJSON, MapXML:
		body, err := parseMap(transformation, f.Body)
		if err == nil {
			m.BodyType, m.Body = message.MapBody, body
			return true
		}
		cause = err.Error()
	}
	properties["transformation"], properties["transformation-error"] = transformation, cause
	return false
}

func setBody(m *message.Message, f *Frame) error {
	_, binary := f.Lookup("content-length")
	switch kind := strings.ToLower(f.Get("amq-msg-type")); kind {
	case "text", "bytes":
		binary = kind == "bytes"
	case "":
	default:
		return Errorf("amq-msg-type is %.40q; it must be text or bytes", kind)
	}
	if binary {
		m.BodyType, m.Body = message.BytesBody, append([]byte{}, f.Body...)
		return nil
	}
	text := string(f.Body)
	if !utf8.ValidString(text) { // a Java consumer could not read it
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	m.BodyType, m.Body = message.TextBody, message.EncodeText(text)
	return nil
}
