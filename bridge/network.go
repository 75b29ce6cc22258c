package bridge

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"

	"github.com/skeinmq/skein/demand"
	pb "github.com/skeinmq/skein/proto/bridge/v1"
	"github.com/skeinmq/skein/proto/message"
)

// Options are what a Network works with. Self, Host, Logger and Watch are required.
type Options struct {
	Self message.BrokerInfo
	// Silent tells no neighbour of this broker's demand: advisorySupport is off.
	Silent bool
	Host   Host
	Logger *slog.Logger
	// Watch subscribes to the broker's advisories of demand, and passes them to Subscribe
	// and Unsubscribe, what exists before it returns. It is called once, for the first
	// link, so a broker that has none builds no advisories.
	Watch func() error
	// Admit checks the credentials of a broker that has dialled; ctx is its gRPC stream's.
	// With a nil Admit anyone may do anything.
	Admit func(ctx context.Context, login Login) (Guest, error)
	// TLS returns the settings for dialling an ssl:// address.
	TLS func(Address) (*tls.Config, error)
	// Foreign links to ActiveMQ. With none, every peer is taken for Skein.
	Foreign Foreign
	// Discover lists the brokers of the gossip pool that have a master.
	Discover func() []Member
	Atlas    Atlas
}

// Login is who a dialling broker says that it is.
type Login struct {
	Broker, Connector  string
	UserName, Password string
}

// Guest is what a broker that has dialled is held to. The zero Guest may do anything.
type Guest struct {
	May  Permit
	User User
	// MaxFrameSize is that of the transport connector that it has dialled.
	MaxFrameSize int
}

// Member is a broker that gossip knows of.
type Member struct {
	ID        string
	Addresses []Address // its master's first
}

// Network is all the bridges of one broker, for one term of its master. Its methods are safe for concurrent use.
type Network struct {
	opts    Options
	loop    *loop
	engine  *engine
	ctx     context.Context // ends with Close
	cancel  context.CancelCauseFunc
	linked  chan struct{} // a session has begun
	workers sync.WaitGroup

	closeMu sync.RWMutex // orders workers.Add before Close's wait

	configMu sync.Mutex
	running  map[string]*running
}

// running is a connector and the goroutines that dial for it.
type running struct {
	connector Connector
	stop      func()
}

// New reads the links back from the store. Start asking Forward before any client is let
// in, and then call Configure.
func New(opts Options) (*Network, error) {
	n := &Network{opts: opts, loop: newLoop(), linked: make(chan struct{}, 1), running: map[string]*running{}}
	n.opts.Watch = sync.OnceValue(opts.Watch)
	self := &pb.Broker{Id: opts.Self.ID, Name: opts.Self.Name, Url: opts.Self.URL, Silent: opts.Silent}
	var err error
	if n.engine, err = newEngine(self, rand.Uint64(), opts.Host, n.loop, opts.Logger); err != nil {
		return nil, err
	}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	go n.loop.run(n.engine.settle)
	if opts.Atlas != nil {
		n.workers.Go(n.shareAtlas)
	}
	return n, nil
}

// Close ends every link and waits for the dialling and streaming to stop.
func (n *Network) Close() {
	n.closeMu.Lock()
	n.cancel(errStopped)
	n.closeMu.Unlock()
	n.loop.call(n.engine.stop)
	n.workers.Wait()
	n.loop.stop()
}

// enter counts a worker that a caller is about to run, unless the Network is closed.
func (n *Network) enter() bool {
	n.closeMu.RLock()
	defer n.closeMu.RUnlock()
	if n.ctx.Err() != nil {
		return false
	}
	n.workers.Add(1)
	return true
}

// spawn runs f until ctx or the returned function ends it. That function waits for it.
func (n *Network) spawn(ctx context.Context, cause error, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	if n.enter() {
		go func() {
			defer n.workers.Done()
			defer close(done)
			f(ctx)
		}()
	} else {
		close(done)
	}
	return func() {
		cancel(cause)
		<-done
	}
}

// Configure runs these connectors and no others. The links of one that has not changed stay up,
// and take up whatever the Host's replay policy and their Permits now say.
func (n *Network) Configure(connectors []Connector) {
	n.configMu.Lock()
	defer n.configMu.Unlock()
	wanted, names := map[string]Connector{}, []string{}
	for _, c := range connectors {
		// Two links with one name would keep replacing each other.
		for i, name := 2, c.Name; slices.Contains(names, c.Name); i++ {
			c.Name = fmt.Sprintf("%s#%d", name, i)
		}
		wanted[c.Name], names = c, append(names, c.Name)
	}
	for name, r := range n.running {
		if c, kept := wanted[name]; !kept || !reflect.DeepEqual(c, r.connector) {
			r.stop()
			delete(n.running, name)
		}
	}
	n.loop.call(func() {
		n.engine.retire(names)
		n.engine.table.Reconsider()
	})
	for _, name := range names {
		if c := wanted[name]; n.running[name] == nil {
			n.running[name] = &running{c, n.spawn(n.ctx, errRemoved, func(ctx context.Context) { n.connect(ctx, &c) })}
		}
	}
}

// Subscribe adds or replaces a subscription of this broker. It never blocks, and takes effect in order.
func (n *Network) Subscribe(s demand.Subscription) {
	n.loop.post(func() { n.engine.table.SetLocal(s) })
}

// Unsubscribe removes a subscription of this broker, and its kept twin.
func (n *Network) Unsubscribe(id string) { n.loop.post(func() { n.engine.table.RemoveLocal(id) }) }

// Forward returns the copies of a topic message that belong in outboxes. served is where
// else the broker has put it. It never blocks and never calls the Host.
func (n *Network) Forward(m *message.Message, served []message.Destination) []demand.Copy {
	return n.engine.table.Forward(m, served)
}

// AttachForeign starts the sending end of a duplex link that ActiveMQ has dialled.
func (n *Network) AttachForeign(peer message.BrokerInfo, c Connector, address string, may Permit, out Outlet) (*ForeignLink, error) {
	var link *ForeignLink
	err := n.begin(func() (err error) {
		link, err = n.engine.attach(peer, &c, false, address, may, out)
		return err
	})
	return link, err
}

// begin runs the start of a session on the engine's goroutine, after the engine has heard
// of every local subscription: a resync that left one out would end its durable demand.
func (n *Network) begin(start func() error) error {
	if err := n.opts.Watch(); err != nil {
		return err
	}
	err := errStopped
	n.loop.call(func() { err = start() })
	return err
}

// serve runs a session's stream until ctx ends, and returns why it did. The reader and
// the writer end when gRPC's stream does.
func (n *Network) serve(ctx context.Context, s *session, st *stream) error {
	signal(n.linked)
	n.workers.Go(func() { st.write(ctx) })
	n.workers.Go(func() {
		st.cancel(st.read(ctx, frameLimit(s.takes), func(f *pb.Frame, done func()) {
			if atlas := f.GetAtlas(); atlas != nil {
				n.hearAtlas(atlas)
			}
			n.loop.post(func() { s.receive(f, done) })
		}))
	})
	<-ctx.Done()
	cause := context.Cause(ctx)
	n.loop.call(func() { s.close(cause) })
	return cause
}
