package security

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
)

func TestCheckGivesEveryErrorItsLineAtOnce(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"old.jks": "\xfe\xed\xfe\xed", "ca.pem": "-----BEGIN nothing", "users": "# people\nshop=$2a$10$short\nfine=a\ndepot=\n",
		"activemq.xml": `<broker persistent="perhaps">
			<sslContext keyStore="old.jks"
				trustStore="ca.pem"/>
			<simpleAuthenticationPlugin usersFile="users">
				<authenticationUser username="root" password="{bcrypt}short"/>
			</simpleAuthenticationPlugin>
			<compositeQueue name="EMPTY"/>
			<compositeQueue name="A"><forwardTo><queue physicalName="B"/></forwardTo></compositeQueue>
			<compositeQueue name="B"><forwardTo><queue physicalName="A"/></forwardTo></compositeQueue>
		</broker>`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	result := harness.Run(t, "config", "check", filepath.Join(dir, "activemq.xml"))
	var got []string
	for line := range strings.Lines(strings.ReplaceAll(result.Stdout, dir+"/", "")) {
		if strings.Contains(line, ": error: ") {
			got = append(got, line)
		}
	}
	want := [][2]string{
		{"1", "persistent"}, {"2", "keytool"}, {"3", "holds no certificate"}, {"4", "users:2: the bcrypt hash"},
		{"4", `users:4: user "depot"`}, {"5", `"root"`}, {"7", "forwardTo is empty"}, {"8", "forwarding cycle"},
	}
	if result.Code != 1 || len(got) != len(want) {
		t.Fatalf("exit code %d and:\n%s", result.Code, result.Stdout)
	}
	for i, w := range want {
		if !strings.HasPrefix(got[i], "activemq.xml:"+w[0]+": ") || !strings.Contains(got[i], w[1]) {
			t.Errorf("got %q, want line %s and %q", got[i], w[0], w[1])
		}
	}
}
