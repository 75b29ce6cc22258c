package openwire

// Structure is anything that fills a frame: a pointer to a WireFormatInfo or to
// one of the commands. Advisories nest the same types.
type Structure interface {
	wireType() byte
	fields(*coder)
}

// Command is a Structure that can ask for a response.
type Command interface {
	Structure
	Head() *Header
}

// Header begins every command.
type Header struct {
	CommandID        int32
	ResponseRequired bool
}

// Head returns h, so that every command that embeds it is a Command.
func (h *Header) Head() *Header { return h }

func (c *coder) header(h *Header) {
	c.int32(&h.CommandID)
	c.bool(&h.ResponseRequired)
}

const (
	typeNull               = 0
	typeWireFormatInfo     = 1
	typeBrokerInfo         = 2
	typeConnectionInfo     = 3
	typeSessionInfo        = 4
	typeConsumerInfo       = 5
	typeProducerInfo       = 6
	typeTransactionInfo    = 7
	typeDestinationInfo    = 8
	typeRemoveSubscription = 9
	typeKeepAlive          = 10
	typeShutdown           = 11
	typeRemoveInfo         = 12
	typeControl            = 14
	typeFlush              = 15
	typeConnectionError    = 16
	typeConsumerControl    = 17
	typeConnectionControl  = 18
	typeProducerAck        = 19
	typeMessagePull        = 20
	typeMessageDispatch    = 21
	typeMessageAck         = 22
	typePlainMessage       = 23
	typeBytesMessage       = 24
	typeMapMessage         = 25
	typeObjectMessage      = 26
	typeStreamMessage      = 27
	typeTextMessage        = 28
	typeBlobMessage        = 29
	typeResponse           = 30
	typeExceptionResponse  = 31
	typeDataArrayResponse  = 33
	typeIntegerResponse    = 34
	typeBridgeFilter       = 91
	typeBrokerSubscription = 92
	typeMessageID          = 110
)

func isMessage(wireType byte) bool {
	return wireType >= typePlainMessage && wireType <= typeBlobMessage
}

// newStructure returns an empty structure of a type, or nil if it is unknown.
func newStructure(wireType byte) Structure {
	if isMessage(wireType) {
		m := emptyMessage(wireType)
		return &m
	}
	if create := constructors[wireType]; create != nil {
		return create()
	}
	return nil
}

func create[T any, P interface {
	*T
	Structure
}]() Structure {
	return P(new(T))
}

var constructors = [256]func() Structure{
	typeWireFormatInfo:     create[WireFormatInfo],
	typeBrokerInfo:         create[BrokerInfo],
	typeConnectionInfo:     create[ConnectionInfo],
	typeSessionInfo:        create[SessionInfo],
	typeConsumerInfo:       create[ConsumerInfo],
	typeProducerInfo:       create[ProducerInfo],
	typeTransactionInfo:    create[TransactionInfo],
	typeDestinationInfo:    create[DestinationInfo],
	typeRemoveSubscription: create[RemoveSubscriptionInfo],
	typeKeepAlive:          create[KeepAliveInfo],
	typeShutdown:           create[ShutdownInfo],
	typeRemoveInfo:         create[RemoveInfo],
	typeControl:            create[ControlCommand],
	typeFlush:              create[FlushCommand],
	typeConnectionError:    create[ConnectionError],
	typeConsumerControl:    create[ConsumerControl],
	typeConnectionControl:  create[ConnectionControl],
	typeProducerAck:        create[ProducerAck],
	typeMessagePull:        create[MessagePull],
	typeMessageDispatch:    create[MessageDispatch],
	typeMessageAck:         create[MessageAck],
	typeResponse:           create[Response],
	typeExceptionResponse:  create[ExceptionResponse],
	typeDataArrayResponse:  create[DataArrayResponse],
	typeIntegerResponse:    create[IntegerResponse],
	typeBridgeFilter:       create[NetworkBridgeFilter],
	typeBrokerSubscription: create[BrokerSubscriptionInfo],
}

// maxDepth bounds structures within structures, and so the stack that reads them.
const maxDepth = 16

// enter counts one level of nesting, which the caller undoes if it succeeds.
func (c *coder) enter() bool {
	if c.reading && c.depth >= maxDepth {
		c.fail("its structures nest more than %d deep", maxDepth)
		return false
	}
	c.depth++
	return true
}

// structure codes a nested structure of any type, or null. It returns s, or
// what it reads.
func (c *coder) structure(s Structure) Structure {
	if !c.flag(s != nil) {
		return nil
	}
	var wireType byte
	if !c.reading {
		wireType = s.wireType()
	}
	c.byte(&wireType)
	if c.reading {
		if s = newStructure(wireType); s == nil {
			c.fail("it nests a structure of unknown type %d", wireType)
			return nil
		}
	}
	// These two may announce a frame within the frame, which no peer has sent since version 2.
	if c.Tight && (isMessage(wireType) || wireType == typeWireFormatInfo) && c.flag(false) {
		c.fail("it nests a message that was encoded in advance")
	}
	if c.enter() {
		s.fields(c)
		c.depth--
	}
	return s
}

// typed codes a nested structure that must be a *T, or null.
func typed[T any, P interface {
	*T
	Structure
}](c *coder, v *P) {
	var s Structure
	if *v != nil {
		s = *v
	}
	if s = c.structure(s); c.reading && s != nil {
		var ok bool
		if *v, ok = s.(P); !ok {
			c.fail("a field holds a %T where a %T belongs", s, *v)
		}
	}
}
