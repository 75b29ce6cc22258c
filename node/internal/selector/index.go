package selector

import "github.com/skeinmq/skein/proto/message"

// Index narrows many selectors down to those that a message may match, in time that
// does not grow with the rest. It uses a test that the whole selector depends on, of
// a property against literals with = or IN; other selectors are always candidates.
// The zero Index is empty. Once filled it is safe for concurrent use.
type Index[V any] struct {
	always     []V
	properties []*propertyIndex[V]
}

type propertyIndex[V any] struct {
	name    string
	texts   map[string][]V
	numbers map[float64][]V
	// converting may find their string equal to a value that is no string.
	converting []V
}

// Add files v under s, which may be nil.
func (x *Index[V]) Add(s *Selector, v V) {
	if s == nil || !x.file(s.root, v) {
		x.always = append(x.always, v)
	}
}

// file reports whether e can be true only for values that it has filed v under.
func (x *Index[V]) file(e expr, v V) bool {
	switch e := e.(type) {
	case *junction:
		for _, operand := range e.operands {
			if !e.decisive && x.file(operand, v) {
				return true
			}
		}
	case *in:
		if p, ok := e.operand.(*property); ok {
			texts := x.property(p.name).texts
			for member := range e.members {
				texts[member] = append(texts[member], v)
			}
			return true
		}
	case *comparison:
		return e.accepts == equal && (x.fileEqual(e.left, e.right, e.convert, v) || x.fileEqual(e.right, e.left, e.convert, v))
	}
	return false
}

func (x *Index[V]) fileEqual(left, right expr, convert bool, v V) bool {
	p, isProperty := left.(*property)
	c, isConstant := right.(*constant)
	if !isProperty || !isConstant || (c.value.kind != kindString && !c.value.isNumber()) {
		return false
	}
	index := x.property(p.name)
	if c.value.isNumber() {
		index.numbers[c.value.float()] = append(index.numbers[c.value.float()], v)
		return true
	}
	index.texts[c.value.text] = append(index.texts[c.value.text], v)
	if convert {
		index.converting = append(index.converting, v)
	}
	return true
}

func (x *Index[V]) property(name string) *propertyIndex[V] {
	for _, p := range x.properties {
		if p.name == name {
			return p
		}
	}
	p := &propertyIndex[V]{name: name, texts: map[string][]V{}, numbers: map[float64][]V{}}
	x.properties = append(x.properties, p)
	return p
}

// Candidates appends, once each, the values whose selectors may match m. The caller still asks Matches.
func (x *Index[V]) Candidates(m *message.Message, out []V) []V {
	out = append(out, x.always...)
	for _, p := range x.properties {
		v := propertyValue(m, p.name)
		if v.kind == kindString {
			out = append(out, p.texts[v.text]...)
			v = v.asNumber()
		} else if v.kind != kindNull {
			out = append(out, p.converting...)
		}
		if v.isNumber() {
			out = append(out, p.numbers[v.float()]...)
		}
	}
	return out
}
