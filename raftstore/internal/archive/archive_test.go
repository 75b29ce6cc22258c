package archive

import (
	"bytes"
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/raftstore/internal/disk"
)

var files = map[string]string{"000001.sst": "a table", "MANIFEST-000002": "what belongs", "marker.empty": ""}

func packed(tb testing.TB) []byte {
	tb.Helper()
	mem := vfs.NewMem()
	err := mem.MkdirAll("/from", 0o700)
	for name, text := range files {
		err = errors.Join(err, disk.ReplaceFile(mem, "/from/"+name, []byte(text)))
	}
	a, listErr := New(mem, "/from")
	if err = errors.Join(err, listErr); err != nil {
		tb.Fatal(err)
	}
	size := a.Size()
	var stream bytes.Buffer
	if err := a.Pack(&stream, func(string) error { return nil }); err != nil || int64(stream.Len()) != size {
		tb.Fatalf("packed %d bytes (%v) after promising %d", stream.Len(), err, size)
	}
	return stream.Bytes()
}

func TestUnpackedFilesAreDurable(t *testing.T) {
	mem := vfs.NewCrashableMem()
	if err := Unpack(mem, "/to", bytes.NewReader(packed(t))); err != nil {
		t.Fatal(err)
	}
	mem = mem.CrashClone(vfs.CrashCloneCfg{})
	for name, want := range files {
		if got, err := disk.ReadFile(mem, "/to/"+name); err != nil || string(got) != want {
			t.Errorf("%s = %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestAnAlteredStreamIsRefused(t *testing.T) {
	stream := packed(t)
	for at := range stream {
		flipped := bytes.Clone(stream)
		flipped[at] ^= 1
		for what, altered := range map[string][]byte{"cut": stream[:at], "flipped": flipped} {
			if err := Verify(bytes.NewReader(altered)); !errors.Is(err, ErrInvalid) {
				t.Errorf("%s at byte %d: got %v, want ErrInvalid", what, at, err)
			}
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(packed(f))
	f.Add(bytes.Replace(packed(f), []byte("000001.sst"), []byte("../001.sst"), 1))
	f.Fuzz(func(t *testing.T, stream []byte) {
		mem := vfs.NewMem()
		if err := Unpack(mem, "/to", bytes.NewReader(stream)); err != nil && !errors.Is(err, ErrInvalid) {
			t.Errorf("got %v, want ErrInvalid", err)
		}
		if names, err := mem.List("/"); err != nil || len(names) != 1 {
			t.Errorf("the stream wrote outside its directory: %v (%v)", names, err)
		}
	})
}
