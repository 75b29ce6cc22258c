package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/skeinmq/skein/node/client"
)

// skeinServer has default settings, but for the children of the broker element in xml.
func (b *bench) skeinServer(nodes int, xml string) (*server, error) {
	if b.skein == "" {
		return nil, errors.New("name the skein binary with -skein, or run `make bench`")
	}
	s, err := b.newServer()
	if err != nil {
		return nil, err
	}
	s.addresses, s.admin = freeAddresses(nodes), freeAddresses(nodes)
	gossip, raft := freeAddresses(nodes), freeAddresses(nodes)
	for i, address := range s.addresses {
		name := fmt.Sprint("node-", i+1)
		config := fmt.Sprintf(`<broker brokerName="bench">%s<transportConnectors><transportConnector uri="tcp://%s"/></transportConnectors></broker>`, xml, address)
		if err := os.WriteFile(filepath.Join(s.dir, name+".xml"), []byte(config), 0o600); err != nil {
			return nil, err
		}
		command := []string{b.skein, "run", "--config", name + ".xml", "--data", name, "--node", name, "--http", s.admin[i]}
		if nodes > 1 {
			command = append(command, "--replicas", fmt.Sprint(nodes), "--raft", raft[i], "--gossip", gossip[i], "--join", strings.Join(gossip, ","))
		}
		s.commands = append(s.commands, command)
	}
	return s, nil
}

func skeinDriver(s *server) (driver, error) {
	return &goDriver{protocol: skeinProtocol(s.addresses)}, nil
}

type skeinProtocol []string

// dial returns a client that is closed when ctx ends.
func (p skeinProtocol) dial(ctx context.Context, wg *sync.WaitGroup) (*client.Client, error) {
	c, err := client.Dial(ctx, client.Options{Addresses: p})
	if err == nil {
		wg.Add(1)
		context.AfterFunc(ctx, func() {
			defer wg.Done()
			_ = c.Close() // by now the counts have been checked
		})
	}
	return c, err
}

func (skeinProtocol) prepare(context.Context, workload) error { return nil }

func skeinDestination(w workload) client.Destination {
	if w.topic {
		return client.Topic(w.destination())
	}
	return client.Queue(w.destination())
}

func (p skeinProtocol) consume(ctx context.Context, wg *sync.WaitGroup, w workload, received func([]byte), failed func(error)) error {
	c, err := p.dial(ctx, wg)
	if err != nil {
		return err
	}
	consumer, err := c.Consume(ctx, skeinDestination(w), client.ConsumeOptions{})
	if err != nil {
		return err
	}
	wg.Go(func() {
		for {
			delivery, err := consumer.Receive(ctx)
			if err == nil {
				err = delivery.AckAsync()
			}
			if err != nil {
				failed(err)
				return
			}
			body, _ := delivery.Body.([]byte)
			received(body)
		}
	})
	return nil
}

func (p skeinProtocol) produce(ctx context.Context, wg *sync.WaitGroup, w workload) (send, error) {
	c, err := p.dial(ctx, wg)
	to, properties := skeinDestination(w), map[string]any(nil)
	if w.topic { // for selectors to look at
		properties = map[string]any{"customer": -1}
	}
	return func(body []byte) (func() error, error) {
		confirmation, err := c.SendAsync(ctx, to, client.Message{Body: body, Properties: properties, NonPersistent: !w.persistent})
		return func() error { return confirmation.Wait(ctx) }, err
	}, err
}
