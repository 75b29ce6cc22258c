// Package config is the one model of a broker's configuration, with readers
// for activemq.xml and for YAML. Names and defaults are ActiveMQ's.
//
// A Broker that [Broker.Validate] accepts has URIs that parse and names that
// are unique. Once handed to a node it is never changed: a reload builds a new
// one. Start from [Default] and the New functions, because the zero value of a
// setting is often not its default.
//
// The config tag of a field is the setting's name in both file formats.
package config

import (
	"log/slog"
	"time"
)

// Broker is what the nodes of one broker have in common.
type Broker struct {
	BrokerName    string `config:"brokerName"`
	DataDirectory string `config:"dataDirectory"`
	// Persistent false treats every message as non-persistent.
	Persistent      bool `config:"persistent"`
	AdvisorySupport bool `config:"advisorySupport"`
	// SchedulerSupport false delivers scheduled messages at once.
	SchedulerSupport bool `config:"schedulerSupport"`
	// UseVirtualTopics false removes the default virtual topic; see Virtual.
	UseVirtualTopics             bool `config:"useVirtualTopics"`
	UseVirtualDestSubs           bool `config:"useVirtualDestSubs"`
	UseVirtualDestSubsOnCreation bool `config:"useVirtualDestSubsOnCreation"`
	// UseMirroredQueues true is short for a default MirroredQueue; see Mirror.
	UseMirroredQueues  bool `config:"useMirroredQueues"`
	PopulateJMSXUserID bool `config:"populateJMSXUserID"`
	// PopulateJMSXAppID sets JMSXAppID to the sender's client ID.
	PopulateJMSXAppID bool `config:"populateJMSXAppID"`
	// SchedulePeriodForDestinationPurge is how often idle destinations are
	// collected. Zero means never.
	SchedulePeriodForDestinationPurge time.Duration `config:"schedulePeriodForDestinationPurge"`

	TransportConnectors []TransportConnector `config:"transportConnectors"`
	NetworkConnectors   []NetworkConnector   `config:"networkConnectors"`
	// Policies are looked up with QueuePolicy and TopicPolicy.
	Policies []Policy `config:"destinationPolicy"`
	// Destinations exist from start-up and are never collected.
	Destinations []Destination `config:"destinations"`
	// VirtualDestinations are those declared; Virtual gives those in force.
	VirtualDestinations []VirtualDestination `config:"virtualDestinations"`
	MirroredQueue       *MirroredQueue       `config:"mirroredQueue"`
	SystemUsage         SystemUsage          `config:"systemUsage"`
	// Authentication is nil when anybody may connect.
	Authentication *Authentication `config:"simpleAuthenticationPlugin"`
	// Authorization is nil when whoever connects may do anything.
	Authorization *Authorization `config:"authorizationPlugin"`
	// SSLContext serves TLS transport connectors and bridges.
	SSLContext *SSLContext `config:"sslContext"`
	Admin      Admin       `config:"admin"`
	Limits     Limits      `config:"limits"`
}

// SystemUsage bounds what the broker as a whole may hold. A limit of zero is no limit.
type SystemUsage struct {
	MemoryUsage Size `config:"memoryUsage"` // messages in memory
	StoreUsage  Size `config:"storeUsage"`  // persistent messages on disk
	TempUsage   Size `config:"tempUsage"`   // non-persistent overflow on disk
	// SendFailIfNoSpace refuses a send that would otherwise wait for space.
	SendFailIfNoSpace bool `config:"sendFailIfNoSpace"`
	// SendFailIfNoSpaceAfterTimeout, unless zero, refuses it after this wait.
	SendFailIfNoSpaceAfterTimeout time.Duration `config:"sendFailIfNoSpaceAfterTimeout"`
}

// Limits bound what clients can ask of the broker. All are positive.
type Limits struct {
	// MaxFrameSize applies to transport connectors that set none of their own.
	MaxFrameSize Size `config:"maxFrameSize"`
	// MaxHeaders bounds a STOMP frame's headers and a message's properties.
	MaxHeaders               int `config:"maxHeaders"`
	MaxSelectorLength        int `config:"maxSelectorLength"`
	MaxSelectorDepth         int `config:"maxSelectorDepth"`
	MaxDestinationNameLength int `config:"maxDestinationNameLength"`
	MaxCompositeMembers      int `config:"maxCompositeMembers"`
	// MaxConnections applies to each transport connector that sets none of its own.
	MaxConnections  int `config:"maxConnections"`
	MaxDestinations int `config:"maxDestinations"`
	// MaxTransactionSize bounds the bytes that one open transaction has sent.
	MaxTransactionSize Size `config:"maxTransactionSize"`
	// HandshakeTimeout bounds the time from accepting a socket to its login.
	HandshakeTimeout time.Duration `config:"handshakeTimeout"`
}

// Default returns the broker that runs with no file: OpenWire on port 61616
// and STOMP on 61613, both on loopback, with its data in ./data.
func Default() *Broker {
	return &Broker{
		BrokerName:       "localhost",
		DataDirectory:    "data",
		Persistent:       true,
		AdvisorySupport:  true,
		SchedulerSupport: true,
		UseVirtualTopics: true,
		TransportConnectors: []TransportConnector{
			{Name: "openwire", URI: "tcp://127.0.0.1:61616"},
			{Name: "stomp", URI: "stomp://127.0.0.1:61613"},
		},
		SystemUsage: SystemUsage{MemoryUsage: 256 * MiB, StoreUsage: 100 * GiB, TempUsage: 50 * GiB},
		Admin:       Admin{Username: "admin", Groups: []string{"admins"}},
		Limits: Limits{
			MaxFrameSize:             100 * MiB,
			MaxHeaders:               1000,
			MaxSelectorLength:        256 << 10,
			MaxSelectorDepth:         200,
			MaxDestinationNameLength: 4096,
			MaxCompositeMembers:      1000,
			MaxConnections:           100_000,
			MaxDestinations:          1_000_000,
			MaxTransactionSize:       1 * GiB,
			HandshakeTimeout:         30 * time.Second,
		},
	}
}

// Secret is a password. It prints, logs and marshals as asterisks; convert it
// to a string to use it.
type Secret string

const redacted = "******"

// String hides the secret.
func (Secret) String() string { return redacted }

// GoString hides the secret.
func (Secret) GoString() string { return redacted }

// LogValue hides the secret.
func (Secret) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText hides the secret.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
