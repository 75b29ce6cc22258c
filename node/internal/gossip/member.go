package gossip

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"

	"github.com/hashicorp/memberlist"
)

// Member is what a node says of itself. The JSON names are short because
// memberlist carries only 512 bytes for a node.
type Member struct {
	Node   string `json:"n"`
	Broker string `json:"b"`
	// GroupID is the broker's identity, and is empty until the node has one.
	GroupID     string   `json:"g,omitempty"`
	RaftAddress string   `json:"r,omitempty"`
	AdminURL    string   `json:"a,omitempty"`
	ClientURLs  []string `json:"c,omitempty"`
	Master      bool     `json:"m,omitempty"`
	// Since is when the node started or last became master, in Unix milliseconds.
	// It only orders claims that contradict each other.
	Since int64 `json:"t"`
	// Address is its gossip address.
	Address string `json:"-"`
}

// Broker is a group of nodes with one identity.
type Broker struct {
	ID, Name string
	// URLs are the client URLs of its live nodes, the master's first.
	URLs      []string
	HasMaster bool
}

const (
	plainMeta    = 'j'
	deflatedMeta = 'z'
	maxPlainMeta = 16 << 10
)

// encode fits a member into memberlist's limit: by compressing it, as long host
// names repeat, and then by leaving out the last client URLs.
func (m Member) encode() ([]byte, error) {
	for {
		plain, err := json.Marshal(m)
		if err != nil {
			return nil, err
		}
		if len(plain) < memberlist.MetaMaxSize {
			return append([]byte{plainMeta}, plain...), nil
		}
		packed := bytes.NewBuffer([]byte{deflatedMeta})
		w, err := flate.NewWriter(packed, flate.BestCompression)
		if err != nil {
			return nil, err
		}
		if _, err := w.Write(plain); errors.Join(err, w.Close()) == nil && packed.Len() <= memberlist.MetaMaxSize && len(plain) < maxPlainMeta {
			return packed.Bytes(), nil
		}
		if len(m.ClientURLs) == 0 {
			return nil, fmt.Errorf("this node's names and addresses do not fit into gossip's %d bytes; shorten --node or brokerName", memberlist.MetaMaxSize)
		}
		m.ClientURLs = m.ClientURLs[:len(m.ClientURLs)-1]
	}
}

func decodeMember(meta []byte) (Member, error) {
	var m Member
	if len(meta) == 0 || (meta[0] != plainMeta && meta[0] != deflatedMeta) {
		return m, errors.New("it is not a Skein node")
	}
	var text io.Reader = bytes.NewReader(meta[1:])
	if meta[0] == deflatedMeta {
		text = io.LimitReader(flate.NewReader(text), maxPlainMeta)
	}
	err := json.NewDecoder(text).Decode(&m)
	return m, err
}

// withHost replaces a wildcard host, which nobody can dial.
func withHost(raw, host string) string {
	u, err := url.Parse(raw)
	if err != nil || u.Port() == "" || !isWildcard(u.Hostname()) {
		return raw
	}
	u.Host = net.JoinHostPort(host, u.Port())
	return u.String()
}

// newest keeps one member of each name, sorted by name. For a few seconds after
// a node has moved, its former self is still thought alive.
func newest(members []Member) []Member {
	slices.SortFunc(members, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(b.Since, a.Since), cmp.Compare(a.Address, b.Address))
	})
	return slices.CompactFunc(members, func(a, b Member) bool { return a.Node == b.Node })
}

// brokersOf groups members by identity, and leaves out the broker of self. A
// master that died is thought alive for a while, so the latest claim is first.
func brokersOf(members []Member, self Member) []Broker {
	rank := func(m Member) int64 {
		if m.Master {
			return m.Since
		}
		return 0
	}
	slices.SortFunc(members, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Broker, b.Broker), cmp.Compare(a.GroupID, b.GroupID), cmp.Compare(rank(b), rank(a)),
			cmp.Compare(a.Node, b.Node), cmp.Compare(a.Address, b.Address))
	})
	var brokers []Broker
	for _, m := range members {
		if m.GroupID == "" || m.GroupID == self.GroupID || m.Address == self.Address {
			continue
		}
		if len(brokers) == 0 || brokers[len(brokers)-1].ID != m.GroupID {
			brokers = append(brokers, Broker{ID: m.GroupID, Name: m.Broker, HasMaster: m.Master})
		}
		b := &brokers[len(brokers)-1]
		for _, u := range m.ClientURLs {
			if !slices.Contains(b.URLs, u) {
				b.URLs = append(b.URLs, u)
			}
		}
	}
	return brokers
}
