package tree

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"strings"
)

var attribute = regexp.MustCompile(`[^\s=]+\s*=\s*(?:"[^"]*"|'[^']*')`)

// parseXML drops namespaces, and makes attributes scalar children.
func parseXML(text []byte) (*Element, *SyntaxError) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(_ string, in io.Reader) (io.Reader, error) { return in, nil } // already decoded
	document := &Element{}
	open := []*Element{document}
	for {
		start := decoder.InputOffset()
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			line, _ = decoder.InputPos()
			return nil, &SyntaxError{line, xmlMessage(err)}
		}
		parent := open[len(open)-1]
		switch t := token.(type) {
		case xml.StartElement:
			if len(open) > maxDepth {
				return nil, &SyntaxError{line, "elements are nested too deeply; look for one that is never closed"}
			}
			if parent == document && len(document.Children) > 0 {
				return nil, &SyntaxError{line, "a second root element; keep one <beans> or <broker> in a file"}
			}
			e := &Element{Name: t.Name.Local, Line: line, Children: attributes(t, text[start:decoder.InputOffset()], line)}
			parent.Children = append(parent.Children, e)
			open = append(open, e)
		case xml.CharData:
			if trimmed := bytes.TrimSpace(t); len(trimmed) > 0 {
				line += bytes.Count(t[:bytes.Index(t, trimmed)], []byte("\n"))
				if parent == document {
					return nil, &SyntaxError{line, "text outside the root element; remove it, or put it in <!-- -->"}
				}
				parent.Children = append(parent.Children, &Element{Line: line, Scalar: true, Text: string(trimmed)})
			}
		case xml.EndElement:
			simplify(parent)
			open = open[:len(open)-1]
		}
	}
	if len(document.Children) == 0 {
		return nil, &SyntaxError{1, "the file has no element; it needs a <broker>"}
	}
	return document.Children[0], nil
}

func attributes(t xml.StartElement, source []byte, line int) []*Element {
	var all []*Element
	spans, counted := attribute.FindAllIndex(source, -1), 0
	for i, a := range t.Attr {
		if i < len(spans) {
			line += bytes.Count(source[counted:spans[i][0]], []byte("\n"))
			counted = spans[i][0]
		}
		if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" && a.Name.Local != "schemaLocation" {
			all = append(all, &Element{Name: a.Name.Local, Line: line, Scalar: true, Text: a.Value})
		}
	}
	return all
}

// simplify reads <a>text</a>, and Spring's <property name="a" value="text"/>, as a="text".
func simplify(e *Element) {
	if e.Name == "property" && len(e.Children) > 0 && e.Child("name") != nil {
		name := e.Child("name")
		var rest []*Element
		for _, c := range e.Children {
			if c != name {
				rest = append(rest, c)
			}
		}
		e.Name, e.Children = name.Text, rest
	}
	if len(e.Children) != 1 {
		return
	}
	if only := e.Children[0]; only.Scalar && (only.Name == "" || only.Name == "value") {
		e.Scalar, e.Text, e.Children = true, only.Text, nil
	}
}

func xmlMessage(err error) string {
	message := err.Error()
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		message = syntax.Msg
	}
	switch {
	case strings.Contains(message, "character entity"):
		return "not well-formed XML: a bare &; write it as &amp;"
	case strings.Contains(message, "unexpected EOF"):
		return "not well-formed XML: the file ends inside an element or a comment; close it"
	}
	return "not well-formed XML: " + message + "; correct the tag"
}
