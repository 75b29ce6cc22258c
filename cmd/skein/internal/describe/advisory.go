package describe

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/message"
)

// befell says what has become of the message, or the destination, that an advisory is about.
var befell = map[string]string{
	"Expired":          "expired on",
	"NoConsumer":       "found no consumer on",
	"MessageDiscarded": "was discarded from",
	"MessageDelivered": "arrived on",
	"MessageConsumed":  "was consumed from",
	"MessageDLQd":      "was dead-lettered from",
}

// Advisory returns one line: the broker that raised the advisory, and what has happened.
func Advisory(d *client.Delivery) string {
	return fmt.Sprintf("[%v] %s", cmp.Or(d.Properties["originBrokerName"], any("?")), event(d))
}

func event(d *client.Delivery) string {
	topic := strings.TrimPrefix(string(d.Destination), "topic://"+message.AdvisoryPrefix)
	kind, rest, _ := strings.Cut(strings.Replace(topic, "VirtualDestination.Consumer", "VirtualConsumer", 1), ".")
	scheme, name, _ := strings.Cut(rest, ".")
	about := strings.ToLower(scheme) + "://" + name
	a, stopped := d.Advisory, d.Advisory.GetRemoved()
	switch kind {
	case "MasterBroker":
		return fmt.Sprintf("the master is at %v", d.Properties["originBrokerURL"])
	case "NetworkBridge":
		return bridge(d)
	case "Connection":
		if stopped != nil {
			return fmt.Sprintf("connection %s closed", stopped.GetId())
		}
		c := a.GetConnection()
		return fmt.Sprintf("connection %s opened", c.GetId()) + detail(" from ", c.GetAddress()) +
			detail(", user ", c.GetUserName()) + detail(", client ID ", c.GetClientId())
	case "Queue", "Topic", "TempQueue", "TempTopic":
		if a.GetDestination().GetRemoved() {
			return a.GetDestination().GetDestination() + " removed"
		}
		return a.GetDestination().GetDestination() + " created"
	case "Producer":
		return presence("producer", a.GetProducer().GetId(), stopped.GetId(), about) + count(d, "producerCount")
	case "Consumer", "VirtualConsumer":
		c, who := a.GetConsumer(), "consumer"
		if kind != "Consumer" {
			who = "virtual demand"
		} else if c.GetNetwork() {
			who = "remote demand"
		}
		return presence(who, c.GetId(), stopped.GetId(), about) + detail(", durable as ", c.GetDurableName()) +
			detail(", selector ", c.GetSelector()) + count(d, "consumerCount")
	case "SlowConsumer":
		return fmt.Sprintf("consumer %s is slow on %s", a.GetConsumer().GetId(), about)
	case "FastProducer":
		return fmt.Sprintf("producer %s is fast on %s", a.GetProducer().GetId(), about)
	case "FULL":
		return fmt.Sprintf("%s is full: %v", about, d.Properties["usageName"])
	}
	if verb, known := befell[kind]; known {
		return fmt.Sprintf("message %s %s %s", cmp.Or(a.GetMessage().GetId(), d.ID), verb, about)
	}
	return topic
}

func bridge(d *client.Delivery) string {
	state, remote := "down", d.Advisory.GetBroker()
	if d.Properties["started"] == true {
		state = "up"
	}
	line := fmt.Sprintf("the bridge to %s is %s", remote.GetName(), state)
	if d.Properties["createdByDuplex"] == true {
		line += " (duplex, opened from there)"
	}
	return line
}

func presence(who, started, stopped, about string) string {
	if started == "" {
		return fmt.Sprintf("%s %s left %s", who, stopped, about)
	}
	return fmt.Sprintf("%s %s joined %s", who, started, about)
}

func count(d *client.Delivery, property string) string {
	if n, found := d.Properties[property]; found {
		return fmt.Sprintf(" (%v now)", n)
	}
	return ""
}

func detail(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}
