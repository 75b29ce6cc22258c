package message

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
)

// A message is stored, and crosses bridges, as a set of flags followed by the fields
// that every message has and then by those that the flags announce. Integers are
// varints; strings and bytes follow their length. A later format adds flags.
const (
	flagPersistent = 1 << iota
	flagCompressed
	flagBody
	flagProperties
	flagCorrelation
	flagReplyTo
	flagType
	flagExpiration
	flagGroup
	flagUser
	flagOriginal
	flagRedeliveries
	flagIDText
	flagRoute
	flagData
	flagsKnown = 1<<iota - 1
)

func flagIf(set bool, flag uint64) uint64 {
	if set {
		return flag
	}
	return 0
}

func (m *Message) flags() uint64 {
	return flagIf(m.Persistent, flagPersistent) | flagIf(m.Compressed, flagCompressed) |
		flagIf(m.Body != nil, flagBody) | flagIf(len(m.Properties) > 0, flagProperties) |
		flagIf(m.CorrelationID != "", flagCorrelation) | flagIf(!m.ReplyTo.IsZero(), flagReplyTo) |
		flagIf(m.Type != "", flagType) | flagIf(m.Expiration != 0, flagExpiration) |
		flagIf(m.GroupID != "" || m.GroupSequence != 0, flagGroup) | flagIf(m.UserID != "", flagUser) |
		flagIf(!m.OriginalDestination.IsZero(), flagOriginal) | flagIf(m.Redeliveries != 0, flagRedeliveries) |
		flagIf(m.ID.Text != "", flagIDText) | flagIf(m.Route != nil, flagRoute) | flagIf(m.Data != nil, flagData)
}

// Append appends the encoding of m that Decode reads. It is the stored format.
func Append(out []byte, m *Message) []byte {
	flags := m.flags()
	out = append(binary.AppendUvarint(out, flags), m.Priority, byte(m.BodyType))
	out = appendSized(out, m.ID.Producer.Connection)
	for _, n := range [...]int64{m.ID.Producer.Session, m.ID.Producer.Value, m.ID.Sequence, m.Timestamp, m.BrokerInTime} {
		out = binary.AppendVarint(out, n)
	}
	out = appendDestination(out, m.Destination)
	if flags&flagCorrelation != 0 {
		out = appendSized(out, m.CorrelationID)
	}
	if flags&flagReplyTo != 0 {
		out = appendDestination(out, m.ReplyTo)
	}
	if flags&flagType != 0 {
		out = appendSized(out, m.Type)
	}
	if flags&flagExpiration != 0 {
		out = binary.AppendVarint(out, m.Expiration)
	}
	if flags&flagGroup != 0 {
		out = binary.AppendVarint(appendSized(out, m.GroupID), int64(m.GroupSequence))
	}
	if flags&flagUser != 0 {
		out = appendSized(out, m.UserID)
	}
	if flags&flagOriginal != 0 {
		out = appendDestination(out, m.OriginalDestination)
	}
	if flags&flagRedeliveries != 0 {
		out = binary.AppendVarint(out, int64(m.Redeliveries))
	}
	if flags&flagIDText != 0 {
		out = appendSized(out, m.ID.Text)
	}
	if flags&flagRoute != 0 {
		out = appendRoute(out, m.Route)
	}
	if flags&flagData != 0 {
		out = appendData(out, m.Data)
	}
	if flags&flagProperties != 0 {
		out = appendSized(out, m.Properties)
	}
	if flags&flagBody != 0 {
		out = appendSized(out, m.Body)
	}
	return out
}

func appendSized[T ~string | ~[]byte](out []byte, content T) []byte {
	return append(binary.AppendUvarint(out, uint64(len(content))), content...)
}

func appendDestination(out []byte, d Destination) []byte {
	return appendSized(append(out, byte(d.Kind)), d.Name)
}

func appendRoute(out []byte, r *Route) []byte {
	out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(r.Journeys)), uint64(len(r.Path)))
	for _, broker := range r.Path {
		out = appendSized(out, broker)
	}
	out = binary.AppendUvarint(out, uint64(len(r.Targets)))
	for _, target := range r.Targets {
		out = appendSized(appendSized(out, target.Broker), target.Queue)
	}
	return out
}

// appendData writes descriptions as JSON: they are rare, and may gain fields.
func appendData(out []byte, data Data) []byte {
	out = append(out, byte(data.dataKind()))
	if inner, ok := data.(*Message); ok {
		return appendSized(out, Append(nil, inner))
	}
	text, _ := json.Marshal(data) // strings, numbers and slices of them cannot fail
	return appendSized(out, text)
}

// Decode reads what Append wrote, with one allocation. The message's strings and
// bytes share b, which must never change; strings.Clone one that is to outlive it.
func Decode(b []byte) (*Message, error) { return decode(b, 0) }

func decode(b []byte, depth int) (*Message, error) {
	r := reader{rest: b}
	flags := r.uint()
	if flags&^flagsKnown != 0 {
		return nil, fmt.Errorf("%w: it has fields that this version does not know; upgrade Skein", ErrMalformed)
	}
	m := &Message{Persistent: flags&flagPersistent != 0, Compressed: flags&flagCompressed != 0}
	m.Priority, m.BodyType = r.byteUpTo(255), BodyType(r.byteUpTo(byte(ObjectBody)))
	m.ID = ID{Producer: ProducerID{r.string(), r.int(), r.int()}, Sequence: r.int()}
	m.Timestamp, m.BrokerInTime, m.Destination = r.int(), r.int(), r.destination()
	if flags&flagCorrelation != 0 {
		m.CorrelationID = r.string()
	}
	if flags&flagReplyTo != 0 {
		m.ReplyTo = r.destination()
	}
	if flags&flagType != 0 {
		m.Type = r.string()
	}
	if flags&flagExpiration != 0 {
		m.Expiration = r.int()
	}
	if flags&flagGroup != 0 {
		m.GroupID, m.GroupSequence = r.string(), int32(r.int())
	}
	if flags&flagUser != 0 {
		m.UserID = r.string()
	}
	if flags&flagOriginal != 0 {
		m.OriginalDestination = r.destination()
	}
	if flags&flagRedeliveries != 0 {
		m.Redeliveries = int32(r.int())
	}
	if flags&flagIDText != 0 {
		m.ID.Text = r.string()
	}
	if flags&flagRoute != 0 {
		m.Route = r.route()
	}
	if flags&flagData != 0 {
		m.Data = r.data(depth)
	}
	if flags&flagProperties != 0 {
		m.Properties = r.bytes()
	}
	if flags&flagBody != 0 {
		m.Body = r.bytes()
	}
	if r.failed || len(r.rest) > 0 {
		return nil, fmt.Errorf("%w: its %d bytes do not hold exactly one message", ErrMalformed, len(b))
	}
	return m, nil
}
