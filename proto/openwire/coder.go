package openwire

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/proto/message"
)

// coder moves fields between a structure and a frame, in one direction. While
// writing it only loads through the pointers that it is given, so a shared
// message is safe. After a failure it reads zeros, and the caller checks once.
//
// Tight encoding gathers a frame's booleans, presence marks and size classes
// into a bit string that precedes the other fields. Loose encoding writes a
// byte for each boolean, in place.
type coder struct {
	Format
	reading bool
	buf     []byte // writing: the output so far; reading: the whole frame
	at      int    // reading: the next byte of buf
	bits    []byte
	bit     int // the next bit of bits
	depth   int
	adopt   bool // reading: buf will not be reused, so bodies may point into it
	err     error
	cache   cache
}

var bigEndian = binary.BigEndian

func (c *coder) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
	}
	c.buf, c.at, c.bits = nil, 0, nil
}

// take returns the next n bytes, or nil after failing.
func (c *coder) take(n int) []byte {
	if n < 0 || n > len(c.buf)-c.at {
		c.fail("a field runs past the end of the frame")
		return nil
	}
	c.at += n
	return c.buf[c.at-n : c.at : c.at]
}

// flag writes set and returns it, or returns the boolean that it reads.
func (c *coder) flag(set bool) bool {
	if !c.Tight {
		var b byte
		if set {
			b = 1
		}
		c.byte(&b)
		return b != 0
	}
	index, mask := c.bit>>3, byte(1)<<(c.bit&7)
	c.bit++
	if c.reading {
		if index >= len(c.bits) {
			c.fail("it has too few flag bits")
			return false
		}
		return c.bits[index]&mask != 0
	}
	if index == len(c.bits) {
		c.bits = append(c.bits, 0)
	}
	if set {
		c.bits[index] |= mask
	}
	return set
}

func (c *coder) bool(v *bool) {
	if set := c.flag(*v); c.reading {
		*v = set
	}
}

func (c *coder) byte(v *byte) {
	if !c.reading {
		c.buf = append(c.buf, *v)
	} else if b := c.take(1); len(b) == 1 {
		*v = b[0]
	}
}

// short writes n and returns it, or returns the unsigned number that it reads.
func (c *coder) short(n int) int {
	if !c.reading {
		c.buf = bigEndian.AppendUint16(c.buf, uint16(n))
		return n
	}
	if b := c.take(2); len(b) == 2 {
		return int(bigEndian.Uint16(b))
	}
	return 0
}

func (c *coder) int32(v *int32) {
	if !c.reading {
		c.buf = bigEndian.AppendUint32(c.buf, uint32(*v))
	} else if b := c.take(4); len(b) == 4 {
		*v = int32(bigEndian.Uint32(b))
	}
}

// int64 takes 0, 2, 4 or 8 bytes in tight encoding, as two bits say.
func (c *coder) int64(v *int64) {
	n, size := uint64(*v), 8
	if c.Tight {
		if c.flag(n > math.MaxUint16) {
			if !c.flag(n > math.MaxUint32) {
				size = 4
			}
		} else if size = 2; !c.flag(n != 0) {
			size = 0
		}
	}
	if !c.reading {
		end := len(c.buf) + size
		c.buf = bigEndian.AppendUint64(c.buf, n<<(64-8*size))[:end]
		return
	}
	n = 0
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	*v = int64(n)
}

// string treats "" and Java's null alike.
func (c *coder) string(v *string) {
	if !c.reading {
		c.writeString(*v)
	} else if raw := c.readString(); len(raw) > 0 {
		*v = message.DecodeUTF(raw)
	}
}

func (c *coder) readString() []byte {
	if !c.flag(false) {
		return nil
	}
	if c.Tight {
		c.flag(false) // marks ASCII, which reads the same either way
	}
	return c.take(c.short(0))
}

func (c *coder) writeString(s string) {
	if !c.flag(s != "") {
		return
	}
	ascii := len(s) <= math.MaxInt16
	for i := 0; ascii && i < len(s); i++ {
		ascii = s[i]-1 < 0x7F
	}
	if c.Tight {
		c.flag(ascii)
	}
	if ascii {
		c.short(len(s))
		c.buf = append(c.buf, s...)
		return
	}
	// Text from another protocol may be longer than OpenWire allows, or not be
	// UTF-8. Java would drop the connection at every delivery of it.
	text := message.AppendUTF(nil, strings.ToValidUTF8(s, "\uFFFD"))
	if len(text) > math.MaxUint16 {
		end := math.MaxUint16
		for !utf8.RuneStart(text[end]) {
			end--
		}
		text = text[:end]
	}
	c.short(len(text))
	c.buf = append(c.buf, text...)
}

// view is bytes without the copy: what it reads lasts only as long as the frame.
func (c *coder) view(v []byte) []byte {
	if !c.flag(v != nil) {
		return nil
	}
	size := int32(len(v))
	c.int32(&size)
	if c.reading {
		return c.take(int(size))
	}
	c.buf = append(c.buf, v...)
	return v
}

// bytes keeps nil and empty apart.
func (c *coder) bytes(v *[]byte) {
	if raw := c.view(*v); c.reading && raw != nil {
		*v = append([]byte{}, raw...)
	}
}

// Fields that Skein has no use for are written as zero and dropped when read.

func (c *coder) skipBool()   { c.flag(false) }
func (c *coder) skipInt64()  { c.int64(new(int64)) }
func (c *coder) skipString() { c.readString() }

// list codes an array whose elements item codes. Empty and null are alike.
func list[T any](c *coder, v *[]T, item func(*coder, *T)) {
	if !c.flag(len(*v) > 0) {
		return
	}
	count := c.short(min(len(*v), math.MaxInt16))
	for i := 0; i < count && c.err == nil; i++ {
		if c.reading {
			var zero T
			*v = append(*v, zero)
		}
		item(c, &(*v)[i])
	}
}
