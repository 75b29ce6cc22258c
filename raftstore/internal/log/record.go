package log

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/raftstore/internal/disk"
)

// A record is a header, then the entry's data and extensions:
//
//	 0  salt        8  the segment's random number
//	 8  checksum    4  CRC-32C of the rest of the record, salt included
//	12  data        4  length
//	16  extensions  4  length
//	20  kind        1
//	21  type        1  raft.LogType
//	22  index       8
//	30  term        8
//	38  synced      8  every index below this was on disk before this was written
const headerSize = 46

type recordKind uint8

const (
	// kindStart opens a segment. Its index is the segment's first, its term is
	// that of the entry before, and it voids older segments from that index on.
	kindStart recordKind = iota + 1
	// kindRestart opens a segment and voids all older ones.
	kindRestart
	kindEntry
	// kindEnd follows the last entry once that is synced, and the next append
	// overwrites it. It tells damage to the last entries from a torn write.
	kindEnd
	// kindContinued ends a segment whose successor exists, so that the loss of
	// the newest file is noticed.
	kindContinued
)

type record struct {
	kind   recordKind
	synced uint64
	entry  raft.Log
}

func (r *record) size() int { return headerSize + len(r.entry.Data) + len(r.entry.Extensions) }

func (r *record) append(dst []byte, salt uint64) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint64(dst, salt)
	dst = append(dst, 0, 0, 0, 0)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(r.entry.Data)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(r.entry.Extensions)))
	dst = append(dst, byte(r.kind), byte(r.entry.Type))
	dst = binary.LittleEndian.AppendUint64(dst, r.entry.Index)
	dst = binary.LittleEndian.AppendUint64(dst, r.entry.Term)
	dst = binary.LittleEndian.AppendUint64(dst, r.synced)
	dst = append(append(dst, r.entry.Data...), r.entry.Extensions...)
	binary.LittleEndian.PutUint32(dst[start+8:], checksum(dst[start:]))
	return dst
}

// parseRecord decodes the record that src starts with, if it is whole and has
// this salt. The entry points into src.
func parseRecord(src []byte, salt uint64) (record, bool) {
	if len(src) < headerSize || binary.LittleEndian.Uint64(src) != salt {
		return record{}, false
	}
	dataEnd := headerSize + uint64(binary.LittleEndian.Uint32(src[12:]))
	end := dataEnd + uint64(binary.LittleEndian.Uint32(src[16:]))
	if end > uint64(len(src)) || checksum(src[:end]) != binary.LittleEndian.Uint32(src[8:]) {
		return record{}, false
	}
	r := record{
		kind:   recordKind(src[20]),
		synced: binary.LittleEndian.Uint64(src[38:]),
		entry: raft.Log{
			Type:  raft.LogType(src[21]),
			Index: binary.LittleEndian.Uint64(src[22:]),
			Term:  binary.LittleEndian.Uint64(src[30:]),
		},
	}
	if dataEnd > headerSize {
		r.entry.Data = src[headerSize:dataEnd:dataEnd]
	}
	if end > dataEnd {
		r.entry.Extensions = src[dataEnd:end:end]
	}
	return r, true
}

func checksum(encoded []byte) uint32 {
	return crc32.Update(crc32.Checksum(encoded[:8], disk.Castagnoli), disk.Castagnoli, encoded[12:])
}
