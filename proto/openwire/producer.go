package openwire

import "github.com/skeinmq/skein/proto/message"

// ProducerInfo opens a producer.
type ProducerInfo struct {
	Header
	message.ProducerInfo
}

func (*ProducerInfo) wireType() byte { return typeProducerInfo }

func (v *ProducerInfo) fields(c *coder) {
	c.header(&v.Header)
	c.producerID(&v.ID, siteProducer)
	c.destination(&v.Destination, siteDestination)
	c.brokerPath(&v.BrokerPath)
	c.skipBool() // dispatchAsync
	c.int32(&v.WindowSize)
}

// ProducerAck returns Size bytes to a producer's window.
type ProducerAck struct {
	Header
	Producer message.ProducerID
	Size     int32
}

func (*ProducerAck) wireType() byte { return typeProducerAck }

func (v *ProducerAck) fields(c *coder) {
	c.header(&v.Header)
	c.producerID(&v.Producer, nested)
	c.int32(&v.Size)
}
