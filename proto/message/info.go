package message

import "strconv"

// ProducerID identifies a producer within a session of a connection.
type ProducerID struct {
	Connection string
	Session    int64
	Value      int64
}

func (id ProducerID) String() string { return joinID(id.Connection, id.Session, id.Value) }

// ConsumerID identifies a consumer within a session of a connection.
type ConsumerID struct {
	Connection string
	Session    int64
	Value      int64
}

func (id ConsumerID) String() string { return joinID(id.Connection, id.Session, id.Value) }

func joinID(connection string, session, value int64) string {
	return connection + ":" + strconv.FormatInt(session, 10) + ":" + strconv.FormatInt(value, 10)
}

// Data is what an advisory describes: a pointer to a ConnectionInfo, ProducerInfo,
// ConsumerInfo, DestinationInfo, BrokerInfo, RemoveInfo or Message.
type Data interface{ dataKind() dataKind }

// ConnectionInfo describes a client's connection. It has no room for a password.
type ConnectionInfo struct {
	ID                string
	ClientID          string
	UserName          string
	ClientIP          string // such as tcp://127.0.0.1:50312
	BrokerPath        []string
	FaultTolerant     bool // a failover client, which resends what was not confirmed
	FailoverReconnect bool
	Manageable        bool
}

// ProducerInfo describes a producer.
type ProducerInfo struct {
	ID          ProducerID
	Destination Destination // zero if each send names its own
	WindowSize  int32
	BrokerPath  []string
}

// ConsumerInfo describes a consumer, or the demand that a bridge holds for remote ones.
type ConsumerInfo struct {
	ID                   ConsumerID
	Destination          Destination
	Selector             string
	ClientID             string
	SubscriptionName     string // set on a durable subscriber
	Prefetch             int32
	MaxPendingMessages   int32
	Priority             int8
	Browser              bool
	NoLocal              bool
	Exclusive            bool
	Retroactive          bool
	DispatchAsync        bool
	OptimizedAcknowledge bool
	NetworkSubscription  bool         // a bridge, on behalf of remote consumers
	BrokerPath           []string     // IDs of the brokers that the demand came through, its origin first
	NetworkConsumerPath  []ConsumerID // the consumers that it stands for, the original first
}

// DestinationInfo describes the creation or removal of a destination.
type DestinationInfo struct {
	Connection  string // the owner of a temporary destination
	Destination Destination
	Removed     bool
	BrokerPath  []string
}

// BrokerInfo describes a broker.
type BrokerInfo struct {
	ID      string
	Name    string
	URL     string
	Network bool // it is on the other end of a bridge
	Duplex  bool
}

// RemoveInfo says that something has stopped. Exactly one of Connection, Producer,
// Consumer and Subscription is set.
type RemoveInfo struct {
	Connection   string
	Producer     ProducerID
	Consumer     ConsumerID
	Subscription SubscriptionKey // a durable subscription was removed
}

// SubscriptionKey identifies a durable subscription within a broker.
type SubscriptionKey struct {
	ClientID string
	Name     string
}

// dataKind numbers are part of the encoding that Append writes.
type dataKind uint8

const (
	kindConnection dataKind = iota + 1
	kindProducer
	kindConsumer
	kindDestination
	kindBroker
	kindRemove
	kindMessage
)

func (*ConnectionInfo) dataKind() dataKind  { return kindConnection }
func (*ProducerInfo) dataKind() dataKind    { return kindProducer }
func (*ConsumerInfo) dataKind() dataKind    { return kindConsumer }
func (*DestinationInfo) dataKind() dataKind { return kindDestination }
func (*BrokerInfo) dataKind() dataKind      { return kindBroker }
func (*RemoveInfo) dataKind() dataKind      { return kindRemove }
func (*Message) dataKind() dataKind         { return kindMessage }
