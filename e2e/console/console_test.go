//go:build browser

// Package console tests the web console in headless Chromium, against real brokers.
// With SCREENSHOTS set to a directory it also leaves a picture of each scenario there.
package console

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
)

func TestConsole(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; install Debian's package chromium", err)
	}

	// The scenarios use west, which has one node and so never an election.
	west := harness.NewNode(t, "west").Launch()
	east := harness.NewGroup(t, "east", 3).XML(harness.Connector("static:("+west.URL()+")", `duplex="true"`))
	witness := east.Nodes[2]
	witness.Flags = append(witness.Flags, "--witness")
	secured := harness.NewNode(t, "secured")
	secured.XML = `<plugins><simpleAuthenticationPlugin><users>
		<authenticationUser username="root" password="secret" groups="admins"/>
	</users></simpleAuthenticationPlugin></plugins>` + harness.Connector("static:("+west.URL()+")", `userName="root" password="secret"`)
	secured.Launch()
	east.Start()
	run(t, nil, "npm", "ci", "--no-audit", "--no-fund", "--prefer-offline")
	west.Start()
	secured.Start()
	harness.Eventually(t, "the witness answers", witness.Alive)

	ctx, check := harness.Context(t), func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c := harness.DialWith(t, client.Options{Addresses: []string{west.Address()}, ClientID: "billing"})
	harness.Send(t, c, client.Queue("JOBS"), "poison")
	jobs := harness.Consume(t, c, client.Queue("JOBS"))
	delivery, err := jobs.Receive(ctx)
	check(err)
	check(delivery.Reject(ctx, "cannot parse it"))
	check(jobs.Close(ctx))
	prices, err := c.Consume(ctx, client.Topic("PRICES"), client.ConsumeOptions{DurableName: "prices"})
	check(err)
	check(prices.Close(ctx))
	harness.Consume(t, c, client.Queue("INVOICES"))
	harness.DialWith(t, client.Options{Addresses: []string{west.Address()}, ClientID: "unwanted"})

	run(t, []string{
		"CHROMIUM=" + chromium, "WEST=http://" + west.Admin(), "WITNESS=http://" + witness.Admin(), "SECURED=http://" + secured.Admin(),
	}, "node", "scenarios.js")
}

func run(t *testing.T, env []string, program string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // Playwright then ends its browser
	cmd.WaitDelay = 10 * time.Second
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
}
