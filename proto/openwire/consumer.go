package openwire

import "github.com/skeinmq/skein/proto/message"

// ConsumerInfo opens a consumer or a browser.
type ConsumerInfo struct {
	Header
	message.ConsumerInfo
	Filter *NetworkBridgeFilter // set by bridges
}

func (*ConsumerInfo) wireType() byte { return typeConsumerInfo }

func (v *ConsumerInfo) fields(c *coder) {
	c.header(&v.Header)
	c.consumerID(&v.ID, siteConsumer)
	c.bool(&v.Browser)
	c.destination(&v.Destination, siteDestination)
	c.int32(&v.Prefetch)
	c.int32(&v.MaxPendingMessages)
	c.bool(&v.DispatchAsync)
	c.string(&v.Selector)
	if c.Version >= 10 {
		c.string(&v.ClientID)
	}
	c.string(&v.SubscriptionName)
	c.bool(&v.NoLocal)
	c.bool(&v.Exclusive)
	c.bool(&v.Retroactive)
	priority := byte(v.Priority)
	if c.byte(&priority); c.reading {
		v.Priority = int8(priority)
	}
	c.brokerPath(&v.BrokerPath)
	typed(c, &v.Filter)
	c.bool(&v.NetworkSubscription)
	c.bool(&v.OptimizedAcknowledge)
	c.skipBool() // noRangeAcks
	list(c, &v.NetworkConsumerPath, func(c *coder, id *message.ConsumerID) { c.consumerID(id, nested) })
}

// ConsumerControl changes a consumer's prefetch, or closes it from the broker's side.
type ConsumerControl struct {
	Header
	Destination message.Destination
	Consumer    message.ConsumerID
	Prefetch    int32
	Close       bool
}

func (*ConsumerControl) wireType() byte { return typeConsumerControl }

func (v *ConsumerControl) fields(c *coder) {
	c.header(&v.Header)
	c.destination(&v.Destination, nested)
	c.bool(&v.Close)
	c.consumerID(&v.Consumer, nested)
	c.int32(&v.Prefetch)
	c.skipBool() // flush
	c.skipBool() // start
	c.skipBool() // stop
}

// RemoveSubscriptionInfo removes a durable subscription.
type RemoveSubscriptionInfo struct {
	Header
	Connection string
	message.SubscriptionKey
}

func (*RemoveSubscriptionInfo) wireType() byte { return typeRemoveSubscription }

func (v *RemoveSubscriptionInfo) fields(c *coder) {
	c.header(&v.Header)
	c.named(&v.Connection, KindConnection, siteOther)
	c.string(&v.Name)
	c.string(&v.ClientID)
}

// MessageDispatch delivers a message. One without a message ends a browse, or
// answers a pull that found nothing.
type MessageDispatch struct {
	Header
	Consumer     message.ConsumerID
	Destination  message.Destination
	Message      *Message
	Redeliveries int32
}

func (*MessageDispatch) wireType() byte { return typeMessageDispatch }

func (v *MessageDispatch) fields(c *coder) {
	c.header(&v.Header)
	c.consumerID(&v.Consumer, siteConsumer)
	c.destination(&v.Destination, siteDestination)
	typed(c, &v.Message)
	c.int32(&v.Redeliveries)
}

// MessagePull asks for one message, for a consumer whose prefetch is 0.
type MessagePull struct {
	Header
	Consumer    message.ConsumerID
	Destination message.Destination
	Timeout     int64 // milliseconds; 0 waits for ever, and less does not wait
}

func (*MessagePull) wireType() byte { return typeMessagePull }

func (v *MessagePull) fields(c *coder) {
	c.header(&v.Header)
	c.consumerID(&v.Consumer, siteConsumer)
	c.destination(&v.Destination, siteDestination)
	c.int64(&v.Timeout)
	c.skipString() // correlationId
	c.messageID(new(message.ID), new(int64))
}

// AckType says what a MessageAck means.
type AckType byte

// The types of acknowledgement.
const (
	AckDelivered   AckType = iota // seen but not consumed: frees prefetch only
	AckPoison                     // failed too often
	AckStandard                   // consumed, from First to Last
	AckRedelivered                // the client delivered them again itself
	AckIndividual                 // consumed, Last alone
	AckUnmatched                  // a bridge did not want it
	AckExpired                    // expired while the client held it
)

// MessageAck acknowledges deliveries to one consumer.
type MessageAck struct {
	Header
	Destination   message.Destination
	Transaction   Object
	Consumer      message.ConsumerID
	Type          AckType
	First, Last   message.ID // First may be zero
	FirstSequence int64      // the BrokerSequence that First was delivered with
	LastSequence  int64
	Count         int32
	PoisonCause   *Exception
}

func (*MessageAck) wireType() byte { return typeMessageAck }

func (v *MessageAck) fields(c *coder) {
	c.header(&v.Header)
	c.destination(&v.Destination, siteDestination)
	c.transaction(&v.Transaction)
	c.consumerID(&v.Consumer, siteConsumer)
	c.byte((*byte)(&v.Type))
	c.messageID(&v.First, &v.FirstSequence)
	c.messageID(&v.Last, &v.LastSequence)
	c.int32(&v.Count)
	c.exception(&v.PoisonCause)
}
