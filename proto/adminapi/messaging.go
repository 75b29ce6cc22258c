package adminapi

import "time"

// Destination is a queue or a topic. Its counters start again with each master.
type Destination struct {
	Destination  string `json:"destination"`
	Kind         string `json:"kind"` // "queue", "topic", "temp-queue" or "temp-topic"
	Name         string `json:"name"`
	Depth        int64  `json:"depth"` // not yet acknowledged; for a topic, summed over its subscriptions
	Bytes        int64  `json:"bytes"`
	InFlight     int64  `json:"inFlight"`
	Enqueued     int64  `json:"enqueued"`
	Dequeued     int64  `json:"dequeued"`
	Expired      int64  `json:"expired"`
	DeadLettered int64  `json:"deadLettered"`
	Consumers    int    `json:"consumers"`
	Producers    int    `json:"producers"`
	Full         bool   `json:"full"`       // producers are held back
	DeadLetter   bool   `json:"deadLetter"` // it is a dead-letter queue
	// EnqueueRate and DequeueRate are messages a second over the last few seconds.
	EnqueueRate float64 `json:"enqueueRate"`
	DequeueRate float64 `json:"dequeueRate"`
}

// Consumer is one consumer of a destination.
type Consumer struct {
	ID           string `json:"id"`
	Connection   string `json:"connection"`
	ClientID     string `json:"clientId,omitempty"`
	Destination  string `json:"destination"`
	Selector     string `json:"selector,omitempty"`
	Subscription string `json:"subscription,omitempty"` // its durable name
	Prefetch     int    `json:"prefetch"`
	InFlight     int    `json:"inFlight"`
	Pending      int64  `json:"pending"` // waiting in a topic subscriber's own queue
	Delivered    int64  `json:"delivered"`
	Acknowledged int64  `json:"acknowledged"`
	Priority     int    `json:"priority"`
	Exclusive    bool   `json:"exclusive"`
	Browser      bool   `json:"browser"`
	Network      bool   `json:"network"`         // it stands for consumers beyond a bridge
	Stall        string `json:"stall,omitempty"` // why it is not receiving
}

// Subscription is a durable topic subscription.
type Subscription struct {
	ClientID    string `json:"clientId"`
	Name        string `json:"name"`
	Destination string `json:"destination"`
	Selector    string `json:"selector,omitempty"`
	Active      bool   `json:"active"`
	Depth       int64  `json:"depth"`
	Enqueued    int64  `json:"enqueued"`
	Dequeued    int64  `json:"dequeued"`
	// EnqueueRate and DequeueRate are messages a second over the last few seconds.
	EnqueueRate float64 `json:"enqueueRate"`
	DequeueRate float64 `json:"dequeueRate"`
}

// Connection is one client's connection.
type Connection struct {
	ID        string    `json:"id"`
	ClientID  string    `json:"clientId,omitempty"`
	User      string    `json:"user,omitempty"`
	Protocol  string    `json:"protocol"`
	Address   string    `json:"address,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	Consumers int       `json:"consumers"`
	Producers int       `json:"producers"`
}

// Message is a stored message, for display.
type Message struct {
	ID                  string         `json:"id"`
	Type                string         `json:"type"` // of its body: "text", "bytes", "map", "object", "stream", ...
	Destination         string         `json:"destination"`
	OriginalDestination string         `json:"originalDestination,omitempty"`
	Persistent          bool           `json:"persistent"`
	Priority            int            `json:"priority"`
	Timestamp           time.Time      `json:"timestamp,omitzero"`
	Expires             time.Time      `json:"expires,omitzero"`
	CorrelationID       string         `json:"correlationId,omitempty"`
	ReplyTo             string         `json:"replyTo,omitempty"`
	JMSType             string         `json:"jmsType,omitempty"`
	Group               string         `json:"group,omitempty"`
	Redeliveries        int            `json:"redeliveries"`
	InFlight            bool           `json:"inFlight"` // a consumer holds it, so it cannot be moved or deleted
	Properties          map[string]any `json:"properties,omitempty"`
	Size                int            `json:"size"` // of the whole body, in bytes
	Body                string         `json:"body"`
	Encoding            string         `json:"encoding"`  // of Body: "text" or "base64"
	Truncated           bool           `json:"truncated"` // Body is only the start
}

// Messages is one page of a queue. Next is the cursor of the page after it, and
// is empty at the end. With a selector a page may be empty and still have a Next.
type Messages struct {
	Items []Message `json:"items"`
	Next  string    `json:"next,omitempty"`
}

// Scheduled is a message that waits for its time.
type Scheduled struct {
	Due     time.Time `json:"due"`
	Message Message   `json:"message"`
}

// SendRequest sends one text message.
type SendRequest struct {
	Destination   string         `json:"destination"`
	Body          string         `json:"body"`
	Persistent    *bool          `json:"persistent,omitempty"` // true when absent
	Priority      *int           `json:"priority,omitempty"`   // 4 when absent
	TTLMillis     int64          `json:"ttlMillis,omitempty"`
	CorrelationID string         `json:"correlationId,omitempty"`
	ReplyTo       string         `json:"replyTo,omitempty"`
	JMSType       string         `json:"jmsType,omitempty"`
	Properties    map[string]any `json:"properties,omitempty"` // strings, numbers and booleans
}

// Sent is the answer to a SendRequest.
type Sent struct {
	ID string `json:"id"`
}

// DestinationRequest creates a destination.
type DestinationRequest struct {
	Destination string `json:"destination"`
}

// BulkRequest chooses the messages of a queue to purge, move, copy or retry: those that
// match both IDs and Selector, and all of them if neither is given.
type BulkRequest struct {
	Destination string   `json:"destination"`
	IDs         []string `json:"ids,omitempty"`
	Selector    string   `json:"selector,omitempty"`
	Limit       int      `json:"limit,omitempty"` // 0 is no limit
	To          string   `json:"to,omitempty"`    // for a move or a copy
}

// Progress is one line of the answer to a BulkRequest. The last line, and no
// other, has Finished or Error.
type Progress struct {
	Done     int64  `json:"done"`
	Of       int64  `json:"of"` // the most that Done can reach, as known at the start
	Finished bool   `json:"finished,omitempty"`
	Error    *Error `json:"error,omitempty"`
}

// The severities of a Finding.
const (
	SeverityOK      = "ok"
	SeverityInfo    = "info"
	SeverityBlocked = "blocked"
)

// Explanation says whether a destination's messages move, and if not, why not.
type Explanation struct {
	Destination string    `json:"destination"`
	Stuck       bool      `json:"stuck"` // messages wait, and nothing is taking them
	Summary     string    `json:"summary"`
	Findings    []Finding `json:"findings"`
}

// Finding is one fact of an Explanation.
type Finding struct {
	Reason   string `json:"reason"` // stable, for programs
	Severity string `json:"severity"`
	Text     string `json:"text"`
	Remedy   string `json:"remedy,omitempty"`
}

// Advisory is one line of the advisory feed. A line with no Topic keeps the
// connection alive, or reports in Dropped that the reader fell behind.
type Advisory struct {
	Time       time.Time      `json:"time"`
	Topic      string         `json:"topic,omitempty"`
	Summary    string         `json:"summary,omitempty"`
	Properties map[string]any `json:"properties,omitempty"`
	Dropped    int            `json:"dropped,omitempty"`
}
