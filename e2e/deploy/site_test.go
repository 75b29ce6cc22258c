// Package deploy starts what deploy/ ships, as processes on loopback.
package deploy

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
)

const password = "for-this-test"

// machine is a container, a pod or a server, as it is shipped.
type machine struct {
	host  string
	args  []string
	env   []string
	files map[string]string // by absolute path
}

// site runs machines with two changes: every host's ports become ports on
// loopback, and every host's /etc and /var move to a directory of its own.
type site struct {
	t         *testing.T
	ports     map[string]string // from host:port
	processes map[string]*harness.Process
}

var (
	address    = regexp.MustCompile(`([\w.-]+):(61616|61613|8161|7946|7947)\b`)
	systemPath = regexp.MustCompile(`/(etc|var)/`)
)

func shipped(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(), "deploy", filepath.Join(path...)))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func start(t *testing.T, machines ...machine) *site {
	t.Helper()
	s := &site{t: t, ports: map[string]string{}, processes: map[string]*harness.Process{}}
	for _, m := range machines {
		root := t.TempDir()
		move := func(texts ...string) (moved []string) {
			for _, text := range texts {
				moved = append(moved, systemPath.ReplaceAllString(s.onLoopback(m.host, text), root+"$0"))
			}
			return moved
		}
		for path, text := range m.files {
			if strings.HasSuffix(path, ".yaml") {
				text = move(text)[0]
			}
			if err := os.MkdirAll(filepath.Dir(root+path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(root+path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if harness.Race {
			m.env = append(m.env, "SKEIN_ELECTION_TIMEOUT=750ms")
		}
		s.processes[m.host] = harness.Spawn(t, m.host, root, move(m.env...), move(m.args...)...)
	}
	return s
}

// onLoopback rewrites the addresses in text, as the given host sees them.
func (s *site) onLoopback(self, text string) string {
	return address.ReplaceAllStringFunc(text, func(hostPort string) string {
		host, port, _ := strings.Cut(hostPort, ":")
		if host == "0.0.0.0" || host == "127.0.0.1" {
			host = self
		}
		host, _, _ = strings.Cut(host, ".") // a pod's name in its Service's domain
		if s.ports[host+":"+port] == "" {
			s.ports[host+":"+port] = harness.Address(harness.Port(s.t))
		}
		return s.ports[host+":"+port]
	})
}

// get returns the body of an answer from a host's admin port, and whether its status was 200.
func (s *site) get(host, path string) (string, bool) {
	if !s.processes[host].Running() {
		s.t.Fatalf("%s has exited", host)
	}
	request, err := http.NewRequestWithContext(harness.Context(s.t), http.MethodGet, "http://"+s.ports[host+":8161"]+path, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	request.SetBasicAuth("admin", password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err == nil && response.StatusCode == http.StatusOK
}

// dial connects to the broker that the hosts form, once all of them are healthy.
func (s *site) dial(hosts ...string) *client.Client {
	s.t.Helper()
	options := client.Options{User: "admin", Password: password}
	for _, host := range hosts {
		harness.Eventually(s.t, host+" is healthy", func() bool { _, ok := s.get(host, "/healthz"); return ok })
		options.Addresses = append(options.Addresses, s.ports[host+":61616"])
	}
	return harness.DialWith(s.t, options)
}

func passMessage(t *testing.T, from, to *client.Client) {
	t.Helper()
	queue := client.Queue("SHIPPED")
	harness.Send(t, from, queue, "hello")
	delivery, err := harness.Consume(t, to, queue).Receive(harness.Context(t))
	if err != nil || delivery.Text() != "hello" {
		t.Fatalf("received %v, %v", delivery, err)
	}
}
