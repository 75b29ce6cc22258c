package queue

import (
	"cmp"
	"math"
	"slices"

	"github.com/skeinmq/skein/proto/message"
)

// Receiver is a consumer as the queue sees it.
type Receiver[T any] interface {
	// Take accepts an entry, or returns false because it has no room. It is then
	// offered nothing more until Wake. It must not change the queue.
	Take(e *Entry[T], groupFirst bool) bool
}

// Attachment is a receiver's place at a queue. Set the exported fields before Attach.
type Attachment[T any] struct {
	Receiver Receiver[T]
	// Wants is the selector; nil wants all. A refusal stands until Rewind.
	Wants     func(*message.Message) bool
	Priority  int8
	Exclusive bool
	// Yields lets others have those messages of its groups that it does not want.
	Yields bool

	Cursor[T]
	level        *level[T] // nil unless attached
	index        int       // in receivers.attached
	before, then *Attachment[T]
	groups       int // how many it owns
	needy        bool
}

// Hungry reports whether a is attached and has not refused an entry since its last Wake.
func (a *Attachment[T]) Hungry() bool { return a.then != nil }

func (a *Attachment[T]) yields(m *message.Message) bool {
	return a.Yields && a.Wants != nil && !a.Wants(m)
}

// level is the receivers of one priority. The hungry ones form a ring, so that a full
// receiver costs nothing.
type level[T any] struct {
	priority        int8
	members, hungry int
	turn            *Attachment[T]
}

func (l *level[T]) join(a *Attachment[T]) {
	if l.turn == nil {
		l.turn, a.before, a.then = a, a, a
	} else {
		a.before, a.then = l.turn.before, l.turn
		a.before.then, l.turn.before = a, a
	}
	l.hungry++
}

func (l *level[T]) leave(a *Attachment[T]) {
	a.before.then, a.then.before = a.then, a.before
	if l.hungry--; l.hungry == 0 {
		l.turn = nil
	} else if l.turn == a {
		l.turn = a.then
	}
	a.before, a.then = nil, nil
}

type receivers[T any] struct {
	attached   []*Attachment[T]
	levels     []*level[T]      // highest priority first
	exclusives []*Attachment[T] // oldest first
	sole       *Attachment[T]   // the exclusive receiver that gets everything
	needy      []*Attachment[T] // waiting for a page
}

// Attached returns the attachments, valid until the next Attach or Detach.
func (q *Queue[T]) Attached() []*Attachment[T] { return q.attached }

// Standby reports whether another receiver is exclusive.
func (q *Queue[T]) Standby(a *Attachment[T]) bool { return q.sole != nil && q.sole != a }

// NeedsPage reports whether some receiver may be waiting for BeginPage.
func (q *Queue[T]) NeedsPage() bool { return len(q.needy) > 0 }

// Groups counts the message groups that have an owner.
func (q *Queue[T]) Groups() int { return q.groups.len() }

// Attach adds a receiver, which is hungry.
func (q *Queue[T]) Attach(a *Attachment[T]) {
	at, exists := slices.BinarySearchFunc(q.levels, a.Priority, func(l *level[T], p int8) int { return cmp.Compare(p, l.priority) })
	if !exists {
		q.levels = slices.Insert(q.levels, at, &level[T]{priority: a.Priority})
	}
	a.Cursor = Cursor[T]{wants: a.Wants, owner: a, until: math.MaxUint64}
	a.level, a.index = q.levels[at], len(q.attached)
	a.level.members++
	a.level.join(a)
	q.attached = append(q.attached, a)
	if a.Exclusive {
		q.exclusives = append(q.exclusives, a)
		if q.sole == nil || a.Priority > q.sole.Priority {
			q.makeSole(a)
		}
	}
}

// makeSole also frees the groups, whose owners could otherwise never be served.
func (q *Queue[T]) makeSole(a *Attachment[T]) {
	q.sole = a
	if q.groups.len() > 0 {
		q.groups.release(nil)
		q.rewindAll()
	}
}

// Detach removes a receiver and frees its groups. What it has taken is still out.
func (q *Queue[T]) Detach(a *Attachment[T]) {
	l := a.level
	if l == nil {
		return
	}
	if a.Hungry() {
		l.leave(a)
	}
	if l.members--; l.members == 0 {
		q.levels = slices.DeleteFunc(q.levels, func(each *level[T]) bool { return each == l })
	}
	last := len(q.attached) - 1
	q.attached[a.index], q.attached[last].index = q.attached[last], a.index
	q.attached[last], q.attached, a.level = nil, q.attached[:last], nil
	if a.groups > 0 {
		q.groups.release(a)
		q.rewindAll()
	}
	if a.Exclusive {
		q.exclusives = slices.DeleteFunc(q.exclusives, func(each *Attachment[T]) bool { return each == a })
	}
	if q.sole == a {
		q.sole = nil
		if len(q.exclusives) > 0 {
			q.makeSole(slices.MaxFunc(q.exclusives, func(x, y *Attachment[T]) int { return cmp.Compare(x.Priority, y.Priority) }))
		}
	}
}

// Wake says that a receiver has room again.
func (q *Queue[T]) Wake(a *Attachment[T]) {
	if a.level != nil && !a.Hungry() {
		a.level.join(a)
	}
}

// Rewind offers a receiver again what it has refused.
func (q *Queue[T]) Rewind(a *Attachment[T]) {
	if a.rewind(); a.Yields && a.groups > 0 {
		q.rewindAll()
	}
}

func (c *Cursor[T]) rewind() { c.next, c.scanned = [Lanes]uint64{}, [Lanes]uint64{} }

func (q *Queue[T]) rewindAll() {
	for _, a := range q.attached {
		a.rewind()
	}
}

// Dispatch hands out all that receivers have room for: by their priority, then in turn.
func (q *Queue[T]) Dispatch() {
	for again := true; again; {
		again = q.dispatch()
	}
}

// dispatch returns true if it stopped because a group was freed, which changes who may have what.
func (q *Queue[T]) dispatch() (again bool) {
	if a := q.sole; a != nil {
		for q.waiting > 0 && a.Hungry() {
			if q.offer(a) == missed {
				break
			}
		}
		return false
	}
	for _, l := range q.levels {
		for misses := 0; q.waiting > 0 && misses < l.hungry; {
			a := l.turn
			switch result := q.offer(a); result {
			case missed:
				misses++
				l.turn = a.then
			case served, freedGroup:
				misses = 0
				if !q.Strict {
					l.turn = a.then
				}
				if result == freedGroup {
					return true
				}
			case full:
			}
		}
	}
	return false
}

type offerResult uint8

const (
	missed offerResult = iota
	full
	served
	freedGroup
)

func (q *Queue[T]) offer(a *Attachment[T]) offerResult {
	lane, at, result := q.find(&a.Cursor)
	if result != found {
		if result == needsPage && !a.needy {
			a.needy, q.needy = true, append(q.needy, a)
		}
		return missed
	}
	l := &q.lanes[lane]
	e := l.ready.at(at)
	m := e.Message
	grouped := m.GroupID != "" && q.Grouped
	if !a.Receiver.Take(e, grouped && q.groups.owner(m.GroupID) == nil) {
		a.level.leave(a)
		return full
	}
	q.take(l, at)
	switch {
	case !grouped:
	case m.GroupSequence < 0:
		q.groups.close(m.GroupID)
		q.rewindGroup(e)
		return freedGroup
	case q.groups.assign(m.GroupID, a):
		q.rewindAll()
		return freedGroup
	}
	return served
}

// rewindGroup lets everyone look again at the group that e has closed. In e's lane,
// a selector aside, nothing of the group comes before e.
func (q *Queue[T]) rewindGroup(e *Entry[T]) {
	from := e.Seq
	if slices.ContainsFunc(q.attached, func(a *Attachment[T]) bool { return a.Wants != nil }) {
		from = 0
	}
	for _, a := range q.attached {
		next, scanned := min(a.next[e.Lane], from), min(a.scanned[e.Lane], from)
		a.rewind()
		a.next[e.Lane], a.scanned[e.Lane] = next, scanned
	}
}
