package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/skeinmq/skein/node/config/internal/tree"
	"github.com/skeinmq/skein/node/internal/setting"
)

const maxFileSize = 16 * MiB

// Severity says how much a Problem matters.
type Severity string

// The severities.
const (
	Notice  Severity = "notice"  // has no meaning here, and nothing is lost
	Warning Severity = "warning" // something is left out, and the rest runs
	Error   Severity = "error"   // the file cannot run
)

// Problem is something in a file that is not honoured as written.
type Problem struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Message  string   `json:"message"`
}

// String gives "file:line: severity: message".
func (p Problem) String() string {
	return fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Severity, p.Message)
}

// Load reads an activemq.xml or a YAML file, told apart by their content. It
// returns every problem, in the order of the file. If any is an Error, the
// broker is nil and the error lists those.
//
// Each of checks, such as node.Check, is given as much of the broker as could
// be read, and what it returns is added to the problems.
func Load(path string, checks ...func(*Broker) error) (*Broker, []Problem, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, nil, err
	}
	return Parse(path, data, checks...)
}

// Parse is Load for a file's content. Problems name path, and the files that
// the content refers to are looked for beside it.
func Parse(path string, data []byte, checks ...func(*Broker) error) (*Broker, []Problem, error) {
	r := newReader(path)
	r.readDocument(data)
	r.checkFiles()
	for _, check := range checks {
		r.runCheck(check)
	}
	if err := r.finish(); err != nil {
		return nil, r.problems, err
	}
	return r.broker, r.problems, nil
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read configuration: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(maxFileSize)+1))
	if err != nil {
		return nil, fmt.Errorf("read configuration: %w", err)
	}
	if Size(len(data)) > maxFileSize {
		return nil, fmt.Errorf("%s is over %s, which no configuration is; check the path", path, maxFileSize)
	}
	return data, nil
}

// reader turns one file into a Broker, and goes on after a problem so that all are found.
type reader struct {
	path     string
	dir      string                            // absolute; relative names of files start here
	open     func(path string) ([]byte, error) // reads a file that this one names
	isXML    bool
	broker   *Broker
	problems []Problem
	vars     variables
	lines    map[place]int         // where each validated item was declared
	files    []namedFile           // files that must exist for the broker to run
	written  map[assignment]string // values that came from variables, as they were written
	literal  map[assignment]bool   // values that did not
	// declaresTransports is whether the file replaces the default ports.
	declaresTransports bool
}

type namedFile struct {
	at   *tree.Element
	path string
}

func newReader(path string) *reader {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		dir = filepath.Dir(path)
	}
	return &reader{
		path: path, dir: dir, open: readFile, broker: Default(), vars: newVariables(dir),
		lines: map[place]int{}, written: map[assignment]string{}, literal: map[assignment]bool{},
	}
}

func (r *reader) report(severity Severity, at *tree.Element, format string, args ...any) {
	r.problems = append(r.problems, Problem{severity, r.path, at.Line, fmt.Sprintf(format, args...)})
}

func (r *reader) readDocument(data []byte) {
	root, isXML, err := tree.Parse(data)
	if err != nil {
		r.problems = append(r.problems, Problem{Error, r.path, err.Line, err.Message})
		return
	}
	r.isXML = isXML
	switch {
	case root.Name == "beans":
		r.readBeans(root)
	case root.Name == "broker":
		r.readBroker(root)
	case isXML:
		r.report(Error, root, "the root element is <%s>; it must be <beans> or <broker>", root.Name)
	case len(root.Children) == 1 && root.Children[0].Name == "broker":
		r.readBroker(root.Children[0])
	default:
		root.Name = "broker"
		r.readBroker(root)
	}
}

func (r *reader) checkFiles() {
	for _, f := range r.files {
		if _, err := os.Stat(f.path); err != nil {
			r.report(Error, f.at, "%s: cannot read %s: %v; correct the path, which is taken from this file's directory",
				f.at.Name, f.path, errors.Unwrap(err))
		}
	}
}

// runCheck gives each of the check's errors the line of the setting that it blames.
func (r *reader) runCheck(check func(*Broker) error) {
	failed := map[int]bool{}
	for _, p := range r.problems {
		if p.Severity == Error {
			failed[p.Line] = true
		}
	}
	for _, err := range leaves(check(r.broker)) {
		line := 0
		if blamed, ok := errors.AsType[*setting.Error](err); ok {
			line = r.lines[place{blamed.Place.Name, blamed.Place.Index}]
		}
		// Otherwise it follows from an error that is reported already.
		if len(failed) == 0 || line != 0 && !failed[line] {
			r.problems = append(r.problems, Problem{Error, r.path, cmp.Or(line, r.lines[place{"broker", 0}]), err.Error()})
		}
	}
}

// leaves undoes errors.Join, but not a message that wraps several errors.
func leaves(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || err.Error() != errors.Join(joined.Unwrap()...).Error() {
		return []error{err}
	}
	var all []error
	for _, each := range joined.Unwrap() {
		all = append(all, leaves(each)...)
	}
	return all
}

// finish sorts the problems and joins the errors among them.
func (r *reader) finish() error {
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	r.problems = slices.Compact(r.problems)
	var all []error
	for _, p := range r.problems {
		if p.Severity == Error {
			all = append(all, fmt.Errorf("%s:%d: %s", p.File, p.Line, p.Message))
		}
	}
	return errors.Join(all...)
}
