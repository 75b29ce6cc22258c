package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

const (
	maxFeeds      = 32
	feedBuffer    = 1024
	feedHeartbeat = 2 * time.Second
)

// feed streams advisories, beginning with the present state. A reader that falls
// behind loses lines and is told how many; it never holds up the broker.
func (s *Server) feed(t *term, w http.ResponseWriter, r *http.Request) (any, error) {
	select {
	case s.feeds <- struct{}{}:
		defer func() { <-s.feeds }()
	default:
		return nil, adminapi.Errorf(adminapi.CodeUnavailable, "%d advisory feeds are open already; close one", maxFeeds)
	}
	filter := filterOf(r)
	waiting := make(chan adminapi.Advisory, feedBuffer) // summaries, so that no body is kept alive
	var dropped atomic.Int64
	stop, err := t.watch(func(m *message.Message) {
		if filter == "" && len(waiting) == feedBuffer {
			dropped.Add(1)
			return
		}
		line := adminapi.Advisory{Time: time.Now().UTC(), Topic: m.Destination.Name, Summary: summarize(m)}
		if !contains(filter, line.Topic, line.Summary) {
			return
		}
		line.Properties = displayProperties(m.Properties)
		select {
		case waiting <- line:
		default:
			dropped.Add(1)
		}
	})
	if err != nil {
		return nil, err
	}
	defer stop()

	out, heartbeat := newLines(w), time.NewTicker(feedHeartbeat)
	defer heartbeat.Stop()
	for line := (adminapi.Advisory{Time: time.Now().UTC()}); out.write(line) == nil; {
		select {
		case <-r.Context().Done():
			return nil, nil
		case line = <-waiting:
		case now := <-heartbeat.C:
			line = adminapi.Advisory{Time: now.UTC(), Dropped: int(dropped.Swap(0))}
		}
	}
	return nil, nil
}

// summarize says in a few words what an advisory describes.
func summarize(m *message.Message) string {
	switch data := m.Data.(type) {
	case *message.ConnectionInfo:
		return "client " + cmp.Or(data.ClientID, data.ID) + " connected" + phrase(" from ", data.ClientIP) + phrase(" as ", data.UserName)
	case *message.ProducerInfo:
		return "producer " + data.ID.String() + phrase(" on ", data.Destination.String())
	case *message.ConsumerInfo:
		who := "consumer " + data.ID.String()
		if data.NetworkSubscription {
			who = "demand from another broker"
		}
		return who + " on " + data.Destination.String() + phrase(" where ", data.Selector)
	case *message.DestinationInfo:
		if data.Removed {
			return data.Destination.String() + " was removed"
		}
		return data.Destination.String() + " was created"
	case *message.BrokerInfo:
		if started, said := m.Properties.Get("started"); said && !started.Bool() {
			return "the bridge to " + data.Name + " stopped"
		}
		return "the bridge to " + data.Name + " started"
	case *message.RemoveInfo:
		return summarizeRemoval(data)
	case *message.Message:
		return "message " + data.ID.String() + " on " + data.Destination.String()
	}
	if strings.HasSuffix(m.Destination.Name, ".MasterBroker") {
		if url, found := m.Properties.Get("originBrokerURL"); found {
			return fmt.Sprint("the master is at ", url.Any())
		}
	}
	return ""
}

func summarizeRemoval(r *message.RemoveInfo) string {
	switch {
	case r.Connection != "":
		return "connection " + r.Connection + " closed"
	case r.Producer != message.ProducerID{}:
		return "producer " + r.Producer.String() + " stopped"
	case r.Consumer != message.ConsumerID{}:
		return "consumer " + r.Consumer.String() + " stopped"
	}
	return "subscription " + r.Subscription.Name + " of " + r.Subscription.ClientID + " was removed"
}

// phrase is empty if its subject is.
func phrase(lead, subject string) string {
	if subject == "" {
		return ""
	}
	return lead + subject
}
