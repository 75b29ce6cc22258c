// Package message is the vocabulary that every part of Skein shares: messages,
// destinations, wildcards, and the descriptions of clients that advisories carry.
//
// Invariant: a Message is immutable once it is handed to the broker, so any number
// of queues and connections share one value without locks. Whoever needs it changed
// takes a Clone. Properties and Body keep the encoding of ActiveMQ's clients and are
// decoded only when something reads them.
//
// This package is not offered to users.
package message

import "strconv"

// Priorities, as JMS defines them.
const (
	DefaultPriority   = 4
	ExpeditedPriority = 5 // the lowest that overtakes a backlog
	MaxPriority       = 9
)

// Message is one message, whichever protocol brought it.
type Message struct {
	ID                  ID
	Destination         Destination
	OriginalDestination Destination // set on dead letters and forwarded copies
	ReplyTo             Destination
	CorrelationID       string
	Type                string // JMSType
	UserID              string // JMSXUserID
	GroupID             string
	GroupSequence       int32 // negative closes the group
	Redeliveries        int32 // failed deliveries before this copy was stored; the broker counts later ones itself
	Timestamp           int64 // Unix milliseconds, by the sender's clock
	Expiration          int64 // Unix milliseconds; 0 is never
	BrokerInTime        int64 // Unix milliseconds
	Priority            uint8
	Persistent          bool
	Compressed          bool // Body is compressed; see Content
	BodyType            BodyType
	Properties          Properties
	Body                []byte // nil is no body
	Data                Data   // what an advisory describes; nil on other messages
	Route               *Route // nil until the message crosses a bridge
}

// Route is where a message has been in a network of brokers, and where it is going.
type Route struct {
	Path     []string // IDs of the brokers that it has left on this journey, oldest first
	Journeys uint32   // how often it has started a new journey
	Targets  []Target // for a topic message, who it is still meant for; empty is the next broker only
}

// Target is one instruction about a forwarded topic message. With both fields set,
// it says to skip that queue at that broker only.
type Target struct {
	Broker string // the ID of a broker that the message is still meant for
	Queue  string // a virtual-topic queue or composite member that has had its copy, as Destination.String writes it
}

// ID identifies a message. Copies of one send share it, so nothing may deduplicate
// by ID across destinations.
type ID struct {
	Producer ProducerID
	Sequence int64
	Text     string // when set, the form that applications see; foreign JMS providers set it
}

// String returns the JMSMessageID.
func (id ID) String() string {
	if id.Text != "" {
		if len(id.Text) >= 3 && id.Text[:3] == "ID:" {
			return id.Text
		}
		return "ID:" + id.Text
	}
	return id.Producer.String() + ":" + strconv.FormatInt(id.Sequence, 10)
}

// Clone returns a copy whose fields may be assigned. It shares the bytes of the
// properties and the body, and the route, which stay immutable.
func (m *Message) Clone() *Message {
	c := *m
	return &c
}

// Overhead is what a message is charged for beyond its properties and body.
// ActiveMQ's clients count the same against a producer's window.
const Overhead = 1024

// Size is what the message is charged against memory limits and producer windows.
func (m *Message) Size() int { return Overhead + len(m.Properties) + len(m.Body) }

// ExpiredAt reports whether the message has expired at a time in Unix milliseconds.
func (m *Message) ExpiredAt(now int64) bool { return m.Expiration > 0 && now > m.Expiration }

// Path returns the brokers that the message has left on its present journey.
func (m *Message) Path() []string {
	if m.Route == nil {
		return nil
	}
	return m.Route.Path
}
