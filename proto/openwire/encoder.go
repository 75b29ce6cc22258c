package openwire

import "slices"

// Encoder writes one direction of a connection. Frames must be sent in the
// order in which they were encoded, since later ones refer to what earlier ones
// cached. The zero Encoder writes the opening WireFormatInfo.
type Encoder struct{ coder coder }

// SetFormat switches to the negotiated format.
func (e *Encoder) SetFormat(f Format) { e.coder = coder{Format: f} }

// Append appends s to out as one frame.
func (e *Encoder) Append(out []byte, s Structure) []byte {
	c, start, wireType := &e.coder, len(out), s.wireType()
	c.buf = append(out, 0, 0, 0, 0, wireType)
	if c.Tight {
		e.tight(s, wireType)
	} else {
		s.fields(c)
	}
	out, c.buf = c.buf, nil
	bigEndian.PutUint32(out[start:], uint32(len(out)-start-4))
	return out
}

// tight encodes in one pass. The flag bits come first but are known last, so it
// reserves room for the usual number; a reader ignores any that are spare.
func (e *Encoder) tight(s Structure, wireType byte) {
	c, reserved := &e.coder, 1
	if wireType == typeMessageDispatch || isMessage(wireType) {
		reserved = 8
	} else if wireType == typeMessageAck {
		reserved = 3
	}
	start := len(c.buf)
	c.buf = append(c.buf, make([]byte, 1+reserved)...)
	c.bits, c.bit = c.bits[:0], 0
	s.fields(c)

	size := len(c.bits)
	if size <= reserved {
		c.buf[start] = byte(reserved)
		copy(c.buf[start+1:], c.bits)
		return
	}
	switch {
	case size < 64:
		c.bits = slices.Insert(c.bits, 0, byte(size))
	case size < 256:
		c.bits = slices.Insert(c.bits, 0, oneByteCount, byte(size))
	default:
		c.bits = slices.Insert(c.bits, 0, twoByteCount, byte(size>>8), byte(size))
	}
	c.buf = slices.Replace(c.buf, start, start+1+reserved, c.bits...)
}

// Markers before a count of flag bytes that does not fit in six bits.
const (
	oneByteCount = 0xC0
	twoByteCount = 0x80
)
