package admin

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

const (
	defaultBodyBytes = 4 << 10
	// maxPageBodyBytes bounds limit times bodyBytes.
	maxPageBodyBytes = 16 << 20
	maxTTLMillis     = 100 * 365 * 24 * 60 * 60 * 1000
)

func browse(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	query := r.URL.Query()
	queue, _, err := t.existingQueue(query.Get("destination"))
	if err != nil {
		return nil, err
	}
	limit, err := number(r, "limit", defaultPageSize, 1, maxPageSize)
	if err != nil {
		return nil, err
	}
	bodyBytes, err := number(r, "bodyBytes", defaultBodyBytes, 0, maxPageBodyBytes)
	if err != nil {
		return nil, err
	}
	limit = min(limit, maxPageBodyBytes/max(1, bodyBytes))
	selects, err := selector.Compile(query.Get("selector"))
	if err != nil {
		return nil, invalid("%v", err)
	}
	found, next, err := t.Broker.Browse(queue, query.Get("cursor"), limit, selects.Matches)
	if err != nil {
		return nil, err
	}
	answer := adminapi.Messages{Items: make([]adminapi.Message, len(found)), Next: next}
	for i, b := range found {
		answer.Items[i] = display(b.Message, bodyBytes)
		answer.Items[i].Redeliveries, answer.Items[i].InFlight = int(b.Redeliveries), b.InFlight
	}
	return answer, nil
}

func display(m *message.Message, bodyBytes int) adminapi.Message {
	shown := adminapi.Message{
		ID:                  m.ID.String(),
		Type:                m.BodyType.String(),
		Destination:         m.Destination.String(),
		OriginalDestination: m.OriginalDestination.String(),
		Persistent:          m.Persistent,
		Priority:            int(m.Priority),
		Timestamp:           displayTime(m.Timestamp),
		Expires:             displayTime(m.Expiration),
		CorrelationID:       m.CorrelationID,
		ReplyTo:             m.ReplyTo.String(),
		JMSType:             m.Type,
		Group:               m.GroupID,
		Properties:          displayProperties(m.Properties),
		Encoding:            "text",
	}
	body, isText := displayBody(m)
	shown.Size, shown.Truncated = len(body), len(body) > bodyBytes
	body = body[:min(len(body), bodyBytes)]
	if isText {
		shown.Body = strings.ToValidUTF8(body, "") // the cut may have split a character
	} else {
		shown.Body, shown.Encoding = base64.StdEncoding.EncodeToString([]byte(body)), "base64"
	}
	return shown
}

// displayTime keeps to the years that JSON's times can hold; a sender may give any number.
func displayTime(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	const endOfYear9999 = 253402300799999
	return time.UnixMilli(min(millis, endOfYear9999)).UTC()
}

// displayBody gives a map or a stream as JSON. What cannot be decoded, and any
// serialized object, is given as its bytes.
func displayBody(m *message.Message) (body string, isText bool) {
	var structure any
	var err error
	switch m.BodyType {
	case message.TextBody:
		if body, err = m.Text(); err == nil {
			return body, true
		}
	case message.MapBody:
		structure, err = m.Map()
	case message.StreamBody:
		structure, err = m.Stream()
	default:
		var content []byte
		if content, err = m.Content(); err == nil {
			return string(content), m.BodyType != message.ObjectBody && utf8.Valid(content)
		}
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err != nil || encoder.Encode(displayValue(structure)) != nil {
		return string(m.Body), false
	}
	return strings.TrimSuffix(text.String(), "\n"), true
}

func displayProperties(properties message.Properties) map[string]any {
	shown := map[string]any{}
	for name, value := range properties.All() {
		shown[name] = displayValue(value.Any())
	}
	return shown
}

// displayValue replaces what JSON cannot hold. It changes maps and lists in place.
func displayValue(value any) any {
	switch v := value.(type) {
	case message.Char:
		return string(utf16.Decode([]uint16{v}))
	case float32:
		if f := float64(v); math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Sprint(f)
		}
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
	case map[string]any:
		for name, item := range v {
			v[name] = displayValue(item)
		}
	case []any:
		for i, item := range v {
			v[i] = displayValue(item)
		}
	}
	return value
}

func (s *Server) send(t *term, w http.ResponseWriter, r *http.Request) (any, error) {
	var request adminapi.SendRequest
	if err := readJSON(w, r, &request); err != nil {
		return nil, err
	}
	m, err := compose(request, time.Now())
	if err != nil {
		return nil, err
	}
	user, _ := r.Context().Value(userKey{}).(string)
	answer, to := adminapi.Sent{ID: m.ID.String()}, m.Destination
	if err := t.publish(r.Context(), user, m); err != nil {
		return nil, err
	}
	s.audit(r, "sent a message", "destination", to.String())
	return answer, nil
}

func compose(request adminapi.SendRequest, now time.Time) (*message.Message, error) {
	m := &message.Message{
		ID:            message.ID{Producer: message.ProducerID{Connection: newConnectionID(), Session: 1, Value: 1}, Sequence: 1},
		CorrelationID: request.CorrelationID,
		Type:          request.JMSType,
		Timestamp:     now.UnixMilli(),
		Priority:      message.DefaultPriority,
		Persistent:    request.Persistent == nil || *request.Persistent,
		BodyType:      message.TextBody,
		Body:          message.EncodeText(request.Body),
	}
	var err error
	if m.Destination, err = oneDestination(request.Destination); err != nil {
		return nil, err
	}
	if m.Destination.IsAdvisory() {
		return nil, adminapi.Errorf(adminapi.CodeForbidden, "only the broker sends to %s", m.Destination)
	}
	if request.ReplyTo != "" {
		if m.ReplyTo, err = oneDestination(request.ReplyTo); err != nil {
			return nil, err
		}
	}
	if p := request.Priority; p != nil {
		if *p < 0 || *p > message.MaxPriority {
			return nil, invalid("priority is %d; give 0 to %d", *p, message.MaxPriority)
		}
		m.Priority = uint8(*p)
	}
	if ttl := request.TTLMillis; ttl < 0 || ttl > maxTTLMillis {
		return nil, invalid("ttlMillis is %d; give 0 for no expiry, or up to 100 years", ttl)
	} else if ttl > 0 {
		m.Expiration = m.Timestamp + ttl
	}
	for name, value := range request.Properties {
		if request.Properties[name], err = propertyValue(name, value); err != nil {
			return nil, err
		}
	}
	if m.Properties, err = message.NewProperties(request.Properties); err != nil {
		return nil, invalid("%v", err)
	}
	return m, nil
}

// propertyValue gives a JSON value the narrowest JMS type that holds it, since
// a Java consumer may read an int as a long but not the reverse.
func propertyValue(name string, value any) (any, error) {
	switch v := value.(type) {
	case string, bool:
		return v, nil
	case json.Number:
		if n, err := v.Int64(); err == nil && n == int64(int32(n)) {
			return int32(n), nil
		} else if err == nil {
			return n, nil
		}
		if f, err := v.Float64(); err == nil {
			return f, nil
		}
	}
	return nil, invalid("property %q is not a string, a number or a boolean", name)
}
