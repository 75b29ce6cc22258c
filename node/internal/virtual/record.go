package virtual

import (
	"encoding/json"

	"github.com/skeinmq/skein/node/config"
)

// record is the stored form of a virtual destination. It is separate from the
// configuration's types so that renaming a field there cannot orphan stored data.
type record struct {
	Kind          string         `json:"kind"`
	Name          string         `json:"name"`
	ForwardOnly   bool           `json:"forwardOnly,omitempty"`
	ForwardTo     []memberRecord `json:"forwardTo,omitempty"`
	Prefix        string         `json:"prefix,omitempty"`
	Postfix       string         `json:"postfix,omitempty"`
	SelectorAware bool           `json:"selectorAware,omitempty"`
	Local         bool           `json:"local,omitempty"`
}

type memberRecord struct {
	Topic    bool   `json:"topic,omitempty"`
	Name     string `json:"name"`
	Selector string `json:"selector,omitempty"`
}

func recordKey(v config.VirtualDestination) []byte { return []byte(string(v.Kind) + ":" + v.Name) }

func encodeRecord(v config.VirtualDestination) []byte {
	r := record{
		Kind: string(v.Kind), Name: v.Name, ForwardOnly: v.ForwardOnly,
		Prefix: v.Prefix, Postfix: v.Postfix, SelectorAware: v.SelectorAware, Local: v.Local,
	}
	for _, f := range v.ForwardTo {
		r.ForwardTo = append(r.ForwardTo, memberRecord{f.Topic, f.Name, f.Selector})
	}
	value, _ := json.Marshal(r) // strings and booleans cannot fail
	return value
}

func decodeRecord(value []byte) (config.VirtualDestination, error) {
	var r record
	err := json.Unmarshal(value, &r)
	v := config.VirtualDestination{
		Kind: config.VirtualKind(r.Kind), Name: r.Name, ForwardOnly: r.ForwardOnly,
		Prefix: r.Prefix, Postfix: r.Postfix, SelectorAware: r.SelectorAware, Local: r.Local,
	}
	for _, m := range r.ForwardTo {
		v.ForwardTo = append(v.ForwardTo, config.Forward{Destination: config.Destination{Topic: m.Topic, Name: m.Name}, Selector: m.Selector})
	}
	return v, err
}
