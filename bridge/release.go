package bridge

import (
	"context"
	"errors"
	"slices"

	"github.com/skeinmq/skein/proto/adminapi"
	pb "github.com/skeinmq/skein/proto/bridge/v1"
)

var errReleased = errors.New("an operator has released it")

// Release returns a link's transfers in doubt to their queues, at the risk of duplicates,
// and lets a halted link go on. With forget it also drops the link's durable demand, the
// topic messages that wait for it and its receipts. It returns how many were in doubt.
func (n *Network) Release(ctx context.Context, id string, forget bool) (int64, error) {
	var count int64
	err, stored := errStopped, make(chan struct{})
	n.loop.call(func() { count, err = n.engine.release(id, forget, func() { close(stored) }) })
	if err != nil {
		return 0, err
	}
	select {
	case <-stored:
		return count, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-n.ctx.Done():
		return 0, errStopped
	}
}

func (e *engine) release(id string, forget bool, stored func()) (int64, error) {
	i := slices.IndexFunc(e.links, func(l *link) bool { return shortID(l.name) == id })
	if i < 0 {
		return 0, adminapi.Errorf(adminapi.CodeNotFound, "no bridge that has ever been up has the ID %q; `skein bridges` lists them", id)
	}
	l := e.links[i]
	if s := l.session; s != nil && s.announced {
		return 0, adminapi.Errorf(adminapi.CodeConflict, "the bridge %s is up, so nothing of it is in doubt; only one that is down or halted can be released", id)
	} else if s != nil {
		s.close(errReleased)
	}
	count := l.inDoubt()
	w := e.host.Begin()
	w.Drop(l.name, l.sender.GetConfirmed())
	w.Return(l.name)
	// Whatever receipt the peer next gives is believed.
	l.sender = &pb.SenderRecord{Confirmed: l.sender.GetSent(), Sent: l.sender.GetSent()}
	l.dropped, l.lastError = l.sender.GetSent(), errReleased
	put(w, senderKey+l.name, l.sender)
	e.log.Warn("bridge released by an operator", "connector", l.record.GetConnector(), "remote", l.record.GetPeer().GetName(), "transfers", count, "forget", forget)
	if forget {
		e.commit(w, nil)
		e.forget(l, stored)
	} else {
		e.commit(w, stored)
	}
	return count, nil
}

func (e *engine) forget(l *link, stored func()) {
	e.table.RemoveLink(l.name)
	e.applyChanges()
	e.links = without(e.links, l)
	delete(e.byName, l.name)
	for _, s := range e.slots {
		if s.link == l {
			s.link = nil
		}
	}
	w := e.host.Begin()
	for _, key := range [...]string{linkKey, senderKey, receiverKey} {
		w.DeleteRecord(key + l.name)
	}
	// The transfers that were in doubt are back in the outbox only once their unit is stored.
	e.commit(w, func() {
		if e.byName[l.name] == nil {
			for _, topic := range e.host.Outboxes(l.name) {
				e.host.DropOutbox(l.name, topic, false)
			}
		}
		stored()
	})
}
