package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

const (
	maxVariableDepth = 16
	maxVariableUses  = 1000 // in one value, so that variables cannot multiply one another
)

// variables answers ${name} and ${name:default}.
type variables struct {
	properties map[string]string
	files      []string          // where the properties came from
	builtIn    map[string]string // the activemq.* directories
	// environmentFirst reverses Spring's default, in which a properties file wins.
	environmentFirst bool
}

func newVariables(dir string) variables {
	installed := dir
	if filepath.Base(dir) == "conf" {
		installed = filepath.Dir(dir)
	}
	home := cmp.Or(os.Getenv("ACTIVEMQ_HOME"), installed)
	base := cmp.Or(os.Getenv("ACTIVEMQ_BASE"), home)
	return variables{properties: map[string]string{}, builtIn: map[string]string{
		"activemq.home": home,
		"activemq.base": base,
		"activemq.conf": cmp.Or(os.Getenv("ACTIVEMQ_CONF"), dir),
		"activemq.data": cmp.Or(os.Getenv("ACTIVEMQ_DATA"), filepath.Join(base, "data")),
	}}
}

// load adds a properties file, whose values replace those of earlier ones.
func (v *variables) load(path string, data []byte) error {
	loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	if utf8.Valid(data) {
		loader.Encoding = properties.UTF8
	}
	loaded, err := loader.LoadBytes([]byte(strings.TrimPrefix(string(data), "\ufeff")))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	maps.Copy(v.properties, loaded.Map())
	v.files = append(v.files, path)
	return nil
}

// environmentName is the usual spelling of a property in the environment.
func environmentName(name string) string {
	return strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(strings.TrimPrefix(name, "env.")))
}

func fromEnvironment(name string) (string, bool) {
	if value, ok := os.LookupEnv(name); ok {
		return value, true
	}
	if value, ok := os.LookupEnv(environmentName(name)); ok {
		return value, true
	}
	if name == "HOSTNAME" { // shells set it without exporting it
		host, err := os.Hostname()
		return host, err == nil
	}
	return "", false
}

func isEncrypted(value string) bool {
	return strings.HasPrefix(value, "ENC(") && strings.HasSuffix(value, ")")
}

// expand replaces every variable in text. \${ stands for a literal ${.
func (v *variables) expand(text string) (string, error) {
	uses := 0
	return v.expandAt(text, 0, &uses)
}

func (v *variables) expandAt(text string, depth int, uses *int) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		if !found {
			return out.String() + text, nil
		}
		end := closingBrace(after)
		if literal, escaped := strings.CutSuffix(before, `\`); escaped || end < 0 {
			out.WriteString(literal + "${")
			text = after
			continue
		}
		if *uses++; depth > maxVariableDepth || *uses > maxVariableUses {
			return "", errors.New("its variables refer to one another without end; give one of them a value")
		}
		value, err := v.resolve(after[:end], depth, uses)
		if err != nil {
			return "", err
		}
		out.WriteString(before + value)
		text = after[end+1:]
	}
}

// resolve takes "name" or "name:default". What the environment holds is taken literally.
func (v *variables) resolve(reference string, depth int, uses *int) (string, error) {
	name, fallback, hasFallback := strings.Cut(reference, ":")
	property, inFile := v.properties[name]
	environment, inEnvironment := fromEnvironment(name)
	builtIn, isBuiltIn := v.builtIn[name]
	switch {
	case inEnvironment && (!inFile || v.environmentFirst || isEncrypted(property)):
		return environment, nil
	case inFile && isEncrypted(property):
		return "", fmt.Errorf("${%s} is encrypted with Jasypt, which Skein cannot read; set %s in the environment, "+
			"to the password or to its bcrypt hash", name, environmentName(name))
	case inFile:
		return v.expandAt(property, depth+1, uses)
	case isBuiltIn:
		return builtIn, nil
	case hasFallback:
		return v.expandAt(fallback, depth+1, uses)
	}
	return "", fmt.Errorf("${%s} is not set; set %s in the environment or a properties file, or write ${%s:default}",
		name, environmentName(name), name)
}

// closingBrace finds the } that ends a variable whose ${ has been read, or gives -1.
func closingBrace(text string) int {
	depth := 0
	for i, c := range text {
		switch {
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		}
	}
	return -1
}

var builtInUse = regexp.MustCompile(`\\?\$\{activemq\.(home|base|conf|data)(:[^{}]*)?\}`)

// pinned replaces the variables that depend on where the file lies.
func (v *variables) pinned(text string) string {
	return builtInUse.ReplaceAllStringFunc(text, func(use string) string {
		if value, err := v.expand(use); err == nil && !strings.Contains(value, "${") {
			return value
		}
		return use
	})
}
