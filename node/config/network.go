package config

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
)

// NetworkConnector opens bridges to other brokers.
type NetworkConnector struct {
	Name string `config:"name"`
	// URI is "static:(tcp://a:61616,...)", "masterslave:(...)" or "gossip://default".
	URI      string `config:"uri"`
	UserName string `config:"userName"`
	Password Secret `config:"password"`
	Duplex   bool   `config:"duplex"`
	// MessageTTL and ConsumerTTL count hops; -1 is unlimited. The setting
	// networkTTL gives both at once.
	MessageTTL                      int  `config:"messageTTL"`
	ConsumerTTL                     int  `config:"consumerTTL"`
	ConduitSubscriptions            bool `config:"conduitSubscriptions"`
	DecreaseNetworkConsumerPriority bool `config:"decreaseNetworkConsumerPriority"`
	// ConsumerPriorityBase is the priority of demand one hop away, when decreased.
	ConsumerPriorityBase   int  `config:"consumerPriorityBase"`
	DynamicOnly            bool `config:"dynamicOnly"`
	SyncDurableSubs        bool `config:"syncDurableSubs"`
	StaticBridge           bool `config:"staticBridge"`
	BridgeTempDestinations bool `config:"bridgeTempDestinations"`
	UseVirtualDestSubs     bool `config:"useVirtualDestSubs"`
	UseCompression         bool `config:"useCompression"`
	PrefetchSize           int  `config:"prefetchSize"`

	DynamicallyIncludedDestinations []Destination `config:"dynamicallyIncludedDestinations"`
	StaticallyIncludedDestinations  []Destination `config:"staticallyIncludedDestinations"`
	ExcludedDestinations            []Destination `config:"excludedDestinations"`
}

// NewNetworkConnector returns a connector with every other setting at its default.
func NewNetworkConnector(name, uri string) NetworkConnector {
	return NetworkConnector{
		Name: name, URI: uri, MessageTTL: 1, ConsumerTTL: 1, PrefetchSize: 1000, ConsumerPriorityBase: -5,
		ConduitSubscriptions: true, DecreaseNetworkConsumerPriority: true, BridgeTempDestinations: true,
	}
}

// DiscoveryKind says how a network connector finds its peers.
type DiscoveryKind string

// The kinds of discovery.
const (
	DiscoveryStatic    DiscoveryKind = "static"    // one bridge to each peer
	DiscoveryGossip    DiscoveryKind = "gossip"    // one bridge to every other broker in the pool
	DiscoveryMulticast DiscoveryKind = "multicast" // gossip, or an error on a node without it
)

// Discovery is a network connector's URI, parsed and with defaults filled in.
type Discovery struct {
	Kind DiscoveryKind
	// Peers has one entry for each remote broker. "masterslave:(a,b)" and
	// "static:(failover:(a,b))" both give one peer with two endpoints.
	Peers []Peer
	// The wait between attempts starts at InitialReconnectDelay and is
	// multiplied by BackOffMultiplier (at least 1) up to MaxReconnectDelay.
	InitialReconnectDelay, MaxReconnectDelay time.Duration
	BackOffMultiplier                        float64
}

// Peer is one remote broker: the endpoints to try in turn until its master answers.
type Peer []Endpoint

// Endpoint is one address of a remote broker.
type Endpoint struct {
	Addr string // host:port
	TLS  bool
	// VerifyHostName false still verifies the certificate's chain.
	VerifyHostName bool
	// MaxInactivityDuration is how long the link may be silent. Zero is for ever.
	MaxInactivityDuration time.Duration
	ConnectionTimeout     time.Duration
}

// String gives the endpoint as a tcp:// or ssl:// URI.
func (e Endpoint) String() string {
	if e.TLS {
		return "ssl://" + e.Addr
	}
	return "tcp://" + e.Addr
}

// Discovery parses the connector's URI.
func (c *NetworkConnector) Discovery() (Discovery, error) {
	p := discoveryParser{}
	if err := p.parse(c.URI); err != nil {
		return Discovery{}, fmt.Errorf("networkConnector %q: %w", c.Name, err)
	}
	return p.Discovery, nil
}

type discoveryParser struct {
	Discovery
	exponential bool
	unused      []string // names of options that have no effect
}

func (p *discoveryParser) options() map[string]any {
	return map[string]any{
		"initialReconnectDelay": &p.InitialReconnectDelay,
		"maxReconnectDelay":     &p.MaxReconnectDelay,
		"backOffMultiplier":     &p.BackOffMultiplier,
		"useExponentialBackOff": &p.exponential,
	}
}

func (e *Endpoint) options() map[string]any {
	return map[string]any{
		"verifyHostName":                   &e.VerifyHostName,
		"wireFormat.maxInactivityDuration": &e.MaxInactivityDuration,
		"connectionTimeout":                &e.ConnectionTimeout,
	}
}

func (p *discoveryParser) parse(uri string) error {
	p.Discovery = Discovery{InitialReconnectDelay: time.Second, MaxReconnectDelay: 30 * time.Second, BackOffMultiplier: 2}
	p.exponential = true
	scheme, members, query, err := splitComposite(uri)
	if err != nil {
		return err
	}
	// What is said after the brackets holds for every address that does not say otherwise.
	common := Endpoint{VerifyHostName: true, MaxInactivityDuration: 30 * time.Second, ConnectionTimeout: 30 * time.Second}
	var commonOptions map[string]any
	if scheme == "static" || scheme == "masterslave" {
		commonOptions = common.options()
	}
	if err := p.apply(query, p.options(), commonOptions); err != nil {
		return err
	}
	switch scheme {
	case "gossip", "multicast":
		p.Kind = DiscoveryKind(scheme)
	case "masterslave":
		p.Kind = DiscoveryStatic
		err = p.addPeer(members, common)
	case "static":
		p.Kind = DiscoveryStatic
		for i := 0; i < len(members) && err == nil; i++ {
			err = p.addPeer(members[i:i+1], common)
		}
	default:
		return fmt.Errorf("unknown discovery scheme %q; list the brokers with static:(tcp://host:61616,...), "+
			"or use gossip://default and start the nodes with --gossip and --join", scheme)
	}
	if err != nil {
		return err
	}
	if !p.exponential || p.BackOffMultiplier < 1 {
		p.BackOffMultiplier = 1
	}
	p.InitialReconnectDelay = max(p.InitialReconnectDelay, time.Millisecond)
	p.MaxReconnectDelay = max(p.MaxReconnectDelay, time.Millisecond)
	p.InitialReconnectDelay = min(p.InitialReconnectDelay, p.MaxReconnectDelay)
	return nil
}

func (p *discoveryParser) apply(query string, tables ...map[string]any) error {
	options := map[string]any{}
	for _, table := range tables {
		maps.Copy(options, table)
	}
	unused, err := applyOptions(query, options)
	p.unused = append(p.unused, unused...)
	return err
}

func (p *discoveryParser) addPeer(uris []string, common Endpoint) error {
	if len(uris) == 1 && strings.HasPrefix(uris[0], "failover:") {
		_, members, query, err := splitComposite(uris[0])
		if err != nil {
			return err
		}
		if err := p.apply(query, p.options(), common.options()); err != nil {
			return err
		}
		uris = members
	}
	var peer Peer
	for _, uri := range uris {
		if uri == "" {
			return errors.New("an address is empty; remove the stray comma, or the connector if it has no broker to reach")
		}
		scheme, addr, query, err := splitURI(uri)
		if err != nil {
			return err
		}
		if listenerSchemes[scheme] != ProtocolAuto {
			return fmt.Errorf("a bridge cannot use the scheme %q; use tcp or ssl", scheme)
		}
		e := common
		e.Addr, e.TLS = addr, isTLS(scheme)
		if err := p.apply(query, e.options()); err != nil {
			return err
		}
		peer = append(peer, e)
	}
	p.Peers = append(p.Peers, peer)
	return nil
}

// splitComposite takes "scheme:(a,b)?query" apart. The brackets may be left
// out, and members may be composite themselves. There is at least one member.
func splitComposite(uri string) (scheme string, members []string, query string, err error) {
	scheme, rest, ok := strings.Cut(strings.TrimSpace(uri), ":")
	if !ok {
		return "", nil, "", errors.New("the URI has no scheme; write it as static:(tcp://host:61616)")
	}
	rest = strings.TrimSpace(strings.TrimPrefix(rest, "//"))
	bracketed := strings.HasPrefix(rest, "(")
	if end := strings.LastIndexByte(rest, ')'); bracketed && end > 0 {
		rest, query = rest[1:end], strings.TrimPrefix(strings.TrimSpace(rest[end+1:]), "?")
	} else if !strings.Contains(rest, "(") {
		rest, query, _ = strings.Cut(rest, "?")
	}
	depth, start := 0, 0
	for i, r := range rest {
		switch {
		case r == '(':
			depth++
		case r == ')':
			depth--
		case r == ',' && depth == 0:
			members, start = append(members, strings.TrimSpace(rest[start:i])), i+1
		}
	}
	if depth != 0 {
		return "", nil, "", errors.New("the URI's brackets do not match; write it as static:(tcp://host:61616)")
	}
	return strings.ToLower(scheme), append(members, strings.TrimSpace(rest[start:])), query, nil
}
