package advisory

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/virtual"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store/storetest"
)

const patience = 60 * time.Second

// rig is a broker with its Advisor, on a store in memory.
type rig struct {
	t       *testing.T
	broker  *broker.Broker
	routes  *virtual.Router
	advisor *Advisor
	client  *broker.Connection
	serial  int64
}

// configured returns a configuration with one policy for all destinations.
func configured(changes ...func(*config.Broker, *config.Policy)) *config.Broker {
	cfg, policy := config.Default(), config.NewPolicy()
	cfg.BrokerName = "east"
	for _, change := range changes {
		if change != nil {
			change(cfg, &policy)
		}
	}
	cfg.Policies = []config.Policy{policy}
	return cfg
}

func newRig(t *testing.T, cfg *config.Broker) *rig {
	t.Helper()
	r := &rig{t: t}
	var err error
	r.routes, err = virtual.New(cfg)
	r.must(err)
	r.advisor = New(cfg, r.routes)
	r.broker, err = broker.New(broker.Options{
		Config: cfg, ID: "east-id", Store: storetest.New(), Spill: storetest.NewMemory(), Router: r.routes, Observer: r.advisor,
	})
	r.must(err)
	t.Cleanup(r.broker.Close)
	r.must(r.routes.Attach(r.broker, slog.New(slog.DiscardHandler)))
	r.advisor.Attach(r.broker, "tcp://east:61616")
	r.must(r.broker.Start())
	r.client = r.connect(broker.ConnectOptions{Silent: true})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) next() int64 {
	r.serial++
	return r.serial
}

func (r *rig) connect(options broker.ConnectOptions) *broker.Connection {
	r.t.Helper()
	id := fmt.Sprint("c", r.next())
	c, err := r.broker.Connect(message.ConnectionInfo{ID: id, ClientID: id}, options)
	r.must(err)
	return c
}

func (r *rig) producer(c *broker.Connection, d message.Destination) *broker.Producer {
	r.t.Helper()
	p, err := c.AddProducer(message.ProducerInfo{ID: message.ProducerID{Connection: c.Info().ID, Value: r.next()}, Destination: d})
	r.must(err)
	return p
}

// send sends copies of m, with a body of 1 KiB, and does not wait for them.
func (r *rig) send(d message.Destination, copies int, m message.Message) {
	r.t.Helper()
	p := r.producer(r.client, d)
	for range copies {
		m := m.Clone()
		m.ID = message.ID{Producer: message.ProducerID{Connection: r.client.Info().ID}, Sequence: r.next()}
		m.Destination, m.BodyType, m.Body = d, message.BytesBody, make([]byte, 1024)
		p.Send(m, nil, func(error) {})
	}
}

// inbox is a consumer that collects what it is given.
type inbox struct {
	*broker.Consumer
	t       *testing.T
	mu      sync.Mutex
	got     []broker.Delivery
	arrived chan struct{}
}

func (in *inbox) End() {}

func (in *inbox) Deliver(d broker.Delivery) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.got = append(in.got, d)
	select {
	case in.arrived <- struct{}{}:
	default:
	}
	return true
}

func (in *inbox) take() broker.Delivery {
	in.t.Helper()
	for {
		in.mu.Lock()
		if len(in.got) > 0 {
			d := in.got[0]
			in.got = in.got[1:]
			in.mu.Unlock()
			return d
		}
		in.mu.Unlock()
		select {
		case <-in.arrived:
		case <-time.After(patience):
			in.t.Fatal("nothing arrived")
		}
	}
}

func (r *rig) consume(info message.ConsumerInfo, options broker.ConsumerOptions) *inbox {
	r.t.Helper()
	info.ID, info.ClientID = message.ConsumerID{Connection: r.client.Info().ID, Value: r.next()}, r.client.Info().ClientID
	info.Prefetch = max(info.Prefetch, 1)
	in := &inbox{t: r.t, arrived: make(chan struct{}, 1)}
	var err error
	in.Consumer, err = r.client.AddConsumer(info, options, in)
	r.must(err)
	return in
}

// consumer has a prefetch of one, and acknowledges nothing by itself.
func (r *rig) consumer(d message.Destination) *inbox {
	r.t.Helper()
	return r.consume(message.ConsumerInfo{Destination: d}, broker.ConsumerOptions{})
}

func advisoryTopic(name string) message.Destination {
	return message.NewTopic(message.AdvisoryPrefix + name)
}

func (r *rig) watch(name string) *inbox {
	r.t.Helper()
	return r.consume(message.ConsumerInfo{Destination: advisoryTopic(name), Prefetch: 1000}, broker.ConsumerOptions{AutoAck: true})
}

// until returns what a watcher gets before a marker that is published now.
func (r *rig) until(in *inbox, topic string) (all []*message.Message) {
	r.t.Helper()
	r.broker.Publish(&message.Message{Destination: advisoryTopic(topic), Type: "marker"})
	for m := in.take().Message; m.Type != "marker"; m = in.take().Message {
		all = append(all, m)
	}
	return all
}
