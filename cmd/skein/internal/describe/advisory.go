package describe

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/skeinwire"
)

// Advisory returns one line: the broker that raised the advisory, and what has happened.
func Advisory(d *client.Delivery) string {
	property := func(name string) any { return d.Properties[name] }
	topic := strings.TrimPrefix(string(d.Destination), "topic://")
	return fmt.Sprintf("[%v] %s", cmp.Or(property("originBrokerName"), any("?")), skeinwire.Summary(topic, d.Advisory, property))
}
