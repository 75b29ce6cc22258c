package openwire

import "github.com/skeinmq/skein/proto/message"

// ObjectKind says what an Object names. Its numbers are those on the wire.
type ObjectKind byte

// The kinds of Object. The zero kind is Java's null.
const (
	KindQueue      ObjectKind = 100
	KindTopic      ObjectKind = 101
	KindTempQueue  ObjectKind = 102
	KindTempTopic  ObjectKind = 103
	KindLocalTx    ObjectKind = 111
	KindXATx       ObjectKind = 112
	KindConnection ObjectKind = 120
	KindSession    ObjectKind = 121
	KindConsumer   ObjectKind = 122
	KindProducer   ObjectKind = 123
	KindBroker     ObjectKind = 124
)

// Object is one of the small values that OpenWire may cache: a destination, or
// the ID of a connection, session, producer, consumer, broker or transaction.
// It is comparable.
type Object struct {
	Kind    ObjectKind
	Name    string // the destination's name, the broker's or connection's ID, or XA's global ID
	Session int64
	Value   int64  // the producer's, consumer's or local transaction's number, or XA's format
	Branch  string // XA's branch qualifier
}

// ConsumerObject returns the Object that names a consumer.
func ConsumerObject(id message.ConsumerID) Object {
	if id == (message.ConsumerID{}) {
		return Object{}
	}
	return Object{Kind: KindConsumer, Name: id.Connection, Session: id.Session, Value: id.Value}
}

// ProducerObject returns the Object that names a producer.
func ProducerObject(id message.ProducerID) Object {
	if id == (message.ProducerID{}) {
		return Object{}
	}
	return Object{Kind: KindProducer, Name: id.Connection, Session: id.Session, Value: id.Value}
}

// Consumer returns the ID in an Object of KindConsumer.
func (o Object) Consumer() message.ConsumerID {
	return message.ConsumerID{Connection: o.Name, Session: o.Session, Value: o.Value}
}

// Producer returns the ID in an Object of KindProducer.
func (o Object) Producer() message.ProducerID {
	return message.ProducerID{Connection: o.Name, Session: o.Session, Value: o.Value}
}

// A site is a field that holds an Object. Each cached site remembers its last
// value, which the next frame usually repeats.
type site uint8

const (
	siteOther site = iota
	siteConsumer
	siteProducer
	siteDestination
	siteMessageDestination
	siteOriginalDestination
	siteTransaction
	siteAbsent // fields that Skein always writes as null
	sites
	nested = sites // a field that the protocol never caches
)

// object codes a field that may hold any kind from low to high, or null.
func (c *coder) object(o *Object, at site, low, high ObjectKind) {
	switch {
	case at == nested || c.CacheSize == 0:
		c.plainObject(o)
	case c.reading:
		c.readCached(o)
	default:
		c.writeCached(o, at)
	}
	if c.reading && o.Kind != 0 && (o.Kind < low || o.Kind > high) {
		c.fail("a field holds a structure of type %d where one of type %d belongs", o.Kind, low)
		*o = Object{}
	}
}

func (c *coder) plainObject(o *Object) {
	if !c.flag(o.Kind != 0) {
		return
	}
	c.byte((*byte)(&o.Kind))
	switch o.Kind {
	case KindQueue, KindTopic, KindTempQueue, KindTempTopic, KindConnection, KindBroker:
		c.name(o)
	case KindSession:
		c.name(o)
		c.int64(&o.Session)
	case KindConsumer:
		c.name(o)
		c.int64(&o.Session)
		c.int64(&o.Value)
	case KindProducer:
		c.name(o)
		c.int64(&o.Value)
		c.int64(&o.Session)
	case KindLocalTx:
		c.int64(&o.Value)
		if c.enter() {
			c.named(&o.Name, KindConnection, siteOther)
			c.depth--
		}
	case KindXATx:
		format := int32(o.Value)
		c.int32(&format)
		global, branch := c.view([]byte(o.Name)), c.view([]byte(o.Branch))
		if c.reading {
			o.Value, o.Name, o.Branch = int64(format), string(global), string(branch)
		}
	default:
		c.fail("a field holds a structure of type %d where an ID or a destination belongs", o.Kind)
	}
}

// name reuses the last name read for the kind, so that a peer with its cache
// off costs no allocation for each message either.
func (c *coder) name(o *Object) {
	if !c.reading {
		c.writeString(o.Name)
		return
	}
	raw, last := c.readString(), &c.cache.names[o.Kind%8]
	if string(raw) != *last {
		*last = message.DecodeUTF(raw)
	}
	o.Name = *last
}

// named codes an ID that is only a string.
func (c *coder) named(v *string, kind ObjectKind, at site) {
	var o Object
	if *v != "" {
		o = Object{Kind: kind, Name: *v}
	}
	if c.object(&o, at, kind, kind); c.reading {
		*v = o.Name
	}
}

func (c *coder) destination(v *message.Destination, at site) {
	var o Object
	if !v.IsZero() {
		o = Object{Kind: KindQueue + ObjectKind(v.Kind-message.Queue), Name: v.Name}
	}
	if c.object(&o, at, KindQueue, KindTempTopic); c.reading && o.Kind != 0 {
		*v = message.Destination{Kind: message.Queue + message.Kind(o.Kind-KindQueue), Name: o.Name}
	}
}

func (c *coder) consumerID(v *message.ConsumerID, at site) {
	o := ConsumerObject(*v)
	if c.object(&o, at, KindConsumer, KindConsumer); c.reading {
		*v = o.Consumer()
	}
}

func (c *coder) producerID(v *message.ProducerID, at site) {
	o := ProducerObject(*v)
	if c.object(&o, at, KindProducer, KindProducer); c.reading {
		*v = o.Producer()
	}
}

func (c *coder) transaction(o *Object) { c.object(o, siteTransaction, KindLocalTx, KindXATx) }

func (c *coder) skipObject(low, high ObjectKind) { c.object(&Object{}, siteAbsent, low, high) }

func (c *coder) brokerPath(v *[]string) {
	if !c.flag(len(*v) > 0) {
		return
	}
	// This is list written out: through a func value, v would escape to the heap.
	count := c.short(min(len(*v), maxPath))
	if count > maxPath {
		c.fail("a broker path has %d entries, more than the %d allowed", count, maxPath)
	}
	for i := 0; i < count && c.err == nil; i++ {
		if c.reading {
			*v = append(*v, "")
		}
		c.named(&(*v)[i], KindBroker, nested)
	}
}

// maxPath is far beyond any network's TTL.
const maxPath = 1024
