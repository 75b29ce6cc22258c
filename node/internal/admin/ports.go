package admin

import (
	"context"
	"crypto/x509"
	"io"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/raftstore"
)

// This file declares what the admin port needs from the rest of a node. Any
// method may be called from any goroutine, and returns slices that are the
// caller's to change. An error made by adminapi.Errorf chooses its HTTP status;
// any other is an internal error.

// Cluster is this node's view of its Raft group and of the gossip pool.
type Cluster interface {
	// Local describes the group without using the network. The master's
	// AdminURL is where a slave sends the command line.
	Local() adminapi.Cluster
	// Status is like Local, but may ask the master.
	Status(ctx context.Context) adminapi.Cluster
	Stats() raftstore.Stats
	// Pool lists the other brokers that gossip knows, with their nodes.
	Pool() []adminapi.Site

	Transfer(ctx context.Context, node string) error
	Add(ctx context.Context, node string) error
	Remove(ctx context.Context, node string) error
}

// Gate knows the administrators. Its answers may change at a reload.
type Gate interface {
	// Required reports whether the configuration demands credentials. Beyond
	// loopback the port demands them regardless.
	Required() bool
	// Admit returns the user's name, or an error with CodeUnauthenticated or
	// CodeForbidden. chain is the verified client certificate chain, or nil.
	Admit(user, password string, chain []*x509.Certificate) (string, error)
}

// BackupFunc writes a consistent copy of the store. It is called on the master.
type BackupFunc func(ctx context.Context, w io.Writer) error

// ReloadFunc reads this node's configuration file again.
type ReloadFunc func(ctx context.Context) (adminapi.Reload, error)

// Term is what exists only while this node is master.
type Term struct {
	Broker    *broker.Broker
	Bridges   Bridges
	Virtual   Virtual
	Listeners []adminapi.Listener
}

// Bridges is the broker's network connectors.
type Bridges interface {
	Bridges() []adminapi.Bridge
	// Routes gives each bridge's verdict on a destination.
	Routes(ctx context.Context, d message.Destination) []adminapi.Route
	// Release returns a bridge's transfers in doubt to their queues; with
	// forget it also drops all that is kept for the other broker.
	Release(ctx context.Context, id string, forget bool) (int64, error)
}

// Virtual is the broker's virtual destinations.
type Virtual interface {
	List() []adminapi.VirtualDestination
	Add(ctx context.Context, v adminapi.VirtualDestination) error
	Remove(ctx context.Context, kind, name string) error
}
