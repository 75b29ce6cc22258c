package config

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// settingNames finds every name that the readers accept: the config tags, the
// keys of their tables, the URI options and the schemes.
func settingNames(t *testing.T) []string {
	t.Helper()
	var names []string
	for _, path := range must(filepath.Glob("*.go")) {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		for node := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), path, nil, 0))) {
			switch n := node.(type) {
			case *ast.Field:
				if n.Tag != nil {
					names = append(names, reflect.StructTag(must(strconv.Unquote(n.Tag.Value))).Get("config"))
				}
			case *ast.CompositeLit:
				if kind, ok := n.Type.(*ast.Ident); ok && slices.Contains([]string{"values", "sections", "wrappers"}, kind.Name) {
					for _, element := range n.Elts {
						if key, ok := element.(*ast.KeyValueExpr).Key.(*ast.BasicLit); ok {
							names = append(names, must(strconv.Unquote(key.Value)))
						}
					}
				}
			}
		}
	}
	for _, options := range []map[string]any{new(Listener).options(), new(Endpoint).options(), new(discoveryParser).options()} {
		names = slices.AppendSeq(names, maps.Keys(options))
	}
	for _, strategy := range deadLetterSettings {
		names = append(names, strategy.element)
	}
	return slices.AppendSeq(names, maps.Keys(listenerSchemes))
}

func manual() string {
	return string(must(os.ReadFile("../../docs/configuration.md"))) + string(must(os.ReadFile("../../docs/security.md")))
}

func TestEverySettingIsInTheManual(t *testing.T) {
	names, text := settingNames(t), manual()
	if !slices.Contains(names, "memoryLimit") || !slices.Contains(names, "networkTTL") {
		t.Fatalf("the search for settings is broken: %v", names)
	}
	for _, name := range names {
		if name != "" && !strings.Contains(text, "`"+name+"`") {
			t.Errorf("%s is in neither docs/configuration.md nor docs/security.md", name)
		}
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	t.Setenv("ADMIN_PASSWORD", "a")
	t.Setenv("SHOP_PASSWORD", "b")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual(), -1)
	if len(examples) == 0 {
		t.Fatal("no example was found")
	}
	for _, example := range examples {
		r := newReader("example.yaml")
		if r.readDocument([]byte(example[1])); len(r.problems) > 0 {
			t.Errorf("%v\nin:\n%s", r.problems, example[1])
		}
	}
}
