package routing_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
)

// The manual's Go examples are in these three functions, word for word.

func awaitLastConsumer(ctx context.Context, c *client.Client) error {
	watcher, err := c.Consume(ctx, client.ConsumerAdvisories.For(client.Queue("ORDERS")),
		client.ConsumeOptions{Selector: "consumerCount = 0"})
	if err != nil {
		return err
	}
	d, err := watcher.Receive(ctx)
	if err != nil {
		return err
	}
	fmt.Println(d.Advisory.GetRemoved().GetId(), "was the last consumer")
	return d.Ack(ctx)
}

func sendToComposite(ctx context.Context, c *client.Client) error {
	err := c.Send(ctx, client.Queue("BILLING,SHIPPING,topic://ORDERED"), client.Message{Body: "order 17"})
	return err
}

func joinGroup(ctx context.Context, c *client.Client) (*client.Consumer, error) {
	billing, err := c.Consume(ctx, client.Queue("Consumer.billing.VirtualTopic.Orders"), client.ConsumeOptions{})
	return billing, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheManualsGoExamplesAreInThisFile(t *testing.T) {
	words := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	source, err := os.ReadFile("manual_test.go")
	must(t, err)
	for _, page := range []string{"advisories.md", "destinations.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		must(t, err)
		examples := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(text, -1)
		if len(examples) == 0 {
			t.Errorf("%s has no Go example", page)
		}
		for _, example := range examples {
			if !strings.Contains(words(source), words(example[1])) {
				t.Errorf("this example in %s is not compiled here:\n%s", page, example[1])
			}
		}
	}
}

func TestTheManualsGoExamplesWork(t *testing.T) {
	c, ctx := harness.Dial(t, harness.NewNode(t, "east").Start().Address()), harness.Context(t)
	billing, err := joinGroup(ctx, c)
	must(t, err)
	consumers := []*client.Consumer{billing, harness.Consume(t, c, client.Queue("SHIPPING")), harness.Consume(t, c, client.Topic("ORDERED"))}
	must(t, sendToComposite(ctx, c))
	harness.Send(t, c, client.Topic("VirtualTopic.Orders"), "order 17")
	for i, consumer := range consumers {
		if got := harness.Receive(t, consumer, 1)[0]; got != "order 17" {
			t.Errorf("consumer %d got %q", i, got)
		}
	}

	told := make(chan error, 1)
	go func() { told <- awaitLastConsumer(ctx, c) }()
	harness.Eventually(t, "the watcher is told", func() bool { // it may not have subscribed yet
		must(t, harness.Consume(t, c, client.Queue("ORDERS")).Close(ctx))
		return len(told) > 0
	})
	must(t, <-told)
}
