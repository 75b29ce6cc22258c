package openwire

import (
	"errors"
	"fmt"

	"github.com/skeinmq/skein/node/internal/broker"
	wire "github.com/skeinmq/skein/proto/openwire"
)

// exceptionClasses is searched in order. Jakarta clients rename javax.jms
// themselves, and all of them turn SecurityException into JMSSecurityException.
var exceptionClasses = []struct {
	cause error
	class string
}{
	{broker.ErrRolledBack, "javax.jms.TransactionRolledBackException"},
	{broker.ErrDenied, "java.lang.SecurityException"},
	{broker.ErrInvalidDestination, "javax.jms.InvalidDestinationException"},
	{broker.ErrInvalidSelector, "javax.jms.InvalidSelectorException"},
	{broker.ErrInvalidClientID, "javax.jms.InvalidClientIDException"},
	{broker.ErrNoSpace, "javax.jms.ResourceAllocationException"},
	{broker.ErrLimit, "javax.jms.ResourceAllocationException"},
	{broker.ErrInvalidMessage, "javax.jms.MessageFormatException"},
	{broker.ErrIllegalState, "javax.jms.IllegalStateException"},
}

func exceptionFor(err error) *wire.Exception {
	for _, each := range exceptionClasses {
		if errors.Is(err, each.cause) {
			return &wire.Exception{Class: each.class, Message: err.Error()}
		}
	}
	return &wire.Exception{Class: "javax.jms.JMSException", Message: err.Error()}
}

// Error codes of XAException.
const (
	xaRolledBack    = 100 // XA_RBROLLBACK
	xaResourceError = -3  // XAER_RMERR
	xaUnknownXID    = -4  // XAER_NOTA
	xaProtocolError = -6  // XAER_PROTO
)

// xaExceptionFor ends the text with the code, where the Java client looks for it.
func xaExceptionFor(err error) *wire.Exception {
	code := xaResourceError
	switch {
	case errors.Is(err, broker.ErrRolledBack):
		code = xaRolledBack
	case errors.Is(err, broker.ErrUnknownTransaction):
		code = xaUnknownXID
	case errors.Is(err, broker.ErrIllegalState):
		code = xaProtocolError
	}
	return &wire.Exception{Class: "javax.transaction.xa.XAException", Message: fmt.Sprintf("%v. xaErrorCode:%d", err, code)}
}
