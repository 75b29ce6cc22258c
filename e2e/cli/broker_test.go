package cli

import (
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/adminapi"
)

func TestOneBroker(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "solo").Start()

	t.Run("messages", func(t *testing.T) {
		o, c := at(t, node), harness.Dial(t, node.Address())
		harness.Send(t, c, client.Queue("ORDERS"), "one", "two", "three", "bell\a")
		o.await(0, "ORDERS 4 0", "queues", "ORD")
		o.expect(0, `bell\a`, "browse", "ORDERS")
		messages := query[[]adminapi.Message](o, "browse", "ORDERS", "--limit", "2")
		if len(messages) != 2 || messages[1].Body != "two" {
			t.Fatalf("browsed %+v", messages)
		}
		o.expect(0, "Moved 1 message.", "move", "ORDERS", "PARKED", "--id", messages[1].ID)
		o.expect(0, "Copied 1 message.", "copy", "PARKED", "COPIES")
		o.expect(0, "shown as text two", "browse", "COPIES", "--full")
		o.expect(2, "add --yes", "purge", "ORDERS")
		o.expect(2, "--selector is empty", "purge", "ORDERS", "--yes", "--selector", "")
		o.expect(2, "selector", "purge", "ORDERS", "--yes", "--selector", "a =")
		o.expect(5, "there is no queue://orders", "purge", "orders", "--yes")
		o.expect(0, "Deleted 3 messages.", "purge", "ORDERS", "--yes")
		o.expect(0, "Removed queue://PARKED.", "queues", "remove", "PARKED", "--yes")

		must(t, c.Send(harness.Context(t), client.Queue("LATER"), client.Message{Body: "tomorrow", Properties: map[string]any{"AMQ_SCHEDULED_DELAY": 86_400_000}}))
		o.expect(0, "tomorrow", "scheduled")
		o.expect(0, "Removed 1", "scheduled", "remove", "--destination", "LATER", "--yes")

		// Completion gives up on a slow broker, so as not to hang the shell.
		poll(t, "completion offers ORDERS", func() bool {
			return strings.HasPrefix(harness.Run(t, "__complete", "purge", "--admin", node.Admin(), "ORD").Stdout, "ORDERS\n")
		})
	})

	t.Run("dead letters", func(t *testing.T) {
		o, c := at(t, node), harness.Dial(t, node.Address())
		harness.Send(t, c, client.Queue("JOBS"), "poison")
		consumer := harness.Consume(t, c, client.Queue("JOBS"))
		delivery, err := consumer.Receive(harness.Context(t))
		must(t, err)
		must(t, delivery.Reject(harness.Context(t), "cannot parse it"))
		o.await(0, "poison", "browse", "ActiveMQ.DLQ")
		o.expect(0, "Retried 1 message.", "retry")
		if got := harness.Receive(t, consumer, 1); got[0] != "poison" {
			t.Errorf("received %q", got)
		}
	})

	t.Run("explain", func(t *testing.T) {
		o, c := at(t, node), harness.Dial(t, node.Address())
		harness.Send(t, c, client.Queue("SLOW"), "one", "two")
		o.expect(6, "no consumer anywhere", "explain", "queue://SLOW")
		_, err := c.Consume(harness.Context(t), client.Queue("SLOW"), client.ConsumeOptions{Selector: "region = 'west'"})
		must(t, err)
		o.stuck("SLOW", "rejected_by_selectors")
		consumer, err := c.Consume(harness.Context(t), client.Queue("SLOW"), client.ConsumeOptions{Prefetch: 1})
		must(t, err)
		o.stuck("SLOW", "prefetch_full")
		o.expect(0, "prefetch is full", "consumers", "SLOW")
		harness.Receive(t, consumer, 2)
		o.await(0, "is empty", "explain", "SLOW")
	})

	t.Run("subscriptions and connections", func(t *testing.T) {
		o, c := at(t, node), harness.DialWith(t, client.Options{Addresses: []string{node.Address()}, ClientID: "billing"})
		consumer, err := c.Consume(harness.Context(t), client.Topic("PRICES"), client.ConsumeOptions{DurableName: "prices"})
		must(t, err)
		must(t, consumer.Close(harness.Context(t)))
		harness.Send(t, c, client.Topic("PRICES"), "42")
		o.await(0, "PRICES 1", "topics")
		o.await(0, "billing prices topic://PRICES no 1", "subscriptions")
		o.stuck("topic://PRICES", "subscriber_offline")
		o.expect(0, "Removed subscription", "subscriptions", "remove", "prices", "--client-id", "billing", "--yes")

		connections := query[[]adminapi.Connection](o, "connections", "billing")
		if len(connections) != 1 || connections[0].Protocol != "grpc" {
			t.Fatalf("the connections are %+v", connections)
		}
		o.expect(0, "Closed connection", "connections", "close", connections[0].ID)
	})

	t.Run("send and receive refuse what was not meant", func(t *testing.T) {
		o := operator{t, []string{"--url", "failover:(" + node.URL() + "?soTimeout=1)?randomize=false", "--connect-timeout", harness.Patience.String()}}
		o.expect(0, "Sent 1 message", "send", "KEPT", "kept")
		o.expect(2, "write topic://", "receive", "KEPT", "--durable", "all", "--client-id", "audit", "-n", "1")
		o.expect(2, "--lines reads standard input", "send", "KEPT", "text", "--lines")
		o.expect(2, "add --bytes", "send", "KEPT", "\xff")
		o.expect(2, "Did you mean this? send See", "sned")
	})

	t.Run("virtual destinations survive a restart", func(t *testing.T) {
		o := at(t, node)
		o.expect(0, "Added compositeQueue IN.", "virtual", "add", "compositeQueue", "IN", "--to", "OUT", "--to", "queue://URGENT where JMSPriority > 7")
		o.expect(2, "selector", "virtual", "add", "compositeQueue", "BAD", "--to", "OUT where (")
		node.Stop()
		o.expect(3, "cannot reach", "queues")
		o.expect(1, "refused", "health")
		node.Start()
		o.expect(0, "ready", "health", "--ready")
		o.expect(0, "compositeQueue IN added queue://OUT; queue://URGENT where JMSPriority > 7", "virtual", "list")
		c := harness.Dial(t, node.Address())
		harness.Send(t, c, client.Queue("IN"), "routed")
		o.await(0, "routed", "browse", "OUT")
		o.expect(0, "Removed", "virtual", "remove", "compositeQueue", "IN")
		o.expect(5, "no such", "virtual", "remove", "compositeQueue", "IN")
	})

	if got := harness.Run(t, "version"); got.Code != 0 || !strings.HasPrefix(got.Stdout, "skein ") {
		t.Errorf("skein version gave %+v", got)
	}
}

func TestACommandFollowsASlaveToTheMaster(t *testing.T) {
	group := harness.NewGroup(t, "east", 2).XML(`<plugins><simpleAuthenticationPlugin><users>
		<authenticationUser username="root" password="secret" groups="admins"/>
		<authenticationUser username="app" password="secret" groups="users"/>
	</users></simpleAuthenticationPlugin></plugins>`)
	// A witness never serves, so whoever wins an election, it is not the master.
	witness := group.Nodes[1]
	witness.Flags = append(witness.Flags, "--witness")
	group.Start()
	harness.Eventually(t, "the witness answers", witness.Alive)

	o := at(t, witness, "--user", "root", "--password", "secret")
	o.await(0, group.Nodes[0].Name+", master", "status")
	o.await(0, "NAME DEPTH", "queues")
	if status := query[adminapi.Status](o, "status", "--local"); status.Node != witness.Name || status.Ready {
		t.Errorf("with --local the status is %+v", status)
	}
	at(t, witness).expect(0, "alive", "health")
	at(t, witness).expect(1, "not the master", "health", "--ready")
	at(t, witness).expect(4, "password", "queues")
	at(t, witness, "--user", "app", "--password", "secret").expect(4, "no administrator", "queues")
}
