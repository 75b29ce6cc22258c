package config

import (
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/internal/selector"
)

// Validate reports every reason why the broker cannot run. It reads no file,
// and leaves forwarding cycles to node.Check.
func (b *Broker) Validate() error {
	var all []error
	b.validate(func(_ place, err error) { all = append(all, err) })
	return errors.Join(all...)
}

// place names a setting of the broker, or an item of one that is a list, so
// that a reader can find its line.
type place struct {
	setting string
	index   int
}

type reportFunc func(place, error)

func (b *Broker) validate(report reportFunc) {
	if b.BrokerName == "" {
		report(place{"brokerName", 0}, errors.New("brokerName is empty; give the broker a name"))
	}
	limits := reflect.ValueOf(b.Limits)
	for i := range limits.NumField() {
		if limits.Field(i).Int() <= 0 {
			report(place{"limits", 0}, fmt.Errorf("limits: %s must be positive", limits.Type().Field(i).Tag.Get("config")))
		}
	}
	b.validateTransports(report)
	b.validateNetwork(report)
	b.validateDestinations(report)
	b.validateSecurity(report)
}

func (b *Broker) validateTransports(report reportFunc) {
	names := map[string]bool{}
	var addrs []string
	for i, c := range b.TransportConnectors {
		fail := func(err error) {
			report(place{"transportConnectors", i}, fmt.Errorf("transportConnector %q: %w", c.Name, err))
		}
		l, _, err := c.parse(b.Limits)
		switch {
		case err != nil:
			fail(err)
		case names[c.Name] && c.Name != "":
			fail(errors.New("the name is used twice; give each connector its own"))
		case slices.ContainsFunc(addrs, func(addr string) bool { return samePort(addr, l.Addr) }):
			fail(fmt.Errorf("%s is used twice; give each connector its own port", l.Addr))
		case l.TLS && (b.SSLContext == nil || b.SSLContext.KeyStore == ""):
			fail(errors.New("TLS needs a certificate; add an sslContext with a keyStore"))
		case l.TLS && (l.NeedClientAuth || l.WantClientAuth) && b.SSLContext.TrustStore == "":
			fail(errors.New("client certificates need an authority; add a trustStore to the sslContext"))
		case !l.TLS && l.NeedClientAuth:
			fail(errors.New("needClientAuth needs TLS; use the scheme ssl, stomp+ssl or wss"))
		}
		names[c.Name], addrs = true, append(addrs, l.Addr)
	}
}

// samePort reports whether listening on one address rules out the other.
func samePort(a, b string) bool {
	hostA, portA, _ := net.SplitHostPort(a)
	hostB, portB, _ := net.SplitHostPort(b)
	everywhere := func(host string) bool { return host == "" || host == "0.0.0.0" || host == "::" }
	return portA == portB && portA != "0" && (hostA == hostB || everywhere(hostA) || everywhere(hostB))
}

func (b *Broker) validateNetwork(report reportFunc) {
	names := map[string]bool{}
	for i := range b.NetworkConnectors {
		c, at := &b.NetworkConnectors[i], place{"networkConnectors", i}
		fail := func(err error) { report(at, fmt.Errorf("networkConnector %q: %w", c.Name, err)) }
		if _, err := c.Discovery(); err != nil {
			report(at, err)
		}
		if c.Name == "" || names[c.Name] {
			fail(errors.New("the name is empty or used twice; give each connector its own"))
		}
		names[c.Name] = true
		if c.MessageTTL < -1 || c.ConsumerTTL < -1 {
			fail(errors.New("a TTL is a number of hops, or -1 for any number"))
		}
		if c.PrefetchSize < 1 {
			fail(errors.New("prefetchSize must be at least 1"))
		}
		for _, list := range [][]Destination{c.DynamicallyIncludedDestinations, c.StaticallyIncludedDestinations, c.ExcludedDestinations} {
			for _, d := range list {
				if err := b.checkName(d.Name); err != nil {
					fail(err)
				}
			}
		}
	}
}

func (b *Broker) validateDestinations(report reportFunc) {
	for i, d := range b.Destinations {
		if err := b.checkName(d.Name); err != nil {
			report(place{"destinations", i}, fmt.Errorf("destinations: %w", err))
		}
	}
	for i := range b.Policies {
		if s := b.Policies[i].DeadLetter; s.Kind == DeadLetterShared && s.DeadLetterQueue == "" {
			report(place{"destinationPolicy", i}, errors.New("policyEntry: deadLetterQueue is empty; name a queue"))
		}
	}
	for i, v := range b.VirtualDestinations {
		if err := b.checkVirtual(v); err != nil {
			report(place{"virtualDestinations", i}, fmt.Errorf("%s %q: %w", v.Kind, v.Name, err))
		}
	}
}

func (b *Broker) checkVirtual(v VirtualDestination) error {
	if err := b.checkName(v.Name); err != nil {
		return err
	}
	switch {
	case v.Kind == VirtualTopic:
		return nil
	case v.Kind != CompositeQueue && v.Kind != CompositeTopic:
		return errors.New("unknown kind; use compositeQueue, compositeTopic or virtualTopic")
	case len(v.ForwardTo) == 0:
		return errors.New("forwardTo is empty; name at least one queue or topic")
	case len(v.ForwardTo) > b.Limits.MaxCompositeMembers:
		return fmt.Errorf("more than %d members; raise maxCompositeMembers", b.Limits.MaxCompositeMembers)
	}
	for _, member := range v.ForwardTo {
		if err := b.checkName(member.Name); err != nil {
			return fmt.Errorf("forwardTo: %w", err)
		}
		if _, err := selector.CompileWithin(member.Selector, b.Limits.MaxSelectorLength, b.Limits.MaxSelectorDepth); err != nil {
			return fmt.Errorf("the filter of %s: %w", member.Destination, err)
		}
	}
	return nil
}

func (b *Broker) checkName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("a destination's name is empty; name it")
	case len(name) > b.Limits.MaxDestinationNameLength:
		return fmt.Errorf("a destination's name is over %d bytes; raise maxDestinationNameLength", b.Limits.MaxDestinationNameLength)
	}
	return nil
}

func (b *Broker) validateSecurity(report reportFunc) {
	if b.Admin.TLS && (b.SSLContext == nil || b.SSLContext.KeyStore == "") {
		report(place{"admin", 0}, errors.New("admin: TLS needs a certificate; add an sslContext with a keyStore"))
	}
	if b.Authentication != nil {
		names := map[string]bool{}
		for i, u := range b.Authentication.Users {
			if u.Username == "" || names[u.Username] {
				report(place{"users", i}, fmt.Errorf("user %q: the username is empty or used twice; give each user its own", u.Username))
			} else if u.Password == "" {
				report(place{"users", i}, fmt.Errorf("user %q: the password is empty; set one, or use anonymousAccessAllowed", u.Username))
			}
			names[u.Username] = true
		}
	}
	if b.Authorization == nil {
		return
	}
	if b.Authentication == nil {
		report(place{"authorizationPlugin", 0}, errors.New("authorization without authentication would refuse everybody; add users"))
	}
	for i, e := range b.Authorization.Entries {
		if e.Queue == "" && e.Topic == "" {
			report(place{"authorizationEntries", i}, errors.New("authorizationEntry names no destination; add queue or topic"))
		}
	}
}
