package main

import (
	"context"
	"fmt"
	"time"

	"github.com/skeinmq/skein/node/client"
)

const (
	backlog       = 1_000_000
	residentLimit = 256 // MiB
	memoryLimit   = `<systemUsage><systemUsage><memoryUsage><memoryUsage limit="64 mb"/></memoryUsage></systemUsage></systemUsage>`
)

// memory fills a backlog, kills the broker, and drains the backlog in order from its successor.
func (b *bench) memory(ctx context.Context) error {
	s, err := b.skeinServer(1, memoryLimit)
	if err != nil {
		return err
	}
	phase := func(name string, work func(*client.Client) error) error {
		began := time.Now()
		if s.processes == nil {
			if err := s.start(ctx); err != nil {
				return err
			}
		}
		c, err := client.Dial(ctx, client.Options{Addresses: s.addresses})
		if err != nil {
			return err
		}
		defer c.Close()
		if err := work(c); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		peak, err := s.memory(peakMemory)
		fmt.Printf("| %s | %.1f | %.0f | %.0f |\n", name, time.Since(began).Seconds(), peak, s.disk())
		if peak >= residentLimit {
			return fmt.Errorf("%s: the process reached %.0f MiB, and must stay under %d", name, peak, residentLimit)
		}
		return err
	}
	fmt.Println("| Phase | Seconds | Peak MiB | Disk MiB |\n|---|--:|--:|--:|")
	return s.use(ctx, func() error {
		if err := phase("fill", func(c *client.Client) error {
			return fill(ctx, c, backlog, func(int) client.Destination { return "BACKLOG" })
		}); err != nil {
			return err
		}
		s.kill()
		if err := phase("restart after SIGKILL", func(*client.Client) error { return nil }); err != nil {
			return err
		}
		return phase("drain", func(c *client.Client) error { return drain(ctx, c) })
	})
}

func drain(ctx context.Context, c *client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	consumer, err := c.Consume(ctx, "BACKLOG", client.ConsumeOptions{})
	if err != nil {
		return err
	}
	for i := range backlog {
		delivery, err := consumer.Receive(ctx)
		if err != nil {
			return fmt.Errorf("after %d messages: %w", i, err)
		}
		if delivery.CorrelationID != fmt.Sprint(i) {
			return fmt.Errorf("message %s came in place of %d", delivery.CorrelationID, i)
		}
		if err := delivery.AckAsync(); err != nil {
			return err
		}
	}
	return nil
}
