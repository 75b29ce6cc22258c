package skeinwire

import (
	"fmt"

	"github.com/skeinmq/skein/proto/message"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

// FromMessage converts what a client sent. It leaves out the fields that only the broker sets.
func FromMessage(in *skeinv1.Message) (*message.Message, error) {
	m := &message.Message{
		CorrelationID: in.GetCorrelationId(), Type: in.GetType(), Persistent: !in.GetNonPersistent(),
		Timestamp: in.GetTimestamp(), Expiration: in.GetExpiration(), Priority: message.DefaultPriority,
		GroupID: in.GetGroupId(), GroupSequence: in.GetGroupSequence(),
	}
	var err error
	if m.Destination, err = message.ParseDestination(in.GetDestination(), message.Queue); err != nil {
		return nil, err
	}
	if in.ReplyTo != "" {
		if m.ReplyTo, err = message.ParseDestination(in.ReplyTo, message.Queue); err != nil {
			return nil, fmt.Errorf("reply_to: %w", err)
		}
	}
	if in.Priority != nil {
		if *in.Priority > message.MaxPriority {
			return nil, fmt.Errorf("priority %d is out of range; use 0 to %d", *in.Priority, message.MaxPriority)
		}
		m.Priority = uint8(*in.Priority)
	}
	properties, err := FromValues(in.Properties)
	if err == nil {
		m.Properties, err = message.NewProperties(properties)
	}
	if err != nil {
		return nil, fmt.Errorf("property %w", err)
	}
	if m.BodyType, m.Body, err = fromBody(in); err != nil {
		return nil, fmt.Errorf("body: %w", err)
	}
	return m, nil
}

func fromBody(in *skeinv1.Message) (message.BodyType, []byte, error) {
	switch body := in.Body.(type) {
	case nil:
		return message.EmptyBody, nil, nil
	case *skeinv1.Message_Text:
		return message.TextBody, message.EncodeText(body.Text), nil
	case *skeinv1.Message_Bytes:
		return message.BytesBody, body.Bytes, nil
	case *skeinv1.Message_Object:
		return message.ObjectBody, body.Object, nil
	case *skeinv1.Message_Map:
		entries, err := FromValues(body.Map.GetEntries())
		if err != nil {
			return 0, nil, err
		}
		encoded, err := message.EncodeMap(entries)
		return message.MapBody, encoded, err
	case *skeinv1.Message_Stream:
		items, err := FromList(body.Stream)
		if err != nil {
			return 0, nil, err
		}
		encoded, err := message.EncodeStream(items)
		return message.StreamBody, encoded, err
	}
	return 0, nil, fmt.Errorf("only the broker sets unreadable; send text, bytes, a map, a stream or an object")
}

// ToMessage converts a message for delivery. It cannot fail, since a consumer must be
// able to settle every message: one that does not decode says so in place of its body.
func ToMessage(m *message.Message) *skeinv1.Message {
	out := &skeinv1.Message{
		Id: validText(m.ID.String()), Destination: name(m.Destination), ReplyTo: name(m.ReplyTo),
		OriginalDestination: name(m.OriginalDestination), CorrelationId: validText(m.CorrelationID),
		Type: validText(m.Type), NonPersistent: !m.Persistent, Timestamp: m.Timestamp, Expiration: m.Expiration,
		GroupId: validText(m.GroupID), GroupSequence: m.GroupSequence, UserId: validText(m.UserID),
		Advisory: toAdvisory(m.Data),
	}
	if m.Priority != message.DefaultPriority {
		out.Priority = new(uint32(m.Priority))
	}
	err := toBody(out, m)
	if err == nil && len(m.Properties) > 0 {
		out.Properties, err = decoded(m.Properties.Map, ToValues)
	}
	if err != nil {
		out.Body = &skeinv1.Message_Unreadable{Unreadable: validText(err.Error())}
	}
	return out
}

func name(d message.Destination) string { return validText(d.String()) }

func decoded[In, Out any](decode func() (In, error), convert func(In) (Out, error)) (out Out, err error) {
	in, err := decode()
	if err != nil {
		return out, err
	}
	return convert(in)
}

func toBody(out *skeinv1.Message, m *message.Message) error {
	switch m.BodyType {
	case message.TextBody:
		text, err := m.Text()
		out.Body = &skeinv1.Message_Text{Text: validText(text)}
		return err
	case message.BytesBody:
		content, err := m.Content()
		out.Body = &skeinv1.Message_Bytes{Bytes: content}
		return err
	case message.ObjectBody:
		content, err := m.Content()
		out.Body = &skeinv1.Message_Object{Object: content}
		return err
	case message.MapBody:
		entries, err := decoded(m.Map, ToValues)
		out.Body = &skeinv1.Message_Map{Map: &skeinv1.ValueMap{Entries: entries}}
		return err
	case message.StreamBody:
		list, err := decoded(m.Stream, ToList)
		out.Body = &skeinv1.Message_Stream{Stream: list}
		return err
	}
	return nil
}
