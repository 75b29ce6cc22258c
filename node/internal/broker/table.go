package broker

import (
	"hash/maphash"
	"sync"
)

// table is a map in shards, so that lookups of different keys seldom share a lock.
type table[K comparable, V any] struct {
	shards [64]struct {
		mu    sync.RWMutex
		items map[K]V
	}
}

var tableSeed = maphash.MakeSeed()

func (t *table[K, V]) shard(key K) int {
	return int(maphash.Comparable(tableSeed, key) % uint64(len(t.shards)))
}

func (t *table[K, V]) get(key K) V {
	s := &t.shards[t.shard(key)]
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.items[key]
}

func (t *table[K, V]) put(key K, value V) {
	s := &t.shards[t.shard(key)]
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.items == nil {
		s.items = map[K]V{}
	}
	s.items[key] = value
}

func (t *table[K, V]) remove(key K) {
	s := &t.shards[t.shard(key)]
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.items, key)
}
