// Command bench measures Skein, and compares it with other brokers on the same machine.
// It runs on Linux, listens and dials on loopback only, and fails unless all that was sent arrives.
// It is a module of its own, so that the peers stay out of Skein's dependencies.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// bench holds the settings of one run.
type bench struct {
	skein            string
	dir              string
	rounds           int
	warmup, duration time.Duration
	only             string
	java             map[string]string // class paths that have been built, by project
}

const usage = `usage: make bench ARGS='[FLAGS] [SUITE]'

Suites:
  compare   Skein beside ActiveMQ, Artemis and JetStream (the default)
  growth    the cost of a message at one and at ten times the usual size
  memory    a backlog of 1,000,000 messages under a 64 MiB limit
  steady    memory, disk and elections under five minutes of load

Flags:
`

func main() {
	b := &bench{java: map[string]string{}}
	flag.StringVar(&b.skein, "skein", "", "the skein binary")
	flag.IntVar(&b.rounds, "rounds", 3, "how many alternating runs each median is of")
	flag.DurationVar(&b.warmup, "warmup", 12*time.Second, "load before a broker's first measurement; a quarter of it comes before each later one")
	flag.DurationVar(&b.duration, "duration", 3*time.Second, "length of each measurement")
	flag.StringVar(&b.only, "only", "", "a regular expression that selects rows by 'WORKLOAD BROKER'")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	suites := map[string]func(context.Context) error{
		"": b.compare, "compare": b.compare, "growth": b.growth, "memory": b.memory, "steady": b.steady,
		serveNATS: func(ctx context.Context) error { return runNATS(ctx, flag.Args()[1:]) },
	}
	suite, known := suites[flag.Arg(0)]
	if !known || b.rounds < 1 || b.duration <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := b.run(suite); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(suite func(context.Context) error) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if flag.Arg(0) != serveNATS {
		if b.dir, err = os.MkdirTemp("", "skein-bench-"); err != nil {
			return err
		}
		defer os.RemoveAll(b.dir)
	}
	return suite(ctx)
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// await polls until the condition holds, for two minutes at most.
func await(ctx context.Context, what string, condition func() bool) error {
	for deadline := time.Now().Add(2 * time.Minute); !condition(); {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited in vain until %s", what)
		}
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
