package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

// workload is one shape of traffic, with bodies of 1 KiB and a connection for each producer and consumer.
type workload struct {
	name                 string
	producers, consumers int
	window               int // confirmations in flight for each producer; 0 waits for each
	rate                 int // messages a second, for measuring latency; 0 is as fast as possible
	persistent, topic    bool
}

var (
	durable32 = workload{name: "durable-32", producers: 32, consumers: 2, persistent: true}
	pipelined = workload{name: "durable-async", producers: 1, consumers: 1, window: 1000, persistent: true}
	workloads = []workload{
		durable32,
		{name: "durable-1", producers: 1, consumers: 1, persistent: true},
		pipelined,
		{name: "transient", producers: 1, consumers: 1},
		{name: "fanout-10", producers: 1, consumers: 10, topic: true},
		{name: "durable-500/s", producers: 1, consumers: 1, rate: 500, persistent: true},
	}
)

// driver runs one workload at a time against a broker.
type driver interface {
	start(ctx context.Context, w workload) error
	// count returns how many deliveries there have been.
	count() (int64, error)
	// latencies returns those seen since the last call.
	latencies() ([]time.Duration, error)
	// stop ends the workload, and fails unless exactly what was sent has arrived.
	stop(ctx context.Context) error
	close()
}

// figures are what one measurement finds.
type figures struct {
	perSecond, cpuMicros, peakMiB, p50Millis, p99Millis float64
}

func (b *bench) measure(ctx context.Context, s *server, d driver, w workload, warmup time.Duration) (f figures, err error) {
	if err := errors.Join(s.resetPeakMemory(), d.start(ctx, w)); err != nil {
		return f, err
	}
	if err := pause(ctx, warmup); err != nil {
		return f, err
	}
	before, err := takeSample(s, d)
	if err == nil {
		err = pause(ctx, b.duration)
	}
	if err != nil {
		return f, err
	}
	after, err := takeSample(s, d)
	if err != nil {
		return f, err
	}
	count := float64(after.count - before.count)
	if count == 0 {
		return f, errors.New("nothing was delivered")
	}
	f.perSecond, f.cpuMicros = count/after.at.Sub(before.at).Seconds(), float64((after.cpu-before.cpu).Microseconds())/count
	if seen := after.latencies; len(seen) > 0 {
		slices.Sort(seen)
		f.p50Millis, f.p99Millis = seen[len(seen)/2].Seconds()*1e3, seen[len(seen)*99/100].Seconds()*1e3
	}
	f.peakMiB, err = s.memory(peakMemory)
	return f, errors.Join(err, d.stop(ctx))
}

type sample struct {
	at        time.Time
	count     int64
	cpu       time.Duration
	latencies []time.Duration
}

func takeSample(s *server, d driver) (out sample, err error) {
	if out.latencies, err = d.latencies(); err != nil {
		return out, err
	}
	if out.count, err = d.count(); err != nil {
		return out, err
	}
	out.at = time.Now()
	out.cpu, err = s.cpu()
	return out, err
}

// medians takes the median of each figure by itself.
func medians(runs []figures) figures {
	median := func(field func(figures) float64) float64 {
		values := make([]float64, len(runs))
		for i, run := range runs {
			values[i] = field(run)
		}
		slices.Sort(values)
		return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
	}
	return figures{
		perSecond: median(func(f figures) float64 { return f.perSecond }),
		cpuMicros: median(func(f figures) float64 { return f.cpuMicros }),
		peakMiB:   median(func(f figures) float64 { return f.peakMiB }),
		p50Millis: median(func(f figures) float64 { return f.p50Millis }),
		p99Millis: median(func(f figures) float64 { return f.p99Millis }),
	}
}

// destination is a name that every broker accepts, and that no other workload uses.
func (w workload) destination() string { return strings.ReplaceAll(w.name, "/", "-") }
