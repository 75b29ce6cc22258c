package network

import (
	"crypto/rand"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/bridge"
	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/advisory"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/message"
)

// host is the broker as bridges see it.
type host struct {
	broker     *broker.Broker
	advisor    *advisory.Advisor
	log        *slog.Logger
	connection string // in the IDs of taps; unique to this term
	config     atomic.Pointer[config.Broker]

	// The rest belongs to the bridges' goroutine.
	taps      int64
	announced map[string]func()
}

func newHost(b *broker.Broker, advisor *advisory.Advisor, log *slog.Logger) *host {
	h := &host{broker: b, advisor: advisor, log: log, connection: "ID:bridge-" + rand.Text(), announced: map[string]func(){}}
	h.config.Store(b.Config())
	return h
}

func (h *host) TapDemand(d *demand.Demand, link bridge.LinkInfo, t bridge.Tapper) (bridge.Tap, error) {
	info := h.consumer(link)
	info.Destination, info.Selector, info.Priority, info.BrokerPath = d.Destination, d.Selector, d.Priority, d.Path
	return h.tap(link, info, "", t)
}

func (h *host) TapOutbox(link bridge.LinkInfo, t bridge.Tapper) (bridge.Tap, error) {
	return h.tap(link, h.consumer(link), link.Name, t)
}

func (h *host) consumer(link bridge.LinkInfo) *message.ConsumerInfo {
	h.taps++
	return &message.ConsumerInfo{
		ID:       message.ConsumerID{Connection: h.connection, Session: 1, Value: h.taps},
		ClientID: link.Connector + "_" + link.Peer.Name + "_inbound_" + h.config.Load().BrokerName,
		Prefetch: int32(link.Prefetch), DispatchAsync: true, NetworkSubscription: true,
	}
}

func (h *host) tap(link bridge.LinkInfo, info *message.ConsumerInfo, outbox string, t bridge.Tapper) (bridge.Tap, error) {
	tap, err := h.broker.Tap(principal(link.User), info, outbox, tapper{t})
	if err != nil {
		return nil, err
	}
	return tap, nil
}

type tapper struct{ bridge.Tapper }

func (t tapper) Deliver(p broker.Parcel) {
	m := p.Message
	if p.Redeliveries != m.Redeliveries { // failed deliveries count at the next broker too
		m = m.Clone()
		m.Redeliveries = p.Redeliveries
	}
	t.Tapper.Deliver(bridge.Parcel{Message: m, Handle: p})
}

func parcel(p bridge.Parcel) broker.Parcel {
	handle, _ := p.Handle.(broker.Parcel)
	return handle
}

func (h *host) Release(parcels []bridge.Parcel) {
	handles := make([]broker.Parcel, len(parcels))
	for i, p := range parcels {
		handles[i] = parcel(p)
	}
	h.broker.Release(handles)
}

func (h *host) Outboxes(link string) []message.Destination {
	var topics []message.Destination
	for _, outbox := range h.broker.Outboxes(link) {
		topics = append(topics, outbox.Destination)
	}
	return topics
}

func (h *host) DropOutbox(link string, topic message.Destination, onlyIfEmpty bool) {
	h.broker.DropOutbox(link, topic, onlyIfEmpty)
}

func (h *host) Begin() bridge.Work { return work{h.broker.NewWork()} }

func (h *host) Records() ([]bridge.Record, error) {
	stored, err := h.broker.Records(broker.TableBridge, nil)
	records := make([]bridge.Record, len(stored))
	for i, r := range stored {
		records[i] = bridge.Record{Key: string(r.Key), Value: r.Value}
	}
	return records, err
}

func (h *host) Room(d message.Destination) int64 { return h.broker.Room(d) }

func (h *host) Barred(user bridge.User, d message.Destination) bool {
	return h.broker.Barred(principal(user), d)
}

func principal(user bridge.User) *broker.Principal {
	who, _ := user.(*broker.Principal)
	return who
}

func (h *host) Limits() bridge.Limits {
	limits := &h.config.Load().Limits
	return bridge.Limits{MaxFrameSize: int(limits.MaxFrameSize), MaxHeaders: limits.MaxHeaders}
}

// Mirror names the connection that owns d, which clients put before the last colon of its
// name, so that only that one can take d over if it fails over to this broker. Its path
// is never empty: that is how its advisories are told from those of this broker's own.
func (h *host) Mirror(d message.Destination, path []string) {
	owner := h.connection
	if colon := strings.LastIndexByte(d.Name, ':'); colon > 0 {
		owner = d.Name[:colon]
	}
	if len(path) == 0 {
		path = []string{h.broker.ID()}
	}
	if err := h.broker.MirrorTemp(message.DestinationInfo{Connection: owner, Destination: d, BrokerPath: path}); err != nil {
		h.log.Warn("a temporary destination of another broker cannot be mirrored", "destination", d.String(), "error", err)
	}
}

func (h *host) Unmirror(d message.Destination) { h.broker.UnmirrorTemp(d) }

func (h *host) Selector(text string) (func(*message.Message) bool, error) {
	compiled, err := selector.Compile(text)
	if err != nil {
		return nil, err
	}
	return compiled.Matches, nil
}

func (h *host) Replay(queue message.Destination) (allowed bool, delay time.Duration) {
	policy := h.config.Load().QueuePolicy(queue.Name).Replay
	return policy.ReplayWhenNoConsumers, policy.ReplayDelay
}

func (h *host) Announce(link bridge.LinkInfo, started bool) {
	if stopped := h.announced[link.Name]; stopped != nil {
		delete(h.announced, link.Name)
		stopped()
	}
	if started {
		h.announced[link.Name] = h.advisor.BridgeStarted(advisory.Bridge{Remote: link.Peer, Address: link.Address, CreatedByDuplex: !link.Dialled})
	}
}

// work is a broker.Work with bridges' parcels and keys.
type work struct{ *broker.Work }

func (w work) Ack(p bridge.Parcel)                              { w.Work.Ack(parcel(p)) }
func (w work) Park(link string, number uint64, p bridge.Parcel) { w.Work.Park(link, number, parcel(p)) }
func (w work) DeleteRecord(key string)                          { w.Work.DeleteRecord(broker.TableBridge, []byte(key)) }

func (w work) Send(user bridge.User, m *message.Message, skip []message.Destination) {
	w.Work.Send(principal(user), m, skip)
}

func (w work) PutRecord(key string, value []byte) {
	w.Work.PutRecord(broker.TableBridge, []byte(key), value)
}
