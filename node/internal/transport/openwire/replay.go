package openwire

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/node/internal/broker"
)

// A failover client that reconnects repeats every XA branch whose end it has not
// heard of, from Begin to Commit, under the old command IDs. If the branch is
// still prepared, or was committed and only the answer was lost, its messages
// must not be taken again.
const (
	// commitsKept is for each connection. It has at most one unanswered commit a session.
	commitsKept = 256
	// commitMemory is how long a lost client has to come back.
	commitMemory = 24 * time.Hour
)

// commits is the latest two-phase commits of each failover client. Each is
// stored just before it is carried out, so a branch that is listed here and is
// no longer prepared has been committed.
type commits struct {
	broker *broker.Broker

	mu       sync.Mutex
	byClient map[string]*commitRing // by connection ID; nil until it is first needed
	swept    time.Time
}

// commitRing has one record for each slot that is in use.
type commitRing struct {
	slots  []commit
	latest int
}

// commit is stored as it stands, in big-endian order.
type commit struct {
	Serial  int64 // counts the connection's commits
	At      int64 // Unix seconds
	Command int32
	Branch  [sha256.Size]byte
}

func digest(xid broker.XID) [sha256.Size]byte { return sha256.Sum256([]byte(xid.String())) }

func commitKey(connection string, slot int) []byte { return append([]byte(connection), 0, byte(slot)) }

// load reads what earlier terms stored. The caller holds mu.
func (c *commits) load() error {
	if c.byClient != nil {
		return nil
	}
	records, err := c.broker.Records(broker.TableCommits, nil)
	if err != nil { // the term is ending, so the client must ask again
		return fmt.Errorf("%w: %w", broker.ErrClosed, err)
	}
	byClient := map[string]*commitRing{}
	for _, r := range records {
		var stored commit
		if _, err := binary.Decode(r.Value, binary.BigEndian, &stored); err != nil || len(r.Key) < 2 {
			return errors.New("the record of a two-phase commit is damaged; restore the broker from a backup")
		}
		connection, slot := string(r.Key[:len(r.Key)-2]), int(r.Key[len(r.Key)-1])
		ring := byClient[connection]
		if ring == nil {
			ring = &commitRing{}
			byClient[connection] = ring
		}
		if ring.put(slot, stored); stored.Serial > ring.slots[ring.latest].Serial {
			ring.latest = slot
		}
	}
	c.byClient = byClient
	return nil
}

func (r *commitRing) put(slot int, value commit) {
	for len(r.slots) <= slot {
		r.slots = append(r.slots, commit{})
	}
	r.slots[slot] = value
}

// remember must come before the commit is submitted.
func (c *commits) remember(connection string, xid broker.XID, command int32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(); err != nil {
		return err
	}
	now, work := time.Now(), c.broker.NewWork()
	defer work.Commit(nil)
	if now.Sub(c.swept) >= time.Hour {
		c.swept = now
		for other, ring := range c.byClient {
			if now.Sub(time.Unix(ring.slots[ring.latest].At, 0)) >= commitMemory {
				c.drop(work, other)
			}
		}
	}
	next, ring := commit{At: now.Unix(), Command: command, Branch: digest(xid)}, c.byClient[connection]
	if ring == nil {
		ring = &commitRing{}
		c.byClient[connection] = ring
	} else {
		next.Serial = ring.slots[ring.latest].Serial + 1
	}
	ring.latest = int(next.Serial % commitsKept)
	ring.put(ring.latest, next)
	value, err := binary.Append(nil, binary.BigEndian, next)
	work.PutRecord(broker.TableCommits, commitKey(connection, ring.latest), value)
	return err
}

// covers reports whether a command is, or came before, a commit of the branch.
// A later one uses the same XID for a new branch.
func (c *commits) covers(connection string, xid broker.XID, command int32) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(); err != nil {
		return false, err
	}
	ring, branch := c.byClient[connection], digest(xid)
	return ring != nil && slices.ContainsFunc(ring.slots, func(each commit) bool {
		return each.Command-command >= 0 && each.Branch == branch // command IDs wrap
	}), nil
}

// forget is for a client that has closed, and so will repeat nothing.
func (c *commits) forget(connection string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byClient[connection] != nil {
		work := c.broker.NewWork()
		c.drop(work, connection)
		work.Commit(nil)
	}
}

func (c *commits) drop(work *broker.Work, connection string) {
	for slot := range c.byClient[connection].slots {
		work.DeleteRecord(broker.TableCommits, commitKey(connection, slot))
	}
	delete(c.byClient, connection)
}

// beginXA starts or joins a branch, or notes that the client is only repeating it.
func (c *socket) beginXA(who *client, xid broker.XID, command int32) error {
	delete(who.repeated, xid)
	tx, refusal := who.BeginXA(xid)
	if !who.Info().FailoverReconnect || len(who.repeated) >= maxOpenTransactions {
		return refusal
	}
	// Asked second, since the client's old socket may be committing the branch right now.
	committed, err := c.server.commits.covers(who.Info().ID, xid, command)
	if err != nil {
		return err
	}
	if prepared := errors.Is(refusal, broker.ErrIllegalState); !prepared && !committed {
		return refusal
	}
	if refusal == nil {
		tx.Rollback(nil)
	}
	if who.repeated == nil {
		who.repeated = map[broker.XID]bool{}
	}
	who.repeated[xid] = true
	return nil
}

// commitPrepared is the second phase. Only a failover client may ask for it twice.
func (c *socket) commitPrepared(who *client, xid broker.XID, command int32, done func(error)) {
	info := who.Info()
	tx, err := who.XA(xid)
	switch {
	case !info.FaultTolerant:
	case err == nil:
		err = c.server.commits.remember(info.ID, xid, command)
	case errors.Is(err, broker.ErrUnknownTransaction):
		if committed, failure := c.server.commits.covers(info.ID, xid, command); committed || failure != nil {
			err = failure
		}
	}
	if tx == nil || err != nil {
		done(err)
		return
	}
	tx.Commit(func(err error) {
		if info.FailoverReconnect && errors.Is(err, broker.ErrUnknownTransaction) {
			err = nil // the same request on its old socket was still being stored
		}
		done(err)
	})
}
