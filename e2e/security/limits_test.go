package security

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
)

func TestPastALimitTheRefusalNamesIt(t *testing.T) {
	n := harness.NewNode(t, "east")
	impatient, single := harness.Address(n.StompPort), harness.Address(harness.Port(t))
	n.Connectors = fmt.Sprintf(`<transportConnector uri=%q/><transportConnector uri="tcp://%s?connectAttemptTimeout=100"/>
		<transportConnector uri="tcp://%s?maximumConnections=1"/>`, n.URL(), impatient, single)
	n.XML = `<limits maxFrameSize="64kb" maxHeaders="20" maxSelectorLength="100" maxSelectorDepth="10" maxDestinationNameLength="50"
		maxCompositeMembers="3" maxDestinations="10" maxTransactionSize="100kb"/>`
	n.Start()
	c, ctx := harness.Dial(t, n.Address()), harness.Context(t)
	harness.Send(t, c, "queue://A", "before")

	for protocol, try := range protocols {
		for want, a := range map[string]attempt{
			"maxSelectorLength":        {consume: "queue://B", selector: "a = '" + strings.Repeat("x", 100) + "'"},
			"maxSelectorDepth":         {consume: "queue://B", selector: strings.Repeat("(", 20) + "a" + strings.Repeat(")", 20)},
			"maxDestinationNameLength": {send: "queue://" + strings.Repeat("x", 51)},
			"maxCompositeMembers":      {send: "queue://B,C,D,E"},
		} {
			a.address = n.Address()
			expect(t, protocol, try(t, a), want)
		}
	}

	many := map[string]any{}
	for i := range 21 {
		many[fmt.Sprint("p", i)] = i
	}
	expect(t, "properties", c.Send(ctx, "queue://A", client.Message{Properties: many}), "maxHeaders")
	transaction := c.Begin()
	var err error
	for range 3 {
		err = errors.Join(err, transaction.Send(ctx, "queue://A", client.Message{Body: make([]byte, 50<<10)}))
	}
	expect(t, "a transaction", errors.Join(err, transaction.Commit(ctx)), "maxTransactionSize")
	err = nil
	for i := 0; i <= 10 && err == nil; i++ {
		err = c.Send(ctx, client.Queue(fmt.Sprint("NEW.", i)), client.Message{})
	}
	expect(t, "destinations", err, "maxDestinations")

	expect(t, "a declared length", untilClosed(t, n.Address(), "CONNECT\n\n\x00SEND\ndestination:/queue/A\ncontent-length:2000000000\n\n"), "maxFrameSize")
	_ = untilClosed(t, impatient, "") // that it returns is the check
	holder := harness.Dial(t, single)
	_ = untilClosed(t, single, "CONNECT\n\n\x00")
	harness.Eventually(t, "the log names maximumConnections", func() bool { return strings.Contains(n.Output(), "maximumConnections") })

	harness.Send(t, holder, "queue://A", "after")
	if got := harness.Receive(t, harness.Consume(t, c, "queue://A"), 2); got[0] != "before" || got[1] != "after" {
		t.Errorf("the queue holds %q", got)
	}
}

// untilClosed writes text, waits for the broker to hang up, and returns what it said as an error.
func untilClosed(t *testing.T, address, text string) error {
	t.Helper()
	conn, err := attempt{address: address}.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Write([]byte(text)); err != nil {
		return err
	}
	said, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("%s never closed a connection that sent %q", address, text)
	}
	return errors.New(string(said))
}
