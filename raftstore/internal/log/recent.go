package log

import "github.com/hashicorp/raft"

const (
	recentEntries = 128
	recentBytes   = 4 << 20
)

// recent holds the newest entries, which a master reads to replicate them and a
// slave to apply them. It shares their data, which Raft never changes.
type recent struct {
	ring        [recentEntries]raft.Log
	first, next uint64
	bytes       int
}

func (r *recent) add(entry *raft.Log) {
	if entry.Index != r.next {
		*r = recent{first: entry.Index, next: entry.Index}
	}
	for r.first < r.next && (r.next-r.first == recentEntries || r.bytes+len(entry.Data) > recentBytes) {
		oldest := &r.ring[r.first%recentEntries]
		r.bytes -= len(oldest.Data)
		*oldest = raft.Log{}
		r.first++
	}
	r.ring[r.next%recentEntries] = *entry
	r.bytes += len(entry.Data)
	r.next++
}

func (r *recent) get(index uint64, out *raft.Log) bool {
	if index < r.first || index >= r.next {
		return false
	}
	*out = r.ring[index%recentEntries]
	return true
}
