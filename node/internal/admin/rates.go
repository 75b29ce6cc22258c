package admin

import (
	"math"
	"sync"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
)

const sampleInterval = 3 * time.Second

// sample notes the counters that rates are measured from, and what this broker
// tells the network about itself.
func (s *Server) sample(t *term) {
	destinations, now := t.destinations(), time.Now()
	t.rates.record(now, destinations, t.subscriptions(), t.Bridges.Bridges())
	s.atlas.tell(now, s.ownSite(t, destinations))
}

type flow struct{ in, out int64 }

type subscriptionKey struct{ clientID, name, topic string }

type counters struct {
	at            time.Time
	destinations  map[string]flow // those that have carried nothing are left out
	subscriptions map[subscriptionKey]flow
	bridges       map[string]flow
}

// rates measures from the sample before the last, so that the window is never
// shorter than sampleInterval.
type rates struct {
	mu           sync.Mutex
	older, newer counters // immutable once recorded
}

func (r *rates) record(now time.Time, destinations []adminapi.Destination, subscriptions []adminapi.Subscription, bridges []adminapi.Bridge) {
	next := counters{at: now, destinations: map[string]flow{}, subscriptions: map[subscriptionKey]flow{}, bridges: map[string]flow{}}
	for _, d := range destinations {
		if d.Enqueued > 0 || d.Dequeued > 0 {
			next.destinations[d.Destination] = flow{d.Enqueued, d.Dequeued}
		}
	}
	for _, s := range subscriptions {
		next.subscriptions[subscriptionKey{s.ClientID, s.Name, s.Destination}] = flow{s.Enqueued, s.Dequeued}
	}
	for _, b := range bridges {
		next.bridges[b.ID] = flow{b.Received, b.Sent}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.older = r.newer; r.older.at.IsZero() {
		r.older = next
	}
	r.newer = next
}

func (r *rates) base() counters {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.older
}

func (r *rates) fillDestinations(now time.Time, destinations []adminapi.Destination) {
	base := r.base()
	for i := range destinations {
		d := &destinations[i]
		d.EnqueueRate, d.DequeueRate = perSecond(base.destinations[d.Destination], flow{d.Enqueued, d.Dequeued}, now.Sub(base.at))
	}
}

func (r *rates) fillSubscriptions(now time.Time, subscriptions []adminapi.Subscription) {
	base := r.base()
	for i := range subscriptions {
		s := &subscriptions[i]
		before := base.subscriptions[subscriptionKey{s.ClientID, s.Name, s.Destination}]
		s.EnqueueRate, s.DequeueRate = perSecond(before, flow{s.Enqueued, s.Dequeued}, now.Sub(base.at))
	}
}

func (r *rates) fillBridges(now time.Time, bridges []adminapi.Bridge) {
	base := r.base()
	for i := range bridges {
		b := &bridges[i]
		b.ReceiveRate, b.SendRate = perSecond(base.bridges[b.ID], flow{b.Received, b.Sent}, now.Sub(base.at))
	}
}

func perSecond(from, to flow, elapsed time.Duration) (in, out float64) {
	if to.in < from.in || to.out < from.out { // removed and made again
		from = flow{}
	}
	seconds := max(elapsed, sampleInterval).Seconds()
	round := func(n int64) float64 { return math.Round(float64(n)/seconds*10) / 10 }
	return round(to.in - from.in), round(to.out - from.out)
}
