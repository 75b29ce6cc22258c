package bridge

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestSimulation")
	seeds     = flag.Uint64("seeds", 15, "how many seeds TestSimulation runs")
)

var (
	simQueues    = []message.Destination{message.NewQueue("Q.A"), message.NewQueue("Q.B")}
	simTopics    = []message.Destination{message.NewTopic("T.A"), message.NewTopic("T.B")}
	simSelectors = []string{"", "", "red", "blue"}
)

// simulation is one seed's network, what was done to it, and what it has promised.
type simulation struct {
	*world
	shape    string
	ttl      int
	lists    bool                            // some connectors leave destinations out
	distance map[message.Destination][][]int // hops from one broker to another; -1 if there is no way

	everyone  []*consumer // that has ever existed
	moving    []*consumer
	durable   []*consumer
	confirmed []sent
	count     int
}

type sent struct {
	*message.Message
	at *fakeBroker
}

// TestSimulation runs the real demand and bridge logic on random networks, through cuts,
// lost replies, crashes and moving consumers, and checks the promises once each has healed.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			s := newSimulation(t, seed)
			defer func() {
				if t.Failed() {
					t.Logf("seed %d (%s of %d, TTL %d); repeat it with: go test ./bridge -run Simulation -seed %d -seeds 1", seed, s.shape, len(s.brokers), s.ttl, seed)
				}
			}()
			s.misbehave()
			s.heal()
			s.checkQueues()
			s.checkTopics()
			s.checkRest()
		})
	}
}

func TestASeedAlwaysRunsTheSameWay(t *testing.T) {
	trace := func() string {
		s := newSimulation(t, 7)
		s.misbehave()
		return fmt.Sprint(s.serial, s.transfers, s.updates, convertAll(s.everyone, func(c *consumer) []string { return c.got }))
	}
	if first, second := trace(), trace(); first != second {
		t.Fatalf("two runs of one seed differ:\n%s\n%s", first, second)
	}
}

func pick[T any](w *world, from []T) T { return from[w.chance.IntN(len(from))] }

func newSimulation(t *testing.T, seed uint64) *simulation {
	shape := []string{"chain", "ring", "hub", "full mesh", "mesh"}[seed%5]
	size := []int{3, 5, 8, 12, 20, 50}[seed%6] // any 30 seeds in a row give each shape each size
	if shape == "full mesh" {
		size = min(size, 10)
	}
	s := &simulation{world: newWorld(t, seed, size), shape: shape, lists: seed%7 < 2, distance: map[message.Destination][][]int{}}
	s.ttl = pick(s.world, []int{1, 2, 3, 5, -1})
	for i := range size {
		switch {
		case shape == "ring":
			s.join(i, (i+1)%size, true)
		case i == 0:
		case shape == "chain":
			s.join(i-1, i, false)
		case shape == "hub":
			s.join(i, 0, false)
		case shape == "mesh":
			s.join(i, s.chance.IntN(i), false)
			if s.chance.IntN(2) == 0 {
				s.join(s.chance.IntN(i), i, true)
			}
		default:
			for j := range i {
				s.join(i, j, false)
			}
		}
	}
	for _, d := range slices.Concat(simQueues, simTopics) {
		s.measure(d)
	}
	for range 4 {
		s.durable = append(s.durable, s.newConsumer(simTopics, true))
	}
	s.run(5 * time.Second)
	return s
}

// join links two brokers with one duplex connector or two simplex ones, or perhaps one way only.
func (s *simulation) join(a, b int, mayBeOneWay bool) {
	options := defaultOptions()
	options.MessageTTL, options.ConsumerTTL = s.ttl, s.ttl
	options.Conduit, options.Prefetch = s.chance.IntN(3) > 0, pick(s.world, []int{1, 4, 1000})
	if s.lists && s.chance.IntN(3) == 0 {
		list := pick(s.world, []*[]message.Destination{&options.Included, &options.Excluded})
		*list = []message.Destination{pick(s.world, simQueues), pick(s.world, simTopics)}
	}
	kind := s.chance.IntN(3)
	s.connect(a, b, kind == 0, options)
	if kind == 1 || (kind == 2 && !mayBeOneWay) {
		s.connect(b, a, false, options)
	}
}

func (s *simulation) measure(d message.Destination) {
	for from := range s.brokers {
		distance := slices.Repeat([]int{-1}, len(s.brokers))
		distance[from] = 0
		for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
			for _, c := range s.cables {
				a, b := slices.Index(s.brokers, c.from), slices.Index(s.brokers, c.to)
				if c.connector.Duplex && b == queue[0] {
					a, b = b, a
				}
				if a == queue[0] && distance[b] < 0 && c.connector.Options.Carries(d) {
					distance[b], queue = distance[a]+1, append(queue, b)
				}
			}
		}
		s.distance[d] = append(s.distance[d], distance)
	}
}

func (s *simulation) reaches(from *fakeBroker, c *consumer, m *message.Message) bool {
	hops := s.distance[m.Destination][slices.Index(s.brokers, from)][slices.Index(s.brokers, c.broker)]
	return c.wants(m) && hops >= 0 && (s.ttl < 0 || hops <= s.ttl)
}

func (s *simulation) newConsumer(among []message.Destination, durable bool) *consumer {
	d := pick(s.world, among)
	if s.chance.IntN(4) == 0 {
		d.Name = d.Name[:2] + ">"
	}
	c := pick(s.world, s.brokers).consume(&consumer{
		destination: d, selector: pick(s.world, simSelectors), durable: durable, stalled: s.chance.IntN(2) == 0,
	})
	s.everyone = append(s.everyone, c)
	return c
}

func (s *simulation) publish(at *fakeBroker, to message.Destination) {
	s.count++
	m := &message.Message{Destination: to, Persistent: true, Type: pick(s.world, simSelectors), CorrelationID: strconv.Itoa(s.count)}
	at.send(m, func() { s.confirmed = append(s.confirmed, sent{m, at}) })
}

func (s *simulation) misbehave() {
	all := slices.Concat(simQueues, simTopics)
	for range 250 {
		switch roll := s.chance.IntN(100); {
		case roll < 50:
			at, to := pick(s.world, s.brokers), pick(s.world, all)
			for range 1 + s.chance.IntN(4) {
				s.publish(at, to)
			}
		case roll < 66:
			if len(s.moving) > 6 {
				leaving := pick(s.world, s.moving)
				leaving.close()
				s.moving = without(s.moving, leaving)
			}
			s.moving = append(s.moving, s.newConsumer(all, false))
		case roll < 74:
			c := pick(s.world, s.cables)
			c.sever()
			s.after(s.upTo(2*time.Second), c.mend)
		case roll < 86:
			c := pick(s.world, s.cables)
			pick(s.world, []func(){c.loseReplies, c.loseRequests})()
			if s.chance.IntN(4) > 0 { // otherwise only the keep-alive ends it
				s.after(s.upTo(time.Second), func() { c.sever(); c.mend() })
			}
		case roll < 92:
			b := pick(s.world, s.brokers)
			b.crash()
			s.after(s.upTo(time.Second), b.restart)
		default:
			c := pick(s.world, s.durable)
			c.away = !c.away
			c.advise()
		}
		s.run(s.upTo(pick(s.world, []time.Duration{5 * time.Millisecond, 200 * time.Millisecond})))
	}
}

// heal waits out the faults that are pending, the keep-alive, and the longest wait before a new journey.
func (s *simulation) heal() {
	s.run(2*simIdle + 5*time.Second)
	for _, c := range s.moving {
		c.resume()
	}
	s.run(35 * time.Second)
}

func (s *simulation) checkQueues() {
	places := map[string]int{}
	for _, c := range s.everyone {
		if c.destination.IsQueue() {
			for _, id := range c.got {
				places[id]++
			}
		}
	}
	for _, b := range s.brokers {
		for _, it := range b.items() {
			m := it.message
			places[m.CorrelationID]++
			if it.taken || it.hold != "" || it.queue.outbox != "" {
				s.t.Errorf("message %s for %s is stuck in a bridge at %s", m.CorrelationID, m.Destination, b.id)
			}
			for _, c := range s.moving {
				if s.reaches(b, c, m) {
					s.t.Errorf("message %s is stranded at %s, within reach of a consumer at %s", m.CorrelationID, b.id, c.broker.id)
				}
			}
		}
	}
	for id, n := range places {
		if n > 1 {
			s.t.Errorf("message %s has crossed twice: there are %d of it", id, n)
		}
	}
	for _, m := range s.confirmed {
		if m.Destination.IsQueue() && places[m.CorrelationID] == 0 {
			s.t.Errorf("message %s was confirmed at %s, and is lost", m.CorrelationID, m.at.id)
		}
	}
}

// checkTopics expects every message at the durable subscribers in its reach, and one sent
// after the healing at all that are in its reach. Nobody may have two.
func (s *simulation) checkTopics() {
	troubled := len(s.confirmed)
	for _, b := range s.brokers {
		s.publish(b, pick(s.world, simTopics))
	}
	s.run(5 * time.Second)
	for _, c := range s.everyone {
		if c.destination.IsQueue() {
			continue
		}
		copies := map[string]int{}
		for _, id := range c.got {
			if copies[id]++; copies[id] == 2 {
				s.t.Errorf("a subscriber at %s got message %s twice", c.broker.id, id)
			}
		}
		for i, m := range s.confirmed {
			owed := c.durable || (i >= troubled && slices.Contains(s.moving, c))
			if owed && s.reaches(m.at, c, m.Message) && copies[m.CorrelationID] == 0 {
				s.t.Errorf("a subscriber at %s (durable: %v) never got message %s from %s", c.broker.id, c.durable, m.CorrelationID, m.at.id)
			}
		}
	}
}

// checkRest expects nothing to move, and no demand to outlive the consumers.
func (s *simulation) checkRest() {
	before := s.transfers
	s.run(35 * time.Second)
	for _, c := range slices.Concat(s.moving, s.durable) {
		c.close()
	}
	s.run(10 * time.Second)
	if s.transfers != before {
		s.t.Errorf("messages circulate: %d crossed a bridge in a network at rest", s.transfers-before)
	}
	for _, b := range s.brokers {
		if known, taps := b.term.engine.table.Len(), b.demands(); known > 0 || taps > 0 {
			s.t.Errorf("%s knows of %d subscriptions and runs %d consumers for them, after all have gone", b.id, known, taps)
		}
		for key := range b.records {
			if strings.HasPrefix(key, keptKey) {
				s.t.Errorf("%s still stores the durable demand %q", b.id, key)
			}
		}
	}
}
