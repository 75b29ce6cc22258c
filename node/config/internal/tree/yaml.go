package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func parseYAML(text []byte) (*Element, *SyntaxError) {
	var root *Element
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, yamlError(err, text)
		}
		if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
			continue
		}
		top := document.Content[0]
		if root != nil {
			return nil, &SyntaxError{top.Line, "a second YAML document; keep one broker in a file"}
		}
		if top.Kind != yaml.MappingNode {
			return nil, &SyntaxError{top.Line, "neither XML nor YAML settings; begin with <broker> or with a line such as \"brokerName: east\""}
		}
		root = &Element{Line: top.Line}
		if err := (&yamlWalk{budget: min(maxElements, 1000+100*len(text))}).fill(root, top, 0); err != nil {
			return nil, err
		}
	}
	if root == nil {
		return nil, &SyntaxError{1, "the file is empty; begin with <broker> or with a line such as \"brokerName: east\""}
	}
	return root, nil
}

// yamlWalk bounds the work that aliases can ask for.
type yamlWalk struct{ budget int }

func (w *yamlWalk) fill(e *Element, n *yaml.Node, depth int) *SyntaxError {
	if w.budget--; w.budget < 0 || depth > maxDepth {
		return &SyntaxError{n.Line, "too much nesting or too many aliases; look for an alias that refers to itself"}
	}
	if strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!") {
		return &SyntaxError{n.Line, "a value that begins with ! must be in quotes"}
	}
	switch n.Kind {
	case yaml.AliasNode:
		return w.fill(e, n.Alias, depth+1)
	case yaml.SequenceNode:
		for _, item := range n.Content {
			child := &Element{Line: item.Line}
			e.Children = append(e.Children, child)
			if err := w.fill(child, item, depth+1); err != nil {
				return err
			}
		}
	case yaml.MappingNode:
		return w.fillMapping(e, n, depth)
	default:
		if n.Style&(yaml.FoldedStyle|yaml.LiteralStyle) != 0 && n.Value == "" {
			return &SyntaxError{n.Line, `a bare > starts a block of text in YAML; write the wildcard as ">"`}
		}
		e.Scalar, e.Text = n.Tag != "!!null", n.Value
	}
	return nil
}

func (w *yamlWalk) fillMapping(e *Element, n *yaml.Node, depth int) *SyntaxError {
	seen := map[string]bool{}
	var merged []*Element
	for i := 0; i+1 < len(n.Content); i += 2 {
		key := n.Content[i]
		child := &Element{Name: key.Value, Line: key.Line}
		if err := w.fill(child, n.Content[i+1], depth+1); err != nil {
			return err
		}
		switch {
		case key.Tag == "!!merge" && n.Content[i+1].Kind == yaml.SequenceNode:
			for _, item := range child.Children {
				merged = append(merged, item.Children...)
			}
		case key.Tag == "!!merge":
			merged = append(merged, child.Children...)
		case key.Kind != yaml.ScalarNode || key.Value == "":
			return &SyntaxError{key.Line, "a key must be a setting's name; put a value that holds { or [ in quotes"}
		case seen[key.Value]:
			return &SyntaxError{key.Line, fmt.Sprintf("%s is given twice; remove one, or make them items of a list", key.Value)}
		default:
			seen[key.Value] = true
			e.Children = append(e.Children, child)
		}
	}
	for _, child := range merged {
		if !seen[child.Name] {
			seen[child.Name] = true
			e.Children = append(e.Children, child)
		}
	}
	return nil
}

var (
	yamlPosition  = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

func yamlError(err error, text []byte) *SyntaxError {
	line, message := 1, err.Error()
	if m := yamlPosition.FindStringSubmatch(message); m != nil {
		if n, err := strconv.Atoi(m[1]); err == nil {
			line = n
		}
		message = message[len(m[0]):]
	}
	if m := unknownAnchor.FindStringSubmatch(message); m != nil {
		before, _, _ := bytes.Cut(text, []byte("*"+m[1]))
		return &SyntaxError{1 + bytes.Count(before, []byte("\n")), "a value that begins with * must be in quotes"}
	}
	// The library may blame a later line for a slip that cannot be seen.
	for i, content := range strings.SplitN(string(text), "\n", line+2) {
		content, _, _ = strings.Cut(content, "\n")
		switch content = strings.TrimLeft(content, " "); {
		case strings.HasPrefix(content, "\t"):
			return &SyntaxError{i + 1, "not valid YAML: this line is indented with a tab; use spaces"}
		case strings.HasPrefix(content, "\u00a0") || strings.Contains(content, ":\u00a0"):
			return &SyntaxError{i + 1, "not valid YAML: this line has a no-break space; replace it with an ordinary one"}
		case strings.HasPrefix(content, "```"):
			return &SyntaxError{i + 1, "not valid YAML: this line is a Markdown fence; remove it"}
		}
	}
	return &SyntaxError{line, "not valid YAML: " + message +
		"; check the indentation, and put in quotes any value that begins with a symbol or holds ${ inside { }"}
}
