package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// Broker is one term of a master. All of its methods are safe for concurrent use.
type Broker struct {
	id       string
	store    store.Store
	spill    store.Spill
	log      *slog.Logger
	router   Router
	observer Observer

	settings      atomic.Pointer[settings]
	forwarder     atomic.Pointer[Forwarder]
	routesVersion atomic.Uint64
	lastBody      atomic.Uint64
	lastQueue     atomic.Uint64
	memory        meter

	// These two are written under mu and read without it.
	addresses table[message.Destination, *address]
	outboxes  table[outboxKey, *mailbox]

	mu sync.Mutex
	registry

	journal   journal
	watchers  watchers
	resends   resends
	branches  branches
	holds     holds
	scheduler scheduler

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	spawnMu sync.RWMutex // orders spawn against Close
	workers sync.WaitGroup
	failed  chan struct{}
	failure atomic.Pointer[error]
}

// settings is what Reconfigure replaces.
type settings struct {
	*config.Broker
	authorizer Authorizer
}

// registry is who and what exists. Broker.mu guards it.
type registry struct {
	serial        uint64 // orders everything by age
	byKind        [message.TempTopic + 1]map[*address]struct{}
	connections   map[string]*Connection
	clientIDs     map[string]*Connection
	producers     map[*Producer]struct{}
	readers       map[*reader]struct{}
	named         map[message.SubscriptionKey]*subscription // durable and shared
	outboxQueues  map[string]map[*mailbox]struct{}
	outboxReaders map[string]map[*reader]struct{}

	producerCounts, consumerCounts map[message.Destination]int

	// What has to be told of a destination that is created later.
	queueReaders  message.Index[*reader]
	subscriptions message.Index[*subscription]
	expansions    message.Index[*expansion]
}

func (r *registry) nextSerial() uint64 {
	r.serial++
	return r.serial
}

// New recovers what the store holds. It calls no hook but the Authorizer, so the
// Router and Observer can be given the Broker before Start.
func New(opts Options) (*Broker, error) {
	if opts.Config == nil || opts.Store == nil {
		return nil, errors.New("a broker needs a configuration and a store")
	}
	b := &Broker{
		id: opts.ID, store: opts.Store, spill: opts.Spill, log: opts.Logger,
		router: opts.Router, observer: opts.Observer, failed: make(chan struct{}),
		registry: registry{
			connections:    map[string]*Connection{},
			clientIDs:      map[string]*Connection{},
			producers:      map[*Producer]struct{}{},
			readers:        map[*reader]struct{}{},
			named:          map[message.SubscriptionKey]*subscription{},
			outboxQueues:   map[string]map[*mailbox]struct{}{},
			outboxReaders:  map[string]map[*reader]struct{}{},
			producerCounts: map[message.Destination]int{},
			consumerCounts: map[message.Destination]int{},
		},
	}
	if b.log == nil {
		b.log = slog.New(slog.DiscardHandler)
	}
	for kind := range b.byKind {
		b.byKind[kind] = map[*address]struct{}{}
	}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.settings.Store(&settings{opts.Config, opts.Authorizer})
	b.memory.limit.Store(int64(opts.Config.SystemUsage.MemoryUsage))
	b.journal.init(b)
	b.resends.histories = map[message.ProducerID]*history{}
	b.branches.byID = map[XID]*Transaction{}
	b.holds.byName = map[string]*hold{}
	b.scheduler.wake = make(chan struct{}, 1)
	if err := b.recover(); err != nil {
		b.Close()
		return nil, fmt.Errorf("recovering the broker from its store: %w", err)
	}
	return b, nil
}

// Start creates the configured destinations and begins scheduled delivery, expiry
// and collection. Recovered destinations raise no events; they are in the State.
func (b *Broker) Start() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.declare(b.Config()); err != nil {
		return err
	}
	b.eachMailbox(func(m *mailbox) {
		m.mu.Lock()
		m.armExpiry()
		m.mu.Unlock()
	})
	b.spawn(b.runScheduler)
	b.spawn(b.runCollector)
	return nil
}

// Close submits the acknowledgements that are not yet stored and stops all background
// work. It raises no events and calls no Evicted hook.
func (b *Broker) Close() {
	b.spawnMu.Lock()
	b.cancel()
	b.spawnMu.Unlock()
	b.workers.Wait()
	b.journal.flush()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.eachMailbox(func(m *mailbox) {
		m.mu.Lock()
		m.stopExpiry()
		m.mu.Unlock()
	})
}

func (b *Broker) closed() bool {
	select {
	case <-b.ctx.Done():
		return true
	default:
		return false
	}
}

// spawn runs f on a goroutine that Close waits for, and reports false after Close.
func (b *Broker) spawn(f func()) bool {
	b.spawnMu.RLock()
	defer b.spawnMu.RUnlock()
	if b.closed() {
		return false
	}
	b.workers.Go(f)
	return true
}

// Failed is closed when the broker cannot go on, because a commit failed or stored
// data is unreadable. Err says why.
func (b *Broker) Failed() <-chan struct{} { return b.failed }

// Err is nil until Failed is closed.
func (b *Broker) Err() error {
	if err := b.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// fail ends the broker's service, and returns the error for whoever was waiting.
func (b *Broker) fail(cause error) error {
	if b.failure.CompareAndSwap(nil, &cause) {
		if !errors.Is(cause, store.ErrTermEnded) && !b.closed() {
			b.log.Error("the broker stops serving", "error", cause)
		}
		b.cancel()
		close(b.failed)
	}
	return fmt.Errorf("%w: %w", ErrClosed, cause)
}

// ID returns Options.ID.
func (b *Broker) ID() string { return b.id }

// Config returns the configuration in force.
func (b *Broker) Config() *config.Broker { return b.settings.Load().Broker }

// RoutesChanged forgets what the Router has answered. It takes no lock.
func (b *Broker) RoutesChanged() { b.routesVersion.Add(1) }

// PutRecord stores a record and waits for the commit. A nil value deletes it.
func (b *Broker) PutRecord(ctx context.Context, table store.Table, key, value []byte) error {
	w := b.newBatch()
	if value == nil {
		w.unit.DeleteRecord(table, key)
	} else {
		w.unit.PutRecord(table, key, value)
	}
	return w.commitAndWait(ctx)
}

// Records returns the committed records of a table that have the prefix, by key.
func (b *Broker) Records(table store.Table, prefix []byte) ([]store.Record, error) {
	return b.store.Records(table, prefix, nil, 0)
}

// eachMailbox visits every queue once. The caller holds mu.
func (b *Broker) eachMailbox(visit func(*mailbox)) {
	for _, kind := range []message.Kind{message.Queue, message.TempQueue} {
		for a := range b.byKind[kind] {
			visit(a.box)
		}
	}
	b.eachSubscription(func(s *subscription) { visit(s.box) })
	for _, queues := range b.outboxQueues {
		for m := range queues {
			visit(m)
		}
	}
}

func (b *Broker) eachSubscription(visit func(*subscription)) {
	for _, s := range b.named {
		visit(s)
	}
	for r := range b.readers {
		if r.sub != nil && r.sub.key.Name == "" {
			visit(r.sub)
		}
	}
}
