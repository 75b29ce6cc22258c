// Package store is the vocabulary that the broker and its durable store share.
// It is not offered to users.
//
// A store knows nothing of JMS. It holds three things:
//
//   - bodies, each stored once and freed when its last reference goes;
//   - references, which place a body at a sequence number in a lane of a queue;
//   - records, which are keys and values in numbered tables.
//
// Invariant: a [Unit] takes effect whole or not at all, units take effect in
// the order of their submission, and no stored reference lacks its body.
package store

import "errors"

// QueueID names a queue. The caller allocates it; a queue needs no creating.
type QueueID uint64

// BodyID names a body. The caller allocates it, counting up from
// [Reader.LastBodyID]. An ID always stands for the same bytes.
type BodyID uint64

// Table names a key space of records. The caller allocates it.
type Table uint8

// Key is the place of a reference. A lane is one ordered sequence of a queue,
// such as one priority.
type Key struct {
	Queue QueueID
	Lane  uint8
	Seq   uint64
}

// Ref is a reference to a body.
type Ref struct {
	Key
	Body BodyID
	// Size is what the reference adds to the Bytes of its lane.
	Size uint32
	// Meta is opaque to the store, and is meant to be a few bytes long.
	Meta []byte
}

// Entry is a reference as a scan returns it. Meta and Data are never changed
// by the store afterwards, and must not be changed by the caller.
type Entry struct {
	Ref
	// Data is the body, or nil if the scan asked for none.
	Data []byte
}

// Record is a key and its value. The caller may keep both, but not change them.
type Record struct {
	Key, Value []byte
}

// Limit bounds a scan. Zero means no bound. A scan returns at least one entry
// if there is one, however large it is.
type Limit struct {
	// Count is the most entries to return.
	Count int
	// Bytes ends the scan once the entries' Size adds up to it.
	Bytes int
	// SkipBodies leaves Entry.Data nil, which is much cheaper.
	SkipBodies bool
}

// Reached reports whether a scan that holds count entries of that many bytes is complete.
func (l Limit) Reached(count, bytes int) bool {
	return (l.Count > 0 && count >= l.Count) || (l.Bytes > 0 && bytes >= l.Bytes)
}

// LaneInfo is what the store keeps about a lane, so that nobody has to walk a backlog.
type LaneInfo struct {
	Lane uint8
	// Count and Bytes add up the references that the lane holds.
	Count, Bytes int64
	// Head is at or below the lowest sequence number that the lane holds.
	Head uint64
	// Last is the highest sequence number ever added since the queue was last dropped.
	Last uint64
}

// QueueInfo describes a queue that has had a reference since it was last dropped.
type QueueInfo struct {
	Queue QueueID
	// Count and Bytes are the sums over the lanes, and Last is their highest Last.
	Count, Bytes int64
	Last         uint64
	// Lanes is ordered by lane, and includes lanes that have run empty.
	Lanes []LaneInfo
}

// AddLane appends a lane and updates the queue's totals.
func (q *QueueInfo) AddLane(l LaneInfo) {
	q.Lanes = append(q.Lanes, l)
	q.Count += l.Count
	q.Bytes += l.Bytes
	q.Last = max(q.Last, l.Last)
}

// Usage is the live data of a store.
type Usage struct {
	// Bodies and Bytes count each stored body once.
	Bodies, Bytes int64
}

var (
	// ErrTermEnded means that this node is no longer master. A unit that fails
	// with it may or may not have been committed, so nothing may be told to the
	// client that waits for it. Every later unit of the term fails too.
	ErrTermEnded = errors.New("this node is no longer master")
	// ErrNotFound means that no such body or record is stored.
	ErrNotFound = errors.New("not in the store")
	// ErrDiskFull is what [Store.Full] wraps.
	ErrDiskFull = errors.New("the disk is full")
	// ErrDamaged means that stored bytes are not the bytes that were written.
	ErrDamaged = errors.New("stored data is damaged")
)

// Reader reads what has been applied: a unit is visible before its callback
// runs. Its methods may be called from any goroutine, callbacks included, and
// never wait for a commit. Those that return an error may read the disk.
type Reader interface {
	// Scan appends to dst, in order, the references of from's lane whose
	// sequence number is at least from.Seq. It appends none at the lane's end.
	Scan(dst []Entry, from Key, limit Limit) ([]Entry, error)
	// Body returns a body, which must not be changed, or ErrNotFound.
	Body(id BodyID) ([]byte, error)
	// Record returns a value, which must not be changed, or ErrNotFound.
	Record(table Table, key []byte) ([]byte, error)
	// Records returns, ordered by key, the records whose keys start with prefix
	// and, unless after is nil, sort after it. A limit of zero returns them all.
	Records(table Table, prefix, after []byte, limit int) ([]Record, error)
	// Queue describes one queue. An unknown queue is empty.
	Queue(id QueueID) QueueInfo
	// Queues describes every queue, ordered by ID.
	Queues() []QueueInfo
	// LastBodyID is the highest ID that was ever put.
	LastBodyID() BodyID
	// Usage adds up the stored bodies. It is as cheap as an atomic load.
	Usage() Usage
}

// Store is the replicated store, as the master sees it during one term.
type Store interface {
	Reader
	// Commit submits a copy of unit, which the caller may reuse at once. It never
	// waits for the disk and never calls done itself, so it may be called under
	// a lock. The caller bounds how many bytes it has outstanding.
	//
	// done, which may be nil, runs exactly once: with nil after the unit is
	// synced on a majority and applied here, or else with an error that wraps
	// ErrTermEnded. Callbacks run one at a time in the order of submission. They
	// may call Commit but must not wait for it.
	//
	// An empty or nil unit is a barrier, which also proves that this node is master.
	Commit(unit *Unit, done func(error))
	// Leased reports, for the price of reading the clock, that no other node can
	// be master now. Whatever is confirmed without a commit needs either this or
	// a barrier.
	Leased() bool
	// Full returns an error that wraps ErrDiskFull while new messages must be
	// refused. Commit goes on working, on space that is held back for it. It is
	// as cheap as an atomic load.
	Full() error
}

// Spill is an unreplicated, unsynced store for non-persistent overflow. It
// starts empty in every term.
type Spill interface {
	Reader
	// Apply makes unit visible before it returns. It seldom waits for the disk.
	// It refuses a unit that puts a body with ErrDiskFull while the disk is full.
	Apply(unit *Unit) error
}
