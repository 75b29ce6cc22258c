package adminapi

import "time"

// The roles of a Node.
const (
	RoleMaster   = "master"
	RoleSlave    = "slave"
	RoleWitness  = "witness"
	RoleStandby  = "standby"  // it receives the log and has no vote
	RoleOutsider = "outsider" // it is not a member, either yet or any more
)

// Status is what one node says of itself. Every node answers it.
type Status struct {
	Version string    `json:"version"`
	Node    string    `json:"node"`
	Role    string    `json:"role"`
	Ready   bool      `json:"ready"` // it is the master and serves clients
	Started time.Time `json:"started"`
	Cluster Cluster   `json:"cluster"`
	Store   Store     `json:"store"`
	// Listeners and Totals are present only when Ready.
	Listeners []Listener `json:"listeners,omitempty"`
	Totals    *Totals    `json:"totals,omitempty"`
}

// Listener is an open transport connector.
type Listener struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// Totals sums a broker's destinations, advisory topics left out, and its clients.
type Totals struct {
	Queues      int   `json:"queues"`
	Topics      int   `json:"topics"`
	Connections int   `json:"connections"`
	Consumers   int   `json:"consumers"`
	Depth       int64 `json:"depth"`
	Enqueued    int64 `json:"enqueued"`
	Dequeued    int64 `json:"dequeued"`
	Scheduled   int64 `json:"scheduled"`
	PreparedXA  int   `json:"preparedXA"`
	Memory      Usage `json:"memory"`
	Store       Usage `json:"store"`
	Temp        Usage `json:"temp"`
	// EnqueueRate and DequeueRate are messages a second over the last few seconds.
	EnqueueRate float64 `json:"enqueueRate"`
	DequeueRate float64 `json:"dequeueRate"`
}

// Usage is bytes used against a limit; a limit of 0 is none.
type Usage struct {
	Used  int64 `json:"used"`
	Limit int64 `json:"limit"`
}

// Store describes one node's data directory.
type Store struct {
	DiskBytes int64 `json:"diskBytes"` // all that the directory holds
	LiveBytes int64 `json:"liveBytes"` // the bodies of stored messages
	FreeBytes int64 `json:"freeBytes"` // left on the volume
	Full      bool  `json:"full"`      // persistent sends are held or refused for lack of disk
}

// Cluster is the group of nodes that form one broker, as one node sees it.
// Only the master knows each node's lag.
type Cluster struct {
	Broker       string   `json:"broker"`
	ID           string   `json:"id"`               // the broker's identity; empty until the group has formed
	Master       string   `json:"master,omitempty"` // a node's name; empty during an election
	Term         uint64   `json:"term"`
	CommitIndex  uint64   `json:"commitIndex"`
	AppliedIndex uint64   `json:"appliedIndex"`
	Nodes        []Node   `json:"nodes"`
	Warnings     []string `json:"warnings,omitempty"` // such as "the broker has one copy of its data"
}

// Node is one member of a Cluster.
type Node struct {
	Name      string `json:"name"`
	ID        string `json:"id,omitempty"` // its Raft server ID
	Role      string `json:"role"`
	Voter     bool   `json:"voter"`
	Reachable bool   `json:"reachable"`
	Lag       uint64 `json:"lag"` // log entries behind the master
	Raft      string `json:"raft,omitempty"`
	AdminURL  string `json:"adminUrl,omitempty"`
}

// NodeRequest names the node of a transfer, an addition or a removal.
type NodeRequest struct {
	// Node is a node's name. A transfer may leave it empty for the best slave.
	Node string `json:"node"`
}

// Reload is the outcome of reading the configuration file again.
type Reload struct {
	Applied      []string `json:"applied"`      // the sections that changed and are now in force
	NeedsRestart []string `json:"needsRestart"` // the settings that changed and wait for a restart
	Notices      []string `json:"notices"`
}
