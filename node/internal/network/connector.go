package network

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/skeinmq/skein/bridge"
	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/gossip"
	"github.com/skeinmq/skein/proto/message"
)

// The limits of an address that gossip has found, which has no URI to set them in.
const (
	gossipIdle    = 30 * time.Second
	gossipTimeout = 5 * time.Second
)

// Check reports why a node, with or without gossip, cannot run the configuration's network connectors.
func Check(cfg *config.Broker, hasGossip bool) error {
	_, err := connectors(cfg, hasGossip)
	return err
}

func connectors(cfg *config.Broker, hasGossip bool) ([]bridge.Connector, error) {
	var all []bridge.Connector
	for i := range cfg.NetworkConnectors {
		c := &cfg.NetworkConnectors[i]
		discovery, err := c.Discovery()
		if err != nil {
			return nil, err
		}
		if discovery.Kind != config.DiscoveryStatic && !hasGossip {
			return nil, fmt.Errorf("networkConnector %q: %s:// finds brokers through gossip, and this node has none; start it with "+
				"--gossip ADDR and --join ADDR, or list the brokers with static:(tcp://host:61616,...)", c.Name, discovery.Kind)
		}
		all = append(all, connector(c, discovery))
	}
	return all, nil
}

func connector(c *config.NetworkConnector, discovery config.Discovery) bridge.Connector {
	converted := bridge.Connector{
		Name: c.Name, Duplex: c.Duplex, UserName: c.UserName, Password: string(c.Password),
		Compress: c.UseCompression, SyncDurable: c.SyncDurableSubs, Gossip: discovery.Kind != config.DiscoveryStatic,
		Backoff: bridge.Backoff{Initial: discovery.InitialReconnectDelay, Max: discovery.MaxReconnectDelay, Multiplier: discovery.BackOffMultiplier},
		Options: demand.Options{
			MessageTTL: c.MessageTTL, ConsumerTTL: c.ConsumerTTL, Conduit: c.ConduitSubscriptions,
			DecreasePriority: c.DecreaseNetworkConsumerPriority, PriorityBase: c.ConsumerPriorityBase,
			DynamicOnly: c.DynamicOnly, StaticOnly: c.StaticBridge, Temporary: c.BridgeTempDestinations,
			VirtualDemand: c.UseVirtualDestSubs, Prefetch: c.PrefetchSize,
			Included: destinations(c.DynamicallyIncludedDestinations),
			Static:   destinations(c.StaticallyIncludedDestinations),
			Excluded: destinations(c.ExcludedDestinations),
		},
	}
	for _, peer := range discovery.Peers {
		var addresses []bridge.Address
		for _, e := range peer {
			addresses = append(addresses, bridge.Address{
				HostPort: e.Addr, TLS: e.TLS, VerifyHostName: e.VerifyHostName, Idle: e.MaxInactivityDuration, Timeout: e.ConnectionTimeout,
			})
		}
		converted.Peers = append(converted.Peers, addresses)
	}
	return converted
}

func destinations(list []config.Destination) []message.Destination {
	var converted []message.Destination
	for _, d := range list {
		kind := message.Queue
		switch {
		case d.Temporary && d.Topic:
			kind = message.TempTopic
		case d.Temporary:
			kind = message.TempQueue
		case d.Topic:
			kind = message.Topic
		}
		converted = append(converted, message.Destination{Kind: kind, Name: d.Name})
	}
	return converted
}

// members returns the brokers that have a master, with the addresses that gossip has for them.
func members(brokers []gossip.Broker) []bridge.Member {
	var all []bridge.Member
	for _, b := range brokers {
		if !b.HasMaster {
			continue
		}
		member := bridge.Member{ID: b.ID}
		for _, raw := range b.URLs {
			if u, err := url.Parse(raw); err == nil {
				member.Addresses = append(member.Addresses, bridge.Address{
					HostPort: u.Host, TLS: strings.Contains(u.Scheme, "ssl"), VerifyHostName: true, Idle: gossipIdle, Timeout: gossipTimeout,
				})
			}
		}
		all = append(all, member)
	}
	return all
}
