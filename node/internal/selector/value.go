package selector

import (
	"math"
	"strconv"
	"strings"
)

type kind uint8

const (
	kindNull kind = iota // a missing property, or the truth value "unknown"
	kindBool
	kindInt
	kindFloat
	kindString
	kindOther // a property that is present but that no operator reads, such as bytes
)

// value is small enough to be returned in registers.
type value struct {
	kind kind
	bits uint64 // a boolean, an integer or a float
	text string
}

var null value

func boolValue(b bool) value {
	if b {
		return value{kind: kindBool, bits: 1}
	}
	return value{kind: kindBool}
}

func intValue(i int64) value     { return value{kind: kindInt, bits: uint64(i)} }
func floatValue(f float64) value { return value{kind: kindFloat, bits: math.Float64bits(f)} }
func stringValue(s string) value { return value{kind: kindString, text: s} }

// optionalString is null for a header that is not set.
func optionalString(s string) value {
	if s == "" {
		return null
	}
	return stringValue(s)
}

func (v value) isTrue() bool   { return v.kind == kindBool && v.bits == 1 }
func (v value) isNumber() bool { return v.kind == kindInt || v.kind == kindFloat }
func (v value) int() int64     { return int64(v.bits) }

func (v value) float() float64 {
	if v.kind == kindInt {
		return float64(v.int())
	}
	return math.Float64frombits(v.bits)
}

// format renders v as Java would when adding it to a string.
func (v value) format() string {
	switch v.kind {
	case kindBool:
		return strconv.FormatBool(v.isTrue())
	case kindInt:
		return strconv.FormatInt(v.int(), 10)
	case kindFloat:
		s := strconv.FormatFloat(v.float(), 'f', -1, 64)
		if !strings.ContainsAny(s, ".NI") {
			s += ".0"
		}
		return s
	default:
		return v.text
	}
}

// convertedLike reads a string as a value of other's kind, if it spells one.
func (v value) convertedLike(other value) value {
	switch {
	case v.kind != kindString:
		return v
	case other.kind == kindBool:
		return boolValue(strings.EqualFold(v.text, "true"))
	case other.isNumber():
		return v.asNumber()
	}
	return v
}

// asNumber reads a string as a decimal number, if it spells one. The syntax
// is checked first because strconv allocates its errors.
func (v value) asNumber() value {
	if v.kind != kindString {
		return v
	}
	digits := v.text
	if digits != "" && (digits[0] == '-' || digits[0] == '+') {
		digits = digits[1:]
	}
	if digits == "" || !isDigit(digits[0]) && digits[0] != '.' || numberLength(digits) != len(digits) {
		return v
	}
	if i := strings.IndexAny(digits, ".eE"); i < 0 {
		if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
			return intValue(n)
		}
	}
	if f, err := strconv.ParseFloat(v.text, 64); err == nil {
		return floatValue(f)
	}
	return v
}
