// Package membership runs Raft for one node, and decides who is in its group.
// It is not offered to users.
//
// Invariants:
//
//   - A server ID is made in a data directory and dies with that directory's
//     log. Every connection names the group and the server that it is meant for,
//     so a node with an empty disk can never answer in the name of a voter.
//   - A node belongs to one group. A group is founded only when all of its
//     founders have durably accepted the same proposal, and each accepts one.
//   - Only Raft's main goroutine changes the term.
//   - A node votes only after it has caught up.
//   - A witness never gives its snapshot to a node that stores messages.
package membership

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

// Group is one node's part in a Raft group.
type Group struct {
	options Options
	dir     string
	log     *slog.Logger
	notices notices

	self    raft.ServerID
	address string // as advertised
	process string
	started time.Time
	// votesFrom is when this node may first vote, on the group's clock. Before
	// a restart it may have promised a master a timeout of loyalty.
	votesFrom time.Duration

	identity  *identityStore
	book      *addressBook
	endpoint  *endpoint
	transport *transport
	progress  progress
	raft      atomic.Pointer[raft.Raft] // nil until Start is nearly done
	alone     atomic.Bool               // this node is the only voter
	floor     atomic.Uint64

	changing  chan struct{} // holds a token during a change of members
	reloading sync.Mutex
	failed    chan error

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
	closing sync.Once
}

// Start starts Raft. It does not wait for the group to form or for a leader.
func Start(cfg Config, stores Stores) (*Group, error) {
	cfg.Options = cfg.withDefaults()
	if cfg.FS == nil {
		cfg.FS = vfs.Default
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	if err := Check(cfg.FS, cfg.Dir, cfg.Options); err != nil {
		return nil, err
	}
	ids, err := openIdentity(cfg.FS, cfg.Dir)
	if err != nil {
		return nil, err
	}
	port, err := newEndpoint(cfg.Options)
	if err != nil {
		return nil, err
	}
	if err := prepare(cfg, ids, stores); err != nil {
		port.close()
		return nil, err
	}
	id := ids.get()
	g := &Group{
		options: cfg.Options, dir: cfg.Dir, log: cfg.Logger, notices: notices{log: cfg.Logger},
		self: id.Server, process: randomHex(8), started: time.Now(),
		identity: ids, book: newAddressBook(id.Peers), endpoint: port,
		changing: make(chan struct{}, 1), failed: make(chan error, 1),
	}
	if id.Group != "" {
		g.votesFrom = cfg.Timeout
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.progress.group, g.progress.followers = g, map[raft.ServerID]follower{}
	g.transport = newTransport(g)
	if err := g.start(stores); err != nil {
		_ = g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Group) start(stores Stores) error {
	networked := g.endpoint.listener != nil
	if networked {
		g.address = advertised(g.options, g.endpoint.listener.Addr())
	}
	g.book.learn(g.self, contact{g.options.Node, g.address})
	if networked {
		g.endpoint.serve(g.ctx, g.handle)
	}
	g.announce()
	if err := g.lookBeforeStarting(); err != nil {
		return err
	}

	config := *raft.DefaultConfig()
	if stores.Config != nil {
		config = *stores.Config
	}
	config.LocalID, config.Logger, config.ShutdownOnRemove = g.self, newRaftLogger(g.log), false
	config.HeartbeatTimeout, config.LeaderLeaseTimeout = g.options.Timeout, g.options.Timeout
	config.ElectionTimeout = g.options.Timeout + time.Millisecond // checkTimeoutNow needs the room
	r, err := raft.NewRaft(&config, stores.FSM, stores.Logs, g.transport.heartbeats.guard(stores.Stable), stores.Snapshots, g.transport)
	if err != nil {
		return fmt.Errorf("start Raft: %w", err)
	}
	members := roster(r.GetConfiguration().Configuration().Servers)
	g.alone.Store(members.onlyVoterIs(g.self))
	g.raft.Store(r)

	if g.alone.Load() {
		g.checkTimeoutNow()
	} else if !networked {
		return fmt.Errorf("%s is one of %d nodes of broker %q: give --raft and --gossip as before, or run `skein cluster recover` if the others are gone for good",
			g.dir, len(members), g.options.Broker)
	}
	if voters := len(members.voters()); voters == 2 || (voters == 0 && g.options.Replicas == 2) {
		g.log.Warn(pairWarning)
	}
	if networked {
		g.workers.Go(g.watchMaster)
		g.workers.Go(g.keepHouse)
		if g.options.Witness {
			g.workers.Go(g.passOnLeadership)
		}
	}
	return nil
}

// advertised is the address that other nodes are told to dial.
func advertised(o Options, bound net.Addr) string {
	if o.Advertise != "" {
		return o.Advertise
	}
	host, _, _ := net.SplitHostPort(o.Listen)
	if (host == "" || net.ParseIP(host).IsUnspecified()) && o.Discovery != nil {
		host = o.Discovery.Host()
	}
	_, port, _ := net.SplitHostPort(bound.String())
	return net.JoinHostPort(host, port)
}

func (g *Group) announce() {
	if g.options.Discovery != nil {
		g.options.Discovery.Announce(g.GroupID(), g.address)
	}
}

// Raft returns the running Raft. Only [Group.Close] may shut it down.
func (g *Group) Raft() *raft.Raft { return g.raft.Load() }

// GroupID is the broker's identity. It is empty until this node has a group,
// which is before it can lead.
func (g *Group) GroupID() string { return g.identity.get().Group }

// Address is the Raft address that this node advertises, if it has one.
func (g *Group) Address() string { return g.address }

// Failed delivers the reason why this node must stop.
func (g *Group) Failed() <-chan error { return g.failed }

func (g *Group) fail(err error) {
	select {
	case g.failed <- err:
	default:
	}
}

// Close stops Raft. Once it returns, nothing uses the stores.
func (g *Group) Close() error {
	var err error
	g.closing.Do(func() {
		g.cancel()
		g.endpoint.close()
		g.transport.stop()
		if r := g.Raft(); r != nil {
			err = r.Shutdown().Error()
		}
		g.workers.Wait()
		g.endpoint.handlers.Wait()
		g.transport.CloseStreams()
	})
	return err
}

// clock is monotonic, and never zero.
func (g *Group) clock() time.Duration { return time.Since(g.started) + 1 }

// roster is the latest configuration, committed or not.
func (g *Group) roster() roster {
	if r := g.Raft(); r != nil {
		return r.GetConfiguration().Configuration().Servers
	}
	return nil
}

func (g *Group) leader() raft.ServerID {
	r := g.Raft()
	if r == nil {
		return ""
	}
	_, id := r.LeaderWithID()
	return id
}

// leads is also true while NewRaft has yet to return, when it cannot be told.
func (g *Group) leads(term uint64) bool {
	r := g.Raft()
	return r == nil || (r.State() == raft.Leader && r.CurrentTerm() == term)
}

// await waits for a future, which Raft may never complete once it is shut down.
func (g *Group) await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-g.ctx.Done():
		return raft.ErrRaftShutdown
	}
}
