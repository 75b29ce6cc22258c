package advisory

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// comeAndGo opens and closes connections that each have a producer.
func (r *rig) comeAndGo(count int) {
	for range count {
		c := r.connect(broker.ConnectOptions{})
		r.producer(c, message.NewQueue("A"))
		c.Close(broker.SeenAll)
	}
}

func TestAnUnwatchedAdvisoryAllocatesNothing(t *testing.T) {
	r := newRig(t, configured())
	r.watch("TempQueue")
	d := message.NewQueue("ORDERS.EUROPE.NORTH")
	e := broker.Event{Kind: broker.MessageDelivered, Destination: d, Message: &message.Message{}}
	raise := func() {
		if r.advisor.Watching(e.Kind, d) {
			t.Fatal("it is watched")
		}
		r.advisor.Observe(e, broker.State{})
	}
	// The race detector empties pools at random, so it is the best run that counts.
	fewest := testing.AllocsPerRun(1, raise)
	for range 200 {
		fewest = min(fewest, testing.AllocsPerRun(1, raise))
	}
	if fewest != 0 {
		t.Errorf("%v allocations, want 0", fewest)
	}
}

func TestFiftyThousandProducersAndConnectionsLeaveNothingBehind(t *testing.T) {
	r := newRig(t, configured())
	r.comeAndGo(100)
	destinations, before := r.broker.Totals().Destinations, liveBytes()
	r.comeAndGo(50_000)
	// Ten bytes each is less than one pointer and its place in a map.
	if grown := liveBytes() - before; grown > 500_000 || r.broker.Totals().Destinations != destinations {
		t.Errorf("the heap grew by %d bytes, and %d destinations became %d", grown, destinations, r.broker.Totals().Destinations)
	}
}

func TestASlowWatcherNeitherBlocksNorGrowsTheBroker(t *testing.T) {
	r := newRig(t, configured())
	slow := r.consume(message.ConsumerInfo{Destination: advisoryTopic(">")}, broker.ConsumerOptions{})
	pending := func() int64 {
		for _, view := range r.broker.Consumers(message.Destination{}) {
			if view.Info.ID == slow.Info().ID {
				return view.Pending
			}
		}
		t.Fatal("the watcher is gone")
		return 0
	}
	r.comeAndGo(5_000)
	first := pending()
	r.comeAndGo(1_000)
	if second := pending(); first == 0 || second != first {
		t.Errorf("%d advisories wait after 20,000 and %d after 24,000; want a bound", first, second)
	}
}

func TestASlowWatcherHoldsABoundedAmountOfBodies(t *testing.T) {
	r := newRig(t, configured())
	const topic = "MessageConsumed.Queue.A"
	slow := r.consume(message.ConsumerInfo{Destination: advisoryTopic(topic), Prefetch: 1000}, broker.ConsumerOptions{})
	subject := &message.Message{BodyType: message.BytesBody, Body: make([]byte, 1<<20)}
	for range 100 {
		r.broker.Publish(&message.Message{Destination: advisoryTopic(topic), Data: subject})
	}
	if held := len(r.until(slow, topic)); held != 64 {
		t.Errorf("it holds %d bodies of 1 MiB, want 64", held)
	}
}

func TestAWatcherHearsOfFiveThousandTemporaryDestinations(t *testing.T) {
	const count = 5_000
	r := newRig(t, configured())
	watch := func() *inbox { // as a JMS connection does
		d := advisoryTopic("TempQueue," + message.AdvisoryPrefix + "TempTopic")
		return r.consume(message.ConsumerInfo{Destination: d, Prefetch: 1000}, broker.ConsumerOptions{})
	}
	early, owner := watch(), r.connect(broker.ConnectOptions{})
	name := func(i int) string { return fmt.Sprint(owner.Info().ID, ":", i) }
	for i := range count {
		r.must(owner.AddDestination(message.Destination{Kind: message.TempQueue, Name: name(i)}))
	}
	for _, watcher := range []*inbox{early, watch()} {
		for i := range count {
			d := watcher.take()
			if got := d.Message.Data.(*message.DestinationInfo).Destination.Name; got != name(i) {
				t.Fatalf("advisory %d is about %s", i, got)
			}
			r.must(watcher.Ack(broker.Ack{Tag: d.Tag}))
		}
	}
}
