package remote

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func refuse(w http.ResponseWriter, code adminapi.Code, master string) {
	w.WriteHeader(http.StatusServiceUnavailable)
	fmt.Fprintf(w, `{"code":%q,"message":"refused","master":%q}`, code, master)
}

func clientOf(t *testing.T, admin string) *Client {
	c, err := (&Flags{admin: admin, user: "root", password: "secret", timeout: 90 * time.Second}).Client()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestARequestWaitsOutAnElectionAndFollowsTheSlave(t *testing.T) {
	master := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"message":%q}`, user+" "+password+" "+string(body))
	})
	var asked atomic.Int32
	slave := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) < 3 {
			refuse(w, adminapi.CodeNotMaster, "")
		} else {
			refuse(w, adminapi.CodeNotMaster, master)
		}
	})
	c := clientOf(t, slave)
	for range 2 {
		var done adminapi.Done
		if err := c.Post(t.Context(), "/", 7, &done); err != nil || done.Message != "root secret 7" {
			t.Fatalf("the answer is %q, %v", done.Message, err)
		}
	}
	if asked.Load() != 3 || c.URL() != master {
		t.Errorf("the slave was asked %d times and the client is at %s; want 3 and the master", asked.Load(), c.URL())
	}
}

func TestAChangeThatMayHaveHappenedIsNotRepeated(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter){
		"deposed":     func(w http.ResponseWriter) { refuse(w, adminapi.CodeUnavailable, "") },
		"hung up":     func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"cut halfway": func(w http.ResponseWriter) { fmt.Fprintln(w, `{"done":5,"of":9}`) },
	} {
		var asked atomic.Int32
		handler := func(w http.ResponseWriter, _ *http.Request) {
			asked.Add(1)
			fail(w)
		}
		c := clientOf(t, serve(t, handler)+","+serve(t, handler))
		_, err := c.Bulk(t.Context(), adminapi.PathMove, adminapi.BulkRequest{}, func(adminapi.Progress) {})
		if ExitCode(err) != ExitUnavailable || asked.Load() != 1 {
			t.Errorf("%s: asked %d times, and ended with %v", name, asked.Load(), err)
		}
	}
}

func TestCredentialsDoNotFollowFromTLSToPlainText(t *testing.T) {
	master := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the master without TLS was asked") })
	slave := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { refuse(w, adminapi.CodeNotMaster, master) }))
	defer slave.Close()
	c := clientOf(t, slave.URL)
	c.http = slave.Client()
	if err := c.FindMaster(t.Context()); err == nil || !strings.Contains(err.Error(), "no TLS") {
		t.Errorf("the error is %v", err)
	}
}

func TestACAFileTurnsOnTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := clientOf(t, server.URL).FindMaster(t.Context()); err == nil || !strings.Contains(err.Error(), "--tls-ca") {
		t.Errorf("with no CA the error is %v", err)
	}
	c, err := (&Flags{admin: server.Listener.Addr().String(), ca: ca, timeout: 90 * time.Second}).Client()
	if err == nil {
		err = c.FindMaster(t.Context())
	}
	if err != nil {
		t.Errorf("with its CA: %v", err)
	}
}

func TestListJoinsPages(t *testing.T) {
	const total = 2*pageSize + 5
	c := clientOf(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		offset, _ := strconv.Atoi(r.FormValue("offset"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		page := adminapi.Page[int]{Offset: offset, Total: total}
		for n := offset; n < min(offset+limit, total); n++ {
			page.Items = append(page.Items, n)
		}
		if err := json.NewEncoder(w).Encode(page); err != nil {
			t.Error(err)
		}
	}))
	for limit, want := range map[int]int{0: total, 3: 3, pageSize + 1: pageSize + 1, 2 * total: total} {
		if got, err := List[int](t.Context(), c, "/", nil, limit); err != nil || len(got) != want || got[want-1] != want-1 {
			t.Errorf("limit %d: %d items, %v; want %d", limit, len(got), err, want)
		}
	}
}

func TestAddressesAsPeopleWriteThem(t *testing.T) {
	for address, want := range map[string]string{
		"node1":                "http://node1:8161",
		"node1:9000":           "http://node1:9000",
		":9000":                "http://127.0.0.1:9000",
		"0.0.0.0:8161":         "http://127.0.0.1:8161",
		"[::1]:8161":           "http://[::1]:8161",
		"https://mq.test/ops/": "https://mq.test/ops",
		"tcp://node1:61616":    "",
		"http://u:p@node1":     "",
		"":                     "",
	} {
		if got, err := baseURL(address, false); got != want || (ExitCode(err) == ExitUsage) != (want == "") {
			t.Errorf("baseURL(%q) = %q, %v; want %q", address, got, err, want)
		}
	}
}
