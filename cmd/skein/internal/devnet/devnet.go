// Package devnet runs the network of `skein dev`: two bridged sites, as child processes on loopback.
//
// Invariant: when Run returns, every process that it started has exited.
//
// This package is not offered to users.
package devnet

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skeinmq/skein/cmd/skein/internal/describe"
	"github.com/skeinmq/skein/node/client"
)

const (
	startTimeout  = 2 * time.Minute
	proofQueue    = "SKEIN.DEV"
	proofMessages = 3
)

type network struct {
	east, west site
	dir        string
	bridged    chan struct{} // closed when east first advises the bridge

	mu     sync.Mutex
	out    io.Writer
	master *process // east's
}

// Run starts the network, shows it on out, and stops it when ctx ends.
func Run(ctx context.Context, options Options, out io.Writer) (err error) {
	if err := options.checkPorts(); err != nil {
		return err
	}
	n := &network{dir: options.Dir, out: out, bridged: make(chan struct{})}
	if n.dir == "" {
		if n.dir, err = os.MkdirTemp("", "skein-dev-"); err != nil {
			return err
		}
		defer os.RemoveAll(n.dir)
	}
	n.east, n.west = options.plan()
	n.say("Starting site east (%d nodes) and site west (1 node). Data and logs are in %s.", eastNodes, n.dir)
	tasks, running := errgroup.WithContext(ctx)
	for _, p := range slices.Concat(n.east.nodes, n.west.nodes) {
		tasks.Go(func() error { return p.supervise(running, n.dir, n.say) })
	}
	tasks.Go(func() error { return n.watch(running, n.east, sync.OnceFunc(func() { close(n.bridged) })) })
	tasks.Go(func() error { return n.watch(running, n.west, func() {}) })
	tasks.Go(func() error { return n.introduce(running) })
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	n.say("All nodes have stopped.")
	return nil
}

func (n *network) say(format string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fmt.Fprintf(n.out, format+"\n", args...)
}

// watch prints a site's elections and bridges as they are advised.
func (n *network) watch(ctx context.Context, s site, bridged func()) error {
	c, err := client.Dial(ctx, client.Options{Addresses: s.urls()})
	if err != nil {
		return err
	}
	defer c.Close()
	advisories, err := c.Consume(ctx, client.MasterBrokerAdvisories+","+client.NetworkBridgeAdvisories, client.ConsumeOptions{})
	if err != nil {
		return err
	}
	for {
		advisory, err := advisories.Receive(ctx)
		if err != nil {
			return err
		}
		_ = advisory.AckAsync() // after a failover there is nothing to acknowledge
		line := describe.Advisory(advisory)
		at := slices.IndexFunc(s.nodes, func(p *process) bool { return p.url == advisory.Properties["originBrokerURL"] })
		if at >= 0 && s.name == n.east.name {
			n.mu.Lock()
			n.master = s.nodes[at]
			n.mu.Unlock()
		}
		if at >= 0 && advisory.Destination == client.MasterBrokerAdvisories {
			line += fmt.Sprintf(" (%s, process %d)", s.nodes[at].name, s.nodes[at].pid.Load())
		}
		n.say("%s %s", time.Now().Format("15:04:05.000"), line)
		if advisory.Properties["started"] == true {
			bridged()
		}
	}
}

// introduce proves the path from east to west, and says what to try.
func (n *network) introduce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	select {
	case <-n.bridged:
	case <-ctx.Done():
		return fmt.Errorf("the bridge did not come up within %s; run with --data and read the nodes' logs", startTimeout)
	}
	if err := n.prove(ctx); err != nil {
		return fmt.Errorf("send from east to west: %w", err)
	}
	n.say("%s", n.guide())
	return nil
}

func (n *network) prove(ctx context.Context) error {
	east, err := client.Dial(ctx, client.Options{Addresses: n.east.urls()})
	if err != nil {
		return err
	}
	defer east.Close()
	west, err := client.Dial(ctx, client.Options{Addresses: n.west.urls()})
	if err != nil {
		return err
	}
	defer west.Close()
	consumer, err := west.Consume(ctx, client.Queue(proofQueue), client.ConsumeOptions{})
	if err != nil {
		return err
	}
	run := rand.Text() // tells these messages from any that an earlier run left in --data
	for i := 1; i <= proofMessages; i++ {
		if err := east.Send(ctx, client.Queue(proofQueue), client.Message{Body: fmt.Sprint("hello ", i), CorrelationID: run}); err != nil {
			return err
		}
	}
	for arrived := 0; arrived < proofMessages; {
		delivery, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		_ = delivery.AckAsync() // at worst the next run finds it, and passes over it
		if delivery.CorrelationID == run {
			arrived++
			n.say("%s [west] received %q, sent at east", time.Now().Format("15:04:05.000"), delivery.Text())
		}
	}
	return nil
}

func (n *network) guide() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	var b strings.Builder
	fmt.Fprintf(&b, "\n  %-8s %-25s %s\n", "NODE", "OPENWIRE, STOMP, GRPC", "CONSOLE")
	for _, p := range slices.Concat(n.east.nodes, n.west.nodes) {
		fmt.Fprintf(&b, "  %-8s %-25s http://%s\n", p.name, p.url, p.admin)
	}
	self, east := os.Args[0], strings.Join(n.east.urls(), ",")
	fmt.Fprintf(&b, "\nJMS clients reach east at failover:(%s)\n\nTry these in another terminal:\n", east)
	fmt.Fprintf(&b, "  %s send ORDERS 'order 1' --url %s\n", self, east)
	fmt.Fprintf(&b, "  %s explain queue://ORDERS --admin %s\n", self, n.east.nodes[0].admin)
	fmt.Fprintf(&b, "  %s receive ORDERS --url %s\n", self, n.west.nodes[0].url)
	fmt.Fprintf(&b, "  %s watch --url %s\n", self, east)
	if n.master != nil {
		fmt.Fprintf(&b, "  kill -9 %d    # east's master, %s; then send again\n", n.master.pid.Load(), n.master.name)
	}
	b.WriteString("\nReady. Ctrl-C stops everything.")
	return b.String()
}
