package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/skeinmq/skein/proto/adminapi"
)

func TestANodeIsReadyOnlyDuringATerm(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(http.StatusServiceUnavailable, "GET /readyz", "")
	f.elect().expect(http.StatusOK, "GET /readyz", "")
	if status := call[adminapi.Status](f, "GET /api/v1/status", ""); !status.Ready || status.Role != adminapi.RoleMaster || status.Totals == nil {
		t.Errorf("the master's status is %+v", status)
	}

	feed := f.open("GET /api/v1/advisories", "")
	f.resign()
	if _, err := io.ReadAll(feed.Body); err != nil {
		t.Errorf("the feed did not end with the term: %v", err)
	}
	f.expect(http.StatusServiceUnavailable, "GET /readyz", "")
	f.expect(http.StatusServiceUnavailable, "GET /api/v1/destinations", "")
	f.expect(http.StatusOK, "GET /healthz", "")
}

func TestASlaveNamesTheMaster(t *testing.T) {
	for master, url := range map[string]string{"b": "http://b.test:8161", "a": "", "": ""} {
		f := newFixture(t, func(o *Options) { o.Cluster = pair{master: master} })
		var refusal adminapi.Error
		f.must(json.Unmarshal([]byte(f.expect(http.StatusServiceUnavailable, "POST /api/v1/messages/purge", "{}")), &refusal))
		if refusal.Code != adminapi.CodeNotMaster || refusal.Master != url {
			t.Errorf("with master %q the refusal is %+v, want the URL %q", master, refusal, url)
		}
		if network := call[adminapi.Network](f, "GET /api/v1/network", ""); len(network.Sites) != 1 || network.Sites[0].Reported {
			t.Errorf("a slave's map is %+v, want its own broker, without a master's figures", network)
		}
	}
}

func TestAFailedBackupCannotPassForAWholeOne(t *testing.T) {
	sizes := make(chan int, 1)
	f := newFixture(t, func(o *Options) {
		o.Backup = func(_ context.Context, w io.Writer) error {
			if size := <-sizes; size > 0 {
				if _, err := w.Write(make([]byte, size)); err != nil {
					return err
				}
			}
			return errors.New("the disk failed")
		}
	}).elect()

	sizes <- 0
	if answer := f.expect(http.StatusInternalServerError, "GET /api/v1/backup", ""); !strings.Contains(answer, "the disk failed") {
		t.Errorf("the answer is %s", answer)
	}
	sizes <- 1 << 20
	if _, err := io.ReadAll(f.open("GET /api/v1/backup", "").Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("reading a backup that failed midway gave %v", err)
	}
}

func TestTheFeedReplaysFiltersAndFollows(t *testing.T) {
	f := newFixture(t, nil).elect()
	create := func(name string) { f.expect(http.StatusOK, "POST /api/v1/destinations", `{"destination":"`+name+`"}`) }
	create("WANTED.OLD")
	feed := json.NewDecoder(f.open("GET /api/v1/advisories?filter=wanted", "").Body)
	create("OTHER")
	create("WANTED.NEW")
	for _, want := range []string{"queue://WANTED.OLD created", "queue://WANTED.NEW created"} {
		var line adminapi.Advisory
		for line.Topic == "" {
			f.must(feed.Decode(&line))
		}
		if line.Topic != "ActiveMQ.Advisory.Queue" || line.Summary != want {
			t.Errorf("the feed says %+v, want %q", line, want)
		}
	}
	if got := call[adminapi.Page[adminapi.Connection]](f, "GET /api/v1/connections", ""); got.Total != 0 {
		t.Errorf("the feed shows as a client: %+v", got)
	}
}
