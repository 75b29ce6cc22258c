package config

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Convert reads a file as Load does, and returns YAML that loads to the same
// Broker. Defaults and what has no effect are left out. A value that came from
// a variable is written as that variable, so no secret from the environment or
// from a properties file is in the result. Key stores and users' files need not exist.
func Convert(path string) ([]byte, []Problem, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, nil, err
	}
	r := newReader(path)
	r.readDocument(data)
	if err := r.finish(); err != nil {
		return nil, r.problems, err
	}
	out, err := r.toYAML()
	return out, r.problems, err
}

// assignment is a name with a value, as formatValue gives it.
type assignment struct{ name, value string }

// writer builds YAML from the model. It knows how each value was first written.
type writer struct{ written map[assignment]string }

func (r *reader) toYAML() ([]byte, error) {
	// A value that the file also spells out is no secret, and must not come to follow the variable.
	maps.DeleteFunc(r.written, func(key assignment, _ string) bool { return r.literal[key] })
	w := writer{r.written}
	root := mapping()
	if len(r.vars.files) > 0 {
		put(root, "propertyFiles", sequence(r.vars.files, func(path string) *yaml.Node { return w.scalar("propertyFiles", path) }))
	}
	if r.vars.environmentFirst {
		put(root, "environmentFirst", &yaml.Node{Kind: yaml.ScalarNode, Value: "true"})
	}
	root.Content = append(root.Content, w.broker(r.broker).Content...)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, fmt.Errorf("write YAML: %w", err)
	}
	return out.Bytes(), encoder.Close()
}

func mapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

func put(m *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	m.Content = append(m.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return m
}

// putSome leaves out an empty list or mapping.
func putSome(m *yaml.Node, key string, value *yaml.Node) {
	if len(value.Content) > 0 {
		put(m, key, value)
	}
}

func sequence[T any](items []T, each func(T) *yaml.Node) *yaml.Node {
	s := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		s.Content = append(s.Content, each(item))
	}
	return s
}

func (w writer) scalar(name, value string) *yaml.Node {
	text, fromVariable := w.written[assignment{name, value}]
	if !fromVariable {
		text = strings.ReplaceAll(value, "${", `\${`)
	}
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if strings.ContainsAny(text, "\n\r\t\u0085\u2028\u2029") {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// changed writes the single-valued settings that differ from their defaults;
// only those named, if any are.
func (w writer) changed(value, defaults any, only ...string) *yaml.Node {
	m := mapping()
	v, d := reflect.ValueOf(value), reflect.ValueOf(defaults)
	for _, f := range reflect.VisibleFields(v.Type()) {
		name := f.Tag.Get("config")
		if name == "" || !isSingleValue(f.Type) || len(only) > 0 && !slices.Contains(only, name) {
			continue
		}
		text := formatValue(v.FieldByIndex(f.Index))
		_, fromVariable := w.written[assignment{name, text}]
		// In a list, a default may be another item's, which never named the variable.
		if fromVariable && v.Type() == reflect.TypeFor[Broker]() || text != formatValue(d.FieldByIndex(f.Index)) {
			n := w.scalar(name, text)
			if kind := f.Type.Kind(); kind != reflect.String && kind != reflect.Slice && !fromVariable {
				n.Tag = ""
			}
			put(m, name, n)
		}
	}
	return m
}

func (w writer) broker(b *Broker) *yaml.Node {
	defaults := Default()
	m := w.changed(*b, *defaults)
	put(m, "transportConnectors", sequence(b.TransportConnectors, func(c TransportConnector) *yaml.Node {
		return w.changed(c, TransportConnector{})
	}))
	putSome(m, "networkConnectors", sequence(b.NetworkConnectors, w.networkConnector))
	putSome(m, "destinations", sequence(b.Destinations, w.destination))
	putSome(m, "destinationPolicy", sequence(b.Policies, w.policy))
	putSome(m, "virtualDestinations", sequence(b.VirtualDestinations, w.virtual))
	if b.MirroredQueue != nil {
		put(m, "mirroredQueue", w.changed(*b.MirroredQueue, MirroredQueue{Prefix: defaultMirrorPrefix}))
	}
	putSome(m, "systemUsage", w.changed(b.SystemUsage, defaults.SystemUsage))
	putSome(m, "plugins", w.plugins(b))
	if b.SSLContext != nil {
		put(m, "sslContext", w.changed(*b.SSLContext, SSLContext{}))
	}
	putSome(m, "admin", w.changed(b.Admin, defaults.Admin))
	putSome(m, "limits", w.changed(b.Limits, defaults.Limits))
	return m
}

func (w writer) destination(d Destination) *yaml.Node {
	key := map[Destination]string{
		{}: "queue", {Topic: true}: "topic", {Temporary: true}: "tempQueue", {Topic: true, Temporary: true}: "tempTopic",
	}[Destination{Topic: d.Topic, Temporary: d.Temporary}]
	return put(mapping(), key, w.scalar("physicalName", d.Name))
}

func (w writer) networkConnector(c NetworkConnector) *yaml.Node {
	m := w.changed(c, NewNetworkConnector("", ""))
	putSome(m, "dynamicallyIncludedDestinations", sequence(c.DynamicallyIncludedDestinations, w.destination))
	putSome(m, "staticallyIncludedDestinations", sequence(c.StaticallyIncludedDestinations, w.destination))
	putSome(m, "excludedDestinations", sequence(c.ExcludedDestinations, w.destination))
	return m
}

func (w writer) policy(p Policy) *yaml.Node {
	m := w.changed(p, defaultPolicy)
	strategy := func(name, kind string, settings *yaml.Node) { put(m, name, put(mapping(), kind, settings)) }
	if p.DeadLetter != defaultPolicy.DeadLetter {
		kind := deadLetterSettings[p.DeadLetter.Kind]
		strategy("deadLetterStrategy", kind.element, w.changed(p.DeadLetter, defaultPolicy.DeadLetter, kind.settings...))
	}
	if p.Recovery != defaultPolicy.Recovery {
		strategy("subscriptionRecoveryPolicy", "fixedCountSubscriptionRecoveryPolicy", w.changed(p.Recovery, RecoveryPolicy{}))
	}
	if p.PendingLimit.Multiplier != 0 {
		strategy("pendingMessageLimitStrategy", "prefetchRatePendingMessageLimitStrategy", w.changed(p.PendingLimit, PendingLimit{}, "multiplier"))
	} else if p.PendingLimit.Limit != 0 {
		strategy("pendingMessageLimitStrategy", "constantPendingMessageLimitStrategy", w.changed(p.PendingLimit, PendingLimit{}, "limit"))
	}
	if p.Replay != defaultPolicy.Replay {
		strategy("networkBridgeFilterFactory", "conditionalNetworkBridgeFilterFactory", w.changed(p.Replay, defaultPolicy.Replay))
	}
	return m
}

func (w writer) virtual(v VirtualDestination) *yaml.Node {
	if v.Kind == VirtualTopic {
		return put(mapping(), string(v.Kind), w.changed(v, NewVirtualTopic(""), "name", "prefix", "postfix", "selectorAware", "local"))
	}
	m := w.changed(v, NewComposite(Destination{}), "name", "forwardOnly", "sendWhenNotMatched")
	put(m, "forwardTo", sequence(v.ForwardTo, func(f Forward) *yaml.Node {
		member := w.destination(f.Destination)
		if f.Selector != "" {
			put(member, "selector", w.scalar("selector", f.Selector))
		}
		return member
	}))
	return put(mapping(), string(v.Kind), m)
}

func (w writer) plugins(b *Broker) *yaml.Node {
	plugins := mapping()
	if a := b.Authentication; a != nil {
		m := w.changed(*a, Authentication{})
		putSome(m, "users", sequence(a.Users, func(u User) *yaml.Node { return w.changed(u, User{}) }))
		put(plugins, "simpleAuthenticationPlugin", m)
	}
	if a := b.Authorization; a != nil {
		m := mapping()
		putSome(m, "authorizationEntries", sequence(a.Entries, func(e AuthorizationEntry) *yaml.Node { return w.changed(e, AuthorizationEntry{}) }))
		if a.TempDestinations != nil {
			put(m, "tempDestinationAuthorizationEntry", w.changed(*a.TempDestinations, Access{}))
		}
		put(plugins, "authorizationPlugin", m)
	}
	return plugins
}
