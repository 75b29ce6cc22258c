package bridge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skeinmq/skein/demand"
	pb "github.com/skeinmq/skein/proto/bridge/v1"
	"github.com/skeinmq/skein/proto/message"
)

const (
	updatesPerFrame = 512
	creditsPerFrame = 256
	// Full destinations are looked at again after pollFull, and a little more for each of them.
	pollFull     = 20 * time.Millisecond
	pollFullEach = 100 * time.Microsecond
	// borrowFor is how long a request's temporary reply destination is believed in without news of it.
	borrowFor = 30 * time.Second
)

// receiver is the receiving end of a session with Skein.
type receiver struct {
	*session
	epoch     uint64
	temporary bool // temporary destinations cross
	audience  *demand.Audience
	opened    bool // its epoch is stored
	synced    bool
	full      []message.Destination // told that they have no room, and owed a grant
	isFull    map[message.Destination]bool
}

func newReceiver(s *session) *receiver {
	e, l := s.engine, s.link
	options := decodeOptions(l.record.GetOptions())
	options.StaticOnly = options.StaticOnly || e.self.GetSilent()
	r := &receiver{
		session: s, temporary: options.Temporary && !options.StaticOnly, isFull: map[message.Destination]bool{},
		audience: e.table.Listen(demand.Link{Peer: l.record.GetPeer().GetId(), Options: options, Allow: s.may.to(true)}),
	}
	r.epoch = s.openEpoch(func() { r.opened = true })
	return r
}

// openEpoch commits a new epoch, and tells the peer. Every transfer of an older one has been
// submitted before it or never will be, so the receipt that the peer then hears is final.
func (s *session) openEpoch(stored func()) uint64 {
	e, l := s.engine, s.link
	l.receiver.Epoch++
	opened := &pb.Opened{Epoch: l.receiver.GetEpoch(), Receipt: l.receiver.GetReceipt()}
	w := e.host.Begin()
	put(w, receiverKey+l.name, l.receiver)
	e.commit(w, func() {
		s.send(&pb.Frame{Kind: &pb.Frame_Opened{Opened: opened}})
		stored()
	})
	return opened.GetEpoch()
}

// advise tells the sender how demand has changed. It waits for the epoch's commit: a deposed
// master does not know of the newest durable subscriptions, and its resync would end their demand.
func (r *receiver) advise() {
	if !r.opened {
		return
	}
	updates := r.engine.table.Updates(r.audience)
	for len(updates) > 0 || !r.synced {
		frame, n := &pb.Demand{}, 0
		for size := 0; n < min(len(updates), updatesPerFrame) && size < partSize; n++ {
			frame.Subscriptions = append(frame.Subscriptions, encodeUpdate(updates[n]))
			size += proto.Size(frame.GetSubscriptions()[n])
		}
		if updates = updates[n:]; len(updates) == 0 && !r.synced {
			frame.Synced, r.synced = true, true
		}
		r.send(&pb.Frame{Kind: &pb.Frame_Demand{Demand: frame}})
	}
}

func (r *receiver) answer(q *pb.Question) {
	hops := 0
	if d := decodeDestination(q.GetDestination()); r.permits(d) && !r.engine.self.GetSilent() {
		hops = r.engine.table.Nearest(d, r.link.record.GetPeer().GetId())
	}
	r.send(&pb.Frame{Kind: &pb.Frame_Answer{Answer: &pb.Answer{Id: q.GetId(), Hops: uint32(hops)}}})
}

func (r *receiver) permits(d message.Destination) bool { return r.may == nil || r.may(d, true) }

// store commits a batch together with the receipt that covers it. It never waits for
// room: the sender has kept within its credit. Unless it fails, it calls done afterwards.
func (r *receiver) store(transfer *pb.Transfer, done func()) error {
	e, l := r.engine, r.link
	if transfer.GetEpoch() != r.epoch || transfer.GetFirst() != l.receiver.GetReceipt()+1 {
		return fmt.Errorf("%w: it sent transfer %d of epoch %d when %d of epoch %d was due",
			errProtocol, transfer.GetFirst(), transfer.GetEpoch(), l.receiver.GetReceipt()+1, r.epoch)
	}
	messages := make([]*message.Message, len(transfer.GetMessages()))
	for i, encoded := range transfer.GetMessages() {
		m, err := message.Decode(encoded)
		if err != nil {
			return fmt.Errorf("%w: %w", errProtocol, err)
		}
		messages[i] = m
		r.expectReply(m)
	}
	var touched []message.Destination
	now, maxHeaders, permitted := e.clock.now().UnixMilli(), e.host.Limits().MaxHeaders, false
	w := e.host.Begin()
	for i, m := range messages {
		if i == 0 || m.Destination != touched[len(touched)-1] {
			touched, permitted = append(without(touched, m.Destination), m.Destination), r.permits(m.Destination)
		}
		if numbered(m) {
			l.receiver.Receipt++
		}
		m.BrokerInTime = now
		if cause := r.refusal(m, permitted, maxHeaders); cause != "" {
			w.DeadLetter(m, cause)
		} else {
			r.place(w, m)
		}
	}
	receipt := &pb.Receipt{Batches: 1, Receipt: l.receiver.GetReceipt()}
	if receipt.GetReceipt() >= transfer.GetFirst() {
		put(w, receiverKey+l.name, l.receiver)
	}
	count := int64(len(messages))
	e.commit(w, func() {
		done()
		l.received += count
		if !r.closed {
			receipt.Credits = convertAll(touched, r.grant)
			r.send(&pb.Frame{Kind: &pb.Frame_Receipt{Receipt: receipt}})
		}
	})
	return nil
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(each T) bool { return each == item })
}

func (r *receiver) place(w Work, m *message.Message) {
	arrival := demand.Arrival{Local: true}
	if m.Destination.IsTopic() {
		arrival = r.engine.table.Split(m)
	}
	for _, onward := range arrival.Onward {
		if onward.Message == m {
			onward.Message = m.Clone() // Send takes m over
		}
		w.PutOutbox(onward.Link, onward.Message)
	}
	if arrival.Local {
		w.Send(r.link.user, m, arrival.Skip)
	}
}

// expectReply makes sure that clients hear of a temporary destination before a message that names it.
func (r *receiver) expectReply(m *message.Message) {
	e, d := r.engine, m.ReplyTo
	if !r.temporary || !d.IsTemporary() || d.IsComposite() || d.IsWildcard() {
		return
	}
	d.Name = strings.Clone(d.Name)
	if e.sending() && e.table.Borrow(d, convertAll(m.Path(), strings.Clone)) {
		e.clock.after(borrowFor, func() { e.table.GiveBack(d) })
	}
	e.applyChanges()
}

// sending reports whether any link could take a reply away from this broker.
func (e *engine) sending() bool {
	return slices.ContainsFunc(e.links, func(l *link) bool { return l.session != nil && l.session.feed != nil })
}

// room is none for a queue that the peer cannot create, so the rest of its messages wait at the
// sender. A topic keeps its credit, because its messages may only be passing through.
func (r *receiver) room(d message.Destination) int64 {
	if !r.permits(d) || (d.IsQueue() && r.engine.host.Barred(r.link.user, d)) {
		return 0
	}
	return min(max(r.engine.host.Room(d), 0), fullWindow)
}

// grant says how much room d has. If it has none, another grant follows when it has.
func (r *receiver) grant(d message.Destination) *pb.Credit {
	d.Name = strings.Clone(d.Name)
	room := r.room(d)
	if room == 0 && !r.isFull[d] {
		if len(r.full) == 0 {
			r.engine.clock.after(pollFull, r.poll)
		}
		r.full, r.isFull[d] = append(r.full, d), true
	}
	return &pb.Credit{Destination: encodeDestination(d), Bytes: uint64(room)}
}

func (r *receiver) poll() {
	if r.closed {
		return
	}
	var credits []*pb.Credit
	r.full = slices.DeleteFunc(r.full, func(d message.Destination) bool {
		room := r.room(d)
		if room > 0 {
			delete(r.isFull, d)
			credits = append(credits, &pb.Credit{Destination: encodeDestination(d), Bytes: uint64(room)})
		}
		return room > 0
	})
	for some := range slices.Chunk(credits, creditsPerFrame) {
		r.send(&pb.Frame{Kind: &pb.Frame_Receipt{Receipt: &pb.Receipt{Credits: some}}})
	}
	if len(r.full) > 0 {
		r.engine.clock.after(pollFull+time.Duration(len(r.full))*pollFullEach, r.poll)
	}
}
