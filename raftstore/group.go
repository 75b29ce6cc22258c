package raftstore

import (
	"context"

	"github.com/skeinmq/skein/raftstore/internal/membership"
)

type (
	// GroupOptions place a node in its broker. The zero value is a lone node
	// that opens no socket.
	GroupOptions = membership.Options
	// GroupTLS names the PEM files that secure Raft's connections.
	GroupTLS = membership.TLSFiles
	// Discovery tells a node where the other nodes of its broker may be.
	Discovery = membership.Discovery
	// ClusterStatus describes a broker's nodes.
	ClusterStatus = membership.Status
	// ClusterMember is one node in a [ClusterStatus].
	ClusterMember = membership.Member
	// Role is what a node does for its broker.
	Role = membership.Role
	// Survivor describes a stopped node that could be forced into service.
	Survivor = membership.Survivor
)

// The roles. A standby receives the log and has no vote; an outsider is not a
// member, either yet or any more.
const (
	RoleMaster   = membership.RoleMaster
	RoleSlave    = membership.RoleSlave
	RoleWitness  = membership.RoleWitness
	RoleStandby  = membership.RoleStandby
	RoleOutsider = membership.RoleOutsider
)

// DefaultElectionTimeout is how long slaves wait for a silent master.
const DefaultElectionTimeout = membership.DefaultTimeout

var (
	// ErrNoMaster means that no master could be reached.
	ErrNoMaster = membership.ErrNoMaster
	// ErrUnknownNode means that no node has the given name.
	ErrUnknownNode = membership.ErrUnknownNode
	// ErrRefused means that a change would harm the broker, or cannot be made now.
	ErrRefused = membership.ErrRefused
	// ErrForeignData means that the data directory belongs to another broker.
	ErrForeignData = membership.ErrForeignData
)

// Cluster shows and changes the nodes of a broker. It works on any of them, by
// passing requests to the master.
type Cluster struct{ group *membership.Group }

// GroupID is the broker's identity. It is empty until the broker has formed,
// which is before its first term.
func (c *Cluster) GroupID() string { return c.group.GroupID() }

// Status returns the master's view if it can be had, and else this node's.
func (c *Cluster) Status(ctx context.Context) ClusterStatus { return c.group.Status(ctx) }

// Local returns this node's view, without using the network.
func (c *Cluster) Local() ClusterStatus { return c.group.Local() }

// Transfer makes node the master, or the best placed slave if node is empty.
func (c *Cluster) Transfer(ctx context.Context, node string) error {
	return c.group.Transfer(ctx, node)
}

// Add makes a running node a voter, and returns when it is one.
func (c *Cluster) Add(ctx context.Context, node string) error { return c.group.Add(ctx, node) }

// Remove takes a node out of the broker. A master hands over first.
func (c *Cluster) Remove(ctx context.Context, node string) error { return c.group.Remove(ctx, node) }

// HandOver passes leadership on before a stop. On any node but a master with a
// slave it does nothing.
func (c *Cluster) HandOver(ctx context.Context) error { return c.group.HandOver(ctx) }
