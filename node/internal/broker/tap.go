package broker

import (
	"fmt"

	"github.com/skeinmq/skein/proto/message"
)

// Tap is a bridge's consumer.
type Tap struct {
	reader reader
	outbox string
}

// Parcel is a message that a Tap has taken. It is settled exactly once: by Work.Ack,
// Work.Park or Broker.Release.
type Parcel struct {
	Message      *message.Message
	Redeliveries int32
	entry        *entry
}

// Tap adds a bridge's consumer, with no check of the right to read. With no outbox it consumes from
// the queues that info names and raises the usual events; on a topic it only raises the
// events. With an outbox it silently consumes all of that outbox's queues, present and future.
// A missing queue that who (nil has every right) cannot create is consumed from once it exists.
func (b *Broker) Tap(who *Principal, info *message.ConsumerInfo, outbox string, t Tapper) (*Tap, error) {
	own := message.ConsumerInfo{}
	if info != nil {
		own = *info
	}
	tap := &Tap{outbox: outbox}
	r := &tap.reader
	r.b, r.info, r.tapper = b, &own, t
	if outbox == "" {
		if err := r.compile(); err != nil {
			return nil, err
		}
		r.selector = nil // Wants decides, and follows the demand as it changes
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed() {
		return nil, ErrClosed
	}
	for _, d := range r.members {
		if d.IsQueue() && creatable(d) && b.mayCreate(who, d) == nil {
			if _, err := b.ensureAddress(d, false); err != nil {
				return nil, err
			}
		}
	}
	r.join(outbox != "")
	r.attachQueues()
	if outbox != "" {
		addTo(b.outboxReaders, outbox, r)
		for m := range b.outboxQueues[outbox] {
			r.attach(m)
		}
	}
	return tap, nil
}

// Wake says that Ready may now be true of d, or of any destination if d is zero.
func (t *Tap) Wake(d message.Destination) {
	if !d.IsZero() {
		if a := t.reader.link(d); a != nil {
			a.wake()
		}
		return
	}
	for _, a := range t.reader.attachments() {
		a.wake()
	}
}

// Recheck offers again what Wants has refused.
func (t *Tap) Recheck() {
	for _, a := range t.reader.attachments() {
		a.box.mu.Lock()
		a.box.q.Rewind(&a.Attachment)
		a.box.dispatchAndUnlock()
	}
}

// Close removes the tap. Its parcels stay valid, and each must still be settled.
func (t *Tap) Close() {
	r := &t.reader
	r.b.mu.Lock()
	defer r.b.mu.Unlock()
	if _, open := r.b.readers[r]; open {
		removeFrom(r.b.outboxReaders, t.outbox, r)
		r.leave(nil)
	}
}

// Release puts parcels back in their old places, unmarked.
func (b *Broker) Release(parcels []Parcel) {
	entries := make([]*entry, len(parcels))
	for i, p := range parcels {
		entries[i] = p.entry
	}
	restoreAll(entries)
}

// MirrorTemp creates a stand-in for a temporary destination of another broker. Events
// carry info's owner and path.
func (b *Broker) MirrorTemp(info message.DestinationInfo) error {
	d := info.Destination
	if _, err := b.sendable(d); err != nil {
		return err
	}
	if !d.IsTemporary() || d.IsComposite() {
		return fmt.Errorf("%w: %s is not one temporary destination", ErrInvalidDestination, d)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.addresses.get(d) != nil {
		return nil
	}
	_, err := b.createAddress(d, origin{connection: info.Connection, path: info.BrokerPath}, false)
	return err
}

// UnmirrorTemp removes what MirrorTemp created, and nothing else.
func (b *Broker) UnmirrorTemp(d message.Destination) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if a := b.addresses.get(d); a != nil && d.IsTemporary() && a.origin.owner == nil {
		b.removeAddress(a, false)
	}
}
