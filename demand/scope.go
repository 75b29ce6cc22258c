package demand

import (
	"slices"
	"strings"

	"github.com/skeinmq/skein/proto/message"
)

// A scope is what the lists of the connectors that a wildcard has come through leave of it.
// It is a sorted set of clauses, each a sign and then names joined by commas.
const (
	clauseEnd = "\x00"
	anyOf     = "+"
	noneOf    = "-"
	// maxClauses bounds the variants of one wildcard in a mesh whose lists all differ. Lists
	// beyond it still apply at their own links, but brokers further back do not know of them.
	maxClauses = 4
)

// narrow returns the scope that an admitted subscription has at the sending end of a link.
func (o *Options) narrow(s *Subscription) string {
	if s.Exists || s.Destination.IsTemporary() || !s.Destination.IsWildcard() {
		return s.Scope
	}
	included := o.Included
	switch uninvited := s.Passive || s.Static; {
	case uninvited && o.StaticOnly:
		included = o.Static
	case uninvited && len(included) > 0:
		included = slices.Concat(included, o.Static)
	}
	if slices.ContainsFunc(included, func(pattern message.Destination) bool { return contains(pattern, s.Destination) }) {
		included = nil
	}
	return withClause(withClause(s.Scope, noneOf, o.Excluded, s.Destination), anyOf, included, s.Destination)
}

// withClause adds to a scope the part of a list that bears on a wildcard, if there is any.
func withClause(scope, sign string, list []message.Destination, wildcard message.Destination) string {
	var names []string
	for _, d := range list {
		if d.Kind == wildcard.Kind && message.Overlap(d.Name, wildcard.Name) {
			names = append(names, d.Name)
		}
	}
	if len(names) == 0 || strings.Count(scope, clauseEnd) >= maxClauses {
		return scope
	}
	slices.Sort(names)
	clauses := append(strings.SplitAfter(scope, clauseEnd), sign+strings.Join(names, ",")+clauseEnd)
	slices.Sort(clauses)
	return strings.Join(slices.Compact(clauses), "")
}

func inScope(scope, name string) bool {
	for scope != "" {
		var clause string
		clause, scope, _ = strings.Cut(scope, clauseEnd)
		names, wanted := strings.CutPrefix(clause, anyOf)
		if !wanted {
			names = strings.TrimPrefix(clause, noneOf)
		}
		listed := false
		for pattern := range strings.SplitSeq(names, ",") {
			listed = listed || message.Match(pattern, name)
		}
		if listed != wanted {
			return false
		}
	}
	return true
}

// contains reports whether pattern matches all that d names. A.* matches the name A.>, but does not contain it.
func contains(pattern, d message.Destination) bool {
	if pattern.Kind != d.Kind || !d.IsWildcard() {
		return pattern.Matches(d)
	}
	outer, inner := strings.Split(pattern.Name, "."), strings.Split(d.Name, ".")
	for i, segment := range outer {
		if segment == ">" {
			return true
		}
		if i == len(inner) || inner[i] == ">" || (segment != "*" && segment != inner[i]) {
			return false
		}
	}
	return len(outer) == len(inner)
}
