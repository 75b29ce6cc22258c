// Package gossip tells a node which other nodes and brokers exist, and where.
// It is not offered to users.
//
// What it says is eventually true and never a proof: Raft alone decides who is
// a member or a master, and a bridge learns who answered from its own handshake.
//
// memberlist refuses a known name at a new address until it has declared the old
// one dead, which takes seconds. So a node's name in memberlist includes its
// address, and a node that moves is simply a new entry beside a dying one.
package gossip

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	defaultProbeInterval = 500 * time.Millisecond
	// farewell bounds how long a stop waits to tell the pool.
	farewell = 300 * time.Millisecond
)

// Pool is one node's view of a gossip pool.
type Pool struct {
	config  Config
	list    *memberlist.Memberlist
	host    string
	port    uint16
	settled chan struct{}
	dirty   chan struct{} // holds a token while self is unpublished

	mu      sync.Mutex // memberlist takes it under its own lock, so is never called under it
	self    Member
	members map[string]Member // by memberlist name; live nodes, this one included
	changed chan struct{}

	cancel  context.CancelFunc
	workers sync.WaitGroup
	closing sync.Once
}

// Start opens the gossip port. It joins the seeds in the background, and again
// whenever one of them is not in the pool.
func Start(cfg Config) (*Pool, error) {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	if cfg.probeInterval == 0 {
		cfg.probeInterval = defaultProbeInterval
	}
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	p := &Pool{
		config: cfg, settled: make(chan struct{}), dirty: make(chan struct{}, 1),
		members: map[string]Member{}, changed: make(chan struct{}),
	}
	lc := memberlist.DefaultLANConfig()
	lc.Logger = log.New(logWriter{cfg.Logger}, "", 0)
	transport, err := p.listen(lc)
	if err != nil {
		return nil, err
	}
	p.self = Member{
		Node: cfg.Node, Broker: cfg.Broker, Since: time.Now().UnixMilli(),
		Address:  net.JoinHostPort(lc.AdvertiseAddr, strconv.Itoa(lc.AdvertisePort)),
		AdminURL: withHost(cfg.AdminURL, p.host), ClientURLs: p.dialable(cfg.ClientURLs),
	}
	lc.Name, lc.Transport = cfg.Node+"@"+p.self.Address, transport
	lc.Delegate, lc.Events, lc.SecretKey = delegate{p}, delegate{p}, cfg.Key
	lc.ProbeInterval, lc.ProbeTimeout, lc.GossipInterval = cfg.probeInterval, cfg.probeInterval*3/5, cfg.probeInterval/10
	lc.PushPullInterval, lc.TCPTimeout = 20*cfg.probeInterval, 3*time.Second
	if _, err = p.self.encode(); err == nil {
		p.list, err = memberlist.Create(lc)
	}
	if err != nil {
		_ = transport.Shutdown()
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.workers.Go(func() { p.publish(ctx) })
	p.joinSeeds(ctx)
	return p, nil
}

// listen opens the port, and sets the addresses in lc and p.
func (p *Pool) listen(lc *memberlist.Config) (*transport, error) {
	host, port, _ := splitAddress(p.config.Listen)
	bind, err := p.config.resolveOwn(host)
	if err != nil {
		return nil, err
	}
	t, err := newTransport(bind, port, lc.Logger)
	if err != nil {
		return nil, fmt.Errorf("open the gossip port %s: %w; give --gossip a free address of this machine", p.config.Listen, err)
	}
	lc.BindAddr, lc.BindPort = bind, t.GetAutoBindPort()
	advertise := bind
	if p.port = uint16(lc.BindPort); p.config.Advertise != "" {
		host, p.port, _ = splitAddress(p.config.Advertise)
		advertise, err = p.config.resolveOwn(host)
	}
	if err == nil && isWildcard(advertise) {
		var ip net.IP
		if ip, _, err = t.FinalAdvertiseAddr("", 0); err == nil && ip.IsUnspecified() {
			err = errors.New("it is a wildcard")
		}
		advertise, host = ip.String(), ip.String()
	}
	if err != nil {
		_ = t.Shutdown()
		return nil, fmt.Errorf("choose the gossip address that other nodes use: %w; give --gossip-advertise", err)
	}
	lc.AdvertiseAddr, lc.AdvertisePort, p.host = advertise, int(p.port), host
	return t, nil
}

func (p *Pool) dialable(urls []string) []string {
	var out []string
	for _, u := range urls {
		out = append(out, withHost(u, p.host))
	}
	return out
}

// Announce publishes this node's group ID and Raft address.
func (p *Pool) Announce(groupID, raftAddress string) {
	p.update(func(m *Member) { m.GroupID, m.RaftAddress = groupID, raftAddress })
}

// SetMaster publishes whether this node serves clients and, unless clientURLs is
// nil, where.
func (p *Pool) SetMaster(master bool, clientURLs []string) {
	p.update(func(m *Member) {
		if m.Master = master; master {
			m.Since = time.Now().UnixMilli()
		}
		if clientURLs != nil {
			m.ClientURLs = p.dialable(clientURLs)
		}
	})
}

// SetAdminURL publishes where this node's admin API is.
func (p *Pool) SetAdminURL(url string) {
	p.update(func(m *Member) { m.AdminURL = withHost(url, p.host) })
}

func (p *Pool) update(change func(*Member)) {
	p.mu.Lock()
	change(&p.self)
	p.mu.Unlock()
	select {
	case p.dirty <- struct{}{}:
	default:
	}
}

func (p *Pool) publish(ctx context.Context) {
	for {
		select {
		case <-p.dirty:
			// The update is queued whatever the result, which says only whether
			// it has already been sent as often as it will be.
			_ = p.list.UpdateNode(time.Nanosecond)
		case <-ctx.Done():
			return
		}
	}
}

// Address is the gossip address that other nodes can join.
func (p *Pool) Address() string {
	self, _ := p.view()
	return self.Address
}

// Host is the host at which other nodes reach this one.
func (p *Pool) Host() string { return p.host }

// Settled is closed once every seed has been tried and one has answered, which
// may be this node itself. Without seeds it is closed from the start.
func (p *Pool) Settled() <-chan struct{} { return p.settled }

// Changed is closed at the next change in the pool. Take it before reading what
// it guards.
func (p *Pool) Changed() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.changed
}

func (p *Pool) view() (self Member, all []Member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.self, slices.Collect(maps.Values(p.members))
}

// Members lists the live nodes by name, this one included.
func (p *Pool) Members() []Member {
	_, all := p.view()
	return newest(all)
}

// Brokers lists the other brokers that have a live node, by name.
func (p *Pool) Brokers() []Broker {
	self, all := p.view()
	return brokersOf(all, self)
}

// RaftAddresses lists the other live nodes that have this broker's name and a
// Raft port.
func (p *Pool) RaftAddresses() []string {
	self, all := p.view()
	var addresses []string
	for _, m := range all {
		if m.Broker == self.Broker && m.RaftAddress != "" && m.Address != self.Address {
			addresses = append(addresses, m.RaftAddress)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// Close tells the pool that this node is leaving, and closes the port.
func (p *Pool) Close() error { return p.stop(true) }

func (p *Pool) stop(announced bool) error {
	var err error
	p.closing.Do(func() {
		p.cancel()
		if announced {
			_ = p.list.Leave(farewell) // those that miss it find out by probing
		}
		err = p.list.Shutdown()
		p.workers.Wait()
	})
	return err
}
