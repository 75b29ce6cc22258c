package bridge

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/skeinmq/skein/demand"
	pb "github.com/skeinmq/skein/proto/bridge/v1"
)

const (
	sweepEvery = time.Minute
	// forgetAfter is how long a link is down before its static and virtual demand lapse, and the
	// topic messages that wait for it are dropped, unless a durable subscription wants them.
	forgetAfter = 10 * time.Minute
)

var errStopped = errors.New("this broker is stopping, or is master no longer")

// engine runs every link of one broker for one term. All of it belongs to the
// scheduler's goroutine, but for the table and the feeds, which have locks.
type engine struct {
	self        *pb.Broker
	incarnation uint64
	host        Host
	clock       scheduler
	log         *slog.Logger
	table       *demand.Table

	links   []*link // oldest first
	byName  map[string]*link
	taps    map[*demand.Demand]*tapper
	slots   []*slot
	stopped bool
}

func newEngine(self *pb.Broker, incarnation uint64, host Host, clock scheduler, log *slog.Logger) (*engine, error) {
	e := &engine{
		self: self, incarnation: incarnation, host: host, clock: clock, log: log,
		table:  demand.NewTable(self.GetId(), demand.Rules{Selector: host.Selector, Replay: host.Replay}),
		byName: map[string]*link{}, taps: map[*demand.Demand]*tapper{},
	}
	if err := e.restore(); err != nil {
		return nil, err
	}
	clock.after(sweepEvery, e.sweep)
	return e, nil
}

func (e *engine) link(name string) *link {
	l := e.byName[name]
	if l == nil {
		l = newLink(name)
		l.since = e.clock.now()
		e.byName[name], e.links = l, append(e.links, l)
	}
	return l
}

// commit submits w, and runs then on the engine's goroutine once it is stored.
func (e *engine) commit(w Work, then func()) {
	w.Commit(func(err error) {
		switch {
		case err != nil:
			e.clock.post(e.stop)
		case then != nil:
			e.clock.post(then)
		}
	})
}

// stop ends every session, and refuses new ones.
func (e *engine) stop() {
	e.stopped = true
	for _, l := range e.links {
		if l.session != nil {
			l.session.close(errStopped)
		}
	}
}

// settle acts on what has changed in the table. The scheduler calls it after each batch
// of events, so a burst of changes costs one commit and one frame for each neighbour.
func (e *engine) settle() {
	e.applyChanges()
	for _, l := range e.links {
		if s := l.session; s != nil && s.in != nil {
			s.in.advise()
		}
	}
}

func (e *engine) applyChanges() {
	var records Work
	for _, c := range e.table.Changes() {
		if records == nil && (c.Kind == demand.Keep || c.Kind == demand.Unkeep) {
			records = e.host.Begin()
		}
		switch c.Kind {
		case demand.Open:
			e.openTap(c.Demand)
		case demand.Close:
			e.taps[c.Demand].close()
			delete(e.taps, c.Demand)
		case demand.Recheck:
			e.taps[c.Demand].recheck()
		case demand.Resume:
			if l := e.byName[c.Link]; l != nil && l.session != nil && l.session.feed != nil {
				l.session.feed.outbox.wakeAll()
			}
		case demand.Mirror:
			e.host.Mirror(c.Subscription.Destination, c.Subscription.Path)
		case demand.Unmirror:
			e.host.Unmirror(c.Subscription.Destination)
		case demand.Keep:
			put(records, keptRecordKey(c.Link, c.Subscription.Key), encodeUpdate(demand.Update{Subscription: c.Subscription}))
		case demand.Unkeep:
			records.DeleteRecord(keptRecordKey(c.Link, c.Subscription.Key))
		}
	}
	if records != nil {
		e.commit(records, nil)
	}
}

func (e *engine) openTap(d *demand.Demand) {
	l := e.byName[d.Link]
	t := &tapper{engine: e, demand: d}
	if l.session != nil && d.Destination.IsQueue() {
		t.feed = l.session.feed
	}
	var err error
	if t.tap, err = e.host.TapDemand(d, l.info(), t); err != nil {
		e.log.Warn("remote demand cannot be served", "remote", l.record.GetPeer().GetName(), "destination", d.Destination.String(), "error", err)
		return
	}
	e.taps[d] = t
}

// retire ends the demand of the links that this broker dialled through connectors that
// are gone. What waits for them stays, and so do their receipts: the connector may return.
func (e *engine) retire(connectors []string) {
	for _, l := range e.links {
		l.retired = l.record.GetDialled() && !slices.Contains(connectors, l.record.GetConnector())
		if l.retired {
			if l.session != nil {
				l.session.close(errRemoved)
			}
			e.table.RemoveLink(l.name)
		}
	}
}

// sweep frees what links no longer need.
func (e *engine) sweep() {
	if e.stopped {
		return
	}
	for _, l := range e.links {
		lapsed := l.session == nil && e.clock.now().Sub(l.since) > forgetAfter
		if lapsed {
			e.table.Lapse(l.name)
		}
		abandoned := lapsed && !l.retired && l.inDoubt() == 0
		for _, topic := range e.host.Outboxes(l.name) {
			e.host.DropOutbox(l.name, topic, !abandoned || e.table.Durable(topic))
		}
		if l.session != nil && l.session.feed != nil {
			l.session.feed.sweep()
		}
	}
	e.clock.after(sweepEvery, e.sweep)
}
