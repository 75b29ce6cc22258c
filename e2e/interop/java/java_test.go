//go:build interop

package java

import (
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
)

func TestJakarta(t *testing.T) {
	jakarta := compile(t, "jakarta", "Client", "Spring", "Networks")
	t.Run("activemq-client", func(t *testing.T) {
		jakarta.check(t, "Client", harness.NewNode(t, "skein").Start().URL())
	})
	t.Run("Spring JMS", func(t *testing.T) {
		jakarta.check(t, "Spring", harness.NewNode(t, "skein").Start().URL())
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
