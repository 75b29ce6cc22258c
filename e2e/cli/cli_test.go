// Package cli tests the operator's commands against real brokers.
package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/proto/adminapi"
)

// operator runs commands against one node.
type operator struct {
	*testing.T
	flags []string
}

func at(t *testing.T, node *harness.Node, flags ...string) operator {
	return operator{t, append([]string{"--admin", node.Admin(), "--timeout", harness.Patience.String()}, flags...)}
}

func (o operator) run(args ...string) harness.Result {
	o.Helper()
	return harness.Run(o.T, slices.Concat(args, o.flags)...)
}

// expect fails unless the command exits with the code and prints the words. In
// them one space stands for any white space, such as that between columns.
func (o operator) expect(code int, words string, args ...string) {
	o.Helper()
	if fault := o.try(code, words, args); fault != "" {
		o.Fatal(fault)
	}
}

// await is expect for a command that changes nothing, and whose answer may trail the event.
func (o operator) await(code int, words string, args ...string) {
	o.Helper()
	var fault string
	defer func() {
		if fault != "" {
			o.Log(fault)
		}
	}()
	poll(o.T, "a command prints "+words, func() bool {
		fault = o.try(code, words, args)
		return fault == ""
	})
}

func (o operator) try(code int, words string, args []string) (fault string) {
	o.Helper()
	result := o.run(args...)
	if printed := strings.Join(strings.Fields(result.Stdout+result.Stderr), " "); result.Code != code || !strings.Contains(printed, words) {
		return fmt.Sprintf("skein %q exited with %d, want %d and the words %q:\n%s%s", args, result.Code, code, words, result.Stdout, result.Stderr)
	}
	return ""
}

// poll is harness.Eventually at a slower pace, for conditions that start a process.
func poll(t *testing.T, what string, condition func() bool) {
	t.Helper()
	pace := time.NewTicker(500 * time.Millisecond)
	defer pace.Stop()
	harness.Eventually(t, what, func() bool {
		if condition() {
			return true
		}
		<-pace.C
		return false
	})
}

func query[T any](o operator, args ...string) (value T) {
	o.Helper()
	result := o.run(append(args, "--json")...)
	if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
		o.Fatalf("skein %q --json exited with %d and printed no JSON (%v):\n%s%s", args, result.Code, err, result.Stdout, result.Stderr)
	}
	return value
}

// stuck waits until `skein explain` gives the reason, and returns its sentence.
func (o operator) stuck(destination, reason string) (text string) {
	o.Helper()
	var last adminapi.Explanation
	defer func() {
		if o.Failed() {
			o.Logf("the last explanation was %+v", last)
		}
	}()
	poll(o.T, destination+" is stuck because of "+reason, func() bool {
		last = query[adminapi.Explanation](o, "explain", destination)
		for _, finding := range last.Findings {
			if finding.Reason == reason && finding.Severity == adminapi.SeverityBlocked {
				text = finding.Text
			}
		}
		return text != ""
	})
	return text
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
