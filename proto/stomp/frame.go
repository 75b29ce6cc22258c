// Package stomp is the codec for STOMP 1.0, 1.1 and 1.2, and its mapping to
// package message with ActiveMQ's headers. It is not offered to users.
//
// Invariants: no length that a peer states causes an allocation before its
// bytes arrive, and no header, whatever it holds, can end the frame or the
// line that carries it.
package stomp

import (
	"errors"
	"fmt"
	"strings"
)

// ErrProtocol is wrapped by every error about what a peer sent.
var ErrProtocol = errors.New("bad STOMP frame")

// Errorf returns an error that wraps ErrProtocol.
func Errorf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrProtocol, fmt.Sprintf(format, args...))
}

// Version is a version of the protocol.
type Version uint8

// The versions, oldest first.
const (
	V10 Version = iota
	V11
	V12
)

// Versions lists every version as the accept-version header would.
const Versions = "1.0,1.1,1.2"

func (v Version) String() string { return [...]string{"1.0", "1.1", "1.2"}[v] }

// Negotiate returns the highest version that an accept-version header offers.
// A client that sends none speaks 1.0.
func Negotiate(accepted string) (Version, error) {
	best, found := V10, strings.TrimSpace(accepted) == ""
	for offer := range strings.SplitSeq(accepted, ",") {
		for v := best; v <= V12; v++ {
			if v.String() == strings.TrimSpace(offer) {
				best, found = v, true
			}
		}
	}
	if !found {
		return V10, Errorf("accept-version %.40q names no known version; offer one of %s", accepted, Versions)
	}
	return best, nil
}

// Header is one header of a frame, unescaped.
type Header struct{ Name, Value string }

// Frame is one STOMP frame.
type Frame struct {
	Command string
	Headers []Header
	Body    []byte
}

// Lookup returns a header. When one is repeated, the first counts.
func (f *Frame) Lookup(name string) (value string, found bool) {
	for _, h := range f.Headers {
		if h.Name == name {
			return h.Value, true
		}
	}
	return "", false
}

// Get returns a header, or "" if there is none.
func (f *Frame) Get(name string) string {
	value, _ := f.Lookup(name)
	return value
}

// Require returns a header that must be present and not empty.
func (f *Frame) Require(name string) (string, error) {
	value := f.Get(name)
	if value == "" {
		return "", Errorf("%s has no %s header; add one", f.Command, name)
	}
	return value, nil
}

// Append appends f as the given version writes it. It adds no content-length,
// so a body that holds a NUL needs that among the headers.
func Append(out []byte, v Version, f *Frame) []byte {
	if f.Command == "CONNECT" || f.Command == "CONNECTED" {
		v = V10 // sent before a version is agreed, so never escaped
	}
	out = append(append(out, f.Command...), '\n')
	for _, h := range f.Headers {
		out = appendHeader(out, v, h.Name, h.Value)
	}
	return append(append(append(out, '\n'), f.Body...), 0)
}

func appendHeader(out []byte, v Version, name, value string) []byte {
	out = append(appendEscaped(out, v, name, true), ':')
	return append(appendEscaped(out, v, value, false), '\n')
}

var special = [256]bool{0: true, '\n': true, '\r': true, ':': true, '\\': true}

// appendEscaped escapes what v can. What would break the frame and has no
// escape in v is written in a form that is safe but does not read back.
func appendEscaped(out []byte, v Version, s string, isName bool) []byte {
	from := 0
	for i := 0; i < len(s); i++ {
		if !special[s[i]] {
			continue
		}
		var escape string
		switch c := s[i]; {
		case c == 0:
			escape = "\uFFFD"
		case c == '\n':
			escape = `\n`
		case c == '\r' && v == V12:
			escape = `\r`
		case c == ':' && (v > V10 || isName):
			escape = `\c`
		case c == '\\' && v > V10:
			escape = `\\`
		default:
			continue
		}
		out = append(append(out, s[from:i]...), escape...)
		from = i + 1
	}
	return append(out, s[from:]...)
}

// An escape that the specification does not define is kept as written, as ActiveMQ keeps it.
var unescaper = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\c`, ":", `\\`, `\`)

func unescape(s string) string {
	if strings.IndexByte(s, '\\') < 0 {
		return s
	}
	return unescaper.Replace(s)
}
