package stomp

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/skeinmq/skein/proto/message"
)

// The transformations that carry a MapMessage, in the layout that ActiveMQ
// uses: a list of entries, each a string key and a value tagged with its type.
//
//	<map><entry><string>n</string><int>5</int></entry></map>
//	{"map":{"entry":[{"string":"n","int":5},{"string":["city","Oslo"]}]}}
const (
	MapJSON = "jms-map-json"
	MapXML  = "jms-map-xml"
)

type xmlMap struct {
	XMLName xml.Name   `xml:"map"`
	Entries []xmlEntry `xml:"entry"`
}

type xmlEntry struct {
	Items []xmlItem `xml:",any"` // the key, then the value
}

type xmlItem struct {
	XMLName xml.Name
	Text    string `xml:",chardata"`
}

func item(tag, text string) xmlItem { return xmlItem{xml.Name{Local: tag}, text} }

func tagOf(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case int8:
		return "byte"
	case message.Char:
		return "char"
	case int16:
		return "short"
	case int32:
		return "int"
	case int64:
		return "long"
	case float32:
		return "float"
	case float64:
		return "double"
	case []byte:
		return "byte-array"
	}
	return "string" // a nested map or list becomes its JSON
}

func (i xmlItem) value() (any, error) {
	text := strings.TrimSpace(i.Text)
	switch i.XMLName.Local {
	case "string":
		return i.Text, nil
	case "null":
		return nil, nil
	case "boolean":
		return strconv.ParseBool(text)
	case "char":
		if units := utf16.Encode([]rune(i.Text)); len(units) == 1 {
			return units[0], nil
		}
	case "byte":
		n, err := strconv.ParseInt(text, 10, 8)
		return int8(n), err
	case "short":
		n, err := strconv.ParseInt(text, 10, 16)
		return int16(n), err
	case "int":
		n, err := strconv.ParseInt(text, 10, 32)
		return int32(n), err
	case "long":
		return strconv.ParseInt(text, 10, 64)
	case "float":
		f, err := strconv.ParseFloat(text, 32)
		return float32(f), err
	case "double":
		return strconv.ParseFloat(text, 64)
	case "byte-array":
		return base64.StdEncoding.DecodeString(text)
	}
	return nil, fmt.Errorf("%.40q is not a value of a known type %.40q", i.Text, i.XMLName.Local)
}

func formatMap(transformation string, m *message.Message) ([]byte, error) {
	entries, err := m.Map()
	if err != nil {
		return nil, err
	}
	var asXML xmlMap
	asJSON := []json.RawMessage{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		tag, text := tagOf(entries[key]), formatValue(entries[key])
		if transformation == MapXML {
			asXML.Entries = append(asXML.Entries, xmlEntry{[]xmlItem{item("string", key), item(tag, text)}})
			continue
		}
		quotedKey, _ := marshal(key) // a string cannot fail
		value, _ := marshal(text)
		if tag == "string" {
			asJSON = append(asJSON, fmt.Appendf(nil, `{"string":[%s,%s]}`, quotedKey, value))
			continue
		}
		if tag != "char" && tag != "byte-array" && json.Valid([]byte(text)) {
			value = []byte(text)
		}
		asJSON = append(asJSON, fmt.Appendf(nil, `{"string":%s,%q:%s}`, quotedKey, tag, value))
	}
	if transformation == MapXML {
		return xml.Marshal(asXML)
	}
	return marshal(object{"map": object{"entry": asJSON}})
}

// parseMap returns the Body of the MapMessage that text describes.
func parseMap(transformation string, text []byte) ([]byte, error) {
	var parsed xmlMap
	var err error
	if transformation == MapXML {
		err = xml.Unmarshal(text, &parsed)
	} else {
		parsed.Entries, err = jsonEntries(text)
	}
	entries := map[string]any{}
	for i := 0; err == nil && i < len(parsed.Entries); i++ {
		if items := parsed.Entries[i].Items; len(items) != 2 {
			err = fmt.Errorf("entry %d is not a key and a value", i+1)
		} else {
			entries[items[0].Text], err = items[1].value()
		}
	}
	var encoded []byte
	if err == nil {
		encoded, err = message.EncodeMap(entries)
	}
	if err != nil {
		return nil, fmt.Errorf("the body is not %s: %.200s", transformation, err.Error())
	}
	return encoded, nil
}

// oneOrMany reads a JSON array, or a lone value as an array of one.
type oneOrMany[T any] []T

func (o *oneOrMany[T]) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte("[")) {
		return json.Unmarshal(text, (*[]T)(o))
	}
	*o = make([]T, 1)
	return json.Unmarshal(text, &(*o)[0])
}

// scalar reads a JSON string, number or boolean as its text.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte(`"`)) {
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}

func jsonEntries(text []byte) ([]xmlEntry, error) {
	var document struct {
		Map oneOrMany[struct {
			Entry oneOrMany[map[string]oneOrMany[scalar]]
		}]
	}
	if err := json.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	if len(document.Map) != 1 {
		return nil, errors.New(`it has no "map" member`)
	}
	var entries []xmlEntry
	for _, tagged := range document.Map[0].Entry {
		var entry xmlEntry
		for _, text := range tagged["string"] {
			entry.Items = append(entry.Items, item("string", string(text)))
		}
		if len(entry.Items) == 0 {
			return nil, fmt.Errorf("entry %d has no string key", len(entries)+1)
		}
		delete(tagged, "string")
		for tag, texts := range tagged {
			for _, text := range texts {
				entry.Items = append(entry.Items, item(tag, string(text)))
			}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
