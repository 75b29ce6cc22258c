package openwire

import "github.com/skeinmq/skein/proto/message"

// BrokerInfo introduces a broker to a client, or to the other end of a bridge.
type BrokerInfo struct {
	Header
	message.BrokerInfo
	Peers         []*BrokerInfo
	FaultTolerant bool
	// NetworkProperties are the settings of a duplex connector, as a Java
	// properties file, for the half of the bridge that the receiver runs.
	NetworkProperties string
}

func (*BrokerInfo) wireType() byte { return typeBrokerInfo }

func (v *BrokerInfo) fields(c *coder) {
	c.header(&v.Header)
	c.named(&v.ID, KindBroker, siteOther)
	c.string(&v.URL)
	list(c, &v.Peers, typed[BrokerInfo])
	c.string(&v.Name)
	c.skipBool() // slaveBroker
	c.skipBool() // masterBroker
	c.bool(&v.FaultTolerant)
	c.bool(&v.Duplex)
	c.bool(&v.Network)
	c.skipInt64()  // connectionId
	c.skipString() // brokerUploadUrl
	c.string(&v.NetworkProperties)
}

// BrokerSubscriptionInfo lists a broker's durable subscriptions, for a bridge
// with syncDurableSubs. It exists from version 12.
type BrokerSubscriptionInfo struct {
	Header
	BrokerID      string
	BrokerName    string
	Subscriptions []*ConsumerInfo // an element may be nil
}

func (*BrokerSubscriptionInfo) wireType() byte { return typeBrokerSubscription }

func (v *BrokerSubscriptionInfo) fields(c *coder) {
	c.header(&v.Header)
	c.named(&v.BrokerID, KindBroker, nested)
	c.string(&v.BrokerName)
	list(c, &v.Subscriptions, typed[ConsumerInfo])
}

// NetworkBridgeFilter keeps from a bridge's consumer the messages, and the
// advisories of consumers, that came through Broker or have used up their TTL.
// A TTL of -1 is unlimited.
type NetworkBridgeFilter struct {
	Broker      string
	MessageTTL  int32
	ConsumerTTL int32
}

func (*NetworkBridgeFilter) wireType() byte { return typeBridgeFilter }

func (v *NetworkBridgeFilter) fields(c *coder) {
	if c.Version < 10 {
		if c.int32(&v.MessageTTL); c.reading {
			v.ConsumerTTL = v.MessageTTL
		}
		c.named(&v.Broker, KindBroker, siteOther)
		return
	}
	c.named(&v.Broker, KindBroker, siteOther)
	c.int32(&v.MessageTTL)
	c.int32(&v.ConsumerTTL)
}
