package skeinwire

import (
	"fmt"
	"strings"

	"github.com/skeinmq/skein/proto/message"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

// Summary says in a few words what an advisory describes, from its topic's name, its subject
// and its properties, which are nil where missing. The words hold what clients sent.
func Summary(topic string, a *skeinv1.Advisory, property func(name string) any) string {
	topic = strings.TrimPrefix(topic, message.AdvisoryPrefix)
	kind, rest, _ := strings.Cut(topic, ".")
	if kind == "VirtualDestination" {
		rest = strings.TrimPrefix(rest, "Consumer.")
	}
	scheme, name, _ := strings.Cut(rest, ".")
	about := strings.Replace(strings.ToLower(scheme), "temp", "temp-", 1) + "://" + name
	stopped := a.GetRemoved()
	switch kind {
	case "MasterBroker":
		return fmt.Sprintf("the master is at %v", property("originBrokerURL"))
	case "NetworkBridge":
		return bridgeSummary(a.GetBroker().GetName(), property("started") == true, property("createdByDuplex") == true)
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
		return presence("producer", a.GetProducer().GetId(), stopped.GetId(), about) + headcount(property("producerCount"))
	case "Consumer", "VirtualDestination":
		c, who := a.GetConsumer(), "consumer"
		if kind != "Consumer" {
			who = "virtual demand"
		} else if c.GetNetwork() {
			who = "remote demand"
		}
		return presence(who, c.GetId(), stopped.GetId(), about) + detail(", durable as ", c.GetDurableName()) +
			detail(", selector ", c.GetSelector()) + headcount(property("consumerCount"))
	case "SlowConsumer":
		return fmt.Sprintf("consumer %s is slow on %s", a.GetConsumer().GetId(), about)
	case "FastProducer":
		return fmt.Sprintf("producer %s is fast on %s", a.GetProducer().GetId(), about)
	case "FULL":
		return fmt.Sprintf("%s is full: %v", about, property("usageName"))
	}
	if verb, known := befell[kind]; known {
		return fmt.Sprintf("message %v %s %s", property("orignalMessageId"), verb, about)
	}
	return topic
}

// SummaryOf is Summary for an advisory inside the broker. It decodes no body.
func SummaryOf(m *message.Message) string {
	var subject *skeinv1.Advisory
	if _, isMessage := m.Data.(*message.Message); !isMessage {
		subject = toAdvisory(m.Data)
	}
	return Summary(m.Destination.Name, subject, func(name string) any {
		if value, found := m.Properties.Get(name); found {
			return value.Any()
		}
		return nil
	})
}

// befell says what has become of the message that an advisory is about.
var befell = map[string]string{
	"Expired":          "expired on",
	"NoConsumer":       "found no consumer on",
	"MessageDiscarded": "was discarded from",
	"MessageDelivered": "arrived on",
	"MessageConsumed":  "was consumed from",
	"MessageDLQd":      "was dead-lettered from",
}

func bridgeSummary(remote string, up, openedThere bool) string {
	state := "down"
	if up {
		state = "up"
	}
	if openedThere {
		state += " (duplex, opened from there)"
	}
	return fmt.Sprintf("the bridge to %s is %s", remote, state)
}

func presence(who, started, stopped, about string) string {
	if started == "" {
		return fmt.Sprintf("%s %s left %s", who, stopped, about)
	}
	return fmt.Sprintf("%s %s joined %s", who, started, about)
}

func headcount(n any) string {
	if n == nil {
		return ""
	}
	return fmt.Sprintf(" (%v now)", n)
}

func detail(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}
