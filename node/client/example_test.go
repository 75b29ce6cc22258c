package client_test

import (
	"context"
	"fmt"

	"github.com/skeinmq/skein/node/client"
)

func dial(ctx context.Context, clientID string) *client.Client {
	// Give every node's address: the client finds the master, now and after a failover.
	c, err := client.Dial(ctx, client.Options{Addresses: []string{address}, ClientID: clientID})
	check(err)
	return c
}

func Example() {
	ctx := context.Background()
	c := dial(ctx, "")
	defer c.Close()

	check(c.Send(ctx, client.Queue("ORDERS"), client.Message{Body: "order 17", Properties: map[string]any{"region": "EU"}}))

	orders, err := c.Consume(ctx, client.Queue("ORDERS"), client.ConsumeOptions{Selector: "region = 'EU'"})
	check(err)
	order, err := orders.Receive(ctx)
	check(err)
	fmt.Println(order.Text())
	check(order.Ack(ctx))
	// Output: order 17
}

func ExampleClient_SendAsync() {
	ctx := context.Background()
	c := dial(ctx, "")
	defer c.Close()

	var confirmations []*client.Confirmation
	for i := range 1000 {
		confirmation, err := c.SendAsync(ctx, client.Queue("READINGS"), client.Message{Body: fmt.Sprint(i)})
		check(err)
		confirmations = append(confirmations, confirmation)
	}
	for _, confirmation := range confirmations {
		check(confirmation.Wait(ctx))
	}
	fmt.Println(len(confirmations), "confirmed")
	// Output: 1000 confirmed
}

func ExampleClient_Begin() {
	ctx := context.Background()
	c := dial(ctx, "")
	defer c.Close()
	check(c.Send(ctx, "UNPAID", client.Message{Body: "invoice 4"}))
	invoices, err := c.Consume(ctx, "UNPAID,PAID", client.ConsumeOptions{})
	check(err)
	invoice, err := invoices.Receive(ctx)
	check(err)

	tx := c.Begin()
	check(tx.Ack(invoice))
	check(tx.Send(ctx, "PAID", invoice.Message))
	check(tx.Commit(ctx))

	moved, err := invoices.Receive(ctx)
	check(err)
	fmt.Println(moved.Text(), "is on", moved.Destination)
	// Output: invoice 4 is on queue://PAID
}

func ExampleClient_Request() {
	ctx := context.Background()
	c := dial(ctx, "")
	defer c.Close()
	questions, err := c.Consume(ctx, "QUOTES", client.ConsumeOptions{})
	check(err)
	answered := make(chan error)
	go func() {
		question, err := questions.Receive(ctx)
		check(err)
		check(question.Ack(ctx))
		answered <- c.Reply(ctx, question, client.Message{Body: question.Text() + " costs 12"})
	}()

	reply, err := c.Request(ctx, "QUOTES", client.Message{Body: "tea"})
	check(err)
	check(<-answered)
	fmt.Println(reply.Text())
	// Output: tea costs 12
}

func ExampleConsumeOptions_durable() {
	ctx := context.Background()
	c := dial(ctx, "audit")
	defer c.Close()
	durable := client.ConsumeOptions{DurableName: "prices"}
	prices, err := c.Consume(ctx, client.Topic("PRICES"), durable)
	check(err)
	check(prices.Close(ctx))

	check(c.Send(ctx, client.Topic("PRICES"), client.Message{Body: "published while away"}))

	prices, err = c.Consume(ctx, client.Topic("PRICES"), durable)
	check(err)
	price, err := prices.Receive(ctx)
	check(err)
	fmt.Println(price.Text())
	check(prices.Close(ctx))
	check(c.Unsubscribe(ctx, "prices"))
	// Output: published while away
}

func ExampleShared() {
	ctx := context.Background()
	c := dial(ctx, "")
	defer c.Close()
	var workers [2]*client.Consumer
	for i := range workers {
		var err error
		workers[i], err = c.Consume(ctx, client.Shared("JOBS", "printers"), client.ConsumeOptions{Prefetch: 1})
		check(err)
	}
	for _, job := range []string{"one job", "another job"} {
		check(c.Send(ctx, client.Topic("JOBS"), client.Message{Body: job}))
	}
	for _, worker := range workers {
		job, err := worker.Receive(ctx)
		check(err)
		fmt.Println(job.Text())
	}
	// Unordered output:
	// one job
	// another job
}

func ExampleClient_UnsubscribeShared() {
	ctx := context.Background()
	c := dial(ctx, "")
	defer c.Close()
	books := client.SharedDurable("SALES", "books")
	worker, err := c.Consume(ctx, books, client.ConsumeOptions{})
	check(err)
	check(worker.Close(ctx))

	check(c.Send(ctx, client.Topic("SALES"), client.Message{Body: "kept for any worker"}))

	worker, err = c.Consume(ctx, books, client.ConsumeOptions{})
	check(err)
	sale, err := worker.Receive(ctx)
	check(err)
	fmt.Println(sale.Text())
	check(worker.Close(ctx))
	check(c.UnsubscribeShared(ctx, "SALES", "books"))
	// Output: kept for any worker
}

func ExampleAdvisoryKind_For() {
	ctx := context.Background()
	c := dial(ctx, "")
	defer c.Close()
	watcher, err := c.Consume(ctx, client.ConsumerAdvisories.For(client.Queue("SHIPPING.>")), client.ConsumeOptions{})
	check(err)
	_, err = c.Consume(ctx, client.Queue("SHIPPING.EU"), client.ConsumeOptions{Selector: "express"})
	check(err)

	advisory, err := watcher.Receive(ctx)
	check(err)
	consumer := advisory.Advisory.GetConsumer()
	fmt.Println(consumer.GetDestination(), consumer.GetSelector(), advisory.Properties["consumerCount"])
	// Output: queue://SHIPPING.EU express 1
}
