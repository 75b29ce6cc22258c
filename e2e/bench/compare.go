package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
)

// contender is a broker with the client that drives it.
type contender struct {
	name   string
	server func() (*server, error)
	driver func(*server) (driver, error)
	// persistentOnly leaves out the workloads that JetStream has no equal of.
	persistentOnly bool
}

func (b *bench) contenders() []contender {
	skein := func(nodes int) func() (*server, error) {
		return func() (*server, error) { return b.skeinServer(nodes, "") }
	}
	nats := func(nodes int) func() (*server, error) { return func() (*server, error) { return b.natsServer(nodes) } }
	jvm := func(project, class string) func() (*server, error) {
		return func() (*server, error) { return b.javaServer(project, class) }
	}
	return []contender{
		{"Skein, OpenWire", skein(1), b.openWireDriver, false},
		{"ActiveMQ 6.3.3, OpenWire", jvm("activemq", "ActiveMQPeer"), b.openWireDriver, false},
		{"Artemis 2.40.0, OpenWire", jvm("artemis-openwire", "ArtemisPeer"), b.openWireDriver, false},
		{"Artemis 2.57.0, its own client", jvm("artemis", "ArtemisPeer"), b.coreDriver, false},
		{"Skein, Go client", skein(1), skeinDriver, true},
		{"JetStream, 1 replica", nats(1), natsDriver, true},
		{"Skein, 3 nodes, Go client", skein(3), skeinDriver, true},
		{"JetStream, 3 replicas", nats(3), natsDriver, true},
	}
}

// compare runs each contender in turn, several times over, so that a machine's moods fall on all alike.
func (b *bench) compare(ctx context.Context) error {
	only, err := regexp.Compile(b.only)
	if err != nil {
		return err
	}
	runs := map[[2]string][]figures{}
	for round := 1; round <= b.rounds; round++ {
		for _, c := range b.contenders() {
			chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
				return (c.persistentOnly && !w.persistent) || !only.MatchString(w.name+" "+c.name)
			})
			err := b.runContender(ctx, c, chosen, func(w workload, f figures) {
				progress("round %d: %s, %s: %.0f/s", round, w.name, c.name, f.perSecond)
				runs[[2]string{w.name, c.name}] = append(runs[[2]string{w.name, c.name}], f)
			})
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	fmt.Println("| Workload | Broker and client | Messages/s | p50 ms | p99 ms | CPU µs/message | Peak MiB |\n|---|---|--:|--:|--:|--:|--:|")
	for _, w := range workloads {
		for _, c := range b.contenders() {
			if all := runs[[2]string{w.name, c.name}]; len(all) > 0 {
				f, latency := medians(all), " |"
				if w.rate > 0 {
					latency = fmt.Sprintf("%.2f | %.2f", f.p50Millis, f.p99Millis)
				}
				fmt.Printf("| %s | %s | %.0f | %s | %.1f | %.0f |\n", w.name, c.name, f.perSecond, latency, f.cpuMicros, f.peakMiB)
			}
		}
	}
	return nil
}

// runContender keeps one broker and one client process for all workloads, so a JVM stays warm.
func (b *bench) runContender(ctx context.Context, c contender, chosen []workload, report func(workload, figures)) error {
	if len(chosen) == 0 {
		return nil
	}
	s, err := c.server()
	if err != nil {
		return err
	}
	return s.use(ctx, func() error {
		d, err := c.driver(s)
		if err != nil {
			return err
		}
		defer d.close()
		warmup := b.warmup
		for _, w := range chosen {
			f, err := b.measure(ctx, s, d, w, warmup)
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
			report(w, f)
			warmup = b.warmup / 4
		}
		return nil
	})
}
