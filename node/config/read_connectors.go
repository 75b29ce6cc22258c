package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/config/internal/tree"
)

// foreignProtocols are ActiveMQ's transports that Skein lacks.
var foreignProtocols = []string{"amqp", "mqtt", "http", "https", "udp", "vm", "xmpp", "multicast", "peer"}

func (r *reader) readTransportConnector(e *tree.Element) {
	r.declaresTransports = true
	n := len(r.problems)
	var c TransportConnector
	at := e
	if e.Scalar {
		r.setValue(&tree.Element{Name: "uri", Line: e.Line, Scalar: true, Text: e.Text}, &c.URI)
	} else {
		r.read(e, scope{values: fields(&c), ignored: ignoredInTransport})
		if uri := e.Child("uri"); uri != nil {
			at = uri
		} else if !r.errorsSince(n) {
			r.supplyURI(e, &c)
		}
	}
	scheme, _, _ := strings.Cut(strings.ToLower(c.URI), ":")
	if protocol, _, _ := strings.Cut(scheme, "+"); slices.Contains(foreignProtocols, protocol) {
		r.report(Warning, at, "Skein does not speak %s, so this port stays closed; its clients need OpenWire, STOMP or gRPC", protocol)
		return
	}
	if l, unused, err := c.parse(r.broker.Limits); err == nil {
		r.reportOptions(at, unused, l.options())
		if c.Name == "" {
			c.Name = l.Scheme + "://" + l.Addr
		}
	}
	add(r, n, at, "transportConnectors", &r.broker.TransportConnectors, c)
}

// supplyURI completes a connector that is known by its protocol's name alone, as in Amazon MQ.
func (r *reader) supplyURI(e *tree.Element, c *TransportConnector) {
	defaults := Default().TransportConnectors
	if i := slices.IndexFunc(defaults, func(d TransportConnector) bool { return d.Name == c.Name }); i >= 0 {
		c.URI = defaults[i].URI
		r.report(Warning, e, "transportConnector %q has no uri, so it opens %s, on loopback and without TLS; "+
			"for other hosts add a uri, an sslContext and users", c.Name, c.URI)
	} else if slices.Contains(foreignProtocols, c.Name) {
		c.URI = c.Name + ":"
	} else {
		r.report(Error, e, "transportConnector %q has no uri; add one such as tcp://0.0.0.0:61616", c.Name)
	}
}

// reportOptions accounts for the URI options that have no effect.
func (r *reader) reportOptions(at *tree.Element, unused []string, known map[string]any) {
	for _, name := range unused {
		i := slices.IndexFunc(ignoredOptions, func(g ignored) bool { return g.has(bareOption(name)) })
		suggestion := didYouMean(bareOption(name), slices.Sorted(maps.Keys(known)))
		switch {
		case optionTarget(known, name) != nil:
			r.report(Warning, at, "the URI option %s has no effect with this scheme or in this place; remove it, or see docs/configuration.md", name)
		case i >= 0:
			r.report(ignoredOptions[i].severity, at, "the URI option %s %s", name, ignoredOptions[i].reason)
		case suggestion != "":
			r.report(Error, at, "the URI option %s is unknown%s", name, suggestion)
		default:
			r.report(Warning, at, "the URI option %s is unknown, and has no effect; remove it", name)
		}
	}
}

func (r *reader) readNetworkConnector(e *tree.Element) {
	n := len(r.problems)
	c := NewNetworkConnector("", "")
	networkTTL := c.MessageTTL
	s := scope{
		values: fields(&c),
		sections: sections{
			"dynamicallyIncludedDestinations": r.destinationList(&c.DynamicallyIncludedDestinations),
			"staticallyIncludedDestinations":  r.destinationList(&c.StaticallyIncludedDestinations),
			"excludedDestinations":            r.destinationList(&c.ExcludedDestinations),
		},
		ignored: ignoredInNetwork,
		strict:  true,
	}
	maps.Copy(s.values, values{"networkTTL": &networkTTL})
	r.read(e, s)
	if e.Child("messageTTL") == nil {
		c.MessageTTL = networkTTL
	}
	if e.Child("consumerTTL") == nil {
		c.ConsumerTTL = networkTTL
	}
	at := e.Child("uri")
	if at == nil {
		if !r.errorsSince(n) {
			r.report(Error, e, "networkConnector %q has no uri; add one such as static:(tcp://host:61616)", c.Name)
		}
		return
	}
	if c.Name == "" {
		c.Name = r.freeConnectorName()
	}
	if p := (discoveryParser{}); p.parse(c.URI) == nil {
		known := p.options()
		maps.Copy(known, new(Endpoint).options())
		r.reportOptions(at, p.unused, known)
		if p.Kind == DiscoveryMulticast {
			r.report(Notice, at, "multicast:// means gossip here, so the node must be started with --gossip and --join")
		}
	}
	add(r, n, at, "networkConnectors", &r.broker.NetworkConnectors, c)
}

// freeConnectorName gives ActiveMQ's default name, numbered if that is taken.
func (r *reader) freeConnectorName() string {
	name := "NC"
	for i := 2; slices.ContainsFunc(r.broker.NetworkConnectors, func(c NetworkConnector) bool { return c.Name == name }); i++ {
		name = fmt.Sprintf("NC-%d", i)
	}
	return name
}
