package broker

import (
	"errors"

	"github.com/skeinmq/skein/proto/message"
)

// Every error of the broker wraps one of these, and its text gives cause and remedy.
var (
	// ErrClosed means that the term or the connection has ended. The outcome of the
	// request is unknown, so an adapter closes its socket without a reply.
	ErrClosed = errors.New("the broker or the connection has closed")
	// ErrInvalidDestination is JMS's InvalidDestinationException.
	ErrInvalidDestination = message.ErrInvalidDestination
	// ErrInvalidSelector is JMS's InvalidSelectorException.
	ErrInvalidSelector = errors.New("invalid selector")
	// ErrInvalidClientID is JMS's InvalidClientIDException.
	ErrInvalidClientID = errors.New("invalid client ID")
	// ErrDenied is JMS's JMSSecurityException.
	ErrDenied = errors.New("not authorized")
	// ErrNoSpace is JMS's ResourceAllocationException: memory, store or disk is full.
	ErrNoSpace = errors.New("no space")
	// ErrLimit is a ResourceAllocationException too: a configured limit was passed.
	ErrLimit = errors.New("over a limit")
	// ErrInvalidMessage is JMS's MessageFormatException: a bad header or property.
	ErrInvalidMessage = errors.New("invalid message")
	// ErrInUse refuses to remove or share what has an active consumer (JMSException).
	ErrInUse = errors.New("in use")
	// ErrUnknownDelivery is an acknowledgement of something that the consumer does not hold.
	ErrUnknownDelivery = errors.New("unmatched acknowledgement")
	// ErrIllegalState is JMS's IllegalStateException, and XAER_PROTO.
	ErrIllegalState = errors.New("illegal state")
	// ErrUnknownTransaction is XAER_NOTA.
	ErrUnknownTransaction = errors.New("unknown transaction")
	// ErrRolledBack is JMS's TransactionRolledBackException, and XA_RBROLLBACK.
	ErrRolledBack = errors.New("the transaction was rolled back")
)
