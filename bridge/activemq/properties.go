package activemq

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/magiconair/properties"

	"github.com/skeinmq/skein/bridge"
	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/proto/message"
)

// ErrProperties is the cause when the settings of a peer's connector cannot be read.
var ErrProperties = errors.New("unreadable network properties")

// setting joins ActiveMQ's name for a connector's setting to a pointer to its field.
type setting struct {
	name  string
	field any
}

func settings(c *bridge.Connector) []setting {
	o := &c.Options
	return []setting{
		{"name", &c.Name},
		{"duplex", &c.Duplex},
		{"useCompression", &c.Compress},
		{"syncDurableSubs", &c.SyncDurable},
		{"messageTTL", &o.MessageTTL},
		{"consumerTTL", &o.ConsumerTTL},
		{"conduitSubscriptions", &o.Conduit},
		{"decreaseNetworkConsumerPriority", &o.DecreasePriority},
		{"consumerPriorityBase", &o.PriorityBase},
		{"dynamicOnly", &o.DynamicOnly},
		{"staticBridge", &o.StaticOnly},
		{"bridgeTempDestinations", &o.Temporary},
		{"useVirtualDestSubs", &o.VirtualDemand},
		{"prefetchSize", &o.Prefetch},
		{"dynamicallyIncludedDestinations", &o.Included},
		{"staticallyIncludedDestinations", &o.Static},
		{"excludedDestinations", &o.Excluded},
	}
}

// Properties renders a connector as the Java properties file that ActiveMQ
// reads from a BrokerInfo. The half of a duplex bridge that ActiveMQ runs logs
// in to its own broker, so only then are the credentials included.
func Properties(brokerName string, c bridge.Connector) string {
	all := append(settings(&c), setting{"brokerName", &brokerName})
	if c.Duplex {
		all = append(all, setting{"userName", &c.UserName}, setting{"password", &c.Password})
	}
	var file strings.Builder
	for _, s := range all {
		if text := format(s.field); text != "" {
			file.WriteString(s.name + "=" + escape(text) + "\n")
		}
	}
	return file.String()
}

func format(field any) string {
	switch v := field.(type) {
	case *bool:
		return strconv.FormatBool(*v)
	case *int:
		return strconv.Itoa(*v)
	case *[]message.Destination:
		if len(*v) == 0 {
			return ""
		}
		names := make([]string, len(*v))
		for i, d := range *v {
			names[i] = d.String()
		}
		return "[" + strings.Join(names, ", ") + "]"
	}
	return *field.(*string)
}

// escape leaves only printable ASCII, since Java reads the file as Latin-1.
func escape(text string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit <= ' ' || unit > '~' || unit == '\\' {
			fmt.Fprintf(&out, `\u%04x`, unit)
		} else {
			out.WriteByte(byte(unit))
		}
	}
	return out.String()
}

// ParseProperties reads the connector that a peer's BrokerInfo describes. What
// it leaves out has ActiveMQ's default. Errors never quote the text, which may
// hold a password.
func ParseProperties(text string) (bridge.Connector, error) {
	c := bridge.Connector{Name: "NC", Options: demand.Options{
		MessageTTL: 1, ConsumerTTL: 1, Conduit: true, PriorityBase: -5, Temporary: true, Prefetch: 1000,
	}}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	file, err := loader.LoadBytes([]byte(text))
	if err != nil {
		return c, fmt.Errorf("%w: they are no Java properties file", ErrProperties)
	}
	// Version 9 has one TTL for both.
	both := []setting{{"networkTTL", &c.Options.MessageTTL}, {"networkTTL", &c.Options.ConsumerTTL}}
	for _, s := range append(both, settings(&c)...) {
		if value, set := file.Get(s.name); set && parse(value, s.field) != nil {
			return c, fmt.Errorf("%w: check %s in the peer's networkConnector", ErrProperties, s.name)
		}
	}
	c.Options.Prefetch = max(c.Options.Prefetch, 1)
	return c, nil
}

func parse(text string, field any) (err error) {
	switch v := field.(type) {
	case *bool:
		*v, err = strconv.ParseBool(text)
	case *int:
		*v, err = strconv.Atoi(text)
	case *string:
		*v = text
	case *[]message.Destination:
		for item := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), ",") {
			name, _, _ := strings.Cut(strings.TrimSpace(item), "?") // options such as forceDurable
			if name == "" {
				continue
			}
			d, err := message.ParseDestination(name, message.Queue)
			if err != nil {
				return err
			}
			*v = append(*v, d)
		}
	}
	return err
}
