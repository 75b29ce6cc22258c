package bridge

import (
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/demand"
	pb "github.com/skeinmq/skein/proto/bridge/v1"
	"github.com/skeinmq/skein/proto/message"
)

const (
	// dropDelay is how long confirmed transfers wait to be dropped with the next batch,
	// before they get a commit of their own. Nothing else waits for it.
	dropDelay = 20 * time.Millisecond
	// maxSubscriptions bounds what peers can make a broker remember.
	maxSubscriptions = 4 << 20
)

// errHalted ends a session whose two ends disagree about what has crossed.
var errHalted = errors.New("the bridge is halted")

// sender is the sending end of a session with Skein.
type sender struct {
	*session
	epoch       uint64 // 0 until the receiver has opened one
	committing  int
	unconfirmed []shipment // oldest first; the last committing of them are not yet sent
	dropDue     bool
}

type shipment struct {
	costs []cost
	count int
	last  uint64 // the receipt that confirms it
}

// numbered reports whether a message crosses exactly once. The rest cross at most once,
// and cost neither end a write to disk.
func numbered(m *message.Message) bool { return m.Persistent && !m.Destination.IsTemporary() }

// resync takes the receiver's new epoch. Nothing is drawn until the hold's settlement is
// committed, which also proves that this node is still the master.
func (s *sender) resync(opened *pb.Opened) error {
	if s.epoch != 0 || opened.GetEpoch() == 0 {
		return fmt.Errorf("%w: it opened a second epoch, or none", errProtocol)
	}
	s.epoch = opened.GetEpoch()
	return s.settleHold(opened.GetReceipt(), func() {
		if !s.closed {
			s.up()
		}
	})
}

// settleHold settles the hold against the receiver's receipt: what it covers has crossed,
// and the rest never will, because the epoch that carried it is over.
func (s *session) settleHold(receipt uint64, stored func()) error {
	e, l := s.engine, s.link
	if l.sender.GetAgreed() && (receipt < l.sender.GetConfirmed() || receipt > l.sender.GetSent()) {
		err := fmt.Errorf("%w: %s has stored transfers up to %d, but this broker has sent %d and seen %d confirmed, so one of them "+
			"runs on an old copy of its data; to go on at the risk of duplicates, run `skein bridges release %s`",
			errHalted, l.record.GetPeer().GetName(), receipt, l.sender.GetSent(), l.sender.GetConfirmed(), shortID(l.name))
		if !errors.Is(l.lastError, errHalted) {
			e.log.Error("bridge halted", "connector", l.record.GetConnector(), "error", err)
		}
		return err
	}
	w := e.host.Begin()
	w.Drop(l.name, receipt)
	w.Return(l.name)
	l.sender, l.dropped = &pb.SenderRecord{Confirmed: receipt, Sent: receipt, Agreed: true}, receipt
	put(w, senderKey+l.name, l.sender)
	e.commit(w, stored)
	return nil
}

func (s *sender) learn(frame *pb.Demand) error {
	updates := make([]demand.Update, len(frame.GetSubscriptions()))
	for i, subscription := range frame.GetSubscriptions() {
		var err error
		if updates[i], err = decodeUpdate(subscription); err != nil {
			return err
		}
	}
	table := s.engine.table
	if table.Len() > maxSubscriptions {
		return fmt.Errorf("the network has more than %d subscriptions; lower consumerTTL, or list the destinations that cross", maxSubscriptions)
	}
	table.Apply(s.link.name, updates...)
	if frame.GetSynced() {
		table.Synced(s.link.name)
	}
	return nil
}

func (s *sender) busy() bool { return s.committing > 0 }
func (s *sender) abandon()   {}

// ship commits "these messages are transfers n..m", and then sends them.
func (s *sender) ship(batch []taken) {
	for len(batch) > 0 {
		batch = batch[s.shipFrame(batch):]
	}
}

// shipFrame ships as many of batch as fit one frame, and returns how many that is. A message
// that is too large for the peer is dead-lettered here, in the unit that takes it from its queue.
func (s *sender) shipFrame(batch []taken) int {
	e, l := s.engine, s.link
	transfer := &pb.Transfer{Epoch: s.epoch, First: l.sender.GetSent() + 1, Messages: make([][]byte, 0, len(batch))}
	size := 0
	for _, t := range batch {
		size += len(t.Message.Properties) + len(t.Message.Body) + typicalHeaders
	}
	encoded := make([]byte, 0, size)
	w := e.host.Begin()
	for i, t := range batch {
		if len(encoded) >= partSize { // the feed counts no headers
			batch = batch[:i]
			break
		}
		if s.feed.forbidden(t) {
			w.Ack(t.Parcel)
			continue
		}
		if s.peerTakes.refuses(t.Message) {
			w.DeadLetter(t.Message.Clone(), s.peerTakes.cause(l.record.GetPeer().GetName()))
			w.Ack(t.Parcel)
			continue
		}
		route, leaving, start := e.table.Depart(t.from.demand, t.Message), *t.Message, len(encoded)
		leaving.Route = &route
		encoded = message.Append(encoded, &leaving)
		transfer.Messages = append(transfer.Messages, encoded[start:])
		if numbered(t.Message) {
			l.sender.Sent++
			w.Park(l.name, l.sender.GetSent(), t.Parcel)
		} else {
			w.Ack(t.Parcel)
		}
	}
	if l.sender.GetSent() >= transfer.GetFirst() {
		l.checkpoint(w)
	}
	s.unconfirmed = append(s.unconfirmed, shipment{costs: costsOf(batch), count: len(transfer.GetMessages()), last: l.sender.GetSent()})
	s.committing++
	e.commit(w, func() {
		s.committing--
		if !s.closed {
			s.wire.send(&pb.Frame{Kind: &pb.Frame_Transfer{Transfer: transfer}})
			s.feed.flush()
		}
	})
	return len(batch)
}

// typicalHeaders is room for a message's encoding beyond its properties and body.
const typicalHeaders = 192

// checkpoint stores the sender's numbers, and drops the transfers that are confirmed.
func (l *link) checkpoint(w Work) {
	if l.dropped < l.sender.GetConfirmed() {
		l.dropped = l.sender.GetConfirmed()
		w.Drop(l.name, l.dropped)
	}
	put(w, senderKey+l.name, l.sender)
}

func (s *sender) confirm(receipt *pb.Receipt) error {
	l, n := s.link, int(receipt.GetBatches())
	if n > len(s.unconfirmed)-s.committing || (n > 0 && s.unconfirmed[n-1].last != receipt.GetReceipt()) {
		return fmt.Errorf("%w: it confirmed transfer %d, which does not end a batch that it was sent", errProtocol, receipt.GetReceipt())
	}
	var costs []cost
	for _, shipped := range s.unconfirmed[:n] {
		costs = append(costs, shipped.costs...)
		l.sent += int64(shipped.count)
		l.sender.Confirmed = shipped.last
	}
	s.unconfirmed = s.unconfirmed[n:]
	s.feed.credit(costs, convertAll(receipt.GetCredits(), func(c *pb.Credit) grant {
		return grant{decodeDestination(c.GetDestination()), int64(min(c.GetBytes(), fullWindow))}
	}))
	if l.dropped < l.sender.GetConfirmed() && !s.dropDue {
		s.dropDue = true
		s.engine.clock.after(dropDelay, s.drop)
	}
	return nil
}

func (s *sender) drop() {
	s.dropDue = false
	if e, l := s.engine, s.link; !e.stopped && l.dropped < l.sender.GetConfirmed() {
		w := e.host.Begin()
		l.checkpoint(w)
		e.commit(w, nil)
	}
}
