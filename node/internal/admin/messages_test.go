package admin

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

// fill sends the bodies "0" and up, each with its number as the property n, and returns their IDs.
func (f *fixture) fill(queue string, count int) (ids []string) {
	for n := range count {
		request := fmt.Sprintf(`{"destination":%q,"body":"%d","properties":{"n":%[2]d}}`, queue, n)
		ids = append(ids, call[adminapi.Sent](f, "POST /api/v1/messages", request).ID)
	}
	return ids
}

// holds browses in pages of three, and compares the bodies.
func (f *fixture) holds(queue, selector, want string) {
	f.Helper()
	var got string
	query := url.Values{"destination": {queue}, "selector": {selector}, "limit": {"3"}}
	for {
		page := call[adminapi.Messages](f, "GET /api/v1/messages?"+query.Encode(), "")
		for _, m := range page.Items {
			got += m.Body
		}
		if query.Set("cursor", page.Next); page.Next == "" {
			break
		}
	}
	if got != want {
		f.Errorf("%s holds %q, want %q", queue, got, want)
	}
}

func TestSendBrowseMoveAndPurge(t *testing.T) {
	f := newFixture(t, nil).elect()
	ids := f.fill("A", 10)
	f.holds("A", "", "0123456789")
	f.holds("A", "n > 6", "789")
	for _, step := range []struct {
		operation, choice string
		done              int64
		left              string
	}{
		{"purge", `"ids":["` + ids[4] + `","ID:unknown"]`, 1, "012356789"},
		{"move", `"to":"B","selector":"n >= 5","limit":2`, 2, "0123789"},
		{"copy", `"to":"B","selector":"n = 3"`, 1, "0123789"},
		{"purge", `"selector":"n < 2"`, 2, "23789"},
		{"retry", `"limit":0`, 0, "23789"}, // none is a dead letter
		{"purge", `"limit":0`, 5, ""},
	} {
		last := call[adminapi.Progress](f, "POST /api/v1/messages/"+step.operation, `{"destination":"A",`+step.choice+`}`)
		if !last.Finished || last.Done != step.done {
			t.Errorf("%s %s ended with %+v, want %d done", step.operation, step.choice, last, step.done)
		}
		f.holds("A", "", step.left)
	}
	f.holds("B", "", "563")
}

func TestBadRequestsChangeNothing(t *testing.T) {
	f := newFixture(t, nil).elect()
	f.fill("A", 2)
	for _, tc := range []struct {
		status           int
		line, body, says string
	}{
		{400, "POST /api/v1/messages/purge", `{"destination":"A","selectr":"n = 1"}`, "selectr"},
		{400, "POST /api/v1/messages/purge", `{"destination":"A","ids":[]}`, "ids is empty"},
		{400, "POST /api/v1/messages/purge", `{"destination":"A","selector":"n ="}`, "selector"},
		{400, "POST /api/v1/messages/purge", `{"destination":"A","limit":-1}`, "limit"},
		{400, "POST /api/v1/messages/purge", `{"destination":"A","to":"B"}`, "only a move"},
		{400, "POST /api/v1/messages/purge", `{"destination":">"}`, "several"},
		{400, "POST /api/v1/messages/purge", `{"destination":"A"}{}`, "more than one"},
		{400, "POST /api/v1/messages/purge", ``, "JSON"},
		{400, "POST /api/v1/messages/purge", `{"destination":"topic://A"}`, "name a queue"},
		{404, "POST /api/v1/messages/purge", `{"destination":"a"}`, "case-sensitive"},
		{400, "POST /api/v1/messages/move", `{"destination":"A","to":"A"}`, "another queue"},
		{400, "POST /api/v1/messages/move", `{"destination":"A"}`, "empty"},
		{400, "POST /api/v1/messages", `{"destination":"A","priority":10}`, "0 to 9"},
		{400, "POST /api/v1/messages", `{"destination":"A","ttlMillis":-1}`, "ttlMillis"},
		{400, "POST /api/v1/messages", `{"destination":"A","properties":{"p":[]}}`, "not a string"},
		{403, "POST /api/v1/messages", `{"destination":"topic://ActiveMQ.Advisory.Consumer.Queue.A"}`, "only the broker"},
		{400, "GET /api/v1/messages?destination=A&limit=0", "", "1 to 1000"},
		{400, "GET /api/v1/messages?destination=A&cursor=nonsense", "", "cursor"},
		{400, "GET /api/v1/destinations?sort=size", "", "depth"},
		{400, "DELETE /api/v1/destinations", "", "empty"},
		{404, "DELETE /api/v1/connections?id=x", "", "no connection"},
		{404, "DELETE /api/v1/subscriptions?clientId=x&name=y", "", "no durable subscription"},
		{404, "GET /api/v1/explain?destination=B", "", "no queue://B"},
		{404, "GET /api/v1/explain?destination=topic://A", "", "but there is queue://A"},
		{404, "POST /api/v1/bridges/release", `{"bridge":"x"}`, "no bridge"},
		{400, "POST /api/v1/virtual-destinations", `{"kind":"queue","name":"A"}`, "compositeQueue"},
		{400, "POST /api/v1/virtual-destinations", `{"kind":"virtualTopic","name":"A","forwardOnly":true}`, "no targets"},
		{404, "DELETE /api/v1/virtual-destinations?kind=compositeQueue&name=A", "", "no such"},
		{400, "POST /api/v1/cluster/remove", `{}`, "no node"},
	} {
		if answer := f.expect(tc.status, tc.line, tc.body); !strings.Contains(answer, tc.says) {
			t.Errorf("%s %s: the answer does not say %q: %s", tc.line, tc.body, tc.says, answer)
		}
	}
	f.holds("A", "", "01")
}

func TestDestinationsAreFilteredSortedAndPaged(t *testing.T) {
	f := newFixture(t, nil).elect()
	f.fill("ORDERS.EU", 1)
	f.fill("ORDERS.US", 3)
	f.fill("a/b c", 2)
	f.fill("topic://ORDERS", 1)
	for query, want := range map[string][]string{
		"kind=queue":                  {"ORDERS.EU", "ORDERS.US", "a/b c"},
		"kind=topic":                  {"ORDERS"},
		"sort=depth&offset=1&limit=2": {"a/b c", "ORDERS.EU"},
		"filter=s.u":                  {"ORDERS.US"},
		"filter=ORDERS.*":             {"ORDERS.EU", "ORDERS.US"},
		"destination=a%2Fb+c":         {"a/b c"},
		"offset=99":                   {},
	} {
		page := call[adminapi.Page[adminapi.Destination]](f, "GET /api/v1/destinations?"+query, "")
		if got := convert(page.Items, func(d adminapi.Destination) string { return d.Name }); !slices.Equal(got, want) {
			t.Errorf("%s lists %q, want %q", query, got, want)
		}
	}
	f.expect(http.StatusOK, "DELETE /api/v1/destinations?destination=ORDERS.US", "")
	if totals := call[adminapi.Status](f, "GET /api/v1/status", "").Totals; totals.Queues != 2 || totals.Topics != 1 || totals.Depth != 3 {
		t.Errorf("the totals are %+v", totals)
	}
}

func TestAnyMessageCanBeDisplayed(t *testing.T) {
	entries := map[string]any{"c": message.Char('é'), "nan": math.NaN()}
	properties, err := message.NewProperties(entries)
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		kind           message.BodyType
		body           []byte
		room           int
		want, encoding string
	}{
		{message.TextBody, message.EncodeText("aé"), 2, "a", "text"},
		{message.TextBody, []byte{0, 0, 0, 9}, 99, "AAAACQ==", "base64"},
		{message.BytesBody, []byte("plain"), 99, "plain", "text"},
		{message.BytesBody, []byte{0xff}, 99, "/w==", "base64"},
		{message.ObjectBody, []byte("abc"), 99, "YWJj", "base64"},
		{message.MapBody, properties, 99, `{"c":"é","nan":"NaN"}`, "text"},
		{message.StreamBody, []byte{0xff}, 99, "/w==", "base64"},
		{message.EmptyBody, nil, 0, "", "text"},
	} {
		shown := display(&message.Message{BodyType: tc.kind, Body: tc.body, Properties: properties, Expiration: math.MaxInt64}, tc.room)
		if shown.Body != tc.want || shown.Encoding != tc.encoding || shown.Truncated != (shown.Size > tc.room) {
			t.Errorf("%v %x is shown as %+v, want %s %q", tc.kind, tc.body, shown, tc.encoding, tc.want)
		}
		if _, err := json.Marshal(shown); err != nil {
			t.Errorf("%v %x: %v", tc.kind, tc.body, err)
		}
	}
}

func TestAQueueNamedLikeAPatternIsTakenLiterally(t *testing.T) {
	f := newFixture(t, nil).elect()
	m, err := compose(adminapi.SendRequest{Destination: "A", Body: "stray"}, time.Now())
	f.must(err)
	m.Destination = message.NewQueue("A.*")
	f.must(f.server.term.Load().publish(t.Context(), "", m))
	f.fill("A.B", 2)

	f.expect(http.StatusOK, "GET /api/v1/explain?destination=A.*", "")
	f.holds("A.*", "", "stray")
	if got := call[adminapi.Progress](f, "POST /api/v1/messages/purge", `{"destination":"A.*"}`); got.Done != 1 {
		t.Errorf("the purge says %+v", got)
	}
	f.expect(http.StatusOK, "DELETE /api/v1/destinations?destination=A.*", "")
	f.expect(http.StatusBadRequest, "DELETE /api/v1/destinations?destination=A.*", "")
	f.holds("A.B", "", "01")
}
