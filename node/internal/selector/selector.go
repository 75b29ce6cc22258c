// Package selector implements the JMS message selector language, with
// ActiveMQ's extensions. It is not offered to users.
//
// Invariant: every fault in a selector is reported by Compile. Evaluation
// never fails and never panics, whatever a message holds: an operation on
// operands of the wrong type is unknown or false, so a subscriber's selector
// cannot fail a publisher. A compiled Selector is immutable and safe for
// concurrent use.
package selector

import (
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/proto/message"
)

const (
	// MaxLength is the default limit on a selector's length, in bytes.
	MaxLength = 256 << 10
	// MaxDepth is the default limit on how deeply an expression may nest.
	// A chain of ANDs or ORs is one level, however long it is.
	MaxDepth = 200

	// ConvertStrings is the prefix that makes a selector read a string as a
	// number or a boolean when it meets one, as STOMP subscriptions need. It
	// may also follow an opening parenthesis, and then holds until the
	// closing one, so that selectors keep their meaning when joined by OR.
	ConvertStrings = "convert_string_expressions:"
)

// ErrInvalid is wrapped by every error that Compile returns.
var ErrInvalid = errors.New("invalid selector")

// Selector is a compiled selector. The nil Selector matches every message.
type Selector struct {
	text string
	root expr
}

// Compile parses text within the default limits. It returns nil, which matches
// everything, if text is blank.
func Compile(text string) (*Selector, error) { return CompileWithin(text, MaxLength, MaxDepth) }

// CompileWithin is Compile with the given limits.
func CompileWithin(text string, maxLength, maxDepth int) (*Selector, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("%w: it is %d bytes long and the limit is %d; shorten it or raise maxSelectorLength",
			ErrInvalid, len(text), maxLength)
	}
	if strings.TrimSpace(strings.TrimPrefix(text, ConvertStrings)) == "" {
		return nil, nil
	}
	root, err := parse(text, maxDepth)
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", ErrInvalid, excerpt(text), err)
	}
	return &Selector{text: text, root: root}, nil
}

// Matches reports whether the selector is true of m; unknown counts as false.
// It allocates only to concatenate strings, for the REPLACE and SPLIT
// functions, and to format a header that is not held as a string.
func (s *Selector) Matches(m *message.Message) bool {
	return s == nil || s.root.eval(m).isTrue()
}

// String returns the text that was compiled, or "" for the nil Selector.
func (s *Selector) String() string {
	if s == nil {
		return ""
	}
	return s.text
}

// excerpt quotes text, cut to a length that suits an error message.
func excerpt(text string) string {
	const most = 120
	if len(text) > most {
		return fmt.Sprintf("%q...", text[:most])
	}
	return fmt.Sprintf("%q", text)
}
