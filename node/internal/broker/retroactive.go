package broker

import (
	"slices"
	"sync"

	"github.com/skeinmq/skein/proto/message"
)

// recent is what a topic keeps for retroactive subscribers, in order of arrival.
//
// A message is kept from when it enters the topic's subscriptions, which is before its
// commit. A subscriber that comes in between gets it as a pending entry, so it is neither
// missed, nor delivered before it is safe, nor overtaken.
type recent struct {
	mu   sync.Mutex // taken after Broker.mu and before mailbox.mu
	kept []*keepsake
}

// keepsake is one kept message. recent.mu guards it.
type keepsake struct {
	message   *message.Message
	committed bool
	owed      []*entry // pending in subscriptions until it is committed
}

// remember keeps the message of a stop, and lets it be replayed once the batch takes effect.
func (w *batch) remember(s *stop, keep int) {
	r, k := &s.address.recent, &keepsake{message: s.message}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kept = append(r.kept, k)
	if extra := len(r.kept) - keep; extra > 0 {
		clear(r.kept[:extra])
		r.kept = r.kept[extra:]
	}
	// Those who have subscribed since the message was routed are in neither its plan nor their replay.
	if now := s.address.subscribers.items.Load(); now != s.audience {
		for _, sub := range *now {
			if sub.retroactive && (s.audience == nil || !slices.Contains(*s.audience, sub)) {
				k.replay(sub)
			}
		}
	}
	w.then = append(w.then, func() { r.commit(k) })
}

func (r *recent) commit(k *keepsake) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range k.owed {
		m := e.Data.box
		m.mu.Lock()
		m.publish(e)
		m.dispatchAndUnlock()
	}
	k.committed, k.owed = true, nil
}

func (k *keepsake) replay(s *subscription) {
	m, msg := s.box, k.message
	if !s.wants(msg) || msg.ExpiredAt(unixMilli()) {
		return
	}
	e := &entry{Message: msg, Size: int64(msg.Size()), Lane: m.laneOf(msg), Data: entryData{box: m}}
	m.mu.Lock()
	defer m.dispatchAndUnlock()
	if m.dropped {
		return
	}
	if m.q.Append(e); k.committed {
		m.publish(e)
	} else {
		k.owed = append(k.owed, e)
	}
}

// bindRetroactively binds s to a topic, behind what that has kept. The caller holds Broker.mu.
func (s *subscription) bindRetroactively(a *address) {
	a.recent.mu.Lock()
	defer a.recent.mu.Unlock()
	for _, k := range a.recent.kept {
		k.replay(s)
	}
	s.bind(a)
}
