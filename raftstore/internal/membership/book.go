package membership

import (
	"maps"
	"sync"

	"github.com/hashicorp/raft"
)

// maxContacts bounds the address book between two prunings.
const maxContacts = 8 * maxMembers

// addressBook says where servers are. It learns only from the servers
// themselves, and from their peers about those that it has never met.
type addressBook struct {
	mu       sync.Mutex
	contacts map[raft.ServerID]contact
}

func newAddressBook(saved map[raft.ServerID]contact) *addressBook {
	b := &addressBook{contacts: map[raft.ServerID]contact{}}
	maps.Copy(b.contacts, saved)
	return b
}

// learn records what a server said of itself, and reports whether it has moved.
func (b *addressBook) learn(id raft.ServerID, c contact) (moved bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old, known := b.contacts[id]
	if !known && len(b.contacts) >= maxContacts {
		return false
	}
	b.contacts[id] = c
	return known && old.Address != c.Address
}

// hear records hearsay about a server that is not yet in the book.
func (b *addressBook) hear(id raft.ServerID, c contact) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.contacts[id]; !known && c.Address != "" && len(b.contacts) < maxContacts {
		b.contacts[id] = c
	}
}

// lookup returns a contact that always has a name, and may have no address.
func (b *addressBook) lookup(id raft.ServerID) contact {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c, known := b.contacts[id]; known {
		return c
	}
	return contact{Node: firstName(id)}
}

// peers returns the contacts of the members other than self. When the book is
// half full it forgets all others.
func (b *addressBook) peers(members roster, self raft.ServerID) map[raft.ServerID]contact {
	peers := map[raft.ServerID]contact{}
	for _, s := range members {
		if s.ID != self {
			peers[s.ID] = b.lookup(s.ID)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.contacts) > maxContacts/2 {
		maps.DeleteFunc(b.contacts, func(id raft.ServerID, _ contact) bool { return id != self && !members.has(id) })
	}
	return peers
}
