package selector

import (
	"regexp"
	"strings"

	"github.com/skeinmq/skein/proto/message"
)

// ActiveMQ's built-in functions. Patterns are literals in RE2 syntax, compiled
// with the selector, so that matching takes time linear in the property.

// call parses the arguments of the function whose name and "(" have been read.
func (p *parser) call(name token) (operand, error) {
	var args []operand
	for !p.accept(")") {
		if len(args) > 0 {
			if err := p.expect(","); err != nil {
				return operand{}, err
			}
		}
		arg, err := p.or()
		if err != nil {
			return operand{}, err
		}
		args = append(args, arg)
	}
	result, err := bind(name, args)
	if err != nil {
		return operand{}, err
	}
	for _, arg := range args {
		if arg.class == classList && name.text != "INLIST" {
			return operand{}, errorAt(name.at, "only INLIST takes a list")
		}
	}
	return p.node(result.expr, result.class, args...)
}

func bind(name token, args []operand) (operand, error) {
	usage := func(form string) (operand, error) {
		return operand{}, errorAt(name.at, "write %s", form)
	}
	pattern := func(arg operand) (*regexp.Regexp, error) {
		c, ok := arg.expr.(*constant)
		if !ok || c.value.kind != kindString {
			return nil, errorAt(name.at, "the pattern of %s must be a quoted string", name.text)
		}
		re, err := regexp.Compile(c.value.text)
		if err != nil {
			return nil, errorAt(name.at, "the pattern of %s is not in RE2 syntax: %.200s", name.text, err.Error())
		}
		return re, nil
	}
	switch name.text {
	case "REGEX":
		if len(args) != 2 {
			return usage("REGEX('pattern', value)")
		}
		re, err := pattern(args[0])
		return operand{expr: &regex{re, args[1].expr}, class: classBool}, err
	case "REPLACE":
		if len(args) != 3 {
			return usage("REPLACE(value, 'pattern', replacement)")
		}
		re, err := pattern(args[1])
		return operand{expr: &replace{re, args[0].expr, args[2].expr}, class: classAny}, err
	case "SPLIT":
		if len(args) != 2 && len(args) != 3 {
			return usage("SPLIT(value, 'pattern') or SPLIT(value, 'pattern', limit)")
		}
		re, err := pattern(args[1])
		s := &split{pattern: re, operand: args[0].expr, limit: &constant{intValue(0)}}
		if len(args) == 3 {
			s.limit = args[2].expr
		}
		return operand{expr: s, class: classList}, err
	case "MAKELIST":
		l := &madeList{}
		for _, arg := range args {
			l.members = append(l.members, arg.expr)
		}
		return operand{expr: l, class: classList}, nil
	case "INLIST":
		if len(args) != 2 || args[0].class != classList {
			return usage("INLIST(list, value), with a list from SPLIT or MAKELIST")
		}
		return operand{expr: &inList{args[0].expr.(list), args[1].expr}, class: classBool}, nil
	}
	return operand{}, errorAt(name.at, "there is no function %s; the functions are REGEX, REPLACE, SPLIT, MAKELIST and INLIST", name)
}

type regex struct {
	pattern *regexp.Regexp
	operand expr
}

func (r *regex) eval(m *message.Message) value {
	v := r.operand.eval(m)
	return boolValue(v.kind != kindNull && v.kind != kindOther && r.pattern.MatchString(v.format()))
}

type replace struct {
	pattern              *regexp.Regexp
	operand, replacement expr
}

func (r *replace) eval(m *message.Message) value {
	v, with := r.operand.eval(m), r.replacement.eval(m)
	if v.kind != kindString || with.kind != kindString {
		return null
	}
	var out []byte
	from := 0
	for _, match := range r.pattern.FindAllStringSubmatchIndex(v.text, -1) {
		// Each "$" may stand for the whole match.
		if len(out)+len(with.text)+strings.Count(with.text, "$")*(match[1]-match[0]) > maxBuiltString {
			return null
		}
		out = r.pattern.ExpandString(append(out, v.text[from:match[0]]...), with.text, v.text, match)
		from = match[1]
	}
	return stringValue(string(out) + v.text[from:])
}

// list is an expression that only INLIST reads.
type list interface {
	contains(m *message.Message, v value) bool
}

type inList struct {
	list    list
	operand expr
}

func (n *inList) eval(m *message.Message) value {
	return boolValue(n.list.contains(m, n.operand.eval(m)))
}

type madeList struct{ members []expr }

func (*madeList) eval(*message.Message) value { return value{kind: kindOther} }

func (l *madeList) contains(m *message.Message, v value) bool {
	for _, member := range l.members {
		if compare(member.eval(m), v) == equal {
			return true
		}
	}
	return false
}

type split struct {
	pattern        *regexp.Regexp
	operand, limit expr
}

func (*split) eval(*message.Message) value { return value{kind: kindOther} }

func (s *split) contains(m *message.Message, v value) bool {
	whole, most := s.operand.eval(m), -1
	if whole.kind != kindString || v.kind != kindString {
		return false
	}
	if limit := s.limit.eval(m); limit.kind == kindInt && limit.int() > 0 {
		most = int(min(limit.int(), int64(len(whole.text)+1)))
	}
	for _, part := range s.pattern.Split(whole.text, most) {
		if part == v.text {
			return true
		}
	}
	return false
}
