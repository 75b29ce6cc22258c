package network

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/e2e/internal/relay"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/adminapi"
)

func TestLostRepliesAndTwoKillsRepeatNothing(t *testing.T) {
	east, west := harness.NewNode(t, "east"), harness.NewNode(t, "west")
	link := relay.New(t, west.Address())
	east.XML = connectors(connector("wan", static(link.URL()), ""))
	start(east, west)
	producer, remote := harness.Dial(t, east.Address()), harness.Consume(t, harness.Dial(t, west.Address()), orders)
	harness.Send(t, producer, orders, "0")
	expect(t, remote, numbers(0, 1))
	awaitBridge(t, east, "has had its receipt", func(b adminapi.Bridge) bool { return b.Sent == 1 })

	link.Blackhole(relay.FromTarget)
	harness.Send(t, producer, orders, numbers(1, 21)...)
	expect(t, remote, numbers(1, 21))
	link.Cut()
	east.Kill()
	west.Kill()
	start(east, west)
	awaitBridge(t, east, "is down with transfers in doubt", func(b adminapi.Bridge) bool { return b.State == adminapi.BridgeDown && b.InDoubt >= 20 })

	link.Heal()
	harness.Send(t, producer, orders, "21")
	expect(t, remote, numbers(21, 22))
}

func TestASilentLinkIsNoticedAndItsTransfersCanBeReleased(t *testing.T) {
	east, west := harness.NewNode(t, "east"), harness.NewNode(t, "west")
	link := relay.New(t, west.Address())
	east.XML = connectors(connector("wan", static(link.URL()+"?wireFormat.maxInactivityDuration=2000"), ""))
	start(east, west)
	atEast := harness.Dial(t, east.Address())
	harness.Consume(t, harness.Dial(t, west.Address()), orders)
	awaitDemand(t, east, orders)

	link.Blackhole(relay.Both)
	harness.Send(t, atEast, orders, numbers(0, 5)...)
	down := awaitBridge(t, east, "is no longer up", func(b adminapi.Bridge) bool { return b.State != adminapi.BridgeUp })
	harness.Eventually(t, "it is released", func() bool {
		return harness.Run(t, "bridges", "release", down.ID, "--yes", "--admin", east.Admin()).Code == 0
	})
	expect(t, harness.Consume(t, atEast, orders), numbers(0, 5))
}

// One network serves several checks, because starting processes is what takes the time.
func TestAChainOfThree(t *testing.T) {
	a, b, c := harness.NewNode(t, "a"), harness.NewNode(t, "b"), harness.NewNode(t, "c")
	link := relay.New(t, b.Address())
	wan := connector("wan", static(link.URL()), `duplex="true" networkTTL="2" useCompression="true"`)
	a.XML = connectors(wan + connector("loop", static(a.URL()), ""))
	c.XML = connectors(connector("wan", static(b.URL()), `duplex="true" networkTTL="2"`))
	start(a, b, c)
	atA, atC := harness.Dial(t, a.Address()), harness.Dial(t, c.Address())

	t.Run("a bridge to the broker itself is refused by name", func(t *testing.T) {
		awaitBridge(t, a, "is refused", func(b adminapi.Bridge) bool {
			return b.Connector == "loop" && strings.Contains(b.LastError, `leads back to "a"`)
		})
	})

	t.Run("a request larger than any frame crosses compressed, and is answered", func(t *testing.T) {
		const service = client.Destination("queue://SERVICE")
		ctx, body := harness.Context(t), bytes.Repeat([]byte("skein "), 1<<20)
		server, failed := harness.Consume(t, atC, service), make(chan error, 1)
		go func() {
			request, err := server.Receive(ctx)
			if err == nil {
				got, _ := request.Body.([]byte)
				err = atC.Reply(ctx, request, client.Message{Body: map[bool]string{true: "intact", false: "damaged"}[bytes.Equal(got, body)]})
			}
			failed <- err
		}()
		reply, err := atA.Request(ctx, service, client.Message{Body: body})
		if served := <-failed; err != nil || served != nil || reply.Text() != "intact" {
			t.Fatalf("reply = %v, %v; the server ended with %v", reply, err, served)
		}
		if passed := link.Passed(relay.ToTarget); passed > int64(len(body))/2 {
			t.Fatalf("the link carried %d bytes for a message of %d", passed, len(body))
		}
	})

	t.Run("a consumer queue gets one copy when its virtual topic crosses too", func(t *testing.T) {
		const topic, queue = client.Destination("topic://VirtualTopic.T"), client.Destination("queue://Consumer.A.VirtualTopic.T")
		worker, subscriber := harness.Consume(t, atC, queue), harness.Consume(t, atC, topic)
		awaitDemand(t, a, queue)
		awaitDemand(t, a, topic)
		harness.Send(t, atA, topic, numbers(0, 10)...)
		expect(t, subscriber, numbers(0, 10))
		expect(t, worker, numbers(0, 10))
		harness.Send(t, atC, queue, "last")
		expect(t, worker, []string{"last"})
	})

	t.Run("demand of a shared durable subscription lasts until it is unsubscribed", func(t *testing.T) {
		const topic = client.Destination("topic://PRICES")
		ctx, shared := harness.Context(t), client.Shared("PRICES", "billing")
		subscribe := func() *client.Consumer {
			consumer, err := atC.Consume(ctx, shared, client.ConsumeOptions{DurableName: "billing"})
			if err != nil {
				t.Fatal(err)
			}
			return consumer
		}
		if err := subscribe().Close(ctx); err != nil {
			t.Fatal(err)
		}
		awaitDemand(t, a, topic)
		harness.Send(t, atA, topic, numbers(0, 3)...)
		returned := subscribe()
		expect(t, returned, numbers(0, 3))
		if err := errors.Join(returned.Close(ctx), atC.UnsubscribeShared(ctx, "PRICES", "billing")); err != nil {
			t.Fatal(err)
		}
		awaitBridge(t, a, "wants it no longer", func(b adminapi.Bridge) bool { return b.State == adminapi.BridgeUp && !wants(b, topic) })
	})

	t.Run("messages follow their consumer back", func(t *testing.T) {
		leaving := harness.Consume(t, atC, orders)
		harness.Send(t, atA, orders, "0")
		if _, err := leaving.Receive(harness.Context(t)); err != nil {
			t.Fatal(err)
		}
		if err := leaving.Close(harness.Context(t)); err != nil {
			t.Fatal(err)
		}
		expect(t, harness.Consume(t, atA, orders), numbers(0, 1))
	})

	t.Run("a reload replaces only the connectors that changed", func(t *testing.T) {
		const far = client.Destination("queue://FAR")
		a.XML = connectors(wan + connector("near", static(b.URL()), ""))
		a.WriteConfig()
		dialled := link.Accepted()
		if result := harness.Run(t, "config", "reload", "--admin", a.Admin()); result.Code != 0 {
			t.Fatalf("reload: %+v", result)
		}
		awaitBridge(t, a, "is new", func(b adminapi.Bridge) bool { return b.Connector == "near" && b.State == adminapi.BridgeUp })
		if slices.ContainsFunc(bridges(t, a), func(b adminapi.Bridge) bool { return b.Connector == "loop" }) || link.Accepted() != dialled {
			t.Fatalf("after the reload: %+v, and %d new connections for the connector that stayed", bridges(t, a), link.Accepted()-dialled)
		}

		harness.Consume(t, atC, far)
		awaitDemand(t, a, far)
		harness.Eventually(t, "explain blames the TTL of the new connector", func() bool {
			return strings.Contains(harness.Run(t, "explain", string(far), "--json", "--admin", a.Admin()).Stdout, "ttl")
		})
	})
}
