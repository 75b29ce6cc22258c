package store

import (
	"encoding/binary"
	"fmt"
	"math"
)

// OpKind tells the operations of a unit apart. The values are stored on disk.
type OpKind uint8

// One kind for each method of [Unit].
const (
	OpPutBody OpKind = iota + 1
	OpAddRef
	OpRemoveRef
	OpSetMeta
	OpDropQueue
	OpPutRecord
	OpDeleteRecord
)

// Op is a decoded operation. Its slices point into the encoded unit, and only
// the fields that its kind takes are set.
type Op struct {
	Kind OpKind
	// Ref holds the body's ID for OpPutBody and the queue for OpDropQueue.
	Ref       Ref
	Table     Table
	RecordKey []byte
	// Data is a body or a record's value.
	Data []byte
}

// Decode reads the first operation of an encoded unit into op and returns the rest.
func (op *Op) Decode(encoded []byte) ([]byte, error) {
	d := decoder{rest: encoded}
	*op = Op{Kind: OpKind(d.byte())}
	switch op.Kind {
	case OpPutBody:
		op.Ref.Body = BodyID(d.uvarint())
		if length := d.take(4); !d.bad {
			op.Data = d.take(uint64(binary.LittleEndian.Uint32(length)))
		}
	case OpAddRef:
		op.Ref.Key = d.key()
		op.Ref.Body = BodyID(d.uvarint())
		size := d.uvarint()
		d.bad = d.bad || size > math.MaxUint32
		op.Ref.Size = uint32(size)
		op.Ref.Meta = d.take(d.uvarint())
	case OpRemoveRef:
		op.Ref.Key = d.key()
	case OpSetMeta:
		op.Ref.Key = d.key()
		op.Ref.Meta = d.take(d.uvarint())
	case OpDropQueue:
		op.Ref.Queue = QueueID(d.uvarint())
	case OpPutRecord:
		op.Table = Table(d.byte())
		op.RecordKey = d.take(d.uvarint())
		op.Data = d.take(d.uvarint())
	case OpDeleteRecord:
		op.Table = Table(d.byte())
		op.RecordKey = d.take(d.uvarint())
	default:
		return nil, fmt.Errorf("%w: unknown operation %d in a unit", ErrDamaged, op.Kind)
	}
	if d.bad {
		return nil, fmt.Errorf("%w: operation %d in a unit is malformed", ErrDamaged, op.Kind)
	}
	return d.rest, nil
}

// decoder remembers its first failure, so that a caller checks once.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.bad = true
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) byte() byte {
	if b := d.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (d *decoder) uvarint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.bad = true
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) key() Key {
	return Key{Queue: QueueID(d.uvarint()), Lane: d.byte(), Seq: d.uvarint()}
}
