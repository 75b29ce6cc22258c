package admin

import (
	"strings"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

// This file turns the broker's snapshots and errors into the API's.

func convert[From, To any](from []From, each func(From) To) []To {
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = each(item)
	}
	return to
}

func (t *term) destinations() []adminapi.Destination {
	return convert(t.Broker.Destinations(), destinationOf)
}

func destinationOf(v broker.DestinationView) adminapi.Destination {
	return adminapi.Destination{
		Destination: v.Destination.String(), Kind: v.Destination.Kind.String(), Name: v.Destination.Name,
		Depth: v.Depth, Bytes: v.Bytes, InFlight: v.InFlight,
		Enqueued: v.Enqueued, Dequeued: v.Dequeued, Expired: v.Expired, DeadLettered: v.DeadLettered,
		Consumers: v.Consumers, Producers: v.Producers, Full: v.HeldSends > 0, DeadLetter: v.DeadLetter,
	}
}

func (t *term) consumers(of message.Destination) []adminapi.Consumer {
	return convert(t.Broker.Consumers(of), func(v broker.ConsumerView) adminapi.Consumer {
		info := v.Info
		return adminapi.Consumer{
			ID: info.ID.String(), Connection: info.ID.Connection, ClientID: info.ClientID,
			Destination: info.Destination.String(), Selector: info.Selector, Subscription: info.SubscriptionName,
			Prefetch: v.Prefetch, InFlight: v.InFlight, Pending: v.Pending, Delivered: v.Dispatched, Acknowledged: v.Acknowledged,
			Priority: int(info.Priority), Exclusive: info.Exclusive, Browser: info.Browser, Network: info.NetworkSubscription,
			Stall: string(v.Stall),
		}
	})
}

func (t *term) subscriptions() []adminapi.Subscription {
	return convert(t.Broker.Subscriptions(), func(v broker.SubscriptionView) adminapi.Subscription {
		return adminapi.Subscription{
			ClientID: v.Key.ClientID, Name: v.Key.Name, Destination: v.Topic.String(), Selector: v.Selector,
			Active: v.Consumers > 0, Depth: v.Depth, Enqueued: v.Enqueued, Dequeued: v.Dequeued,
		}
	})
}

func (t *term) connections() []adminapi.Connection {
	return convert(t.Broker.Connections(), func(v broker.ConnectionView) adminapi.Connection {
		return adminapi.Connection{
			ID: v.Info.ID, ClientID: v.Info.ClientID, User: v.Info.UserName, Protocol: v.Protocol,
			Address: strings.TrimPrefix(v.Info.ClientIP, "tcp://"), Since: v.Since, Consumers: v.Consumers, Producers: v.Producers,
		}
	})
}

// usage is the part of the totals that cannot be summed from the lists.
func (t *term) usage() adminapi.Totals {
	v := t.Broker.Totals()
	return adminapi.Totals{
		Scheduled: int64(v.Scheduled), PreparedXA: v.Prepared,
		Memory: adminapi.Usage{Used: v.MemoryUsed, Limit: v.MemoryLimit},
		Store:  adminapi.Usage{Used: v.StoreUsed, Limit: v.StoreLimit},
		Temp:   adminapi.Usage{Used: v.TempUsed, Limit: v.TempLimit},
	}
}

var brokerCodes = []errorCode{
	{broker.ErrClosed, adminapi.CodeUnavailable},
	{broker.ErrInvalidDestination, adminapi.CodeInvalid},
	{broker.ErrInvalidSelector, adminapi.CodeInvalid},
	{broker.ErrInvalidMessage, adminapi.CodeInvalid},
	{broker.ErrDenied, adminapi.CodeForbidden},
	{broker.ErrNoSpace, adminapi.CodeConflict},
	{broker.ErrLimit, adminapi.CodeConflict},
	{broker.ErrInUse, adminapi.CodeConflict},
	{broker.ErrIllegalState, adminapi.CodeInvalid},
}
