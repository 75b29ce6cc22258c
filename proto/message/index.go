package message

// Index holds values under destination patterns, and finds those whose pattern matches
// a destination in time that does not grow with the patterns that do not match.
// The zero Index is empty. It needs a lock if it is changed while it is read.
type Index[V comparable] struct {
	roots map[Kind]*indexNode[V]
	size  int
}

type indexNode[V comparable] struct {
	children map[string]*indexNode[V]
	values   []V
	position map[V]int // where each of values is, so that removal does not search
}

// Len returns how many pairs of pattern and value the index holds.
func (x *Index[V]) Len() int { return x.size }

// Add puts value under pattern, unless it is there already.
func (x *Index[V]) Add(pattern Destination, value V) {
	node := child(&x.roots, pattern.Kind)
	for s := (segments{rest: pattern.Name}); !s.done; {
		segment, _ := s.next()
		node = child(&node.children, segment)
		if segment == ">" {
			break
		}
	}
	if _, held := node.position[value]; held {
		return
	}
	if node.position == nil {
		node.position = map[V]int{}
	}
	node.position[value] = len(node.values)
	node.values = append(node.values, value)
	x.size++
}

func child[K, V comparable](children *map[K]*indexNode[V], key K) *indexNode[V] {
	if *children == nil {
		*children = map[K]*indexNode[V]{}
	}
	node := (*children)[key]
	if node == nil {
		node = &indexNode[V]{}
		(*children)[key] = node
	}
	return node
}

// Remove takes value from under pattern, and reports whether it was there.
func (x *Index[V]) Remove(pattern Destination, value V) bool {
	removed := x.roots[pattern.Kind].remove(segments{rest: pattern.Name}, value)
	if removed {
		x.size--
	}
	return removed
}

func (n *indexNode[V]) remove(s segments, value V) bool {
	if n == nil {
		return false
	}
	segment, more := s.next()
	if !more {
		return n.removeValue(value)
	}
	s.done = s.done || segment == ">"
	next := n.children[segment]
	removed := next.remove(s, value)
	if removed && len(next.values) == 0 && len(next.children) == 0 {
		delete(n.children, segment)
	}
	return removed
}

func (n *indexNode[V]) removeValue(value V) bool {
	at, held := n.position[value]
	if !held {
		return false
	}
	last := len(n.values) - 1
	n.values[at] = n.values[last]
	n.position[n.values[at]] = at
	clear(n.values[last:])
	n.values = n.values[:last]
	delete(n.position, value)
	return true
}

// Match appends to out the values whose pattern matches d, in an order that depends
// only on the calls made. A value under two matching patterns appears twice.
func (x *Index[V]) Match(d Destination, out []V) []V {
	return x.roots[d.Kind].match(segments{rest: d.Name}, out)
}

func (n *indexNode[V]) match(s segments, out []V) []V {
	if n == nil {
		return out
	}
	if rest := n.children[">"]; rest != nil {
		out = append(out, rest.values...)
	}
	segment, more := s.next()
	switch {
	case !more:
		return append(out, n.values...)
	case segment == ">":
		return out
	case segment != "*":
		out = n.children[segment].match(s, out)
	}
	return n.children["*"].match(s, out)
}
