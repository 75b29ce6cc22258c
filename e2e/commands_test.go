package e2e

import (
	"encoding/json"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
)

func expectOutput(t *testing.T, result harness.Result, want string) {
	t.Helper()
	if result.Code != 0 || result.Stdout != want {
		t.Fatalf("exit code %d with %q and %q; want %q", result.Code, result.Stdout, result.Stderr, want)
	}
}

func awaitOutput(t *testing.T, p *harness.Process, pattern string) (match []string) {
	t.Helper()
	expression := regexp.MustCompile(pattern)
	harness.Eventually(t, "the output has "+pattern, func() bool {
		running := p.Running()
		if match = expression.FindStringSubmatch(p.Output()); match == nil && !running {
			t.Fatalf("the process ended without printing %s", pattern)
		}
		return match != nil
	})
	return match
}

func TestSendReceiveAndWatch(t *testing.T) {
	broker := harness.NewNode(t, "east")
	broker.Env = []string{"SKEIN_LOG_FORMAT=json", "SKEIN_NODE=the-flag-wins"}
	url := "--url=" + broker.Start().URL()
	awaitOutput(t, broker.Process, `"node":"east"`)
	watch := harness.Spawn(t, "watch", t.TempDir(), nil, "watch", url)
	awaitOutput(t, watch, `\[east\] the master is at `+broker.URL())

	expectOutput(t, harness.Run(t, "send", url, "ORDERS", "one", "\x1b[2J"), "Sent 2 messages to ORDERS.\n")
	expectOutput(t, harness.RunInput(t, "three\nfour\n", "send", url, "ORDERS", "--lines", "-p", "region=EU"), "Sent 2 messages to ORDERS.\n")
	expectOutput(t, harness.Run(t, "receive", url, "ORDERS", "-n", "1"), "one\n")
	if got := harness.Run(t, "receive", url, "ORDERS", "-n", "1").Stdout; strings.Contains(got, "\x1b") || !strings.Contains(got, "[2J") {
		t.Errorf("a terminal escape is printed as %q", got)
	}
	var third struct {
		Body         string
		Redeliveries int
		Properties   map[string]string
	}
	must(t, json.Unmarshal([]byte(harness.Run(t, "receive", url, "ORDERS", "-n", "1", "--json").Stdout), &third))
	if third.Body != "three" || third.Redeliveries != 0 || third.Properties["region"] != "EU" {
		t.Errorf("the third message is %+v", third)
	}
	expectFailure(t, harness.Run(t, "receive", url, "EMPTY", "-n", "1", "--timeout", "10ms"), "received 0 of 1")
	if result := harness.Run(t, "receive", url, "ORDERS", "--selector", "region ="); result.Code != 2 {
		t.Errorf("a bad selector ends with %+v", result)
	}

	awaitOutput(t, watch, `queue://ORDERS created`)
	awaitOutput(t, watch, `consumer \S+ joined queue://ORDERS \(1 now\)`)
	awaitOutput(t, watch, `consumer \S+ left queue://ORDERS \(0 now\)`)
	watch.Stop()
	broker.Stop()
	if result := harness.Run(t, "send", url, "ORDERS", "x", "--connect-timeout", "50ms"); result.Code != 3 || !strings.Contains(result.Stderr, "--url") {
		t.Errorf("with no broker, send ends with %+v", result)
	}
}

func TestDev(t *testing.T) {
	port, httpPort, clusterPort := harness.Ports(t, 4), harness.Ports(t, 4), harness.Ports(t, 8)
	args := []string{"dev", "--port", strconv.Itoa(port), "--http-port", strconv.Itoa(httpPort), "--cluster-port", strconv.Itoa(clusterPort)}

	taken, err := net.Listen("tcp", harness.Address(httpPort+2))
	must(t, err)
	expectFailure(t, harness.Run(t, args...), "port "+strconv.Itoa(httpPort+2), "--http-port")
	must(t, taken.Close())

	scratch := t.TempDir()
	dev := harness.Spawn(t, "dev", t.TempDir(), []string{"TMPDIR=" + scratch}, args...)
	awaitOutput(t, dev, `(?s)\[east\] the bridge to west is up.*\[west\] received "hello 3".*Ready\.`)
	send := strings.Fields(awaitOutput(t, dev, `(send ORDERS) 'order 1' (--url \S+)`)[0])
	receive := strings.Fields(awaitOutput(t, dev, `receive ORDERS --url \S+`)[0])
	master, err := strconv.Atoi(awaitOutput(t, dev, `kill -9 ([1-9]\d*) `)[1])
	must(t, err)

	must(t, syscall.Kill(master, syscall.SIGKILL))
	expectOutput(t, harness.Run(t, "send", "ORDERS", "order 1", "--url", send[len(send)-1], "--connect-timeout", "80s"), "Sent 1 message to ORDERS.\n")
	expectOutput(t, harness.Run(t, append(receive, "-n", "1")...), "order 1\n")
	awaitOutput(t, dev, `(?s)Ready\..*\[east\] the master is at`)

	dev.Signal(os.Interrupt)
	if code := dev.Wait(); code != 0 {
		t.Errorf("Ctrl-C ends it with %d", code)
	}
	for i := range 4 {
		if conn, err := net.Dial("tcp", harness.Address(httpPort+i)); err == nil {
			t.Errorf("node %d still runs", i+1)
			must(t, conn.Close())
		}
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("it leaves %v behind, %v", left, err)
	}
}
