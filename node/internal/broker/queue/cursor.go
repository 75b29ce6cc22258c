package queue

import (
	"math"
	"math/bits"

	"github.com/skeinmq/skein/proto/message"
)

// Cursor remembers what one reader has refused, so that a backlog which it does not
// want is examined once, and need not be in memory.
type Cursor[T any] struct {
	wants func(*message.Message) bool // nil wants all
	owner *Attachment[T]              // nil for a sweep, which ignores groups
	until uint64                      // the last sequence number of interest
	// It has refused all that waits in memory below next, and on disk below scanned.
	next, scanned [Lanes]uint64
}

// NewSweep returns a cursor over what the queue holds now, for Sweep.
func (q *Queue[T]) NewSweep(wants func(*message.Message) bool) *Cursor[T] {
	return &Cursor[T]{wants: wants, until: q.lastSeq}
}

// Sweep takes up to limit entries that c wants. blocked says that it stopped for a page.
func (q *Queue[T]) Sweep(c *Cursor[T], limit int) (taken []*Entry[T], blocked bool) {
	for len(taken) < limit {
		lane, at, result := q.find(c)
		if result != found {
			return taken, result == needsPage
		}
		taken = append(taken, q.take(&q.lanes[lane], at))
	}
	return taken, false
}

func (q *Queue[T]) accepts(c *Cursor[T], m *message.Message) bool {
	if m.GroupID != "" && c.owner != nil && q.Grouped {
		if owner := q.groups.owner(m.GroupID); owner != nil && owner != c.owner && !owner.yields(m) {
			return false
		}
	}
	return c.wants == nil || c.wants(m)
}

// horizon is the lowest sequence number that may be on disk unseen by c.
func (c *Cursor[T]) horizon(l *lane[T], lane int) uint64 {
	if from := max(l.diskFrom, c.scanned[lane]); from < l.diskEnd && from <= c.until {
		return from
	}
	return math.MaxUint64
}

type findResult uint8

const (
	nothing findResult = iota
	found
	needsPage
)

// find looks for the next entry that c accepts, and sets aside the expired ones on its way.
func (q *Queue[T]) find(c *Cursor[T]) (lane, at int, result findResult) {
	for mask := q.active; mask != 0; mask &^= 1 << lane {
		lane = bits.Len16(mask) - 1
		l := &q.lanes[lane]
		horizon := c.horizon(l, lane)
		for at = l.ready.search(c.next[lane]); at < l.ready.len(); {
			e := l.ready.at(at)
			if e.Seq >= horizon || e.Seq > c.until {
				break
			}
			switch {
			case q.isExpired(e.Message):
				q.expired = append(q.expired, q.take(l, at))
			case q.accepts(c, e.Message):
				return lane, at, found
			default:
				c.next[lane] = e.Seq + 1
				at++
			}
		}
		if horizon != math.MaxUint64 {
			return lane, 0, needsPage
		}
	}
	return 0, 0, nothing
}

// Unload returns, and keeps only the places of, the entries that were read out of turn
// from a backlog on disk and still wait. It does nothing while a page is read. A sweep that
// is under way could miss them.
func (q *Queue[T]) Unload() (unloaded []*Entry[T]) {
	if q.loading {
		return nil
	}
	for i := range q.lanes {
		l, before := &q.lanes[i], len(unloaded)
		if !l.paged() {
			continue
		}
		l.ready.removeIf(l.diskFrom, func(e *Entry[T]) bool {
			// The disk may not have the count of one that has been delivered.
			goes := e.pinned && e.Seq < l.diskEnd && e.Redeliveries == 0
			if goes {
				delete(q.pinned, e.Seq)
				q.readyBytes -= e.Size
				unloaded = append(unloaded, e)
			}
			return goes
		})
		if len(unloaded) > before {
			for _, a := range q.attached {
				a.scanned[i] = min(a.scanned[i], unloaded[before].Seq)
			}
		}
	}
	return unloaded
}

// Page asks for the entries of a lane in [From, End), or for as many of the first as is convenient.
type Page[T any] struct {
	Lane      uint8
	From, End uint64
	cursor    *Cursor[T]
}

// BeginPage returns the page that c waits for or, if c is nil, that some receiver does.
// One page is read at a time: if there is one, EndPage comes before the next BeginPage.
func (q *Queue[T]) BeginPage(c *Cursor[T]) (Page[T], bool) {
	if c == nil {
		for len(q.needy) > 0 {
			a := q.needy[0]
			q.needy[0], q.needy = nil, q.needy[1:]
			if a.needy = false; a.level != nil {
				if page, ok := q.BeginPage(&a.Cursor); ok {
					return page, true
				}
			}
		}
		return Page[T]{}, false
	}
	lane, _, result := q.find(c)
	if result != needsPage {
		return Page[T]{}, false
	}
	q.loading = true
	l := &q.lanes[lane]
	return Page[T]{Lane: uint8(lane), From: c.horizon(l, lane), End: l.diskEnd, cursor: c}, true
}

// EndPage takes all that the disk held in [p.From, reached), in order. It keeps what
// the page's reader wants and, from the head of the backlog, up to room bytes that
// others may. It returns the entries that it kept, in the same slice.
func (q *Queue[T]) EndPage(p Page[T], entries []*Entry[T], reached uint64, room int64) []*Entry[T] {
	l, c := &q.lanes[p.Lane], p.cursor
	unbroken := p.From == l.diskFrom
	// A cursor that was rewound meanwhile has not seen what comes before this page.
	current := c.horizon(l, int(p.Lane)) == p.From
	kept := entries[:0]
	for _, e := range entries {
		if q.IsPinned(e.Seq) {
			continue
		}
		keep := (unbroken && e.Size <= room) || q.isExpired(e.Message) || (current && q.accepts(c, e.Message))
		if !keep {
			if unbroken {
				l.diskFrom, unbroken = e.Seq, false
			}
			continue
		}
		if !unbroken {
			q.pin(e)
		}
		room -= e.Size
		q.readyBytes += e.Size
		kept = append(kept, e)
	}
	if unbroken {
		l.diskFrom = reached
	}
	if current {
		c.scanned[p.Lane] = reached
	}
	l.ready.merge(kept)
	q.loading = false
	for _, seq := range q.unpinning {
		delete(q.pinned, seq)
	}
	q.unpinning = nil
	return kept
}
