package node_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/skeinmq/skein/node"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/node/config"
)

// A program embeds a broker, and uses it through the client like any other.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "skein")
	check(err)
	defer os.RemoveAll(dir)

	cfg := config.Default()
	cfg.TransportConnectors = []config.TransportConnector{{Name: "clients", URI: "tcp://127.0.0.1:0"}}
	broker, err := node.Start(node.Options{Config: cfg, DataDir: dir, Logger: slog.New(slog.DiscardHandler)})
	check(err)
	defer broker.Close()
	urls, err := broker.WaitMaster(ctx)
	check(err)

	c, err := client.Dial(ctx, client.Options{Addresses: urls})
	check(err)
	defer c.Close()
	check(c.Send(ctx, client.Queue("ORDERS"), client.Message{Body: "order 17"}))
	orders, err := c.Consume(ctx, client.Queue("ORDERS"), client.ConsumeOptions{})
	check(err)
	order, err := orders.Receive(ctx)
	check(err)
	fmt.Println(order.Text())
	// Output: order 17
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
