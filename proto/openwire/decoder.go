package openwire

import (
	"errors"
	"fmt"
	"io"
)

// A connection's read buffer starts small, doubles while reads fill it, and
// shrinks when the peer goes idle. Only one frame makes it exceed maxBuffer.
const (
	minBuffer = 1 << 10
	maxBuffer = 128 << 10
)

// Decoder reads one direction of a connection.
type Decoder struct {
	source io.Reader
	buf    []byte // buf[start:] has been read and not yet decoded
	start  int
	filled bool // the last read took all the room that there was
	coder  coder

	// The frequent commands are decoded in place.
	message  Message
	ack      MessageAck
	response Response
}

// NewDecoder returns a Decoder that expects the opening WireFormatInfo.
func NewDecoder(source io.Reader) *Decoder {
	return &Decoder{source: source, coder: coder{reading: true}}
}

// SetFormat switches to the negotiated format.
func (d *Decoder) SetFormat(f Format) { d.coder = coder{Format: f, reading: true} }

// SetMaxFrameSize changes the limit of the format in use.
func (d *Decoder) SetMaxFrameSize(n int) { d.coder.MaxFrameSize = n }

// Buffered returns how many bytes have been read ahead.
func (d *Decoder) Buffered() int { return len(d.buf) - d.start }

// Opening reads the peer's first frame.
func (d *Decoder) Opening() (*WireFormatInfo, error) {
	first, err := d.Next()
	if err != nil {
		return nil, err
	}
	info, ok := first.(*WireFormatInfo)
	if !ok {
		return nil, fmt.Errorf("%w: the first frame is a %T, not a WireFormatInfo", ErrMalformed, first)
	}
	return info, nil
}

// Next reads a frame. A *Message, *MessageAck or *Response is overwritten by the
// following call, though not what it points to. After an error the stream is
// unusable; io.EOF means that it ended between frames.
func (d *Decoder) Next() (Structure, error) {
	d.message.Value, d.message.Data = nil, nil // an idle connection must not pin its last message
	for {
		frame, err := d.frame()
		if err != nil {
			return nil, err
		}
		if frame[0] != typeNull {
			return d.decode(frame)
		}
	}
}

func (d *Decoder) frame() ([]byte, error) {
	if err := d.fill(4); err != nil {
		return nil, err
	}
	size, limit := int64(bigEndian.Uint32(d.buf[d.start:])), d.coder.MaxFrameSize
	if limit <= 0 {
		limit = maxOpeningFrame
	}
	if size > int64(limit) {
		return nil, fmt.Errorf("%w: %d bytes, and the limit is %d; send smaller messages or raise wireFormat.maxFrameSize in the connector's uri",
			ErrFrameTooLarge, size, limit)
	}
	if size == 0 {
		return nil, fmt.Errorf("%w: its length is zero", ErrMalformed)
	}
	total := 4 + int(size)
	if err := d.fill(total); err != nil {
		return nil, err
	}
	frame := d.buf[d.start+4 : d.start+total]
	d.start += total
	// An outsize buffer was grown to end with this frame, so nothing follows it.
	if d.coder.adopt = cap(d.buf) > maxBuffer; d.coder.adopt {
		d.buf, d.start = nil, 0
	}
	return frame, nil
}

// fill reads until need bytes are buffered.
func (d *Decoder) fill(need int) error {
	for d.Buffered() < need {
		rest, room := d.buf[d.start:], cap(d.buf)
		switch {
		case room == 0:
			room = minBuffer
		case len(rest) == room && need > maxBuffer: // grows only as fast as bytes arrive
			room = min(4*room, need)
		case d.filled && room < maxBuffer:
			room = min(2*room, maxBuffer)
		}
		if room != cap(d.buf) {
			d.buf, d.start = append(make([]byte, 0, room), rest...), 0
		} else if d.start > 0 {
			d.buf, d.start = append(d.buf[:0], rest...), 0
		}
		n, err := d.source.Read(d.buf[len(d.buf):room])
		d.buf = d.buf[:len(d.buf)+n]
		d.filled = len(d.buf) == room
		if err != nil && d.Buffered() < need {
			if errors.Is(err, io.EOF) && d.Buffered() > 0 {
				return io.ErrUnexpectedEOF
			}
			return err
		}
	}
	return nil
}

func (d *Decoder) decode(frame []byte) (Structure, error) {
	var s Structure
	switch wireType := frame[0]; {
	case isMessage(wireType):
		d.message = emptyMessage(wireType)
		s = &d.message
	case wireType == typeMessageAck:
		d.ack = MessageAck{}
		s = &d.ack
	case wireType == typeResponse:
		d.response = Response{}
		s = &d.response
	default:
		if s = newStructure(wireType); s == nil {
			return nil, fmt.Errorf("%w: unknown command type %d", ErrMalformed, wireType)
		}
		if wireType == typeKeepAlive && d.Buffered() == 0 && cap(d.buf) > minBuffer {
			d.buf, d.start = nil, 0
		}
	}

	c := &d.coder
	c.buf, c.at, c.bit = frame, 1, 0
	if c.Tight {
		var count byte
		c.byte(&count)
		size := int(count)
		switch count {
		case oneByteCount:
			c.byte(&count)
			size = int(count)
		case twoByteCount:
			size = c.short(0)
		}
		c.bits = c.take(size)
	}
	s.fields(c)
	c.buf, c.bits = nil, nil
	if c.err != nil {
		return nil, fmt.Errorf("%w (command type %d)", c.err, frame[0])
	}
	return s, nil
}
