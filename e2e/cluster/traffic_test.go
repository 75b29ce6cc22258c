package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/adminapi"
)

// traffic sends 0, 1, 2 and so on to one queue, each after the last was confirmed.
type traffic struct {
	t         testing.TB
	client    *client.Client
	confirmed atomic.Int64
	longest   atomic.Int64 // the slowest send, in nanoseconds
	stopping  atomic.Bool
	done      chan struct{}
	err       error // set before done is closed
}

var (
	trafficQueue = client.Queue("TRAFFIC")
	// trafficPace keeps a test's backlog small.
	trafficPace = 5 * time.Millisecond
)

func startTraffic(t testing.TB, addresses ...string) *traffic {
	t.Helper()
	tr := &traffic{t: t, client: harness.Dial(t, addresses...), done: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(func() { cancel(); <-tr.done })
	go func() {
		defer close(tr.done)
		for ; !tr.stopping.Load(); time.Sleep(trafficPace) {
			began := time.Now()
			if tr.err = tr.client.Send(ctx, trafficQueue, client.Message{Body: fmt.Sprint(tr.confirmed.Load())}); tr.err != nil {
				return
			}
			tr.longest.Store(max(tr.longest.Load(), int64(time.Since(began))))
			tr.confirmed.Add(1)
		}
	}()
	tr.flows()
	return tr
}

// flows waits until sends that began after the call have been confirmed.
func (tr *traffic) flows() {
	tr.t.Helper()
	goal := tr.confirmed.Load() + 5
	harness.Eventually(tr.t, "sends are confirmed", func() bool {
		select {
		case <-tr.done:
			tr.t.Fatalf("send %d failed: %v", tr.confirmed.Load(), tr.err)
		default:
		}
		return tr.confirmed.Load() >= goal
	})
}

// pause returns the slowest send since the last call.
func (tr *traffic) pause() time.Duration { return time.Duration(tr.longest.Swap(0)) }

// stop ends the traffic, and returns how many messages were confirmed.
func (tr *traffic) stop() int {
	tr.t.Helper()
	tr.flows()
	tr.stopping.Store(true)
	select {
	case <-tr.done:
	case <-time.After(harness.Patience):
		tr.t.Fatal("the last send was never confirmed")
	}
	if tr.err != nil {
		tr.t.Fatal(tr.err)
	}
	return int(tr.confirmed.Load())
}

// verify ends the traffic, and checks that the broker has all of it.
func (tr *traffic) verify() {
	tr.t.Helper()
	verifyStored(tr.t, tr.client, tr.stop())
}

// verifyStored checks that the queue has count messages, once each and in order.
// It acknowledges none, so after an election the queue starts again from 0.
func verifyStored(t testing.TB, c *client.Client, count int) {
	t.Helper()
	harness.Send(t, c, trafficQueue, "end")
	ctx := harness.Context(t)
	consumer, err := c.Consume(ctx, trafficQueue, client.ConsumeOptions{Prefetch: int32(count) + 100})
	if err != nil {
		t.Fatal(err)
	}
	for next := 0; ; next++ {
		delivery, err := consumer.Receive(ctx)
		if err != nil {
			t.Fatalf("received %d of %d messages: %v", next, count, err)
		}
		switch text := delivery.Text(); {
		case text == "end" && next == count:
			return
		case text == "0":
			next = 0
		case text != strconv.Itoa(next):
			t.Fatalf("message %d of %d is %q", next, count, text)
		}
	}
}

// operate repeats a `skein cluster` command until it succeeds, since an election
// may interrupt it, and returns what it printed.
func operate(t testing.TB, via *harness.Node, args ...string) (cluster adminapi.Cluster) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("skein cluster ", args, " succeeds"), func() bool {
		result := harness.Run(t, slices.Concat([]string{"cluster"}, args, []string{"--json", "--admin", via.Admin()})...)
		if result.Code != 0 {
			t.Logf("skein cluster %v: %s", args, result.Stderr)
			return false
		}
		if err := json.Unmarshal([]byte(result.Stdout), &cluster); err != nil {
			t.Fatalf("skein cluster %v printed %q: %v", args, result.Stdout, err)
		}
		return true
	})
	return cluster
}

// view is what a node's admin API says of its broker, and is empty if it does not answer.
func view(n *harness.Node) (cluster adminapi.Cluster) {
	response, err := adminClient.Get("http://" + n.Admin() + adminapi.PathCluster)
	if err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(&cluster) // the caller polls
	}
	return cluster
}

var adminClient = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// awaitVoters waits until the broker is exactly these nodes, all voting and keeping up.
func awaitVoters(t testing.TB, g *harness.Group, nodes ...*harness.Node) (cluster adminapi.Cluster) {
	t.Helper()
	var since uint64
	harness.Eventually(t, fmt.Sprintf("the broker has its %d voters", len(nodes)), func() bool {
		cluster = view(g.Master())
		if since == 0 {
			since = cluster.CommitIndex
		}
		return len(cluster.Nodes) == len(nodes) && !slices.ContainsFunc(cluster.Nodes, func(member adminapi.Node) bool {
			wanted := slices.ContainsFunc(nodes, func(n *harness.Node) bool { return n.Name == member.Name })
			return !wanted || !member.Voter || !member.Reachable || cluster.CommitIndex-member.Lag < since
		})
	})
	return cluster
}

func slavesOf(g *harness.Group, master *harness.Node) []*harness.Node {
	return slices.DeleteFunc(slices.Clone(g.Nodes), func(n *harness.Node) bool { return n == master })
}

// startWhole starts a broker, and waits until every node has a vote.
func startWhole(t testing.TB, g *harness.Group) *harness.Group {
	t.Helper()
	awaitVoters(t, g.Start(), g.Nodes...)
	return g
}
