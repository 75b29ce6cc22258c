package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// serveNATS is the suite that makes this program a nats-server, for natsServer to start.
const serveNATS = "serve-nats"

func runNATS(ctx context.Context, args []string) error {
	options, err := natsserver.ProcessConfigFile(strings.Join(args, " "))
	if err != nil {
		return err
	}
	s, err := natsserver.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	<-ctx.Done()
	return nil
}

func (b *bench) natsServer(nodes int) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s, err := b.newServer()
	if err != nil {
		return nil, err
	}
	s.addresses = freeAddresses(nodes)
	routes := freeAddresses(nodes)
	for i, address := range s.addresses {
		name := fmt.Sprint("node-", i+1)
		config := fmt.Sprintf("server_name: %q\nlisten: %q\njetstream { store_dir: %q, sync_interval: always }\n", name, address, name)
		if nodes > 1 {
			config += fmt.Sprintf("cluster { name: bench, listen: %q, routes: [\"nats://%s\"] }\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		if err := os.WriteFile(filepath.Join(s.dir, name+".conf"), []byte(config), 0o600); err != nil {
			return nil, err
		}
		s.commands = append(s.commands, []string{self, serveNATS, name + ".conf"})
	}
	return s, nil
}

func natsDriver(s *server) (driver, error) {
	return &goDriver{protocol: &natsProtocol{addresses: s.addresses}}, nil
}

// natsProtocol uses a stream on files that keeps what is acknowledged: a work queue would
// sync each removal too. Clients connect to the stream's leader, as Skein's do to the master.
type natsProtocol struct {
	addresses []string
	leader    string
}

const natsConsumer = "workers"

func dialNATS(ctx context.Context, address string) (jetstream.JetStream, error) {
	conn, err := nats.Connect("nats://" + address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, conn.Close)
	return jetstream.New(conn)
}

func (p *natsProtocol) prepare(ctx context.Context, w workload) error {
	var last error
	if err := await(ctx, "JetStream has made the stream", func() bool { last = p.create(ctx, w); return last == nil }); err != nil {
		return fmt.Errorf("%w: %w", err, last)
	}
	return nil
}

func (p *natsProtocol) create(ctx context.Context, w workload) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	js, err := dialNATS(ctx, p.addresses[0])
	if err != nil {
		return err
	}
	stream, err := js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: w.destination(), Retention: jetstream.LimitsPolicy, Storage: jetstream.FileStorage, Replicas: len(p.addresses)})
	if err != nil {
		return err
	}
	node := 1
	if len(p.addresses) > 1 {
		if _, err := fmt.Sscanf(stream.CachedInfo().Cluster.Leader, "node-%d", &node); err != nil {
			return fmt.Errorf("the stream has no leader: %w", err)
		}
	}
	p.leader = p.addresses[node-1]
	_, err = stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: natsConsumer, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: 1000 * w.consumers, AckWait: 5 * time.Minute})
	return err
}

func (p *natsProtocol) consume(ctx context.Context, _ *sync.WaitGroup, w workload, received func([]byte), failed func(error)) error {
	js, err := dialNATS(ctx, p.leader)
	if err != nil {
		return err
	}
	consumer, err := js.Consumer(ctx, w.destination(), natsConsumer)
	if err != nil {
		return err
	}
	_, err = consumer.Consume(func(m jetstream.Msg) {
		if err := m.Ack(); err != nil {
			failed(err)
		}
		received(m.Data())
	}, jetstream.PullMaxMessages(1000))
	return err
}

func (p *natsProtocol) produce(ctx context.Context, _ *sync.WaitGroup, w workload) (send, error) {
	js, err := dialNATS(ctx, p.leader)
	subject := w.destination()
	return func(body []byte) (func() error, error) {
		future, err := js.PublishAsync(subject, body)
		return func() error {
			select {
			case <-future.Ok():
				return nil
			case err := <-future.Err():
				return err
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}, err
	}, err
}
