package state

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// cursors are the writer's views of Pebble. Acknowledging a backlog looks up
// neighbouring keys, which an iterator that stays open finds by stepping, where
// a Get would search every level anew. They are guarded by State.mu, held
// exclusively, and closed whenever Pebble changes.
type cursors struct {
	refs, counts *pebble.Iterator
}

// seek lends use the value of key, if Pebble holds one.
func (s *State) seek(cursor **pebble.Iterator, key []byte, use func(value []byte) error) (found bool, err error) {
	if *cursor == nil {
		db := s.db.Load()
		if db == nil {
			return false, nil
		}
		if *cursor, err = db.NewIter(&pebble.IterOptions{LowerBound: []byte{key[0]}, UpperBound: []byte{key[0] + 1}}); err != nil {
			return false, err
		}
	}
	// The limit keeps a miss from wading through tombstones to the next live key.
	s.limit = append(append(s.limit[:0], key...), 0)
	if (*cursor).SeekGEWithLimit(key, s.limit) != pebble.IterValid || !bytes.Equal((*cursor).Key(), key) {
		return false, (*cursor).Error()
	}
	value, err := (*cursor).ValueAndErr()
	if err != nil {
		return false, err
	}
	return true, use(value)
}

// close also lets Pebble delete the files that the cursors were reading.
func (c *cursors) close() (err error) {
	for _, it := range []*pebble.Iterator{c.refs, c.counts} {
		if it != nil {
			err = errors.Join(err, it.Close())
		}
	}
	*c = cursors{}
	return err
}
