package admin

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/skeinwire"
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
		line := adminapi.Advisory{Time: time.Now().UTC(), Topic: m.Destination.Name, Summary: skeinwire.SummaryOf(m)}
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
