package bridge

import (
	"fmt"

	"github.com/skeinmq/skein/proto/message"
)

const (
	// headerAllowance is what a message's other fields may add to one of the largest size.
	headerAllowance = 1 << 20
	// frameAllowance is what a frame may have beyond its largest message. Senders close a frame
	// once it has partSize, so this covers what came before, the headers and the route. It
	// also lets a subscription with a long selector through to a broker with a small limit.
	frameAllowance = 8 << 20
	maxFrame       = 1<<31 - 1
)

// sizeLimit is a maxFrameSize. 0 is no limit.
type sizeLimit uint64

// frameLimit is the most that a peer which keeps to l ever puts in a frame.
func frameLimit(l sizeLimit) int {
	if l == 0 || l > maxFrame-frameAllowance {
		return maxFrame
	}
	return int(l) + frameAllowance
}

// refuses measures m by its body and properties, so that what a client could send to one
// broker is not refused by another with the same limit for what the journey has added.
func (l sizeLimit) refuses(m *message.Message) bool {
	content := len(m.Body) + len(m.Properties)
	headers := len(m.ID.Text) + len(m.ID.Producer.Connection) + len(m.Destination.Name) + len(m.OriginalDestination.Name) +
		len(m.ReplyTo.Name) + len(m.CorrelationID) + len(m.Type) + len(m.UserID) + len(m.GroupID)
	return l != 0 && sizeLimit(content+max(0, headers-headerAllowance)) > l
}

func (l sizeLimit) cause(broker string) string {
	return fmt.Sprintf("the message is larger than the %d bytes that %s takes over a bridge; send less or raise maxFrameSize there", l, broker)
}

// staysBehind reports whether m is a dead letter that is too large for the peer. Taking
// it would only dead-letter it again, for ever.
func (s *session) staysBehind(m *message.Message) bool {
	if !s.peerTakes.refuses(m) {
		return false
	}
	_, dead := m.Properties.Get("dlqDeliveryFailureCause")
	return dead
}

// refusal returns why a message that has arrived cannot be accepted, or "".
func (r *receiver) refusal(m *message.Message, permitted bool, maxHeaders int) string {
	switch n := m.Properties.Len(); {
	case !permitted:
		return fmt.Sprintf("the bridge from %s may not write to %s", r.link.record.GetPeer().GetName(), m.Destination)
	case r.takes.refuses(m):
		return r.takes.cause(r.engine.self.GetName())
	case n > maxHeaders:
		return fmt.Sprintf("the message has %d properties and %s allows %d; send fewer or raise maxHeaders there", n, r.engine.self.GetName(), maxHeaders)
	}
	return ""
}
