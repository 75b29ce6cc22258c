package queue

import (
	"cmp"
	"slices"
)

// line holds entries in order of their sequence numbers. Taking from near either
// end is cheap, and in a steady flow nothing is allocated.
type line[T any] struct {
	items []*Entry[T]
	head  int
}

// idleCapacity is the largest buffer that an empty line keeps.
const idleCapacity = 1024

func (l *line[T]) len() int           { return len(l.items) - l.head }
func (l *line[T]) at(i int) *Entry[T] { return l.items[l.head+i] }
func (l *line[T]) all() []*Entry[T]   { return l.items[l.head:] }

func (l *line[T]) push(e *Entry[T]) {
	l.reserve(1)
	l.items = append(l.items, e)
}

// reserve reuses the room before the head, if the buffer is short and half of it is free.
func (l *line[T]) reserve(n int) {
	if len(l.items)+n > cap(l.items) && l.head > 0 && l.head >= len(l.items)/2 {
		kept := copy(l.items, l.all())
		clear(l.items[kept:])
		l.items, l.head = l.items[:kept], 0
	}
}

// search returns the index of the first entry whose sequence number is at least seq.
func (l *line[T]) search(seq uint64) int { return search(l.all(), seq) }

func search[T any](entries []*Entry[T], seq uint64) int {
	if len(entries) == 0 || entries[0].Seq >= seq {
		return 0
	}
	if entries[len(entries)-1].Seq < seq {
		return len(entries)
	}
	at, _ := slices.BinarySearchFunc(entries, seq, func(e *Entry[T], seq uint64) int { return cmp.Compare(e.Seq, seq) })
	return at
}

func (l *line[T]) remove(i int) *Entry[T] {
	all := l.all()
	e := all[i]
	if i < len(all)/2 {
		copy(all[1:], all[:i])
		all[0] = nil
		l.head++
		return e
	}
	copy(all[i:], all[i+1:])
	all[len(all)-1] = nil
	l.items = l.items[:len(l.items)-1]
	if l.len() == 0 {
		l.items, l.head = l.items[:0], 0
		if cap(l.items) > idleCapacity {
			l.items = nil
		}
	}
	return e
}

// removeIf asks about the entries from a sequence number on, in order.
func (l *line[T]) removeIf(from uint64, goes func(*Entry[T]) bool) {
	start := l.head + l.search(from)
	l.items = l.items[:start+len(slices.DeleteFunc(l.items[start:], goes))]
	if l.len() == 0 {
		l.items, l.head = nil, 0
	}
}

// merge inserts entries, which are in order.
func (l *line[T]) merge(entries []*Entry[T]) {
	n := len(entries)
	if n == 0 {
		return
	}
	if n <= l.head && entries[n-1].Seq < l.at(0).Seq {
		l.head -= n
		copy(l.all(), entries)
		return
	}
	l.reserve(n)
	end := l.len()
	l.items = append(l.items, entries...)
	all := l.all()
	for i := n - 1; i >= 0; i-- {
		at := search(all[:end], entries[i].Seq)
		copy(all[at+i+1:], all[at:end])
		all[at+i], end = entries[i], at
	}
}

func sortByPlace[T any](entries []*Entry[T]) {
	slices.SortFunc(entries, func(a, b *Entry[T]) int {
		return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Seq, b.Seq))
	})
}
