package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/node/config/internal/tree"
)

type (
	// values maps a setting's name to a target for parseValue.
	values map[string]any
	// sections maps a name to the reader of what it holds.
	sections map[string]func(*tree.Element)
	// wrappers maps the name of an element that only groups others, and may be
	// left out, to the name that its unnamed YAML list items go by.
	wrappers map[string]string
)

// scope is what one element may hold. Anything else is reported.
type scope struct {
	values   values
	sections sections
	wrappers wrappers
	ignored  []ignored
	// strict makes an unknown XML attribute an error, as in YAML: here it could
	// change who gets in or where messages go.
	strict bool
}

// fields returns the tagged single-valued fields of the struct that target
// points to; only those named, if any are.
func fields(target any, only ...string) values {
	all := values{}
	v := reflect.ValueOf(target).Elem()
	for _, f := range reflect.VisibleFields(v.Type()) {
		name := f.Tag.Get("config")
		if name != "" && isSingleValue(f.Type) && (len(only) == 0 || slices.Contains(only, name)) {
			all[name] = v.FieldByIndex(f.Index).Addr().Interface()
		}
	}
	return all
}

func isSingleValue(t reflect.Type) bool {
	if t.Kind() == reflect.Slice {
		return t.Elem().Kind() == reflect.String
	}
	return t.Kind() != reflect.Struct && t.Kind() != reflect.Pointer
}

// read gives meaning to each child of e.
func (r *reader) read(e *tree.Element, s scope) {
	r.readWithin(e, s, "", map[string]bool{})
}

func (r *reader) readWithin(e *tree.Element, s scope, itemName string, seen map[string]bool) {
	if e.Scalar {
		// In YAML, "name: kind" is short for a section of that kind with no settings.
		if section := s.sections[e.Text]; section != nil {
			section(&tree.Element{Name: e.Text, Line: e.Line})
		} else {
			r.report(Error, e, "%s holds settings, not one value or a reference to a bean; write them inside it%s",
				e.Name, didYouMean(e.Text, s.names()))
		}
		return
	}
	for _, c := range e.Children {
		if c.Name == "" && !r.isXML {
			c = s.nameItem(c, itemName)
		}
		inner, isWrapper := s.wrappers[c.Name]
		switch {
		case c.Name == "" && r.isXML:
			r.report(Error, c, "stray text in <%s>; remove it, or put it in <!-- -->", e.Name)
		case c.Name == "":
			r.readWithin(&tree.Element{Name: e.Name, Line: c.Line, Scalar: c.Scalar, Text: c.Text, Children: c.Children}, s, "", seen)
		case s.sections[c.Name] != nil:
			s.sections[c.Name](c)
		case isWrapper:
			r.readWithin(c, s, inner, seen)
		case s.values[c.Name] != nil && seen[c.Name]:
			r.report(Error, c, "%s is given twice in %s; remove one", c.Name, e.Name)
		case s.values[c.Name] != nil:
			seen[c.Name] = true
			r.setValue(c, s.values[c.Name])
		default:
			r.reportUnused(c, e.Name, s)
		}
	}
}

// nameItem names a YAML list item, unless it names itself as "- kind: {...}" does.
func (s scope) nameItem(item *tree.Element, name string) *tree.Element {
	if len(item.Children) == 1 && item.Children[0].Name == name {
		return item.Children[0]
	}
	named := *item
	named.Name = name
	return &named
}

func (s scope) names() []string {
	return slices.Concat(slices.Sorted(maps.Keys(s.values)), slices.Sorted(maps.Keys(s.sections)), slices.Sorted(maps.Keys(s.wrappers)))
}

func (r *reader) reportUnused(c *tree.Element, parent string, s scope) {
	for _, group := range append(s.ignored[:len(s.ignored):len(s.ignored)], springAttributes) {
		if !group.has(c.Name) {
			continue
		}
		if text, _ := r.vars.expand(c.Text); group.severity != Notice && turnsOff(c.Name, text) {
			r.report(Notice, c, "%s is turned off, as it always is here", c.Name)
		} else {
			r.report(group.severity, c, "%s %s", c.Name, group.reason)
		}
		return
	}
	suggestion := didYouMean(c.Name, s.names())
	switch {
	case suggestion != "":
		r.report(Error, c, "%s has no setting %s%s", parent, c.Name, suggestion)
	case parent == "plugins":
		r.report(Error, c, "the plugin %s is unknown, and Skein runs no Java; remove it, or if it controls access "+
			"use simpleAuthenticationPlugin, a JAAS plugin with properties files, or authorizationPlugin", describe(c))
	case r.isXML && c.Scalar && !s.strict:
		r.report(Warning, c, "%s has no setting %s, so it has no effect; remove it", parent, c.Name)
	default:
		r.report(Error, c, "%s has no setting %s; remove it, or find its place in docs/configuration.md", parent, describe(c))
	}
}

// describe names an element, and a Spring bean by its class.
func describe(e *tree.Element) string {
	if class := e.Child("class"); class != nil {
		return e.Name + " " + class.Text
	}
	return e.Name
}

// text returns a value with its variables replaced.
func (r *reader) text(e *tree.Element) (string, bool) {
	written, ok := r.asWritten(e)
	if !ok {
		return "", false
	}
	text, err := r.vars.expand(written)
	if err != nil {
		r.report(Error, e, "%s: %v", e.Name, err)
	}
	return text, err == nil
}

// asWritten returns a value with its variables in place. A YAML list is joined with commas.
func (r *reader) asWritten(e *tree.Element) (string, bool) {
	if e.Scalar {
		return e.Text, true
	}
	items := make([]string, len(e.Children))
	for i, item := range e.Children {
		if !item.Scalar || item.Name != "" {
			r.report(Error, e, "%s takes a value, not settings; put it in quotes if it holds { or a colon", e.Name)
			return "", false
		}
		items[i] = item.Text
	}
	return strings.Join(items, ","), true
}

func (r *reader) setValue(e *tree.Element, into any) {
	text, ok := r.text(e)
	if !ok {
		return
	}
	if _, secret := into.(*Secret); secret && isEncrypted(text) {
		r.report(Error, e, "%s is encrypted with Jasypt, which Skein cannot read; write ${NAME} and set NAME in the environment", e.Name)
		return
	}
	if err := parseValue(text, into); err != nil {
		r.report(Error, e, "%s: %v", e.Name, err)
		return
	}
	key := assignment{e.Name, formatValue(reflect.ValueOf(into).Elem())}
	if written, _ := r.asWritten(e); written == text {
		r.literal[key] = true
	} else {
		r.written[key] = r.vars.pinned(written)
	}
}

// formatValue is the inverse of parseValue.
func formatValue(v reflect.Value) string {
	switch value := v.Interface().(type) {
	case Secret:
		return string(value)
	case []string:
		return strings.Join(value, ",")
	case time.Duration:
		return value.String()
	default:
		return fmt.Sprint(value)
	}
}

// locate turns a Spring resource, such as file:a or classpath:a, into an absolute path.
func (r *reader) locate(resource string) string {
	for _, prefix := range []string{"file://", "file:", "classpath:/", "classpath:"} {
		resource = strings.TrimPrefix(resource, prefix)
	}
	if filepath.IsAbs(resource) {
		return filepath.Clean(resource)
	}
	return filepath.Join(r.dir, resource)
}

// file returns the reader of a setting that names a file which must exist.
func (r *reader) file(into *string) func(*tree.Element) {
	return func(e *tree.Element) {
		r.setValue(e, into)
		if *into != "" {
			*into = r.locate(*into)
			r.files = append(r.files, namedFile{e, *into})
			r.lines[place{e.Name, 0}] = e.Line
		}
	}
}

// errorsSince reports whether an error is among the problems from the nth on.
func (r *reader) errorsSince(n int) bool {
	return slices.ContainsFunc(r.problems[n:], func(p Problem) bool { return p.Severity == Error })
}

// didYouMean offers the known name that is within a slip or two of name.
func didYouMean(name string, known []string) string {
	const longest = 100
	if len(name) > longest {
		return ""
	}
	plain := strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name))
	best, bestDistance := "", min(3, 1+(len(name)+1)/4)
	for _, candidate := range known {
		if d := editDistance(plain, strings.ToLower(candidate)); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
