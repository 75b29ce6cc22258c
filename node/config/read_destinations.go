package config

import (
	"strings"

	"github.com/skeinmq/skein/node/config/internal/tree"
)

// readDestinations reads <queue physicalName="A,B"/> or "queue: A,B", and
// likewise topic, tempQueue and tempTopic.
func (r *reader) readDestinations(e *tree.Element) []Destination {
	n := len(r.problems)
	var names string
	if e.Scalar || len(e.Children) > 0 && e.Children[0].Name == "" {
		r.setValue(e, &names)
	} else {
		r.read(e, scope{
			values:  values{"physicalName": &names, "name": &names},
			ignored: []ignored{{Notice, needless, `DLQ dLQ`}},
			strict:  true,
		})
	}
	if r.errorsSince(n) {
		return nil
	}
	var all []Destination
	for name := range strings.SplitSeq(names, ",") {
		d := Destination{Topic: e.Name == "topic" || e.Name == "tempTopic", Temporary: strings.HasPrefix(e.Name, "temp")}
		name, options, _ := strings.Cut(strings.TrimSpace(name), "?")
		if options != "" {
			r.report(Warning, e, "the options after %s? are not supported, and have no effect; remove them", name)
		}
		if rest, ok := strings.CutPrefix(name, "queue://"); ok {
			d, name = Queue(""), rest
		} else if rest, ok := strings.CutPrefix(name, "topic://"); ok {
			d, name = Topic(""), rest
		}
		if strings.Contains(name, "://") {
			r.report(Error, e, "%s has the unknown prefix of %q; write the name alone, or after queue:// or topic://", e.Name, name)
			return nil
		}
		if d.Name = strings.TrimSpace(name); d.Name == "" {
			r.report(Error, e, "%s has an empty name; set physicalName, and leave no stray comma", e.Name)
			return nil
		}
		all = append(all, d)
	}
	return all
}

func (r *reader) destinationList(into *[]Destination) func(*tree.Element) {
	item := func(e *tree.Element) { *into = append(*into, r.readDestinations(e)...) }
	return func(e *tree.Element) {
		r.read(e, scope{sections: sections{"queue": item, "topic": item, "tempQueue": item, "tempTopic": item}, strict: true})
	}
}

func (r *reader) readStartupDestinations(e *tree.Element) {
	item := func(e *tree.Element) {
		for _, d := range r.readDestinations(e) {
			add(r, len(r.problems), e, "destinations", &r.broker.Destinations, d)
		}
	}
	r.read(e, scope{sections: sections{"queue": item, "topic": item}, strict: true})
}

func (r *reader) readComposite(e *tree.Element) {
	n := len(r.problems)
	v := NewComposite(Destination{Topic: e.Name == string(CompositeTopic)})
	r.read(e, scope{
		values:   fields(&v, "name", "forwardOnly", "sendWhenNotMatched"),
		sections: sections{"forwardTo": func(e *tree.Element) { r.readForwardTo(e, &v.ForwardTo) }},
		ignored:  ignoredInVirtual,
		strict:   true,
	})
	add(r, n, e, "virtualDestinations", &r.broker.VirtualDestinations, v)
}

func (r *reader) readForwardTo(list *tree.Element, into *[]Forward) {
	member := func(e *tree.Element) {
		for _, d := range r.readDestinations(e) {
			*into = append(*into, Forward{Destination: d})
		}
	}
	filtered := func(e *tree.Element) {
		n, first := len(r.problems), len(*into)
		var selector string
		r.read(e, scope{values: values{"selector": &selector}, sections: sections{"queue": member, "topic": member}, strict: true})
		if len(*into) == first && !r.errorsSince(n) {
			r.report(Error, e, "filteredDestination names no destination; add queue or topic")
		}
		for i := first; i < len(*into); i++ {
			(*into)[i].Selector = selector
		}
	}
	s := scope{sections: sections{"queue": member, "topic": member, "filteredDestination": filtered}, strict: true}
	r.readWithin(list, s, "filteredDestination", map[string]bool{})
}

func (r *reader) readVirtualTopic(e *tree.Element) {
	n := len(r.problems)
	v := NewVirtualTopic(">")
	r.read(e, scope{values: fields(&v, "name", "prefix", "postfix", "selectorAware", "local"), ignored: ignoredInVirtual, strict: true})
	add(r, n, e, "virtualDestinations", &r.broker.VirtualDestinations, v)
}

func (r *reader) readMirroredQueue(e *tree.Element) {
	if r.broker.MirroredQueue != nil {
		r.report(Error, e, "a second mirroredQueue; keep one, and fan out from its topics with a compositeTopic")
	}
	r.lines[place{e.Name, 0}] = e.Line
	r.broker.MirroredQueue = &MirroredQueue{Prefix: defaultMirrorPrefix}
	r.read(e, scope{values: fields(r.broker.MirroredQueue), ignored: ignoredInVirtual, strict: true})
}
