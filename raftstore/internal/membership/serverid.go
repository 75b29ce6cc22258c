package membership

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/hashicorp/raft"
)

// A server ID is "name#random", and "name#random#witness" for a witness. The
// role is part of the ID so that Raft's configuration alone says who may serve.
const (
	idSeparator   = "#"
	witnessSuffix = idSeparator + "witness"
)

func newServerID(node string, witness bool) raft.ServerID {
	id := node + idSeparator + randomHex(6)
	if witness {
		id += witnessSuffix
	}
	return raft.ServerID(id)
}

func newGroupID() string { return randomHex(12) }

func randomHex(bytes int) string {
	b := make([]byte, bytes)
	_, _ = rand.Read(b) // documented never to fail
	return hex.EncodeToString(b)
}

func isWitness(id raft.ServerID) bool { return strings.HasSuffix(string(id), witnessSuffix) }

// firstName is the name that the node had when it took this ID.
func firstName(id raft.ServerID) string {
	name, _, _ := strings.Cut(string(id), idSeparator)
	return name
}

// addressOf is a server's address as Raft knows it: its ID, which never
// changes. Raft v1.7.3 has a data race when an address changes, and changing
// one would need a majority that may itself have moved.
func addressOf(id raft.ServerID) raft.ServerAddress { return raft.ServerAddress(id) }

// roster is a Raft configuration.
type roster []raft.Server

func rosterOf(voters ...raft.ServerID) roster {
	r := make(roster, len(voters))
	for i, id := range voters {
		r[i] = raft.Server{Suffrage: raft.Voter, ID: id, Address: addressOf(id)}
	}
	return r
}

func (r roster) has(id raft.ServerID) bool {
	return slices.ContainsFunc(r, func(s raft.Server) bool { return s.ID == id })
}

func (r roster) hasVoter(id raft.ServerID) bool {
	return slices.ContainsFunc(r, func(s raft.Server) bool { return s.ID == id && s.Suffrage == raft.Voter })
}

func (r roster) voters() []raft.ServerID {
	var ids []raft.ServerID
	for _, s := range r {
		if s.Suffrage == raft.Voter {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

// storingVoters are the voters that are not witnesses.
func (r roster) storingVoters() []raft.ServerID { return slices.DeleteFunc(r.voters(), isWitness) }

func (r roster) onlyVoterIs(id raft.ServerID) bool { return r.hasVoter(id) && len(r.voters()) == 1 }
