package admin

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/skeinmq/skein/proto/adminapi"
)

// Clients choose destinations' names, so only so many get series of their own.
const (
	maxNamedDestinations = 500
	maxNamedBridges      = 200
	maxLabelBytes        = 256
	otherLabel           = "(other)"
)

var commitSeconds = prometheus.NewDesc("skein_store_commit_seconds", "Time from the submission of a log entry until it is applied.", nil, nil)

func (s *Server) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(&collector{server: s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8, DisableCompression: true})
}

// collector reads the node's state at each scrape, so metrics cost nothing on
// the path of a message.
type collector struct {
	server *Server

	mu     sync.Mutex
	named  map[string]bool    // the destinations that have their own series
	last   map[string]traffic // the others' counters at the last scrape
	others map[string]traffic // by kind; what the others have carried, which never falls
}

type traffic struct{ enqueued, dequeued, expired, deadLettered int64 }

// Describe describes nothing, which registers the collector as unchecked.
func (*collector) Describe(chan<- *prometheus.Desc) {}

// emitter makes a metric; labels are names and values in turn.
type emitter struct {
	out   chan<- prometheus.Metric
	descs map[string]*prometheus.Desc
}

func (e emitter) emit(name, help string, value int64, labels ...string) {
	var names, values []string
	for pair := range slices.Chunk(labels, 2) {
		names, values = append(names, pair[0]), append(values, strings.ToValidUTF8(pair[1], "?"))
	}
	if e.descs[name] == nil {
		e.descs[name] = prometheus.NewDesc("skein_"+name, help, names, nil)
	}
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	e.out <- prometheus.MustNewConstMetric(e.descs[name], kind, float64(value), values...)
}

func one(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	e, t := emitter{out, map[string]*prometheus.Desc{}}, c.server.term.Load()
	e.emit("ready", "1 on a master that serves clients.", one(t != nil))
	c.collectNode(e)
	if t != nil {
		collectBroker(e, t)
		c.collectDestinations(e, t.destinations())
		collectBridges(e, t.Bridges.Bridges())
	}
}

func (c *collector) collectNode(e emitter) {
	options := c.server.options
	cluster, store := options.Cluster.Local(), options.Cluster.Stats()
	master := cluster.Master == options.Node
	e.emit("info", "Always 1; the labels say which node this is.", 1, "broker", cluster.Broker, "node", options.Node, "version", options.Version)
	e.emit("raft_master", "1 on the node that leads the Raft group.", one(master))
	e.emit("raft_has_master", "1 while this node knows of a master.", one(cluster.Master != ""))
	e.emit("raft_term", "The Raft term, which rises with each election.", int64(cluster.Term))
	e.emit("raft_commit_index", "The last log entry known to be on a majority.", int64(cluster.CommitIndex))
	e.emit("raft_applied_index", "The last log entry applied on this node.", int64(cluster.AppliedIndex))
	e.emit("raft_warnings", "How many warnings `skein cluster status` shows.", int64(len(cluster.Warnings)))
	var voters, reachable int64
	lags := map[string]int64{} // a node and its replacement share a name for a while
	for _, node := range cluster.Nodes {
		voters, reachable = voters+one(node.Voter), reachable+one(node.Voter && node.Reachable)
		if node.Name != options.Node {
			lags[node.Name] = max(lags[node.Name], int64(node.Lag))
		}
	}
	e.emit("raft_voters", "Voters in the group.", voters)
	if master {
		e.emit("raft_voters_reachable", "Voters that the master reaches, itself included.", reachable)
		for name, lag := range lags {
			e.emit("raft_lag_entries", "Log entries that a node is behind the master.", lag, "peer", name)
		}
	}
	e.emit("store_disk_bytes", "Size of the data directory.", store.DiskBytes)
	e.emit("store_live_bytes", "Size of the stored messages.", store.LiveBytes)
	e.emit("store_messages", "Stored messages, each counted once however many queues hold it.", store.Bodies)
	e.emit("store_log_bytes", "Size of the Raft log.", store.LogBytes)
	e.emit("store_free_bytes", "Space left on the data directory's volume.", store.FreeBytes)
	e.emit("store_committed_bytes_total", "Bytes that this node has committed as master.", int64(store.Bytes))
	e.out <- prometheus.MustNewConstHistogram(commitSeconds, store.CommitTime.Count, store.CommitTime.Seconds, store.CommitTime.Buckets)
	e.emit("store_full", "1 while the disk is too full for persistent sends.", one(store.Full))
}

func collectBroker(e emitter, t *term) {
	totals := t.usage()
	for area, usage := range map[string]adminapi.Usage{"memory": totals.Memory, "store": totals.Store, "temp": totals.Temp} {
		e.emit("usage_bytes", "Bytes counted against a systemUsage limit.", usage.Used, "area", area)
		e.emit("usage_limit_bytes", "That limit; 0 is none.", usage.Limit, "area", area)
	}
	e.emit("scheduled_messages", "Messages that wait for their time.", totals.Scheduled)
	e.emit("prepared_transactions", "XA transactions that are prepared and not completed.", int64(totals.PreparedXA))
	connections := map[string]int64{"openwire": 0, "stomp": 0, "grpc": 0}
	for _, connection := range t.Broker.Connections() {
		connections[connection.Protocol]++
	}
	for protocol, count := range connections {
		e.emit("connections", "Open client connections.", count, "protocol", protocol)
	}
}

func (c *collector) collectDestinations(e emitter, all []adminapi.Destination) {
	all = slices.DeleteFunc(all, isAdvisory)
	counts := map[string]int64{"queue": 0, "topic": 0}
	for _, d := range all {
		counts[d.Kind]++
	}
	for kind, count := range counts {
		e.emit("destinations", "Destinations, advisory topics left out.", count, "kind", kind)
	}
	for _, d := range c.bound(all) {
		labels := []string{"kind", d.Kind, "name", d.Name}
		e.emit("destination_depth", "Messages that are not yet acknowledged.", d.Depth, labels...)
		e.emit("destination_bytes", "The size of those messages.", d.Bytes, labels...)
		e.emit("destination_in_flight", "Messages that are delivered and not yet acknowledged.", d.InFlight, labels...)
		e.emit("destination_consumers", "Consumers, bridges included.", int64(d.Consumers), labels...)
		e.emit("destination_producers", "Producers.", int64(d.Producers), labels...)
		e.emit("destination_full", "1 while producers are held back.", one(d.Full), labels...)
		e.emit("destination_enqueued_total", "Messages accepted.", d.Enqueued, labels...)
		e.emit("destination_dequeued_total", "Messages acknowledged.", d.Dequeued, labels...)
		e.emit("destination_expired_total", "Messages that expired.", d.Expired, labels...)
		e.emit("destination_dead_lettered_total", "Messages sent to a dead-letter queue.", d.DeadLettered, labels...)
	}
}

// bound keeps up to maxNamedDestinations, and sums the rest and the temporary
// ones by kind. A destination keeps its series for as long as it exists, and a
// free place goes to the deepest.
func (c *collector) bound(all []adminapi.Destination) []adminapi.Destination {
	c.mu.Lock()
	defer c.mu.Unlock()
	slices.SortFunc(all, func(a, b adminapi.Destination) int {
		return cmp.Or(cmp.Compare(one(c.named[b.Destination]), one(c.named[a.Destination])), cmp.Compare(b.Depth, a.Depth), strings.Compare(a.Name, b.Name))
	})
	if c.others == nil {
		c.others = map[string]traffic{}
	}
	var series []adminapi.Destination
	named, last, sums := map[string]bool{}, map[string]traffic{}, map[string]adminapi.Destination{}
	for _, d := range all {
		fits := len(d.Name) <= maxLabelBytes && d.Name != otherLabel && strings.ToValidUTF8(d.Name, "?") == d.Name
		if fits && len(named) < maxNamedDestinations && !strings.HasPrefix(d.Kind, "temp-") {
			named[d.Destination], series = true, append(series, d)
			continue
		}
		now, before, total, sum := traffic{d.Enqueued, d.Dequeued, d.Expired, d.DeadLettered}, c.last[d.Destination], c.others[d.Kind], sums[d.Kind]
		total.enqueued += max(0, now.enqueued-before.enqueued)
		total.dequeued += max(0, now.dequeued-before.dequeued)
		total.expired += max(0, now.expired-before.expired)
		total.deadLettered += max(0, now.deadLettered-before.deadLettered)
		sum.Depth, sum.Bytes, sum.InFlight = sum.Depth+d.Depth, sum.Bytes+d.Bytes, sum.InFlight+d.InFlight
		sum.Consumers, sum.Producers, sum.Full = sum.Consumers+d.Consumers, sum.Producers+d.Producers, sum.Full || d.Full
		last[d.Destination], c.others[d.Kind], sums[d.Kind] = now, total, sum
	}
	c.named, c.last = named, last
	for kind, total := range c.others {
		sum := sums[kind]
		sum.Kind, sum.Name = kind, otherLabel
		sum.Enqueued, sum.Dequeued, sum.Expired, sum.DeadLettered = total.enqueued, total.dequeued, total.expired, total.deadLettered
		series = append(series, sum)
	}
	return series
}

func collectBridges(e emitter, bridges []adminapi.Bridge) {
	type key struct{ connector, remote string }
	type sum struct{ down, halted, sent, received, inDoubt, demand int64 }
	slices.SortFunc(bridges, func(a, b adminapi.Bridge) int { return strings.Compare(a.ID, b.ID) })
	sums := map[key]sum{}
	for i, b := range bridges {
		k := key{strings.ToValidUTF8(b.Connector, "?"), strings.ToValidUTF8(cmp.Or(b.Remote, b.Address), "?")}
		if i >= maxNamedBridges {
			k = key{otherLabel, otherLabel}
		}
		s := sums[k]
		sums[k] = sum{
			s.down + one(b.State != adminapi.BridgeUp), s.halted + one(b.State == adminapi.BridgeHalted),
			s.sent + b.Sent, s.received + b.Received, s.inDoubt + b.InDoubt, s.demand + int64(len(b.Demand)),
		}
	}
	for k, s := range sums {
		labels := []string{"connector", k.connector, "remote", k.remote}
		e.emit("bridge_up", "1 while the bridge is up.", one(s.down == 0), labels...)
		e.emit("bridge_halted", "1 while the bridge waits for an operator.", one(s.halted > 0), labels...)
		e.emit("bridge_sent_total", "Messages sent to the other broker.", s.sent, labels...)
		e.emit("bridge_received_total", "Messages received from the other broker.", s.received, labels...)
		e.emit("bridge_in_doubt", "Transfers that the other broker has not confirmed.", s.inDoubt, labels...)
		e.emit("bridge_demand", "Demand subscriptions held for the other broker.", s.demand, labels...)
	}
}
