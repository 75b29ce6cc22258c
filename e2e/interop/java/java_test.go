//go:build interop

package java

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
)

func TestJakarta(t *testing.T) {
	jakarta := compile(t, "jakarta", "Client", "Spring", "Networks")
	t.Run("activemq-client", func(t *testing.T) {
		jakarta.check(t, "Client", harness.NewNode(t, "skein").Start().URL())
	})
	t.Run("Spring JMS over TLS", func(t *testing.T) {
		dir, node := t.TempDir(), harness.NewNode(t, "skein")
		if result := harness.Run(t, "tls", "init", "--dir", dir, "--host", "127.0.0.1"); result.Code != 0 {
			t.Fatal(result.Stderr)
		}
		url := "ssl://" + node.Address()
		node.Connectors = fmt.Sprintf(`<transportConnector uri=%q/>`, url)
		node.XML = fmt.Sprintf(`<sslContext keyStore=%q keyFile=%q/>`, filepath.Join(dir, "node.pem"), filepath.Join(dir, "node-key.pem"))
		node.Start()
		jakarta.check(t, "Spring", url, filepath.Join(dir, "ca.pem"))
	})
	t.Run("networks with ActiveMQ", func(t *testing.T) {
		dialled := "tcp://" + harness.Address(harness.Port(t))
		dialling := harness.NewNode(t, "dialling")
		dialling.XML = harness.Connector("static:("+dialled+")?initialReconnectDelay=100&amp;maxReconnectDelay=200", `duplex="true"`)
		successor := harness.NewNode(t, "successor").Launch()
		jakarta.check(t, "Networks", t.TempDir(), dialling.Start().URL(), dialled,
			successor.Start().URL(), "tcp://"+harness.Address(harness.Port(t)))
	})
}

func TestJavax(t *testing.T) {
	compile(t, "javax", "Client").check(t, "Client", harness.NewNode(t, "skein").Start().URL())
}
