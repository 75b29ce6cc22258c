// Package archive streams the files of one directory, for snapshots and backups.
// It is not offered to users.
//
// Invariant: the length of a stream is known before its first byte, and a stream
// that was cut short or altered does not unpack.
//
// A stream is a magic line, a count (4 bytes), and for each file its name's
// length (1), its size (8), its name, its contents and a CRC-32C (4) of the
// stream so far. Numbers are big-endian.
package archive

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"math"
	"regexp"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/raftstore/internal/disk"
)

const (
	magic      = "skein archive 1\n"
	bufferSize = 256 << 10
)

// ErrInvalid means that a stream is not a whole, unaltered archive.
var ErrInvalid = errors.New("not a complete Skein archive")

var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// Archive is a directory whose files no longer change.
type Archive struct {
	fs    vfs.FS
	dir   string
	names []string
	sizes []int64
}

// New lists dir.
func New(fsys vfs.FS, dir string) (*Archive, error) {
	names, err := fsys.List(dir)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	a := &Archive{fs: fsys, dir: dir, names: names}
	for _, name := range names {
		info, err := fsys.Stat(fsys.PathJoin(dir, name))
		if err != nil {
			return nil, err
		}
		a.sizes = append(a.sizes, info.Size())
	}
	return a, nil
}

// Size is the number of bytes that Pack writes.
func (a *Archive) Size() int64 {
	size := int64(len(magic) + 4)
	for i, name := range a.names {
		size += int64(1+8+len(name)+4) + a.sizes[i]
	}
	return size
}

// Pack writes the stream. It calls check on each file before it sends any of it.
func (a *Archive) Pack(w io.Writer, check func(path string) error) error {
	sum := crc32.New(disk.Castagnoli)
	w = io.MultiWriter(w, sum)
	if _, err := w.Write(binary.BigEndian.AppendUint32([]byte(magic), uint32(len(a.names)))); err != nil {
		return err
	}
	buf := make([]byte, bufferSize)
	for i, name := range a.names {
		path := a.fs.PathJoin(a.dir, name)
		if err := check(path); err != nil {
			return err
		}
		header := binary.BigEndian.AppendUint64([]byte{byte(len(name))}, uint64(a.sizes[i]))
		if _, err := w.Write(append(header, name...)); err != nil {
			return err
		}
		file, err := a.fs.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(copyExactly(w, file, a.sizes[i], buf), file.Close()); err != nil {
			return fmt.Errorf("send %s: %w", name, err)
		}
		if _, err := w.Write(sum.Sum(nil)); err != nil {
			return err
		}
	}
	return nil
}

func copyExactly(w io.Writer, r io.Reader, size int64, buf []byte) error {
	n, err := io.CopyBuffer(struct{ io.Writer }{w}, io.LimitReader(r, size), buf)
	if err == nil && n < size {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Unpack durably writes the files of a stream to a new directory. After an error
// the caller removes the directory.
func Unpack(fsys vfs.FS, dir string, r io.Reader) error {
	if err := disk.MakeDir(fsys, dir); err != nil {
		return err
	}
	err := read(r, func(name string, copyTo func(io.Writer) error) error {
		file, err := fsys.Create(fsys.PathJoin(dir, name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		if err = copyTo(file); err == nil {
			err = file.Sync()
		}
		return errors.Join(err, file.Close())
	})
	if err != nil {
		return err
	}
	return disk.SyncDir(fsys, dir)
}

// Verify reads a stream to its end and checks it, keeping nothing.
func Verify(r io.Reader) error {
	return read(r, func(_ string, copyTo func(io.Writer) error) error { return copyTo(io.Discard) })
}

type fileFunc func(name string, copyTo func(io.Writer) error) error

func read(r io.Reader, each fileFunc) error {
	sum := crc32.New(disk.Castagnoli)
	r = io.TeeReader(bufio.NewReader(r), sum)
	var start [len(magic) + 4]byte
	_, err := io.ReadFull(r, start[:])
	if err == nil && string(start[:len(magic)]) != magic {
		return fmt.Errorf("%w: it does not start with %q, so it is something else or comes from a newer Skein", ErrInvalid, magic)
	}
	buf := make([]byte, bufferSize)
	for n := binary.BigEndian.Uint32(start[len(magic):]); n > 0 && err == nil; n-- {
		err = readFile(r, sum, buf, each)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: it is cut short", ErrInvalid)
	} else if err != nil {
		return err
	}
	if _, err = io.ReadFull(r, buf[:1]); err == nil {
		return fmt.Errorf("%w: it goes on after its last file", ErrInvalid)
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func readFile(r io.Reader, sum hash.Hash32, buf []byte, each fileFunc) error {
	if _, err := io.ReadFull(r, buf[:9]); err != nil {
		return err
	}
	length, size := buf[0], binary.BigEndian.Uint64(buf[1:])
	if _, err := io.ReadFull(r, buf[:length]); err != nil {
		return err
	}
	name := string(buf[:length])
	if !plainName.MatchString(name) || size > math.MaxInt64 {
		return fmt.Errorf("%w: it lists a file %q of %d bytes", ErrInvalid, name, size)
	}
	if err := each(name, func(w io.Writer) error { return copyExactly(w, r, int64(size), buf) }); err != nil {
		return err
	}
	want := sum.Sum32()
	if _, err := io.ReadFull(r, buf[:4]); err != nil {
		return err
	}
	if binary.BigEndian.Uint32(buf) != want {
		return fmt.Errorf("%w: %s fails its checksum", ErrInvalid, name)
	}
	return nil
}
