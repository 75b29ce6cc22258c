package selector

import (
	"strconv"
	"strings"
)

// class is what the parser knows about an expression's type.
type class uint8

const (
	classAny class = iota // a property: known only when a message is at hand
	classBool
	classNumber
	classString
	classNull
	classSum // a number or, with "+", a string
	classList
)

// operand is a parsed expression.
type operand struct {
	expr  expr
	class class
	depth int
}

// parser descends from the loosest operator to the tightest, one method a level.
type parser struct {
	tokens   []token // those not read yet; ends with tokenEnd
	nesting  int
	maxDepth int
	convert  bool
}

func parse(text string, maxDepth int) (expr, error) {
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens, maxDepth: maxDepth}
	root, err := p.group()
	if err != nil {
		return nil, err
	}
	if p.peek().kind != tokenEnd {
		return nil, p.unexpected("an operator or the end")
	}
	return p.condition(root)
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) take() token {
	t := p.tokens[0]
	if t.kind != tokenEnd {
		p.tokens = p.tokens[1:]
	}
	return t
}

// accept reads the given keyword or symbol if it comes next.
func (p *parser) accept(text string) bool {
	t := p.peek()
	ok := (t.kind == tokenKeyword || t.kind == tokenSymbol) && t.text == text
	if ok {
		p.take()
	}
	return ok
}

func (p *parser) expect(text string) error {
	if !p.accept(text) {
		return p.unexpected(strconv.Quote(text))
	}
	return nil
}

func (p *parser) unexpected(wanted string) error {
	return errorAt(p.peek().at, "expected %s but found %s", wanted, p.peek())
}

func (p *parser) tooDeep() error {
	return errorAt(p.peek().at, "it nests more than %d levels deep; flatten it or raise maxSelectorDepth", p.maxDepth)
}

// node makes an operand one level deeper than its deepest child.
func (p *parser) node(e expr, c class, children ...operand) (operand, error) {
	depth := 0
	for _, child := range children {
		depth = max(depth, child.depth)
	}
	if depth >= p.maxDepth {
		return operand{}, p.tooDeep()
	}
	return operand{expr: e, class: c, depth: depth + 1}, nil
}

// condition checks that o can be true or false.
func (p *parser) condition(o operand) (expr, error) {
	switch o.class {
	case classBool:
		return o.expr, nil
	case classAny, classNull:
		return &truth{o.expr, p.convert}, nil
	}
	return nil, errorAt(p.peek().at, "the expression before this is a value and not a condition; compare it with something")
}

// group parses the whole selector, or what stands in parentheses.
func (p *parser) group() (operand, error) {
	if p.peek().kind != tokenConvert {
		return p.or()
	}
	for p.peek().kind == tokenConvert {
		p.take()
	}
	outer := p.convert
	p.convert = true
	defer func() { p.convert = outer }()
	o, err := p.or()
	if err != nil {
		return operand{}, err
	}
	e, err := p.condition(o)
	return operand{e, classBool, o.depth}, err
}

func (p *parser) or() (operand, error)  { return p.junction("OR", p.and) }
func (p *parser) and() (operand, error) { return p.junction("AND", p.not) }

func (p *parser) junction(keyword string, next func() (operand, error)) (operand, error) {
	o, err := next()
	if t := p.peek(); err != nil || t.kind != tokenKeyword || t.text != keyword {
		return o, err
	}
	j, deepest := &junction{decisive: keyword == "OR"}, o
	for {
		e, err := p.condition(o)
		if err != nil {
			return operand{}, err
		}
		j.operands = append(j.operands, e)
		deepest.depth = max(deepest.depth, o.depth)
		if !p.accept(keyword) {
			return p.node(j, classBool, deepest)
		}
		if o, err = next(); err != nil {
			return operand{}, err
		}
	}
}

// nested runs a rule that may recur, within the depth limit.
func (p *parser) nested(rule func() (operand, error)) (operand, error) {
	if p.nesting >= p.maxDepth {
		return operand{}, p.tooDeep()
	}
	p.nesting++
	defer func() { p.nesting-- }()
	return rule()
}

func (p *parser) not() (operand, error) {
	if !p.accept("NOT") {
		return p.equality()
	}
	o, err := p.nested(p.not)
	if err != nil {
		return operand{}, err
	}
	return p.negate(o)
}

func (p *parser) negate(o operand) (operand, error) {
	e, err := p.condition(o)
	if err != nil {
		return operand{}, err
	}
	return p.node(&not{e}, classBool, o)
}

func (p *parser) equality() (operand, error) {
	left, err := p.relation()
	for err == nil {
		op := p.peek()
		switch {
		case p.accept("="), p.accept("<>"):
			left, err = p.equals(left, op)
		case p.accept("IS"):
			negated := p.accept("NOT")
			if err = p.expect("NULL"); err != nil {
				break
			}
			if left, err = p.node(&isNull{left.expr}, classBool, left); err == nil && negated {
				left, err = p.negate(left)
			}
		default:
			return left, nil
		}
	}
	return operand{}, err
}

func (p *parser) equals(left operand, op token) (operand, error) {
	right, err := p.relation()
	if err != nil {
		return operand{}, err
	}
	if left.class == classNull || right.class == classNull {
		return operand{}, errorAt(op.at, "nothing equals NULL; write IS NULL or IS NOT NULL")
	}
	return p.node(&comparison{left.expr, right.expr, comparisons[op.text], p.convert}, classBool, left, right)
}

func (p *parser) relation() (operand, error) {
	left, err := p.sum()
	for err == nil {
		op := p.peek()
		if p.accept("<") || p.accept("<=") || p.accept(">") || p.accept(">=") {
			left, err = p.ordering(left, op)
			continue
		}
		negated := p.accept("NOT")
		switch {
		case p.accept("BETWEEN"):
			left, err = p.between(left, op, negated)
			continue
		case p.accept("LIKE"):
			left, err = p.like(left)
		case p.accept("IN"):
			left, err = p.in(left)
		case negated:
			err = p.unexpected("BETWEEN, LIKE or IN")
		default:
			return left, nil
		}
		if err == nil && negated {
			left, err = p.negate(left)
		}
	}
	return operand{}, err
}

// ordered checks that the operands of op may be numbers.
func ordered(op token, operands ...operand) error {
	for _, o := range operands {
		if o.class != classAny && o.class != classNumber && o.class != classSum {
			return errorAt(op.at, "only numbers have an order; compare strings and booleans with = or <>")
		}
	}
	return nil
}

func (p *parser) ordering(left operand, op token) (operand, error) {
	right, err := p.sum()
	if err == nil {
		err = ordered(op, left, right)
	}
	if err != nil {
		return operand{}, err
	}
	return p.node(&comparison{left.expr, right.expr, comparisons[op.text], p.convert}, classBool, left, right)
}

func (p *parser) between(o operand, op token, negated bool) (operand, error) {
	low, err := p.sum()
	if err == nil {
		err = p.expect("AND")
	}
	if err != nil {
		return operand{}, err
	}
	high, err := p.sum()
	if err == nil {
		err = ordered(op, o, low, high)
	}
	if err != nil {
		return operand{}, err
	}
	return p.node(&between{o.expr, low.expr, high.expr, negated, p.convert}, classBool, o, low, high)
}

func (p *parser) quoted() (string, error) {
	if p.peek().kind != tokenString {
		return "", p.unexpected("a quoted string")
	}
	return p.take().text, nil
}

func (p *parser) like(o operand) (operand, error) {
	pattern, err := p.quoted()
	if err != nil {
		return operand{}, err
	}
	escape := noEscape
	if p.accept("ESCAPE") {
		at := p.peek().at
		text, err := p.quoted()
		if err != nil {
			return operand{}, err
		}
		runes := []rune(text)
		if len(runes) != 1 {
			return operand{}, errorAt(at, "ESCAPE takes exactly one character")
		}
		escape = runes[0]
	}
	return p.node(newLike(o.expr, pattern, escape), classBool, o)
}

func (p *parser) in(o operand) (operand, error) {
	if err := p.expect("("); err != nil {
		return operand{}, err
	}
	members := map[string]struct{}{}
	for more := true; more; more = p.accept(",") {
		member, err := p.quoted()
		if err != nil {
			return operand{}, err
		}
		members[member] = struct{}{}
	}
	if err := p.expect(")"); err != nil {
		return operand{}, err
	}
	return p.node(&in{o.expr, members}, classBool, o)
}

func (p *parser) sum() (operand, error)     { return p.arithmetic("+-", p.product) }
func (p *parser) product() (operand, error) { return p.arithmetic("*/%", p.unary) }

func (p *parser) arithmetic(operators string, next func() (operand, error)) (operand, error) {
	left, err := next()
	for err == nil && p.peek().kind == tokenSymbol && strings.Contains(operators, p.peek().text) {
		op := p.take().text[0]
		var right operand
		if right, err = next(); err == nil {
			left, err = p.node(&arithmetic{left.expr, right.expr, op, p.convert}, classSum, left, right)
		}
	}
	return left, err
}

func (p *parser) unary() (operand, error) {
	switch {
	case p.accept("+"):
		return p.nested(p.unary)
	case p.accept("-"):
		if p.peek().kind == tokenNumber {
			return number("-", p.take())
		}
		o, err := p.nested(p.unary)
		if err != nil {
			return operand{}, err
		}
		return p.node(&negation{o.expr, p.convert}, classNumber, o)
	}
	return p.primary()
}

func literal(v value, c class) (operand, error) {
	return operand{expr: &constant{v}, class: c}, nil
}

func (p *parser) primary() (operand, error) {
	switch t := p.peek(); {
	case t.kind == tokenNumber:
		return number("", p.take())
	case t.kind == tokenString:
		return literal(stringValue(p.take().text), classString)
	case t.kind == tokenName:
		p.take()
		if p.accept("(") {
			return p.nested(func() (operand, error) { return p.call(t) })
		}
		return operand{expr: field(t.text)}, nil
	case p.accept("TRUE"), p.accept("FALSE"):
		return literal(boolValue(t.text == "TRUE"), classBool)
	case p.accept("NULL"):
		return literal(null, classNull)
	case p.accept("XPATH"), p.accept("XQUERY"):
		return operand{}, errorAt(t.at, "%s is not supported, because the broker never reads a body; put the value in a property", t.text)
	case p.accept("("):
		o, err := p.nested(p.group)
		if err != nil {
			return operand{}, err
		}
		return o, p.expect(")")
	}
	return operand{}, p.unexpected("a name, a literal or \"(\"")
}

// number reads a literal in Java's syntax: decimal, octal, hexadecimal or floating point.
func number(sign string, t token) (operand, error) {
	text := strings.ToLower(t.text)
	if strings.HasPrefix(text, "0x") || !strings.ContainsAny(text, ".efd") {
		if i, err := strconv.ParseInt(sign+strings.TrimSuffix(text, "l"), 0, 64); err == nil {
			return literal(intValue(i), classNumber)
		}
		// A decimal integer too large for a long still compares as a number.
		if text[0] == '0' {
			return operand{}, errorAt(t.at, "%s is not an octal or hexadecimal number of 64 bits", t)
		}
		text = strings.TrimSuffix(text, "l")
	}
	bits := 64
	if strings.HasSuffix(text, "f") {
		bits = 32
	}
	f, err := strconv.ParseFloat(sign+strings.TrimRight(text, "fd"), bits)
	if err != nil {
		return operand{}, errorAt(t.at, "%s is not a number that a double can hold", t)
	}
	return literal(floatValue(f), classNumber)
}
