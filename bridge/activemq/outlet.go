package activemq

import (
	"strings"

	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/openwire"
)

// outlet is a Link as the bridge sees it. The bridge's prefetch bounds what is unconfirmed.
type outlet Link

// batch is the messages of one Send.
type batch struct {
	waiting int // guarded by Link.mu
	done    func(error)
}

// Send asks for a response to every message, persistent or not. That is the
// link's flow control, and ActiveMQ holds such a message back without stalling
// the socket's other destinations.
func (o *outlet) Send(messages []*message.Message, done func(error)) {
	o.mu.Lock()
	if closed := o.closed; closed != nil || len(messages) == 0 {
		o.mu.Unlock()
		done(closed)
		return
	}
	defer o.mu.Unlock()
	b := &batch{waiting: len(messages), done: done}
	transfer := new(openwire.Message)
	for _, m := range messages {
		o.lastCommand++
		o.unconfirmed[o.lastCommand] = b
		*transfer = openwire.NewMessage(m)
		transfer.Header = openwire.Header{CommandID: o.lastCommand, ResponseRequired: true}
		transfer.Producer = o.producer
		o.wire.Send(transfer)
	}
}

// Close ends the connection.
func (o *outlet) Close(cause error) { o.wire.Fail(cause) }

func (l *Link) confirm(command int32) {
	l.mu.Lock()
	b := l.unconfirmed[command]
	delete(l.unconfirmed, command)
	if b != nil {
		b.waiting--
	}
	finished := b != nil && b.waiting == 0
	l.mu.Unlock()
	if finished {
		b.done(nil)
	}
}

// abandon fails every batch that is not wholly confirmed, and all later ones.
func (l *Link) abandon(cause error) {
	var failed []*batch
	l.mu.Lock()
	l.closed = cause
	for _, b := range l.unconfirmed {
		if b.waiting > 0 {
			b.waiting = 0
			failed = append(failed, b)
		}
	}
	clear(l.unconfirmed)
	l.mu.Unlock()
	for _, b := range failed {
		b.done(cause)
	}
}

// isVanishedTemporary recognises a reply whose requester has gone. Nobody can
// receive it any more, so it is no reason to end the link.
func isVanishedTemporary(e *openwire.Exception) bool {
	return e != nil && strings.HasSuffix(e.Class, ".DestinationDoesNotExistException") && strings.Contains(e.Message, "temp-")
}
