package openwire

import (
	"reflect"
	"strings"

	"pgregory.net/rapid"

	"github.com/skeinmq/skein/proto/message"
)

// source draws structures that the given version can carry whole.
type source struct {
	*rapid.T
	version int32
}

func drawFormat(t *rapid.T) Format {
	return Format{
		Version:      rapid.Int32Range(MinVersion, MaxVersion).Draw(t, "version"),
		Tight:        rapid.Bool().Draw(t, "tight"),
		CacheSize:    rapid.SampledFrom([]int{0, 1, 2, 3, 7, 1024}).Draw(t, "cache"),
		StackTraces:  rapid.Bool().Draw(t, "traces"),
		MaxFrameSize: 1 << 24,
	}
}

// Few distinct names, so that the cache is hit as well as filled.
var names = rapid.OneOf(rapid.SampledFrom([]string{"A", "B", "ID:host-1-2:1", "nul\x00", "é世😀"}), rapid.StringN(1, 20, -1))

func (s source) name() string { return names.Draw(s.T, "name") }
func (s source) maybe() bool  { return rapid.Bool().Draw(s.T, "maybe") }
func (s source) number() int64 {
	return rapid.OneOf(rapid.Int64Range(0, 2), rapid.Int64(),
		rapid.SampledFrom([]int64{0xFFFF, 0x10000, 0xFFFFFFFF, 0x100000000, -1})).Draw(s.T, "number")
}

func (s source) bytes() []byte {
	if s.maybe() {
		return nil
	}
	return append([]byte{}, rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(s.T, "bytes")...)
}

func (s source) destination() message.Destination {
	if kind := rapid.IntRange(0, 4).Draw(s.T, "kind"); kind != 0 {
		return message.Destination{Kind: message.Kind(kind), Name: s.name()}
	}
	return message.Destination{}
}

func (s source) object(kinds ...ObjectKind) Object {
	o := Object{Kind: rapid.SampledFrom(kinds).Draw(s.T, "kind"), Name: s.name()}
	switch o.Kind {
	case 0:
		return Object{}
	case KindSession:
		o.Session = s.number()
	case KindProducer, KindConsumer:
		o.Session, o.Value = s.number(), s.number()
	case KindLocalTx:
		o.Value = s.number()
	case KindXATx:
		o.Value, o.Name, o.Branch = int64(int32(s.number())), string(s.bytes()), string(s.bytes())
	}
	return o
}

// fill gives every field of v a value, so that a field that a structure forgets
// to code fails the round trip.
func (s source) fill(v reflect.Value, depth int) {
	switch p := v.Addr().Interface().(type) {
	case *message.Destination:
		*p = s.destination()
		return
	case *Object:
		*p = s.object(0, KindLocalTx, KindXATx)
		return
	case *Message:
		*p = s.message(depth)
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(s.maybe())
	case reflect.Int8, reflect.Int32, reflect.Int64:
		v.SetInt(s.number())
	case reflect.Uint8:
		v.SetUint(uint64(s.number()))
	case reflect.String:
		if s.maybe() {
			v.SetString(s.name())
		}
	case reflect.Pointer:
		if depth < 3 && s.maybe() {
			v.Set(reflect.New(v.Type().Elem()))
			s.fill(v.Elem(), depth+1)
		}
	case reflect.Slice:
		for range rapid.IntRange(0, 3).Draw(s.T, "length") {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			s.fill(v.Index(v.Len()-1), depth+1)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			s.fill(v.Field(i), depth)
		}
		s.fit(v.Addr().Interface())
	}
}

// fit narrows what fill drew to what the field or the version can hold.
func (s source) fit(v any) {
	switch v := v.(type) {
	case *SessionInfo:
		v.ID = s.object(KindSession)
	case *RemoveInfo:
		v.ID = s.object(KindConnection, KindSession, KindProducer, KindConsumer)
	case *WireFormatInfo:
		v.MaxInactivity, v.InitialDelay = Milliseconds(int64(v.MaxInactivity)), Milliseconds(int64(v.InitialDelay))
	case *message.ID:
		if s.version < 10 {
			v.Text = ""
		}
	case *ConsumerInfo:
		if s.version < 10 {
			v.ClientID = ""
		}
	case *NetworkBridgeFilter:
		if s.version < 10 {
			v.ConsumerTTL = v.MessageTTL
		}
	}
}

func (s source) message(depth int) Message {
	m := &message.Message{
		Destination: s.destination(), OriginalDestination: s.destination(), ReplyTo: s.destination(),
		Priority: rapid.Uint8Range(0, 9).Draw(s.T, "priority"), Body: s.bytes(),
		BodyType: message.BodyType(rapid.IntRange(0, int(message.ObjectBody)).Draw(s.T, "type")),
	}
	v := Message{Value: m, Destination: m.Destination, FirstInGroup: s.version >= 10 && s.maybe()}
	for _, field := range []any{&m.ID, &m.CorrelationID, &m.Type, &m.UserID, &m.GroupID, &m.GroupSequence, &m.Timestamp,
		&m.Expiration, &m.BrokerInTime, &m.Persistent, &m.Compressed,
		&v.Header, &v.Producer, &v.Transaction, &v.Redeliveries, &v.BrokerSequence, &v.BrokerOutTime} {
		s.fill(reflect.ValueOf(field).Elem(), depth)
	}
	if properties := s.bytes(); len(properties) > 0 {
		m.Properties = properties
	}
	if s.maybe() {
		// Long paths need the longer forms of the count of flag bytes.
		hops := rapid.SampledFrom([]int{1, 2, 200, 800}).Draw(s.T, "hops")
		m.Route = &message.Route{Path: strings.Split(strings.Repeat("broker,", hops)+s.name(), ",")}
	}
	if depth < 2 && s.maybe() {
		v.Data = s.structure(depth + 1)
		m.Data = ToData(v.Data)
	}
	return v
}

func (s source) structure(depth int) Structure {
	var types []byte
	for wireType := range byte(255) {
		if wireType != typeBlobMessage && newStructure(wireType) != nil {
			types = append(types, wireType)
		}
	}
	v := newStructure(rapid.SampledFrom(types).Draw(s.T, "structure"))
	s.fill(reflect.ValueOf(v).Elem(), depth)
	return v
}
