package config

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

// TransportConnector is a port for clients.
type TransportConnector struct {
	Name string `config:"name"`
	// URI is such as "tcp://0.0.0.0:61616?maximumConnections=1000".
	URI string `config:"uri"`
	// AllowLinkStealing lets a new connection take a client ID that is in use.
	AllowLinkStealing bool `config:"allowLinkStealing"`
}

// Protocol is what a transport connector speaks.
type Protocol string

// The protocols of transport connectors.
const (
	// ProtocolAuto tells OpenWire, STOMP and gRPC apart by their first bytes.
	ProtocolAuto  Protocol = "auto"
	ProtocolSTOMP Protocol = "stomp"
	// ProtocolWebSocket is STOMP over WebSocket.
	ProtocolWebSocket Protocol = "ws"
)

// Listener is a transport connector's URI, parsed and with defaults filled in.
type Listener struct {
	Name     string
	Scheme   string // as written, in lower case
	Protocol Protocol
	Addr     string // host:port
	TLS      bool

	AllowLinkStealing  bool
	MaximumConnections int
	MaxFrameSize       Size
	HandshakeTimeout   time.Duration
	// MaxInactivityDuration is OpenWire's keep-alive offer. Zero turns it off.
	MaxInactivityDuration time.Duration
	// TightEncoding and CacheEnabled are OpenWire's offers.
	TightEncoding, CacheEnabled bool
	// DefaultHeartBeat stands in for the heart-beat header of a STOMP client
	// that sends none: how often it beats, and how often it wants a beat.
	DefaultHeartBeat [2]time.Duration

	// NeedClientAuth demands a client certificate; WantClientAuth asks for one.
	NeedClientAuth, WantClientAuth bool
	// MinTLSVersion is a crypto/tls version, 1.2 or later.
	MinTLSVersion uint16
}

// Listeners parses every transport connector.
func (b *Broker) Listeners() ([]Listener, error) {
	all := make([]Listener, 0, len(b.TransportConnectors))
	for _, c := range b.TransportConnectors {
		l, _, err := c.parse(b.Limits)
		if err != nil {
			return nil, fmt.Errorf("transportConnector %q: %w", c.Name, err)
		}
		all = append(all, l)
	}
	return all, nil
}

var listenerSchemes = map[string]Protocol{
	"tcp": ProtocolAuto, "nio": ProtocolAuto, "auto": ProtocolAuto, "auto+nio": ProtocolAuto,
	"ssl": ProtocolAuto, "nio+ssl": ProtocolAuto, "auto+ssl": ProtocolAuto, "auto+nio+ssl": ProtocolAuto,
	"stomp": ProtocolSTOMP, "stomp+nio": ProtocolSTOMP, "stomp+ssl": ProtocolSTOMP, "stomp+nio+ssl": ProtocolSTOMP,
	"ws": ProtocolWebSocket, "wss": ProtocolWebSocket,
}

// parse also returns the names of the options that it did not use.
func (c TransportConnector) parse(limits Limits) (Listener, []string, error) {
	scheme, addr, query, err := splitURI(c.URI)
	if err != nil {
		return Listener{}, nil, err
	}
	protocol, ok := listenerSchemes[scheme]
	if !ok {
		return Listener{}, nil, fmt.Errorf("unknown scheme %q; use tcp, ssl, stomp, stomp+ssl, ws or wss", scheme)
	}
	l := Listener{
		Name: c.Name, Scheme: scheme, Protocol: protocol, Addr: addr, TLS: isTLS(scheme),
		AllowLinkStealing: c.AllowLinkStealing, MaximumConnections: limits.MaxConnections,
		MaxFrameSize: limits.MaxFrameSize, HandshakeTimeout: limits.HandshakeTimeout,
		MaxInactivityDuration: 30 * time.Second, TightEncoding: true, CacheEnabled: true,
		MinTLSVersion: tls.VersionTLS12,
	}
	unused, err := applyOptions(query, l.usableOptions())
	if err == nil && (l.MaximumConnections <= 0 || l.MaxFrameSize <= 0) {
		err = fmt.Errorf("maximumConnections and wireFormat.maxFrameSize must be positive; leave them out for the defaults")
	}
	return l, unused, err
}

// usableOptions leaves out those that mean nothing with the listener's scheme.
func (l *Listener) usableOptions() map[string]any {
	options := l.options()
	maps.DeleteFunc(options, func(name string, _ any) bool {
		switch name {
		case "wantClientAuth", "enabledProtocols":
			return !l.TLS
		case "wireFormat.maxInactivityDuration", "wireFormat.tightEncodingEnabled", "wireFormat.cacheEnabled", "useInactivityMonitor":
			return l.Protocol != ProtocolAuto
		}
		return false
	})
	return options
}

// options maps the name of each URI option to where its value goes.
func (l *Listener) options() map[string]any {
	return map[string]any{
		"allowLinkStealing":                &l.AllowLinkStealing,
		"maximumConnections":               &l.MaximumConnections,
		"wireFormat.maxFrameSize":          &l.MaxFrameSize,
		"wireFormat.maxInactivityDuration": &l.MaxInactivityDuration,
		"wireFormat.tightEncodingEnabled":  &l.TightEncoding,
		"wireFormat.cacheEnabled":          &l.CacheEnabled,
		"connectAttemptTimeout":            &l.HandshakeTimeout,
		"needClientAuth":                   &l.NeedClientAuth,
		"wantClientAuth":                   &l.WantClientAuth,
		"useInactivityMonitor": func(text string) error {
			on := true
			err := parseValue(text, &on)
			if !on {
				l.MaxInactivityDuration = 0
			}
			return err
		},
		"defaultHeartBeat": func(text string) error {
			sends, wants, _ := strings.Cut(text, ",")
			if parseValue(sends, &l.DefaultHeartBeat[0]) != nil || parseValue(wants, &l.DefaultHeartBeat[1]) != nil {
				return fmt.Errorf("%q is not two times in milliseconds, such as 5000,0", text)
			}
			return nil
		},
		"enabledProtocols": func(text string) error {
			switch versions := splitList(text); {
			case slices.Contains(versions, "TLSv1.2"):
			case slices.Contains(versions, "TLSv1.3"):
				l.MinTLSVersion = tls.VersionTLS13
			default:
				return fmt.Errorf("%q names no version that is safe; add TLSv1.2 or TLSv1.3", text)
			}
			return nil
		},
	}
}

func isTLS(scheme string) bool { return scheme == "wss" || strings.HasSuffix(scheme, "ssl") }

// splitURI takes "scheme://host:port/path?query" apart. Its errors never quote
// the URI, which may hold a password.
func splitURI(uri string) (scheme, addr, query string, err error) {
	scheme, rest, ok := strings.Cut(strings.TrimSpace(uri), "://")
	if !ok {
		return "", "", "", fmt.Errorf("the URI has no scheme; write it as tcp://host:61616")
	}
	rest, query, _ = strings.Cut(rest, "?")
	addr, _, _ = strings.Cut(rest, "/")
	if strings.Contains(rest, "@") {
		return "", "", "", fmt.Errorf("the URI holds credentials; give them as userName and password instead")
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return "", "", "", fmt.Errorf("%q is not host:port; write the URI as %s://host:61616", addr, scheme)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", "", "", fmt.Errorf("%q is not a port; use a number up to 65535", port)
	}
	return strings.ToLower(scheme), net.JoinHostPort(host, port), query, nil
}
