package state

import (
	"encoding/binary"
	"fmt"

	"github.com/skeinmq/skein/proto/store"
)

// The first byte of a Pebble key says what it holds. Numbers in keys are 8 bytes,
// big-endian; numbers in values are varints.
const (
	prefixBody    = 'b' // body ID: the body
	prefixCount   = 'c' // body ID: its size and how many references it has
	prefixLane    = 'l' // slot: a lane's counters
	prefixSummary = 'm' // the position in the log, and the totals
	prefixRef     = 'q' // slot, sequence: body ID, size, meta
	prefixRecord  = 'r' // table (1 byte), key: the value
	prefixStaged  = 's' // number: a part of a unit whose last part is yet to come
)

func numberKey(dst []byte, prefix byte, n uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, prefix), n)
}

func refKey(dst []byte, slot, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(numberKey(dst, prefixRef, slot), seq)
}

func recordKey(dst []byte, table store.Table, key []byte) []byte {
	return append(append(dst, prefixRecord, byte(table)), key...)
}

// afterPrefix returns the lowest key above all that start with prefix, whose
// first byte is one of the above.
func afterPrefix(prefix []byte) []byte {
	n := len(prefix)
	for prefix[n-1] == 0xff {
		n--
	}
	return append(prefix[:n-1:n-1], prefix[n-1]+1)
}

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

// parseNumbers fills numbers from the start of value and returns the rest.
func parseNumbers(what string, value []byte, numbers []uint64) ([]byte, error) {
	for i := range numbers {
		n, size := binary.Uvarint(value)
		if size <= 0 {
			return nil, fmt.Errorf("%w: %s is malformed", store.ErrDamaged, what)
		}
		numbers[i], value = n, value[size:]
	}
	return value, nil
}

// Position says how much of the log a state reflects.
type Position struct {
	// Index and Term are those of the last entry applied.
	Index, Term uint64
}

// summary is written with every batch, so that it describes exactly what Pebble holds.
type summary struct {
	Position
	// session is the index of the entry that opened the master's session, and
	// counter is what the session's next entry must carry.
	session, counter uint64
	lastBody         store.BodyID
	lastSlot         uint64
	bodies, bytes    int64
}

func (m *summary) append(dst []byte) []byte {
	return appendNumbers(dst, m.Index, m.Term, m.session, m.counter, uint64(m.lastBody), m.lastSlot, uint64(m.bodies), uint64(m.bytes))
}

func parseSummary(value []byte) (summary, error) {
	var n [8]uint64
	_, err := parseNumbers("the summary", value, n[:])
	return summary{Position{n[0], n[1]}, n[2], n[3], store.BodyID(n[4]), n[5], int64(n[6]), int64(n[7])}, err
}

// ref is a reference within its lane. In an overlay, gone hides it.
type ref struct {
	seq  uint64
	body store.BodyID
	meta []byte
	size uint32
	gone bool
}

func (r *ref) append(dst []byte) []byte {
	return append(appendNumbers(dst, uint64(r.body), uint64(r.size)), r.meta...)
}

// parseRef copies the meta, since Pebble only lends value.
func parseRef(seq uint64, value []byte) (ref, error) {
	var n [2]uint64
	meta, err := parseNumbers("a reference", value, n[:])
	return ref{seq: seq, body: store.BodyID(n[0]), size: uint32(n[1]), meta: append([]byte(nil), meta...)}, err
}
