package membership

import (
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

// currentTermKey is where Raft keeps its term in the stable store.
var currentTermKey = []byte("CurrentTerm")

// maxSuperseded bounds how many former groups a recovered broker remembers.
const maxSuperseded = 8

// prepare brings the identity and the log into agreement before Raft starts.
// Every step can be repeated after a crash.
func prepare(cfg Config, ids *identityStore, stores Stores) error {
	last, err := lastEntry(stores)
	if err != nil {
		return err
	}
	alone := cfg.Listen == "" || cfg.Discovery == nil
	switch id := ids.get(); {
	case id.Server == "":
		err = ids.set(func(id *identity) {
			*id = identity{Broker: cfg.Broker, Server: newServerID(cfg.Node, cfg.Witness)}
			if last.index > 0 { // a restored backup
				id.Group, id.Forced = newGroupID(), true
			}
		})
	case last.index == 0 && id.Group != "" && id.Founders == nil && !id.Forced:
		// The old ID may have promised entries that are gone now. Were it to
		// vote again, a stale node could be elected.
		if alone || (id.Admitted && !id.hasPeers()) {
			return fmt.Errorf("%s has an identity but no log, and no other node to be rebuilt from: "+
				"restore a backup, or empty the directory to begin a new broker", cfg.Dir)
		}
		err = ids.set(func(id *identity) { id.Server, id.Admitted = newServerID(cfg.Node, cfg.Witness), false })
	}
	if err != nil {
		return err
	}
	if alone && ids.get().Group == "" {
		err := ids.set(func(id *identity) {
			id.Group, id.Founders, id.Proposal = newGroupID(), []raft.ServerID{id.Server}, nil
		})
		if err != nil {
			return err
		}
	}

	switch id := ids.get(); {
	case id.Forced:
		term, _ := stores.Stable.GetUint64(currentTermKey) // absent in a restored backup
		err = appendRoster(stores, position{last.index + 1, max(term, last.term) + 1}, rosterOf(id.Server))
	case id.Founders == nil:
		return nil
	case last.index == 0:
		err = appendRoster(stores, position{1, 1}, rosterOf(id.Founders...))
	}
	if err != nil {
		return fmt.Errorf("write the group's members to the log: %w", err)
	}
	return ids.set(func(id *identity) { id.Founders, id.Forced, id.Admitted = nil, false, true })
}

type position struct{ index, term uint64 }

// lastEntry is the end of the log, or the newest snapshot if that is later.
func lastEntry(stores Stores) (position, error) {
	var last position
	snapshots, err := stores.Snapshots.List()
	if err != nil {
		return last, fmt.Errorf("list snapshots: %w", err)
	}
	if len(snapshots) > 0 {
		last = position{snapshots[0].Index, snapshots[0].Term}
	}
	index, err := stores.Logs.LastIndex()
	if err != nil || index <= last.index {
		return last, err
	}
	var entry raft.Log
	if err := stores.Logs.GetLog(index, &entry); err != nil {
		return last, fmt.Errorf("read the log's last entry: %w", err)
	}
	return position{entry.Index, entry.Term}, nil
}

// appendRoster writes a configuration entry. raft.RecoverCluster would do as
// well, but it copies the whole store through a snapshot.
func appendRoster(stores Stores, at position, members roster) error {
	first, err := stores.Logs.FirstIndex()
	if err != nil {
		return err
	}
	last, err := stores.Logs.LastIndex()
	if err != nil {
		return err
	}
	if last > 0 && last+1 < at.index { // the log ends before the snapshot, and may have no gap
		if err := stores.Logs.DeleteRange(first, last); err != nil {
			return err
		}
	}
	if err := stores.Stable.SetUint64(currentTermKey, at.term); err != nil {
		return err
	}
	return stores.Logs.StoreLog(&raft.Log{
		Index: at.index, Term: at.term, Type: raft.LogConfiguration,
		Data: raft.EncodeConfiguration(raft.Configuration{Servers: members}),
	})
}

// Survivor describes a stopped node that could be forced into service.
type Survivor struct {
	Broker, Node, GroupID string
	// Peers are the names of the other nodes that it knew.
	Peers []string
}

// Inspect describes the directory's node, or says why it cannot be recovered.
func Inspect(files vfs.FS, dir string) (Survivor, error) {
	ids, err := openIdentity(files, dir)
	if err != nil {
		return Survivor{}, err
	}
	id := ids.get()
	switch {
	case id.Group == "" || !id.Admitted:
		return Survivor{}, fmt.Errorf("%w: %s has never been a member of a broker; give --data the directory of a node that was", ErrRefused, dir)
	case isWitness(id.Server):
		return Survivor{}, fmt.Errorf("%w: %s belongs to a witness, and holds no messages; recover a node that stores them", ErrRefused, dir)
	}
	s := Survivor{Broker: id.Broker, Node: firstName(id.Server), GroupID: id.Group}
	for _, peer := range id.Peers {
		s.Peers = append(s.Peers, peer.Node)
	}
	slices.Sort(s.Peers)
	s.Peers = slices.Compact(s.Peers)
	return s, nil
}

// Recover makes the directory's node, from its next start, the only voter of a
// broker with a new identity. The caller holds the directory's lock.
func Recover(files vfs.FS, dir string) error {
	survivor, err := Inspect(files, dir)
	if err != nil {
		return err
	}
	ids, err := openIdentity(files, dir)
	if err != nil {
		return err
	}
	return ids.set(func(id *identity) {
		former := append([]string{id.Group}, id.Supersedes...)
		*id = identity{
			Broker: id.Broker, Server: newServerID(survivor.Node, false), Group: newGroupID(),
			Forced: true, Admitted: true, Supersedes: former[:min(len(former), maxSuperseded)],
		}
	})
}
