package admin

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
)

func TestMetricsFollowTheBroker(t *testing.T) {
	f := newFixture(t, nil)
	expect := func(lines ...string) {
		t.Helper()
		metrics := f.expect(http.StatusOK, "GET /metrics", "")
		for _, line := range lines {
			if !strings.Contains(metrics, "\n"+line+"\n") {
				t.Errorf("the metrics lack %s", line)
			}
		}
	}
	expect("skein_ready 0", "skein_store_disk_bytes 4096")
	f.elect().fill(`say "hi"`, 2)
	expect("skein_ready 1", "skein_raft_voters_reachable 1", `skein_raft_lag_entries{peer="b"} 3`,
		`skein_destination_depth{kind="queue",name="say \"hi\""} 2`)
}

func TestEveryMetricIsInTheManual(t *testing.T) {
	source, err := os.ReadFile("metrics.go")
	manual, err2 := os.ReadFile("../../../docs/operations.md")
	if err != nil || err2 != nil {
		t.Fatal(err, err2)
	}
	names := regexp.MustCompile(`emit\("(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if len(names) == 0 {
		t.Fatal("found no metrics in the source")
	}
	for _, name := range names {
		if !strings.Contains(string(manual), "`skein_"+name[1]+"`") {
			t.Errorf("docs/operations.md does not list skein_%s", name[1])
		}
	}
}

func TestSeriesAreBoundedAndTheRestStillAddsUp(t *testing.T) {
	queues := func(count int, enqueued int64) (all []adminapi.Destination) {
		for i := range count {
			name := fmt.Sprintf("Q%05d", i)
			all = append(all, adminapi.Destination{Destination: "queue://" + name, Kind: "queue", Name: name, Depth: 1, Enqueued: enqueued})
		}
		return all
	}
	var c collector
	check := func(all []adminapi.Destination, depth, enqueued int64) {
		t.Helper()
		series := c.bound(all)
		at := slices.IndexFunc(series, func(d adminapi.Destination) bool { return d.Name == otherLabel })
		if len(series) != maxNamedDestinations+1 || at < 0 || series[at].Depth != depth || series[at].Enqueued != enqueued {
			t.Fatalf("%d series, the last being %+v; want the others' depth %d and count %d", len(series), series[len(series)-1], depth, enqueued)
		}
	}
	const rest = 10_000 - maxNamedDestinations
	check(queues(10_000, 1), rest, rest)
	// Most go, and one of the others grows deepest: no counter falls, and no series changes hands.
	fewer := queues(maxNamedDestinations+1, 3)
	fewer[maxNamedDestinations].Depth = 50
	check(fewer, 50, rest+2)
}

func TestRatesCoverAtLeastOneInterval(t *testing.T) {
	var r rates
	start := time.Now()
	at := func(enqueued int64) []adminapi.Destination {
		return []adminapi.Destination{{Destination: "queue://A", Enqueued: enqueued}}
	}
	for i, enqueued := range []int64{0, 300, 330} {
		r.record(start.Add(time.Duration(i)*sampleInterval), at(enqueued), nil, nil)
	}
	for enqueued, want := range map[int64]float64{330: 30, 6: 6} { // the second has been removed and made again
		now := at(enqueued)
		if r.fillDestinations(start.Add(2*sampleInterval), now); now[0].EnqueueRate != want/sampleInterval.Seconds() {
			t.Errorf("at %d the rate is %v, want %v an interval", enqueued, now[0].EnqueueRate, want)
		}
	}
}
