package adminapi

import "time"

// The states of a Bridge.
const (
	BridgeConnecting = "connecting"
	BridgeUp         = "up"
	BridgeDown       = "down"
	BridgeHalted     = "halted" // it needs an operator; LastError says why
)

// Bridge is one link to another broker, or an address that a connector dials.
type Bridge struct {
	ID        string    `json:"id"` // stable across reconnects; what a release names
	Connector string    `json:"connector"`
	Remote    string    `json:"remote"`             // the other broker's name; empty until it has answered
	RemoteID  string    `json:"remoteId,omitempty"` // and its identity
	Address   string    `json:"address,omitempty"`
	Provider  string    `json:"provider,omitempty"` // "skein" or "activemq"
	Outbound  bool      `json:"outbound"`           // this broker dials
	Duplex    bool      `json:"duplex"`
	State     string    `json:"state"`
	Since     time.Time `json:"since,omitzero"`
	LastError string    `json:"lastError,omitempty"`
	Sent      int64     `json:"sent"`
	Received  int64     `json:"received"`
	InDoubt   int64     `json:"inDoubt"`
	// SendRate and ReceiveRate are messages a second. The admin server fills them in.
	SendRate    float64  `json:"sendRate"`
	ReceiveRate float64  `json:"receiveRate"`
	Demand      []Demand `json:"demand,omitempty"`
}

// Demand is what consumers beyond a bridge want from one destination.
type Demand struct {
	Destination string `json:"destination"`
	Selector    string `json:"selector,omitempty"`
	Consumers   int    `json:"consumers"`
	Hops        int    `json:"hops"` // to the nearest of them
	Durable     bool   `json:"durable,omitempty"`
	Static      bool   `json:"static,omitempty"`
	Virtual     bool   `json:"virtual,omitempty"`
	Blocked     bool   `json:"blocked,omitempty"` // the other broker gives no credit: its destination is full
}

// ReleaseRequest gives a bridge's transfers in doubt back to their queues.
type ReleaseRequest struct {
	Bridge string `json:"bridge"`
	// Forget also drops the durable demand, the messages that wait for it and
	// the receipts: the other broker is gone for good.
	Forget bool `json:"forget,omitempty"`
}

// Released is the answer to a ReleaseRequest.
type Released struct {
	Transfers int64 `json:"transfers"`
}

// Verdict says what a bridge does with the messages of one destination.
type Verdict string

// The verdicts of a Route.
const (
	VerdictForwarding  Verdict = "forwarding"
	VerdictNoDemand    Verdict = "no_demand"
	VerdictExcluded    Verdict = "excluded"     // by excludedDestinations
	VerdictNotIncluded Verdict = "not_included" // by the included lists, or staticBridge
	VerdictBeyondTTL   Verdict = "beyond_ttl"
	VerdictRemoteFull  Verdict = "remote_full"
	VerdictLinkDown    Verdict = "link_down"
)

// Route is one bridge's verdict on one destination.
type Route struct {
	Bridge    string  `json:"bridge"`
	Connector string  `json:"connector"`
	Remote    string  `json:"remote"` // the other broker's name, or else its address
	Verdict   Verdict `json:"verdict"`
	Hops      int     `json:"hops,omitempty"` // to the nearest consumer
	TTL       int     `json:"ttl,omitempty"`  // the limit that Hops exceeds
	InDoubt   int64   `json:"inDoubt,omitempty"`
	Selector  string  `json:"selector,omitempty"` // of the demand; empty if it wants everything
}

// Network is every broker that a node knows of, through gossip and through
// bridges at any distance.
type Network struct {
	Self  string `json:"self"` // the Site.ID of the answering node's broker
	Sites []Site `json:"sites"`
}

// Site is one broker of a Network.
type Site struct {
	ID        string   `json:"id"`
	Broker    string   `json:"broker"`
	Provider  string   `json:"provider"`
	Nodes     []Node   `json:"nodes"`
	Bridges   []Bridge `json:"bridges"`  // without their demand
	Reported  bool     `json:"reported"` // its master has said this; otherwise lag, depth and clients are unknown
	Depth     int64    `json:"depth"`
	Clients   int      `json:"clients"`
	AgeMillis int64    `json:"ageMillis"` // how long ago that broker said all this
}

// The kinds of a VirtualDestination, named as in the configuration.
const (
	VirtualTopic   = "virtualTopic"
	CompositeQueue = "compositeQueue"
	CompositeTopic = "compositeTopic"
)

// VirtualDestination is a virtual topic or a composite destination.
type VirtualDestination struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Runtime is true in a listing for what was added through the API, and
	// false for what the configuration declares.
	Runtime bool `json:"runtime"`
	// Dormant says in a listing why it is not in force, if it is not.
	Dormant string `json:"dormant,omitempty"`

	ForwardTo   []Forward `json:"forwardTo,omitempty"`
	ForwardOnly *bool     `json:"forwardOnly,omitempty"` // true when absent

	Prefix        string `json:"prefix,omitempty"`
	Postfix       string `json:"postfix,omitempty"`
	SelectorAware bool   `json:"selectorAware,omitempty"`
	Local         bool   `json:"local,omitempty"` // leave out messages that came over a bridge
}

// Forward is one target of a composite destination.
type Forward struct {
	Destination string `json:"destination"`
	Selector    string `json:"selector,omitempty"`
}
