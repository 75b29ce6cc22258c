// Package skeinwire converts between the public gRPC API's types and Skein's own.
//
// Invariant: a conversion loses neither a value nor its JMS type, or it fails.
//
// This package is not offered to users.
package skeinwire

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/proto/message"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

// maxNesting stops a map that holds itself.
const maxNesting = 32

// ToValues converts a map of the Go types that message.ValueType lists.
func ToValues(entries map[string]any) (map[string]*skeinv1.Value, error) { return toValues(entries, 0) }

// ToList converts a list of the Go types that message.ValueType lists.
func ToList(items []any) (*skeinv1.ValueList, error) { return toList(items, 0) }

func toValues(entries map[string]any, depth int) (_ map[string]*skeinv1.Value, err error) {
	if len(entries) == 0 {
		return nil, nil
	}
	values := make(map[string]*skeinv1.Value, len(entries))
	for name, entry := range entries {
		if values[validText(name)], err = toValue(entry, depth); err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
	}
	return values, nil
}

func toList(items []any, depth int) (_ *skeinv1.ValueList, err error) {
	list := &skeinv1.ValueList{Items: make([]*skeinv1.Value, len(items))}
	for i, item := range items {
		if list.Items[i], err = toValue(item, depth); err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return list, nil
}

func toValue(value any, depth int) (*skeinv1.Value, error) {
	if depth > maxNesting {
		return nil, fmt.Errorf("maps and lists nest more than %d deep; flatten them", maxNesting)
	}
	out := &skeinv1.Value{}
	switch v := value.(type) {
	case nil:
	case bool:
		out.Kind = &skeinv1.Value_Bool{Bool: v}
	case int8:
		out.Kind = &skeinv1.Value_Byte{Byte: int32(v)}
	case message.Char:
		out.Kind = &skeinv1.Value_Char{Char: uint32(v)}
	case int16:
		out.Kind = &skeinv1.Value_Short{Short: int32(v)}
	case int32:
		out.Kind = &skeinv1.Value_Int{Int: v}
	case int:
		out.Kind = &skeinv1.Value_Long{Long: int64(v)}
	case int64:
		out.Kind = &skeinv1.Value_Long{Long: v}
	case float32:
		out.Kind = &skeinv1.Value_Float{Float: v}
	case float64:
		out.Kind = &skeinv1.Value_Double{Double: v}
	case string:
		out.Kind = &skeinv1.Value_String_{String_: validText(v)}
	case []byte:
		out.Kind = &skeinv1.Value_Bytes{Bytes: bytes.Clone(v)}
	case map[string]any:
		entries, err := toValues(v, depth+1)
		out.Kind = &skeinv1.Value_Map{Map: &skeinv1.ValueMap{Entries: entries}}
		return out, err
	case []any:
		list, err := toList(v, depth+1)
		out.Kind = &skeinv1.Value_List{List: list}
		return out, err
	default:
		return nil, fmt.Errorf("a value of type %T cannot be sent; use a bool, a signed integer, a float, a string or bytes", value)
	}
	return out, nil
}

// validText replaces what is not UTF-8, such as Java's lone surrogates. Protobuf refuses
// to encode it, and one such string would otherwise end its consumer's stream for ever.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// FromValues is the inverse of ToValues.
func FromValues(values map[string]*skeinv1.Value) (_ map[string]any, err error) {
	if len(values) == 0 {
		return nil, nil
	}
	entries := make(map[string]any, len(values))
	for name, value := range values {
		if entries[name], err = fromValue(value); err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
	}
	return entries, nil
}

// FromList is the inverse of ToList.
func FromList(list *skeinv1.ValueList) (_ []any, err error) {
	items := make([]any, len(list.GetItems()))
	for i, item := range list.GetItems() {
		if items[i], err = fromValue(item); err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return items, nil
}

func fromValue(value *skeinv1.Value) (any, error) {
	switch v := value.GetKind().(type) {
	case *skeinv1.Value_Bool:
		return v.Bool, nil
	case *skeinv1.Value_Byte:
		return narrow[int8](int64(v.Byte))
	case *skeinv1.Value_Char:
		return narrow[message.Char](int64(v.Char))
	case *skeinv1.Value_Short:
		return narrow[int16](int64(v.Short))
	case *skeinv1.Value_Int:
		return v.Int, nil
	case *skeinv1.Value_Long:
		return v.Long, nil
	case *skeinv1.Value_Float:
		return v.Float, nil
	case *skeinv1.Value_Double:
		return v.Double, nil
	case *skeinv1.Value_String_:
		return v.String_, nil
	case *skeinv1.Value_Bytes:
		return v.Bytes, nil
	case *skeinv1.Value_Map:
		return FromValues(v.Map.GetEntries())
	case *skeinv1.Value_List:
		return FromList(v.List)
	}
	return nil, nil
}

func narrow[T int8 | int16 | uint16](n int64) (any, error) {
	if int64(T(n)) != n {
		return nil, fmt.Errorf("%d does not fit its type; send it as an int or a long", n)
	}
	return T(n), nil
}
