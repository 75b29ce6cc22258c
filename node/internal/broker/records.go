package broker

import (
	"encoding/binary"
	"fmt"

	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// The broker's tables. These numbers and the layouts in this file are stored. A layout
// is a run of varints and length-prefixed strings; later versions may append fields.
const (
	tableQueues   store.Table = 1 // queue ID -> queueRecord
	tableMarks    store.Table = 2 // queue ID -> marks
	tableResends  store.Table = 3 // producer ID -> ranges of stored sequence numbers
	tableSchedule store.Table = 4 // due time, body ID -> runs so far, repeats left
)

// scheduleQueue anchors the bodies of scheduled messages. Other queues have higher IDs.
const scheduleQueue store.QueueID = 1

type role uint8

const (
	roleDestination  role = iota + 1
	roleSubscription      // key, dest, selector and the rest
	roleOutbox            // key.Name, dest
	roleHold              // key.Name
	roleBranch            // a prepared XA branch: format, and key holds global and branch ID
)

// queueRecord says what a queue ID stands for.
type queueRecord struct {
	role     role
	dest     message.Destination
	key      message.SubscriptionKey
	selector string
	noLocal  bool
	network  bool
	who      *Principal // whose rights a wildcard subscription has; nil is unchecked
	format   int32
}

func queueKey(id store.QueueID) []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)) }

func (r *queueRecord) put(u *store.Unit, id store.QueueID) {
	f := fields(nil).uint(uint64(r.role)).destination(r.dest).string(r.key.ClientID).string(r.key.Name).
		string(r.selector).bool(r.noLocal).bool(r.network).uint(uint64(uint32(r.format))).bool(r.who != nil)
	if r.who != nil {
		f = f.string(r.who.Name).uint(uint64(len(r.who.Groups)))
		for _, group := range r.who.Groups {
			f = f.string(group)
		}
	}
	u.PutRecord(tableQueues, queueKey(id), f)
}

func decodeQueueRecord(value []byte) (queueRecord, error) {
	in := fieldReader{rest: value}
	r := queueRecord{
		role: role(in.upTo(uint64(roleBranch))), dest: in.destination(),
		key:      message.SubscriptionKey{ClientID: in.string(), Name: in.string()},
		selector: in.string(), noLocal: in.bool(), network: in.bool(), format: int32(in.uint()),
	}
	if in.bool() {
		r.who = &Principal{Name: in.string()}
		for range in.upTo(uint64(len(in.rest))) {
			r.who.Groups = append(r.who.Groups, in.string())
		}
	}
	in.bad = in.bad || r.role == 0 || (r.role <= roleOutbox && r.dest.IsZero())
	return r, in.err("a queue's record")
}

// dropQueue removes all that is stored under a queue ID.
func dropQueue(u *store.Unit, id store.QueueID) {
	u.DropQueue(id)
	u.DeleteRecord(tableQueues, queueKey(id))
	u.DeleteRecord(tableMarks, queueKey(id))
}

// marks say how far each lane of a queue has been delivered, and whether the queue
// may hold a message that can expire.
type marks struct {
	delivered [message.MaxPriority + 1]uint64
	expiring  bool
}

func (m *marks) append(f fields) fields {
	for _, seq := range m.delivered {
		f = f.uint(seq)
	}
	return f.bool(m.expiring)
}

func decodeMarks(value []byte) (m marks, err error) {
	in := fieldReader{rest: value}
	for lane := range m.delivered {
		m.delivered[lane] = in.uint()
	}
	m.expiring = in.bool()
	return m, in.err("a queue's delivery marks")
}

// appendMeta writes what a reference knows beyond its body: the redeliveries and, in
// a subscription that the body's own destination does not name, the topic. It is
// usually empty.
func appendMeta(f fields, e *entry) fields {
	switch {
	case e.Data.readdressed:
		return f.uint(uint64(e.Redeliveries)).destination(e.Message.Destination)
	case e.Redeliveries > 0:
		return f.uint(uint64(e.Redeliveries))
	}
	return f
}

func decodeMeta(meta []byte) (redeliveries int32, topic message.Destination, err error) {
	in := fieldReader{rest: meta}
	if len(in.rest) > 0 {
		redeliveries = int32(in.upTo(1<<31 - 1))
	}
	if len(in.rest) > 0 {
		topic = in.destination()
	}
	return redeliveries, topic, in.err("a stored message's reference")
}

type fields []byte

func (f fields) uint(v uint64) fields   { return binary.AppendUvarint(f, v) }
func (f fields) string(s string) fields { return append(f.uint(uint64(len(s))), s...) }

func (f fields) bool(v bool) fields {
	if v {
		return append(f, 1)
	}
	return append(f, 0)
}

func (f fields) destination(d message.Destination) fields {
	return f.uint(uint64(d.Kind)).string(d.Name)
}

// fieldReader remembers its first failure, so that a caller checks once.
type fieldReader struct {
	rest []byte
	bad  bool
}

func (r *fieldReader) uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.bad = true
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *fieldReader) upTo(limit uint64) uint64 {
	v := r.uint()
	if v > limit {
		r.bad = true
		return 0
	}
	return v
}

func (r *fieldReader) bool() bool { return r.upTo(1) == 1 }

func (r *fieldReader) string() string {
	n := r.uint()
	if n > uint64(len(r.rest)) {
		r.bad = true
		return ""
	}
	s := string(r.rest[:n])
	r.rest = r.rest[n:]
	return s
}

func (r *fieldReader) destination() message.Destination {
	return message.Destination{Kind: message.Kind(r.upTo(uint64(message.TempTopic))), Name: r.string()}
}

func (r *fieldReader) err(what string) error {
	if r.bad {
		return fmt.Errorf("%w: %s is malformed", store.ErrDamaged, what)
	}
	return nil
}
