//go:build interop

// Package stomp_test drives a Skein process with outside STOMP clients.
package stomp_test

import (
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
)

func TestOutsideClients(t *testing.T) {
	if out, err := exec.CommandContext(t.Context(), "./install.sh").CombinedOutput(); err != nil {
		t.Fatalf("install the clients: %v\n%s", err, out)
	}
	node, webPort := harness.NewNode(t, "east"), harness.Port(t)
	node.Connectors = fmt.Sprintf(`<transportConnector name="openwire" uri="%s"/>
		<transportConnector name="stomp" uri="stomp://%s"/><transportConnector name="ws" uri="ws://%s"/>`,
		node.URL(), harness.Address(node.StompPort), harness.Address(webPort))
	node.Start()

	for _, version := range []string{"1.0", "1.1", "1.2"} {
		t.Run("stomp.py "+version, func(t *testing.T) {
			converse(t, node, version, ".venv/bin/python", "python_client.py", strconv.Itoa(node.StompPort))
		})
		t.Run("stompjs "+version, func(t *testing.T) {
			converse(t, node, version, "node", "websocket_client.js", "ws://"+harness.Address(webPort))
		})
	}
}

// converse leaves a request for a script, runs it, and checks its answer.
func converse(t *testing.T, node *harness.Node, version, program string, args ...string) {
	c, ctx := harness.Dial(t, node.Address()), harness.Context(t)
	requests, results := client.Queue("REQUESTS."+version), client.Queue("RESULTS."+version)
	for text, amount := range map[string]int{"ping": 100, "unselected": 9} {
		if err := c.Send(ctx, requests, client.Message{Body: text, Properties: map[string]any{"amount": amount, "url": "http://shop"}}); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := exec.CommandContext(ctx, program, append(args, version)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	answer, err := harness.Consume(t, c, results).Receive(ctx)
	if err == nil {
		err = answer.Ack(ctx)
	}
	if err != nil {
		t.Fatal(err)
	}
	if answer.Body != "pong 📦" || answer.Properties["url"] != "http://till" || answer.NonPersistent {
		t.Errorf("the answer is %+v", answer.Message)
	}
	harness.Send(t, c, requests, "last")
	if left := harness.Receive(t, harness.Consume(t, c, requests), 2); left[0] != "unselected" || left[1] != "last" {
		t.Errorf("the requests that are left are %q; the one that was acknowledged should be gone", left)
	}
}
