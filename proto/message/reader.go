package message

import (
	"encoding/binary"
	"encoding/json"
)

// reader takes the fields that Append wrote. After a failure it returns zero values,
// so that the caller checks once, at the end.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) fail() { r.rest, r.failed = nil, true }

func (r *reader) uint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) int() int64 {
	n := r.uint()
	return int64(n>>1) ^ -int64(n&1)
}

func (r *reader) byteUpTo(limit byte) byte {
	if len(r.rest) == 0 || r.rest[0] > limit {
		r.fail()
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

// count reads a number of items, each of which takes at least one byte.
func (r *reader) count() int {
	n := r.uint()
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) bytes() []byte {
	size := r.count()
	b := r.rest[:size:size]
	r.rest = r.rest[size:]
	return b
}

func (r *reader) string() string { return view(r.bytes()) }

func (r *reader) destination() Destination {
	return Destination{Kind(r.byteUpTo(byte(TempTopic))), r.string()}
}

func (r *reader) route() *Route {
	route := &Route{Journeys: uint32(r.uint())}
	for range r.count() {
		route.Path = append(route.Path, r.string())
	}
	for range r.count() {
		route.Targets = append(route.Targets, Target{r.string(), r.string()})
	}
	return route
}

func (r *reader) data(depth int) Data {
	kind, content := dataKind(r.byteUpTo(byte(kindMessage))), r.bytes()
	var data Data
	switch kind {
	case kindConnection:
		data = &ConnectionInfo{}
	case kindProducer:
		data = &ProducerInfo{}
	case kindConsumer:
		data = &ConsumerInfo{}
	case kindDestination:
		data = &DestinationInfo{}
	case kindBroker:
		data = &BrokerInfo{}
	case kindRemove:
		data = &RemoveInfo{}
	case kindMessage:
		if depth < maxNesting {
			if inner, err := decode(content, depth+1); err == nil {
				return inner
			}
		}
	}
	if data == nil || json.Unmarshal(content, data) != nil {
		r.fail()
		return nil
	}
	return data
}
