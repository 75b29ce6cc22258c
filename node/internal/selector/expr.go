package selector

import (
	"cmp"
	"math"

	"github.com/skeinmq/skein/proto/message"
)

// expr is a node of a compiled selector.
type expr interface {
	eval(m *message.Message) value
}

type constant struct{ value value }

func (c *constant) eval(*message.Message) value { return c.value }

// truth reads any operand as true, false or unknown.
type truth struct {
	operand expr
	convert bool
}

func (t *truth) eval(m *message.Message) value {
	v := t.operand.eval(m)
	if t.convert {
		v = v.convertedLike(boolValue(true))
	}
	if v.kind == kindNull {
		return null
	}
	return boolValue(v.isTrue())
}

// junction is a chain of ORs (decisive is true) or of ANDs (decisive is false).
type junction struct {
	operands []expr
	decisive bool
}

func (j *junction) eval(m *message.Message) value {
	result := boolValue(!j.decisive)
	for _, operand := range j.operands {
		v := operand.eval(m)
		if v.kind == kindNull {
			result = null
		} else if v.isTrue() == j.decisive {
			return v
		}
	}
	return result
}

type not struct{ operand expr }

func (n *not) eval(m *message.Message) value {
	v := n.operand.eval(m)
	if v.kind == kindNull {
		return null
	}
	return boolValue(!v.isTrue())
}

type isNull struct{ operand expr }

func (n *isNull) eval(m *message.Message) value {
	return boolValue(n.operand.eval(m).kind == kindNull)
}

// outcomes is a set of the results that comparing two values can have.
type outcomes uint8

const (
	less outcomes = 1 << iota
	equal
	greater
	unrelated // of different kinds, or not a number

	// unequal is the negation of equal, as in ActiveMQ, so it holds between a string and a number.
	unequal = less | greater | unrelated
)

var comparisons = map[string]outcomes{
	"=": equal, "<>": unequal,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

type comparison struct {
	left, right expr
	accepts     outcomes
	convert     bool
}

func (c *comparison) eval(m *message.Message) value {
	l, r := c.left.eval(m), c.right.eval(m)
	// JMS calls these unknown. ActiveMQ decides "=" and "<>" when the right side is missing,
	// and so selects more; a message that its applications expect must not be left behind.
	if r.kind == kindNull && (c.accepts == equal || c.accepts == unequal) {
		return boolValue((l.kind == kindNull) == (c.accepts == equal))
	}
	return relate(l, r, c.accepts, c.convert)
}

func relate(l, r value, accepts outcomes, convert bool) value {
	if l.kind == kindNull || r.kind == kindNull {
		return null
	}
	if convert {
		l, r = l.convertedLike(r), r.convertedLike(l)
	}
	return boolValue(accepts&compare(l, r) != 0)
}

func compare(l, r value) outcomes {
	var order int
	switch {
	case l.kind == r.kind && (l.kind == kindInt || l.kind == kindBool):
		order = cmp.Compare(l.int(), r.int())
	case l.kind == kindString && r.kind == kindString:
		order = cmp.Compare(l.text, r.text)
	case l.isNumber() && r.isNumber() && !math.IsNaN(l.float()) && !math.IsNaN(r.float()):
		order = cmp.Compare(l.float(), r.float())
	default:
		return unrelated
	}
	return less << (order + 1)
}

// between evaluates its operand once, so that nesting cannot make the cost exponential.
type between struct {
	operand, low, high expr
	negated, convert   bool
}

func (b *between) eval(m *message.Message) value {
	lowSide, highSide := greater|equal, less|equal
	if b.negated {
		lowSide, highSide = less, greater
	}
	v := b.operand.eval(m)
	result := boolValue(!b.negated)
	for _, side := range [2]value{
		relate(v, b.low.eval(m), lowSide, b.convert),
		relate(v, b.high.eval(m), highSide, b.convert),
	} {
		if side.kind == kindNull {
			result = null
		} else if side.isTrue() == b.negated {
			return side
		}
	}
	return result
}

type in struct {
	operand expr
	members map[string]struct{}
}

func (n *in) eval(m *message.Message) value {
	v := n.operand.eval(m)
	if v.kind != kindString {
		return null
	}
	_, found := n.members[v.text]
	return boolValue(found)
}

type negation struct {
	operand expr
	convert bool
}

func (n *negation) eval(m *message.Message) value {
	v := n.operand.eval(m)
	if n.convert {
		v = v.asNumber()
	}
	switch v.kind {
	case kindInt:
		return intValue(-v.int())
	case kindFloat:
		return floatValue(-v.float())
	}
	return null
}

// maxBuiltString bounds a string that a selector builds; a longer one is unknown.
const maxBuiltString = 1 << 20

type arithmetic struct {
	left, right expr
	op          byte
	convert     bool
}

func (a *arithmetic) eval(m *message.Message) value {
	l, r := a.left.eval(m), a.right.eval(m)
	if a.convert {
		if x, y := l.asNumber(), r.asNumber(); x.isNumber() && y.isNumber() {
			l, r = x, y
		}
	}
	if a.op == '+' && l.kind == kindString && r.kind != kindNull && r.kind != kindOther &&
		len(l.text)+len(r.text) <= maxBuiltString {
		return stringValue(l.text + r.format())
	}
	if !l.isNumber() || !r.isNumber() {
		return null
	}
	if l.kind == kindInt && r.kind == kindInt {
		switch a.op {
		case '+':
			return intValue(l.int() + r.int())
		case '-':
			return intValue(l.int() - r.int())
		case '*':
			return intValue(l.int() * r.int())
		}
	}
	// Division is never truncated: 5 / 2 is 2.5.
	switch x, y := l.float(), r.float(); a.op {
	case '+':
		return floatValue(x + y)
	case '-':
		return floatValue(x - y)
	case '*':
		return floatValue(x * y)
	case '/':
		return floatValue(x / y)
	default:
		return floatValue(math.Mod(x, y))
	}
}
