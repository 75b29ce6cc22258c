package selector

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd     tokenKind = iota
	tokenName              // an identifier
	tokenKeyword           // text is in upper case
	tokenSymbol
	tokenString // text is the value, unquoted
	tokenNumber // text is as written
	tokenConvert
)

type token struct {
	kind tokenKind
	text string
	at   int // byte offset in the selector
}

func (t token) String() string {
	switch t.kind {
	case tokenEnd:
		return "the end"
	case tokenString:
		return "the string " + excerpt(t.text)
	default:
		return excerpt(t.text)
	}
}

var keywords = map[string]bool{
	"AND": true, "OR": true, "NOT": true, "BETWEEN": true, "LIKE": true, "ESCAPE": true, "IN": true,
	"IS": true, "TRUE": true, "FALSE": true, "NULL": true, "XPATH": true, "XQUERY": true,
}

func errorAt(at int, format string, args ...any) error {
	return fmt.Errorf("at position %d: %s", at+1, fmt.Sprintf(format, args...))
}

// tokenize splits text into tokens, the last of which is tokenEnd.
func tokenize(text string) ([]token, error) {
	var tokens []token
	for at := 0; ; {
		var err error
		if at, err = skipBlanks(text, at); err != nil {
			return nil, err
		}
		if at == len(text) {
			return append(tokens, token{kind: tokenEnd, at: at}), nil
		}
		t, size := nextToken(text[at:])
		if size == 0 {
			if text[at] == '\'' {
				return nil, errorAt(at, "this string has no closing quote")
			}
			r, _ := utf8.DecodeRuneInString(text[at:])
			return nil, errorAt(at, "%q is not part of the language; strings take single quotes and \"not equal\" is <>", r)
		}
		t.at = at
		tokens = append(tokens, t)
		at += size
	}
}

// skipBlanks returns the offset of the next byte that is neither space nor comment.
func skipBlanks(text string, at int) (int, error) {
	for at < len(text) {
		rest := text[at:]
		switch {
		case strings.IndexByte(" \t\n\r\f", rest[0]) >= 0:
			at++
		case strings.HasPrefix(rest, "--"):
			// Without a line end after it, "--" is two minus signs.
			end := strings.IndexAny(rest, "\r\n")
			if end < 0 {
				return at, nil
			}
			at += end
		case strings.HasPrefix(rest, "/*"):
			end := strings.Index(rest[2:], "*/")
			if end < 0 {
				return 0, errorAt(at, "this comment has no closing */")
			}
			at += end + 4
		default:
			return at, nil
		}
	}
	return at, nil
}

// nextToken reads the token that s starts with. The size is 0 if there is none.
func nextToken(s string) (t token, size int) {
	switch c := s[0]; {
	case strings.HasPrefix(s, ConvertStrings):
		return token{kind: tokenConvert, text: ConvertStrings}, len(ConvertStrings)
	case c == '\'':
		return stringToken(s)
	case isDigit(c), c == '.' && len(s) > 1 && isDigit(s[1]):
		size = numberLength(s)
		return token{kind: tokenNumber, text: s[:size]}, size
	case strings.HasPrefix(s, "<>"), strings.HasPrefix(s, "<="), strings.HasPrefix(s, ">="):
		return token{kind: tokenSymbol, text: s[:2]}, 2
	case strings.IndexByte("=<>+-*/%(),", c) >= 0:
		return token{kind: tokenSymbol, text: s[:1]}, 1
	}
	size = strings.IndexFunc(s, func(r rune) bool {
		return r != '_' && r != '$' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	if size < 0 {
		size = len(s)
	}
	if upper := strings.ToUpper(s[:size]); keywords[upper] {
		return token{kind: tokenKeyword, text: upper}, size
	}
	return token{kind: tokenName, text: s[:size]}, size
}

func stringToken(s string) (token, int) {
	for i := 1; i < len(s); i++ {
		if s[i] != '\'' {
			continue
		}
		if i+1 == len(s) || s[i+1] != '\'' {
			return token{kind: tokenString, text: strings.ReplaceAll(s[1:i], "''", "'")}, i + 1
		}
		i++
	}
	return token{}, 0
}

// numberLength measures a numeric literal in Java's syntax.
func numberLength(s string) int {
	i := 0
	accept := func(set string) bool {
		ok := i < len(s) && strings.IndexByte(set, s[i]) >= 0
		if ok {
			i++
		}
		return ok
	}
	run := func(set string) bool {
		from := i
		for i < len(s) && strings.IndexByte(set, s[i]) >= 0 {
			i++
		}
		return i > from
	}
	const digits = "0123456789"
	if accept("0") && accept("xX") {
		run(digits + "abcdefABCDEF")
		accept("lL")
		return i
	}
	run(digits)
	if accept(".") {
		run(digits)
	}
	if mantissa := i; accept("eE") {
		if accept("+-"); !run(digits) {
			i = mantissa
		}
	}
	accept("lLfFdD")
	return i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
