// Package tree reads XML and YAML into one shape, so that one reader gives
// meaning to both. Every element keeps its line, and no error quotes a value,
// which may be a password. It is not offered to users.
package tree

import (
	"bytes"
	"fmt"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxDepth    = 64
	maxElements = 1 << 20
)

// Element is an XML element or attribute, or a YAML key or list item.
type Element struct {
	Name string // empty for a list item
	Line int
	// Scalar elements have Text and no Children.
	Scalar   bool
	Text     string
	Children []*Element
}

// Child returns the first child of that name, or nil.
func (e *Element) Child(name string) *Element {
	for _, c := range e.Children {
		if c.Name == name {
			return c
		}
	}
	return nil
}

// SyntaxError says where and why a file is not XML or YAML.
type SyntaxError struct {
	Line    int
	Message string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Parse reads XML, if that is how data begins, or else YAML. For XML it returns
// the root element, and for YAML an unnamed one.
func Parse(data []byte) (root *Element, isXML bool, err *SyntaxError) {
	text, err := decode(data)
	if err != nil {
		return nil, false, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		root, err = parseXML(text)
		return root, true, err
	}
	root, err = parseYAML(text)
	return root, false, err
}

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)

// decode gives UTF-8 with LF line ends. A byte order mark wins over a declaration.
func decode(data []byte) ([]byte, *SyntaxError) {
	var fallback transform.Transformer = transform.Nop
	// A declaration that can be read as ASCII is wrong if it says UTF-16.
	if m := declaredEncoding.FindSubmatch(data); m != nil && !bytes.HasPrefix(bytes.ToLower(m[1]), []byte("utf")) {
		encoding, err := htmlindex.Get(string(m[1]))
		if err != nil {
			return nil, &SyntaxError{1, fmt.Sprintf("unknown encoding %q; save the file as UTF-8", m[1])}
		}
		fallback = encoding.NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(fallback), data)
	if err != nil {
		return nil, &SyntaxError{1, fmt.Sprintf("%v; save the file as UTF-8", err)}
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, &SyntaxError{i + 1, "this line is not UTF-8 text; save the file as UTF-8"}
		}
	}
	return text, nil
}
