package bridge

import (
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skeinmq/skein/demand"
	pb "github.com/skeinmq/skein/proto/bridge/v1"
	"github.com/skeinmq/skein/proto/message"
)

// The first byte of a record's key. The link's name follows, and for a kept route its key.
const (
	linkKey     = "l"
	senderKey   = "s"
	receiverKey = "r"
	keptKey     = "k"
	separator   = "\x00"
)

// link is what lasts between two brokers from one session to the next. The engine's
// goroutine owns it. Its records run ahead of the store by the commits in flight.
type link struct {
	name     string
	record   *pb.LinkRecord
	sender   *pb.SenderRecord
	receiver *pb.ReceiverRecord
	dropped  uint64 // the hold has been told to drop up to here

	session        *session // nil while it is down
	user           User     // of the latest session
	since          time.Time
	lastError      error
	retired        bool // its connector has been removed
	sent, received int64
}

func newLink(name string) *link {
	return &link{name: name, record: &pb.LinkRecord{}, sender: &pb.SenderRecord{}, receiver: &pb.ReceiverRecord{}}
}

// linkName names a link by the peer, the connector and the side that dials. ActiveMQ
// takes a new ID at each start, so its name stands in.
func linkName(r *pb.LinkRecord) string {
	side, peer := "in", r.GetPeer().GetId()
	if r.GetDialled() {
		side = "out"
	}
	if r.GetForeign() {
		peer = "activemq:" + r.GetPeer().GetName()
	}
	return strings.ReplaceAll(r.GetConnector()+"/"+side+"/"+peer, separator, " ")
}

// shortID is what an operator types.
func shortID(name string) string {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name))
	return fmt.Sprintf("%010x", h.Sum64()>>24)
}

func (l *link) sends() bool    { return l.record.GetDialled() || l.record.GetDuplex() }
func (l *link) receives() bool { return !l.record.GetDialled() || l.record.GetDuplex() }

func (l *link) inDoubt() int64 { return int64(l.sender.GetSent() - l.sender.GetConfirmed()) }

// route describes the sending end to the demand table.
func (l *link) route(may Permit) demand.Link {
	options := decodeOptions(l.record.GetOptions())
	options.StaticOnly = options.StaticOnly || l.record.GetPeer().GetSilent()
	return demand.Link{Name: l.name, Peer: l.record.GetPeer().GetId(), Options: options, Allow: may.to(false)}
}

func (l *link) info() LinkInfo {
	r := l.record
	return LinkInfo{
		Name: l.name, Connector: r.GetConnector(), Address: r.GetAddress(), Dialled: r.GetDialled(),
		Prefetch: decodeOptions(r.GetOptions()).Prefetch, User: l.user,
		Peer: message.BrokerInfo{
			ID: r.GetPeer().GetId(), Name: r.GetPeer().GetName(), URL: r.GetPeer().GetUrl(),
			Network: true, Duplex: r.GetDuplex(),
		},
	}
}

func put(w Work, key string, record proto.Message) {
	value, _ := proto.Marshal(record) // it fails only on text that is checked, and none is
	w.PutRecord(key, value)
}

func keptRecordKey(link string, key demand.Key) string {
	if key.Scope != "" {
		key.ID += separator + key.Scope
	}
	return keptKey + link + separator + key.Origin + separator + key.ID
}

// restore reads the links and their durable demand back from the store.
func (e *engine) restore() error {
	records, err := e.host.Records()
	if err != nil {
		return fmt.Errorf("read the bridges' records: %w", err)
	}
	kept := map[*link][]demand.Subscription{}
	for _, r := range records {
		if r.Key == "" {
			continue
		}
		name, _, _ := strings.Cut(r.Key[1:], separator)
		l := e.link(name)
		switch r.Key[:1] {
		case linkKey:
			err = proto.Unmarshal(r.Value, l.record)
		case senderKey:
			err = proto.Unmarshal(r.Value, l.sender)
		case receiverKey:
			err = proto.Unmarshal(r.Value, l.receiver)
		case keptKey:
			var s pb.Subscription
			var u demand.Update
			if err = proto.Unmarshal(r.Value, &s); err == nil {
				u, err = decodeUpdate(&s)
			}
			kept[l] = append(kept[l], u.Subscription)
		}
		if err != nil {
			return fmt.Errorf("a record of the bridge %s is damaged: %w; restore this broker from a backup", name, err)
		}
	}
	for _, l := range e.links {
		l.dropped = l.sender.GetConfirmed()
		if l.sends() {
			e.table.Restore(l.route(nil), kept[l])
		}
	}
	return nil
}
