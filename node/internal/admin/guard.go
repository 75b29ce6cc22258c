package admin

import (
	"context"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/skeinmq/skein/proto/adminapi"
)

// The console loads nothing from elsewhere, runs no inline script, and cannot
// turn a string into markup even by mistake.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

type userKey struct{}

// guard stands before everything but the health checks.
func (s *Server) guard(next http.Handler) http.Handler {
	address, isTCP := s.options.Listener.Addr().(*net.TCPAddr)
	exposed := !isTCP || !address.IP.IsLoopback()
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")

		if origins.Check(r) != nil {
			s.refuse(w, r, adminapi.Errorf(adminapi.CodeForbidden, "a page of another site may not change this broker; use the console on this port"))
			return
		}
		user, err := s.admit(r, exposed)
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), userKey{}, user)))
	})
}

func (s *Server) admit(r *http.Request, exposed bool) (string, error) {
	gate := s.options.Gate
	if !exposed && (gate == nil || !gate.Required()) {
		// With no credentials to lack, a page whose name was pointed at 127.0.0.1
		// (DNS rebinding) is told apart only by that name.
		if !isLocalName(r.Host) {
			return "", adminapi.Errorf(adminapi.CodeForbidden,
				"this port has no credentials, so it answers only to localhost and to IP addresses, not to %q; use one of those, or configure an administrator", r.Host)
		}
		return "", nil
	}
	if gate == nil {
		return "", adminapi.Errorf(adminapi.CodeForbidden,
			"this port is open beyond loopback and has no administrator; configure one, or bind it to 127.0.0.1")
	}
	var chain []*x509.Certificate
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		chain = r.TLS.VerifiedChains[0]
	}
	user, password, given := r.BasicAuth()
	name, err := gate.Admit(user, password, chain)
	if err != nil && given {
		s.log.Warn("refused an admin login", "from", r.RemoteAddr)
	}
	return name, err
}

// isLocalName reports whether a Host header holds a name that no DNS server decides.
func isLocalName(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	_, err = netip.ParseAddr(host)
	return err == nil || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}

// audit logs a change, with who asked for it.
func (s *Server) audit(r *http.Request, what string, attrs ...any) {
	if user, _ := r.Context().Value(userKey{}).(string); user != "" {
		attrs = append(attrs, "user", user)
	}
	s.log.Info(what, append(attrs, "from", r.RemoteAddr)...)
}
