package queue

import (
	"maps"
	"strings"
)

// groupGeneration bounds the table of groups: a group keeps its owner until at least
// this many others have had a message since its last.
const groupGeneration = 100_000

// groups knows which receiver owns each message group.
type groups[T any] struct {
	recent, older map[string]*Attachment[T]
}

func (g *groups[T]) len() int { return len(g.recent) + len(g.older) }

func (g *groups[T]) owner(id string) *Attachment[T] {
	if a := g.recent[id]; a != nil {
		return a
	}
	return g.older[id]
}

// assign gives a group to a, and reports whether idle groups were forgotten to make room.
func (g *groups[T]) assign(id string, a *Attachment[T]) (forgot bool) {
	if g.recent[id] != nil {
		return false
	}
	g.close(id)
	if len(g.recent) >= groupGeneration {
		for _, owner := range g.older {
			owner.groups--
		}
		forgot = len(g.older) > 0
		g.recent, g.older = nil, g.recent
	}
	if g.recent == nil {
		g.recent = map[string]*Attachment[T]{}
	}
	g.recent[strings.Clone(id)] = a // id shares its message's bytes
	a.groups++
	return forgot
}

func (g *groups[T]) close(id string) {
	if a := g.owner(id); a != nil {
		a.groups--
		delete(g.recent, id)
		delete(g.older, id)
	}
}

// release frees the groups of a, or all of them if a is nil.
func (g *groups[T]) release(a *Attachment[T]) {
	owned := func(_ string, owner *Attachment[T]) bool {
		if a != nil && owner != a {
			return false
		}
		owner.groups--
		return true
	}
	maps.DeleteFunc(g.recent, owned)
	maps.DeleteFunc(g.older, owned)
}
