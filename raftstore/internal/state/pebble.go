package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/raftstore/internal/disk"
)

const (
	memTableBytes = 8 << 20
	// Pebble charges its memtables to the cache.
	cacheBytes = 4*memTableBytes + 16<<20
)

func pebbleOptions(opts Options, fail func(error)) *pebble.Options {
	config := &pebble.Options{
		FS:         opts.FS,
		DisableWAL: true,
		// Named, because the version of the data directory promises it.
		FormatMajorVersion:          pebble.FormatTableFormatV6,
		CacheSize:                   cacheBytes,
		MemTableSize:                memTableBytes,
		MemTableStopWritesThreshold: 4,
		L0StopWritesThreshold:       48,
		MaxManifestFileSize:         4 << 20,
		Logger:                      pebbleLogger{opts.Logger, fail},
		EventListener: &pebble.EventListener{
			DataCorruption:  func(info pebble.DataCorruptionInfo) { fail(disk.Damaged(info.Path, "%v", info.Details)) },
			BackgroundError: func(err error) { opts.Logger.Warn("the store's background work failed", "error", err) },
		},
	}
	config.TargetFileSizes[0] = 4 << 20
	for i := range config.Levels {
		config.Levels[i] = pebble.LevelOptions{BlockSize: 16 << 10, FilterPolicy: bloom.FilterPolicy(10)}
		if i > 0 {
			config.TargetFileSizes[i] = 8 << 20
		}
	}
	// Bodies get files of their own. Their IDs rise, so those files overlap
	// nothing and move down the tree without being rewritten.
	config.Experimental.SpanPolicyFunc = func(start []byte) (pebble.SpanPolicy, []byte, error) {
		for _, end := range []byte{prefixCount, prefixLane} {
			if len(start) == 0 || start[0] < end {
				return pebble.SpanPolicy{}, []byte{end}, nil
			}
		}
		return pebble.SpanPolicy{}, nil, nil
	}
	config.EnsureDefaults()
	return config
}

// openError tells a directory that the system will not let us read from one
// whose contents make no sense, which is damage.
func openError(dir string, err error) error {
	var system *fs.PathError
	if errors.As(err, &system) && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("open %s: %w", dir, err)
	}
	return disk.Damaged(dir, "%v", err)
}

type pebbleLogger struct {
	logger *slog.Logger
	fail   func(error)
}

func (l pebbleLogger) Infof(format string, args ...any) { l.logger.Debug(fmt.Sprintf(format, args...)) }

func (l pebbleLogger) Errorf(format string, args ...any) { l.logger.Warn(fmt.Sprintf(format, args...)) }

// Fatalf stops the node rather than the process, which may not be ours alone.
func (l pebbleLogger) Fatalf(format string, args ...any) { l.fail(fmt.Errorf(format, args...)) }

// get calls use with the value of key, if Pebble holds one. The value is only lent.
func (s *State) get(key []byte, use func(value []byte) error) (found bool, err error) {
	db := s.db.Load()
	if db == nil {
		return false, nil
	}
	value, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, errors.Join(use(value), closer.Close())
}

var errStop = errors.New("stop")

func (s *State) each(prefix []byte, use func(key, value []byte) error) error {
	return s.eachBetween(prefix, afterPrefix(prefix), use)
}

// eachBetween lends Pebble's keys in [from, to) to use, until that returns an error or errStop.
func (s *State) eachBetween(from, to []byte, use func(key, value []byte) error) error {
	db := s.db.Load()
	if db == nil {
		return nil
	}
	it, err := db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	for ok := it.First(); ok; ok = err == nil && it.Next() {
		var value []byte
		if value, err = it.ValueAndErr(); err == nil {
			err = use(it.Key(), value)
		}
	}
	if errors.Is(err, errStop) {
		err = nil
	}
	return errors.Join(err, it.Close())
}

// Checkpoint links what was last flushed, or something later, into a new directory.
func (s *State) Checkpoint(dir string) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.using.RUnlock()
	return s.db.Load().Checkpoint(dir)
}

// VerifyFile checks every block of one of a state's tables. Pebble checks its
// other files whenever it opens or copies them.
func VerifyFile(fsys vfs.FS, path string) error {
	if !strings.HasSuffix(path, ".sst") {
		return nil
	}
	file, err := fsys.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	config := pebbleOptions(Options{FS: fsys, Logger: slog.New(slog.DiscardHandler)}, func(error) {})
	reader, err := sstable.NewReader(context.Background(), readable, config.MakeReaderOptions())
	if err != nil {
		err = errors.Join(err, readable.Close())
	} else {
		err = errors.Join(reader.ValidateBlockChecksums(), reader.Close())
	}
	if err != nil {
		return disk.Damaged(path, "%v", err)
	}
	return nil
}

// Verify checks every table in dir.
func Verify(fsys vfs.FS, dir string) error {
	names, err := fsys.List(dir)
	if err != nil {
		return openError(dir, err)
	}
	for _, name := range names {
		if err := VerifyFile(fsys, fsys.PathJoin(dir, name)); err != nil {
			return err
		}
	}
	return nil
}
