package openwire

import "github.com/skeinmq/skein/proto/message"

// Message is a message as it is sent or delivered: the immutable value, and the
// fields that belong to this one transfer.
type Message struct {
	Header
	// Value is freshly allocated by decoding, and only read by encoding.
	Value *message.Message

	Producer    message.ProducerID  // the sender; a bridge's differs from the one in the message's ID
	Transaction Object              // zero outside a transaction
	Destination message.Destination // decoding also sets Value's; encoding uses this one
	// Redeliveries is what the consumer sees. Decoding leaves Value's at zero.
	Redeliveries   int32
	BrokerSequence int64 // comes back in acknowledgements and in RemoveInfo
	BrokerOutTime  int64
	FirstInGroup   bool // JMSXGroupFirstForConsumer
	// Data is what an advisory describes. When it is nil, encoding uses Value's.
	Data Structure
	// Blob marks a BlobMessage, whose content lies elsewhere. Its URL is dropped.
	Blob bool
}

// NewMessage returns the transfer of m as it stands.
func NewMessage(m *message.Message) Message {
	return Message{Value: m, Producer: m.ID.Producer, Destination: m.Destination, Redeliveries: m.Redeliveries}
}

var (
	wireTypes = [...]byte{
		message.EmptyBody: typePlainMessage, message.TextBody: typeTextMessage, message.BytesBody: typeBytesMessage,
		message.MapBody: typeMapMessage, message.StreamBody: typeStreamMessage, message.ObjectBody: typeObjectMessage,
	}
	bodyTypes = [...]message.BodyType{
		typeTextMessage: message.TextBody, typeBytesMessage: message.BytesBody, typeMapMessage: message.MapBody,
		typeStreamMessage: message.StreamBody, typeObjectMessage: message.ObjectBody, typeBlobMessage: message.EmptyBody,
	}
)

func emptyMessage(wireType byte) Message {
	return Message{Value: &message.Message{BodyType: bodyTypes[wireType]}, Blob: wireType == typeBlobMessage}
}

func (v *Message) wireType() byte {
	if v.Blob {
		return typeBlobMessage
	}
	return wireTypes[v.Value.BodyType]
}

func (v *Message) fields(c *coder) {
	m := v.Value
	c.header(&v.Header)
	c.producerID(&v.Producer, siteProducer)
	c.destination(&v.Destination, siteMessageDestination)
	c.transaction(&v.Transaction)
	c.destination(&m.OriginalDestination, siteOriginalDestination)
	c.messageID(&m.ID, &v.BrokerSequence)
	c.skipObject(KindLocalTx, KindXATx) // originalTransactionId
	c.string(&m.GroupID)
	c.int32(&m.GroupSequence)
	c.string(&m.CorrelationID)
	c.bool(&m.Persistent)
	c.int64(&m.Expiration)
	c.byte(&m.Priority)
	c.destination(&m.ReplyTo, nested)
	c.int64(&m.Timestamp)
	c.string(&m.Type)
	body, properties := c.view(m.Body), []byte(nil)
	if len(m.Properties) > 0 {
		properties = m.Properties
	}
	properties = c.view(properties)
	data := v.Data
	if data == nil && m.Data != nil {
		data = FromData(m.Data)
	}
	data = c.structure(data)
	c.skipObject(KindConsumer, KindConsumer) // targetConsumerId
	c.bool(&m.Compressed)
	c.int32(&v.Redeliveries)
	path := m.Path()
	c.brokerPath(&path)
	c.skipInt64() // arrival
	c.string(&m.UserID)
	c.skipBool()                // received by a bridge
	c.skipBool()                // droppable
	c.brokerPath(new([]string)) // cluster
	c.int64(&m.BrokerInTime)
	c.int64(&v.BrokerOutTime)
	if c.Version >= 10 {
		c.bool(&v.FirstInGroup)
	}
	if v.Blob {
		c.skipString() // URL
		c.skipString() // MIME type
		c.skipBool()   // deletedByBroker
	}
	if !c.reading || c.err != nil {
		return
	}

	m.Destination, m.Priority = v.Destination, min(m.Priority, message.MaxPriority)
	m.Body, m.Properties = c.keep(body, properties)
	if data != nil {
		v.Data, m.Data = data, ToData(data)
	}
	if len(path) > 0 {
		m.Route = &message.Route{Path: path}
	}
}

// keep moves a message's bytes out of the frame with one allocation, or with
// none if the frame is large and almost wholly theirs.
func (c *coder) keep(body, properties []byte) (keptBody, keptProperties []byte) {
	if len(properties) == 0 {
		properties = nil
	}
	size := len(body) + len(properties)
	if c.adopt && size > cap(c.buf)-cap(c.buf)/8 {
		return body, properties
	}
	if properties == nil {
		if body != nil {
			keptBody = make([]byte, len(body))
			copy(keptBody, body)
		}
		return keptBody, nil
	}
	both := make([]byte, size)
	copy(both, body)
	copy(both[len(body):], properties)
	if body != nil {
		keptBody = both[:len(body):len(body)]
	}
	return keptBody, both[len(body):]
}

func (c *coder) messageID(id *message.ID, brokerSequence *int64) {
	if !c.flag(*id != message.ID{} || *brokerSequence != 0) {
		return
	}
	wireType := byte(typeMessageID)
	if c.byte(&wireType); wireType != typeMessageID {
		c.fail("a field holds a structure of type %d where a message ID belongs", wireType)
	}
	if c.Version >= 10 {
		c.string(&id.Text)
	}
	// The Java client cannot take a null producer here, even beside a text form.
	producer := Object{Kind: KindProducer, Name: id.Producer.Connection, Session: id.Producer.Session, Value: id.Producer.Value}
	if c.object(&producer, siteProducer, KindProducer, KindProducer); c.reading {
		id.Producer = producer.Producer()
	}
	c.int64(&id.Sequence)
	c.int64(brokerSequence)
}
