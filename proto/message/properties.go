package message

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Properties are a message's properties as OpenWire carries them: a count, then names
// and typed values. Empty means none. Every method is safe on malformed bytes, and
// all but Validate and Map treat the damage as the end.
type Properties []byte

// NewProperties encodes values of the Go types that ValueType lists.
func NewProperties(values map[string]any) (Properties, error) {
	if len(values) == 0 {
		return nil, nil
	}
	return appendMap(nil, values, 0)
}

// Len returns how many properties p claims to hold.
func (p Properties) Len() int {
	if len(p) < 4 {
		return 0
	}
	return max(0, int(int32(binary.BigEndian.Uint32(p))))
}

// Validate reports whether all of p can be read.
func (p Properties) Validate() error {
	if _, ok := skipContainer(p, true, 0); !ok && len(p) > 0 {
		return fmt.Errorf("%w: a named value is cut short, nested too deep or of an unknown type", ErrMalformed)
	}
	return nil
}

// walk calls visit with each name, value and the bytes of both, until it returns false.
func (p Properties) walk(visit func(name []byte, v Value, entry []byte) bool) {
	if len(p) < 4 {
		return
	}
	b := []byte(p[4:])
	for range p.Len() {
		name, rest, ok := cutSized(b, 2)
		if !ok {
			return
		}
		v, rest, ok := readValue(rest, 0)
		if !ok || !visit(name, v, b[:len(b)-len(rest)]) {
			return
		}
		b = rest
	}
}

// Get finds one property without allocating.
func (p Properties) Get(name string) (value Value, found bool) {
	plain := isPlainUTF8(name)
	p.walk(func(each []byte, v Value, _ []byte) bool {
		if string(each) == name || (!plain && DecodeUTF(each) == name) {
			value, found = v, true
		}
		return !found
	})
	return value, found
}

// All yields the properties in their order. The names share p's bytes.
func (p Properties) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		p.walk(func(name []byte, v Value, _ []byte) bool { return yield(ViewUTF(name), v) })
	}
}

// Map decodes all of the properties.
func (p Properties) Map() (map[string]any, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	values := map[string]any{}
	for name, v := range p.All() {
		values[strings.Clone(name)] = v.Any()
	}
	return values, nil
}

// Without returns a copy of p that lacks the named properties. The others keep their bytes.
func (p Properties) Without(names ...string) Properties {
	out, count := make([]byte, 4, len(p)+64), uint32(0)
	p.walk(func(name []byte, _ Value, entry []byte) bool {
		if !slices.Contains(names, ViewUTF(name)) {
			out = append(out, entry...)
			count++
		}
		return true
	})
	binary.BigEndian.PutUint32(out, count)
	return out
}

// With returns a copy of p in which name has the given value. The others keep their bytes.
func (p Properties) With(name string, value any) (Properties, error) {
	others := p.Without(name)
	binary.BigEndian.PutUint32(others, uint32(others.Len()+1))
	return appendEntry(others, name, value, 0)
}
