package message

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// ValueType is the type of a property, or of an item of a map or stream body.
// Its numbers are those of ActiveMQ's encoding.
type ValueType uint8

// The types of value, with the Go type that stands for each.
const (
	NullValue      ValueType = iota // nil
	BoolValue                       // bool
	ByteValue                       // int8
	CharValue                       // Char
	ShortValue                      // int16
	IntValue                        // int32
	LongValue                       // int64; int is accepted too
	DoubleValue                     // float64
	FloatValue                      // float32
	StringValue                     // string
	BytesValue                      // []byte
	MapValue                        // map[string]any
	ListValue                       // []any
	bigStringValue                  // read as StringValue
)

// Char is Java's char.
type Char = uint16

// maxNesting bounds maps and lists within each other, and so the stack that reads them.
const maxNesting = 32

// ErrMalformed is wrapped by every error about bytes that cannot be decoded.
var ErrMalformed = errors.New("malformed message")

// Value is a value that is still encoded. Reading a scalar from it does not allocate.
type Value struct {
	Type ValueType
	raw  []byte // without the type, and for strings and bytes without the length
}

// Bool returns a BoolValue.
func (v Value) Bool() bool { return v.Type == BoolValue && v.raw[0] != 0 }

// Int returns a byte, char, short, int or long, and whether v is one.
func (v Value) Int() (int64, bool) {
	switch v.Type {
	case ByteValue:
		return int64(int8(v.raw[0])), true
	case CharValue:
		return int64(binary.BigEndian.Uint16(v.raw)), true
	case ShortValue:
		return int64(int16(binary.BigEndian.Uint16(v.raw))), true
	case IntValue:
		return int64(int32(binary.BigEndian.Uint32(v.raw))), true
	case LongValue:
		return int64(binary.BigEndian.Uint64(v.raw)), true
	}
	return 0, false
}

// Float returns a float or double, and whether v is one.
func (v Value) Float() (float64, bool) {
	switch v.Type {
	case FloatValue:
		return float64(math.Float32frombits(binary.BigEndian.Uint32(v.raw))), true
	case DoubleValue:
		return math.Float64frombits(binary.BigEndian.Uint64(v.raw)), true
	}
	return 0, false
}

// Text returns a string, and whether v is one. It shares the message's bytes.
func (v Value) Text() (string, bool) {
	if v.Type != StringValue {
		return "", false
	}
	return ViewUTF(v.raw), true
}

// Any returns v as the Go type that stands for its ValueType.
func (v Value) Any() any {
	n, _ := v.Int()
	f, _ := v.Float()
	switch v.Type {
	case BoolValue:
		return v.Bool()
	case ByteValue:
		return int8(n)
	case CharValue:
		return Char(n)
	case ShortValue:
		return int16(n)
	case IntValue:
		return int32(n)
	case LongValue:
		return n
	case FloatValue:
		return float32(f)
	case DoubleValue:
		return f
	case StringValue:
		return DecodeUTF(v.raw)
	case BytesValue:
		return v.raw
	case MapValue:
		entries, _ := Properties(v.raw).Map() // readValue has checked it
		return entries
	case ListValue:
		items, _ := decodeValues(v.raw[4:])
		return items
	}
	return nil
}

var scalarSizes = [...]int{NullValue: 0, BoolValue: 1, ByteValue: 1, CharValue: 2, ShortValue: 2,
	IntValue: 4, LongValue: 8, DoubleValue: 8, FloatValue: 4}

// readValue splits one whole value from the front of b.
func readValue(b []byte, depth int) (v Value, rest []byte, ok bool) {
	if len(b) == 0 {
		return v, nil, false
	}
	v.Type, b = ValueType(b[0]), b[1:]
	switch v.Type {
	case StringValue:
		v.raw, rest, ok = cutSized(b, 2)
	case bigStringValue:
		v.Type = StringValue
		v.raw, rest, ok = cutSized(b, 4)
	case BytesValue:
		v.raw, rest, ok = cutSized(b, 4)
	case MapValue, ListValue:
		if rest, ok = skipContainer(b, v.Type == MapValue, depth+1); ok {
			v.raw = b[:len(b)-len(rest)]
		}
	default:
		if ok = int(v.Type) < len(scalarSizes) && len(b) >= scalarSizes[v.Type]; ok {
			v.raw, rest = b[:scalarSizes[v.Type]], b[scalarSizes[v.Type]:]
		}
	}
	return v, rest, ok
}

// cutSized splits off bytes that follow a big-endian length of the given width.
func cutSized(b []byte, width int) (content, rest []byte, ok bool) {
	if len(b) < width {
		return nil, nil, false
	}
	var size uint64
	for _, c := range b[:width] {
		size = size<<8 | uint64(c)
	}
	if b = b[width:]; size > uint64(len(b)) {
		return nil, nil, false
	}
	return b[:size:size], b[size:], true
}

func skipContainer(b []byte, keyed bool, depth int) (rest []byte, ok bool) {
	if len(b) < 4 || depth > maxNesting {
		return nil, false
	}
	count, rest := int32(binary.BigEndian.Uint32(b)), b[4:]
	for range count {
		if keyed {
			if _, rest, ok = cutSized(rest, 2); !ok {
				return nil, false
			}
		}
		if _, rest, ok = readValue(rest, depth); !ok {
			return nil, false
		}
	}
	return rest, true
}

func decodeValues(b []byte) ([]any, error) {
	items := []any{}
	for len(b) > 0 {
		v, rest, ok := readValue(b, 0)
		if !ok {
			return nil, fmt.Errorf("%w: item %d is cut short or of an unknown type", ErrMalformed, len(items))
		}
		items, b = append(items, v.Any()), rest
	}
	return items, nil
}

// longString is the length from which a string's length is written in four bytes.
const longString = math.MaxInt16 / 4

func appendValue(out []byte, value any, depth int) ([]byte, error) {
	be := binary.BigEndian
	switch v := value.(type) {
	case nil:
		return append(out, byte(NullValue)), nil
	case bool:
		if v {
			return append(out, byte(BoolValue), 1), nil
		}
		return append(out, byte(BoolValue), 0), nil
	case int8:
		return append(out, byte(ByteValue), byte(v)), nil
	case Char:
		return be.AppendUint16(append(out, byte(CharValue)), v), nil
	case int16:
		return be.AppendUint16(append(out, byte(ShortValue)), uint16(v)), nil
	case int32:
		return be.AppendUint32(append(out, byte(IntValue)), uint32(v)), nil
	case int:
		return be.AppendUint64(append(out, byte(LongValue)), uint64(v)), nil
	case int64:
		return be.AppendUint64(append(out, byte(LongValue)), uint64(v)), nil
	case float32:
		return be.AppendUint32(append(out, byte(FloatValue)), math.Float32bits(v)), nil
	case float64:
		return be.AppendUint64(append(out, byte(DoubleValue)), math.Float64bits(v)), nil
	case string:
		if len(v) < longString {
			return AppendUTF(be.AppendUint16(append(out, byte(StringValue)), uint16(UTFLen(v))), v), nil
		}
		return AppendUTF(be.AppendUint32(append(out, byte(bigStringValue)), uint32(UTFLen(v))), v), nil
	case []byte:
		return append(be.AppendUint32(append(out, byte(BytesValue)), uint32(len(v))), v...), nil
	case map[string]any:
		return appendMap(append(out, byte(MapValue)), v, depth+1)
	case []any:
		return appendValues(be.AppendUint32(append(out, byte(ListValue)), uint32(len(v))), v, depth+1)
	}
	return nil, fmt.Errorf("a value of type %T cannot be sent; use a bool, a signed integer, a float, a string or bytes", value)
}

var errTooDeep = fmt.Errorf("maps and lists nest more than %d deep; flatten them", maxNesting)

func appendValues(out []byte, items []any, depth int) (_ []byte, err error) {
	if depth > maxNesting {
		return nil, errTooDeep
	}
	for _, item := range items {
		if out, err = appendValue(out, item, depth); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// appendMap writes names in sorted order, so that equal maps give equal bytes.
func appendMap(out []byte, entries map[string]any, depth int) (_ []byte, err error) {
	if depth > maxNesting {
		return nil, errTooDeep
	}
	names := make([]string, 0, len(entries))
	for name := range entries {
		names = append(names, name)
	}
	slices.Sort(names)
	out = binary.BigEndian.AppendUint32(out, uint32(len(names)))
	for _, name := range names {
		if out, err = appendEntry(out, name, entries[name], depth); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func appendEntry(out []byte, name string, value any, depth int) ([]byte, error) {
	size := UTFLen(name)
	if size > math.MaxUint16 {
		return nil, fmt.Errorf("a name of %d bytes is longer than %d; shorten it", size, math.MaxUint16)
	}
	out, err := appendValue(AppendUTF(binary.BigEndian.AppendUint16(out, uint16(size)), name), value, depth)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	return out, nil
}
