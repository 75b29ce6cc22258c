package faults

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
)

func TestABackupOfARunningBrokerStartsANewOne(t *testing.T) {
	old := harness.NewNode(t, "east").Start()
	c := harness.Dial(t, old.Address())
	harness.Send(t, c, "ORDERS", "consumed", "one", "two")
	expect(t, harness.Consume(t, c, "ORDERS"), "consumed")
	file := filepath.Join(t.TempDir(), "east.skein")
	skein(t, "backup", file, "--admin", old.Admin())
	harness.Send(t, c, "ORDERS", "after the backup")

	restored := harness.NewNode(t, "east")
	whole, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for want, result := range map[string]harness.Result{
		"--force":   harness.Run(t, "backup", file, "--admin", old.Admin()),
		"not empty": harness.Run(t, "restore", file, "--data", old.Data()),
		"cut short": harness.RunInput(t, string(whole[:len(whole)/2]), "restore", "-", "--data", restored.Data()),
	} {
		if result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("got %+v, want a refusal with %q", result, want)
		}
	}

	if said := skein(t, "restore", file, "--data", restored.Data()); !strings.Contains(said, "2 messages") {
		t.Errorf("restore said %q, want 2 messages", said)
	}
	c = harness.Dial(t, restored.Start().Address())
	harness.Send(t, c, "ORDERS", "after the restore")
	expect(t, harness.Consume(t, c, "ORDERS"), "one", "two", "after the restore")
	if id := clusterOf(restored).ID; id == "" || id == clusterOf(old).ID {
		t.Errorf("the restored broker's identity is %q, want a new one", id)
	}
}
