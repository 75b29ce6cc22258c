package admin

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/advisory"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/virtual"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store/storetest"
	"github.com/skeinmq/skein/raftstore"
)

const patience = 90 * time.Second

// pair is a Cluster of the nodes "a" and "b".
type pair struct {
	Cluster
	master string
}

func (p pair) Local() adminapi.Cluster {
	return adminapi.Cluster{Broker: "east", ID: "east-id", Master: p.master, Nodes: []adminapi.Node{
		{Name: "a", Role: adminapi.RoleSlave, Voter: true, Reachable: true},
		{Name: "b", Role: adminapi.RoleSlave, Voter: true, Lag: 3, AdminURL: "http://b.test:8161"},
	}}
}

func (pair) Stats() raftstore.Stats { return raftstore.Stats{DiskBytes: 4096} }
func (pair) Pool() []adminapi.Site  { return nil }

// unbridged is the Bridges of a broker that stands alone.
type unbridged struct{}

func (unbridged) Release(_ context.Context, id string, _ bool) (int64, error) {
	return 0, adminapi.Errorf(adminapi.CodeNotFound, "there is no bridge %q", id)
}

func (unbridged) Bridges() []adminapi.Bridge                                   { return nil }
func (unbridged) Routes(context.Context, message.Destination) []adminapi.Route { return nil }

// fixture is the admin port of node "a".
type fixture struct {
	testing.TB
	server *Server
	url    string
	client *http.Client
	broker *broker.Broker
	resign func()
}

func newFixture(t testing.TB, adjust func(*Options)) *fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	options := Options{Listener: listener, Node: "a", Version: "test", Logger: slog.New(slog.DiscardHandler), Cluster: pair{master: "a"}}
	if adjust != nil {
		adjust(&options)
	}
	f := &fixture{TB: t, server: New(options), url: "http://" + listener.Addr().String()}
	f.client = &http.Client{Transport: &http.Transport{}, Timeout: patience}
	t.Cleanup(func() {
		f.client.CloseIdleConnections()
		f.must(f.server.Close())
	})
	return f
}

// elect gives the node a real broker to serve.
func (f *fixture) elect() *fixture {
	cfg := config.Default()
	router, err := virtual.New(cfg)
	f.must(err)
	advisor, log := advisory.New(cfg, router), f.server.log
	f.broker, err = broker.New(broker.Options{Config: cfg, ID: "east-id", Store: storetest.New(), Logger: log, Router: router, Observer: advisor})
	f.must(err)
	f.Cleanup(f.broker.Close)
	f.must(router.Attach(f.broker, log))
	advisor.Attach(f.broker, "tcp://a.test:61616")
	f.must(f.broker.Start())
	f.resign = f.server.Serve(Term{Broker: f.broker, Bridges: unbridged{}, Virtual: NewVirtual(router)})
	f.Cleanup(f.resign)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// open takes a request line such as "GET /metrics"; headers are names and values in turn.
func (f *fixture) open(line, body string, headers ...string) *http.Response {
	f.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(f.Context(), method, f.url+path, strings.NewReader(body))
	f.must(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := f.client.Do(request)
	f.must(err)
	f.Cleanup(func() { response.Body.Close() })
	return response
}

// expect fails unless the answer has the status, and returns its body.
func (f *fixture) expect(status int, line, body string, headers ...string) string {
	f.Helper()
	response := f.open(line, body, headers...)
	answer, err := io.ReadAll(response.Body)
	f.must(err)
	if response.StatusCode != status {
		f.Fatalf("%s %s: status %d, want %d: %s", line, body, response.StatusCode, status, answer)
	}
	return string(answer)
}

// call decodes the last line of a successful answer.
func call[T any](f *fixture, line, body string) (value T) {
	f.Helper()
	answer := strings.TrimSpace(f.expect(http.StatusOK, line, body))
	f.must(json.Unmarshal([]byte(answer[strings.LastIndex(answer, "\n")+1:]), &value))
	return value
}
