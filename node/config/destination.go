package config

import "strings"

// Destination names a queue or a topic. Name may hold the wildcards * and >,
// and is never a comma-separated list: the readers split those.
type Destination struct {
	Topic bool
	Name  string
	// Temporary is set for tempQueue and tempTopic in a network connector's lists.
	Temporary bool
}

// Queue returns the queue of that name.
func Queue(name string) Destination { return Destination{Name: name} }

// Topic returns the topic of that name.
func Topic(name string) Destination { return Destination{Topic: true, Name: name} }

// String gives the qualified name, such as queue://ORDERS.
func (d Destination) String() string {
	kind := "queue://"
	if d.Topic {
		kind = "topic://"
	}
	if d.Temporary {
		kind = "temp-" + kind
	}
	return kind + d.Name
}

// narrower reports whether pattern a is more specific than b, given that both
// match some name. From the left, a word beats * and * beats >.
func narrower(a, b string) bool {
	rank := func(words []string, i int) int {
		switch {
		case i >= len(words):
			return 3
		case words[i] == ">":
			return 0
		case words[i] == "*":
			return 1
		}
		return 2
	}
	as, bs := strings.Split(a, "."), strings.Split(b, ".")
	for i := range max(len(as), len(bs)) {
		if ra, rb := rank(as, i), rank(bs, i); ra != rb {
			return ra > rb
		}
	}
	return false
}
