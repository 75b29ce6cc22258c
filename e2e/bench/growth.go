package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"sync"

	"github.com/skeinmq/skein/node/client"
)

// dimension is something that a broker has many of, and that the measured messages do not need.
type dimension struct {
	name     string
	usual    int
	workload workload
	// add gives the broker the things numbered from first up to limit.
	add func(ctx context.Context, c *crowd, first, limit int) error
}

// crowd is the clients that hold those things.
type crowd struct {
	*client.Client
	protocol skeinProtocol
	open     sync.WaitGroup
}

var selective = workload{name: "selective", producers: 1, consumers: 1, window: 1000, topic: true}

var dimensions = []dimension{
	{"destinations, each with a message", 1000, pipelined, func(ctx context.Context, c *crowd, first, limit int) error {
		return fill(ctx, c.Client, limit-first, func(i int) client.Destination { return client.Queue(fmt.Sprint("IDLE.", first+i)) })
	}},
	{"connections, each with a consumer", 500, pipelined, func(ctx context.Context, c *crowd, first, limit int) error {
		for range limit - first {
			idle, err := c.protocol.dial(ctx, &c.open)
			if err != nil {
				return err
			}
			if _, err := idle.Consume(ctx, client.Queue("IDLE"), client.ConsumeOptions{}); err != nil {
				return err
			}
		}
		return nil
	}},
	{"subscribers of the same topic whose selectors reject it", 100, selective, func(ctx context.Context, c *crowd, first, limit int) error {
		for i := first; i < limit; i++ {
			if _, err := c.Consume(ctx, skeinDestination(selective), client.ConsumeOptions{Selector: fmt.Sprint("customer = ", i)}); err != nil {
				return err
			}
		}
		return nil
	}},
	{"messages in another queue's backlog", 100_000, pipelined, func(ctx context.Context, c *crowd, first, limit int) error {
		return fill(ctx, c.Client, limit-first, func(int) client.Destination { return "BACKLOG" })
	}},
}

var noise = rand.NewChaCha8([32]byte{})

// fill stores count persistent messages, each numbered in its correlation ID.
func fill(ctx context.Context, c *client.Client, count int, to func(i int) client.Destination) error {
	var waiting []*client.Confirmation
	for i, body := 0, newBody(); i < count || len(waiting) > 0; {
		if i == count || len(waiting) == 2000 {
			if err := waiting[0].Wait(ctx); err != nil {
				return err
			}
			waiting = waiting[1:]
			continue
		}
		_, _ = noise.Read(body) // the same body each time would compress to nothing
		confirmation, err := c.SendAsync(ctx, to(i), client.Message{Body: body, CorrelationID: fmt.Sprint(i)})
		if err != nil {
			return err
		}
		waiting, i = append(waiting, confirmation), i+1
	}
	return nil
}

func (b *bench) growth(ctx context.Context) error {
	only, err := regexp.Compile(b.only)
	if err != nil {
		return err
	}
	fmt.Println("| Beside the load | Usual | CPU µs/message | Ten times | CPU µs/message | Ratio | Peak MiB |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, d := range dimensions {
		if !only.MatchString(d.name) {
			continue
		}
		var usual, large []figures
		for range b.rounds {
			both, err := b.grow(ctx, d)
			if err != nil {
				return fmt.Errorf("%s: %w", d.name, err)
			}
			usual, large = append(usual, both[0]), append(large, both[1])
		}
		u, l := medians(usual), medians(large)
		fmt.Printf("| %s | %d | %.1f | %d | %.1f | %.2f | %.0f |\n", d.name, d.usual, u.cpuMicros, 10*d.usual, l.cpuMicros, l.cpuMicros/u.cpuMicros, l.peakMiB)
	}
	return nil
}

func (b *bench) grow(ctx context.Context, d dimension) (both [2]figures, err error) {
	s, err := b.skeinServer(1, "")
	if err != nil {
		return both, err
	}
	err = s.use(ctx, func() (err error) {
		ctx, leave := context.WithCancel(ctx)
		c := &crowd{protocol: s.addresses}
		defer c.open.Wait()
		defer leave()
		if c.Client, err = c.protocol.dial(ctx, &c.open); err != nil {
			return err
		}
		load := &goDriver{protocol: c.protocol}
		defer load.close()
		for i, span := range [2][2]int{{0, d.usual}, {d.usual, 10 * d.usual}} {
			if err := d.add(ctx, c, span[0], span[1]); err != nil {
				return err
			}
			if both[i], err = b.measure(ctx, s, load, d.workload, b.warmup/4); err != nil {
				return err
			}
		}
		return nil
	})
	return both, err
}
