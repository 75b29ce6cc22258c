package openwire

import "github.com/skeinmq/skein/proto/message"

// ConnectionInfo opens a client's connection.
type ConnectionInfo struct {
	Header
	message.ConnectionInfo
	Password string
}

func (*ConnectionInfo) wireType() byte { return typeConnectionInfo }

func (v *ConnectionInfo) fields(c *coder) {
	c.header(&v.Header)
	c.named(&v.ID, KindConnection, siteOther)
	c.string(&v.ClientID)
	c.string(&v.Password)
	c.string(&v.UserName)
	c.brokerPath(&v.BrokerPath)
	c.skipBool() // brokerMasterConnector
	c.bool(&v.Manageable)
	c.flag(true) // clientMaster
	c.bool(&v.FaultTolerant)
	c.bool(&v.FailoverReconnect)
	c.string(&v.ClientIP)
}

// SessionInfo opens a session.
type SessionInfo struct {
	Header
	ID Object // of KindSession
}

func (*SessionInfo) wireType() byte { return typeSessionInfo }

func (v *SessionInfo) fields(c *coder) {
	c.header(&v.Header)
	c.object(&v.ID, siteOther, KindSession, KindSession)
}

// RemoveInfo closes a connection, session, producer or consumer.
type RemoveInfo struct {
	Header
	ID Object
	// LastDelivered is the BrokerSequence of the last message that the
	// application saw, or one of the two constants below.
	LastDelivered int64
}

// Values of RemoveInfo.LastDelivered that name no message.
const (
	NoneDelivered        = -1
	LastDeliveredUnknown = -2
)

func (*RemoveInfo) wireType() byte { return typeRemoveInfo }

func (v *RemoveInfo) fields(c *coder) {
	c.header(&v.Header)
	c.object(&v.ID, siteOther, KindConnection, KindProducer)
	c.int64(&v.LastDelivered)
}

// DestinationInfo creates or removes a destination.
type DestinationInfo struct {
	Header
	message.DestinationInfo
}

func (*DestinationInfo) wireType() byte { return typeDestinationInfo }

func (v *DestinationInfo) fields(c *coder) {
	c.header(&v.Header)
	c.named(&v.Connection, KindConnection, siteOther)
	c.destination(&v.Destination, siteOther)
	var operation byte
	if v.Removed {
		operation = 1
	}
	if c.byte(&operation); c.reading {
		v.Removed = operation == 1
	}
	c.skipInt64() // timeout
	c.brokerPath(&v.BrokerPath)
}

// KeepAliveInfo shows that an idle peer is alive.
type KeepAliveInfo struct{ Header }

func (*KeepAliveInfo) wireType() byte    { return typeKeepAlive }
func (v *KeepAliveInfo) fields(c *coder) { c.header(&v.Header) }

// ShutdownInfo is the last frame of a clean close.
type ShutdownInfo struct{ Header }

func (*ShutdownInfo) wireType() byte    { return typeShutdown }
func (v *ShutdownInfo) fields(c *coder) { c.header(&v.Header) }

// FlushCommand asks for nothing but its response.
type FlushCommand struct{ Header }

func (*FlushCommand) wireType() byte    { return typeFlush }
func (v *FlushCommand) fields(c *coder) { c.header(&v.Header) }

// ControlCommand carries free text, which brokers ignore.
type ControlCommand struct {
	Header
	Text string
}

func (*ControlCommand) wireType() byte { return typeControl }

func (v *ControlCommand) fields(c *coder) {
	c.header(&v.Header)
	c.string(&v.Text)
}

// ConnectionError reports a failure that no request waits for.
type ConnectionError struct {
	Header
	Exception  *Exception
	Connection string
}

func (*ConnectionError) wireType() byte { return typeConnectionError }

func (v *ConnectionError) fields(c *coder) {
	c.header(&v.Header)
	c.exception(&v.Exception)
	c.named(&v.Connection, KindConnection, nested)
}

// ConnectionControl steers a failover client, or tells the broker that a client is one.
type ConnectionControl struct {
	Header
	Close            bool
	FaultTolerant    bool
	ConnectedBrokers string
	ReconnectTo      string
	Rebalance        bool
}

func (*ConnectionControl) wireType() byte { return typeConnectionControl }

func (v *ConnectionControl) fields(c *coder) {
	c.header(&v.Header)
	c.bool(&v.Close)
	c.skipBool() // exit
	c.bool(&v.FaultTolerant)
	c.skipBool() // resume
	c.skipBool() // suspend
	c.string(&v.ConnectedBrokers)
	c.string(&v.ReconnectTo)
	c.bool(&v.Rebalance)
	c.view(nil) // token
}

// TransactionOp is what a TransactionInfo asks for.
type TransactionOp byte

// The operations on a transaction.
const (
	Begin TransactionOp = iota
	Prepare
	CommitOnePhase
	CommitTwoPhase
	Rollback
	Recover
	Forget
	End
)

// TransactionInfo begins or ends a transaction, or lists the prepared ones.
type TransactionInfo struct {
	Header
	Connection string
	ID         Object // of KindLocalTx or KindXATx
	Op         TransactionOp
}

func (*TransactionInfo) wireType() byte { return typeTransactionInfo }

func (v *TransactionInfo) fields(c *coder) {
	c.header(&v.Header)
	c.named(&v.Connection, KindConnection, siteOther)
	c.transaction(&v.ID)
	c.byte((*byte)(&v.Op))
}
