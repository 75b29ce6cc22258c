package e2e

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/e2e/internal/harness"
)

func expectFailure(t *testing.T, result harness.Result, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if result.Code == 0 || !strings.Contains(result.Stderr, part) {
			t.Errorf("exit code %d with %q; want a failure that says %q", result.Code, result.Stderr, part)
		}
	}
}

func TestBadInputLosesNothing(t *testing.T) {
	broker := harness.NewNode(t, "east").Start()
	c := harness.Dial(t, broker.Address())
	harness.Send(t, c, "ORDERS", "before")

	for name, frame := range map[string]string{
		"no protocol":      "GET / HTTP/1.1\r\n\r\n",
		"oversized":        "\x7f\xff\xff\xff\x01ActiveMQ\x00\x00\x00\x0c",
		"malformed":        "\x00\x00\x00\x0a\x01ActiveMQ\x00",
		"bad STOMP header": "CONNECT\nno colon\n\n\x00",
	} {
		conn, err := net.Dial("tcp", broker.Address())
		must(t, err)
		must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		_, err = io.WriteString(conn, frame)
		must(t, err)
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: the connection stays open", name)
		}
		harness.Eventually(t, "the log tells of the frame with "+name, func() bool { return strings.Contains(broker.Output(), conn.LocalAddr().String()) })
		must(t, conn.Close())
	}

	other := harness.NewNode(t, "east")
	other.WriteConfig()
	expectFailure(t, harness.Run(t, append(other.Args(), "--data", broker.Data())...), broker.Data(), "in use")
	expectFailure(t, harness.Run(t, append(other.Args(), "--http", broker.Admin())...), strconv.Itoa(broker.HTTPPort), "--http")
	other.Port = broker.Port
	other.WriteConfig()
	expectFailure(t, harness.Run(t, other.Args()...), strconv.Itoa(broker.Port))
	other.XML = "<systemUsage>"
	other.WriteConfig()
	expectFailure(t, harness.Run(t, other.Args()...), other.Config()+":4")

	harness.Send(t, c, "ORDERS", "after")
	broker.Kill()
	broker.Start()
	if got := harness.Receive(t, harness.Consume(t, c, "ORDERS"), 2); !slices.Equal(got, []string{"before", "after"}) {
		t.Errorf("the queue holds %q", got)
	}
}
