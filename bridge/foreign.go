package bridge

import (
	"slices"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/demand"
	pb "github.com/skeinmq/skein/proto/bridge/v1"
	"github.com/skeinmq/skein/proto/message"
)

// ForeignLink is the sending end of a link to ActiveMQ. A message leaves its queue once
// the peer has confirmed it, so it crosses at least once. What ActiveMQ sends comes in as
// a client's messages do. The methods are safe for concurrent use, and never block.
type ForeignLink struct {
	session *session
	outlet  Outlet

	// The rest belongs to the engine's goroutine.
	consumers   map[foreignConsumer][]demand.Key
	unconfirmed []*[]taken
}

type foreignConsumer struct {
	id      message.ConsumerID
	virtual bool
}

func (e *engine) attach(peer message.BrokerInfo, c *Connector, dialled bool, address string, may Permit, out Outlet) (*ForeignLink, error) {
	s, err := e.begin(&pb.LinkRecord{
		Peer: &pb.Broker{Id: peer.ID, Name: peer.Name, Url: peer.URL}, Connector: c.Name, Dialled: dialled,
		Duplex: c.Duplex || !dialled, Options: encodeOptions(&c.Options), Address: address, Foreign: true,
	}, may, out.Close)
	if err != nil {
		return nil, err
	}
	f := &ForeignLink{session: s, outlet: out, consumers: map[foreignConsumer][]demand.Key{}}
	s.startFeed(foreignShipper{f}, fullWindow)
	s.up()
	return f, nil
}

func (f *ForeignLink) post(do func()) {
	f.session.engine.clock.post(func() {
		if !f.session.closed {
			do()
		}
	})
}

// Close ends the link. Messages that are unconfirmed go back to their queues.
func (f *ForeignLink) Close(cause error) { f.post(func() { f.session.close(cause) }) }

// Advise takes what one of the peer's advisories describes: a ConsumerInfo, a RemoveInfo or
// a DestinationInfo. virtual is set if it came on a VirtualDestination.Consumer topic.
func (f *ForeignLink) Advise(data message.Data, virtual bool) {
	f.post(func() {
		switch info := data.(type) {
		case *message.ConsumerInfo:
			f.addConsumer(info, virtual)
		case *message.RemoveInfo:
			f.remove(info, virtual)
		case *message.DestinationInfo:
			if info.Destination.IsTemporary() {
				s := f.subscription("temporary "+info.Destination.String(), info.Destination, info.BrokerPath)
				s.Exists = true
				f.apply(demand.Update{Subscription: s, Withdrawn: info.Removed})
			}
		}
	})
}

// Durables takes all of the peer's durable subscriptions. Durable demand for any other ends.
func (f *ForeignLink) Durables(all []*message.ConsumerInfo) {
	f.post(func() {
		for _, info := range all {
			for _, s := range f.subscriptions(info, false) {
				s.Kept = true
				f.apply(demand.Update{Subscription: s})
			}
		}
		f.session.engine.table.Synced(f.session.link.name)
	})
}

func (f *ForeignLink) apply(u demand.Update) { f.session.engine.table.Apply(f.session.link.name, u) }

func (f *ForeignLink) withdraw(key demand.Key) {
	f.apply(demand.Update{Subscription: demand.Subscription{Key: key}, Withdrawn: true})
}

// subscription gives the peer as the origin even of demand from beyond it: one of its
// conduits may stand for consumers at many brokers, and only it knows the way to them.
func (f *ForeignLink) subscription(id string, d message.Destination, path []string) demand.Subscription {
	peer := f.session.link.record.GetPeer()
	d.Name = strings.Clone(d.Name)
	return demand.Remote(demand.Key{Origin: "activemq:" + peer.GetName(), ID: id}, d, append(convertAll(path, strings.Clone), peer.GetId()))
}

// DurableID returns what the IDs of a durable subscription begin with.
func DurableID(clientID, name string) string {
	return "durable " + strconv.Quote(clientID) + strconv.Quote(name)
}

func (f *ForeignLink) subscriptions(info *message.ConsumerInfo, virtual bool) []demand.Subscription {
	id := "consumer " + info.ID.String() + " "
	if virtual {
		id = "virtual " + id
	} else if info.SubscriptionName != "" {
		id = DurableID(info.ClientID, info.SubscriptionName)
	}
	members, err := info.Destination.Members()
	if err != nil || info.Browser {
		return nil
	}
	var subscriptions []demand.Subscription
	for i, d := range members {
		if !d.IsZero() && !d.IsAdvisory() {
			s := f.subscription(id+strconv.Itoa(i), d, info.BrokerPath)
			s.Selector, s.Virtual = strings.Clone(info.Selector), virtual
			subscriptions = append(subscriptions, s)
		}
	}
	return subscriptions
}

func (f *ForeignLink) addConsumer(info *message.ConsumerInfo, virtual bool) {
	var keys []demand.Key
	for _, s := range f.subscriptions(info, virtual) {
		keys = append(keys, s.Key)
		f.apply(demand.Update{Subscription: s})
		if s.Kept = info.SubscriptionName != "" && !virtual && s.Destination.Kind == message.Topic; s.Kept {
			f.apply(demand.Update{Subscription: s})
		}
	}
	f.consumers[foreignConsumer{info.ID, virtual}] = keys
}

func (f *ForeignLink) remove(info *message.RemoveInfo, virtual bool) {
	consumer := foreignConsumer{info.Consumer, virtual}
	for _, key := range f.consumers[consumer] {
		f.withdraw(key)
	}
	delete(f.consumers, consumer)
	if info.Subscription.Name == "" {
		return
	}
	for _, key := range f.session.engine.table.Kept(f.session.link.name) {
		if strings.HasPrefix(key.ID, DurableID(info.Subscription.ClientID, info.Subscription.Name)) {
			f.withdraw(key)
			key.Kept = false
			f.withdraw(key)
		}
	}
}

// foreignShipper keeps the shipper's methods out of what ForeignLink offers.
type foreignShipper struct{ *ForeignLink }

func (f foreignShipper) busy() bool { return false }

func (f foreignShipper) ship(batch []taken) {
	s := f.session
	messages := make([]*message.Message, 0, len(batch))
	for _, t := range batch {
		if !s.feed.forbidden(t) {
			route, leaving := s.engine.table.Depart(t.from.demand, t.Message), t.Message.Clone()
			route.Targets, leaving.Route = nil, &route
			messages = append(messages, leaving)
		}
	}
	f.unconfirmed = append(f.unconfirmed, &batch)
	if len(messages) == 0 {
		f.confirm(&batch)
		return
	}
	f.outlet.Send(messages, func(err error) {
		if err != nil {
			f.Close(err)
			return
		}
		f.post(func() { f.confirm(&batch) })
	})
}

func (f foreignShipper) confirm(batch *[]taken) {
	s, i := f.session, slices.Index(f.unconfirmed, batch)
	if i < 0 {
		return
	}
	f.unconfirmed = slices.Delete(f.unconfirmed, i, i+1)
	costs := costsOf(*batch)
	w := s.engine.host.Begin()
	for _, t := range *batch {
		w.Ack(t.Parcel)
	}
	s.link.sent += int64(len(*batch))
	s.engine.commit(w, func() { s.feed.credit(costs, nil) })
}

func (f foreignShipper) abandon() {
	for _, batch := range f.unconfirmed {
		f.session.feed.release(*batch)
	}
	f.unconfirmed = nil
}
