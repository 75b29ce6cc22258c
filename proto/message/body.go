package message

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
)

// BodyType says how a body is laid out. Its numbers are stored.
type BodyType uint8

// The JMS body types.
const (
	EmptyBody  BodyType = iota // a plain Message, as advisories are
	TextBody                   // a four-byte length, then modified UTF-8
	BytesBody                  // the bytes themselves
	MapBody                    // laid out as Properties
	StreamBody                 // typed values, one after another
	ObjectBody                 // Java serialization, which Skein never reads
)

var bodyNames = [...]string{"empty", "text", "bytes", "map", "stream", "object"}

func (t BodyType) String() string {
	if int(t) < len(bodyNames) {
		return bodyNames[t]
	}
	return "unknown"
}

// MaxInflated bounds what a compressed body may grow to when Skein has to read it.
const MaxInflated = 128 << 20

// EncodeText returns the Body of a text message.
func EncodeText(text string) []byte {
	size := UTFLen(text)
	return AppendUTF(binary.BigEndian.AppendUint32(make([]byte, 0, 4+size), uint32(size)), text)
}

// EncodeMap returns the Body of a map message.
func EncodeMap(entries map[string]any) ([]byte, error) { return appendMap(nil, entries, 0) }

// EncodeStream returns the Body of a stream message.
func EncodeStream(items []any) ([]byte, error) { return appendValues(nil, items, 0) }

// Content returns the body, inflated if it is compressed.
func (m *Message) Content() ([]byte, error) {
	body := m.Body
	if !m.Compressed || len(body) == 0 {
		return body, nil
	}
	if m.BodyType == BytesBody { // it alone begins with its inflated length
		body = body[min(4, len(body)):]
	}
	var content []byte
	inflater, err := zlib.NewReader(bytes.NewReader(body))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(inflater, MaxInflated+1))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: its compressed body does not inflate: %w", ErrMalformed, err)
	}
	if len(content) > MaxInflated {
		return nil, fmt.Errorf("%w: its body inflates to more than %d MiB; read it over OpenWire", ErrMalformed, MaxInflated>>20)
	}
	return content, nil
}

// Text decodes a TextBody. Java's null text is "".
func (m *Message) Text() (string, error) {
	content, err := m.Content()
	if err != nil || len(content) == 0 || (len(content) >= 4 && content[0]&0x80 != 0) {
		return "", err
	}
	text, _, ok := cutSized(content, 4)
	if !ok {
		return "", fmt.Errorf("%w: its text is shorter than its stated length", ErrMalformed)
	}
	return ViewUTF(text), nil
}

// Map decodes a MapBody.
func (m *Message) Map() (map[string]any, error) {
	content, err := m.Content()
	if err != nil {
		return nil, err
	}
	return Properties(content).Map()
}

// Stream decodes a StreamBody.
func (m *Message) Stream() ([]any, error) {
	content, err := m.Content()
	if err != nil {
		return nil, err
	}
	return decodeValues(content)
}
