package message

import (
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// Java's modified UTF-8 differs from UTF-8 in two ways: NUL is the two bytes C0 80,
// and a character beyond U+FFFF is two surrogates of three bytes each.

// UTFLen returns the length of s in modified UTF-8.
func UTFLen(s string) int {
	if isPlainUTF8(s) {
		return len(s)
	}
	return len(AppendUTF(nil, s))
}

func isPlainUTF8(s string) bool {
	for i := 0; i < len(s); i++ {
		if s[i] == 0 || s[i] >= 0xF0 {
			return false
		}
	}
	return true
}

// AppendUTF appends s in modified UTF-8, with no length. Bytes that are not UTF-8 pass unchanged.
func AppendUTF(out []byte, s string) []byte {
	if isPlainUTF8(s) {
		return append(out, s...)
	}
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == 0:
			out = append(out, 0xC0, 0x80)
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			out = appendSurrogate(appendSurrogate(out, high), low)
		default:
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return out
}

func appendSurrogate(out []byte, r rune) []byte {
	return append(out, 0xE0|byte(r>>12), 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
}

// DecodeUTF returns a copy of modified UTF-8 as a Go string. Bytes that it does not
// understand, such as a lone surrogate, pass unchanged, so AppendUTF restores them.
func DecodeUTF(b []byte) string {
	if isPlainModified(b) {
		return string(b)
	}
	out := make([]byte, 0, len(b))
	for len(b) > 0 {
		switch {
		case len(b) >= 2 && b[0] == 0xC0 && b[1] == 0x80:
			out, b = append(out, 0), b[2:]
		case len(b) >= 6 && isSurrogate(b, 0xA0) && isSurrogate(b[3:], 0xB0):
			out, b = utf8.AppendRune(out, utf16.DecodeRune(surrogate(b), surrogate(b[3:]))), b[6:]
		default:
			out, b = append(out, b[0]), b[1:]
		}
	}
	return string(out)
}

// ViewUTF is DecodeUTF without the copy where the two encodings agree. The caller
// must never change b, and the string keeps all of b's array alive.
func ViewUTF(b []byte) string {
	if isPlainModified(b) {
		return view(b)
	}
	return DecodeUTF(b)
}

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func isPlainModified(b []byte) bool {
	for _, c := range b {
		if c == 0xC0 || c == 0xED {
			return false
		}
	}
	return true
}

func isSurrogate(b []byte, half byte) bool {
	return b[0] == 0xED && b[1]&0xF0 == half && b[2]&0xC0 == 0x80
}

func surrogate(b []byte) rune { return 0xD000 | rune(b[1]&0x3F)<<6 | rune(b[2]&0x3F) }
