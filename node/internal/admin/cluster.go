package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/skeinmq/skein/node/internal/gossip"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/raftstore"
)

// NewCluster joins Raft's view of a broker with the addresses that gossip knows.
// pool is nil on a node that does not gossip.
func NewCluster(store *raftstore.Store, pool *gossip.Pool) Cluster { return group{store, pool} }

type group struct {
	store *raftstore.Store
	pool  *gossip.Pool
}

func (g group) Local() adminapi.Cluster { return g.describe(g.store.Cluster().Local()) }

func (g group) Status(ctx context.Context) adminapi.Cluster {
	return g.describe(g.store.Cluster().Status(ctx))
}

func (g group) Stats() raftstore.Stats { return g.store.Stats() }

func (g group) members() []gossip.Member {
	if g.pool == nil {
		return nil
	}
	return g.pool.Members()
}

func (g group) describe(status raftstore.ClusterStatus) adminapi.Cluster {
	urls := map[string]string{}
	for _, m := range g.members() {
		// A slave sends credentials on to this address, so a mere namesake's will not do.
		if m.Broker == status.Broker && m.GroupID == status.GroupID {
			urls[m.Node] = m.AdminURL
		}
	}
	return adminapi.Cluster{
		Broker: status.Broker, ID: status.GroupID, Master: status.Master, Term: status.Term,
		CommitIndex: status.CommitIndex, AppliedIndex: g.store.Stats().AppliedIndex, Warnings: status.Warnings,
		Nodes: convert(status.Members, func(m raftstore.ClusterMember) adminapi.Node {
			return adminapi.Node{
				Name: m.Node, ID: m.ID, Role: string(m.Role), Voter: m.Voter, Reachable: m.Reachable,
				Lag: m.Lag, Raft: m.Address, AdminURL: urls[m.Node],
			}
		}),
	}
}

func (g group) Pool() []adminapi.Site {
	var sites []adminapi.Site
	own := g.store.Cluster().Local()
	for _, m := range g.members() {
		if m.Broker == own.Broker && (m.GroupID == own.GroupID || m.GroupID == "") {
			continue
		}
		id := cmp.Or(m.GroupID, m.Broker)
		at := slices.IndexFunc(sites, func(s adminapi.Site) bool { return s.ID == id })
		if at < 0 {
			at, sites = len(sites), append(sites, adminapi.Site{ID: id, Broker: m.Broker})
		}
		node := adminapi.Node{Name: m.Node, Role: adminapi.RoleSlave, Reachable: true, AdminURL: m.AdminURL}
		if m.Master {
			node.Role = adminapi.RoleMaster
		}
		sites[at].Nodes = append(sites[at].Nodes, node)
	}
	return sites
}

func (g group) Transfer(ctx context.Context, node string) error {
	return coded(g.store.Cluster().Transfer(ctx, node), clusterCodes)
}

func (g group) Add(ctx context.Context, node string) error {
	return coded(g.store.Cluster().Add(ctx, node), clusterCodes)
}

func (g group) Remove(ctx context.Context, node string) error {
	return coded(g.store.Cluster().Remove(ctx, node), clusterCodes)
}

var clusterCodes = []errorCode{
	{raftstore.ErrNoMaster, adminapi.CodeUnavailable},
	{raftstore.ErrUnknownNode, adminapi.CodeNotFound},
	{raftstore.ErrRefused, adminapi.CodeConflict},
}

// errorCode is the API's code for another package's sentinel.
type errorCode struct {
	err  error
	code adminapi.Code
}

// coded gives err its code, if it wraps one of the sentinels.
func coded(err error, codes []errorCode) error {
	for _, known := range codes {
		if errors.Is(err, known.err) {
			return &adminapi.Error{Code: known.code, Message: err.Error()}
		}
	}
	return err
}
