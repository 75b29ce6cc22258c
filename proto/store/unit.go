package store

import "encoding/binary"

// Unit is a list of operations that take effect together and in order. Every
// method copies its arguments, and allocates only to grow the unit's buffer.
// The zero value is an empty unit.
//
// Bodies are freed when the unit ends, so a unit may remove a body's last
// reference before it adds the next. A body that ends a unit with no reference
// is not kept.
type Unit struct {
	buf    []byte
	bodies bool
}

// Reset empties the unit and keeps its buffer.
func (u *Unit) Reset() { u.buf, u.bodies = u.buf[:0], false }

// Len is the size of the encoded unit. It is zero for an empty or nil unit.
func (u *Unit) Len() int { return len(u.Bytes()) }

// Cap is the size of the unit's buffer, for deciding whether to pool it.
func (u *Unit) Cap() int { return cap(u.buf) }

// HasBodies reports whether the unit puts a body.
func (u *Unit) HasBodies() bool { return u != nil && u.bodies }

// Bytes returns the encoded operations, valid until the unit next changes.
func (u *Unit) Bytes() []byte {
	if u == nil {
		return nil
	}
	return u.buf
}

// Append adds all operations of other.
func (u *Unit) Append(other *Unit) {
	u.buf = append(u.buf, other.Bytes()...)
	u.bodies = u.bodies || other.HasBodies()
}

// PutBody stores data under id. It does nothing if id is stored already.
func (u *Unit) PutBody(id BodyID, data []byte) {
	u.AppendBody(id, func(dst []byte) []byte { return append(dst, data...) })
}

// AppendBody is PutBody for a body that encode appends straight to the unit's
// buffer. It returns the body's length.
func (u *Unit) AppendBody(id BodyID, encode func(dst []byte) []byte) int {
	u.buf = binary.AppendUvarint(append(u.buf, byte(OpPutBody)), uint64(id))
	u.buf = append(u.buf, 0, 0, 0, 0)
	start := len(u.buf)
	u.buf = encode(u.buf)
	n := len(u.buf) - start
	binary.LittleEndian.PutUint32(u.buf[start-4:], uint32(n))
	u.bodies = true
	return n
}

// AddRef stores a reference, replacing any at the same key. Sequence numbers
// may arrive in any order, though rising ones are cheapest. The body must be
// stored already or put earlier in this unit; if it is not, the operation does
// nothing. When another unit may have freed the body, put it again.
func (u *Unit) AddRef(r Ref) {
	u.buf = appendKey(append(u.buf, byte(OpAddRef)), r.Key)
	u.buf = binary.AppendUvarint(u.buf, uint64(r.Body))
	u.buf = binary.AppendUvarint(u.buf, uint64(r.Size))
	u.buf = appendBytes(u.buf, r.Meta)
}

// RemoveRef removes a reference, if it is stored.
func (u *Unit) RemoveRef(k Key) {
	u.buf = appendKey(append(u.buf, byte(OpRemoveRef)), k)
}

// SetMeta replaces the Meta of a reference, if it is stored.
func (u *Unit) SetMeta(k Key, meta []byte) {
	u.buf = appendBytes(appendKey(append(u.buf, byte(OpSetMeta)), k), meta)
}

// DropQueue removes every reference of a queue and forgets its lanes. The ID
// may be used again at once.
func (u *Unit) DropQueue(id QueueID) {
	u.buf = binary.AppendUvarint(append(u.buf, byte(OpDropQueue)), uint64(id))
}

// PutRecord stores value under key.
func (u *Unit) PutRecord(table Table, key, value []byte) {
	u.buf = appendBytes(appendBytes(append(u.buf, byte(OpPutRecord), byte(table)), key), value)
}

// DeleteRecord removes a record, if it is stored.
func (u *Unit) DeleteRecord(table Table, key []byte) {
	u.buf = appendBytes(append(u.buf, byte(OpDeleteRecord), byte(table)), key)
}

func appendKey(dst []byte, k Key) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(k.Queue)), k.Lane)
	return binary.AppendUvarint(dst, k.Seq)
}

func appendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}
