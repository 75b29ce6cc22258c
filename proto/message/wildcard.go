package message

import "strings"

// In a pattern, segments are separated by dots, "*" stands for one segment, and ">"
// for all the rest, which may be none: "A.>" matches "A". Whatever follows ">" is
// ignored. "A..>", which ActiveMQ's manual shows, means "A.>".

// segments walks a name without allocating.
type segments struct {
	rest string
	done bool
}

func (s *segments) next() (string, bool) {
	if s.done {
		return "", false
	}
	segment, rest, more := strings.Cut(s.rest, ".")
	if segment == "" && rest == ">" {
		segment, more = ">", false
	}
	s.rest, s.done = rest, !more
	return segment, true
}

// IsPattern reports whether name has a wildcard segment.
func IsPattern(name string) bool {
	if strings.IndexByte(name, '*') < 0 && strings.IndexByte(name, '>') < 0 {
		return false
	}
	for s := (segments{rest: name}); !s.done; {
		if segment, _ := s.next(); segment == "*" || segment == ">" {
			return true
		}
	}
	return false
}

// Match reports whether pattern matches name. If name is itself a pattern, it reports
// whether pattern matches every name that it does.
func Match(pattern, name string) bool {
	p, n := segments{rest: pattern}, segments{rest: name}
	for {
		want, morePattern := p.next()
		got, moreName := n.next()
		switch {
		case want == ">":
			return true
		case !morePattern || !moreName:
			return morePattern == moreName
		case got == ">" || (want != "*" && want != got):
			return false
		}
	}
}

// Overlap reports whether some name matches both patterns.
func Overlap(a, b string) bool {
	left, right := segments{rest: a}, segments{rest: b}
	for {
		l, moreLeft := left.next()
		r, moreRight := right.next()
		switch {
		case l == ">" || r == ">":
			return true
		case !moreLeft || !moreRight:
			return moreLeft == moreRight
		case l != r && l != "*" && r != "*":
			return false
		}
	}
}
