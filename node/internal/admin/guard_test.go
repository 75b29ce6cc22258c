package admin

import (
	"crypto/x509"
	"encoding/base64"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/skeinmq/skein/proto/adminapi"
)

type oneAdministrator struct{}

func (oneAdministrator) Required() bool { return true }

func (oneAdministrator) Admit(user, password string, _ []*x509.Certificate) (string, error) {
	if user != "root" || password != "secret" {
		return "", adminapi.Errorf(adminapi.CodeUnauthenticated, "wrong name or password")
	}
	return user, nil
}

func basic(credentials string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

// exposedListener listens on loopback, and claims to listen everywhere.
type exposedListener struct{ net.Listener }

func (exposedListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 8161} }

func everyRequest(s *Server) []string {
	lines := []string{"GET /", "GET /app.js", "GET /metrics", "GET /debug/pprof/"}
	for _, route := range s.routes() {
		lines = append(lines, route.method+" "+route.path)
	}
	return lines
}

func TestCredentialsGuardAllButTheHealthChecks(t *testing.T) {
	f := newFixture(t, func(o *Options) { o.Gate, o.Pprof = oneAdministrator{}, true })
	for _, line := range everyRequest(f.server) {
		f.expect(http.StatusUnauthorized, line, "")
		f.expect(http.StatusUnauthorized, line, "", "Authorization", basic("root:guess"))
	}
	if got := f.open("GET /", "").Header.Get("WWW-Authenticate"); !strings.HasPrefix(got, "Basic ") {
		t.Errorf("WWW-Authenticate is %q, so a browser would not ask", got)
	}
	f.expect(http.StatusOK, "GET /healthz", "")
	f.expect(http.StatusServiceUnavailable, "GET /readyz", "")
	f.expect(http.StatusOK, "GET /api/v1/status", "", "Authorization", basic("root:secret"), "Host", "broker.test")
	f.expect(http.StatusOK, "GET /debug/pprof/", "", "Authorization", basic("root:secret"))
}

func TestAnExposedPortWithNoAdministratorAnswersOnlyHealthChecks(t *testing.T) {
	f := newFixture(t, func(o *Options) { o.Listener = exposedListener{o.Listener} })
	for _, line := range everyRequest(f.server) {
		f.expect(http.StatusForbidden, line, "")
	}
	f.expect(http.StatusOK, "GET /healthz", "", "Host", "broker.test")
}

func TestAnOpenPortAnswersOnlyToLocalNames(t *testing.T) {
	f := newFixture(t, nil)
	for host, status := range map[string]int{
		"localhost:8161": 200, "LOCALHOST": 200, "127.0.0.1:8161": 200, "[::1]:8161": 200, "[::1]": 200,
		"other.test:8161": 403, "localhost.other.test": 403, "127.0.0.1.other.test:8161": 403,
	} {
		f.expect(status, "GET /api/v1/status", "", "Host", host)
	}
}

func TestChangesFromAnotherSiteAreRefused(t *testing.T) {
	f := newFixture(t, nil).elect()
	for _, line := range everyRequest(f.server) {
		if !strings.HasPrefix(line, "GET") {
			f.expect(http.StatusForbidden, line, "{}", "Sec-Fetch-Site", "same-site")
			f.expect(http.StatusForbidden, line, "{}", "Origin", "http://other.test")
		}
	}
	f.expect(http.StatusOK, "POST /api/v1/destinations", `{"destination":"A"}`, "Origin", f.url)
}

func TestOnlyTheConsoleIsServedAndNoProfilesUnlessAsked(t *testing.T) {
	f := newFixture(t, nil)
	if got := f.open("GET /", "").Header.Get("Content-Security-Policy"); !strings.HasPrefix(got, "default-src 'none'") {
		t.Errorf("Content-Security-Policy is %q", got)
	}
	f.expect(http.StatusOK, "GET /app.js", "")
	for _, path := range []string{"/package.json", "/api.d.ts", "/debug/pprof/", "/api/v1/nothing"} {
		f.expect(http.StatusNotFound, "GET "+path, "")
	}
	f.expect(http.StatusMethodNotAllowed, "GET /api/v1/messages/purge", "")
}
