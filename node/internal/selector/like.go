package selector

import (
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/proto/message"
)

// noEscape is the escape character of a LIKE that names none.
const noEscape rune = -1

// like matches a pattern that has been split at each "%". The first segment
// is anchored at the start and the last at the end; those between match at
// their leftmost place, so there is no backtracking across segments.
type like struct {
	operand  expr
	segments []segment
}

// segment is literal runs with one "_" between each two.
type segment struct {
	literals []string
	runes    int // how many characters it matches
}

func newLike(operand expr, pattern string, escape rune) *like {
	l := &like{operand: operand}
	var current segment
	var literal strings.Builder
	endLiteral := func() {
		current.literals = append(current.literals, literal.String())
		literal.Reset()
	}
	runes := []rune(pattern)
	for i := 0; i < len(runes); i++ {
		r := runes[i]
		switch {
		case r == escape && i+1 < len(runes) && (runes[i+1] == '%' || runes[i+1] == '_' || runes[i+1] == escape):
			i++
			literal.WriteRune(runes[i])
		case r == '%':
			endLiteral()
			l.segments = append(l.segments, current)
			current = segment{}
			continue
		case r == '_':
			endLiteral()
		default:
			literal.WriteRune(r)
		}
		current.runes++
	}
	endLiteral()
	l.segments = append(l.segments, current)
	return l
}

func (l *like) eval(m *message.Message) value {
	v := l.operand.eval(m)
	if v.kind == kindNull {
		return null
	}
	return boolValue(v.kind == kindString && l.matches(v.text))
}

func (l *like) matches(s string) bool {
	s, ok := l.segments[0].cutPrefix(s)
	if !ok || len(l.segments) == 1 {
		return ok && s == ""
	}
	last := len(l.segments) - 1
	for i := 1; i < last; i++ {
		if s, ok = l.segments[i].cutFirst(s); !ok {
			return false
		}
	}
	start := len(s)
	for range l.segments[last].runes {
		if start == 0 {
			return false
		}
		_, size := utf8.DecodeLastRuneInString(s[:start])
		start -= size
	}
	s, ok = l.segments[last].cutPrefix(s[start:])
	return ok && s == ""
}

// cutPrefix returns what follows the segment at the start of s.
func (g *segment) cutPrefix(s string) (rest string, ok bool) {
	for i, literal := range g.literals {
		if i > 0 {
			if s == "" {
				return "", false
			}
			_, size := utf8.DecodeRuneInString(s)
			s = s[size:]
		}
		if s, ok = strings.CutPrefix(s, literal); !ok {
			return "", false
		}
	}
	return s, true
}

// cutFirst returns what follows the leftmost match of the segment in s.
func (g *segment) cutFirst(s string) (rest string, ok bool) {
	for len(s) >= g.runes {
		at := strings.Index(s, g.literals[0])
		if at < 0 {
			break
		}
		if rest, ok = g.cutPrefix(s[at:]); ok {
			return rest, true
		}
		_, size := utf8.DecodeRuneInString(s[at:])
		s = s[at+size:]
	}
	return "", false
}
