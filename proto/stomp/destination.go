package stomp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/proto/message"
)

// Temporaries are one connection's private destinations, which it calls
// /temp-queue/NAME and /temp-topic/NAME.
type Temporaries interface {
	// Resolve returns the destination that path stands for, and creates it on first use.
	Resolve(path string, kind message.Kind) (message.Destination, error)
	// Path returns the connection's own name for d, if it has one.
	Path(d message.Destination) (string, bool)
}

var prefixes = [...]string{
	message.Queue: "/queue/", message.Topic: "/topic/",
	message.TempQueue: "/remote-temp-queue/", message.TempTopic: "/remote-temp-topic/",
}

// ParseDestination reads a destination header. As in ActiveMQ, a name with no prefix
// is a queue, in a composite too, and the Java client's options after "?" are dropped.
func ParseDestination(path string, own Temporaries) (message.Destination, error) {
	path, _, _ = strings.Cut(path, "?")
	first, rest, composite := strings.Cut(path, ",")
	d, err := parseMember(first, own)
	if err != nil || !composite {
		return d, err
	}
	names := []string{d.Name}
	for part := range strings.SplitSeq(rest, ",") {
		member, err := parseMember(part, own)
		if err != nil {
			return message.Destination{}, err
		}
		if member.Kind != d.Kind {
			member.Name = member.String()
		}
		names = append(names, member.Name)
	}
	return message.Destination{Kind: d.Kind, Name: strings.Join(names, ",")}, nil
}

func parseMember(path string, own Temporaries) (message.Destination, error) {
	path = strings.TrimSpace(path)
	switch {
	case strings.HasPrefix(path, "/temp-queue/"):
		return own.Resolve(path, message.TempQueue)
	case strings.HasPrefix(path, "/temp-topic/"):
		return own.Resolve(path, message.TempTopic)
	}
	for kind := message.Queue; kind <= message.TempTopic; kind++ {
		name, found := strings.CutPrefix(path, prefixes[kind])
		if found && name == "" {
			return message.Destination{}, fmt.Errorf("%w %q: the name is empty; write %sNAME", message.ErrInvalidDestination, path, path)
		}
		if found {
			return message.Destination{Kind: kind, Name: name}, nil
		}
	}
	return message.ParseDestination(path, message.Queue)
}

// hasPrefix reports whether path says what kind of destination it is.
func hasPrefix(path string) bool {
	has := func(prefix string) bool { return strings.HasPrefix(strings.TrimSpace(path), prefix) }
	return has("/temp-queue/") || has("/temp-topic/") || slices.ContainsFunc(prefixes[message.Queue:], has)
}

// appendDestination appends a header that names d, unless there is no d.
func appendDestination(out []byte, v Version, header string, d message.Destination, own Temporaries) []byte {
	if d.IsZero() {
		return out
	}
	if d.IsTemporary() {
		if path, ok := own.Path(d); ok {
			return appendHeader(out, v, header, path)
		}
	}
	out = append(append(append(out, header...), ':'), prefixes[d.Kind]...)
	return append(appendEscaped(out, v, d.Name, false), '\n')
}
