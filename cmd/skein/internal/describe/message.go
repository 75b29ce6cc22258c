// Package describe puts received messages and advisories into words. Its results hold what
// clients sent, so whoever prints them to a terminal must clean them first.
//
// This package is not offered to users.
package describe

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/skeinmq/skein/node/client"
)

// Body returns a text or bytes body as it is, and a map or a stream as JSON.
func Body(d *client.Delivery) string {
	switch body := d.Body.(type) {
	case map[string]any, []any:
		return marshal(plain(body))
	case client.Object:
		return fmt.Sprintf("(a Java object of %d bytes)", len(body))
	case error:
		return "(" + body.Error() + ")"
	}
	return d.Text()
}

// JSON returns the whole delivery on one line. Bytes are in Base64.
func JSON(d *client.Delivery) string {
	line := struct {
		ID                  string             `json:"id"`
		Destination         client.Destination `json:"destination"`
		OriginalDestination client.Destination `json:"originalDestination,omitempty"`
		ReplyTo             client.Destination `json:"replyTo,omitempty"`
		CorrelationID       string             `json:"correlationId,omitempty"`
		Type                string             `json:"type,omitempty"`
		GroupID             string             `json:"groupId,omitempty"`
		UserID              string             `json:"userId,omitempty"`
		Priority            *uint32            `json:"priority,omitempty"`
		Persistent          bool               `json:"persistent"`
		Timestamp           time.Time          `json:"timestamp"`
		Expires             time.Time          `json:"expires,omitzero"`
		Redeliveries        int                `json:"redeliveries"`
		Properties          any                `json:"properties"`
		Body                any                `json:"body,omitempty"`
		Advisory            json.RawMessage    `json:"advisory,omitempty"`
	}{d.ID, d.Destination, d.OriginalDestination, d.ReplyTo, d.CorrelationID, d.Type, d.GroupID, d.UserID, d.Priority,
		!d.NonPersistent, representable(d.Timestamp), representable(d.Expires), d.Redeliveries, plain(d.Properties), plain(d.Body), nil}
	if d.Advisory != nil {
		line.Advisory, _ = protojson.Marshal(d.Advisory) // it has just been decoded, so it is valid
	}
	return marshal(line)
}

// representable brings a sender's time into the years that JSON allows.
func representable(t time.Time) time.Time {
	if t = t.UTC(); t.Year() > 9999 {
		return time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	} else if t.Year() < 0 {
		return time.Time{}
	}
	return t
}

// plain turns into strings the values that JSON has no form for.
func plain(value any) any {
	switch v := value.(type) {
	case error:
		return v.Error()
	case float32:
		if f := float64(v); math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Sprint(v)
		}
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
	case map[string]any:
		entries := make(map[string]any, len(v))
		for name, entry := range v {
			entries[name] = plain(entry)
		}
		return entries
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = plain(item)
		}
		return items
	}
	return value
}

func marshal(value any) string {
	text, _ := json.Marshal(value) // plain and representable have removed all that could fail
	return string(text)
}
