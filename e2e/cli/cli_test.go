// Package cli tests the operator's commands against real brokers.
package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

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
	result := o.run(args...)
	if printed := strings.Join(strings.Fields(result.Stdout+result.Stderr), " "); result.Code != code || !strings.Contains(printed, words) {
		o.Fatalf("skein %q exited with %d, want %d and the words %q:\n%s%s", args, result.Code, code, words, result.Stdout, result.Stderr)
	}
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
	harness.Eventually(o.T, destination+" to be stuck because of "+reason, func() bool {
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
