package activemq

import (
	"strings"

	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/openwire"
)

const (
	consumerTopics = message.AdvisoryPrefix + "Consumer."
	virtualTopics  = message.AdvisoryPrefix + "VirtualDestination.Consumer."
	tempQueueTopic = message.AdvisoryPrefix + "TempQueue"
	tempTopicTopic = message.AdvisoryPrefix + "TempTopic"

	// advisoryPrefetch is the window of advisories; half of it is acknowledged at a time.
	advisoryPrefetch = 1000
)

// advisoryTopics names all consumers, not only those of included destinations:
// a wildcard consumer, or one of a temporary destination, may matter too.
func advisoryTopics(options demand.Options) message.Destination {
	topics := []string{consumerTopics + ">"}
	if options.VirtualDemand {
		topics = append(topics, virtualTopics+">")
	}
	if options.Temporary {
		topics = append(topics, tempQueueTopic, tempTopicTopic)
	}
	return message.NewTopic(strings.Join(topics, ","))
}

func isDemandAdvisory(d message.Destination) bool {
	return d.IsAdvisory() && (strings.HasPrefix(d.Name, consumerTopics) || strings.HasPrefix(d.Name, virtualTopics) ||
		d.Name == tempQueueTopic || d.Name == tempTopicTopic)
}

// advise passes one advisory on. ActiveMQ stops sending them unless they are acknowledged.
func (l *Link) advise(advisory *openwire.Message) {
	m := advisory.Value
	if m.Data != nil {
		l.demand.Advise(m.Data, strings.HasPrefix(m.Destination.Name, virtualTopics))
	}
	if l.unacknowledged++; l.unacknowledged >= advisoryPrefetch/2 {
		l.wire.Send(&openwire.MessageAck{
			Type: openwire.AckStandard, Consumer: l.consumer, Destination: m.Destination,
			Last: m.ID, LastSequence: advisory.BrokerSequence, Count: l.unacknowledged,
		})
		l.unacknowledged = 0
	}
}

func (l *Link) syncDurables(v *openwire.BrokerSubscriptionInfo) {
	durables := make([]*message.ConsumerInfo, 0, len(v.Subscriptions))
	for _, each := range v.Subscriptions {
		if each != nil {
			durables = append(durables, &each.ConsumerInfo)
		}
	}
	l.demand.Durables(durables)
}
