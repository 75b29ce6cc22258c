package admin

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

func TestScheduledMessagesAreListedAndRemoved(t *testing.T) {
	f := newFixture(t, nil).elect()
	schedule := func(queue string, days int) string {
		request := fmt.Sprintf(`{"destination":%q,"body":"%d","properties":{"AMQ_SCHEDULED_DELAY":%d}}`, queue, days, days*86_400_000)
		return call[adminapi.Sent](f, "POST /api/v1/messages", request).ID
	}
	listed := func(query string, want ...string) {
		t.Helper()
		page := call[adminapi.Page[adminapi.Scheduled]](f, "GET /api/v1/scheduled"+query, "")
		if got := convert(page.Items, func(s adminapi.Scheduled) string { return s.Message.Body }); !slices.Equal(got, want) {
			t.Errorf("the schedule%s is %q, want %q", query, got, want)
		}
	}
	schedule("A", 3)
	schedule("B", 1)
	id := schedule("A", 2)
	listed("", "1", "2", "3")
	listed("?offset=1&limit=1", "2")
	f.expect(http.StatusBadRequest, "DELETE /api/v1/scheduled?id=", "")
	f.expect(http.StatusNotFound, "DELETE /api/v1/scheduled?destination=B&id="+id, "")
	f.expect(http.StatusOK, "DELETE /api/v1/scheduled?id="+id, "")
	listed("", "1", "3")
	f.expect(http.StatusOK, "DELETE /api/v1/scheduled?destination=A", "")
	listed("", "1")
}

// BenchmarkTenThousandQueues times what the console and Prometheus ask for.
func BenchmarkTenThousandQueues(b *testing.B) {
	f := newFixture(b, nil).elect()
	for i := range 10_000 {
		f.must(f.broker.CreateDestination(b.Context(), message.NewQueue(fmt.Sprint("ORDERS.", i))))
	}
	for name, path := range map[string]string{"page": "/api/v1/destinations?sort=depth&limit=50", "status": "/api/v1/status", "metrics": "/metrics"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				f.expect(http.StatusOK, "GET "+path, "")
			}
		})
	}
}
