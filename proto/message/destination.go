package message

import (
	"errors"
	"fmt"
	"strings"
)

// Kind is the type of a destination. Its numbers are stored.
type Kind uint8

// The kinds of destination. The zero Kind is no destination.
const (
	Queue Kind = iota + 1
	Topic
	TempQueue
	TempTopic
)

var kindNames = [...]string{"", "queue", "topic", "temp-queue", "temp-topic"}

// String returns the kind's URI scheme.
func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return "unknown"
}

// AdvisoryPrefix begins the name of every advisory topic.
const AdvisoryPrefix = "ActiveMQ.Advisory."

// ErrInvalidDestination is wrapped by every error about a destination's name.
var ErrInvalidDestination = errors.New("invalid destination")

// Destination is a name that is sent to or consumed from. It is comparable. The name
// may be a wildcard or a comma-separated composite.
type Destination struct {
	Kind Kind
	Name string
}

// NewQueue returns the queue of that name.
func NewQueue(name string) Destination { return Destination{Queue, name} }

// NewTopic returns the topic of that name.
func NewTopic(name string) Destination { return Destination{Topic, name} }

// ParseDestination reads "queue://A", "topic://A", "temp-queue://A" or "temp-topic://A".
// A name with no scheme has the fallback kind.
func ParseDestination(text string, fallback Kind) (Destination, error) {
	d := Destination{fallback, text}
	// A later member of a composite may have a scheme when the first has none.
	if scheme, name, found := strings.Cut(text, "://"); found && !strings.Contains(scheme, ",") {
		d = Destination{kindOf(scheme), name}
		if d.Kind == 0 {
			return Destination{}, fmt.Errorf("%w %q: unknown scheme; write queue://NAME or topic://NAME", ErrInvalidDestination, text)
		}
	}
	if d.Name == "" {
		return Destination{}, fmt.Errorf("%w %q: the name is empty; write queue://NAME or topic://NAME", ErrInvalidDestination, text)
	}
	return d, nil
}

func kindOf(scheme string) Kind {
	for kind := Queue; kind <= TempTopic; kind++ {
		if kindNames[kind] == scheme {
			return kind
		}
	}
	return 0
}

// String returns the form that ParseDestination reads, or "" for no destination.
func (d Destination) String() string {
	if d.IsZero() {
		return ""
	}
	return d.Kind.String() + "://" + d.Name
}

// IsZero reports whether there is no destination.
func (d Destination) IsZero() bool { return d.Kind == 0 }

// IsQueue reports whether d is a queue, temporary or not.
func (d Destination) IsQueue() bool { return d.Kind == Queue || d.Kind == TempQueue }

// IsTopic reports whether d is a topic, temporary or not.
func (d Destination) IsTopic() bool { return d.Kind == Topic || d.Kind == TempTopic }

// IsTemporary reports whether d lives only as long as the connection that made it.
func (d Destination) IsTemporary() bool { return d.Kind == TempQueue || d.Kind == TempTopic }

// IsAdvisory reports whether d is an advisory topic, or a wildcard below them.
// For a composite, ask each of its Members.
func (d Destination) IsAdvisory() bool {
	return d.Kind == Topic && strings.HasPrefix(d.Name, AdvisoryPrefix)
}

// IsComposite reports whether d names several destinations.
func (d Destination) IsComposite() bool { return strings.IndexByte(d.Name, ',') >= 0 }

// IsWildcard reports whether d's name is a pattern.
func (d Destination) IsWildcard() bool { return IsPattern(d.Name) }

// Matches reports whether other is of d's kind and has a name that d's pattern matches.
func (d Destination) Matches(other Destination) bool {
	return d.Kind == other.Kind && Match(d.Name, other.Name)
}

// Members returns the distinct destinations that a composite names, in order,
// or d alone if it is no composite.
func (d Destination) Members() ([]Destination, error) {
	if !d.IsComposite() {
		return []Destination{d}, nil
	}
	var members []Destination
	seen := map[Destination]bool{}
	for part := range strings.SplitSeq(d.Name, ",") {
		member, err := ParseDestination(strings.TrimSpace(part), d.Kind)
		if err != nil {
			return nil, fmt.Errorf("a member of the composite %s: %w", d, err)
		}
		if !seen[member] {
			seen[member] = true
			members = append(members, member)
		}
	}
	return members, nil
}
