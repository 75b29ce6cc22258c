package membership

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

// IdentityFile is the name of this package's one file in the data directory.
const IdentityFile = "identity.json"

// identity is who a node is, and whom it knows.
type identity struct {
	Broker string        `json:"broker"`
	Server raft.ServerID `json:"server"`
	Group  string        `json:"group,omitempty"`
	// Proposal is the one proposal that a node without a group has accepted.
	Proposal *proposal `json:"proposal,omitempty"`
	// Founders is set from the moment that a group is decided until its first
	// configuration is in the log. The node takes no part in Raft meanwhile.
	Founders []raft.ServerID `json:"founders,omitempty"`
	// Forced asks the next start to make this node the only voter.
	Forced bool `json:"forced,omitempty"`
	// Admitted is set once the node has been a member. If it is not one later,
	// it was removed, and does not apply again by itself.
	Admitted bool `json:"admitted,omitempty"`
	// Supersedes lists the groups that this one was recovered from.
	Supersedes []string `json:"supersedes,omitempty"`
	// Peers is the address book.
	Peers map[raft.ServerID]contact `json:"peers,omitempty"`
}

// contact is the name and the address that a server last gave.
type contact struct {
	Node    string `json:"node"`
	Address string `json:"address"`
}

type sealedIdentity struct {
	Checksum uint32          `json:"crc32"`
	Identity json.RawMessage `json:"identity"`
}

// identityStore keeps an identity on disk. A change is visible only once it is
// synced, and readers never wait for the disk.
type identityStore struct {
	fs  vfs.FS
	dir string

	writing sync.Mutex // held across a write
	mu      sync.Mutex
	current identity // its maps and slices are never changed in place
}

// openIdentity reads the identity, which has no Server if there is none yet.
func openIdentity(files vfs.FS, dir string) (*identityStore, error) {
	s := &identityStore{fs: files, dir: dir}
	path := files.PathJoin(dir, IdentityFile)
	f, err := files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	var sealed sealedIdentity
	var compact bytes.Buffer
	if json.Unmarshal(data, &sealed) != nil || json.Compact(&compact, sealed.Identity) != nil ||
		crc32.ChecksumIEEE(compact.Bytes()) != sealed.Checksum || json.Unmarshal(sealed.Identity, &s.current) != nil {
		return nil, fmt.Errorf("%s is damaged: if the broker has other nodes, empty the directory and this node is rebuilt from them; "+
			"if not, delete that file and the broker takes a new identity", path)
	}
	return s, nil
}

func (s *identityStore) get() identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// update makes change durable, unless it returns an error.
func (s *identityStore) update(change func(*identity) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	next := s.get()
	next.Peers = maps.Clone(next.Peers)
	if err := change(&next); err != nil {
		return err
	}
	if err := s.write(next); err != nil {
		return fmt.Errorf("write %s: %w", s.fs.PathJoin(s.dir, IdentityFile), err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = next
	return nil
}

// set is update for a change that cannot be refused.
func (s *identityStore) set(change func(*identity)) error {
	return s.update(func(id *identity) error { change(id); return nil })
}

func (s *identityStore) write(id identity) error {
	body, err := json.Marshal(id)
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(sealedIdentity{Checksum: crc32.ChecksumIEEE(body), Identity: body}, "", "  ")
	if err != nil {
		return err
	}
	path := s.fs.PathJoin(s.dir, IdentityFile)
	f, err := s.fs.Create(path+".new", vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err = f.Write(append(data, '\n')); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err = s.fs.Rename(path+".new", path); err != nil {
		return err
	}
	dir, err := s.fs.OpenDir(s.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// admits says whether a node with these options may run on this identity.
func (id identity) admits(o Options, dir string) error {
	switch {
	case id.Server == "":
		return nil
	case id.Broker != o.Broker:
		return fmt.Errorf("%s: %w: it holds broker %q, and this node is configured as %q; restore that brokerName, or give --data an empty directory",
			dir, ErrForeignData, id.Broker, o.Broker)
	case isWitness(id.Server) && !o.Witness:
		return fmt.Errorf("%s belongs to a witness, and holds no messages: give --witness, or give --data an empty directory", dir)
	case !isWitness(id.Server) && o.Witness:
		return fmt.Errorf("%s belongs to a node that stores messages: leave out --witness, or give --data an empty directory", dir)
	}
	return nil
}

// Check says whether the options are usable, and whether the directory may be
// used with them. It writes nothing.
func Check(files vfs.FS, dir string, o Options) error {
	o = o.withDefaults()
	if err := o.validate(); err != nil {
		return err
	}
	s, err := openIdentity(files, dir)
	if err != nil {
		return err
	}
	return s.get().admits(o, dir)
}

// HasPeers says whether the directory's node knows of another node that stores
// the broker's messages, from which it could be rebuilt.
func HasPeers(files vfs.FS, dir string) bool {
	s, err := openIdentity(files, dir)
	return err == nil && s.get().hasPeers()
}

func (id identity) hasPeers() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(id.Peers)), func(peer raft.ServerID) bool { return !isWitness(peer) })
}
