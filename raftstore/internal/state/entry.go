package state

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/skeinmq/skein/proto/store"
)

// EntryKind is the first byte of a command in the log.
type EntryKind uint8

const (
	// EntryOpen starts a master's session, and ends the one before.
	EntryOpen EntryKind = iota + 1
	// EntryUnits holds whole units, each after its length as a varint.
	EntryUnits
	// EntryPart holds a piece of a large unit, which takes effect with EntryLastPart.
	EntryPart
	// EntryLastPart holds the last piece of a large unit.
	EntryLastPart
)

const (
	// HeaderBytes is the size of an encoded Header.
	HeaderBytes = 25
	// MaxEntryBytes bounds what follows the header, but for one unit's length.
	MaxEntryBytes = 512 << 10
)

// Header starts every command. It lets the state machine skip a command that a
// deposed master proposed, or that follows one which was lost, so that what is
// applied is always a prefix of what a session submitted.
type Header struct {
	Kind EntryKind
	// Term and Session are the term and index of the session's EntryOpen.
	Term, Session uint64
	// Counter numbers the session's other entries from zero.
	Counter uint64
}

// Append encodes the header.
func (h Header) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst, byte(h.Kind)), h.Term)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, h.Session), h.Counter)
}

// AppendUnit adds an encoded unit to the payload of an EntryUnits.
func AppendUnit(dst, unit []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(unit))), unit...)
}

func parseEntry(data []byte) (Header, []byte, error) {
	if len(data) < HeaderBytes || data[0] < byte(EntryOpen) || data[0] > byte(EntryLastPart) {
		return Header{}, nil, fmt.Errorf("%w: it is malformed, or comes from a newer Skein", store.ErrDamaged)
	}
	number := binary.BigEndian.Uint64
	return Header{EntryKind(data[0]), number(data[1:]), number(data[9:]), number(data[17:])}, data[HeaderBytes:], nil
}

// ApplyEntry applies a committed command, and reports false if it was skipped.
// It keeps entry.Data, which must not change. An error fails the state.
func (s *State) ApplyEntry(entry *raft.Log) (applied bool, err error) {
	err = s.write(func() error {
		if entry.Index <= s.summary.Index {
			return nil
		}
		s.summary.Position = Position{entry.Index, entry.Term}
		if applied, err = s.applyEntry(entry); err != nil {
			return fmt.Errorf("apply entry %d of the log: %w", entry.Index, err)
		}
		return nil
	})
	return applied && err == nil, err
}

func (s *State) applyEntry(entry *raft.Log) (bool, error) {
	h, payload, err := parseEntry(entry.Data)
	if err != nil {
		return false, err
	}
	if h.Kind == EntryOpen {
		s.summary.session, s.summary.counter = entry.Index, 0
		s.unstage()
		return true, nil
	}
	if h.Term != entry.Term || h.Session != s.summary.session || h.Counter != s.summary.counter {
		return false, nil
	}
	s.summary.counter++
	switch h.Kind {
	case EntryPart:
		s.staged = append(s.staged, payload)
		return true, nil
	case EntryLastPart:
		unit := slices.Concat(append(slices.Clip(s.staged), payload)...)
		s.unstage()
		err = s.applyUnit(unit)
	default:
		s.active.weight += HeaderBytes
		err = s.applyUnits(payload)
	}
	if err != nil {
		return false, err
	}
	return true, s.sweep()
}

func (s *State) applyUnits(payload []byte) error {
	for len(payload) > 0 {
		length, n := binary.Uvarint(payload)
		if n <= 0 || length > uint64(len(payload)-n) {
			return fmt.Errorf("%w: a unit's length is malformed", store.ErrDamaged)
		}
		if err := s.applyUnit(payload[n : n+int(length)]); err != nil {
			return err
		}
		payload = payload[n+int(length):]
	}
	return nil
}

func (s *State) unstage() {
	s.active.unstage = max(s.active.unstage, s.stagedSaved)
	s.staged, s.stagedSaved = nil, 0
}

// Apply applies a copy of unit to a scratch state.
func (s *State) Apply(unit *store.Unit) error {
	encoded := slices.Clone(unit.Bytes())
	return s.write(func() error {
		if err := s.applyUnit(encoded); err != nil {
			return err
		}
		return s.sweep()
	})
}

// write runs change so that readers see all of it or none, once there is room in
// the overlay.
func (s *State) write(change func() error) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.using.RUnlock()
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.active.weight >= s.opts.OverlayBytes {
		if err := s.freeze(); err != nil {
			return s.check(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.publish()
	return s.check(change())
}
