package openwire

import "strings"

// cache mirrors the table that one direction of a connection shares with the
// peer. The writer alone decides what goes in which slot. It grows with use.
type cache struct {
	slots []Object
	names [8]string // reading: the last name seen, by kind

	index  map[Object]int // writing: the slot of each cached object
	recent [sites]int     // writing: the slot that each site used last
	next   int            // writing: the slot to fill next
}

const (
	// noSlot tells the reader not to cache what follows.
	noSlot = 0xFFFF
	// minUsefulCache keeps a transaction ID and the connection ID inside it
	// from sharing a slot, which the two sides would fill in opposite orders.
	minUsefulCache = 2
	// maxWrittenSlots bounds the writer's memory, whatever the peer allows.
	maxWrittenSlots = 1024
)

func (c *coder) readCached(o *Object) {
	fresh, slot := c.flag(false), c.short(0)
	table := &c.cache
	switch {
	case c.err != nil:
	case !fresh && slot < len(table.slots):
		*o = table.slots[slot]
	case !fresh:
		c.fail("it refers to cache slot %d, which was never filled", slot)
	case slot == noSlot:
		c.plainObject(o)
	case slot >= c.CacheSize:
		c.fail("it fills cache slot %d, but the agreed size is %d", slot, c.CacheSize)
	default:
		c.plainObject(o)
		for len(table.slots) <= slot {
			table.slots = append(table.slots, Object{})
		}
		table.slots[slot] = *o
	}
}

func (c *coder) writeCached(o *Object, at site) {
	table := &c.cache
	slot := table.recent[at]
	cached := slot < len(table.slots) && table.slots[slot] == *o
	if !cached {
		slot, cached = table.index[*o]
	}
	if !cached && c.CacheSize < minUsefulCache {
		slot = noSlot
	} else if !cached {
		slot = table.add(*o, min(c.CacheSize, maxWrittenSlots))
	}
	table.recent[at] = slot
	c.flag(!cached)
	c.short(slot)
	if !cached {
		c.plainObject(o)
	}
}

// add replaces the oldest entry once the table is full.
func (t *cache) add(o Object, size int) int {
	// The strings may be views that would keep a whole stored message alive.
	kept := Object{Kind: o.Kind, Name: strings.Clone(o.Name), Session: o.Session, Value: o.Value, Branch: strings.Clone(o.Branch)}
	slot := t.next
	t.next = (slot + 1) % size
	if slot == len(t.slots) {
		t.slots = append(t.slots, kept)
	} else {
		delete(t.index, t.slots[slot])
		t.slots[slot] = kept
	}
	if t.index == nil {
		t.index = map[Object]int{}
	}
	t.index[kept] = slot
	return slot
}
